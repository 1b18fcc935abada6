"""No model sees a charge or a spin, so atoms that state one are refused."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import ase

_CHARGE_KEYS = {"charge", "total_charge", "net_charge", "tot_charge"}
_MULTIPLICITY_KEYS = {"spin", "total_spin", "multiplicity", "spin_multiplicity", "mult"}


def _stated(atoms: "ase.Atoms", keys: set[str]) -> Iterator[tuple[str, float]]:
    """The numbers in `atoms.info` under those keys, in any case. A list counts as its sum."""
    for key, value in atoms.info.items():
        if str(key).lower() in keys:
            with suppress(TypeError, ValueError):  # a word, such as the name of a method
                yield f"atoms.info[{key!r}]", np.asarray(value, float).sum().item()


def _charges(atoms: "ase.Atoms") -> Iterator[str]:
    """Whatever says that the atoms are not neutral, in words."""
    for where, charge in _stated(atoms, _CHARGE_KEYS):
        if abs(charge) > 1e-3:
            yield f"{where} is {charge:g}"
    # Partial charges may have been rounded to two decimals.
    total = atoms.get_initial_charges().sum()
    if abs(total) > min(0.005 * len(atoms), 0.5):
        yield f"the initial charges sum to {total:g}"


def _spins(atoms: "ase.Atoms") -> Iterator[str]:
    """Whatever asks for more than the lowest multiplicity. Some programs write 0 for none."""
    lowest = 1 + atoms.numbers.sum() % 2
    for where, multiplicity in _stated(atoms, _MULTIPLICITY_KEYS):
        if multiplicity > lowest:
            yield f"{where} is {multiplicity:g}"


def objection_to(
    atoms: "ase.Atoms", ignore_charge: bool, ignore_spin: bool, maker: str | None
) -> str | None:
    """`maker` is the class that takes those two options, if the caller has one."""
    kinds = (("charge", _charges, ignore_charge), ("spin", _spins, ignore_spin))
    for what, find, is_ignored in kinds:
        if not is_ignored and (found := next(find(atoms), None)):
            advice = f"; if it was trained on such atoms, use {maker}(..., ignore_{what}=True)"
            return f"{found}, but the model does not see the {what}{advice if maker else ''}"
    return None
