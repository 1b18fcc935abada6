"""The calculator, as ASE uses it."""

import copy
import os
import pickle
import subprocess
import sys

import ase
import ase.build
import numpy as np
import pytest
from ase.calculators.calculator import PropertyNotImplementedError
from ase.calculators.fd import calculate_numerical_forces, calculate_numerical_stress
from ase.filters import FrechetCellFilter
from ase.optimize import LBFGS

from conftest import POTENTIALS
from mlip import MlipError, Model
from mlip.calculator import MLIP

SMALL = {"elements": ["Si", "O"], "channels": 8, "cutoff": 4.0, "reference_energies": [-1, -2]}


@pytest.fixture
def crystal():
    atoms = ase.build.bulk("SiO", "zincblende", a=4.4).repeat((2, 1, 1))
    atoms.rattle(0.1, seed=1)
    atoms.calc = MLIP(Model.create(SMALL | {"message_norm": 2}), "cpu", "double", threads=1)
    return atoms


def test_forces_and_stress_are_slopes_of_the_energy(crystal):
    # Central differences with these steps err by about 1e-8 of the slope.
    for found, expected in (
        (crystal.get_forces(), calculate_numerical_forces(crystal, 1e-5)),
        (crystal.get_stress(), calculate_numerical_stress(crystal, 1e-6)),
    ):
        assert np.abs(found - expected).max() < 1e-6 * np.abs(expected).max()
    assert crystal.get_potential_energies().sum() == pytest.approx(crystal.get_potential_energy())


def test_memory_is_reused_and_results_are_not(crystal):
    first = crystal.get_forces()
    kept, held = first.copy(), crystal.calc.engine.bytes_held
    crystal.rattle(1e-4, seed=2)
    assert np.abs(crystal.get_forces() - kept).max() > 0
    assert crystal.calc.engine.bytes_held == held and (first == kept).all()


def test_a_crystal_relaxes_with_its_cell():
    atoms = ase.build.bulk("Cu", a=3.6).repeat((2, 1, 1))
    atoms.rattle(0.05, seed=1)
    atoms.calc = MLIP(POTENTIALS / "Cu.bin", precision="double", threads=1)
    before = atoms.get_potential_energy()
    assert LBFGS(FrechetCellFilter(atoms), logfile=None).run(fmax=1e-3, steps=300)
    assert atoms.get_potential_energy() < before - 1e-3


def test_each_atom_has_a_grade_if_the_model_has(crystal):
    atoms = ase.build.bulk("Cu", a=3.62, cubic=True).repeat(4)
    atoms.calc = MLIP(POTENTIALS / "Cu.bin", threads=1)
    atoms.get_forces()
    assert atoms.calc.results["grade"].shape == (256,) and atoms.calc.results["grade"].max() < 1
    atoms.set_distance(0, 1, 1.2, fix=0)
    atoms.get_potential_energy()
    assert atoms.calc.results["grade"][:2].min() > 2 > np.median(atoms.calc.results["grade"])
    crystal.get_forces()
    assert "grade" not in crystal.calc.results


def test_faults_are_exceptions(crystal, tmp_path):
    with pytest.raises(MlipError, match="element Au"):
        crystal.calc.get_forces(ase.Atoms("Au"))
    with pytest.raises(MlipError, match=r"overlap.*0 and 1"):
        crystal.calc.get_forces(ase.Atoms("Si2"))
    with pytest.raises(PropertyNotImplementedError):
        crystal.calc.get_stress(ase.Atoms("Si"))
    with pytest.raises(MlipError, match="cannot open"):
        MLIP(tmp_path / "absent.bin")
    with pytest.raises(MlipError, match="precision"):
        MLIP(crystal.calc.model, precision="half")


def test_another_target_has_its_own_name():
    dipole = {"elements": ["H", "O"], "channels": 8, "target": "dipole", "target_name": "mu"}
    calculator, water = MLIP(Model.create(dipole)), ase.build.molecule("H2O")
    vector = calculator.get_property("dipole_vector", water)
    assert calculator.get_property("mu", water) == pytest.approx(np.linalg.norm(vector))
    with pytest.raises(PropertyNotImplementedError):
        calculator.get_forces(water)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_gives_the_same_bits_without_the_file(crystal, duplicate, tmp_path):
    crystal.calc.model.save(tmp_path / "model.bin", {"by": "me"})
    crystal.calc = MLIP(tmp_path / "model.bin", "cpu", "double", threads=3, ignore_charge=True)
    (tmp_path / "model.bin").unlink()
    crystal.info["charge"] = 1
    crystal.get_forces()
    twin = duplicate(crystal)
    assert twin.calc.engine.summary == crystal.calc.engine.summary
    assert twin.calc.model.description == crystal.calc.model.description
    crystal.rattle(0.01, seed=3)
    expected = crystal.get_forces()
    del crystal.calc.engine, crystal.calc.model
    twin.rattle(0.01, seed=3)
    assert (twin.get_forces() == expected).all()


def test_a_copy_never_has_other_weights(crystal):
    model = crystal.calc.model
    shapes = {w.name.decode(): (w.rows, w.columns) for w in model._weights()}
    model.set_weights({name: np.ones(shape) for name, shape in shapes.items()})
    with pytest.raises(MlipError, match="new weights"):
        copy.deepcopy(crystal.calc)


FORKS = """
import ctypes, os, signal, sys, threading
from ase.build import bulk
from mlip import Frame
from mlip.calculator import MLIP

# Other OpenMP code, which leaves threads that a child lacks.
nothing = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
ctypes.CDLL("libgomp.so.1").GOMP_parallel(nothing, None, 2, 0)

atoms, calculator = bulk("Cu", cubic=True).repeat(2), MLIP(sys.argv[1], "cpu")
frames = [Frame(atoms.numbers, atoms.positions, atoms.cell.array, atoms.pbc)]
expected = calculator.engine.evaluate(frames)[0].value

def keep_evaluating():
    while not done.is_set():
        calculator.engine.evaluate(frames)

done = threading.Event()
threading.Thread(target=keep_evaluating).start()
for _ in range(3):
    if os.fork() == 0:
        signal.alarm(60)  # turns a hang into a failure
        found = {c.get_potential_energy(atoms) for c in (calculator, MLIP(sys.argv[1], "cpu"))}
        os._exit(found != {expected})
    print(os.wait()[1])
done.set()
"""


def test_a_forked_child_uses_its_parents_calculator_or_its_own():
    statuses = subprocess.check_output(
        [sys.executable, "-c", FORKS, POTENTIALS / "Cu.bin"],
        env=os.environ | {"OMP_NUM_THREADS": "2"},
        text=True,
    )
    assert statuses.split() == ["0"] * 3


@pytest.mark.parametrize(
    ("key", "value", "what"),
    [
        ("charge", 1, "charge"),
        ("charge", "-1", "charge"),
        ("Total_Charge", np.float32(0.5), "charge"),
        ("spin", 3, "spin"),
        ("multiplicity", np.array([3]), "spin"),
    ],
)
def test_a_charge_or_spin_is_refused_unless_ignored(crystal, key, value, what):
    neutral = crystal.get_potential_energy()  # which ASE now remembers
    crystal.info[key] = value
    for _ in range(2):
        with pytest.raises(MlipError, match=f"{key}.*ignore_{what}=True"):
            crystal.get_potential_energy()
    told = MLIP(crystal.calc.model, "cpu", "double", threads=1, **{f"ignore_{what}": True})
    assert told.get_potential_energy(crystal) == neutral
    del crystal.info[key]
    assert crystal.get_potential_energy() == neutral


def test_initial_charges_count_by_their_sum(crystal):
    neutral = crystal.get_potential_energy()
    crystal.set_initial_charges([0.67, -0.66, 0.67, -0.67])
    assert crystal.get_potential_energy() == neutral
    crystal.set_initial_charges([1, 0, 0, 0])
    with pytest.raises(MlipError, match="initial charges sum to 1"):
        crystal.get_potential_energy()


@pytest.mark.parametrize(
    "info", [{"charge": 0, "spin": 2}, {"spin": 0}, {"charge": None}, {"charge": "Bader"}]
)
def test_a_neutral_radical_in_its_lowest_state_is_taken(info):
    radical = ase.build.molecule("OH")  # which has magnetic moments, too
    calculator = MLIP(Model.create({"elements": ["H", "O"], "channels": 8}), threads=1)
    plain = calculator.get_potential_energy(radical)
    calculator.reset()
    radical.info = info
    assert calculator.get_potential_energy(radical) == plain
