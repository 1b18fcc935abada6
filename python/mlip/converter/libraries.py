"""The formats that other libraries read: DeePMD's through dpdata, and the rest through ASE."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from mlip._library import atomic_number
from mlip.converter.structure import Structure, numbers
from mlip.importer.unpickle import RefusedError

_LABELS = ("energy", "free_energy")


def _library(name: str, purpose: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError:
        package = name.partition(".")[0]
        raise RefusedError(
            f"{purpose} needs the package {package}: pip install {package}"
        ) from None


@contextmanager
def _refusing(library: str) -> Iterator[None]:
    """Their readers raise whatever a damaged file happens to cause."""
    try:
        yield
    except RefusedError:
        raise
    except Exception as cause:
        raise RefusedError(f"{library} cannot read it: {type(cause).__name__}: {cause}") from None


# ---- ASE ----


def _atoms_in(path: Path, kind: str | None) -> Iterator[Any]:
    io = _library("ase.io", "a file that is neither LMDB nor JSON")
    name = str(path.resolve())  # which ASE cannot take for a server's address
    if (kind or io.formats.filetype(name)) not in ("db", "json"):
        yield from io.iread(name, ":", kind, do_not_split_by_at_sign=True)
        return
    for row in import_module("ase.db").connect(name, kind or "extract_from_name").select():
        atoms = row.toatoms()
        atoms.info = dict(row.data) | row.key_value_pairs
        yield atoms


def frames_of_ase(path: Path, kind: str | None) -> Iterator[tuple[str, Any]]:
    """Each with its place. `kind` is ASE's name of the format, if it cannot guess."""
    with _refusing("ASE (--format may name the format)"):
        for number, atoms in enumerate(_atoms_in(path, kind), 1):
            yield f"frame {number}", atoms


def _freedom(atoms: Any) -> Any:
    """[atoms][3], or [atoms] where no atom is free along only some axes."""
    free = np.ones((len(atoms), 3), bool)
    for constraint in atoms.constraints:
        if type(constraint).__name__ in ("FixAtoms", "FixCartesian"):
            free[constraint.index] &= ~np.asarray(getattr(constraint, "mask", True))
    return free if (free != free[:, :1]).any() else free[:, 0]


def structure_of_atoms(atoms: Any) -> Structure:
    """The labels are the calculator's own, since ASE's getters would zero a fixed atom's force."""
    count, results = len(atoms), dict(atoms.calc.results) if atoms.calc else {}
    columns = {"pos": numbers(atoms.positions, "positions", (count, 3))}
    made = Structure(atoms.numbers.tolist(), atoms.cell.array, atoms.pbc.tolist(), columns)
    given = atoms.arrays | atoms.info | {k: v for k, v in results.items() if v is not None}
    for name, value in given.items():
        if name in _LABELS:
            made.keys[name] = numbers(value, name, ())
        elif name == "stress":
            made.keys[name] = numbers(value, name, (9,), (6,))
        elif "force" in name.lower() and np.shape(value) == (count, 3):
            columns[name] = numbers(value, name, (count, 3))
        elif name == "tags":
            columns[name] = numbers(value, name, (count,)).astype(int)
        elif name not in atoms.arrays and name in atoms.info:
            made.keep(name, value.item() if isinstance(value, np.generic) else value)
        elif name not in ("numbers", "positions"):
            made.left_out.add(name)
    if not (free := _freedom(atoms)).all():
        columns["move_mask"] = free
    return made


# ---- DeePMD ----


def deepmd_systems(folder: Path) -> list[Path]:
    return sorted(path.parent for path in folder.rglob("type.raw"))


def _systems_in(folder: Path, elements: list[str] | None) -> list[Any]:
    dpdata = _library("dpdata", "DeePMD's data")
    sets = sorted(folder.glob("set.*"))
    for name in {path.name for each in sets for path in each.glob("*.npy")}:
        if lacking := [each for each in sets if not (each / name).exists()]:
            raise RefusedError(f"{lacking[0].name} lacks {name}, which another set has")
    if (folder / "type_map.raw").exists():
        elements = None
    elif not elements:
        raise RefusedError("there is no type_map.raw; name the types' elements with --elements")
    has_labels = (folder / "energy.raw").exists() or (sets and (sets[0] / "energy.npy").exists())
    if sets and (sets[0] / "real_atom_types.npy").exists():
        mixed = dpdata.MultiSystems()
        mixed.from_deepmd_npy_mixed(str(folder), labeled=bool(has_labels), type_map=elements)
        return list(mixed)
    read = dpdata.LabeledSystem if has_labels else dpdata.System
    return [read(str(folder), fmt="deepmd/npy" if sets else "deepmd/raw", type_map=elements)]


def frames_of_deepmd(folder: Path, elements: list[str] | None) -> Iterator[tuple[str, Any]]:
    """Each with its place."""
    with _refusing("dpdata"):
        systems = _systems_in(folder, elements)
    frames = ((system.data, k) for system in systems for k in range(len(system)))
    for number, (data, k) in enumerate(frames, 1):
        yield f"frame {number}", (data, k, folder.name)


def structure_of_deepmd(row: tuple[dict[str, Any], int, str]) -> Structure:
    """DeePMD works in eV and angstrom, and its virial is that of extended XYZ."""
    data, k, system = row
    symbols = [data["atom_names"][kind] for kind in data["atom_types"]]
    if unknown := [symbol for symbol in symbols if not atomic_number(symbol)]:
        raise RefusedError(f"the type {unknown[0]!r} is not an element")
    is_periodic = not data.get("nopbc", False)
    made = Structure(
        [atomic_number(symbol) for symbol in symbols],
        numbers(data["cells"][k], "box", (3, 3)) * is_periodic,
        [is_periodic] * 3,
        {"pos": numbers(data["coords"][k], "coord", (len(symbols), 3))},
        {"system": system},
    )
    if "energies" in data:
        made.keys["energy"] = numbers(data["energies"][k], "energy", ())
    if "forces" in data:
        made.columns["forces"] = numbers(data["forces"][k], "force", (len(symbols), 3))
    if "virials" in data and is_periodic:
        made.keys["virial"] = numbers(data["virials"][k], "virial", (9,))
    return made
