"""matgl with DGL: M3GNet in its published shape, with 64 channels and 3 blocks."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ase
import numpy as np
import torch
from ase.neighborlist import neighbor_list

os.environ["MATGL_BACKEND"] = "DGL"

import dgl
import matgl
from matgl.apps.pes import Potential
from matgl.models import M3GNet

from rivals import ELEMENTS

SETTINGS = ("eager",)  # DGL's graphs cannot be compiled


def make(folder: Path, model: str) -> Path:
    potential = Potential(M3GNet(ELEMENTS, is_intensive=False, use_smooth=True))
    with torch.no_grad():  # new weights give forces that are lost in rounding
        for weight in potential.parameters():
            weight *= 2
    potential.save(folder / model)
    return folder / model


def prepare(checkpoint: Path, atoms: ase.Atoms, setting: str) -> Callable[[], Any]:
    """matgl's triplets are right only if the short bonds come first, grouped by their centre."""
    potential = matgl.load_model(checkpoint).eval().requires_grad_(False)
    i, j, shift, r = neighbor_list("ijSd", atoms, potential.model.cutoff)
    order = np.lexsort((i, r > potential.model.threebody_cutoff))
    graph = dgl.graph(tuple(torch.tensor(end[order], dtype=matgl.int_th) for end in (i, j)))
    graph.edata["pbc_offset"] = torch.tensor(shift[order], dtype=matgl.float_th)
    graph.ndata["node_type"] = torch.tensor(
        [ELEMENTS.index(symbol) for symbol in atoms.symbols], dtype=matgl.int_th
    )
    graph.ndata["frac_coords"] = torch.tensor(
        atoms.get_scaled_positions(wrap=False), dtype=matgl.float_th
    )
    cell = torch.tensor(atoms.cell.array[None], dtype=matgl.float_th)
    return lambda: potential(graph.clone(), cell)[1]
