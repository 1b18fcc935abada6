"""Training and predicting from Python."""

import ase.build
import ase.io
import numpy as np
import pytest

import mlip
from conftest import POTENTIALS
from mlip.calculator import MLIP

COPPER = POTENTIALS / "Cu.bin"
SMALL = {"preset": "mace-16", "threads": 1, "epochs": 10}


@pytest.fixture
def frames(copper_frames):
    return ase.io.read(copper_frames, ":")


def test_training_on_atoms_is_training_on_their_file(frames, copper_frames, tmp_path):
    lines, settings = [], {"model.cutoff": 4, "model.wall": False, "data.cache": "none"}
    run = mlip.train(frames, tmp_path / "a", settings=settings, progress=lines.append, **SMALL)
    same = mlip.train(copper_frames, tmp_path / "b", settings=settings, progress=None, **SMALL)
    assert any(line.startswith("epoch") for line in lines)
    assert run.model.description["cutoff"] == 4 and not run.model.description["wall"]
    assert run.metrics[-1]["valid_loss"] < run.metrics[0]["valid_loss"]
    assert run.summary["train"] == same.summary["train"]


def test_the_trainers_errors_are_raised(frames, tmp_path):
    with pytest.raises(mlip.MlipError, match="model.cutof"):
        mlip.train(frames, tmp_path / "run", settings={"model.cutof": 4}, progress=None)
    frames[3].positions[1, 0] += 0.1
    with pytest.raises(mlip.MlipError, match=r"train\[3\] are not those of its atoms"):
        mlip.train(frames, tmp_path / "run")


def test_a_batch_gives_what_the_calculator_gives(frames, monkeypatch):
    monkeypatch.setattr(mlip.batches, "MOST_ATOMS", 20)
    chosen = [*frames[:5], ase.Atoms("Cu2", [(0, 0, 0), (0, 0, 2.3)])]
    calculator = MLIP(COPPER, precision="double")
    *results, dimer = mlip.Predictor(COPPER, precision="double").predict(chosen)
    assert dimer.stress is None and dimer.energy == pytest.approx(
        calculator.get_potential_energy(chosen[-1])
    )
    for atoms, found in zip(chosen, results, strict=False):
        assert found.stresses == pytest.approx(calculator.get_stresses(atoms), abs=1e-12)
        assert found.stresses.sum(axis=0) == pytest.approx(calculator.get_stress(atoms), abs=1e-12)
        for name in ("forces", "energies", "grade"):
            assert getattr(found, name) == pytest.approx(calculator.results[name], abs=1e-9)


def test_descriptors_tell_atoms_apart_but_not_their_orientation():
    slab = ase.build.fcc111("Cu", (1, 1, 9), a=3.63, vacuum=8)
    turned = slab.copy()
    turned.rotate(40, (1, 2, 3), rotate_cell=True)
    found, same = mlip.Predictor(COPPER, precision="double").predict(
        [slab, turned], descriptors=True
    )
    assert found.descriptors.shape == (9, 64) and found.grade is not None
    assert found.descriptors == pytest.approx(same.descriptors, abs=1e-9)
    assert found.descriptors[0] == pytest.approx(found.descriptors[-1], abs=1e-9)
    assert np.abs(found.descriptors[0] - found.descriptors[4]).max() > 0.01


def test_a_committee_deviates_as_in_mlip_eval(run, frames, copper_frames):
    run("mlip init --preset mace-16 --elements Cu --output other.bin")
    run(f"mlip eval {COPPER} other.bin {copper_frames} --output out.xyz --precision double")
    results = mlip.Predictor(COPPER, "other.bin", precision="double").predict(frames)
    for found, atoms in zip(results, ase.io.read("out.xyz", ":"), strict=True):
        assert found.force_deviation == pytest.approx(atoms.arrays["mlip_force_deviation"])
        assert found.energy_deviation == pytest.approx(atoms.info["mlip_energy_deviation"])


def test_a_charged_frame_is_refused(frames):
    frames[2].info["charge"] = 1
    with pytest.raises(mlip.MlipError, match="frame 2.*ignore_charge"):
        mlip.Predictor(COPPER).predict(frames)
