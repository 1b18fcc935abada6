"""Trains with no option but the time, and measures the test errors. Finished runs are kept."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from threading import Timer
from typing import Any, NamedTuple

import ase.io
from ours import Ours, on_cores
from rival import KEEP_MEMORY, CannotRunError, python_for

CORES = 2


class Task(NamedTuple):
    folder: str
    train: str
    test: str
    minutes: float
    metric: str  # "rmse" or "mae"
    published: str  # the best energy and force errors in print
    preset: str = "auto"


TASKS = (
    Task("mlearn-Cu", "train", "test", 10, "rmse", "0.5, 13.5 (MTP)"),
    Task("mlearn-Ni", "train", "test", 10, "rmse", "0.8, 26.9 (MTP)"),
    Task("mlearn-Si", "train", "test", 10, "rmse", "3.0, 88.1 (MTP)"),
    Task("rmd17-ethanol", "train", "test", 20, "mae", "0.04, 2.1 (MACE)"),
    Task("3bpa", "train_300K", "test_300K", 20, "rmse", "0.11, 8.8 (MACE)"),
    Task("3bpa", "train_300K", "test_600K", 20, "rmse", "0.36, 21.8 (MACE)"),
    Task("mlearn-Si", "train", "test", 30, "rmse", "9.6, 102.8 (M3GNet)", "m3gnet"),
)
PLOTTED = TASKS[0]
PLOTTED_MINUTES = (0.25, 0.5, 1, 2, PLOTTED.minutes)


class Result(NamedTuple):
    task: Task
    shape: dict[str, Any]
    cores: int  # of the run, which may be a kept one
    energy: float  # meV/atom
    force: float  # meV/angstrom


def frames_file(data: Path, folder: str, stem: str) -> Path:
    found = sorted((data / folder).glob(f"{stem}.xyz*"))
    if not found:
        raise SystemExit(f"{data / folder} has no {stem}.xyz, packed or not")
    return found[0].resolve()


def trained(ours: Ours, data: Path, runs: Path, task: Task) -> Path:
    """Gives the run's folder. The trainer never sees the test frames."""
    out = runs.resolve() / f"{task.folder}-{task.preset}-{task.minutes:g}m"
    if not (out / "summary.json").exists():
        print(f"training {out}", file=sys.stderr)
        options = ("--preset", task.preset, "--max-time", f"{task.minutes}m")
        ours.train(frames_file(data, task.folder, task.train), out, *options, cores=CORES)
    return out


def measure(ours: Ours, data: Path, runs: Path, task: Task) -> Result:
    test = frames_file(data, task.folder, task.test)
    out = trained(ours, data, runs, task)
    errors = ours.errors(out / "model.bin", test)
    energy, force = (errors[f"{label}_{task.metric}"] for label in ("energy", "force"))
    cores = json.loads((out / "summary.json").read_text())["threads"]
    return Result(task, ours.info(out / "model.bin"), cores, energy, force)


def _mace_options(shape: dict[str, Any]) -> list[str]:
    """Our model's size, in single precision. Small batches suit so short a run best."""
    settings = {
        "r_max": shape["cutoff"],
        "num_channels": shape["channels"],
        "max_L": shape["hidden_l"],
        "num_radial_basis": shape["radial_basis"],
        "radial_MLP": [shape["radial_width"]] * shape["radial_layers"],
        "E0s": "average",
        "default_dtype": "float32",
        "batch_size": 1,
        "valid_batch_size": 1,
        "eval_interval": 1,
        "device": "cpu",
        "name": "mace",
    }
    return ["--ema", *(f"--{key}={value}" for key, value in settings.items())]


def _with_reference_keys(source: Path, to: Path) -> Path:
    frames = list(ase.io.iread(source))
    for atoms in frames:
        atoms.info["REF_energy"] = atoms.get_potential_energy()
        atoms.arrays["REF_forces"] = atoms.get_forces()
        atoms.calc = None
    ase.io.write(to, frames)
    return to


def epoch_error(line: str) -> float | None:
    """The force RMSE in a line of mace-torch's log that ends an epoch."""
    found = re.search(r"Epoch \d+:.*RMSE_F=\s*([\d.]+)", line)
    return float(found[1]) if found else None


def _run_mace(command: list[Any], folder: Path, minutes: float) -> Iterator[tuple[float, float]]:
    start = time.monotonic()
    memory = [f"{name}={value}" for name, value in KEEP_MEMORY.items()]
    words = on_cores(CORES, ["env", "PYTHONUNBUFFERED=1", *memory, *command])
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(words, cwd=folder, stdout=subprocess.PIPE, stderr=log, text=True) as child,
    ):
        timer = Timer(60 * minutes, child.kill)
        timer.start()
        try:
            for line in child.stdout or ():
                if (error := epoch_error(line)) is not None:
                    yield (time.monotonic() - start) / 60, error
        finally:
            timer.cancel()
            child.kill()


def mace_curve(ours: Result, data: Path, runs: Path, environments: Path) -> list[list[float]]:
    """Minutes and force RMSE after each epoch. Its validation frames are the test set."""
    folder, task = runs.resolve() / "mace-torch", ours.task
    kept = folder / "curve.json"
    if not kept.exists():
        trainer = python_for("mace", environments).with_name("mace_run_train")
        folder.mkdir(parents=True, exist_ok=True)
        files = []
        for role, stem in (("train", task.train), ("valid", task.test)):
            source = frames_file(data, task.folder, stem)
            files.append(f"--{role}_file={_with_reference_keys(source, folder / f'{role}.xyz')}")
        curve = list(_run_mace([trainer, *files, *_mace_options(ours.shape)], folder, task.minutes))
        if not curve:
            raise CannotRunError(f"it finished no epoch; see {folder / 'log'}")
        kept.write_text(json.dumps(curve))
    return list(json.loads(kept.read_text()))
