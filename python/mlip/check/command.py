"""The command line of mlip-check."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from mlip._console import add_conditions, guarded, new_parser, say
from mlip._dynamics import Conditions
from mlip._structures import read_structures, require_elements
from mlip.check import page
from mlip.check.examine import examine
from mlip.check.probe import Probe


def _parser() -> argparse.ArgumentParser:
    parser = new_parser(
        "mlip-check",
        "Says whether a model can be trusted for a crystal or a molecule. "
        "The status is 0 if it is sound, and 1 if not.",
    )
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL")
    add("structure", type=Path, metavar="STRUCTURE", help="any file that ASE reads")
    add("--out", type=Path, required=True, metavar="DIR", help="for check.json and report.html")
    add("--reference", type=Path, metavar="MODEL", help="a model to compare with")
    add_conditions(parser)
    return parser


def _check(given: argparse.Namespace) -> bool:
    *others, atoms = read_structures(given.structure)
    if others:
        say(f"note: {given.structure} has {len(others) + 1} frames, and the last is checked")
    probe, reference = (
        path and Probe(path, given.device, given.threads) for path in (given.model, given.reference)
    )
    for each in filter(None, (probe, reference)):
        require_elements(each.model, atoms, each.path, given.structure)
    page.claim_folder(given.out)
    conditions = Conditions.each_of(given.temperature, given.pressure)
    report = examine(probe, atoms, conditions, reference)
    page.write_report(report, given.out, given.model, given.structure)
    print(page.table_of(report))
    return report.is_sound


def main(arguments: Sequence[str] | None = None) -> int:
    given = _parser().parse_args(arguments)
    return guarded("mlip-check", lambda: _check(given))
