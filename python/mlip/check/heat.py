"""A structure in short dynamics."""

import ase
import numpy as np
from ase import units

from mlip._dynamics import STRIDE, BrokeDownError, Conditions, samples
from mlip._library import library
from mlip._structures import is_bulk, supercell
from mlip.check.findings import FAR, Curve
from mlip.check.molecule import broken_bonds
from mlip.check.probe import Probe

N_ATOMS, N_STEPS = 100, 10000
FEWEST_STEPS = 500  # in which a density can settle
TROUTON = 11  # a liquid boils where its heat of vaporisation is about this many kT
DENSITY = ("Density in dynamics", "time, ps", "density, g/cm³")
GRADE = ("Highest grade in dynamics", "time, ps", "grade")


def density_of(atoms: ase.Atoms) -> float:
    return float(atoms.get_masses().sum() / atoms.get_volume() * units.m**3 / units.kg / 1000)


def measured_cohesion(atoms: ase.Atoms) -> float:
    """The mean of the pure elements', in eV. A compound adds its heat of formation."""
    return float(np.mean([library.mlip_cohesive_energy(int(z)) for z in atoms.numbers]))


def find_cohesion(probe: Probe, atoms: ase.Atoms, kelvin: float) -> None:
    """Dynamics that are short and small can miss the bubble that a long run would find."""
    energy = (probe.lone_energy(list(atoms.symbols)) - probe.energy(atoms)) / len(atoms)
    usual = measured_cohesion(atoms)
    finding = probe.report.add("cohesive energy", energy, "eV/atom", probe.take_grade())
    remark = f"its elements have {usual:.2g} eV, so it lets atoms go too easily"
    if energy < usual / 2:
        finding.fail_if(energy < TROUTON * units.kB * kelvin, f"{remark}, and would boil")
        finding.doubt_if(True, remark)


def _timestep(atoms: ase.Atoms) -> float:
    """In femtoseconds."""
    lightest = atoms.get_masses().min()
    return 0.5 if lightest < 3 else 1 if lightest < 20 else 2


def run_dynamics(probe: Probe, given: ase.Atoms, conditions: Conditions, seconds: float) -> None:
    atoms, has_density = supercell(given, N_ATOMS), is_bulk(given)
    atoms.calc, step, random = probe.quick, _timestep(atoms), np.random.default_rng(1)
    grades, densities, fault = [], [], ""
    try:
        for grade in samples(atoms, conditions, step, N_STEPS, seconds, random, atoms.cell.volume):
            grades.append(grade)
            densities += [density_of(atoms)] if has_density else []
    except BrokeDownError as cause:
        fault = str(cause)
    if not fault and not given.pbc.any() and broken_bonds(given, atoms):
        fault = "it lost an atom"
    label = f"{conditions.kelvin:g} K" + f", {conditions.gigapascals:g} GPa" * bool(
        conditions.gigapascals
    )
    times = np.arange(1, len(grades) + 1) * STRIDE * step / 1000
    highest = max(grades) if grades and probe.model.description["grade"] else None
    far = np.mean(np.greater(grades, FAR)) if highest else 0
    run = probe.report.add(
        f"dynamics at {label}", len(grades) * STRIDE * step / 1000, "ps", highest
    )
    run.fail_if(fault, fault).fail_if(
        far > 0.05, f"{far:.0%} of it is far outside the training data"
    )
    is_brief = len(grades) * STRIDE < FEWEST_STEPS
    run.doubt_if(is_brief, "the model is too slow for a run that shows much")
    if highest:
        probe.report.curves.append(Curve(GRADE, label, times, np.array(grades)))
    if densities:
        probe.report.curves.append(Curve(DENSITY, label, times, np.array(densities)))
    if densities and not fault and not is_brief:
        density = float(np.mean(densities[len(densities) // 2 :]))
        probe.report.add(f"density at {label}", density, "g/cm³", highest, 0.05 * density)
