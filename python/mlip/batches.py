"""Predictions for many of ASE's Atoms at once, by one model or a committee."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mlip._charges import objection_to
from mlip._library import MlipError
from mlip.engine import Engine, Frame, Prediction
from mlip.model import AnyPath, Array, Model

if TYPE_CHECKING:
    import ase

MOST_ATOMS = 20000  # in one call of the engine, to bound its memory
_IN_ASE_ORDER = [0, 1, 2, 5, 4, 3]  # xx yy zz yz xz xy


@dataclass
class Result:
    """In ASE's units, orders and signs."""

    energy: float
    energies: Array  # [atoms]
    forces: Array  # [atoms][3]
    stress: Array | None  # [6], with a periodic cell
    stresses: Array | None  # [atoms][6], which sum to the stress
    grade: Array | None  # [atoms], if the model has one
    descriptors: Array | None = None  # [atoms][features], if they were asked for
    # Of a committee: the RMS distance of its models' values from their mean.
    energy_deviation: float | None = None
    force_deviation: Array | None = None  # [atoms]


def frame_of(atoms: "ase.Atoms") -> Frame:
    return Frame(atoms.numbers, atoms.positions, atoms.cell.array, atoms.pbc)


def stress_of(virial: Array | None, atoms: "ase.Atoms") -> Array | None:
    if virial is None or not atoms.pbc.any() or not atoms.cell.volume > 0:
        return None
    return np.asarray(-virial[..., _IN_ASE_ORDER] / atoms.cell.volume)


def _batches(frames: Sequence["ase.Atoms"]) -> Iterator[list[Frame]]:
    batch: list[Frame] = []
    n_atoms = 0
    for atoms in frames:
        if batch and n_atoms + len(atoms) > MOST_ATOMS:
            yield batch
            batch, n_atoms = [], 0
        batch.append(frame_of(atoms))
        n_atoms += len(atoms)
    if batch:
        yield batch


def _result(atoms: "ase.Atoms", members: Sequence[Prediction]) -> Result:
    own = members[0]
    stresses = stress_of(own.virial, atoms), stress_of(own.atom_virials, atoms)
    result = Result(own.value, own.atom_values, np.asarray(own.forces), *stresses, own.grade)
    if len(members) > 1:
        result.energy_deviation = float(np.std([each.value for each in members]))
        result.force_deviation = np.sqrt(np.array([m.forces for m in members]).var(0).sum(1))
    return result


class Predictor:
    """Of several models, the first predicts and all give the deviations, as in `mlip eval`."""

    def __init__(
        self,
        *models: AnyPath | Model,
        device: str = "auto",
        precision: str = "mixed",
        threads: int = 0,
        ignore_charge: bool = False,
        ignore_spin: bool = False,
    ) -> None:
        self.models = [each if isinstance(each, Model) else Model.load(each) for each in models]
        if not models or any(each.description["target"] != "energy" for each in self.models):
            raise MlipError("a Predictor needs models of the energy; an Engine takes any target")
        self._options, self._ignored = (device, precision, threads), (ignore_charge, ignore_spin)
        self._engines = [Engine(model, *self._options) for model in self.models]

    @cached_property
    def _describer(self) -> Engine:
        bare = copy.copy(self.models[0])
        bare.drop_grade()
        return Engine(bare, *self._options)

    def predict(self, frames: Sequence["ase.Atoms"], descriptors: bool = False) -> list[Result]:
        """An atom's descriptors are the scalar features that the grade reads."""
        for number, atoms in enumerate(frames):
            if objection := objection_to(atoms, *self._ignored, "Predictor"):
                raise MlipError(f"frame {number}: {objection}")
        members = [
            [
                each
                for batch in _batches(frames)
                for each in engine.evaluate(batch, atom_virials=True)
            ]
            for engine in self._engines
        ]
        results = [_result(atoms, found) for atoms, *found in zip(frames, *members, strict=True)]
        if descriptors:
            rows = (each for batch in _batches(frames) for each in self._describer.features(batch))
            for result, own in zip(results, rows, strict=True):
                result.descriptors = own
        return results
