"""mlip against each rival, with the rival's own weights."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from ours import Ours
from rival import CannotRunError, Rival, started, title_of
from timing import in_turns

from mlip.model import Array

SYSTEMS = ("crystal", "liquid", "alloy")
TRAINING = "training"
# The package, the model, and what is timed.
CONTESTS = (
    ("symmetrix", "mace-128", SYSTEMS),
    ("symmetrix", "agnesi", SYSTEMS),
    ("mace", "mace-32", ("crystal", TRAINING)),
    ("mace", "mace-128", (*SYSTEMS, TRAINING)),
    ("nequip", "nequip", SYSTEMS),
    ("schnetpack", "painn", SYSTEMS),
    ("matgl", "m3gnet", SYSTEMS),
)
UNIVERSAL = (
    ("nequix", "nequix-mp-1", ("crystal", "alloy")),
    ("sevennet", "MF-0", ("crystal", "alloy")),
    ("sevennet", "MF-ompa", ("crystal",)),
    ("mace", "MH-1", ("crystal",)),
)
# Of the largest force. Both sides round to floats, and some of the rivals have tables too.
AGREEMENT = 1e-3


@dataclass
class Contest:
    """Times are in microseconds per atom, and None if the rival could not be run."""

    rival: str
    model: str
    system: str
    ours: float | None = None
    theirs: float | None = None
    notes: list[str] = field(default_factory=list)  # the fastest setting, then the others
    difference: float | None = None  # in the forces

    @property
    def ratio(self) -> float | None:
        return self.theirs / self.ours if self.ours and self.theirs else None


def _checked_settings(row: Contest, forces: Array, rival: Rival, frame: Path) -> list[str]:
    """Those that can be run, once their forces are seen to agree with ours."""
    differences = {}
    for setting in rival.settings:
        try:
            expected = rival.forces(frame, setting)
            differences[setting] = float(np.abs(forces - expected).max() / np.abs(expected).max())
        except CannotRunError as cause:
            row.notes.append(f"{setting} fails: {cause}")
    if not all(difference < AGREEMENT for difference in differences.values()):
        raise SystemExit(f"{row.rival}, {row.model}, {row.system}: forces differ by {differences}")
    row.difference = max(differences.values(), default=None)
    return list(differences)


def _time_forces(row: Contest, ours: Ours, model: Path, rival: Rival, frame: Path) -> None:
    settings = _checked_settings(row, ours.forces(model, frame), rival, frame)
    if not settings:
        return
    row.ours, *times = in_turns(
        partial(ours.force_time, model, frame),
        *(partial(rival.us_per_atom, frame, setting) for setting in settings),
        rounds=3,
    )
    (row.theirs, best), *others = sorted(zip(times, settings, strict=True))
    row.notes[:0] = [best, *(f"{setting}: {time:,.0f}" for time, setting in others)]


def _fill(rows: list[Contest], ours: Ours, rival: Rival, frames: dict[str, Path]) -> None:
    model = ours.imported(rival.checkpoint)
    for row in rows:
        frame = frames[row.system]
        if row.system == TRAINING:
            row.ours, row.theirs = in_turns(
                partial(ours.training_time, row.model, frame),
                partial(rival.us_per_atom, frame, TRAINING),
                rounds=3,
            )
        else:
            _time_forces(row, ours, model, rival, frame)


def hold(
    ours: Ours,
    frames: dict[str, Path],
    environments: Path,
    packages: list[str],
    contests: Sequence[tuple[str, str, Sequence[str]]] = CONTESTS,
) -> Iterator[Contest]:
    for package, model, systems in contests:
        if package not in packages:
            continue
        print(f"{title_of(package)}, {model}", file=sys.stderr)
        rows = [Contest(title_of(package), model, system) for system in systems]
        try:
            with started(package, model, environments, ours.folder / f"{package}-{model}") as rival:
                _fill(rows, ours, rival, frames)
        except CannotRunError as cause:
            for row in rows:
                row.notes += [] if row.theirs else [f"not run: {cause}"]
        yield from rows
