"""Recoils of 1 keV in copper, under one of our potentials and under an EAM joined to ZBL."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from beyond import zbl
from ours import Ours

SCRIPT = Path(__file__).resolve().with_name("in.recoil")
ENERGY = 1000  # eV, as in the script
N_DIRECTIONS = 20
JOIN = (1.0, 2.0)  # angstrom: pure ZBL below the first, and pure EAM above the second


class Recoil(NamedTuple):
    title: str
    mean_range: float  # angstrom
    energy_error: float  # the largest at any time, as a share of the recoil's energy


def _joined_to_zbl(source: Path, joined: Path) -> Path:
    """A file of one element has six lines, and then F(rho), rho(r) and r phi(r)."""
    lines = source.read_text().splitlines()
    n_rho, _, n_r, step, _ = map(float, lines[4].split())
    numbers = np.array(" ".join(lines[6:]).split(), dtype=float)
    embedding, density, pair = np.split(numbers, [int(n_rho), int(n_rho + n_r)])
    r = np.maximum(step * np.arange(n_r), 1e-6)
    t = np.clip((r - JOIN[0]) / (JOIN[1] - JOIN[0]), 0, 1)
    kept = t**3 * (10 - 15 * t + 6 * t**2)
    pair = kept * pair + (1 - kept) * r * [zbl(29, length) for length in r]
    density = kept * density + (1 - kept) * np.interp(JOIN[1], r, density)
    np.savetxt(joined, [*embedding, *density, *pair], header="\n".join(lines[:6]), comments="")
    return joined


def _measure(ours: Ours, title: str, **potential: str) -> Recoil:
    ranges, errors = [], []
    for direction in np.random.default_rng(1).normal(size=(N_DIRECTIONS, 3)):
        dx, dy, dz = direction / np.linalg.norm(direction)
        ours.script(SCRIPT, dx=dx, dy=dy, dz=dz, **potential)
        energy, distance = np.loadtxt(ours.folder / "recoil.txt", unpack=True)
        ranges.append(distance[-1])
        errors.append(np.abs(energy - energy[0]).max() / ENERGY)
    return Recoil(title, float(np.mean(ranges)), max(errors))


def compare(ours: Ours, model: Path) -> list[Recoil]:
    source = ours.lammps_source / "potentials/Cu_mishin1.eam.alloy"
    eam = _joined_to_zbl(source, ours.folder / "joined.eam")
    return [
        _measure(ours, "Mishin's EAM, joined to ZBL", style="eam/alloy", coefficients=f"{eam} Cu"),
        _measure(ours, f"`{model.name}`", style=f"mlip {model}", coefficients="Cu"),
    ]
