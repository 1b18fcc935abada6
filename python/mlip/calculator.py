"""The calculator for ASE."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import ase
import numpy as np
from ase.calculators.calculator import Calculator, all_changes

from mlip._dispersion import dispersion_of
from mlip._library import MlipError
from mlip.engine import Engine, Frame
from mlip.model import AnyPath, Model

_IN_ASE_ORDER = [0, 1, 2, 5, 4, 3]  # xx yy zz yz xz xy
_CHARGE_KEYS = {"charge", "total_charge", "net_charge", "tot_charge"}
_MULTIPLICITY_KEYS = {"spin", "total_spin", "multiplicity", "spin_multiplicity", "mult"}


def _stated(atoms: ase.Atoms, keys: set[str]) -> Iterator[tuple[str, float]]:
    """The numbers in `atoms.info` under those keys, in any case. A list counts as its sum."""
    for key, value in atoms.info.items():
        if str(key).lower() in keys:
            with suppress(TypeError, ValueError):  # a word, such as the name of a method
                yield f"atoms.info[{key!r}]", np.asarray(value, float).sum().item()


def _charges(atoms: ase.Atoms) -> Iterator[str]:
    """Whatever says that the atoms are not neutral, in words."""
    for where, charge in _stated(atoms, _CHARGE_KEYS):
        if abs(charge) > 1e-3:
            yield f"{where} is {charge:g}"
    # Partial charges may have been rounded to two decimals.
    total = atoms.get_initial_charges().sum()
    if abs(total) > min(0.005 * len(atoms), 0.5):
        yield f"the initial charges sum to {total:g}"


def _spins(atoms: ase.Atoms) -> Iterator[str]:
    """Whatever asks for more than the lowest multiplicity. Some programs write 0 for none."""
    lowest = 1 + atoms.numbers.sum() % 2
    for where, multiplicity in _stated(atoms, _MULTIPLICITY_KEYS):
        if multiplicity > lowest:
            yield f"{where} is {multiplicity:g}"


class MLIP(Calculator):
    """Gives energy, energies, forces and, where there is a periodic cell, stress.

    A model of another target gives that instead, under its name and in its own unit; a dipole
    moment's name gives its length, and `dipole_vector` the vector.

    A model that has a grade gives `grade` for each atom: over 2 is far outside its training data.

    `dispersion` names a functional, such as "pbe", whose D3(BJ) correction is then added. That has
    no share for each atom, so `energies` is left out.

    No model sees a charge or a spin, so atoms that state one are refused unless it is ignored.
    """

    def __init__(
        self,
        model: AnyPath | Model,
        device: str = "auto",
        precision: str = "mixed",
        threads: int = 0,
        *,
        ignore_charge: bool = False,
        ignore_spin: bool = False,
        dispersion: str | None = None,
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.ignore_charge, self.ignore_spin = ignore_charge, ignore_spin
        self.model = model if isinstance(model, Model) else Model.load(model)
        self.engine = Engine(self.model, device, precision, threads)
        self.implemented_properties = {
            "energy": ["energy", "free_energy", "energies", "forces", "stress"],
            "dipole": [self.model.description["target_name"], "dipole_vector"],
        }.get(self.model.description["target"], [self.model.description["target_name"]])
        if self.model.description["grade"]:
            self.implemented_properties.append("grade")
        self.dispersion = dispersion
        if dispersion is not None:
            if "energies" not in self.implemented_properties:
                raise MlipError("dispersion is an energy, so it does not suit another target")
            dispersion_of(ase.Atoms("H"), dispersion)  # a wrong name shows at once
            self.implemented_properties.remove("energies")

    def _objection(self, atoms: ase.Atoms) -> str | None:
        kinds = (("charge", _charges, self.ignore_charge), ("spin", _spins, self.ignore_spin))
        for what, find, is_ignored in kinds:
            if not is_ignored and (found := next(find(atoms), None)):
                return (
                    f"{found}, but the model does not see the {what}; if it was trained on such "
                    f"atoms, use MLIP(..., ignore_{what}=True)"
                )
        return None

    def check_state(self, atoms: ase.Atoms, tol: float = 1e-15) -> list[str]:
        """ASE does not compare `info`, and would answer from the last results."""
        changes: list[str] = super().check_state(atoms, tol)  # type: ignore[no-untyped-call]
        return changes or (["info"] if self._objection(atoms) else [])

    def calculate(
        self,
        atoms: ase.Atoms | None = None,
        properties: Any = None,
        system_changes: Sequence[str] = all_changes,
    ) -> None:
        super().calculate(atoms, properties, system_changes)  # type: ignore[no-untyped-call]
        self.results = {}
        atoms = self.atoms
        assert atoms is not None
        if objection := self._objection(atoms):
            raise MlipError(objection)
        frame = Frame(atoms.numbers, atoms.positions, atoms.cell.array, atoms.pbc)
        (found,) = self.engine.evaluate([frame])
        self.results[self.implemented_properties[0]] = found.value
        if found.grade is not None:
            self.results["grade"] = found.grade
        if found.dipole is not None:
            self.results["dipole_vector"] = found.dipole
        if found.virial is None:
            return
        self.results |= {
            "free_energy": found.value,
            "energies": found.atom_values,
            "forces": found.forces,
        }
        if atoms.pbc.any() and atoms.cell.volume > 0:
            self.results["stress"] = -found.virial[_IN_ASE_ORDER] / atoms.cell.volume
        if self.dispersion is not None:
            results, self.results = self.results, {}
            added = dispersion_of(atoms, self.dispersion)
            del results["energies"]
            self.results = {name: value + added.get(name, 0) for name, value in results.items()}
