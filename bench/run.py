"""Measures mlip, and rewrites the tables and the plots of docs/performance.md."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import accuracy
import beyond
import contests
import cost
import limits
import recoil
import report
import scaling
import systems
from ours import Ours
from rival import CannotRunError, started, title_of

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mlip"


def _frames(ours: Ours) -> dict[str, Path]:
    atoms = {
        "crystal": systems.crystal(3),
        "liquid": systems.liquid(),
        "alloy": systems.alloy((3, 3, 4)),
        contests.TRAINING: systems.crystal(4),
    }
    return {name: ours.frame(atoms[name], name) for name in atoms}


def _universal(ours: Ours, options: argparse.Namespace) -> str:
    where = options.environments, options.packages
    return report.contest_table(
        list(contests.hold(ours, _frames(ours), *where, contests.UNIVERSAL))
    )


def _rivals(ours: Ours, options: argparse.Namespace) -> str:
    rows = list(contests.hold(ours, _frames(ours), options.environments, options.packages))
    report.plot(rows, options.page.with_name("speed.svg"))
    return report.contest_table(rows)


def _limits(ours: Ours, options: argparse.Namespace) -> str:
    agnesi = None
    try:
        with started("mace", "agnesi", options.environments, ours.folder / "agnesi") as maker:
            agnesi = ours.imported(maker.checkpoint)
    except CannotRunError as cause:
        print(f"the rows of agnesi are left out, for want of mace-torch: {cause}", file=sys.stderr)
    return report.limit_table(list(limits.measure(ours, agnesi)))


def _scaling(ours: Ours, _: argparse.Namespace) -> str:
    return report.estimate_table(list(scaling.estimate(ours)))


def _accuracy(ours: Ours, options: argparse.Namespace) -> str:
    data, runs, plotted = options.data, options.runs, accuracy.PLOTTED
    results = [accuracy.measure(ours, data, runs, task) for task in accuracy.TASKS]
    tasks = (plotted._replace(minutes=minutes) for minutes in accuracy.PLOTTED_MINUTES)
    points = [accuracy.measure(ours, data, runs, task) for task in tasks]
    curves = {"mlip, a whole run for each point": [[p.task.minutes, p.force] for p in points]}
    try:
        curve = accuracy.mace_curve(points[-1], data, runs, options.environments)
        curves[f"{title_of('mace')}, after each epoch"] = curve
    except CannotRunError as cause:
        print(f"the plot lacks mace-torch: {cause}", file=sys.stderr)
    title = f"{plotted.folder} on {accuracy.CORES} CPU cores"
    report.plot_learning(title, curves, options.page.with_name("accuracy.svg"))
    return report.accuracy_table(results)


def _beyond(ours: Ours, options: argparse.Namespace) -> str:
    rows = []
    for element in beyond.ELEMENTS:
        name = f"{element.symbol}.bin"
        rows.append(beyond.measure(ours, ROOT / "potentials" / name, element, f"`{name}`"))
        task = accuracy.PLOTTED._replace(folder=f"mlearn-{element.symbol}", minutes=1)
        model = accuracy.trained(ours, options.data, options.runs, task) / "model.bin"
        rows.append(beyond.measure(ours, model, element, f"{element.symbol}, one minute"))
    return report.beyond_table(rows)


def _cost(ours: Ours, options: argparse.Namespace) -> str:
    points = list(cost.measure(ours, options.data, options.runs, options.environments / "lammps"))
    report.plot_cost(points, options.page.with_name("cost.svg"))
    return report.cost_table(points)


def _recoil(ours: Ours, _: argparse.Namespace) -> str:
    return report.recoil_table(recoil.compare(ours, ROOT / "potentials/Cu.bin"))


TIMINGS = {"rivals": _rivals, "limits": _limits, "scaling": _scaling}
TABLES = TIMINGS | {"accuracy": _accuracy, "beyond": _beyond, "recoil": _recoil, "cost": _cost}
TABLES |= {"universal": _universal}


def _options() -> argparse.Namespace:
    packages = sorted({package for package, _, _ in (*contests.CONTESTS, *contests.UNIVERSAL)})
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--tables", nargs="+", choices=TABLES, default=list(TIMINGS), help="default: the timings")
    add("--data", type=Path, help="for the fits: a folder with one folder for each set")
    add("--runs", type=Path, default=ROOT / "build/accuracy", help="where its runs are kept")
    add("--packages", nargs="+", choices=packages, default=packages, help="the rivals to time")
    add("--build", type=Path, default=ROOT / "build", help="with the plugin and bin/lmp")
    add("--page", type=Path, default=ROOT / "docs/performance.md", help="or a copy of it")
    add("--environments", type=Path, default=CACHE / "rivals", help="where rivals are installed")
    options = parser.parse_args()
    if {"accuracy", "beyond", "cost"} & set(options.tables) and not options.data:
        parser.error("the tables 'accuracy', 'beyond' and 'cost' need --data")
    for program in ("mlip", "mlip-train", "lmp"):
        if not (options.build / "bin" / program).exists():
            parser.error(f"{options.build} has no bin/{program}; run examples/quickstart.sh first")
    for name in options.tables:
        if not report.has_place(options.page, name):
            parser.error(f"{options.page} has no place for the table '{name}'")
    return options


def main() -> None:
    options = _options()
    with tempfile.TemporaryDirectory() as folder:
        for name in dict.fromkeys(options.tables):
            table = TABLES[name](Ours(options.build, Path(folder)), options)
            print(table, flush=True)
            report.put_table(options.page, name, table)


if __name__ == "__main__":
    main()
