"""pymatgen's entries as JSON: any object with a "structure", however it is listed or nested."""

import bz2
import gzip
import json
import lzma
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from mlip._library import atomic_number
from mlip.converter.structure import Structure, numbers
from mlip.importer.unpickle import RefusedError

# To eV per cubic angstrom, with tension positive. The files do not say which they hold.
STRESS_CONVENTIONS = {"vasp": -0.1 / 160.2176634, "ase": 1.0, "none": 0.0}
COMPONENTS = ("xx", "yy", "zz", "yz", "xz", "xy")  # in extended XYZ's order
_LABEL = re.compile("energy|force|stress|virial", re.IGNORECASE)
_STRESS_UNIT = re.compile("stress(es)?[-_ ]units?|units?[-_ ]stress(es)?", re.IGNORECASE)
_OPENERS: dict[bytes, Callable[..., IO[Any]]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7": lzma.open,
    b"BZ": bz2.open,
}


@dataclass(frozen=True)
class StressOptions:
    convention: str | None  # one of STRESS_CONVENTIONS
    order: list[str] | None  # of six numbers, by the names in COMPONENTS


def is_json(path: Path, start: bytes) -> bool:
    """Or blank, so that no other reader could do better."""
    with _OPENERS.get(start[:2], open)(path, "rb") as stream:
        return stream.read(1 << 16).lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in b"[{"


def _documents(path: Path, start: bytes) -> Iterator[tuple[str, Any]]:
    """JSON Lines are read a line at a time, and anything else whole."""
    with _OPENERS.get(start[:2], open)(path, "rt", encoding="utf-8-sig") as stream:
        for number, line in enumerate(stream, 1):
            if not line.strip():
                continue
            try:
                yield f"line {number}", json.loads(line)
            except json.JSONDecodeError:
                try:
                    yield f"line {number}", json.loads(line + stream.read())
                except json.JSONDecodeError as cause:
                    raise RefusedError(
                        f"line {number + cause.lineno - 1}: not valid JSON: {cause.msg}"
                    ) from None


def _search(value: Any, name: str) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict) and "structure" in value:
        yield {"id": name} | value if name else value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _search(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _search(item, "")


def entries_of(path: Path, start: bytes) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each with its place."""
    for place, document in _documents(path, start):
        for number, entry in enumerate(_search(document, ""), 1):
            yield f"{place}, entry {number}", entry


def _element_of(site: dict[str, Any]) -> int:
    species = site["species"]
    if len(species) != 1 or species[0].get("occu", 1) != 1:
        raise RefusedError("a site is partly occupied")
    number = atomic_number(species[0]["element"])
    if not number:
        raise RefusedError(f"unknown element {species[0]['element']!r}")
    return number


def _geometry(structure: dict[str, Any]) -> Structure:
    sites, lattice = structure["sites"], structure["lattice"]
    cell, shape = numbers(lattice["matrix"], "matrix", (3, 3)), (len(sites), 3)
    positions = numbers([site["abc"] for site in sites], "abc", shape) @ cell
    elements = [_element_of(site) for site in sites]
    made = Structure(elements, cell, lattice.get("pbc", [True] * 3), {"pos": positions})
    for name in sorted({name for site in sites for name in site.get("properties") or {}}):
        values = [site["properties"].get(name) for site in sites]
        if name == "forces":
            made.columns[name] = numbers(values, name, shape)
        elif name == "selective_dynamics":
            made.columns["move_mask"] = numbers(values, name, shape) != 0
        else:
            made.left_out.add(name)
    return made


def _plain(value: Any) -> Any:
    """Without the wrapping that pymatgen gives a NumPy array."""
    return value["data"] if isinstance(value, dict) and value.get("@module") == "numpy" else value


def _take_energy(made: Structure, fields: dict[str, Any]) -> None:
    """That of the calculation, without pymatgen's corrections."""
    count = len(made.atomic_numbers)
    factors = {"uncorrected_total_energy": 1, "energy": 1, "energy_per_atom": count}
    for name, factor in factors.items():
        if name in fields and "energy" not in made.keys:
            made.keys["energy"] = factor * numbers(fields.pop(name), name, ())


def _take_stress(made: Structure, name: str, value: Any, options: StressOptions) -> None:
    if options.convention is None:
        raise RefusedError("there is a stress, in no stated convention; choose with --stress")
    factor = STRESS_CONVENTIONS[options.convention]
    if not factor:
        return
    stress = numbers(value, name, (9,), (6,))
    if stress.size == 6 and options.order:
        stress = stress[[options.order.index(component) for component in COMPONENTS]]
    elif stress.size == 6 and name == "virial_stress":
        raise RefusedError(
            "the order of the six numbers in 'virial_stress' differs from file to file; give it "
            "as in --stress-order xx,yy,zz,xy,yz,xz, or leave them out with --stress none"
        )
    # A unit that the entry states stays with it, and mlip converts by that.
    states_unit = any(_STRESS_UNIT.fullmatch(key) for key in made.keys)
    made.keys["stress"] = (np.sign(factor) if states_unit else factor) * stress


def _check_nothing_is_lost(made: Structure, fields: dict[str, Any]) -> None:
    """Labels that are laid out in an unknown way must not leave a frame with none."""
    if {"energy", "free_energy"} & made.keys.keys() or "forces" in made.columns:
        return
    for name in sorted(made.left_out & fields.keys()):
        inner = fields[name] if isinstance(fields[name], dict) else {}
        if any(_LABEL.search(key) for key in (name, *inner)):
            raise RefusedError(
                f"'{name}' seems to hold the labels, but they are read only as 'energy', 'forces' "
                "and 'stress', from the entry, its 'data' or its 'outputs'"
            )


def structure_of(entry: dict[str, Any], options: StressOptions) -> Structure:
    made = _geometry(entry["structure"])
    places = [name for name in ("outputs", "output", "data") if isinstance(entry.get(name), dict)]
    fields = {
        name: _plain(value)
        for place in (*(entry[name] for name in places), entry)
        for name, value in place.items()
        if value is not None and name not in ("structure", "composition", *places)
    }
    for name in sorted(fields.keys() & {"num_atoms", "natoms", "nsites"}):
        made.check_count(name, fields[name])
    _take_energy(made, fields)
    for name in ("force", "forces"):
        if name in fields:
            made.columns["forces"] = numbers(fields.pop(name), name, np.shape(made.columns["pos"]))
    stress_name = "stress" if "stress" in fields else "virial_stress"
    stress = fields.pop(stress_name, None)
    for name, value in fields.items():
        if not name.startswith("@"):
            made.keep(name, value)
    if stress is not None:
        _take_stress(made, stress_name, stress, options)
    _check_nothing_is_lost(made, fields)
    return made
