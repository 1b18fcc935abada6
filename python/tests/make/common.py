"""What the makers of fixtures share: the frames and the files.

Each maker runs where its own package is installed, and takes the output folder and the names of
the variants to make. A fixture is a checkpoint, packed with xz, and that package's predictions.
Several versions of a package can share one PyTorch: install each with
`pip install --no-deps --target FOLDER`, and put that folder on PYTHONPATH.
"""

import json
import lzma
from pathlib import Path

import ase
import ase.build
import numpy as np

ELEMENTS = ["H", "O", "Si", "Cu"]
NUMBERS = [1, 8, 14, 29]
REFERENCE_ENERGIES = [-13.6, -2041.8, -5.4, -3.7]


def frames():
    mixed = ase.build.bulk("Si", cubic=True, a=5.1)
    mixed.symbols = "SiOCuHOSiCuO"
    mixed.set_cell(mixed.cell @ [[1, 0.1, 0], [0, 0.95, -0.15], [0.05, 0, 1.05]], scale_atoms=True)
    mixed.rattle(0.15, seed=1)
    thin = ase.build.bulk("Cu", a=3.7).repeat((2, 1, 1))
    thin.rattle(0.08, seed=2)
    silanol = ase.build.molecule("CH3OH")
    silanol.symbols[0] = "Si"
    silanol.positions *= 1.15
    return [
        mixed,
        thin,
        ase.Atoms("Cu", cell=4.3 * np.eye(3), pbc=True),  # no triplets within 4 angstrom
        silanol,
        ase.build.molecule("H2O"),
        ase.Atoms("O"),
        ase.Atoms("H2", [[0, 0, 0], [0.2, 0.4, 0.4]]),
        ase.Atoms("SiO", [[0, 0, 0], [0.4, -0.2, 0.4]]),
    ]


def write_expected(path, predict):
    """`predict` gives the energy, the forces and the 3 x 3 stress of a frame."""
    records = []
    for atoms in frames():
        energy, forces, stress = (
            np.array(x.tolist() if hasattr(x, "tolist") else x, float) for x in predict(atoms)
        )
        records.append(
            {
                "symbols": atoms.get_chemical_symbols(),
                "positions": atoms.positions.tolist(),
                "cell": atoms.cell.tolist() if atoms.pbc.any() else None,
                "energy": energy.item(),
                "forces": forces.tolist(),
                "stress": stress.reshape(3, 3).tolist() if atoms.pbc.any() else None,
            }
        )
    Path(path).write_text("[\n" + ",\n".join(map(json.dumps, records)) + "\n]\n")


def pack(path):
    path = Path(path)
    path.with_name(path.name + ".xz").write_bytes(lzma.compress(path.read_bytes()))
    path.unlink()
