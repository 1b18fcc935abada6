"""mlip-check passes what is sound, and condemns holes and boiling."""

import json
import re

import ase.build
import numpy as np
import pytest
from ase.calculators.morse import MorsePotential

import mlip
from conftest import POTENTIALS, ROOT
from mlip.check import heat, holes
from mlip.check.command import main
from mlip.check.findings import Finding

COPPER = POTENTIALS / "Cu.bin"


@pytest.fixture(autouse=True)
def briefly(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(heat, "N_ATOMS", 27)
    monkeypatch.setattr(heat, "N_STEPS", 600)
    monkeypatch.setattr(holes, "N_TRIALS", 20)


def check(model, atoms, *options):
    atoms.write("<i>.xyz")
    status = main([str(model), "<i>.xyz", "--out", "out", "--threads", "1", *map(str, options)])
    with open("out/check.json") as stream:
        record = json.load(stream)
    assert status == (not record["sound"])
    return record["sound"], {finding["name"]: finding for finding in record["findings"]}


def failures(found):
    return {
        name: finding["remark"] for name, finding in found.items() if finding["status"] == "fail"
    }


def test_silicon_is_sound_and_as_stiff_as_in_lammps(run, tmp_path, capsys):
    model = POTENTIALS / "Si.bin"
    is_sound, found = check(model, ase.build.bulk("Si"), "--reference", model)
    assert is_sound and "Sound for this structure" in capsys.readouterr().out
    example = f"{ROOT}/examples/elastic/in.elastic -var element Si -var lattice diamond -var a 5.47"
    lines = re.findall(
        r"^(?:lattice constant|C11 C12 C44): ([\d. ]+)", run(f"lmp -in {example}").stdout, re.M
    )
    ours = [found[name]["value"] for name in ("lattice constant a", "C11", "C12", "C44")]
    assert ours == pytest.approx([float(word) for line in lines for word in line.split()], rel=0.01)
    # Against PBE, and experiment for the density.
    expected = {
        "highest phonon": 15.1,
        "vacancy": 3.6,
        "surface (111)": 1.55,
        "density at 300 K": 2.33,
    }
    for name, value in expected.items():
        assert found[name]["value"] == pytest.approx(value, rel=0.15)
        assert found[name]["reference"] == pytest.approx(found[name]["value"], rel=1e-6)
        assert 0 < found[name]["grade"] < 2
    page = (tmp_path / "out/report.html").read_text()
    assert page.count("<svg") == 6 and "<i>" not in page


def test_a_bare_network_is_condemned_for_holes_and_boiling(copper_frames):
    """It is trained as the first release's models were."""
    settings = {"model.wall": False, "model.reference_energies": "fit"}
    mlip.train(
        copper_frames,
        "bare",
        preset="mace-32",
        epochs=30,
        threads=1,
        settings=settings,
        progress=None,
    )
    is_sound, found = check("bare/model.bin", ase.build.bulk("Cu"), "--temperature", 1765)
    assert not is_sound and "boil" in failures(found)["cohesive energy"]
    assert any(name.startswith(("holes", "dimer")) for name in failures(found))


def test_true_boiling_ends_the_dynamics(monkeypatch):
    monkeypatch.setattr(heat, "N_STEPS", 3000)
    _, found = check(COPPER, ase.build.bulk("Cu"), "--temperature", 9000)
    assert failures(found) == {"dynamics at 9000 K": "it boiled"}


@pytest.mark.parametrize(("symbol", "length", "depth"), [("H", 0.74, 4.7), ("Mo", 1.94, 4.4)])
def test_a_short_true_bond_is_no_hole(symbol, length, depth):
    frames = [
        ase.Atoms([symbol] * 2, [(0, 0, 0), (0, 0, r)]) for r in length * np.geomspace(0.7, 2.5, 60)
    ]
    for atoms in frames:
        atoms.calc = MorsePotential(epsilon=depth, r0=length, rho0=2.5, rcut1=2, rcut2=2.5)
        atoms.get_forces()
    mlip.train(frames, "run", preset="mace-16", epochs=300, threads=1, progress=None)
    is_sound, found = check(
        "run/model.bin", ase.Atoms([symbol] * 2, [(0, 0, 0), (0, 0, 1.05 * length)])
    )
    assert is_sound, failures(found)
    mass = frames[0].get_masses()[0] / 2
    morse = 521.47 * 2.5 / length * np.sqrt(2 * depth / mass)  # the harmonic frequency, in 1/cm
    assert found["highest vibration"]["value"] == pytest.approx(morse, rel=0.05)


def test_only_a_reference_condemns_an_instability():
    stable, unstable = Finding("phonon", 0, "THz", 1), Finding("phonon", -2, "THz", 1)
    unstable.unstable_if(True, "it is imaginary").compare(unstable)
    assert unstable.status == "doubt"
    unstable.compare(stable)
    assert unstable.status == "fail"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1\n\nAu 0 0 0\n", "has Au, but"),
        ("2\n\nCu 0 0 0\nCu 0 0 0.2\n", "overlap"),
        ("1\ncharge=1\nCu 0 0 0\n", "charge"),
        ("2\n\nCu 0 0 0\n", "ASE cannot read it"),
        ("1\n\nCu 0 0 0\n", "not written by mlip-check"),
    ],
)
def test_bad_input_is_named_and_loses_nothing(tmp_path, capsys, text, cause):
    (tmp_path / "in.xyz").write_text(text)
    (tmp_path / "report.html").write_text("the trainer's")
    assert main([str(COPPER), "in.xyz", "--out", "."]) == 1
    assert cause in capsys.readouterr().err
    assert (tmp_path / "report.html").read_text() == "the trainer's"
    assert not (tmp_path / "check.json").exists()
