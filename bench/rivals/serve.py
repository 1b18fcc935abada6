"""Answers rival.py, a line of JSON each time: python -m rivals.serve NAME FOLDER MODEL"""

import functools
import gc
import importlib
import json
import os
import statistics
import sys
import timeit
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ase.io

WARM_CALLS, TIMED_CALLS = 3, 3  # TorchScript optimises its graphs during the first calls


def median_seconds(call: Callable[[], object]) -> float:
    """With the garbage collector on, as in use; timeit would turn it off."""
    return statistics.median(timeit.repeat(call, gc.enable, repeat=TIMED_CALLS, number=1))


def main() -> None:
    name, folder, model = sys.argv[1:]
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # the packages print as they please
    package = importlib.import_module(f"rivals.{name}_model")
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
        torch.manual_seed(1)
    checkpoint = package.make(Path(folder), model)
    print(json.dumps({"checkpoint": str(checkpoint), "settings": package.SETTINGS}), file=answers)

    @functools.lru_cache(maxsize=len(package.SETTINGS))
    def warmed_up(frame: str, setting: str) -> tuple[Callable[[], Any], Any]:
        call = package.prepare(checkpoint, ase.io.read(frame), setting)
        for _ in range(WARM_CALLS):
            forces = call().tolist()
        return call, forces

    for request in sys.stdin:
        try:
            call, forces = warmed_up(**json.loads(request))
            answer = {"forces": forces, "seconds": median_seconds(call)}
        except Exception as cause:  # the next setting may still work
            traceback.print_exc()
            answer = {"error": f"{type(cause).__name__}: {cause}".splitlines()[0]}
        print(json.dumps(answer), file=answers)


if __name__ == "__main__":
    main()
