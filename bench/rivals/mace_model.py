"""mace-torch, with the shapes of two presets, of MACE-MH-1, and of MACE-MPA-0 as "agnesi"."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ase
import numpy as np
import torch
from mace import data, modules, tools  # first: it sets up what e3nn needs to import
from mace.calculators import MACECalculator

from rivals import ELEMENTS

# isort: split
from e3nn import o3

SETTINGS = ("eager", "torch.compile")

# The hidden features, the cutoff and the number of Bessel functions.
_SHAPES = {
    "mace-32": ("32x0e", 5.0, 8),
    "mace-128": ("128x0e+128x1o", 6.0, 10),
    "agnesi": ("128x0e+128x1o", 6.0, 10),
    "MH-1": ("512x0e+512x1o", 6.0, 10),
}


def make(folder: Path, model: str) -> Path:
    hidden, cutoff, n_bessels = _SHAPES[model]
    numbers = sorted(ase.Atoms(ELEMENTS).numbers.tolist())
    blocks = ("Residual", "Residual")
    further: dict[str, Any] = {}
    if model == "agnesi":
        numbers = [*range(1, 84), *range(89, 95)]
        blocks = ("Density", "DensityResidual")
        further = {"distance_transform": "Agnesi", "pair_repulsion": True}
    if model == "MH-1":
        blocks = ("ResidualNonLinear", "ResidualNonLinear")
        further = {"distance_transform": "Agnesi", "pair_repulsion": True, "apply_cutoff": False}
        further |= {"edge_irreps": o3.Irreps("128x0e+128x1o"), "use_edge_irreps_first": True}
        further |= {"use_agnostic_product": True}
    first, later = (modules.interaction_classes[f"RealAgnostic{b}InteractionBlock"] for b in blocks)
    made = modules.ScaleShiftMACE(
        r_max=cutoff,
        num_bessel=n_bessels,
        num_polynomial_cutoff=5,
        max_ell=3,
        interaction_cls_first=first,
        interaction_cls=later,
        num_interactions=2,
        num_elements=len(numbers),
        hidden_irreps=o3.Irreps(hidden),
        MLP_irreps=o3.Irreps("16x0e"),
        radial_MLP=[64] * 3,
        atomic_energies=np.full(len(numbers), -5.4),
        avg_num_neighbors=30.0,
        atomic_numbers=numbers,
        correlation=3,
        gate=torch.nn.functional.silu,
        atomic_inter_scale=1.0,
        atomic_inter_shift=0.0,
        **further,
    )
    torch.save(made, folder / "mace.model")
    return folder / "mace.model"


def _training_step(model: Any, batch: Any) -> Callable[[], Any]:
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-4)

    def step() -> Any:
        optimiser.zero_grad()
        found = model(batch.clone().to_dict(), training=True, compute_stress=True)
        errors = (found[label] - batch[label] for label in ("energy", "forces", "stress"))
        torch.stack([error.square().mean() for error in errors]).sum().backward()
        optimiser.step()
        return found["forces"]

    return step


def prepare(checkpoint: Path, atoms: ase.Atoms, setting: str) -> Callable[[], Any]:
    """The further setting "training" takes a step of AdamW too."""
    model = torch.load(checkpoint, weights_only=False)
    graph = data.AtomicData.from_config(
        data.config_from_atoms(atoms),
        z_table=tools.AtomicNumberTable(model.atomic_numbers.tolist()),
        cutoff=model.r_max.item(),
    )
    batch = tools.torch_geometric.Batch.from_data_list([graph])
    if setting == "training":
        return _training_step(model, batch)
    is_compiled = setting == "torch.compile"
    model = MACECalculator(
        models=model, default_dtype="float32", compile_mode="default" if is_compiled else None
    ).models[0]

    def forces() -> Any:
        """As the calculator does it."""
        inputs = batch.clone().to_dict()
        for name in ("node_attrs", "positions"):
            inputs[name].requires_grad_(is_compiled)
        return model(inputs, training=is_compiled, compute_stress=True)["forces"]

    return forces
