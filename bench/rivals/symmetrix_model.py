"""symmetrix-xl, on mace-torch's checkpoints. Compiling its kernels takes minutes, once."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ase
from symmetrix import Symmetrix

from rivals import ELEMENTS
from rivals.mace_model import make

__all__ = ["SETTINGS", "make", "prepare"]

SETTINGS = ("capacity", "speed")


def prepare(checkpoint: Path, atoms: ase.Atoms, setting: str) -> Callable[[], Any]:
    """It keeps its neighbour list if there is a skin, but pays for each pair within that."""
    calculator = Symmetrix(
        str(checkpoint),
        dtype="float32",
        execution_profile=setting,
        neighbor_skin=0.002,
        species=sorted(ase.Atoms(ELEMENTS).numbers.tolist()),
    )
    nudges = itertools.cycle((1e-7, -1e-7))  # so that no result can be reused

    def forces() -> Any:
        atoms.positions[0, 0] += next(nudges)
        calculator.calculate(atoms, ["energy", "forces", "stress"], ["positions"])
        return calculator.results["forces"]

    return forces
