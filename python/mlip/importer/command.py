"""The command line, and which converter a file goes to."""

import argparse
import hashlib
import json
import pickle
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mlip._console import VERSION, new_parser, say
from mlip._library import MlipError
from mlip._output import check_output
from mlip.importer import m3gnet, mace, nequip, nequix, painn, sevennet
from mlip.importer.checkpoint import package_notes, read_archive
from mlip.importer.draft import Draft
from mlip.importer.grid import choose_grids
from mlip.importer.units import ANGSTROMS, ELECTRON_VOLTS, energy_unit_of
from mlip.importer.unpickle import Record, RefusedError

_DAMAGE = (
    pickle.UnpicklingError,
    EOFError,
    zipfile.BadZipFile,
    zlib.error,
    RecursionError,
    MemoryError,
    OverflowError,
    NotImplementedError,
)
_SURPRISES = (LookupError, TypeError, ValueError, AttributeError)


def _package_of(path: Path, contents: Any) -> str:
    origin = contents.origin.partition(".")[0] if isinstance(contents, Record) else ""
    if isinstance(contents, nequix.Stored):
        return "nequix"
    keys = contents.keys() if isinstance(contents, dict) else set()
    if origin in ("mace", "schnetpack"):
        return origin
    if origin == "torch" and contents.get("sole_model"):
        return "nequip"
    if keys >= {"state_dict", "hyper_parameters"} and "info_dict" in contents["hyper_parameters"]:
        return "nequip"
    if keys >= {"model_state_dict", "config"}:
        return "SevenNet"
    if keys and path.with_name("model.json").exists():
        return "matgl"
    if keys >= {"model", "optimizer"}:
        raise RefusedError(
            "this training checkpoint lacks the model's shape; import the run's .model file"
        )
    raise RefusedError("not a model of mace-torch, nequip, Nequix, SevenNet, schnetpack or matgl")


def _convert(path: Path, data: bytes, given: argparse.Namespace) -> Draft:
    contents: Any = nequix.read(data) if data.startswith(b'{"') else read_archive(data)
    package, named = _package_of(path, contents), given.as_version
    angstroms = ANGSTROMS[given.length_unit]
    if given.head is not None and package not in ("mace", "SevenNet"):
        raise RefusedError("--head is given, but only MACE's and SevenNet's models have heads")
    if named is not None and package == "mace":
        raise RefusedError("--as-version is given, but MACE's models show their own conventions")
    if angstroms != 1 and package not in ("nequip", "schnetpack"):
        raise RefusedError(f"--length-unit is given, but {package} works in angstrom")
    if package == "mace":
        return mace.convert(contents, given.head)
    if package == "schnetpack":
        return painn.convert(contents, named, angstroms)
    if package == "SevenNet":
        return sevennet.convert(contents, named, given.head)
    if package == "nequix":
        return nequix.convert(contents, named)
    if package == "matgl":
        potential = json.loads(path.with_name("model.json").read_bytes())
        return m3gnet.convert(potential, contents, named)
    if isinstance(contents, Record):
        return nequip.convert_package(contents["sole_model"], package_notes(data), named, angstroms)
    return nequip.convert_checkpoint(contents, named, angstroms)


def _read_checkpoint(path: Path, data: bytes, given: argparse.Namespace) -> Draft:
    try:
        return _convert(path, data, given)
    except _DAMAGE as cause:
        raise RefusedError(f"the file is damaged: {cause}") from cause
    except _SURPRISES as cause:
        reason = f"the file is damaged, or laid out in an unknown way: {cause!r}"
        raise RefusedError(reason) from cause


def _parser() -> argparse.ArgumentParser:
    parser = new_parser(
        "mlip-import",
        "Converts a model of mace-torch, nequip, Nequix, SevenNet, schnetpack or matgl. "
        "Nothing in the checkpoint is run.",
    )
    add = parser.add_argument
    add("checkpoint", type=Path, help="the file, or the folder of a matgl potential")
    add("--output", type=Path, required=True, metavar="MODEL", help="the file to write")
    add("--elements", metavar="Si,O", help="keep only these")
    add("--head", metavar="NAME", help="which of a MACE's heads, or of a SevenNet's tasks")
    add(
        "--energy-unit",
        choices=ELECTRON_VOLTS,
        help="that it was trained in; schnetpack's models need it",
    )
    add(
        "--length-unit",
        choices=ANGSTROMS,
        default="angstrom",
        help="that a model of nequip or schnetpack was trained in (default: angstrom)",
    )
    add(
        "--as-version",
        metavar="X.Y.Z",
        help="read the file as this release of its package does, whatever it records",
    )
    return parser


def _import(given: argparse.Namespace) -> None:
    path = given.checkpoint / "state.pt" if given.checkpoint.is_dir() else given.checkpoint
    check_output(given.output, [path, path.with_name("model.json")], "mlip-import")
    data = path.read_bytes()
    draft = _read_checkpoint(path, data, given)
    unit = given.energy_unit or energy_unit_of(draft)
    version = draft.version
    if not given.energy_unit and not draft.energy_unit:
        say("note: the file records no unit of energy, so eV is assumed; see --energy-unit")
    draft = draft.in_unit(ELECTRON_VOLTS[unit])
    if given.elements is not None:
        symbols = given.elements.replace(",", " ").split()
        draft = draft.with_elements([symbol.capitalize() for symbol in symbols])
    elif version.package == "schnetpack":
        say(
            "note: schnetpack does not record which elements were trained; "
            "name them with --elements"
        )

    mixed, double = choose_grids(draft)
    model = draft.build(
        table_spacing=mixed.spacing,
        table_intervals=mixed.intervals,
        double_intervals=double.intervals,
    )
    provenance = {
        "made_by": f"mlip-import {VERSION}",
        "imported_from": given.checkpoint.resolve().name.encode(errors="replace").decode(),
        "imported_sha256": hashlib.sha256(data).hexdigest(),
        "trained_with": version.package,
        "recorded_version": version.recorded,
        "read_as_version": version.read_as,
        "trained_in_units": f"{unit}, {given.length_unit}",
        "head": draft.head,
        "table_errors": [float(f"{grid.error:.2g}") for grid in (mixed, double)],
        "licence": "that of the checkpoint",
    }
    model.save(given.output, {key: value for key, value in provenance.items() if value})
    say(
        f"wrote {given.output}: {model.description['architecture']}, "
        f"{len(draft.settings['elements'])} elements, "
        f"tables within {mixed.error:.0e} of the forces in mixed precision "
        f"and {double.error:.0e} in double"
    )


def main(arguments: Sequence[str] | None = None) -> int:
    given = _parser().parse_args(arguments)
    try:
        _import(given)
    except (RefusedError, MlipError) as cause:
        say(f"mlip-import: error: {given.checkpoint}: {cause}")
        return 1
    except OSError as cause:
        say(f"mlip-import: error: {cause.filename}: {cause.strerror}")
        return 1
    return 0
