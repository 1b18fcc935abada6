"""A model's settings and weights."""

import ctypes
import json
import os
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlip._library import MlipError, Weights, call, library

Array = NDArray[np.float64]
AnyPath = str | os.PathLike[str]


class Model:
    """Made by `load` or `create`. `description` is what `mlip info --json` prints.

    A pickle or a copy holds the whole model, and needs no file.
    """

    def __init__(self, handle: ctypes.c_void_p) -> None:
        self._handle = handle
        self._revision = 0  # counts the changes of the weights
        weakref.finalize(self, library.mlip_model_destroy, handle)
        text = library.mlip_model_describe(handle)
        if not text:
            raise MemoryError
        self.description: dict[str, Any] = json.loads(ctypes.string_at(text))
        library.free(text)

    @classmethod
    def load(cls, path: AnyPath) -> "Model":
        handle = ctypes.c_void_p()
        call(library.mlip_model_load, os.fsencode(path), handle)
        return cls(handle)

    @classmethod
    def create(cls, settings: Mapping[str, Any], seed: int = 1) -> "Model":
        """Draws random weights. docs/model-format.md lists the settings."""
        handle = ctypes.c_void_p()
        call(library.mlip_model_create, json.dumps(dict(settings)).encode(), seed, handle)
        return cls(handle)

    def save(self, path: AnyPath, provenance: Mapping[str, Any] | None = None) -> None:
        """Replaces the file in one step, or not at all."""
        text = None if provenance is None else json.dumps(dict(provenance)).encode()
        call(library.mlip_model_save, self._handle, text, os.fsencode(path))

    def __reduce__(self) -> tuple[Any, ...]:
        with tempfile.TemporaryDirectory() as folder:
            self.save(path := Path(folder, "model.bin"))
            return self._from_bytes, (path.read_bytes(),)

    @classmethod
    def _from_bytes(cls, content: bytes) -> "Model":
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "model.bin")).write_bytes(content)
            return cls.load(path)

    def _weights(self) -> Iterator[Weights]:
        index = 0
        while library.mlip_model_weights(self._handle, index, weights := Weights()):
            yield weights
            index += 1

    def weight_names(self) -> list[str]:
        return [weights.name.decode() for weights in self._weights()]

    def weight_shapes(self) -> dict[str, tuple[int, int, int]]:
        """[matrices][inputs][outputs] of each array. A map by element has a matrix for each."""
        return {w.name.decode(): (w.stack, w.rows, w.columns) for w in self._weights()}

    def drop_grade(self) -> None:
        self._revision += 1
        call(library.mlip_model_set_grade, self._handle, None)
        self.description["grade"] = False

    def set_weights(self, arrays: Mapping[str, Array]) -> None:
        """Sets every array as it is applied: x @ array, with no further normalisation.

        A map by element takes a matrix for each element, or one for all. Arrays that the model has
        no use for are passed over. The model loses its grade, which belonged to the old weights.
        """
        self.drop_grade()
        for weights in self._weights():
            name, shape = weights.name.decode(), (weights.stack, weights.rows, weights.columns)
            given = np.atleast_2d(arrays[name]) if name in arrays else None
            if given is None or given.shape not in (shape, shape[1:]):
                found = "nothing" if given is None else given.shape
                raise MlipError(f"the weights '{name}' need the shape {shape}, but got {found}")
            np.ctypeslib.as_array(weights.values, shape)[:] = given / weights.factor
