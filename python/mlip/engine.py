"""Evaluating a model on frames."""

import ctypes
import os
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mlip import _library
from mlip._library import Extras, MlipError, call, library
from mlip.model import Array, Model


@dataclass
class Frame:
    """Lengths are in angstrom. The cell has a vector to a row, and only periodic ones are read."""

    numbers: ArrayLike
    positions: ArrayLike
    cell: ArrayLike = ((0, 0, 0),) * 3
    periodic: ArrayLike = (False,) * 3


@dataclass
class Prediction:
    """In eV and angstrom, or in the unit of the model's other target."""

    value: float  # the energy, the other target, or a dipole moment's length
    atom_values: Array  # [atoms]
    forces: Array | None  # [atoms][3]; only an energy has forces and a virial
    virial: Array | None  # xx yy zz xy xz yz; the stress is -virial / volume
    dipole: Array | None  # [3]
    grade: Array | None = None  # [atoms]; up to 1 is within the training data, over 2 far outside
    atom_virials: Array | None = None  # [atoms][6], if they were asked for


class _Locks:
    """The engines' locks. A fork takes them all, so that no child inherits half an evaluation."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._all: weakref.WeakSet[threading.Lock] = weakref.WeakSet()
        self._taken: list[threading.Lock] = []
        os.register_at_fork(
            before=self._take, after_in_parent=self._free, after_in_child=self._free
        )

    def new(self) -> threading.Lock:
        with self._guard:
            self._all.add(lock := threading.Lock())
        return lock

    def _take(self) -> None:
        self._guard.acquire()
        for lock in list(self._all):
            lock.acquire()
            self._taken.append(lock)

    def _free(self) -> None:
        while self._taken:
            self._taken.pop().release()
        self._guard.release()


_locks = _Locks()


class Engine:
    """Holds a copy of the model, and working memory that grows only when the frames do.

    A pickle or a copy is a new engine with the same model and options.
    """

    def __init__(
        self, model: Model, device: str = "auto", precision: str = "mixed", threads: int = 0
    ) -> None:
        self._model, self._revision = model, model._revision
        self._options = (device, precision, threads)
        self._target = model.description["target"]
        self._has_grade = model.description["grade"]
        self._symbols = model.description["elements"]
        self._index_of = {_library.atomic_number(s): i for i, s in enumerate(self._symbols)}
        self._lock = _locks.new()  # the library runs without Python's own
        self._engine, self._batch = ctypes.c_void_p(), ctypes.c_void_p()
        weakref.finalize(self, library.mlip_engine_destroy, self._engine)
        weakref.finalize(self, library.mlip_batch_destroy, self._batch)
        options = _library.Options(device.encode(), precision.encode(), threads)
        call(library.mlip_engine_create, model._handle, options, self._engine)
        call(library.mlip_batch_create, model.description["cutoff"], self._batch)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._revision != self._model._revision:
            raise MlipError("cannot copy an engine whose model has had new weights since; make one")
        return type(self), (self._model, *self._options)

    @property
    def summary(self) -> str:
        """The back end, the precision and the threads, in words."""
        return str(library.mlip_engine_describe(self._engine).summary.decode())

    @property
    def bytes_held(self) -> int:
        return int(library.mlip_engine_describe(self._engine).bytes)

    def _add(self, frame: Frame) -> int:
        numbers = np.ravel(frame.numbers).tolist()
        for number in set(numbers) - self._index_of.keys():
            symbol, known = _library.element_symbol(number), " ".join(self._symbols)
            raise MlipError(f"the element {symbol} is not one that the model knows: {known}")
        elements = np.array([self._index_of[number] for number in numbers], np.int32)
        positions = np.ascontiguousarray(frame.positions, np.float64)
        if positions.shape != (len(numbers), 3):
            raise MlipError(f"{len(numbers)} atoms, but positions of the shape {positions.shape}")
        view = _library.Frame(len(numbers), positions.ctypes.data, elements.ctypes.data)
        view.cell[:] = np.ravel(frame.cell).tolist()
        view.periodic[:] = np.broadcast_to(frame.periodic, 3).tolist()
        call(library.mlip_batch_add, self._batch, view)
        return len(numbers)

    def _fill_batch(self, frames: Sequence[Frame]) -> list[int]:
        library.mlip_batch_clear(self._batch)
        return [self._add(frame) for frame in frames]

    def features(self, frames: Sequence[Frame]) -> list[Array]:
        """[atoms][features] for each frame. The model must have no grade, which would map them."""
        with self._lock:
            sizes = self._fill_batch(frames)
            rows = np.zeros((sum(sizes), library.mlip_model_features(self._model._handle)))
            system, wanted = (
                library.mlip_batch_system(self._batch),
                _library.Findings(features=rows.ctypes.data),
            )
            call(library.mlip_survey, self._engine, system, _library.Result(), wanted)
        return np.split(rows, np.cumsum(sizes))[:-1]

    def evaluate(self, frames: Sequence[Frame], atom_virials: bool = False) -> list[Prediction]:
        """Takes all the frames as one batch."""
        with self._lock:
            sizes = self._fill_batch(frames)
            n_frames, n_atoms, has_forces = len(sizes), sum(sizes), self._target == "energy"
            values, virials, dipoles = (np.zeros((n_frames, width)) for width in (1, 6, 3))
            atom_values, forces, grade = (
                np.zeros(n_atoms),
                np.zeros((n_atoms, 3)),
                np.zeros(n_atoms),
            )
            result = _library.Result(
                energy=values.ctypes.data,
                atom_energy=atom_values.ctypes.data,
                dipole=dipoles.ctypes.data,
            )
            if has_forces:
                result.force, result.virial = forces.ctypes.data, virials.ctypes.data
            shares = np.zeros((n_atoms, 6)) if has_forces and atom_virials else None
            result.atom_virial = None if shares is None else shares.ctypes.data
            system = library.mlip_batch_system(self._batch)
            wanted = grade.ctypes.data if self._has_grade else None
            call(library.mlip_evaluate_with, self._engine, system, result, Extras(grade=wanted))
        return [
            Prediction(
                value=values[k].item() / (size if self._target == "mean" else 1),
                atom_values=atom_values[end - size : end],
                forces=forces[end - size : end] if has_forces else None,
                virial=virials[k] if has_forces else None,
                dipole=dipoles[k] if self._target == "dipole" else None,
                grade=grade[end - size : end] if self._has_grade else None,
                atom_virials=None if shares is None else shares[end - size : end],
            )
            for k, (size, end) in enumerate(zip(sizes, np.cumsum(sizes), strict=True))
        ]
