"""Writes the tables into docs/performance.md, and the plot beside it."""

import re
from collections.abc import Iterable
from pathlib import Path

import matplotlib
from contests import Contest
from limits import Limit
from matplotlib.figure import Figure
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
    head = (
        "rival | model | system | mlip | the rival | ratio | its settings, best first | difference"
    )
    return _table(
        head,
        (
            (
                c.rival,
                f"`{c.model}`",
                c.system,
                *map(_number, (c.ours, c.theirs, c.ratio)),
                "; ".join(c.notes),
                "" if c.difference is None else f"{c.difference:.0e}",
            )
            for c in contests
        ),
    )


def limit_table(limits: list[Limit]) -> str:
    rows = ((row.what, row.measured, _number(row.figure), row.aim) for row in limits)
    return _table("what | measured | figure | aim", rows)


def estimate_table(estimates: list[Estimate]) -> str:
    head = (
        "what | model | atoms on a rank | step, ms | sent, kB | messages | network, ms | efficiency"
    )
    return _table(
        head,
        (
            (
                e.what,
                f"`{e.preset}`",
                f"{e.atoms:,}",
                *map(_number, (1e3 * e.step_seconds, e.sent_bytes / 1e3)),
                str(e.messages),
                _number(1e3 * e.network_seconds),
                f"{e.efficiency:.0%}",
            )
            for e in estimates
        ),
    )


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
    timed = [(c, c.ours, c.theirs) for c in contests if c.ours and c.theirs]
    figure = Figure(figsize=(8, 1 + 0.25 * len(timed)), layout="constrained")
    axes = figure.subplots()
    rows = range(len(timed))
    ours, theirs = [row[1] for row in timed], [row[2] for row in timed]
    axes.hlines(rows, ours, theirs, color="0.8", zorder=0)
    axes.plot(ours, rows, "o", label="mlip")
    axes.plot(theirs, rows, "s", label="the rival, at its best")
    for row, (_, own, other) in enumerate(timed):
        axes.text(
            1.15 * max(own, other),
            row,
            f"{other / own:.1f}\N{MULTIPLICATION SIGN}",
            va="center",
            size=8,
        )
    axes.set_yticks(rows, [f"{c.rival.split()[0]}: {c.model}, {c.system}" for c, _, _ in timed])
    axes.set(
        xscale="log", xlabel="µs per atom on one core", ylim=(len(timed) - 0.5, -0.5), xmargin=0.1
    )
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    draft = path.with_suffix(".partial")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "mlip"}):
        figure.savefig(draft, format="svg", metadata={"Date": None, "Creator": None})
    draft.replace(path)
