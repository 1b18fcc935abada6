"""Writes the tables into docs/performance.md, and the plots beside it."""

import re
from collections.abc import Iterable
from pathlib import Path

import matplotlib
from accuracy import Result
from beyond import Findings
from contests import TRAINING, Contest
from cost import Point
from limits import Limit
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from recoil import Recoil
from scaling import Estimate


def _table(head: str, rows: Iterable[tuple[str, ...]]) -> str:
    lines = (" | ".join(cell.replace("|", r"\|") for cell in row) for row in rows)
    rule = "|---" * (head.count("|") + 1)
    return f"| {head} |\n{rule}|\n" + "".join(f"| {line} |\n" for line in lines)


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def contest_table(contests: list[Contest]) -> str:
    def cells(c: Contest) -> tuple[str, ...]:
        times = map(_number, (c.ours, c.theirs, c.ratio))
        difference = "" if c.difference is None else f"{c.difference:.0e}"
        return c.rival, f"`{c.model}`", c.system, *times, "; ".join(c.notes), difference

    head = "Package | Model | System | mlip, µs | Package, µs | Ratio | Settings | Difference"
    return _table(head, map(cells, contests))


def limit_table(limits: list[Limit]) -> str:
    rows = ((row.what, row.measured, _number(row.figure)) for row in limits)
    return _table("Comparison | Measurements | Result", rows)


def estimate_table(estimates: list[Estimate]) -> str:
    def cells(e: Estimate) -> tuple[str, ...]:
        step = _number(1e3 * e.step_seconds)
        network = _number(e.sent_bytes / 1e3), str(e.messages), _number(1e3 * e.network_seconds)
        return e.what, f"`{e.preset}`", f"{e.atoms:,}", step, *network, f"{e.efficiency:.0%}"

    head = (
        "Task | Model | Atoms on a rank | Step, ms | Sent, kB | Messages | Network, ms | Efficiency"
    )
    return _table(head, map(cells, estimates))


def accuracy_table(results: list[Result]) -> str:
    def cells(r: Result) -> tuple[str, ...]:
        task, shape = r.task, r.shape
        model = f"`{task.preset}`"
        if task.preset == "auto":
            model += ": {layers} layers, {channels} channels, l up to {hidden_l}".format(**shape)
        errors = task.metric.upper(), _number(r.energy), _number(r.force)
        run = f"{task.folder}, `{task.test}`", f"{task.minutes:g}", str(r.cores), model
        return *run, *errors, task.published

    head = "Data | Minutes | Cores | Preset | Error | Energy, meV/atom | Force, meV/Å"
    return _table(f"{head} | Best published", map(cells, results))


def beyond_table(findings: list[Findings]) -> str:
    def cells(f: Findings) -> tuple[str, ...]:
        cohesion = f"{f.cohesion:.2f} ({f.element.cohesion})"
        holes = (
            f"{round(e, 2) + 0:.2f}" for e in (f.lowest_lattice, f.lowest_cell, f.largest_fall)
        )
        density = f"{f.density:.2f} ({f.element.density})"
        return f.title, cohesion, *holes, _number(f.pressure), f"{f.dimer:.2f}", density

    head = "Potential | Cohesion, eV | Lowest lattice | Lowest cell | Largest fall | Pressure, GPa"
    return _table(f"{head} | Dimer / ZBL | Liquid, g/cm³", map(cells, findings))


def recoil_table(recoils: list[Recoil]) -> str:
    rows = ((r.title, _number(r.mean_range), f"{r.energy_error:.2%}") for r in recoils)
    return _table("Potential | Mean range, Å | Largest error of the energy", rows)


def cost_table(points: list[Point]) -> str:
    def cells(p: Point) -> tuple[str, ...]:
        better = ", ".join(other.entry.name for other in points if other.beats(p))
        return p.element, p.entry.name, _number(p.force), _number(p.us_per_atom), better

    head = "Data | Potential | Force RMSE, meV/Å | µs per atom | Both cheaper and more accurate"
    return _table(head, map(cells, points))


def _markers(name: str) -> tuple[str, str]:
    return f"<!-- bench/run.py {name} -->\n", "<!-- end -->\n"


def has_place(page: Path, name: str) -> bool:
    return page.is_file() and _markers(name)[0] in page.read_text()


def put_table(page: Path, name: str, table: str) -> None:
    begin, end = _markers(name)
    place = re.compile(f"{re.escape(begin)}.*?{re.escape(end)}", re.DOTALL)
    draft = page.with_suffix(".partial")
    draft.write_text(place.sub(lambda _: f"{begin}\n{table}\n{end}", page.read_text()))
    draft.replace(page)


def plot(contests: list[Contest], path: Path) -> None:
    """A bar for each package, model and task. It shows the lowest ratio among the systems."""
    ratios: dict[str, list[float]] = {}
    for c in contests:
        task = "training" if c.system == TRAINING else "forces"
        model = c.model.replace("agnesi", "MPA-0 shape")
        if c.ratio:
            ratios.setdefault(f"{model} {task}, against {c.rival.split()[0]}", []).append(c.ratio)
    lowest = {label: min(values) for label, values in ratios.items()}
    figure = Figure(figsize=(7.5, 0.7 + 0.22 * len(lowest)), layout="constrained")
    figure.suptitle("How many times faster mlip is, with the same model on one CPU core")
    axes = figure.subplots()
    bars = axes.barh(list(lowest), list(lowest.values()))
    axes.bar_label(bars, fmt="%.1f\N{MULTIPLICATION SIGN}", padding=3)
    axes.set(xlabel="the package's time over mlip's (lowest of the systems timed)", xmargin=0.1)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    _save(figure, path)


def plot_cost(points: list[Point], path: Path) -> None:
    elements = list(dict.fromkeys(p.element for p in points))
    figure = Figure(figsize=(7.5, 3.4), layout="constrained")
    figure.suptitle("Error against cost, in LAMMPS on one CPU core")
    for axes, element in zip(
        figure.subplots(1, len(elements), squeeze=False)[0], elements, strict=True
    ):
        for family in dict.fromkeys(p.entry.family for p in points):
            own = [p for p in points if (p.element, p.entry.family) == (element, family)]
            axes.loglog(
                [p.us_per_atom for p in own], [p.force for p in own], marker="o", label=family
            )
        axes.set(title=element, xlabel="µs per atom and step", ylabel="test force RMSE, meV/Å")
        _label_plainly(axes)
    figure.axes[0].legend(frameon=False)
    _save(figure, path)


def plot_learning(title: str, curves: dict[str, list[list[float]]], path: Path) -> None:
    """Each curve has pairs of minutes and force RMSE."""
    figure = Figure(figsize=(7.5, 3.6), layout="constrained")
    figure.suptitle(title)
    axes = figure.subplots()
    for label, curve in curves.items():
        axes.loglog(*zip(*curve, strict=True), marker="o", label=label)
    _label_plainly(axes)
    axes.set(xlabel="minutes of training", ylabel="test force RMSE, meV/Å")
    axes.legend(frameon=False)
    _save(figure, path)


def _label_plainly(axes: Axes) -> None:
    """Both of its axes are logarithmic."""
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")
    axes.spines[["top", "right"]].set_visible(False)


def _save(figure: Figure, path: Path) -> None:
    draft = path.with_suffix(".partial")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "mlip"}):
        figure.savefig(draft, format="svg", metadata={"Date": None, "Creator": None})
    draft.replace(path)
