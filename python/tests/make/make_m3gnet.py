"""Small M3GNet potentials of matgl.

Release 2.0.4 made plain and smooth, with DGL. The others are named after the release that made
them: 1.0.0 with DGL, and 3.0.0 and 4.1.2 with PyTorch Geometric. A name that is a folder gets the
predictions of the potential there.
"""

import os
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from ase.neighborlist import neighbor_list

from common import ELEMENTS, REFERENCE_ENERGIES, pack, write_expected
from in_torch import arguments, train_briefly

USES_DGL = int(version("matgl").partition(".")[0]) < 3
os.environ["MATGL_BACKEND"] = "DGL" if USES_DGL else "PYG"

import matgl  # noqa: E402
from matgl.apps.pes import Potential  # noqa: E402
from matgl.models import M3GNet  # noqa: E402

if USES_DGL:
    import dgl
else:
    from torch_geometric.data import Data

GPA_PER_EV_A3 = 160.21766208


def graph_of(model, atoms):
    """Before 4.1, matgl's triplets are right only if the short bonds come first, by centre."""
    i, j, shift, r = neighbor_list("ijSd", atoms, model.cutoff)
    order = np.lexsort((i, r > model.threebody_cutoff))
    cell = atoms.cell.array if atoms.pbc.any() else np.eye(3)
    ends = torch.tensor(np.array([i, j])[:, order], dtype=matgl.int_th)
    offsets = torch.tensor(shift[order], dtype=matgl.float_th)
    types = [model.element_types.index(symbol) for symbol in atoms.symbols]
    nodes = {
        "node_type": torch.tensor(types, dtype=matgl.int_th),
        "frac_coords": torch.tensor(atoms.positions @ np.linalg.inv(cell), dtype=matgl.float_th),
    }
    if USES_DGL:
        graph = dgl.graph(tuple(ends), num_nodes=len(atoms))
        graph.edata["pbc_offset"] = offsets
        graph.ndata.update(nodes)
    else:
        graph = Data(edge_index=ends, pbc_offset=offsets, num_nodes=len(atoms), **nodes)
    return graph, torch.tensor(cell[None], dtype=matgl.float_th)


def predict(potential, atoms):
    energy, forces, stress, _ = potential(*graph_of(potential.model, atoms))
    return energy, forces, stress / GPA_PER_EV_A3


def make(folder, name):
    model = M3GNet(
        tuple(ELEMENTS),
        dim_node_embedding=5,
        dim_edge_embedding=5,
        units=7,
        is_intensive=False,
        use_smooth=name in ("smooth", "4-1"),
    )
    potential = Potential(model, data_std=1.7, element_refs=np.array(REFERENCE_ENERGIES))
    growth = 3 if name in ("plain", "smooth") else 1.5  # less keeps the last gate from shutting
    with torch.no_grad():  # new weights are too small for the triplets to show
        for key, weight in model.named_parameters():
            weight *= 20 if "update_network_bond" in key else growth
    train_briefly(potential.parameters(), lambda atoms: predict(potential, atoms)[1])
    saved = folder / f"m3gnet-{name}"
    with tempfile.TemporaryDirectory() as scratch:
        potential.save(scratch)
        saved.mkdir(exist_ok=True)
        for file in ("model.json", "state.pt"):
            (saved / file).write_bytes((Path(scratch) / file).read_bytes())
            pack(saved / file)
    write_expected(f"{saved}.json", lambda atoms: predict(potential, atoms))


def measure(folder, path):
    potential = matgl.load_model(path).double()
    write_expected(folder / f"{path.name}.json", lambda atoms: predict(potential, atoms))


if __name__ == "__main__":
    folder, names = arguments()
    matgl.set_default_dtype("float", 64)
    for name in names:
        (measure(folder, Path(name)) if Path(name).is_dir() else make(folder, name))
