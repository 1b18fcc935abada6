"""Force error against cost in one LAMMPS: our presets, SNAP and POD, fitted to the same frames."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import ase.io
import numpy as np
from accuracy import frames_file
from ase.calculators.lammps import Prism
from ours import Ours, on_cores
from timing import in_turns

ELEMENTS = ("Si", "Cu")
EPOCHS = {"mace-16": 100, "mace-32": 100, "mace-64": 40, "mace-128": 20}
# The radial functions of two bodies; then those and the angular degree, of three bodies to seven.
PODS: dict[str, tuple[Any, ...]] = {
    "small": (6, (5, 4)),
    "medium": (8, (6, 5), (4, 3)),
    "large": (10, (8, 6), (6, 4), (4, 3), (3, 2), (2, 2)),
}
STEPS = 20
START = """
clear
units metal
read_data {data}
{style}
neighbor 1.0 bin
"""


class Entry(NamedTuple):
    family: str
    name: str
    style: str  # the lines of LAMMPS


class Point(NamedTuple):
    element: str
    entry: Entry
    force: float  # RMSE, meV/angstrom
    us_per_atom: float

    def beats(self, other: "Point") -> bool:
        is_better = self.force < other.force and self.us_per_atom < other.us_per_atom
        return self.element == other.element and is_better


def built_lammps(source: Path, folder: Path) -> Path:
    """With SNAP and POD, which the tests' LAMMPS lacks or has hardly optimised."""
    if not (folder / "lmp").exists():
        print(f"building LAMMPS in {folder}", file=sys.stderr)
        settings = {f"PKG_{package}": "on" for package in ("PLUGIN", "ML-SNAP", "ML-POD")} | {
            "CMAKE_PROJECT_lammps_INCLUDE": str(
                Path(__file__).resolve().with_name("optimised.cmake")
            ),
            "CMAKE_BUILD_TYPE": "Release",
            "CMAKE_CXX_FLAGS_RELEASE": "-O1 -DNDEBUG",
            "BUILD_SHARED_LIBS": "on",
            "BUILD_OMP": "off",
            "DOWNLOAD_POTENTIALS": "off",
        }
        options = [f"-D{name}={value}" for name, value in settings.items()]
        for command in (
            ["-S", str(source / "cmake"), "-B", str(folder), *options],
            ["--build", str(folder), "--parallel", str(os.cpu_count())],
        ):
            subprocess.run(["cmake", *command], check=True, stdout=subprocess.DEVNULL)
    return folder / "lmp"


class Contest:
    """On mlearn's frames of one element. Finished fits are kept in `runs`."""

    def __init__(self, ours: Ours, lmp: Path, data: Path, runs: Path, element: str) -> None:
        self.ours, self.lmp, self.runs, self.element = ours, lmp, runs.resolve(), element
        self.train = frames_file(data, f"mlearn-{element}", "train")
        self.test = list(ase.io.iread(frames_file(data, f"mlearn-{element}", "test")))

    def _run(self, script: str, folder: Path) -> str:
        (folder / "in.cost").write_text(script)
        plugins = f"LAMMPS_PLUGIN_PATH={self.ours.build / 'lib'}"
        words = on_cores(1, ["env", plugins, self.lmp, "-in", "in.cost", "-log", "none"])
        done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode:
            raise SystemExit(f"{' '.join(words)} failed in {folder}:\n{done.stdout[-2000:]}")
        return done.stdout

    def _preset(self, preset: str) -> Entry:
        out = self.runs / f"mlearn-{self.element}-{preset}-{EPOCHS[preset]}"
        if not (out / "summary.json").exists():
            print(f"training {out}", file=sys.stderr)
            self.ours.train(self.train, out, "--preset", preset, "--epochs", EPOCHS[preset])
        style = f"pair_style mlip {out}/model.bin device cpu threads 1"
        return Entry("mlip", f"`{preset}`", f"{style}\npair_coeff * * {self.element}")

    def _snap(self, name: str, suffix: str) -> Entry:
        stem = self.ours.lammps_source / f"potentials/{self.element}_Zuo_JPCA2020{suffix}"
        files = f"{stem}.snapcoeff {stem}.snapparam"
        return Entry("SNAP", name, f"pair_style snap\npair_coeff * * {files} {self.element}")

    def _pod_shape(self, size: str) -> str:
        pairs, *more = PODS[size]
        lines = [f"species {self.element}", "pbc 1 1 1", "rin 1.0", "rcut 5.0"]
        lines += ["bessel_polynomial_degree 4", "inverse_polynomial_degree 8"]
        lines += [f"twobody_number_radial_basis_functions {pairs}"]
        for k, body in enumerate(("three", "four", "five", "six", "seven")):
            radial, angular = more[k] if k < len(more) else (0, 0)
            lines += [f"{body}body_number_radial_basis_functions {radial}"]
            lines += [f"{body}body_angular_degree {angular}"]
        return "\n".join(lines) + "\n"

    def _pod(self, size: str) -> Entry:
        out = self.runs / f"mlearn-{self.element}-pod-{size}"
        if not (out / "fit_coefficients.pod").exists():
            print(f"fitting {out}", file=sys.stderr)
            (out / "frames").mkdir(parents=True, exist_ok=True)
            frames = list(ase.io.iread(self.train))
            for atoms in frames:  # POD's reader takes the first `energy`, and needs a stress
                atoms.info = {"stress": atoms.calc.results.pop("stress", np.zeros(6))}
            ase.io.write(
                out / "frames/train.xyz", frames, columns=["symbols", "positions", "forces"]
            )
            (out / "shape.pod").write_text(self._pod_shape(size))
            (out / "data.pod").write_text(
                'file_format extxyz\nfile_extension xyz\npath_to_training_data_set "frames"\n'
                "fitting_weight_energy 100.0\nfitting_weight_force 1.0\n"
                "fitting_regularization_parameter 1e-10\nbasename_for_output_files fit\n"
                "precision_for_pod_coefficients 12\n"
            )
            self._run("fitpod shape.pod data.pod\n", out)
        files = f"{out}/shape.pod {out}/fit_coefficients.pod"
        return Entry(
            "POD", f"POD, {size}", f"pair_style pod\npair_coeff * * {files} {self.element}"
        )

    def entries(self) -> list[Entry]:
        snaps = [self._snap("SNAP", ""), self._snap("quadratic SNAP", ".quadratic")]
        return [*map(self._preset, EPOCHS), *snaps, *map(self._pod, PODS)]

    def _start(self, atoms: ase.Atoms, name: str, entry: Entry) -> str:
        ase.io.write(self.ours.folder / name, atoms, format="lammps-data", masses=True)
        return START.format(data=name, style=entry.style)

    def force_error(self, entry: Entry) -> float:
        dump = "run 0\nwrite_dump all custom {}.dump fx fy fz modify sort id format float %.10g\n"
        parts = (
            self._start(a, f"{k}.data", entry) + dump.format(k) for k, a in enumerate(self.test)
        )
        self._run("".join(parts), self.ours.folder)
        errors = [
            Prism(atoms.cell).vector_to_ase(np.loadtxt(self.ours.folder / f"{k}.dump", skiprows=9))
            - atoms.get_forces()
            for k, atoms in enumerate(self.test)
        ]
        return float(1e3 * np.sqrt(np.mean(np.concatenate(errors) ** 2)))

    def us_per_atom(self, entry: Entry) -> float:
        """Of whole steps on eight copies of the test frame with the largest forces, a melt."""
        atoms = max(self.test, key=lambda atoms: np.mean(atoms.get_forces() ** 2)).repeat(2)
        steps = f"fix 1 all nve\nrun 1\nrun {STEPS}\n"
        log = self._run(self._start(atoms, "timed.data", entry) + steps, self.ours.folder)
        return 1e6 * float(re.findall(r"Loop time of (\S+)", log)[-1]) / STEPS / len(atoms)


def measure(ours: Ours, data: Path, runs: Path, lammps_folder: Path) -> Iterator[Point]:
    lmp = built_lammps(ours.lammps_source, lammps_folder)
    for element in ELEMENTS:
        contest = Contest(ours, lmp, data, runs, element)
        entries = contest.entries()
        times = in_turns(*(partial(contest.us_per_atom, entry) for entry in entries), rounds=3)
        for entry, time in zip(entries, times, strict=True):
            yield Point(element, entry, contest.force_error(entry), time)
