"""Small models with averaged weights, trained and packaged by nequip's own commands.

nequip 0.19.1 made parity, oam, which has the options of NequIP-OAM-L, and real, whose ZBL is in
kcal/mol. The others are named after the release that made them: 0.7.0, 0.15.0, 0.16.2
and 0.17.0.
"""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import ase.io
import nequip
import torch
import yaml
from ase.calculators.morse import MorsePotential
from nequip.data import from_ase
from nequip.data.transforms import ChemicalSpeciesToAtomTypeMapper, NeighborListTransform
from nequip.model import ModelFromCheckpoint
from nequip.utils.global_state import set_global_state

from common import ELEMENTS, REFERENCE_ENERGIES, frames, pack, write_expected
from in_torch import arguments

CUTOFF = 5.0
ZBL = {"_target_": "nequip.nn.pair_potential.ZBL", "units": "metal", "chemical_species": ELEMENTS}
RELEASE = tuple(map(int, nequip.__version__.split(".")[:2]))
# The least that shows the order of the irreps, and whose envelope ZBL takes.
TELLING = {
    "parity": True,
    "l_max": 2,
    "num_layers": 3,
    "num_features": 2,
    "polynomial_cutoff_p": 5,
    "avg_num_neighbors": 6.0,
    "pair_potential": ZBL,
}
PACKAGED = ("oam", "0-7", "0-15")
VARIANTS = {
    "0-7": TELLING | {"parity": False},
    "0-15": TELLING | {"num_layers": 4},
    "0-16": TELLING,
    "0-17": TELLING | {"l_max": 1},
    "real": TELLING | {"l_max": 0, "num_layers": 1, "pair_potential": ZBL | {"units": "real"}},
    "parity": {
        "parity": True,
        "l_max": 2,
        "num_layers": 4,
        "num_features": 3,
        "bessel_trainable": True,
        "per_type_energy_scales_trainable": True,
        "readout_mlp_hidden_layers_depth": 1,
        "avg_num_neighbors": dict(zip(ELEMENTS, [4.0, 9.0, 6.0, 14.0], strict=True)),
    },
    "oam": {
        "parity": False,
        "l_max": 3,
        "num_layers": 6,
        "num_features": [4, 3, 2, 2],
        "type_embed_num_features": 5,
        "polynomial_cutoff_p": 5,
        "avg_num_neighbors": 6.0,
        "pair_potential": ZBL,
    },
}


def job(name):
    transforms = "nequip.data.transforms."
    loader = {"_target_": "torch.utils.data.DataLoader", "batch_size": 1}
    loss = {"_target_": "nequip.train.EnergyForceLoss", "coeffs": {"total_energy": 0, "forces": 1}}
    model = VARIANTS[name] | {
        "_target_": "nequip.model.NequIPGNNModel",
        "seed": 1,
        "model_dtype": "float64",
        "type_names": ELEMENTS,
        "r_max": CUTOFF,
        "radial_mlp_depth": 2,
        "radial_mlp_width": 6,
        "per_type_energy_scales": dict(zip(ELEMENTS, [0.7, 1.1, 1.6, 0.9], strict=True)),
        "per_type_energy_shifts": dict(zip(ELEMENTS, REFERENCE_ENERGIES, strict=True)),
    }
    names = "chemical_symbols" if RELEASE < (0, 16) else "model_type_names"
    if RELEASE < (0, 8):
        for key in ("per_type_energy_scales", "per_type_energy_shifts"):
            model[key] = list(model[key].values())
    options = {"global_options": {"allow_tf32": False}} if RELEASE < (0, 14) else {}
    return options | {
        "run": ["train"],
        "data": {
            "_target_": "nequip.data.datamodule.ASEDataModule",
            "seed": 1,
            "train_file_path": "frames.xyz",
            "val_file_path": "frames.xyz",
            "transforms": [
                {"_target_": transforms + "ChemicalSpeciesToAtomTypeMapper", names: ELEMENTS},
                {"_target_": transforms + "NeighborListTransform", "r_max": CUTOFF},
            ],
            "train_dataloader": loader,
            "val_dataloader": loader,
        },
        "trainer": {
            "_target_": "lightning.Trainer",
            "accelerator": "cpu",
            "max_epochs": 5,
            "logger": False,
            "callbacks": [
                {
                    "_target_": "lightning.pytorch.callbacks.ModelCheckpoint",
                    "dirpath": ".",
                    "save_last": True,
                }
            ],
        },
        "training_module": {
            "_target_": "nequip.train.EMALightningModule",
            "loss": loss,
            "val_metrics": {"_target_": "nequip.train.EnergyForceMetrics"},
            "optimizer": {"_target_": "torch.optim.Adam", "lr": 0.02},
            "model": model,
        },
    }


def predict(model, atoms):
    data = ChemicalSpeciesToAtomTypeMapper(ELEMENTS)(from_ase(atoms))
    found = model(NeighborListTransform(r_max=CUTOFF)(data))
    return found["total_energy"], found["forces"], found["stress"]


def run(folder, command):
    script, *rest = command.split()
    program = [sys.executable, "-m", f"nequip.scripts.{script}"]
    subprocess.run([*program, *rest], cwd=folder, check=True)


def copy_without_code(source, target):
    """A package holds nequip's own source too, which the importer never reads."""
    with zipfile.ZipFile(source) as package, zipfile.ZipFile(target, "w") as copy:
        for name in package.namelist():
            if name.endswith(("model/eager_model.pkl", ".storage", "versions.txt", "metadata.txt")):
                copy.writestr(name, package.read(name))


def make(folder, name, scratch):
    chosen = frames()[:2]
    for atoms in chosen:
        atoms.calc = MorsePotential(epsilon=0.3, r0=2.0, rho0=2.5, rcut1=1.9, rcut2=2.4)
        atoms.get_forces()
    ase.io.write(scratch / "frames.xyz", chosen)
    (scratch / "job.yaml").write_text(yaml.safe_dump(job(name)))
    run(scratch, "train -cn job.yaml")
    model = ModelFromCheckpoint(str(scratch / "last.ckpt"))["sole_model"]
    write_expected(folder / f"nequip-{name}.json", lambda atoms: predict(model, atoms))

    checkpoint = torch.load(scratch / "last.ckpt", weights_only=False)
    del checkpoint["callbacks"]  # they name the folder
    del checkpoint["optimizer_states"]
    torch.save(checkpoint, folder / f"nequip-{name}.ckpt")
    pack(folder / f"nequip-{name}.ckpt")
    if name in PACKAGED:
        before = "--ckpt-path last.ckpt --output-path" if RELEASE < (0, 8) else "build last.ckpt"
        run(scratch, f"package {before} model.nequip.zip")
        copy_without_code(scratch / "model.nequip.zip", folder / f"nequip-{name}.nequip.zip")
        pack(folder / f"nequip-{name}.nequip.zip")


if __name__ == "__main__":
    folder, names = arguments()
    set_global_state()
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            make(folder, name, Path(scratch))
