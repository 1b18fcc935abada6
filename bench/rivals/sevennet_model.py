"""SevenNet's published MF-0, and the shape of MF-ompa with seeded weights."""

import shutil
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import ase
import torch
import yaml
from sevenn import util
from sevenn.atom_graph_data import AtomGraphData
from sevenn.model_build import build_E3_equivariant_model
from sevenn.train.dataload import unlabeled_atoms_to_graph

from rivals import ELEMENTS, HEAD

SETTINGS = ("eager",)


def make(folder: Path, model: str) -> Path:
    published, path = util.pretrained_name_to_path("7net-mf-0"), folder / "sevennet.pth"
    if model == "MF-0":
        return Path(shutil.copy(published, path))
    recipe = yaml.safe_load((files("sevenn") / "presets/mf_ompa_fine_tune.yaml").read_text())
    config = util.load_checkpoint(published).config | recipe["model"]
    config |= util.chemical_species_preprocess(list(ELEMENTS))
    config |= {"version": "0.13.0", "shift": 0.0, "scale": 1.0, "conv_denominator": 30.0}
    weights = build_E3_equivariant_model(config).state_dict()
    torch.save({"model_state_dict": weights, "config": config}, path)
    return path


def prepare(checkpoint: Path, atoms: ase.Atoms, setting: str) -> Callable[[], Any]:
    model = util.load_checkpoint(str(checkpoint)).build_model().eval().requires_grad_(False)
    model.set_is_batch_data(False)
    graph = AtomGraphData.from_numpy_dict(unlabeled_atoms_to_graph(atoms, model.cutoff))
    graph["data_modality"] = HEAD
    return lambda: model(graph.clone())["inferred_force"]
