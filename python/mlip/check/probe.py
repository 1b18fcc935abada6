"""A model under examination."""

from collections.abc import Sequence
from pathlib import Path

import ase
import numpy as np
from ase.filters import FrechetCellFilter
from ase.optimize import LBFGS

from mlip.calculator import MLIP
from mlip.check.findings import Report
from mlip.model import Array, Model


class Probe:
    """It notes the highest grade that it has met since `take_grade` was last called."""

    def __init__(
        self, path: Path, device: str, threads: int, dispersion: str | None = None
    ) -> None:
        self.path, self.model, self.report = path, Model.load(path), Report()
        self.options = ("--device", device, "--threads", threads)
        self.exact, self.quick = (
            MLIP(self.model, device, precision, threads, dispersion=dispersion)
            for precision in ("double", "mixed")
        )
        self._grades: list[float] = []

    def take_grade(self) -> float | None:
        grades, self._grades = self._grades, []
        return max(grades, default=None)

    def results(self, atoms: ase.Atoms) -> dict[str, Array]:
        self.exact.get_potential_energy(atoms)
        if "grade" in self.exact.results:
            self._grades.append(float(self.exact.results["grade"].max()))
        return dict(self.exact.results)

    def energy(self, atoms: ase.Atoms) -> float:
        return float(self.results(atoms)["energy"])

    def energies(self, frames: Sequence[ase.Atoms]) -> Array:
        return np.array([self.energy(atoms) for atoms in frames])

    def lone_energy(self, symbols: Sequence[str]) -> float:
        """Of those atoms, each by itself. No data has lone atoms, so their grade says nothing."""
        each = {s: self.exact.get_potential_energy(ase.Atoms(s)) for s in set(symbols)}
        return float(sum(each[symbol] for symbol in symbols))

    def relaxed(
        self, atoms: ase.Atoms, fmax: float, steps: int = 200, with_cell: bool = False
    ) -> ase.Atoms:
        """A copy. `fmax` is in eV/angstrom, and floats can serve a loose one."""
        moved: ase.Atoms = atoms.copy()
        moved.calc = self.quick if fmax >= 0.01 else self.exact
        LBFGS(FrechetCellFilter(moved) if with_cell else moved, logfile=None).run(fmax, steps)
        moved.calc = None
        return moved
