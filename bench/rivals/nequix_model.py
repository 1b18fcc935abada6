"""Nequix's published model of MPtrj, which its package downloads."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ase
import equinox
import jax
import jraph
from nequix.calculator import from_pretrained
from nequix.data import atomic_numbers_to_indices, dict_to_graphstuple, preprocess_graph
from nequix.model import load_model, save_model

SETTINGS = ("jax.jit",)


def make(folder: Path, model: str) -> Path:
    save_model(folder / "model.nqx", *from_pretrained(model, use_kernel=False))
    return folder / "model.nqx"


def prepare(checkpoint: Path, atoms: ase.Atoms, setting: str) -> Callable[[], Any]:
    """With the least padding that the model needs."""
    model, config = load_model(checkpoint)
    indices = atomic_numbers_to_indices(config["atomic_numbers"])
    graph = dict_to_graphstuple(preprocess_graph(atoms, indices, config["cutoff"], False))
    padded = jax.device_put(jraph.pad_with_graphs(graph, len(atoms) + 1, int(graph.n_edge[0]) + 1))
    compiled = equinox.filter_jit(model)
    return lambda: jax.device_get(compiled(padded)[1])[: len(atoms)]
