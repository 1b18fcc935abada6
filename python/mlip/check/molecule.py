"""A molecule at rest, and its bonds."""

import ase
import numpy as np
from ase import units
from ase.data import covalent_radii
from ase.vibrations import VibrationsData

from mlip.check.findings import Curve
from mlip.check.probe import Probe
from mlip.model import Array

STEP = 0.005  # angstrom
IMAGINARY = 100  # 1/cm; rotations and free rotors leave less than this
VIBRATIONS = ("Vibrations", "mode", "wave number, 1/cm")


def bond_stretches(atoms: ase.Atoms) -> Array:
    """[atoms][atoms]: each distance over its covalent bond."""
    radii = covalent_radii[atoms.numbers]
    return np.asarray(atoms.get_all_distances(mic=True) / (radii[:, None] + radii))


def broken_bonds(before: ase.Atoms, after: ase.Atoms) -> int:
    """Of atoms that have left all their partners, so that a proton may hop and a metal flow."""
    alone = [(bond_stretches(a) < limit).sum(1) == 1 for a, limit in ((before, 1.25), (after, 2))]
    return int((alone[1] & ~alone[0]).sum())


def find_vibrations(probe: Probe, molecule: ase.Atoms) -> None:
    def forces(shift: Array) -> Array:
        moved = molecule.copy()
        moved.positions += shift.reshape(-1, 3)
        return probe.results(moved)["forces"].ravel()

    steps = STEP * np.eye(3 * len(molecule))
    rows = np.array([(forces(-step) - forces(step)) / (2 * STEP) for step in steps])
    energies = VibrationsData.from_2d(molecule, (rows + rows.T) / 2).get_energies()
    numbers, grade = np.sort(energies.real - energies.imag) / units.invcm, probe.take_grade()
    modes = np.arange(1.0, len(numbers) + 1)
    probe.report.curves.append(Curve(VIBRATIONS, "", modes, numbers, is_joined=False))
    probe.report.add("highest vibration", numbers[-1], "1/cm", grade, 0.05 * numbers[-1])
    lowest = probe.report.add("lowest vibration", round(min(numbers[0], 0)), "1/cm", grade)
    lowest.unstable_if(numbers[0] < -IMAGINARY, "it is imaginary")
