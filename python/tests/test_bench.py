"""The benchmark's rules, with stand-ins for both sides."""

import importlib
import re
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

FORCES = np.array([[1.0, 0, 0], [-1, 0, 0]])
ROOT = Path(__file__).parents[2]


@pytest.fixture
def report(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    return importlib.import_module("report")


@pytest.fixture
def contest(monkeypatch, tmp_path):
    """Gives the crystal's row against a rival with these times, by setting. None fails."""
    monkeypatch.syspath_prepend(ROOT / "bench")
    contests = importlib.import_module("contests")
    ours = SimpleNamespace(
        folder=tmp_path, imported=Path, forces=lambda *_: FORCES, force_time=lambda *_: 2.0
    )

    def hold(times, error=0.0):
        def forces(_, setting):
            if times[setting] is None:
                raise contests.CannotRunError("no compiler")
            return FORCES * (1 + error)

        rival = SimpleNamespace(
            checkpoint="model",
            settings=list(times),
            forces=forces,
            us_per_atom=lambda _, s: times[s],
        )
        monkeypatch.setattr(contests, "started", lambda *_: nullcontext(rival))
        return next(contests.hold(ours, dict.fromkeys(contests.SYSTEMS), tmp_path, ["nequip"]))

    return hold


def test_the_rivals_fastest_setting_counts(contest):
    row = contest({"slow": 30.0, "fast": 10.0, "broken": None})
    assert row.ratio == 5
    assert row.notes == ["fast", "slow: 30", "broken fails: no compiler"]


def test_a_rival_that_cannot_run_keeps_an_empty_row(contest):
    row = contest({"broken": None})
    assert (row.ratio, row.notes) == (None, ["broken fails: no compiler"])


@pytest.mark.parametrize("error", [0.01, np.nan])
def test_forces_that_disagree_are_not_timed(contest, error):
    with pytest.raises(SystemExit, match="forces differ"):
        contest({"fast": 10.0}, error)


def test_the_page_has_the_columns_that_the_benchmark_writes(report):
    page = (ROOT / "docs/performance.md").read_text()
    assert f"rivals -->\n\n{report.contest_table([])}" in page
    assert f"limits -->\n\n{report.limit_table([])}" in page
    assert f"beyond -->\n\n{report.beyond_table([])}" in page
    assert f"recoil -->\n\n{report.recoil_table([])}" in page
    assert f"scaling -->\n\n{report.estimate_table([])}" in page


def test_the_plot_shows_the_lowest_ratio_of_the_systems_timed(report, tmp_path):
    times = {"crystal": 14.0, "liquid": 9.0, "alloy": None, "training": 25.0}
    rows = [report.Contest("other 1.0", "painn", system, 2.0, times[system]) for system in times]
    report.plot(rows, tmp_path / "plot.svg")
    labels = re.findall(r">([\d.]+)\N{MULTIPLICATION SIGN}<", (tmp_path / "plot.svg").read_text())
    assert labels == ["4.5", "12.5"]


@pytest.fixture
def accuracy(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    return importlib.import_module("accuracy")


def test_a_finished_run_is_kept_and_never_sees_its_test_frames(accuracy, report, tmp_path):
    (tmp_path / "3bpa").mkdir()
    for stem in ("train_300K", "test_300K", "test_600K"):
        (tmp_path / f"3bpa/{stem}.xyz.gz").touch()
    trained = []

    def train(frames, out, *options, cores):
        trained.append((frames.name, options, cores))
        out.mkdir(parents=True)
        (out / "summary.json").write_text('{"threads": 1}')

    def errors(_, frames):
        return {"energy_rmse": 0.25, "force_rmse": 30.0 if "600" in frames.name else 12.0}

    ours = SimpleNamespace(
        train=train, errors=errors, info=lambda _: {"layers": 3, "channels": 32, "hidden_l": 2}
    )
    tasks = [task for task in accuracy.TASKS if task.folder == "3bpa"]
    results = [accuracy.measure(ours, tmp_path, tmp_path / "runs", task) for task in tasks]
    assert trained == [("train_300K.xyz.gz", ("--preset", "auto", "--max-time", "20m"), 2)]
    row = report.accuracy_table(results).splitlines()[-1]
    model = "`auto`: 3 layers, 32 channels, l up to 2"
    assert f"`test_600K` | 20 | 1 | {model} | RMSE | 0.250 | 30.0 |" in row
    with pytest.raises(SystemExit, match="has no test.xyz"):
        accuracy.measure(ours, tmp_path, tmp_path / "runs", accuracy.TASKS[0])
