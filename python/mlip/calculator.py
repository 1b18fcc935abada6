"""The calculator for ASE."""

from collections.abc import Sequence
from typing import Any

import ase
from ase.calculators.calculator import Calculator, all_changes

from mlip._charges import objection_to
from mlip._dispersion import dispersion_of
from mlip._library import MlipError
from mlip.batches import frame_of, stress_of
from mlip.engine import Engine
from mlip.model import AnyPath, Model


class MLIP(Calculator):
    """Gives energy, energies, forces and, where there is a periodic cell, stress and stresses.

    A model of another target gives that instead, under its name and in its own unit; a dipole
    moment's name gives its length, and `dipole_vector` the vector.

    A model that has a grade gives `grade` for each atom: over 2 is far outside its training data.

    `dispersion` names a functional, such as "pbe", whose D3(BJ) correction is then added. That has
    no share for each atom, so `energies` and `stresses` are left out.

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
            "energy": ["energy", "free_energy", "energies", "forces", "stress", "stresses"],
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
            self.implemented_properties.remove("stresses")

    def _objection(self, atoms: ase.Atoms) -> str | None:
        return objection_to(atoms, self.ignore_charge, self.ignore_spin, "MLIP")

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
        wants_stresses = "stresses" in (properties or ())
        (found,) = self.engine.evaluate([frame_of(atoms)], atom_virials=wants_stresses)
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
        for name, virial in (("stress", found.virial), ("stresses", found.atom_virials)):
            if (stress := stress_of(virial, atoms)) is not None:
                self.results[name] = stress
        if self.dispersion is not None:
            results, self.results = self.results, {}
            added = dispersion_of(atoms, self.dispersion)
            names = results.keys() & self.implemented_properties
            self.results = {name: results[name] + added.get(name, 0) for name in names}
