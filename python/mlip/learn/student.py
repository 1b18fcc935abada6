"""The student: its shape, its training and its choice of frames."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ase
import ase.io
import numpy as np

from mlip._console import VERSION, say
from mlip._programs import run_program
from mlip._structures import is_bulk
from mlip.batches import Predictor
from mlip.check.findings import FAR
from mlip.learn.folder import Folder
from mlip.training import train

NEIGHBOURS = 45  # within the cutoff, which takes in the third shell of most metals
VALID_STRIDE = 12  # the same frames validate in every round, so that none of them is ever learnt
# Vectors between the layers serve many elements, and leave it ten times as fast as a teacher.
SHAPE = {
    "hidden_l": 1,
    "radial_basis": 6,
    "radial_width": 32,
    "radial_layers": 2,
    "envelope_after": True,
}


def cutoff_for(structures: Sequence[ase.Atoms]) -> float:
    volumes = [atoms.get_volume() / len(atoms) for atoms in structures if is_bulk(atoms)]
    reach = np.cbrt(NEIGHBOURS * max(volumes, default=0) * 3 / (4 * np.pi))
    return round(float(np.clip(reach, 5, 7)), 1)


def _largest_force(atoms: ase.Atoms) -> float:
    return float(np.abs(atoms.calc.results["forces"]).max())


def _splits(frames: Sequence[ase.Atoms]) -> tuple[list[ase.Atoms], list[ase.Atoms]]:
    """An early student can crash atoms together, and such a frame would rule the loss. A frame
    that was far outside may be the only one of its kind, so it is never set aside."""
    limit = max(30, 8 * np.median([_largest_force(atoms) for atoms in frames]))
    learnt: list[ase.Atoms] = []
    valid: list[ase.Atoms] = []
    for k, atoms in enumerate(frames):
        if _largest_force(atoms) <= limit:
            is_ordinary = len(atoms) > 1 and atoms.info.get("grade", 0) <= FAR
            validates = is_ordinary and k % VALID_STRIDE == VALID_STRIDE // 2
            (valid if validates else learnt).append(atoms)
    return learnt, valid


@dataclass
class Student:
    folder: Folder
    cutoff: float
    source: str  # of the labels
    settings: dict[str, str]  # the user's, for the trainer
    device: str
    threads: int

    def _settings(self, is_new: bool) -> dict[str, Any]:
        shape = {f"model.{key}": value for key, value in (SHAPE | {"cutoff": self.cutoff}).items()}
        chosen: dict[str, Any] = shape | {"data.cache": "none", "data.fit_pressure_offset": False}
        chosen |= self.settings
        return {k: v for k, v in chosen.items() if is_new or not k.startswith("model.")}

    def train(self, epochs: int, seconds: float) -> float | None:
        """From the last student on. Returns the validation force RMSE, in meV/angstrom."""
        frames, valid = _splits(self.folder.labelled)
        is_new = not self.folder.model.exists()
        self.folder.scratch.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder.scratch) as scratch:
            run = train(
                frames,
                Path(scratch, "run"),
                valid=valid or None,
                settings=self._settings(is_new),
                progress=_pass_on_warnings,
                preset="mace-32" if is_new else None,
                from_model=None if is_new else self.folder.model,
                epochs=epochs,
                max_time=f"{seconds:.0f}s",
                seed=1 + len(self.folder.state.rounds),
                device=self.device,
                threads=self.threads,
            )
        is_model_labelled = "model_labelled" in frames[0].info
        labels = f"{'model-labelled ' * is_model_labelled}by {self.source}"
        run.model.save(self.folder.model, {"made_by": f"mlip-learn {VERSION}", "labels": labels})
        error: float | None = (run.summary.get("valid") or {}).get("force_rmse")
        return error

    def error_on(self, frames: Sequence[ase.Atoms]) -> float:
        """The force RMSE, in meV/angstrom."""
        found = Predictor(self.folder.model, device=self.device, threads=self.threads).predict(
            frames
        )
        errors = [a.calc.results["forces"] - r.forces for a, r in zip(frames, found, strict=True)]
        return float(1000 * np.sqrt(np.mean(np.concatenate(errors) ** 2)))

    def select(self, candidates: Sequence[ase.Atoms], count: int) -> list[ase.Atoms]:
        """By grade and variety, as `mlip select` does."""
        if count >= len(candidates) or count == 0:
            return list(candidates[:count])
        with tempfile.TemporaryDirectory() as scratch:
            offered, picked = Path(scratch, "offered.xyz"), Path(scratch, "picked.xyz")
            numbered = [atoms.copy() for atoms in candidates]
            for number, atoms in enumerate(numbered):
                atoms.info = {"number": number}
            ase.io.write(offered, numbered)
            how = ("--count", count, "--device", self.device, "--threads", self.threads)
            model = self.folder.model.resolve()
            run_program("mlip", "select", offered, "--models", model, "--output", picked, *how)
            return [candidates[atoms.info["number"]] for atoms in ase.io.iread(picked)]


def _pass_on_warnings(line: str) -> None:
    if line.startswith("warning"):
        say(f"  the trainer's {line}")
