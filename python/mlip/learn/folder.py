"""A run's folder. Whenever the run is killed, it holds every label that was finished."""

import fcntl
import io
import json
import os
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import ase
import ase.io

from mlip._console import VERSION
from mlip._library import MlipError
from mlip._output import text_output


@dataclass
class State:
    """learn.json. `job` has what may not change, and `conditions` what may."""

    job: dict[str, str]
    made_by: str = f"mlip-learn {VERSION}"
    conditions: list[list[float]] = field(default_factory=list)
    converged: bool = False
    n_trained_on: int = 0  # of the labels
    is_polishing: bool = False  # the next or last training is a long one
    rounds: list[dict[str, Any]] = field(default_factory=list)


def _text_of(frames: Sequence[ase.Atoms]) -> str:
    ase.io.write(stream := io.StringIO(), frames, format="extxyz")
    return stream.getvalue()


def _whole_frames(path: Path) -> list[ase.Atoms]:
    """Cuts off a last frame that a kill has left half written."""
    lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
    end = 0
    while end < len(lines) and lines[end].endswith(b"\n"):
        if not lines[end].strip().isdigit():
            raise MlipError(f"{path}:{end + 1}: expected a frame's count of atoms")
        size = int(lines[end]) + 2
        if end + size > len(lines) or not lines[end + size - 1].endswith(b"\n"):
            break
        end += size
    if len(lines) - end > 0 and any(line.strip().isdigit() for line in lines[end + 1 :]):
        raise MlipError(f"{path}:{end + 1}: this frame has fewer atoms than its count")
    if end < len(lines):
        os.truncate(path, sum(map(len, lines[:end])))
    return list(ase.io.iread(str(path), ":", "extxyz", do_not_split_by_at_sign=True)) if end else []


def _append(path: Path, atoms: ase.Atoms) -> None:
    with path.open("a", encoding="utf-8") as stream:
        stream.write(_text_of([atoms]))
        stream.flush()
        os.fsync(stream.fileno())


class Folder:
    """Each frame has its `label_number`, by which the queue knows what is done."""

    def __init__(self, path: Path, job: dict[str, str], resumes: bool) -> None:
        self.path, self.model, self.scratch = path, path / "model.bin", path / "scratch"
        path.mkdir(parents=True, exist_ok=True)
        self._lock = os.open(path, os.O_RDONLY)
        try:
            self.state = self._claim(job, resumes)
            self.labelled = _whole_frames(path / "frames.xyz")
            self.failed = _whole_frames(path / "failed.xyz")
            self._queue = _whole_frames(path / "queue.xyz")
        except BaseException:
            self.close()
            raise
        self.save()

    def close(self) -> None:
        os.close(self._lock)

    def _claim(self, job: dict[str, str], resumes: bool) -> State:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise MlipError(f"{self.path}: another mlip-learn is running there") from None
        if all(re.fullmatch(r"\.?learn\.json\.tmp\d+", name) for name in os.listdir(self.path)):
            return State(job)
        try:
            state = State(**json.loads((self.path / "learn.json").read_bytes()))
        except (FileNotFoundError, TypeError, ValueError):
            cause = "it holds files that are no run of mlip-learn; give --out a new or empty folder"
            raise MlipError(f"{self.path}: {cause}") from None
        if not resumes:
            raise MlipError(f"{self.path}: it holds a run; add --resume, or choose another folder")
        for key, value in job.items():
            if state.job.get(key) != value:
                raise MlipError(f"{self.path}: its run had another {key}, and labels must not mix")
        return state

    def save(self) -> None:
        with text_output(self.path / "learn.json") as write:
            write(json.dumps(asdict(self.state), indent=2) + "\n")

    def waiting(self) -> list[ase.Atoms]:
        done = {atoms.info.get("label_number") for atoms in self.labelled + self.failed}
        return [atoms for atoms in self._queue if atoms.info["label_number"] not in done]

    def enqueue(self, frames: Sequence[ase.Atoms]) -> None:
        known = self.labelled + self.failed + self._queue
        first = 1 + max((atoms.info.get("label_number", 0) for atoms in known), default=0)
        for number, atoms in enumerate(frames, first):
            atoms.info["label_number"] = number
        with text_output(self.path / "queue.xyz") as write:
            write(_text_of(frames))
        self._queue = _whole_frames(self.path / "queue.xyz")  # as a resumed run would see them

    def add_label(self, atoms: ase.Atoms) -> None:
        _append(self.path / "frames.xyz", atoms)
        self.labelled.append(atoms)

    def add_failure(self, atoms: ase.Atoms, cause: str) -> None:
        atoms.info["failure"] = re.sub(r"[^\w .,:()/+-]+", " ", cause, flags=re.ASCII)[:300]
        _append(self.path / "failed.xyz", atoms)
        self.failed.append(atoms)
