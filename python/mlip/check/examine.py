"""The order of a check."""

from collections.abc import Sequence

import ase
import numpy as np

from mlip._console import say
from mlip._dynamics import Conditions
from mlip._library import MlipError
from mlip._structures import has_vacuum, is_bulk, tightest_contact
from mlip.check import crystal, heat, holes, molecule
from mlip.check.findings import Report
from mlip.check.probe import Probe

SECONDS = 30  # the most for the dynamics at one temperature
MOST_VIBRATING = 100  # atoms


def _is_crystal(atoms: ase.Atoms) -> bool:
    return is_bulk(atoms) and len(crystal.standard_cell(atoms, True)) <= crystal.MOST_SITES


def _relax(probe: Probe, given: ase.Atoms, is_compressed: bool) -> ase.Atoms | None:
    """None if it did not survive that."""
    is_ordered = _is_crystal(given) or has_vacuum(given).all()
    try:
        atoms = probe.relaxed(given, 1e-5 if is_ordered else 0.02, 300, is_bulk(given))
    except (MlipError, np.linalg.LinAlgError) as cause:
        probe.report.add("relaxation", None, "", None).fail_if(True, str(cause))
        return None
    force = np.linalg.norm(probe.results(atoms)["forces"], axis=1).max()
    finding = probe.report.add(
        "relaxation, largest force left", force.round(4), "eV/Å", probe.take_grade()
    )
    volume = atoms.cell.volume / given.cell.volume if is_bulk(given) else 1
    finding.fail_if(tightest_contact(atoms) < holes.SQUEEZED, "a hole: two atoms fell together")
    finding.fail_if(not 0.5 < volume < 2, f"its volume became {volume:.2g} times yours")
    finding.fail_if(not given.pbc.any() and molecule.broken_bonds(given, atoms), "it lost an atom")
    has_survived = finding.status != "fail"
    finding.fail_if(finding.is_far and not is_compressed, "far outside the training data")
    finding.doubt_if(force > 0.05, "it did not converge")
    if is_bulk(given):
        density = heat.density_of(atoms)
        probe.report.add("density at rest", density, "g/cm³", finding.grade, 0.03 * density)
    return atoms if has_survived else None


def _measure(
    probe: Probe, given: ase.Atoms, conditions: Sequence[Conditions], seconds: float
) -> ase.Atoms:
    """All that a reference is asked too. Returns the relaxed structure, or else the given one."""
    say(f"{probe.path}: relaxing")
    relaxed = _relax(probe, given, all(each.gigapascals != 0 for each in conditions))
    atoms = given if relaxed is None else relaxed
    heat.find_cohesion(probe, atoms, max(each.kelvin for each in conditions))
    steps = []
    if relaxed and _is_crystal(given):
        steps = [crystal.find_lattice, crystal.find_equation_of_state]
        steps += [crystal.find_elastic_constants, crystal.find_phonons]
        steps += [crystal.find_vacancies, crystal.find_surfaces]
    elif relaxed and has_vacuum(given).all() and 1 < len(given) <= MOST_VIBRATING:
        steps = [molecule.find_vibrations]
    for step in [*steps, holes.find_dimers]:
        name = step.__name__.removeprefix("find_").replace("_", " ")
        say(f"{probe.path}: {name}")
        try:
            step(probe, atoms)
        except MlipError as cause:
            probe.report.add(name, None, "", probe.take_grade()).fail_if(True, f"a hole: {cause}")
    for each in conditions:
        say(f"{probe.path}: dynamics at {each.kelvin:g} K")
        # A liquid's density at rest is that of a glass.
        heat.run_dynamics(probe, atoms if steps else given, each, seconds)
    return atoms


def examine(
    probe: Probe,
    given: ase.Atoms,
    conditions: Sequence[Conditions],
    reference: Probe | None = None,
    seconds: float = SECONDS,
) -> Report:
    atoms = _measure(probe, given, conditions, seconds)
    say(f"{probe.path}: searching for holes")
    holes.search_for_holes(probe, atoms, reference)
    if reference:
        reference.take_grade()
        _measure(reference, given, conditions, seconds)
        probe.report.compare(reference.report)
    for finding in probe.report.findings:
        # No bulk has dimers or wrecks, which are there only to show holes.
        is_probe = finding.name.startswith(("dimer", "lowest of those"))
        finding.doubt_if(finding.is_far and not is_probe, "far outside the training data")
    return probe.report
