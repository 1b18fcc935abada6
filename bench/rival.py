"""A rival package, in an environment and a process of its own, since they cannot share either."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from ours import on_cores

HERE = Path(__file__).resolve().parent
# glibc otherwise returns each large tensor to the system, and faults it in again at the next call.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 36)}
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


class CannotRunError(Exception):
    """Says why a rival's row stays empty."""


def title_of(package: str) -> str:
    """Its name and version, which stand first in its requirements."""
    return (HERE / f"rivals/{package}.txt").read_text().split()[0].replace("==", " ")


def python_for(package: str, environments: Path) -> Path:
    home = environments.resolve() / package
    python = home / "bin/python"
    if not (home / "complete").exists():
        print(f"installing {title_of(package)} in {home}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        install = [str(python), "-m", "pip", "install", "-q", "-r", f"{HERE}/rivals/{package}.txt"]
        done = subprocess.run(install, capture_output=True, text=True, check=False)
        if done.returncode:
            raise CannotRunError(f"pip failed: {_last_line(done.stderr)}")
        (home / "complete").touch()
    return python


def _last_line(text: str) -> str:
    return re.sub(r"\s+", " ", text.strip().rpartition("\n")[2])


class Rival:
    """One model in one package."""

    def __init__(self, process: subprocess.Popen[str], log: Path) -> None:
        self._process, self._log = process, log
        first = self._answer()
        self.checkpoint = Path(first["checkpoint"])
        self.settings: list[str] = first["settings"]

    def _answer(self) -> Any:
        assert self._process.stdout
        line = self._process.stdout.readline()
        answer = json.loads(line) if line else {"error": _last_line(self._log.read_text())}
        if "error" in answer:
            raise CannotRunError(answer["error"])
        return answer

    def _ask(self, frame: Path, setting: str) -> Any:
        if self._process.poll() is None:
            request = json.dumps({"frame": str(frame), "setting": setting})
            print(request, file=self._process.stdin, flush=True)
        return self._answer()

    def forces(self, frame: Path, setting: str) -> np.typing.NDArray[np.float64]:
        return np.array(self._ask(frame, setting)["forces"])

    def us_per_atom(self, frame: Path, setting: str) -> float:
        answer = self._ask(frame, setting)
        return 1e6 * float(answer["seconds"]) / len(answer["forces"])


@contextmanager
def started(package: str, model: str, environments: Path, folder: Path) -> Iterator[Rival]:
    folder.mkdir()
    python = python_for(package, environments)
    command = [python, "-m", "rivals.serve", package, folder, model]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(
            on_cores(1, command),
            cwd=HERE,
            env=os.environ | KEEP_MEMORY | ONE_THREAD,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        ) as process,
    ):
        yield Rival(process, folder / "log")
