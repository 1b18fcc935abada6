"""Compares a student of mlip-learn with its teacher, in LAMMPS's dynamics at zero pressure.

    python bench/student.py Li2O.cif teacher.bin Li2O/model.bin --temperature 300 2500

It needs an lmp on the path that finds the plugin. The student starts where the teacher ended.
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import ase
import ase.io
import numpy as np

import mlip

SCRIPT = Path(__file__).resolve().with_name("in.student")
N_BLOCKS = 5  # of a run, the first of which is left out while it settles


class Run(NamedTuple):
    frames: list[ase.Atoms]
    density: float  # g/cm^3
    uncertainty: float  # the standard error, from the blocks
    us_per_atom: float
    n_warnings: int


def dynamics(model: Path, start: ase.Atoms, kelvin: float, step: float, length: float) -> Run:
    """The step and the length are in picoseconds."""
    elements, n_steps = sorted(set(start.symbols)), round(length / step)
    variables = {"model": model.resolve(), "T": kelvin, "dt": step, "steps": n_steps}
    variables["elements"] = " ".join(elements)
    options = [word for name, value in variables.items() for word in ("-var", name, str(value))]
    with tempfile.TemporaryDirectory() as folder:
        ase.io.write(f"{folder}/start.data", start, "lammps-data", specorder=elements, masses=True)
        command = ["lmp", "-in", str(SCRIPT), *options]
        log = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
        frames = ase.io.read(f"{folder}/frames.dump", ":", "lammps-dump-text", specorder=elements)
        densities = np.loadtxt(f"{folder}/density.txt", usecols=1)
    means = [block.mean() for block in np.array_split(densities, N_BLOCKS)[1:]]
    seconds = float(re.findall(r"Loop time of (\S+)", log)[0])
    return Run(
        list(frames[len(frames) // N_BLOCKS :]),
        float(np.mean(means)),
        float(np.std(means, ddof=1) / np.sqrt(len(means))),
        1e6 * seconds / n_steps / len(start),
        log.count("WARNING"),
    )


def force_rmse(teacher: Path, student: Path, frames: list[ase.Atoms]) -> float:
    """In meV/angstrom."""
    true, found = (
        [r.forces for r in mlip.Predictor(m).predict(frames)] for m in (teacher, student)
    )
    return float(1000 * np.sqrt(np.mean(np.subtract(true, found) ** 2)))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("structure", "teacher", "student"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--temperature", nargs="+", type=float, required=True, help="in K")
    parser.add_argument("--repeat", type=int, default=2, help="of the cell, along each axis")
    parser.add_argument("--step", type=float, default=0.002, help="in ps")
    parser.add_argument("--lengths", nargs=2, type=float, default=[10, 50], help="of both, in ps")
    given = parser.parse_args()

    start = next(ase.io.iread(given.structure)).repeat(given.repeat)
    print("K | force RMSE, meV/Å | teacher, g/cm³ | student | warnings | times as fast")
    for kelvin in given.temperature:
        taught = dynamics(given.teacher, start, kelvin, given.step, given.lengths[0])
        learnt = dynamics(given.student, taught.frames[-1], kelvin, given.step, given.lengths[1])
        print(
            f"{kelvin:g} | {force_rmse(given.teacher, given.student, taught.frames):.1f}",
            *(f"{run.density:.3f} ± {run.uncertainty:.3f}" for run in (taught, learnt)),
            learnt.n_warnings,
            f"{taught.us_per_atom / learnt.us_per_atom:.1f}",
            sep=" | ",
            flush=True,
        )


if __name__ == "__main__":
    main()
