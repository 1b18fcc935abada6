"""Training from Python."""

import csv
import json
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlip._library import MlipError
from mlip._programs import Progress, run_program, show
from mlip.model import AnyPath, Model

if TYPE_CHECKING:
    import ase

Frames = AnyPath | Sequence[AnyPath] | Sequence["ase.Atoms"]


@dataclass
class Run:
    folder: Path
    model: Model
    summary: dict[str, Any]  # of summary.json
    metrics: list[dict[str, float]]  # the rows of metrics.csv, without their empty cells


def _files(frames: Frames, scratch: Path) -> list[AnyPath]:
    if isinstance(frames, str | os.PathLike):
        return [frames]
    paths = [each for each in frames if isinstance(each, str | os.PathLike)]
    if paths and len(paths) == len(frames):
        return paths
    if paths or not frames:
        raise MlipError(f"{scratch.stem} needs either paths or Atoms")
    from mlip.converter.libraries import structure_of_atoms

    with scratch.open("w", encoding="utf-8") as stream:
        for number, atoms in enumerate(frames):
            calculator = getattr(atoms, "calc", None)
            if calculator and calculator.check_state(atoms):
                raise MlipError(
                    f"the results of {scratch.stem}[{number}] are not those of its atoms"
                )
            stream.write(structure_of_atoms(atoms).to_extxyz())
    return [scratch]


def _words(options: Mapping[str, Any], settings: Mapping[str, Any]) -> Iterator[object]:
    for name, value in options.items():
        if value is not None and value is not False:
            yield "--from" if name == "from_model" else f"--{name.replace('_', '-')}"
            yield from () if value is True else [value]
    for key, value in settings.items():
        is_text = isinstance(value, str | os.PathLike)
        yield from ("--set", f"{key}={value if is_text else json.dumps(value)}")


def train(
    train: Frames,
    out: AnyPath,
    *,
    valid: Frames | None = None,
    test: Frames | None = None,
    replay: Frames | None = None,
    config: AnyPath | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: Progress | None = show,
    **options: Any,
) -> Run:
    """Runs mlip-train. Frames are files, or Atoms with their labels.

    `options` are the command's, as in `max_time="10m"`, `resume=True` or `from_model=PATH`, and
    `settings` are its keys, as in `{"model.cutoff": 4}`. `progress` gets each line that it prints.
    """
    folder, words = Path(out), list(_words(options, settings or {}))
    with tempfile.TemporaryDirectory() as scratch:
        sets = {"train": train, "valid": valid, "test": test, "replay": replay}
        for name, frames in sets.items():
            if frames is not None:
                words += [f"--{name}", *_files(frames, Path(scratch, f"{name}.xyz"))]
        run_program(
            "mlip-train", *filter(None, [config]), "--out", folder, *words, progress=progress
        )
    if not (folder / "summary.json").exists():
        raise MlipError(f"{folder}: the run was interrupted; resume=True goes on with it")
    with (folder / "metrics.csv").open(newline="") as stream:
        metrics = [{k: float(v) for k, v in row.items() if v} for row in csv.DictReader(stream)]
    summary = json.loads((folder / "summary.json").read_bytes())
    return Run(folder, Model.load(folder / "model.bin"), summary, metrics)
