"""Small models of sevenn 0.13.0: 0, l3i5, mf-0 and mf-ompa have those releases' shapes, and parity
the package's defaults. Releases 0.9.3, 0.10.4 and 0.11.0 made 0-9, 0-10 and 0-11. A name that is a
file gets the predictions of that checkpoint."""

from importlib.metadata import version
from pathlib import Path

import torch
from sevenn import util
from sevenn._const import DEFAULT_E3_EQUIVARIANT_MODEL_CONFIG
from sevenn.atom_graph_data import AtomGraphData
from sevenn.model_build import build_E3_equivariant_model
from sevenn.train.dataload import unlabeled_atoms_to_graph

from common import NUMBERS, REFERENCE_ENERGIES, pack, write_expected
from in_torch import arguments, train_briefly

GEOMETRY = {"edge_vec", "cell_volume", "pos", "cell_lattice_vectors", "pbc_shift"}
RELEASED = {"is_parity": False, "self_connection_type": "linear", "num_convolution_layer": 5}
# Its features stop short of lmax, which shows the paths that the convolution has, and their order.
SHORT = RELEASED | {
    "lmax": 2,
    "num_convolution_layer": 3,
    "irreps_manual": ["4x0e", *["4x0e+2x1e"] * 2, "4x0e"],
}
TASKS = {
    "use_modality": True,
    "_number_of_modalities": 3,
    "_modal_map": {"omat": 0, "spice": 1, "mpa": 2},  # the predictions are those of the second
    "use_modal_self_inter_intro": True,
    "use_modal_self_inter_outro": True,
    "use_modal_output_block": True,
    "use_modal_wise_shift": True,
    "use_modal_wise_scale": False,
}
NATURAL, NO_0O = "4x0e+3x1o+2x2e+2x3o", "4x0e+3x1o+3x1e+2x2o+2x2e+2x3o+2x3e"
VARIANTS = {
    "mf-0": SHORT | TASKS,
    "mf-ompa": TASKS
    | {
        "lmax": 3,
        "num_convolution_layer": 5,
        "irreps_manual": ["4x0e", NATURAL, NO_0O, f"4x0o+{NO_0O}", NATURAL, "4x0e"],
        "cutoff_function": {"cutoff_function_name": "XPLOR", "cutoff_on": 4.5},
    },
    # The depth of Omni-i12, with channels that differ by layer and parity.
    "omni": TASKS
    | {
        "lmax": 1,
        "num_convolution_layer": 12,
        "irreps_manual": [
            *("5x0e", "3x0e+2x1o", *["4x0e+3x1o+1x1e", "2x0o+3x0e+2x1o+3x1e", "4x0e+2x1o"] * 3),
            *("4x0e+1x1o", "3x0e"),
        ],
        "self_connection_type": ["nequip", "linear"] * 6,
        "use_modal_node_embedding": True,
        "use_modal_wise_scale": True,
    },
    "0-9": SHORT | {"use_species_wise_shift_scale": True},
    "0-10": SHORT,
    "0-11": SHORT,
    "0": RELEASED
    | {
        "lmax": 2,
        "irreps_manual": ["6x0e", *["6x0e+3x1e+2x2e"] * 4, "6x0e"],
        "cutoff_function": {"cutoff_function_name": "XPLOR", "cutoff_on": 4.5},
        "_normalize_sph": False,
    },
    "l3i5": RELEASED | {"lmax": 3, "irreps_manual": ["4x0e", *["4x0e+3x1e+2x2e+2x3e"] * 4, "4x0e"]},
    "parity": {"is_parity": True, "lmax": 2, "channel": 3, "num_convolution_layer": 4},
}


def predict(model, atoms, task="spice"):
    graph = unlabeled_atoms_to_graph(atoms, model.cutoff)
    data = AtomGraphData.from_numpy_dict(graph)
    for key in graph.keys() & GEOMETRY:  # which that has rounded to single precision
        data[key] = torch.tensor(graph[key], dtype=torch.float64)
    if version("sevenn").startswith("0.9."):  # its trainer prepares these
        data["x"] = torch.tensor([model.type_map[z] for z in atoms.numbers])
        data["batch"] = torch.zeros(len(atoms), dtype=torch.long)
        data["pos"].requires_grad_()
    if getattr(model, "modal_map", None):
        data["data_modality"] = task
    found = model(data)
    xx, yy, zz, xy, yz, zx = -found["inferred_stress"]
    stress = torch.stack([xx, xy, zx, xy, yy, yz, zx, yz, zz])
    return found["inferred_total_energy"], found["inferred_force"], stress


def in_double(model):
    model = model.double()
    model.set_is_batch_data(False)

    def widen(_module, _arguments, data):
        for key in ("x", "node_attr"):
            data[key] = data[key].double()

    model.onehot_idx_to_onehot.register_forward_hook(widen)
    return model


def make(folder, name):
    config = DEFAULT_E3_EQUIVARIANT_MODEL_CONFIG | VARIANTS[name]
    config |= util.chemical_species_preprocess(["H", "O", "Si", "Cu"])
    order = sorted(range(len(NUMBERS)), key=lambda i: config["_type_map"][NUMBERS[i]])
    config |= {
        "version": version("sevenn"),
        "cutoff": 5.0,
        "weight_nn_hidden_neurons": [6, 6],
        "conv_denominator": 4.0,
        "train_denominator": True,
        "shift": [REFERENCE_ENERGIES[i] for i in order],
        "scale": [0.7, 1.1, 1.6, 0.9],
    }
    scaling = {key: torch.tensor(config[key]) for key in ("shift", "scale")}
    if config.get("use_modality"):
        config |= {"shift": 0.0, "scale": 1.0}
    model = in_double(build_E3_equivariant_model(config))
    for key, values in scaling.items() if config.get("use_modality") else ():
        stored = getattr(model.rescale_atomic_energy, key).data
        stored[:] = values + (0.3 * torch.arange(3)[:, None] if stored.ndim == 2 else 0)
    train_briefly(model.parameters(), lambda atoms: predict(model, atoms)[1])
    path = folder / f"sevennet-{name}.pth"
    torch.save({"model_state_dict": model.state_dict(), "config": config}, path)
    write_expected(path.with_suffix(".json"), lambda atoms: predict(model, atoms))
    pack(path)


def measure(folder, path):
    torch.set_default_dtype(torch.float32)  # as it was stored
    model = util.load_checkpoint(str(path)).build_model()
    torch.set_default_dtype(torch.float64)
    model = in_double(model)
    write_expected(folder / f"{path.parent.name}.json", lambda atoms: predict(model, atoms, "PBE"))


if __name__ == "__main__":
    folder, names = arguments()
    for name in names:
        (measure(folder, Path(name)) if Path(name).is_file() else make(folder, name))
