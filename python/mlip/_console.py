"""What the commands share."""

import argparse
import math
import sys
from collections.abc import Callable

from mlip._library import MlipError, library

VERSION = library.mlip_version().decode()


def say(message: str) -> None:
    """Names come from users' files, so nothing in them may drive the terminal."""
    print("".join(c if c.isprintable() else "?" for c in message), file=sys.stderr)


def new_parser(command: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(command, description=description, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"mlip {VERSION}")
    return parser


def _number_from(low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not (math.isfinite(value := float(text)) and low <= value <= high):
            raise argparse.ArgumentTypeError(f"expected a number from {low:g} to {high:g}")
        return value

    return number


def add_conditions(parser: argparse.ArgumentParser) -> None:
    """Where the model is to serve, and on what it runs."""
    for name, unit, limits, default in (
        ("temperature", "K", (1, 1e5), 300),
        ("pressure", "GPA", (-100, 1e4), 0),
    ):
        parser.add_argument(
            f"--{name}",
            type=_number_from(*limits),
            action="append",
            metavar=unit,
            help=f"may be repeated (default: {default})",
        )
    parser.add_argument("--threads", type=int, default=0, metavar="N", help="0 takes every core")
    parser.add_argument("--device", choices=("auto", "cpu", "cuda", "kokkos"), default="auto")


def guarded(command: str, work: Callable[[], bool]) -> int:
    """The exit status of work that says whether all is well."""
    try:
        return 0 if work() else 1
    except MlipError as cause:
        say(f"{command}: error: {cause}")
    except OSError as cause:
        say(f"{command}: error: {f'{cause.filename}: ' if cause.filename else ''}{cause.strerror}")
    except KeyboardInterrupt:
        say(f"{command}: interrupted")
    return 1
