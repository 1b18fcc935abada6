"""A check as a table, as JSON and as one page of plots."""

import io
import json
import math
from html import escape
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mlip._console import VERSION
from mlip._library import MlipError
from mlip._output import text_output
from mlip.check import heat, holes
from mlip.check.findings import FAR, Curve, Finding, Report

_MARKS = {"check.json": '"made_by": "mlip-check', "report.html": 'content="mlip-check'}
_HEAD = ("Finding", "Value", "Reference", "Unit", "Grade", "Status", "Remark")
_NUMBERS = ("Value", "Reference", "Grade")
_STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em }
body { color: #222; background: #fff }
h1 { font-size: 1.4em; overflow-wrap: anywhere } svg { width: 100%; height: auto }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(19em, 1fr)); gap: 0.5em }
.table { overflow-x: auto; margin: 1em 0 } table { border-collapse: collapse; width: 100% }
th, td { padding: 0.15em 0.6em; text-align: left; border-bottom: 1px solid #ddd }
.number { text-align: right } td:first-child { white-space: nowrap }
.verdict { padding: 0.7em 1em; font-weight: 600 } p.ok { background: #dcf2dc }
.doubt { background: #fff3cd } .fail { background: #f8d7da }
"""
_LEGEND = (
    "A grade up to 1 is within the training data, and one over 2 is far outside. A dashed line or "
    "a cross is the reference's. A sound model is free of the faults that were looked for, which "
    "does not show that its labels were right."
)


def claim_folder(folder: Path) -> None:
    """Refuses one in which something else has written our files."""
    for name, mark in _MARKS.items():
        path = folder / name
        if path.exists() and mark.encode() not in path.read_bytes()[:300]:
            raise MlipError(
                f"{path} was not written by mlip-check; choose another folder for --out"
            )
    folder.mkdir(parents=True, exist_ok=True)


def _cells(f: Finding) -> tuple[str, ...]:
    value, reference = ("" if x is None else f"{x + 0.0:.4g}" for x in (f.value, f.reference))
    grade = "" if f.grade is None else f"{f.grade:.2f}"
    return f.name, value, reference, f.unit, grade, f.status, f.remark


def _rows(report: Report) -> list[dict[str, str]]:
    """The heads, and then each finding's cells by their heads. Empty columns are left out."""
    rows = [dict(zip(_HEAD, cells, strict=True)) for cells in map(_cells, report.findings)]
    heads = [head for head in _HEAD if any(row[head] for row in rows)]
    return [{head: head for head in heads}, *({head: row[head] for head in heads} for row in rows)]


def _html_row(row: dict[str, str]) -> str:
    tag = "th" if row["Status"] == "Status" else "td"
    kinds = {head: "number" if head in _NUMBERS else "text" for head in row}
    cells = "".join(f'<{tag} class="{kinds[k]}">{escape(row[k])}</{tag}>' for k in row)
    return f'<tr class="{row["Status"]}">{cells}</tr>\n'


def table_of(report: Report) -> str:
    rows = _rows(report)
    widths = {head: max(len(row[head]) for row in rows) for head in rows[0]}
    lines = (
        "  ".join(f"{row[k]:{'>' if k in _NUMBERS else '<'}{widths[k]}}" for k in row).rstrip()
        for row in rows
    )
    return "\n".join([*lines, "", report.verdict])


def _limit(axes: Axes, plot: tuple[str, str, str], curves: list[Curve]) -> None:
    values = np.concatenate([curve.y for curve in curves])
    if plot == holes.DIMERS:
        axes.set_ylim(max(values.min(), -30) - 1, 12)
    if plot == holes.SEARCH and np.abs(values).max(initial=0) > 5:
        axes.set_yscale("symlog")
    if plot == heat.GRADE:
        axes.axhline(FAR, color="grey", linewidth=0.8)
        axes.set_ylim(bottom=0)


def _svg(curves: list[Curve]) -> str:
    figure, plot = Figure(figsize=(4, 2.9), layout="constrained"), curves[0].plot
    axes, labels = figure.subplots(), list(dict.fromkeys(curve.label for curve in curves))
    for c in curves:
        style = [[".", "x"], ["-", "--"]][c.is_joined][c.is_reference]
        colour = f"C{labels.index(c.label) + (c.is_reference and len(labels) == 1)}"
        axes.plot(
            c.x, c.y, style, color=colour, linewidth=1.2, label=None if c.is_reference else c.label
        )
    _limit(axes, plot, curves)
    axes.set(title=plot[0], xlabel=plot[1], ylabel=plot[2])
    axes.spines[["top", "right"]].set_visible(False)
    if any(c.label and not c.is_reference for c in curves):
        axes.legend(frameon=False, fontsize="small", ncols=1 + len(labels) // 6)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": plot[0]}):
        figure.savefig(stream := io.StringIO(), format="svg", metadata={"Date": None})
    return "<svg" + stream.getvalue().partition("<svg")[2]


def _page(report: Report, title: str) -> str:
    plots = dict.fromkeys(curve.plot for curve in report.curves)
    figures = "".join(_svg([c for c in report.curves if c.plot == plot]) for plot in plots)
    rows = "".join(map(_html_row, _rows(report)))
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="generator" content="mlip-check {VERSION}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title><style>{_STYLE}</style></head><body>
<h1>{escape(title)}</h1>
<p class="verdict {"ok" if report.is_sound else "fail"}">{escape(report.verdict)}</p>
<div class="table"><table>
{rows}</table></div>
<div class="plots">{figures}</div>
<p>{_LEGEND}</p>
</body></html>
"""


def _record(finding: Finding) -> dict[str, object]:
    keys = ("name", "value", "unit", "grade", "reference", "status", "remark")
    values = (getattr(finding, key) for key in keys)
    finite = (None if isinstance(x, float) and not math.isfinite(x) else x for x in values)
    return dict(zip(keys, finite, strict=True))


def write_report(report: Report, folder: Path, model: object, structure: object) -> None:
    names = [str(name).encode(errors="replace").decode() for name in (model, structure)]
    record = {"made_by": f"mlip-check {VERSION}", "model": names[0], "structure": names[1]}
    findings = [_record(finding) for finding in report.findings]
    with text_output(folder / "report.html") as write:
        write(_page(report, " on ".join(names)))
    with text_output(folder / "check.json") as write:
        write(
            json.dumps(record | {"sound": report.is_sound, "findings": findings}, indent=2) + "\n"
        )
