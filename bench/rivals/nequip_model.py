"""nequip, with the shape of the preset nequip. Only its trainer writes checkpoints."""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ase
import ase.build
import ase.io
from ase.calculators.morse import MorsePotential
from nequip.data import from_ase
from nequip.data.transforms import ChemicalSpeciesToAtomTypeMapper, NeighborListTransform
from nequip.model import ModelFromCheckpoint
from nequip.model.inference_models import load_compiled_model
from nequip.utils.global_state import set_global_state

from rivals import ELEMENTS

SETTINGS = ("eager", "AOTInductor")

_LOADER = {"_target_": "torch.utils.data.DataLoader", "batch_size": 1}
_JOB = {
    "run": ["train"],
    "data": {
        "_target_": "nequip.data.datamodule.ASEDataModule",
        "seed": 1,
        "train_file_path": "frame.xyz",
        "val_file_path": "frame.xyz",
        "transforms": [
            {
                "_target_": "nequip.data.transforms.ChemicalSpeciesToAtomTypeMapper",
                "model_type_names": ELEMENTS,
            },
            {"_target_": "nequip.data.transforms.NeighborListTransform", "r_max": 5.0},
        ],
        "train_dataloader": _LOADER,
        "val_dataloader": _LOADER,
    },
    "trainer": {
        "_target_": "lightning.Trainer",
        "accelerator": "cpu",
        "max_epochs": 1,
        "logger": False,
    },
    "training_module": {
        "_target_": "nequip.train.EMALightningModule",
        "loss": {"_target_": "nequip.train.EnergyForceLoss"},
        "val_metrics": {"_target_": "nequip.train.EnergyForceMetrics"},
        "optimizer": {"_target_": "torch.optim.Adam"},
        "model": {
            "_target_": "nequip.model.NequIPGNNModel",
            "seed": 1,
            "model_dtype": "float32",
            "type_names": ELEMENTS,
            "r_max": 5.0,
            "parity": False,
            "l_max": 2,
            "num_layers": 4,
            "num_features": 32,
            "radial_mlp_depth": 2,
            "radial_mlp_width": 64,
            "avg_num_neighbors": 28.0,
        },
    },
}


def _run(folder: Path, program: str, arguments: str) -> None:
    subprocess.run(
        [Path(sys.executable).with_name(program), *arguments.split()], cwd=folder, check=True
    )


def make(folder: Path, model: str) -> Path:
    frame = ase.build.bulk("Si", cubic=True).repeat(2)
    frame.calc = MorsePotential()
    frame.get_forces()
    ase.io.write(folder / "frame.xyz", frame)
    (folder / "job.yaml").write_text(json.dumps(_JOB))
    _run(folder, "nequip-train", "-cn job.yaml")
    return next(folder.rglob("*.ckpt")).rename(folder / f"{model}.ckpt")


def _load(checkpoint: Path, setting: str) -> Any:
    set_global_state()
    if setting == "eager":
        return ModelFromCheckpoint(str(checkpoint))["sole_model"].eval().requires_grad_(False)
    compiled = checkpoint.with_name("compiled.nequip.pt2")
    if not compiled.exists():
        how = "--mode aotinductor --device cpu --target ase"
        _run(checkpoint.parent, "nequip-compile", f"{checkpoint.name} {compiled.name} {how}")
    return load_compiled_model(str(compiled), "cpu")[0]


def prepare(checkpoint: Path, atoms: ase.Atoms, setting: str) -> Callable[[], Any]:
    model = _load(checkpoint, setting)
    graph = NeighborListTransform(r_max=5.0)(
        ChemicalSpeciesToAtomTypeMapper(list(ELEMENTS))(from_ase(atoms))
    )
    return lambda: model(dict(graph))["forces"]
