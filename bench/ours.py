"""mlip's side, through its programs."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import ase.io
import numpy as np
from rivals import HEAD

LAMMPS_STEPS = 30
LAMMPS_INPUT = """
units metal
read_data frame.data
mass 1 28.0855
plugin load {plugin}
pair_style mlip {model} device cpu threads 1
pair_coeff * * Si
neighbor 1.0 bin
velocity all create 300 1
fix 1 all nve
run 1
run {steps}
"""


class Dynamics(NamedTuple):
    us_per_atom: float
    ghosts: float  # of a rank


def on_cores(count: int, command: list[Any]) -> list[str]:
    """Every side gets the same cores."""
    cores = sorted(os.sched_getaffinity(0))[-count:]
    return ["taskset", "--cpu-list", ",".join(map(str, cores)), *map(str, command)]


class Ours:
    """Keeps its files in `folder`. Times are in microseconds per atom."""

    def __init__(self, build: Path, folder: Path) -> None:
        self.build, self.folder = build.resolve(), folder

    @property
    def lammps_source(self) -> Path:
        """The top of the tree that the plugin was built against."""
        cache = (self.build / "CMakeCache.txt").read_text()
        return Path(re.findall(r"^LAMMPS_SOURCE_DIR:PATH=(.*?)(?:/src)?$", cache, re.M)[0])

    def _run(self, command: list[Any], cores: int = 1) -> str:
        words = on_cores(cores, command)
        done = subprocess.run(words, cwd=self.folder, capture_output=True, text=True, check=False)
        if done.returncode:
            raise SystemExit(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def _mlip(self, *arguments: object, cores: int = 1) -> str:
        return self._run([self.build / "bin/mlip", *arguments], cores)

    def frame(self, atoms: ase.Atoms, name: str = "silicon") -> Path:
        """Writes it with labels to train on, whose values do not change the time."""
        atoms.info["REF_energy"] = -5.4 * len(atoms)
        atoms.info["REF_stress"] = np.full(6, 0.01)
        atoms.arrays["REF_forces"] = np.random.default_rng(1).normal(size=(len(atoms), 3))
        ase.io.write(path := self.folder / f"{name}.xyz", atoms)
        return path

    def preset(self, name: str) -> Path:
        model = self.folder / f"{name}.bin"
        if not model.exists():
            self._mlip("init", "--preset", name, "--elements", "Si", "--output", model)
        return model

    def imported(self, checkpoint: Path) -> Path:
        model = checkpoint.with_name("model.bin")
        importer = Path(sys.executable).with_name("mlip-import")
        head = ["--head", HEAD] if checkpoint.name == "sevennet.pth" else []
        self._run([importer, checkpoint, "--output", model, "--energy-unit", "eV", *head])
        return model

    def info(self, model: Path) -> dict[str, Any]:
        return dict(json.loads(self._mlip("info", model, "--json")))

    def parameters(self, model: Path) -> int:
        return int(self.info(model)["parameters"])

    def errors(self, model: Path, frames: Path) -> dict[str, Any]:
        return dict(json.loads(self._mlip("eval", model, frames, "--json", "--device", "cpu")))

    def train(self, frames: Path, out: Path, *options: object, cores: int = 1) -> None:
        how = ("--out", out, "--overwrite", "--device", "cpu", *options)
        self._run([self.build / "bin/mlip-train", "--train", frames, *how], cores)

    def relaxed(self, model: Path, cells: list[ase.Atoms]) -> list[ase.Atoms]:
        ase.io.write(self.folder / "cells.xyz", cells)
        self._mlip("relax", model, "cells.xyz", "--cell", "--output", "relaxed.xyz")
        return list(ase.io.iread(self.folder / "relaxed.xyz"))

    def script(self, path: Path, **variables: object) -> str:
        """Runs an input of LAMMPS, and gives what it prints."""
        given = [word for name, value in variables.items() for word in ("-var", name, value)]
        plugins = f"LAMMPS_PLUGIN_PATH={self.build / 'lib'}"
        return self._run(["env", plugins, self.build / "bin/lmp", "-in", path, *given])

    def bench(self, model: Path, frame: Path, *options: str, threads: int = 1) -> dict[str, Any]:
        how = ("--json", "--device", "cpu", "--threads", threads, *options)
        return dict(json.loads(self._mlip("bench", model, frame, *how, cores=threads)))

    def force_time(self, model: Path, frame: Path, threads: int = 1) -> float:
        return float(self.bench(model, frame, threads=threads)["us_per_atom"])

    def peak(self, frame: Path) -> float:
        """In GFLOP/s."""
        profile = self.bench(self.preset("mace-32"), frame, "--profile")["profile"]
        return float(profile["peak_gflops"])

    def evaluate(self, model: Path, frame: Path) -> float:
        """Writes predicted.xyz, and gives the seconds of the whole process."""
        how = ("--output", "predicted.xyz", "--device", "cpu", "--threads", 1)
        start = time.perf_counter()
        self._mlip("eval", model, frame, *how)
        return time.perf_counter() - start

    def forces(self, model: Path, frame: Path) -> np.typing.NDArray[np.float64]:
        self.evaluate(model, frame)
        return np.array(next(ase.io.iread(self.folder / "predicted.xyz")).arrays["mlip_forces"])

    def training_time(self, preset: str, frame: Path) -> float:
        """With AdamW, as the rival's step is."""
        how = f"--preset {preset} --epochs 30 --threads 1 --set train.optimizer=adamw"
        self.train(frame, self.folder / "run", *how.split())
        return float(json.loads((self.folder / "run/summary.json").read_text())["step_us_per_atom"])

    def lammps(self, model: Path, frame: Path, ranks: int = 1) -> Dynamics:
        """Whole steps, on a frame of silicon."""
        atoms = next(ase.io.iread(frame))
        atoms.wrap()
        ase.io.write(self.folder / "frame.data", atoms, format="lammps-data")
        plugin = self.build / "lib/mlipplugin.so"
        script = LAMMPS_INPUT.format(plugin=plugin, model=model, steps=LAMMPS_STEPS)
        (self.folder / "in.bench").write_text(script)
        launcher = ["mpirun", "-np", ranks] if ranks > 1 else []
        log = self._run([*launcher, self.build / "bin/lmp", "-in", "in.bench"], ranks)
        seconds = float(re.findall(r"Loop time of (\S+)", log)[-1])
        ghosts = float(re.findall(r"Nghost:\s+(\S+)", log)[-1])
        return Dynamics(1e6 * seconds / LAMMPS_STEPS / len(atoms), ghosts)
