"""The command line of mlip-convert."""

import argparse
import lzma
import pickle
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from mlip._console import new_parser, say
from mlip._library import MlipError
from mlip._output import check_output, text_output
from mlip.converter import entries, libraries, ocp
from mlip.converter.structure import Structure
from mlip.importer.unpickle import RefusedError

_DAMAGE = (
    pickle.UnpicklingError,
    EOFError,
    UnicodeError,
    RecursionError,
    lzma.LZMAError,
    zlib.error,
)
_SURPRISES = (AttributeError, LookupError, TypeError, ValueError, MemoryError, OverflowError)


def _stress_order(text: str) -> list[str]:
    order = ["".join(sorted(name.strip())) for name in text.lower().split(",")]
    if sorted(order) != sorted(entries.COMPONENTS):
        raise argparse.ArgumentTypeError("expected six components, such as xx,yy,zz,xy,yz,xz")
    return order


def _parser() -> argparse.ArgumentParser:
    parser = new_parser(
        "mlip-convert",
        "Turns DeePMD's folders, Open Catalyst's LMDB shards, pymatgen's JSON entries and whatever "
        "ASE reads into extended XYZ. Nothing in a pickle is run.",
    )
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="or a folder of DeePMD or of shards")
    add("--output", type=Path, required=True, metavar="FRAMES.xyz")
    add("--format", metavar="NAME", help="ASE's name of the format, where it cannot guess")
    add(
        "--elements",
        type=lambda text: [symbol.capitalize() for symbol in text.replace(",", " ").split()],
        metavar="O,H",
        help="of DeePMD's types, where there is no type_map.raw",
    )
    add(
        "--stress",
        choices=entries.STRESS_CONVENTIONS,
        help="of pymatgen's entries: vasp is kbar with compression positive, "
        "ase is eV/A^3 with tension positive",
    )
    add(
        "--stress-order",
        type=_stress_order,
        metavar="xx,yy,zz,yz,xz,xy",
        help="of a stress of six numbers in pymatgen's entries",
    )
    return parser


def _reader(
    path: Path, given: argparse.Namespace
) -> tuple[Iterator[tuple[str, Any]], Callable[[Any], Structure]]:
    """The source's rows with their places, and what makes a structure of each."""
    if (path / "type.raw").exists():
        return libraries.frames_of_deepmd(path, given.elements), libraries.structure_of_deepmd
    with path.open("rb") as stream:
        start = stream.read(32)
    if given.format is None and ocp.is_lmdb(start):
        return ocp.rows_of(path), ocp.structure_of
    if given.format is None and entries.is_json(path, start):
        stress = entries.StressOptions(given.stress, given.stress_order)
        return entries.entries_of(path, start), partial(entries.structure_of, options=stress)
    return libraries.frames_of_ase(path, given.format), libraries.structure_of_atoms


def _structures(path: Path, given: argparse.Namespace) -> Iterator[tuple[Structure, str]]:
    """Each with its text."""
    rows, read = _reader(path, given)
    for place, row in rows:
        try:
            structure = read(row)
            yield structure, structure.to_extxyz()
        except (RefusedError, MlipError) as cause:
            raise RefusedError(f"{place}: {cause}") from None
        except (*_DAMAGE, *_SURPRISES) as cause:
            raise RefusedError(
                f"{place}: damaged, or laid out in an unknown way: {cause!r}"
            ) from None


def _convert(path: Path, given: argparse.Namespace, write: Callable[[str], None]) -> None:
    count, left_out = 0, set()
    try:
        for structure, text in _structures(path, given):
            write(text)
            left_out |= structure.left_out
            count += 1
        if not count:
            raise RefusedError("the file holds no structures")
    except RefusedError as cause:
        raise RefusedError(f"{path}: {cause}") from None
    except _DAMAGE as cause:
        raise RefusedError(f"{path}: damaged: {cause}") from None
    note = f"; not kept: {', '.join(sorted(left_out))}" if left_out else ""
    say(f"{path}: {count} frames{note}")


def _sources_in(name: Path) -> list[Path]:
    found = name.is_dir() and (sorted(name.glob("*.lmdb")) or libraries.deepmd_systems(name))
    return found or [name]


def main(arguments: Sequence[str] | None = None) -> int:
    given = _parser().parse_args(arguments)
    paths = [path for name in given.files for path in _sources_in(name)]
    try:
        inside = [file for path in paths if path.is_dir() for file in path.rglob("*.[rn][ap][wy]")]
        check_output(given.output, paths + inside)
        with text_output(given.output) as write:
            for path in paths:
                _convert(path, given, write)
    except (RefusedError, MlipError) as cause:
        say(f"mlip-convert: error: {cause}")
        return 1
    except OSError as cause:
        say(f"mlip-convert: error: {cause.filename or given.output}: {cause.strerror or cause}")
        return 1
    return 0
