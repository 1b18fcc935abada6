"""An estimate for 1,000 ranks: one rank's measured step, plus messages on an assumed network."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

import systems
from ours import Ours

RANKS = 1000
LATENCY = 5e-6  # seconds
BANDWIDTH = 1e9  # bytes per second, for each rank
MESSAGES_PER_HALO = 6  # LAMMPS swaps with one neighbour after another, across each face
POSITION_BYTES, GRADIENT_BYTES = 24, 4


@dataclass
class Estimate:
    what: str
    preset: str
    atoms: int  # on each rank
    sent_bytes: float  # by each rank in a step
    messages: int
    step_seconds: float  # measured

    @property
    def network_seconds(self) -> float:
        return self.messages * LATENCY + self.sent_bytes / BANDWIDTH

    @property
    def efficiency(self) -> float:
        return self.step_seconds / (self.step_seconds + self.network_seconds)


def _dynamics(ours: Ours, preset: str, repeats: int) -> Estimate:
    """One periodic rank has the same ghosts as one among many."""
    atoms = systems.crystal(repeats)
    model, frame = ours.preset(preset), ours.frame(atoms)
    profile = ours.bench(model, frame, "--profile")["profile"]
    runs = [ours.lammps(model, frame) for _ in range(3)]
    return Estimate(
        "dynamics",
        preset,
        len(atoms),
        runs[0].ghosts * (profile["halo_bytes_per_ghost"] + POSITION_BYTES),
        MESSAGES_PER_HALO * (profile["halo_calls"] + 1),
        1e-6 * len(atoms) * statistics.median(run.us_per_atom for run in runs),
    )


def _training(ours: Ours, preset: str, repeats: int) -> Estimate:
    """Summing by halving and doubling sends the gradient twice. Two small sums go with it."""
    atoms = systems.crystal(repeats)
    frame = ours.frame(atoms)
    return Estimate(
        "training",
        preset,
        len(atoms),
        2 * GRADIENT_BYTES * ours.parameters(ours.preset(preset)),
        (2 + 2) * math.ceil(math.log2(RANKS)),
        1e-6 * len(atoms) * statistics.median(ours.training_time(preset, frame) for _ in range(3)),
    )


def estimate(ours: Ours) -> Iterator[Estimate]:
    for reckon, sizes in ((_dynamics, (3, 8)), (_training, (2, 4))):
        for preset in ("mace-32", "mace-128"):
            for repeats in sizes:
                yield reckon(ours, preset, repeats)
