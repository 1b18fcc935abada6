"""The C programs that the package carries."""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from mlip._library import MlipError

Progress = Callable[[str], None]


def show(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def run_program(name: str, *arguments: object, progress: Progress | None = None) -> None:
    """Gives each line of its progress to the callback, and raises its error as an MlipError."""
    words = [str(Path(__file__).with_name("bin") / name), *map(str, arguments)]
    lines = []
    with subprocess.Popen(
        words,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        env=os.environ | {"MLIP_ALONE": "1"},
    ) as process:
        try:
            for line in process.stderr or ():
                lines.append(line.rstrip("\n"))
                if progress:
                    progress(lines[-1])
        except BaseException:
            process.terminate()  # the trainer saves a checkpoint first
            process.communicate()
            raise
    if process.returncode:
        errors = [line.partition("error: ")[2] for line in lines if "error: " in line]
        raise MlipError(errors[-1] if errors else f"{name} ended with status {process.returncode}")
