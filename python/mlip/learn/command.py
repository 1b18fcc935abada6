"""The command line of mlip-learn."""

import argparse
import hashlib
import re
import shutil
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import ase

from mlip._console import add_conditions, guarded, new_parser, say
from mlip._dynamics import Conditions
from mlip._structures import read_structures, require_elements
from mlip.check import page
from mlip.check.examine import SECONDS, examine
from mlip.check.probe import Probe
from mlip.learn.folder import Folder
from mlip.learn.labeller import Labeller, of_calculator, of_teacher
from mlip.learn.loop import Loop, Plan
from mlip.learn.student import Student, cutoff_for

CHECK_SHARE, LONGEST_CHECK = 0.1, 180  # of the time; seconds


def _duration(text: str) -> float:
    found = re.fullmatch(r"(\d+\.?\d*) *([smh]?)", text.strip().lower())
    if not found or float(found[1]) == 0:
        raise argparse.ArgumentTypeError("expected a time such as 90s, 30m or 12h")
    return float(found[1]) * {"m": 60, "h": 3600}.get(found[2], 1)


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("expected SECTION.KEY=VALUE")
    return key, value


def _options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = new_parser(
        "mlip-learn",
        "Makes a potential from structures alone, by exploring, labelling and training in turn. "
        "The status is 0 if it converged and is sound, and 1 if not.",
    )
    add, either = (
        parser.add_argument,
        parser.add_mutually_exclusive_group(required=True).add_argument,
    )
    add("structures", nargs="+", type=Path, metavar="STRUCTURE", help="any file that ASE reads")
    either("--teacher", type=Path, metavar="MODEL", help="a model that labels the frames")
    either(
        "--calculator", metavar="MODULE:FACTORY", help="a function that gives a calculator of ASE"
    )
    add("--dispersion", metavar="FUNCTIONAL", help="adds its D3(BJ) to the teacher, as for pbe")
    add("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    add("--max-time", type=_duration, default=1800, metavar="TIME", help="default: 30m")
    add("--resume", action="store_true", help="goes on with the run in DIR, for TIME more")
    add("--seed", type=int, default=1, metavar="N")
    add(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="for the trainer",
    )
    add_conditions(parser)
    given = parser.parse_args(arguments)
    if given.dispersion and not given.teacher:
        parser.error("--dispersion needs --teacher; a calculator has to add its own")
    if given.seed < 0:
        parser.error("--seed must not be negative")
    return given


def _labeller(given: argparse.Namespace, structures: dict[Path, list[ase.Atoms]]) -> Labeller:
    if given.teacher:
        labeller = of_teacher(given.teacher, given.dispersion, given.device, given.threads)
    else:
        labeller = of_calculator(given.calculator)
    if teacher := labeller.teacher:
        for path, frames in structures.items():
            for atoms in frames:
                require_elements(teacher.model, atoms, f"the teacher {given.teacher}", path)
    labeller.start()
    return labeller


def _digest(structures: Sequence[ase.Atoms]) -> str:
    arrays = (
        x for a in structures for x in (a.numbers, a.positions.round(5), a.cell.array.round(5))
    )
    return hashlib.sha256(repr([array.tolist() for array in arrays]).encode()).hexdigest()


def _check(given: argparse.Namespace, folder: Folder, atoms: ase.Atoms, seconds: float) -> bool:
    conditions = Conditions.each_of(given.temperature, given.pressure)
    probe = Probe(folder.model, given.device, given.threads)
    teacher = given.teacher and Probe(given.teacher, given.device, given.threads, given.dispersion)
    each = min(max(seconds / 2 / len(conditions) / (2 if teacher else 1), 3), SECONDS)
    report = examine(probe, atoms, conditions, teacher, each)
    page.write_report(report, folder.path, folder.model, given.structures[0])
    print(page.table_of(report))
    return report.is_sound


def _learn(given: argparse.Namespace) -> bool:
    for_check = min(CHECK_SHARE * given.max_time, LONGEST_CHECK)
    plan = Plan(given.max_time, time.monotonic() + given.max_time - for_check)
    by_file = {path: read_structures(path) for path in given.structures}
    structures = [atoms for frames in by_file.values() for atoms in frames]
    labeller = _labeller(given, by_file)
    conditions = Conditions.each_of(given.temperature, given.pressure)
    job = {"labeller": labeller.identity, "structure": _digest(structures)}
    with closing(Folder(given.out, job, given.resume)) as folder:
        listed = [[each.kelvin, each.gigapascals] for each in conditions]
        if listed != folder.state.conditions:
            folder.state.conditions, folder.state.converged = listed, False
            folder.state.is_polishing = False
        if not folder.state.converged:  # they would speak for a model that is about to change
            for name in ("check.json", "report.html"):
                (folder.path / name).unlink(missing_ok=True)
        how = dict(given.set), given.device, given.threads
        student = Student(folder, cutoff_for(structures), labeller.source, *how)
        obstacle = Loop(folder, labeller, student, structures, conditions, plan, given.seed).run()
        shutil.rmtree(folder.scratch, ignore_errors=True)
        is_sound = _check(given, folder, structures[0], for_check)
    kind = "model-labelled frames" if labeller.teacher else "labels"
    if obstacle:
        print(f"DID NOT CONVERGE: {obstacle}. Add --resume to go on.")
    else:
        print(f"Converged with {len(folder.labelled)} {kind}: exploration finds nothing new.")
    say(f"the model is {folder.model}, and its check is {folder.path / 'report.html'}")
    return is_sound and not obstacle


def main(arguments: Sequence[str] | None = None) -> int:
    given = _options(arguments)
    return guarded("mlip-learn", lambda: _learn(given))
