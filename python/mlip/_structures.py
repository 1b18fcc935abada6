"""What mlip-check and mlip-learn ask of a structure."""

from pathlib import Path

import ase
import ase.io
import numpy as np
from ase.data import covalent_radii
from numpy.typing import NDArray
from scipy.spatial import KDTree

from mlip._charges import objection_to
from mlip._library import MlipError
from mlip.model import Array, Model

VACUUM = 5.0  # angstrom: a wider layer without atoms is no part of a bulk


def read_structures(path: Path) -> list[ase.Atoms]:
    """Without labels or constraints. Initial magnetic moments stay, for a DFT code."""
    path.stat()
    try:
        frames = ase.io.read(str(path.resolve()), ":", do_not_split_by_at_sign=True)
    except Exception as cause:  # ASE's readers raise whatever a damaged file happens to cause
        raise MlipError(f"{path}: ASE cannot read it: {type(cause).__name__}: {cause}") from None
    if not frames or not all(map(len, frames)):
        raise MlipError(f"{path}: it holds no atoms")
    return [_cleaned(atoms, path) for atoms in frames]


def _cleaned(atoms: ase.Atoms, path: Path) -> ase.Atoms:
    if objection := objection_to(atoms, False, False, None):
        raise MlipError(f"{path}: {objection}")
    if not (np.isfinite(atoms.positions).all() and np.isfinite(atoms.cell.array).all()):
        raise MlipError(f"{path}: a position or the cell is not finite")
    if (atoms.pbc & (atoms.cell.lengths() == 0)).any():
        raise MlipError(f"{path}: it is periodic, but lacks a cell")
    if any(
        abs(x - 1) > 1e-6
        for site in atoms.info.get("occupancy", {}).values()
        for x in site.values()
    ):
        raise MlipError(
            f"{path}: a site is partly occupied; give a cell with one atom on each site"
        )
    clean = ase.Atoms(atoms.numbers, atoms.positions, cell=atoms.cell, pbc=atoms.pbc)
    if atoms.has("initial_magmoms"):
        clean.set_initial_magnetic_moments(atoms.get_initial_magnetic_moments())
    if tightest_contact(clean) < 0.3:
        raise MlipError(f"{path}: two atoms overlap; are its lengths in angstrom?")
    return clean


def require_elements(model: Model, atoms: ase.Atoms, model_name: object, place: object) -> None:
    known = model.description["elements"]
    if model.description["target"] != "energy":
        raise MlipError(f"{model_name} is not a model of the energy")
    if lacking := sorted(set(atoms.symbols) - set(known)):
        raise MlipError(
            f"{place} has {' '.join(lacking)}, but {model_name} knows only {' '.join(known)}"
        )


def heights(atoms: ase.Atoms) -> Array:
    """Of the cell, between its opposite faces."""
    return np.asarray(1 / np.linalg.norm(atoms.cell.complete().reciprocal(), axis=1))


def has_vacuum(atoms: ase.Atoms) -> NDArray[np.bool_]:
    """For each axis."""
    places = np.sort(atoms.get_scaled_positions(), axis=0)
    gaps = np.diff(np.vstack([places, places[:1] + 1]), axis=0).max(axis=0)
    return np.asarray(~atoms.pbc | (gaps * heights(atoms) > VACUUM))


def is_bulk(atoms: ase.Atoms) -> bool:
    return not has_vacuum(atoms).any()


def repeats_for(atoms: ase.Atoms, n_atoms: int) -> list[int]:
    """Of a supercell that has at least that many atoms, and is as thick as it can be."""
    repeats, own = np.ones(3, int), np.where(has_vacuum(atoms), np.inf, heights(atoms))
    while len(atoms) * repeats.prod() < n_atoms and np.isfinite(own).any():
        repeats[np.argmin(own * repeats)] += 1
    return [int(count) for count in repeats]


def supercell(atoms: ase.Atoms, n_atoms: int) -> ase.Atoms:
    large: ase.Atoms = atoms.repeat(repeats_for(atoms, n_atoms))
    return large


def strained(atoms: ase.Atoms, strain: Array | float) -> ase.Atoms:
    """A copy, under a matrix of strains or one for all directions."""
    matrix = np.eye(3) + (strain * np.eye(3) if np.ndim(strain) == 0 else strain)
    moved: ase.Atoms = atoms.copy()
    moved.cell, moved.positions = atoms.cell.array @ matrix, atoms.positions @ matrix
    return moved


def nearest_neighbours(atoms: ase.Atoms) -> tuple[Array, Array]:
    """Each atom's distance from its nearest, and the sum of their covalent radii."""
    shifts = np.array(list(np.ndindex(*np.where(atoms.pbc, 3, 1)))) - atoms.pbc
    own = atoms.get_positions(wrap=True)
    images = (shifts @ atoms.cell.array)[:, None] + own
    distances, found = KDTree(images.reshape(-1, 3)).query(own, k=[2])
    radii = covalent_radii[atoms.numbers]
    return distances[:, 0], radii + radii[found[:, 0] % len(atoms)]


def tightest_contact(atoms: ase.Atoms) -> float:
    """As a share of the covalent bond. The tightest true ones, as in Cr2 and Mo2, are near 0.6."""
    distances, bonds = nearest_neighbours(atoms)
    return float((distances / bonds).min())
