"""Whatever gives the labels: a teacher model, or any calculator of ASE."""

import hashlib
import pkgutil
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ase
import numpy as np
from ase.calculators.singlepoint import SinglePointCalculator

from mlip._library import MlipError
from mlip._structures import is_bulk
from mlip.calculator import MLIP


@dataclass
class Labeller:
    source: str  # for each frame's `labelled_by`
    identity: str  # what a resumed run has to match
    factory: Callable[[], Any]
    teacher: MLIP | None = None  # whose labels are cheap
    seconds_per_atom: float = 1e-3  # of the last label
    _calculator: Any = None

    def start(self) -> None:
        try:
            self._calculator = self.factory()
        except Exception as cause:  # the user's code may raise anything
            raise MlipError(f"{self.source}: {type(cause).__name__}: {cause}") from None
        if not hasattr(self._calculator, "get_forces"):
            raise MlipError(f"{self.source}: it must return a calculator of ASE")

    def label(self, atoms: ase.Atoms) -> ase.Atoms:
        """A copy with its labels. Only the free energy has the forces as its gradient."""
        start = time.monotonic()
        labelled: ase.Atoms = atoms.copy()
        labelled.calc = self._calculator
        offered = getattr(self._calculator, "implemented_properties", ())
        # The stress comes first, since a code that was not asked for it would run again.
        results = (
            {"stress": labelled.get_stress()} if is_bulk(atoms) and "stress" in offered else {}
        )
        results["forces"] = labelled.get_forces()
        is_free = "free_energy" in getattr(self._calculator, "results", ())
        results["energy"] = labelled.get_potential_energy(force_consistent=is_free)
        if not all(np.isfinite(value).all() for value in results.values()):
            raise ValueError("a result is not finite")
        labelled = atoms.copy()  # some calculators change the atoms
        labelled.calc = SinglePointCalculator(labelled, **results)
        labelled.info["labelled_by"] = self.source
        if self.teacher:
            labelled.info["model_labelled"] = True
        self.seconds_per_atom = (time.monotonic() - start) / len(atoms)
        return labelled


def of_teacher(path: Path, dispersion: str | None, device: str, threads: int) -> Labeller:
    teacher = MLIP(path, device, threads=threads, dispersion=dispersion)
    d3 = f" with D3(BJ) for {dispersion.lower()}" if dispersion else ""
    name = "".join(
        c if c.isascii() and c.isprintable() and c not in '"\\' else "?" for c in path.name
    )
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return Labeller(f"the model {name}{d3}", digest + d3, lambda: teacher, teacher)


def of_calculator(name: str) -> Labeller:
    """MODULE:FACTORY, where the module may lie in the current folder."""
    sys.path.insert(0, str(Path.cwd()))
    try:
        factory = pkgutil.resolve_name(name)
    except Exception as cause:  # the user's module may raise anything
        raise MlipError(f"cannot load {name}: {type(cause).__name__}: {cause}") from None
    return Labeller(f"the calculator {name}", name, factory)
