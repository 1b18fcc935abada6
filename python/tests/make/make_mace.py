"""Small models with the blocks of each released MACE.

mp-0a was made by mace-torch 0.3.4, mp-0b by 0.3.6, old-soft by 0.3.9, nonlinear by 0.3.15, and the
rest by 0.3.17; all with e3nn 0.4.4, but new-signs with 0.5.1. "full-" before a name makes the
released width, with 89 elements.
"""

import numpy as np
import torch
from mace import data, modules, tools  # first: it sets up what e3nn needs to import

from common import NUMBERS, REFERENCE_ENERGIES, pack, write_expected
from in_torch import arguments, train_briefly

# isort: split
from e3nn import o3

PLAIN, RESIDUAL = "RealAgnosticInteractionBlock", "RealAgnosticResidualInteractionBlock"
DENSITY = ("RealAgnosticDensityInteractionBlock", "RealAgnosticDensityResidualInteractionBlock")
CORE = {"distance_transform": "Agnesi", "pair_repulsion": True}
NONLINEAR = ("RealAgnosticResidualNonLinearInteractionBlock",) * 2
MH_1 = {"apply_cutoff": False, "use_agnostic_product": True, "use_edge_irreps_first": True}
SOFT = {"distance_transform": "Soft", "apply_cutoff": False, "use_agnostic_product": True}

# name: the highest hidden l, the cutoff, Bessel functions, the two blocks, and further arguments
VARIANTS = {
    "mp-0a": (1, 6.0, 10, (RESIDUAL, RESIDUAL), {}),
    "mp-0b": (0, 6.0, 8, (PLAIN, RESIDUAL), CORE),
    "mp-0b2": (2, 5.0, 8, DENSITY, CORE),
    "mpa-0": (1, 6.0, 10, DENSITY, CORE),  # and MP-0b3
    "omat-0": (1, 6.0, 8, DENSITY, CORE),  # stored in single precision
    "off23": (1, 5.0, 8, (PLAIN, RESIDUAL), {}),  # with trained frequencies
    "mh-0": (1, 6.0, 10, DENSITY, {**CORE, "heads": ["omat", "spice", "oc20"]}),
    "soft": (1, 5.0, 6, (PLAIN, DENSITY[1]), {**SOFT, "max_ell": 2, "num_interactions": 3}),
    "new-signs": (2, 5.0, 8, (PLAIN, RESIDUAL), {**CORE, "correlation": 2}),
    "mh-1": (1, 6.0, 10, NONLINEAR, {**CORE, **MH_1, "heads": ["omat", "spice", "oc20"]}),
    "nonlinear": (2, 5.0, 6, NONLINEAR, {"max_ell": 2, "correlation": 2, "radial_MLP": [16, 16]}),
    "old-soft": (0, 5.0, 4, (PLAIN, RESIDUAL), {"distance_transform": "Soft", "max_ell": 1}),
}
REFUSED = ("old-soft",)  # which needs no training


def build(name, is_full):
    hidden_l, cutoff, n_bessels, blocks, further = VARIANTS[name]
    numbers = [*range(1, 84), *range(89, 95)] if is_full else NUMBERS
    known = dict(zip(NUMBERS, REFERENCE_ENERGIES, strict=True))
    energies = np.array([known.get(z, -1.0) for z in numbers])
    scale, shift = 0.8, 0.1
    if "heads" in further:
        energies = np.array([energies, energies - 1, energies + 2])
        scale, shift = [0.8, 1.3, 0.5], [0.1, 0.0, -0.2]
    channels = 128 if is_full else 3
    if name == "mh-1":
        channels, on_edges = (512, 128) if is_full else (4, 3)
        further = further | {"edge_irreps": o3.Irreps(f"{on_edges}x0e + {on_edges}x1o")}
    settings = {
        "r_max": cutoff,
        "num_bessel": n_bessels,
        "num_polynomial_cutoff": 5,
        "max_ell": 3,
        "interaction_cls_first": modules.interaction_classes[blocks[0]],
        "interaction_cls": modules.interaction_classes[blocks[1]],
        "num_interactions": 2,
        "num_elements": len(numbers),
        "hidden_irreps": o3.Irreps([(channels, (k, (-1) ** k)) for k in range(hidden_l + 1)]),
        "MLP_irreps": o3.Irreps("16x0e" if is_full else "5x0e"),
        "radial_MLP": [64 if is_full else 6] * 3,
        "atomic_energies": energies,
        "avg_num_neighbors": 7.0,
        "atomic_numbers": numbers,
        "correlation": 3,
        "gate": torch.nn.functional.silu,
    } | further
    if name == "soft":
        return modules.MACE(**settings)
    model = modules.ScaleShiftMACE(atomic_inter_scale=scale, atomic_inter_shift=shift, **settings)
    if blocks == NONLINEAR:  # at their start, the density and the pair's elements hardly count
        for block in model.interactions:
            block.beta.data.fill_(0.9)
            for embedding in (block.source_embedding, block.target_embedding):
                embedding.weight.data.normal_(0, 0.3)
    if name == "off23":
        model.radial_embedding.bessel_fn = modules.BesselBasis(cutoff, n_bessels, trainable=True)
    return model


def predict(model, atoms, head=0, training=False):
    graph = data.AtomicData.from_config(
        data.config_from_atoms(atoms),
        z_table=tools.AtomicNumberTable(model.atomic_numbers.tolist()),
        cutoff=model.r_max.item(),
    )
    batch = tools.torch_geometric.Batch.from_data_list([graph]).to_dict()
    batch["head"] = torch.tensor([head])
    found = model(batch, training=training, compute_stress=True)
    return found["energy"], found["forces"], found["stress"]


def make(folder, title):
    name = title.removeprefix("full-")
    model = build(name, is_full=name != title)
    stem = folder / f"mace-{title}"
    if name not in REFUSED:
        train_briefly(model.parameters(), lambda atoms: predict(model, atoms, training=True)[1])
        if name == "omat-0":
            model = model.float()
        model.zero_grad(set_to_none=True)
    torch.save(model, f"{stem}.model")
    model = model.double()
    if name not in REFUSED:
        write_expected(f"{stem}.json", lambda atoms: predict(model, atoms, int("mh-" in name)))
    if name == title:
        pack(f"{stem}.model")


if __name__ == "__main__":
    folder, titles = arguments()
    for title in titles:
        make(folder, title)
