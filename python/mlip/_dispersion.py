"""Grimme's D3 correction, with Becke and Johnson's damping and no three-body term."""

from typing import Any

import ase

from mlip._library import MlipError


def dispersion_of(atoms: ase.Atoms, functional: str) -> dict[str, Any]:
    """The results of a calculator: the energy, the forces and, with a periodic cell, the stress."""
    try:
        from dftd3.ase import DFTD3
    except ImportError:
        raise MlipError("dispersion needs the package dftd3: pip install dftd3") from None
    calculator = DFTD3(method=functional, damping="d3bj")
    bare = ase.Atoms(atoms.numbers, atoms.positions, cell=atoms.cell.complete(), pbc=atoms.pbc)
    try:
        calculator.calculate(bare, ["energy", "forces"])
    except RuntimeError as cause:
        raise MlipError(f"no D3 for {functional!r}: {cause.__cause__ or cause}") from None
    return dict(calculator.results)
