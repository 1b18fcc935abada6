"""Chooses the knots of the radial tables from the error that they leave in forces."""

import itertools
from dataclasses import dataclass

import numpy as np

from mlip._library import atomic_number
from mlip.engine import Engine, Frame
from mlip.importer.draft import Draft
from mlip.importer.unpickle import RefusedError
from mlip.model import Array

# The aims for each precision. They leave room within 2e-4 and 1e-5 for frames that were not tried.
TOLERANCE = {"mixed": 4e-5, "double": 1e-6}
MOST_IN_DOUBLE = 5e-6  # where the finest table falls short of its aim
FORCE_FLOOR = 0.005  # eV/A; a smaller force is judged as if it were this large
SHORTEST = 0.5  # angstrom
FINEST, MOST = 8192, 4096  # intervals of the reference, and of a table that it can still judge
N_DISTANCES, N_CLUSTERS, N_ELEMENTS = 40, 16, 6


@dataclass
class Grid:
    spacing: str
    intervals: int
    error: float  # the largest in a probe's forces, relative to its largest force


def _probe_elements(draft: Draft) -> list[str]:
    """From the smallest atom to the largest, whose radial functions differ most."""
    symbols = draft.settings["elements"]
    sizes = draft.settings.get("covalent_radii", [atomic_number(s) for s in symbols])
    by_size = [symbols[i] for i in np.argsort(sizes)]
    spread = np.linspace(0, len(symbols) - 1, N_ELEMENTS).round().astype(int)
    common = [symbol for symbol in ("H", "O") if symbol in symbols]
    return list(dict.fromkeys(common + [by_size[i] for i in spread]))


def _probes(symbols: list[str], cutoff: float) -> tuple[list[Frame], list[Frame]]:
    """A scan of each pair, and rattled cubes of eight atoms."""
    random = np.random.default_rng(1)
    numbers = [atomic_number(symbol) for symbol in symbols]
    dimers = []
    for pair in itertools.combinations_with_replacement(numbers, 2):
        places = (np.arange(N_DISTANCES) + random.random(N_DISTANCES)) / N_DISTANCES
        dimers += [
            Frame(pair, [[0, 0, 0], [r, 0, 0]]) for r in SHORTEST * (cutoff / SHORTEST) ** places
        ]
    corners = np.array(list(itertools.product((0, 1), repeat=3)))
    cubes = [
        Frame(random.choice(numbers, 8), side * (corners + random.uniform(-0.15, 0.15, (8, 3))))
        for side in np.linspace(1.5, 3.2, N_CLUSTERS)
    ]
    return dimers, cubes


class _Judge:
    def __init__(self, draft: Draft) -> None:
        symbols = _probe_elements(draft)
        self.draft = draft.with_elements(symbols)
        self.draft.settings["zbl"] = False  # it is exact, and its size would hide the errors
        dimers, cubes = _probes(symbols, draft.settings["cutoff"])
        self.frames = dimers + cubes
        self.exact = self.forces("logarithmic", FINEST, "double")
        self.sizes = np.array([np.abs(forces).max() for forces in self.exact])
        # A dimer's force passes through zero, so its neighbours in the scan set the scale too.
        scans = self.sizes[: len(dimers)].reshape(-1, N_DISTANCES)
        padded = np.pad(scans, ((0, 0), (1, 1)))
        scans[:] = np.maximum(scans, np.maximum(padded[:, :-2], padded[:, 2:]))

    def forces(self, spacing: str, intervals: int, precision: str) -> list[Array]:
        model = self.draft.build(
            table_spacing=spacing, table_intervals=intervals, double_intervals=intervals
        )
        found = Engine(model, "cpu", precision).evaluate(self.frames)
        return [np.asarray(prediction.forces) for prediction in found]

    def grid(self, spacing: str, intervals: int, precision: str) -> Grid:
        pairs = zip(self.forces(spacing, intervals, precision), self.exact, strict=True)
        errors = np.array([np.abs(found - exact).max() for found, exact in pairs])
        sizes = np.maximum(self.sizes, FORCE_FLOOR)
        return Grid(spacing, intervals, float((errors / sizes).max()))


def _refined(judge: _Judge, spacing: str, intervals: int, precision: str) -> Grid:
    """The error of a spline's slope falls as the cube of the spacing, which guides the search. But
    the slope's rounding grows as the knots close in, so floats have a best grid."""
    grid, tolerance = judge.grid(spacing, intervals, precision), TOLERANCE[precision]
    while grid.error > tolerance and grid.intervals < MOST:
        growth = float(np.clip(1.05 * (grid.error / tolerance) ** (1 / 3), 1.15, 1.6))
        finer = judge.grid(spacing, min(int(grid.intervals * growth), MOST), precision)
        has_stalled = precision == "mixed" and finer.error > 0.8 * grid.error
        if has_stalled and judge.grid(spacing, grid.intervals, "double").error < grid.error / 3:
            break
        grid = finer
    return grid


def choose_grids(draft: Draft) -> tuple[Grid, Grid]:
    """For mixed and for double precision. Uniform knots are a little quicker to find."""
    judge = _Judge(draft)
    grids = [_refined(judge, spacing, 128, "mixed") for spacing in ("uniform", "logarithmic")]
    good = max(TOLERANCE["mixed"], 1.5 * min(grid.error for grid in grids))
    mixed = min(
        (grid for grid in grids if grid.error <= good),
        key=lambda grid: grid.intervals * (1 if grid.spacing == "uniform" else 1.2),
    )
    double = _refined(judge, mixed.spacing, mixed.intervals, "double")
    if double.error > MOST_IN_DOUBLE:
        raise RefusedError(
            f"the radial functions are too rough for a table: "
            f"{MOST} intervals leave a relative error of {double.error:.1e}"
        )
    return mixed, double
