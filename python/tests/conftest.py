import os
import re
import subprocess
import sys
from pathlib import Path

import ase.build
import ase.io
import pytest
from ase.calculators.emt import EMT
from ase.constraints import FixAtoms

from mlip.importer.command import main
from references import unpack

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(os.environ.get("MLIP_TEST_BUILD", ROOT / "build")) / "bin"
POTENTIALS = ROOT / "potentials"


@pytest.fixture(scope="session")
def lammps_potentials():
    """The folder of them in LAMMPS's source."""
    cache = (PROGRAMS.parent / "CMakeCache.txt").read_text()
    source = re.findall(r"^LAMMPS_SOURCE_DIR:PATH=(.*?)(?:/src)?$", cache, re.M)[0]
    return Path(source) / "potentials"


@pytest.fixture(scope="session")
def copper_frames(tmp_path_factory):
    """Six systems of five frames each, labelled by the effective medium theory."""
    frames = []
    for number in range(30):
        atoms = ase.build.bulk("Cu", a=3.5 + 0.03 * (number // 5), cubic=True).repeat((2, 1, 1))
        atoms.rattle(0.03 * (5 - number % 5), seed=number)
        atoms.set_tags([0] * 7 + [2])
        atoms.constraints, atoms.calc = [FixAtoms([0])], EMT()
        atoms.info["system"] = f"s{number // 5}"
        atoms.get_stress()
        frames.append(atoms)
    path = tmp_path_factory.mktemp("copper") / "copper.xyz"
    ase.io.write(path, frames)
    return path


@pytest.fixture(scope="session")
def imported(tmp_path_factory):
    """Gives the model of a fixture, which is imported once."""
    folder = tmp_path_factory.mktemp("imported")

    def model_of(name):
        model = folder / f"{name}.bin"
        options = ["--head", "spice"] if re.search("mh-|mf-|omni", name) else []
        options += ["--energy-unit", "eV"] if "painn" in name else []
        if not model.exists():
            assert main([str(unpack(name, folder)), "--output", str(model), *options]) == 0
        return model

    return model_of


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a shell command in the test's folder, with the build's programs on the path."""
    monkeypatch.chdir(tmp_path)
    for folder in (Path(sys.executable).parent, PROGRAMS):
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    monkeypatch.setenv("LAMMPS_POTENTIALS", str(POTENTIALS))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("LAMMPS_PLUGIN_PATH", str(PROGRAMS.parent / "lib"))

    def run_command(command, status=0):
        done = subprocess.run(command, shell=True, capture_output=True, text=True, timeout=600)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run_command
