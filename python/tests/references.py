"""The fixtures, and how their predictions are compared."""

import json
import lzma
from pathlib import Path

import ase
import numpy as np

from mlip.calculator import MLIP

FIXTURES = Path(__file__).parent / "fixtures"
_MACE = ("mp-0a", "mp-0b", "mp-0b2", "mpa-0", "omat-0", "off23", "mh-0", "soft", "new-signs")
_MACE += ("mh-1", "nonlinear")
CHECKPOINTS = [
    *(f"mace-{variant}.model" for variant in _MACE),
    *("nequip-parity.ckpt", "nequip-oam.ckpt", "nequip-oam.nequip.zip"),
    *("sevennet-0.pth", "sevennet-l3i5.pth", "sevennet-parity.pth"),
    *("sevennet-mf-0.pth", "sevennet-mf-ompa.pth", "sevennet-omni.pth"),
    *("nequix-mp.nqx", "nequix-indexed.nqx"),
    *("painn-gaussian.pt", "painn-bessel.pt", "m3gnet-plain", "m3gnet-smooth"),
]
# Named after the release that made them. With those above, they lie on both sides of each change.
OTHER_RELEASES = [
    *(f"nequip-{release}.ckpt" for release in ("0-7", "0-15", "0-16", "0-17")),
    *("nequip-0-7.nequip.zip", "nequip-0-15.nequip.zip"),
    *("sevennet-0-9.pth", "sevennet-0-10.pth", "sevennet-0-11.pth"),
    *("painn-2-0.pt", "painn-2-2.pt"),
    *("m3gnet-1-0", "m3gnet-3-0", "m3gnet-4-1"),
]


def expected_of(name):
    return FIXTURES / f"{name.partition('.')[0]}.json"


def unpack(name, folder):
    """Copies a fixture, a file or a folder of them, without its compression."""
    if (FIXTURES / name).is_dir():
        (folder / name).mkdir()
        for packed in (FIXTURES / name).iterdir():
            unpack(f"{name}/{packed.stem}", folder)
    else:
        (folder / name).write_bytes(lzma.decompress((FIXTURES / f"{name}.xz").read_bytes()))
    return folder / name


def expected_frames(path):
    for record in json.loads(Path(path).read_text()):
        cell = record["cell"]
        yield ase.Atoms(record["symbols"], record["positions"], cell=cell, pbc=bool(cell)), record


def relative_error(found, expected, floor):
    return np.abs(np.subtract(found, expected)).max() / max(np.abs(expected).max(), floor)


def worst_errors(model, expected, precision):
    """Of energies less their references, forces and stresses; each frame against its own largest
    value. The floors, 0.01 eV, eV/A or GPa, are for values that vanish by symmetry."""
    calculator = MLIP(model, "cpu", precision, threads=1)
    described = calculator.model.description
    reference = dict(zip(described["elements"], described["reference_energies"], strict=True))
    errors = []
    for atoms, record in expected_frames(expected):
        atoms.calc = calculator
        zero = sum(reference[symbol] for symbol in atoms.symbols)
        energy = relative_error(atoms.get_potential_energy() - zero, record["energy"] - zero, 0.01)
        forces = relative_error(atoms.get_forces(), record["forces"], 0.01)
        stress = 0
        if record["stress"]:
            stress = relative_error(atoms.get_stress(voigt=False), record["stress"], 0.01 / 160.2)
        errors.append((energy, forces, stress))
    return np.max(errors, axis=0)
