"""A crystal at rest: its lattice, its stiffness, its phonons and its defects."""

import warnings
from typing import Any

import ase
import ase.build
import numpy as np
import spglib
from ase import units
from ase.stress import voigt_6_to_full_3x3_strain
from phonopy import Phonopy
from phonopy.structure.atoms import PhonopyAtoms

from mlip._dynamics import pressure_of
from mlip._structures import heights, repeats_for, strained, supercell
from mlip.check.findings import Curve
from mlip.check.probe import Probe

SYMMETRY = 0.01  # angstrom
STRAIN = 0.005
MOST_SITES = 40  # in the primitive cell of what counts as a crystal
IMAGINARY = 0.3  # THz; the interpolation leaves less than this near the zone's centre
MILLER_INDICES = ((1, 0, 0), (1, 1, 0), (1, 1, 1))
STATE = ("Equation of state", "volume / relaxed volume", "energy, eV/atom")
PHONONS = ("Phonons", "frequency, THz", "density of states, 1/THz")


def standard_cell(atoms: ase.Atoms, is_primitive: bool) -> ase.Atoms:
    given: Any = (atoms.cell.array, atoms.get_scaled_positions(), atoms.numbers)
    found = spglib.standardize_cell(given, is_primitive, symprec=SYMMETRY)
    cell, places, numbers = found or given
    return ase.Atoms(numbers, scaled_positions=places, cell=cell, pbc=True)


def find_lattice(probe: Probe, crystal: ase.Atoms) -> None:
    probe.energy(crystal)
    grade, lengths = probe.take_grade(), standard_cell(crystal, False).cell.lengths()
    for k, length in enumerate(lengths):
        if not np.isclose(length, lengths[:k], 1e-6).any():
            probe.report.add(f"lattice constant {'abc'[k]}", length, "Å", grade, 0.01 * length)


def find_equation_of_state(probe: Probe, bulk: ase.Atoms) -> None:
    volumes = np.linspace(0.7, 1.6, 37)
    energies = probe.energies([strained(bulk, v ** (1 / 3) - 1) for v in volumes]) / len(bulk)
    probe.take_grade()
    probe.report.curves.append(Curve(STATE, "", volumes, energies - probe.energy(bulk) / len(bulk)))
    sides = [probe.relaxed(strained(bulk, sign * STRAIN / 2), 1e-3, 30) for sign in (-1, 1)]
    pressures = [pressure_of(side, probe.exact) for side in sides]
    modulus = (pressures[0] - pressures[1]) / (3 * STRAIN) / units.GPa
    probe.report.add("bulk modulus", modulus, "GPa", probe.take_grade(), 2 + 0.15 * abs(modulus))


def find_elastic_constants(probe: Probe, crystal: ase.Atoms) -> None:
    """In the axes of the structure as it was given, with the atoms relaxed."""

    def stress(strain: Any) -> Any:
        cell = strained(crystal, voigt_6_to_full_3x3_strain(strain) - np.eye(3))
        return probe.results(probe.relaxed(cell, 1e-5, 60))["stress"] / units.GPa

    rows = np.array([(stress(step) - stress(-step)) / (2 * STRAIN) for step in STRAIN * np.eye(6)])
    c, grade = (rows + rows.T) / 2, probe.take_grade()
    for group in (("11", "22", "33"), ("12", "13", "23"), ("44", "55", "66")):
        values = [c[int(i) - 1, int(j) - 1] for i, j in map(tuple, group)]
        for k, value in enumerate(values):
            if not np.isclose(value, values[:k], 1e-3, 0.01).any():
                probe.report.add(f"C{group[k]}", value, "GPa", grade, 5 + 0.15 * abs(value))
    least = np.linalg.eigvalsh(c)[0]
    finding = probe.report.add("softest elastic mode", least, "GPa", grade)
    finding.unstable_if(least < 0, "a strain lowers the energy")


def find_phonons(probe: Probe, crystal: ase.Atoms) -> None:
    unit = standard_cell(crystal, True)
    cell = PhonopyAtoms(
        symbols=list(unit.symbols),
        cell=unit.cell.array,
        scaled_positions=unit.get_scaled_positions(),
    )
    repeats = np.minimum(np.ceil(12 / heights(unit)), repeats_for(unit, 250)).astype(int)
    with warnings.catch_warnings():  # the supercell may have less symmetry, which costs only time
        warnings.filterwarnings("ignore", ".*Point group symmetries")
        phonons = Phonopy(cell, np.diag(repeats), primitive_matrix=np.eye(3))
    phonons.generate_displacements(distance=0.01, is_plusminus=True)
    moved = [
        ase.Atoms(each.numbers, each.positions, cell=each.cell, pbc=True)
        for each in phonons.supercells_with_displacements or ()
    ]
    phonons.forces = np.array([probe.results(atoms)["forces"] for atoms in moved])
    phonons.produce_force_constants(calculate_full_force_constants=False)
    phonons.run_mesh(np.ceil(70 / heights(unit)).astype(int), is_gamma_center=True)
    mesh: Any = phonons.mesh
    frequencies, grade = mesh.frequencies, probe.take_grade()
    weights = np.broadcast_to(mesh.weights[:, None], frequencies.shape)
    states, edges = np.histogram(frequencies, 40, weights=weights, density=True)
    probe.report.curves.append(Curve(PHONONS, "", (edges[1:] + edges[:-1]) / 2, states))
    probe.report.add("highest phonon", frequencies.max(), "THz", grade, 0.1 * frequencies.max())
    lowest = probe.report.add("lowest phonon", round(min(frequencies.min(), 0), 2), "THz", grade)
    lowest.unstable_if(frequencies.min() < -IMAGINARY, "it is imaginary")


def find_vacancies(probe: Probe, crystal: ase.Atoms) -> None:
    """An element's missing atom goes to the bulk. A compound has no such place for it."""
    whole = supercell(standard_cell(crystal, False), 60)
    perfect, symbols = probe.energy(whole), list(whole.symbols)
    is_element = len(set(symbols)) == 1
    for symbol in dict.fromkeys(symbols):
        holed = whole[np.arange(len(whole)) != symbols.index(symbol)]
        holed.rattle(0.01, seed=1)  # or it could not leave a saddle
        elsewhere = perfect / len(whole) if is_element else probe.lone_energy([symbol])
        energy = probe.energy(probe.relaxed(holed, 0.01, 80)) + elsewhere - perfect
        name = "vacancy" if is_element else f"vacancy of {symbol}, to a lone atom"
        finding = probe.report.add(name, energy, "eV", probe.take_grade(), 0.1 + 0.1 * abs(energy))
        finding.unstable_if(energy < 0, "it forms by itself")


def find_surfaces(probe: Probe, crystal: ase.Atoms) -> None:
    """Each is the plain cut of the conventional cell, and not the best of its terminations."""
    unit, each_atom = standard_cell(crystal, False), probe.energy(crystal) / len(crystal)
    for indices in MILLER_INDICES:
        spacing = 1 / np.linalg.norm(np.array(indices) @ unit.cell.reciprocal())
        slab = ase.build.surface(unit, indices, int(np.ceil(12 / spacing)), vacuum=10)
        if len(slab) > 400:
            continue
        excess = probe.energy(probe.relaxed(slab, 0.02, 60)) - len(slab) * each_atom
        energy = excess / (2 * slab.cell.area(2)) * units.m**2 / units.J
        name = f"surface ({''.join(map(str, indices))})"
        finding = probe.report.add(
            name, energy, "J/m²", probe.take_grade(), 0.05 + 0.15 * abs(energy)
        )
        finding.unstable_if(energy < 0, "the crystal would rather split")
