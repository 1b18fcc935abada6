"""Places where a model's energy falls far below anything true."""

import itertools
import tempfile
from pathlib import Path

import ase
import ase.io
import numpy as np
from ase.data import atomic_numbers, covalent_radii

from mlip._programs import run_program
from mlip._structures import is_bulk, strained, tightest_contact
from mlip.check.findings import FAR, Curve
from mlip.check.probe import Probe

SQUEEZED = 0.5  # of a covalent bond; Cr2 and Mo2, the tightest true ones, have 0.6
STRONGEST_BOND = 13  # eV; carbon monoxide has 11.2, and some functionals give it 12.9
UNREACHABLE = 30  # eV: no heat crosses such a barrier, though a collision cascade may
LOWER = 0.1  # eV/atom
FAR_LOWER = 1.5  # eV/atom; more than lies between any two true phases that one would try
N_TRIALS, MOST_ATOMS, MOST_ELEMENTS = 100, 12, 6
DIMERS = ("Dimers", "distance, Å", "energy, eV")
SEARCH = (
    "Random search",
    "tightest contact / covalent bond",
    "energy above yours, eV/atom",
)


def find_dimers(probe: Probe, atoms: ase.Atoms) -> None:
    cutoff = probe.model.description["cutoff"]
    counts = atoms.symbols.formula.count()
    commonest = sorted(counts, key=lambda symbol: -counts[symbol])[:MOST_ELEMENTS]
    for pair in itertools.combinations_with_replacement(sorted(commonest), 2):
        bond = sum(covalent_radii[atomic_numbers[symbol]] for symbol in pair)
        distances = np.geomspace(max(0.15 * bond, 0.2), cutoff, 100)
        dimers = [ase.Atoms(pair, [(0, 0, 0), (r, 0, 0)]) for r in distances]
        energies = probe.energies(dimers) - probe.lone_energy(pair)
        first_true = int(np.searchsorted(distances, SQUEEZED * bond))
        well, deepest = first_true + energies[first_true:].argmin(), energies[:first_true].argmin()
        probe.take_grade()
        probe.energy(dimers[well])
        name = "\N{EN DASH}".join(pair)
        probe.report.curves.append(Curve(DIMERS, name, distances, energies))
        finding = probe.report.add(f"dimer {name}", energies[well], "eV", probe.take_grade())
        finding.fail_if(energies[well] < -STRONGEST_BOND, "a hole: no bond is that strong")
        if energies[deepest] < energies[well]:
            barrier = energies[deepest : well + 1].max() - energies[well]
            remark = f"a hole at {distances[deepest]:.2f} Å, behind a barrier of {barrier:.2g} eV"
            finding.fail_if(barrier < UNREACHABLE, remark).doubt_if(True, remark)


def _random_trial(given: ase.Atoms, random: np.random.Generator) -> ase.Atoms:
    """Of the same composition: atoms anywhere if few make it up, or else a wrecked copy."""
    formula, _ = given.symbols.formula.reduce()
    if not is_bulk(given) or len(formula) > MOST_ATOMS:
        trial = strained(
            given, random.uniform(-0.25, 0.05) if is_bulk(given) or not given.pbc.any() else 0.0
        )
        trial.rattle(random.uniform(0.1, 0.6), rng=random)
        return trial
    symbols = list(formula) * int(random.integers(1, max(8 // len(formula), 1) + 1))
    cell = np.eye(3) + random.uniform(-0.25, 0.25, (3, 3))
    volume = len(symbols) * given.get_volume() / len(given) * random.uniform(0.5, 1.5)
    cell *= (volume / np.linalg.det(cell)) ** (1 / 3)
    return ase.Atoms(symbols, random.random((len(symbols), 3)) @ cell, cell=cell, pbc=True)


def _relaxed_trials(probe: Probe, given: ase.Atoms) -> list[ase.Atoms]:
    random = np.random.default_rng(1)
    trials: list[ase.Atoms] = []
    while len(trials) < N_TRIALS and sum(map(len, trials)) < N_TRIALS * MOST_ATOMS / 2:
        trial = _random_trial(given, random)
        # Heat alone takes no two atoms closer, and a large cell always has such a pair.
        if tightest_contact(trial) > SQUEEZED * random.uniform(0.6, 1.1) or len(trial) > 100:
            trials.append(trial)
    with tempfile.TemporaryDirectory() as folder:
        start, end = Path(folder, "trials.xyz"), Path(folder, "relaxed.xyz")
        ase.io.write(start, trials)
        how = ("--steps", 150, *(["--cell"] if is_bulk(given) else []), *probe.options)
        run_program("mlip", "relax", probe.path.resolve(), start, "--output", end, *how)
        return list(ase.io.iread(end))


def _is_implausible(found: ase.Atoms, given: ase.Atoms, depth: float) -> bool:
    """Of a structure that lies lower. It may well be a true phase or isomer."""
    volume = (
        found.cell.volume / len(found) / (given.cell.volume / len(given)) if is_bulk(given) else 1
    )
    is_unknown = found.info.get("mlip_max_grade", np.inf) > FAR
    is_squeezed = tightest_contact(found) < SQUEEZED or volume < 0.6
    return bool(is_unknown and (is_squeezed or depth > FAR_LOWER))


def search_for_holes(probe: Probe, given: ase.Atoms, reference: Probe | None) -> None:
    trials = _relaxed_trials(probe, given)
    found = [atoms for atoms in trials if "mlip_failed" not in atoms.info]
    energies = np.array([atoms.info["mlip_energy"] / len(atoms) for atoms in found])
    energies -= probe.energy(given) / len(given)
    probe.take_grade()
    contacts = np.array([tightest_contact(atoms) for atoms in found])
    probe.report.curves.append(Curve(SEARCH, "", contacts, energies, is_joined=False))
    lower = [(atoms, e) for atoms, e in zip(found, energies, strict=True) if e < -LOWER]
    n_holes = len(trials) - len(found) + sum(_is_implausible(a, given, -e) for a, e in lower)
    holes = probe.report.add(f"holes in {len(trials)} random structures", n_holes, "", None)
    holes.fail_if(n_holes, "they collapse, or sink to energies that cannot be true")
    if not found:
        return
    lowest, energy = found[energies.argmin()], energies.min()
    finding = probe.report.add(
        "lowest of those", energy, "eV/atom", lowest.info.get("mlip_max_grade")
    )
    if reference:
        theirs = reference.energy(lowest) / len(lowest) - reference.energy(given) / len(given)
        finding.reference = theirs
        finding.fail_if(energy < -LOWER and theirs > LOWER, "a hole: the reference has it higher")
    finding.doubt_if(energy < -LOWER, "lower than yours" + ", which may be true" * (not n_holes))
    finding.doubt_if(energy < 0 and finding.is_far, "as low as yours, but far outside the data")
