"""schnetpack, with the shape of the preset painn."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import ase
import schnetpack as spk
import torch

SETTINGS = ("eager", "TorchScript")


def make(folder: Path, model: str) -> Path:
    made = spk.model.NeuralNetworkPotential(
        spk.representation.PaiNN(128, 3, spk.nn.GaussianRBF(20, 5.0), spk.nn.CosineCutoff(5.0)),
        input_modules=[spk.atomistic.Strain(), spk.atomistic.PairwiseDistances()],
        output_modules=[
            spk.atomistic.Atomwise(128, output_key="energy"),
            spk.atomistic.Forces(calc_stress=True),
        ],
    )
    torch.save(made, folder / f"{model}.pt")
    return folder / f"{model}.pt"


def prepare(checkpoint: Path, atoms: ase.Atoms, setting: str) -> Callable[[], Any]:
    model = torch.load(checkpoint, weights_only=False).eval().requires_grad_(False)
    if setting == "TorchScript":
        model = torch.jit.script(model)
    graph = spk.interfaces.AtomsConverter(spk.transform.ASENeighborList(5.0))(atoms)
    return lambda: model({name: value.clone() for name, value in graph.items()})["forces"]
