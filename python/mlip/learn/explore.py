"""Where new frames come from: rattles and strains at first, and then the student's dynamics."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import ase
import numpy as np

from mlip._dynamics import STRIDE, BrokeDownError, Conditions, samples
from mlip._structures import has_vacuum, is_bulk, nearest_neighbours, strained, tightest_contact
from mlip.calculator import MLIP

# The masses change no configuration's weight. Equal ones allow a long step.
MASS, FEMTOSECONDS = 20, 2.5
FEWEST_STEPS, MOST_STEPS = 1000, 4000  # of a leg; fewer cannot show that nothing is new
LOST = 4  # a grade at which the student's dynamics mean little
NOTHING_NEW = 1.6  # the highest grade of a quiet exploration, well below LAMMPS's warning
_NON_METALS = {1, 2, 5, 6, 7, 8, 9, 10, 14, 15, 16, 17, 18, 32, 33, 34, 35, 36, 52, 53, 54}


def _random_strain(atoms: ase.Atoms, size: float, random: np.random.Generator) -> ase.Atoms:
    matrix, is_filled = random.uniform(-size, size, (3, 3)), ~has_vacuum(atoms)
    strain = (matrix + matrix.T) / 2 + random.uniform(-size, size) * np.eye(3)
    return strained(atoms, strain * np.outer(is_filled, is_filled))


def _mixed(atoms: ase.Atoms, random: np.random.Generator) -> ase.Atoms:
    """Metals trade places in time, though not in picoseconds. So a few of them do here."""
    mixed: ase.Atoms = atoms.copy()
    if is_bulk(atoms) and not _NON_METALS & set(atoms.numbers):
        sites = random.choice(len(atoms), random.integers(len(atoms)), replace=False)
        order = np.arange(len(atoms))
        order[sites] = random.permutation(sites)
        mixed = atoms[order]
        mixed.positions = atoms.positions
    return mixed


def first_frames(
    structures: Sequence[ase.Atoms], count: int, random: np.random.Generator
) -> Iterator[ase.Atoms]:
    """From nearly perfect to badly shaken."""
    for k, share in enumerate(np.linspace(0.05, 1, max(count, 4 * len(structures)))):
        given = structures[k % len(structures)]
        bond = min(nearest_neighbours(given)[0].min(), 4)
        atoms = _random_strain(_mixed(given, random) if k % 2 else given, 0.03, random)
        atoms.rattle(0.07 * share * bond, rng=random)
        atoms.info = {"config_type": "rattled"}
        yield atoms


def ladder(temperatures: Sequence[float]) -> list[float]:
    """From the coldest to one beyond the hottest, in steps of at most a factor of two."""
    given, rungs = sorted(set(temperatures)), []
    for low, high in pairwise(given):
        count = int(np.ceil(np.log2(high / max(low, 200)) - 0.1))
        rungs += [low, *np.geomspace(max(low, 200), high, max(count, 1) + 1)[1:-1].round()]
    return [*map(float, rungs), given[-1], 1.2 * given[-1] + 50]


@dataclass
class Exploration:
    candidates: list[ase.Atoms] = field(default_factory=list)  # each with its `grade`
    grades: list[float] = field(default_factory=list)  # at the conditions that were asked for
    faults: list[str] = field(default_factory=list)  # likewise
    fewest_steps: int = FEWEST_STEPS  # of any leg that the time cut short

    @property
    def share_outside(self) -> float:
        return float(np.mean(np.greater(self.grades, 1))) if self.grades else 1

    @property
    def has_nothing_new(self) -> bool:
        """One frame in a hundred of the training's own is outside."""
        return self.share_outside <= 0.05 and max(self.grades) <= NOTHING_NEW and not self.faults

    @property
    def is_quiet(self) -> bool:
        return self.has_nothing_new and self.fewest_steps >= FEWEST_STEPS


class Explorer:
    """The hottest walker goes on from round to round, so that it melts if it can. Each cooler rung
    has one leg from the structure, and one from where the rung above it ended."""

    def __init__(
        self,
        structures: Sequence[ase.Atoms],
        conditions: Sequence[Conditions],
        random: np.random.Generator,
    ) -> None:
        self.structures, self.random = structures, random
        self.rungs = ladder([each.kelvin for each in conditions])
        self.pressures = sorted({each.gigapascals for each in conditions})
        self._hottest: dict[tuple[int, float], ase.Atoms | None] = {}

    def _leg(
        self, start: ase.Atoms, given: ase.Atoms, at: Conditions, limits: tuple[int, float]
    ) -> ase.Atoms | None:
        """Returns where it ended, unless that was nowhere."""
        atoms, found = start.copy(), self._found
        atoms.calc, counts = self._student, at.kelvin < self.rungs[-1]
        atoms.set_masses(np.full(len(atoms), MASS))
        grades, fault = [], ""
        try:
            for grade in samples(atoms, at, FEMTOSECONDS, *limits, self.random, given.cell.volume):
                grades.append(grade)
                found.candidates.append(_candidate(atoms, at, grade))
                if np.sum(np.greater(grades, LOST)) >= 5:
                    raise BrokeDownError("it went far outside")
        except BrokeDownError as cause:
            fault = f"at {at.kelvin:g} K {cause}"
        if counts:
            found.grades += grades
            found.faults += [fault] if fault else []
        if counts and not fault:
            found.fewest_steps = min(found.fewest_steps, len(grades) * STRIDE)
        return None if fault else atoms.copy()

    def explore(self, student: MLIP, n_steps: int, seconds: float) -> Exploration:
        self._student, self._found = student, Exploration()
        ladders = [
            (k, given, pressure)
            for k, given in enumerate(self.structures)
            for pressure in (self.pressures if is_bulk(given) else [0])
        ]
        limits = n_steps, seconds / (2 * len(self.rungs) * len(ladders))
        for k, given, pressure in ladders:
            top, twice = Conditions(self.rungs[-1], pressure), (2 * n_steps, 2 * limits[1])
            above = self._leg(self._hottest.get((k, pressure)) or given, given, top, twice)
            self._hottest[k, pressure] = above
            for kelvin in reversed(self.rungs[:-1]):
                at = Conditions(kelvin, pressure)
                self._leg(_random_strain(given, 0.01, self.random), given, at, limits)
                above = self._leg(_mixed(above or given, self.random), given, at, limits)
        return self._found


def _candidate(atoms: ase.Atoms, at: Conditions, grade: float) -> ase.Atoms:
    frame: ase.Atoms = atoms.copy()
    del frame.arrays["masses"], frame.arrays["momenta"]
    frame.info = {"config_type": f"{at.kelvin:g}K", "gigapascals": at.gigapascals, "grade": grade}
    return frame


def is_worth_a_label(atoms: ase.Atoms) -> bool:
    """A DFT code would choke on atoms that are closer, and no heat takes them there."""
    return tightest_contact(atoms) > 0.5
