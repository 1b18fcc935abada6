"""Langevin dynamics that watches itself, at constant pressure for a bulk."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import ase
import numpy as np
from ase import units
from ase.md.langevin import Langevin

from mlip._library import MlipError
from mlip._structures import is_bulk, strained, tightest_contact
from mlip.calculator import MLIP

STRIDE = 20  # steps between samples
BAROSTAT_STRIDE = 10
BOILED = 2.5  # times the first volume; a small cell of molten oxide swings past 1.7
COLLAPSED = 0.4  # of a covalent bond


@dataclass(frozen=True)
class Conditions:
    kelvin: float
    gigapascals: float = 0

    @classmethod
    def each_of(
        cls, temperatures: list[float] | None, pressures: list[float] | None
    ) -> list["Conditions"]:
        return [
            cls(t, p)
            for p in sorted(set(pressures or [0]))
            for t in sorted(set(temperatures or [300]))
        ]


class BrokeDownError(Exception):
    """Says how the dynamics ended."""


def pressure_of(atoms: ase.Atoms, calculator: MLIP) -> float:
    return float(-calculator.get_stress(atoms)[:3].mean())


class _Barostat:
    """Stochastic cell rescaling: Bernetti and Bussi, J. Chem. Phys. 153, 114107 (2020). Unlike
    Berendsen's, it gives the true fluctuations, and unlike a piston it cannot ring."""

    def __init__(
        self, atoms: ase.Atoms, conditions: Conditions, random: np.random.Generator
    ) -> None:
        self.atoms, self.conditions, self.random = atoms, conditions, random
        squeezed, stretched = (pressure_of(strained(atoms, e), atoms.calc) for e in (-0.005, 0.005))
        # Each turn takes away a tenth of a sudden error in the pressure.
        self.gain = 0.1 / max((squeezed - stretched) / 0.03, 10 * units.GPa)

    def __call__(self) -> None:
        atoms, volume = self.atoms, self.atoms.get_volume()
        heat = units.kB * self.conditions.kelvin
        excess = pressure_of(atoms, atoms.calc) + len(atoms) * heat / volume
        excess -= self.conditions.gigapascals * units.GPa
        change = self.gain * excess + np.sqrt(2 * heat * self.gain / volume) * self.random.normal()
        atoms.set_cell(atoms.cell * np.exp(np.clip(change, -0.02, 0.02) / 3), scale_atoms=True)


def _watch(atoms: ase.Atoms, conditions: Conditions, most_volume: float) -> None:
    # A few atoms' kinetic energy swings widely, and a start far from a minimum heats any.
    excess = atoms.get_kinetic_energy() - 4.5 * (len(atoms) + 10) * units.kB * conditions.kelvin
    if excess > 0.5 * len(atoms):
        raise BrokeDownError("it exploded")
    if tightest_contact(atoms) < COLLAPSED:
        raise BrokeDownError("two atoms fell together")
    if atoms.cell.volume > most_volume:
        raise BrokeDownError("it boiled")


def samples(
    atoms: ase.Atoms,
    conditions: Conditions,
    femtoseconds: float,
    n_steps: int,
    seconds: float,
    random: np.random.Generator,
    usual_volume: float,
) -> Iterator[float]:
    """Moves the atoms, which have their calculator, until either limit. After every STRIDE steps
    it gives their highest grade, or NaN without one."""
    end, heat = time.monotonic() + seconds, units.kB * conditions.kelvin
    atoms.set_momenta(
        random.normal(size=(len(atoms), 3)) * np.sqrt(atoms.get_masses() * heat)[:, None]
    )
    step = femtoseconds * units.fs
    dynamics = Langevin(
        atoms, step, temperature_K=conditions.kelvin, friction=0.005 / step, fixcm=False, rng=random
    )
    try:
        barostat = _Barostat(atoms, conditions, random) if is_bulk(atoms) else None
        forces = atoms.get_forces()
        for count in range(1, n_steps + 1):
            forces = dynamics.step(forces)
            if count % STRIDE == 0:
                _watch(atoms, conditions, BOILED * usual_volume if barostat else np.inf)
                yield float(np.max(atoms.calc.results.get("grade", np.nan)))
                if time.monotonic() > end:
                    return
            if barostat and count % BAROSTAT_STRIDE == 0:
                barostat()
                forces = atoms.get_forces()
    except MlipError as cause:
        raise BrokeDownError(str(cause)) from None
