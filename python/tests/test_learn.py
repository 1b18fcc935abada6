"""mlip-learn with a teacher and with ASE's EMT, and what a failure may cost."""

import json

import ase.build
import ase.io
import numpy as np
import pytest
from ase.calculators.emt import EMT

from conftest import POTENTIALS
from mlip.calculator import MLIP
from mlip.check import heat, holes
from mlip.learn import explore, loop, student
from mlip.learn.command import main

COPPER = POTENTIALS / "Cu.bin"
CALCULATORS = """
import os, signal
from pathlib import Path
from ase.calculators.emt import EMT

class Counted(EMT):
    def calculate(self, atoms, *arguments):
        with open("calls", "a") as stream:
            print(atoms.positions.sum(), file=stream)
        count = len(Path("calls").read_text().split())
        if count in (7, 12) and "KILLS" in os.environ:
            os.kill(os.getpid(), signal.SIGKILL)
        if count == 3 or count > int(os.environ.get("WORKS_UNTIL", 1000)):
            raise RuntimeError('no "SCF"\\nconvergence')
        super().calculate(atoms, *arguments)
"""
COUNTED = "mlip-learn alloy.xyz --calculator codes:Counted --out out --max-time 10m --resume"


@pytest.fixture(autouse=True)
def briefly(monkeypatch, tmp_path):
    """With small cells and short legs, so that no clock decides anything."""
    monkeypatch.chdir(tmp_path)
    for name, value in (("FEWEST_STEPS", 200), ("MOST_STEPS", 200)):
        monkeypatch.setattr(explore, name, value)
    for name in ("OF_TEACHER", "OF_CALCULATOR"):
        monkeypatch.setattr(loop, name, loop.Thrift(16, 16, 10, 2))
    for module, name, value in (
        (heat, "N_ATOMS", 16),
        (heat, "N_STEPS", 500),
        (holes, "N_TRIALS", 10),
    ):
        monkeypatch.setattr(module, name, value)
    alloy = ase.build.bulk("Cu", a=3.75, cubic=True)
    alloy.symbols[0] = "Au"
    alloy.write("alloy.xyz")
    ase.build.bulk("Cu").write("POSCAR")
    (tmp_path / "codes.py").write_text(CALCULATORS)


def learn(*options):
    small = (
        "--out out --threads 1 --set model.hidden_l=0 --set model.channels=16 --set model.layers=1"
    )
    return main([*map(str, options), *small.split()])


def force_error(atoms, calculator):
    atoms = atoms.repeat(2)
    atoms.rattle(0.06, seed=5)
    expected = calculator.get_forces(atoms)
    return np.std(MLIP("out/model.bin").get_forces(atoms) - expected) / np.std(expected)


def test_it_converges_on_an_alloy_with_few_labels(tmp_path, capsys):
    job = ("alloy.xyz", "--calculator", "ase.calculators.emt:EMT", "--temperature", 500)
    assert learn(*job) == 0
    assert "Converged" in capsys.readouterr().out
    frames = ase.io.read("out/frames.xyz", ":")
    assert len(frames) < 100 and not any("model_labelled" in atoms.info for atoms in frames)
    assert frames[-1].get_forces() == pytest.approx(EMT().get_forces(frames[-1].copy()), abs=1e-7)
    assert force_error(ase.io.read("alloy.xyz"), EMT()) < 0.05  # it reaches a fifth of that
    assert json.loads((tmp_path / "out/check.json").read_text())["sound"]

    model = (tmp_path / "out/model.bin").read_bytes()
    assert learn(*job) == 1 and "add --resume" in capsys.readouterr().err
    assert (
        learn("POSCAR", *job[1:], "--resume") == 1
        and "another structure" in capsys.readouterr().err
    )
    assert (tmp_path / "out/model.bin").read_bytes() == model


def test_a_teachers_labels_are_marked_and_a_short_run_says_so(tmp_path, capsys):
    assert learn("POSCAR", "--teacher", COPPER, "--temperature", 1500, "--max-time", "1s") == 1
    assert "DID NOT CONVERGE" in capsys.readouterr().out
    frames = ase.io.read("out/frames.xyz", ":")
    assert all(atoms.info["model_labelled"] for atoms in frames)
    student = MLIP("out/model.bin")
    assert "model-labelled" in student.model.description["provenance"]["labels"]
    assert (tmp_path / "out/report.html").exists()


def test_kills_and_failures_cost_only_their_frames(run, tmp_path):
    for _ in range(2):
        run(f"KILLS=1 {COUNTED}; [ $? = 137 ]")
        with open("out/frames.xyz", "a") as stream:
            stream.write('32\nLattice="7 0 0 0 7 0 0 0 7"\nCu 0 0 0\nCu 1.')
    error = run(f"WORKS_UNTIL=13 {COUNTED}", status=1).stderr
    assert "failed on 5 frames in a row" in error and "SCF" in error and "Traceback" not in error
    calls = (tmp_path / "calls").read_text().split()
    labelled, failed = (ase.io.read(f"out/{name}.xyz", ":") for name in ("frames", "failed"))
    assert (len(calls), len(set(calls)), len(labelled), len(failed)) == (18, 16, 10, 6)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["alloy.xyz", "--teacher", COPPER], "alloy.xyz has Au, but the teacher"),
        (["alloy.xyz", "--calculator", "absent:Code"], "cannot load absent:Code"),
        (["alloy.xyz", "--calculator", "builtins:dict"], "must return a calculator"),
        (["absent.cif", "--teacher", COPPER], "absent.cif: No such file"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(tmp_path, capsys, options, cause):
    assert learn(*options) == 1
    assert cause in capsys.readouterr().err and not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["frames.xyz", "learn.json"])
def test_a_folder_that_is_not_ours_is_left_alone(tmp_path, capsys, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("{}")
    assert learn("POSCAR", "--teacher", COPPER, "--resume") == 1
    assert "no run of mlip-learn" in capsys.readouterr().err
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["{}"]


def test_the_ladder_covers_the_range_and_overshoots():
    assert explore.ladder([2500, 300]) == [300, 608, 1233, 2500, 3050]
    assert explore.ladder([10, 300]) == [10, 300, 410]


def test_a_frame_that_was_far_outside_is_always_learnt():
    frames = [ase.build.bulk("Cu", cubic=True) for _ in range(4 * student.VALID_STRIDE)]
    for k, atoms in enumerate(frames):
        grade = np.float64(5 if k < len(frames) / 2 else 1.2)  # as ASE reads it
        atoms.calc, atoms.info = EMT(), {"grade": grade}
        atoms.get_forces()
    learnt, valid = student._splits(frames)
    assert [atoms.info["grade"] for atoms in valid] == [1.2, 1.2]
    assert len(learnt) == len(frames) - 2
