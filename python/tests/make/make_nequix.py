"""Small models of nequix 0.4.5: mp has the published shape, and indexed the package's defaults. A
name that is a file gets the predictions of that model."""

import sys
from pathlib import Path

import equinox
import jax
import jraph
import numpy as np
from ase.neighborlist import neighbor_list
from nequix.model import Nequix, load_model, save_model

from common import NUMBERS, REFERENCE_ENERGIES, pack, write_expected

SHARED = {"cutoff": 5.0, "radial_basis_size": 8, "radial_mlp_size": 6, "mlp_init_scale": 4.0}
SHARED |= {"shift": 0.2, "scale": 0.8, "avg_n_neighbors": 9.0}
KEYS = "hidden_irreps lmax n_layers radial_mlp_layers radial_polynomial_p index_weights layer_norm"
VARIANTS = {
    "mp": ("5x0e + 3x1o + 2x2e + 2x3o", 3, 4, 2, 6.0, False, True),
    "indexed": ("3x0e + 3x1o", 2, 3, 3, 2.0, True, False),
}


def predict(model, numbers, atoms):
    """The package's own calculator rounds the positions to single precision."""
    receivers, senders, shifts = neighbor_list("ijS", atoms, model.cutoff)
    graph = jraph.GraphsTuple(
        nodes={"species": np.searchsorted(numbers, atoms.numbers), "positions": atoms.positions},
        edges={"shifts": shifts.astype(float)},
        senders=senders,
        receivers=receivers,
        globals={"cell": atoms.cell.array[None]},
        n_node=np.array([len(atoms)]),
        n_edge=np.array([len(senders)]),
    )
    padded = jraph.pad_with_graphs(graph, n_node=10, n_edge=700)
    energy, forces, stress = equinox.filter_jit(model)(padded)
    return energy[0], forces[: len(atoms)], stress[0]


def make(path, name):
    config = SHARED | dict(zip(KEYS.split(), VARIANTS[name], strict=True))
    model = Nequix(jax.random.key(1), len(NUMBERS), atom_energies=REFERENCE_ENERGIES, **config)
    random = np.random.default_rng(1)
    model = jax.tree.map(lambda x: x * random.uniform(0.7, 1.3, x.shape).astype(x.dtype), model)
    save_model(path, model, config | {"atomic_numbers": NUMBERS})


def measure(path, folder):
    model, config = load_model(path)
    with jax.enable_x64():
        model = jax.tree.map(lambda x: jax.numpy.asarray(x, float), model)
        numbers = sorted(config["atomic_numbers"])
        write_expected(folder / f"{path.stem}.json", lambda atoms: predict(model, numbers, atoms))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for name in sys.argv[2:]:
        path = Path(name) if Path(name).is_file() else folder / f"nequix-{name}.nqx"
        if name in VARIANTS:
            make(path, name)
        measure(path, folder)
        if name in VARIANTS:
            pack(path)
