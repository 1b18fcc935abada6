"""Imported models in LAMMPS, on several ranks and every back end, against their own packages."""

import re

import ase.io
import numpy as np
import pytest
from ase.calculators.lammps import Prism

from conftest import PROGRAMS, ROOT
from mlip.calculator import MLIP
from references import FIXTURES, expected_frames, relative_error

PLUGIN, EMULATED = "lib/mlipplugin.so", "tests/emulated-plugin.so"
UNIVERSAL = ("nequix-mp.nqx", "sevennet-mf-ompa.pth", "mace-mh-1.model")
SCRIPT = """
plugin load {plugin}
units metal
read_data in.data
pair_style mlip {model} precision double device {device}
pair_coeff * * Cu Si O H
dump 1 all custom 1 forces.dump fx fy fz
dump_modify 1 sort id format float %.15g
run 0
"""


@pytest.mark.parametrize(
    ("name", "ranks", "device", "plugin"),
    [
        ("mace-mpa-0.model", 1, "cpu", PLUGIN),
        ("mace-mpa-0.model", 4, "cpu", PLUGIN),
        ("mace-mpa-0.model", 2, "kokkos", PLUGIN),
        ("mace-mpa-0.model", 2, "cuda", EMULATED),
        ("nequip-oam.ckpt", 2, "cpu", PLUGIN),
        ("sevennet-l3i5.pth", 2, "cpu", PLUGIN),
        *((name, ranks, "cpu", PLUGIN) for name in UNIVERSAL for ranks in (1, 4)),
        ("nequix-mp.nqx", 2, "cuda", EMULATED),
        ("mace-mh-1.model", 2, "kokkos", PLUGIN),
        ("painn-gaussian.pt", 2, "cpu", PLUGIN),
        ("m3gnet-smooth", 2, "cpu", PLUGIN),
    ],
)
def test_forces_match_the_package(imported, run, tmp_path, name, ranks, device, plugin):
    atoms, record = next(expected_frames(FIXTURES / f"{name.partition('.')[0]}.json"))
    ase.io.write("in.data", atoms, "lammps-data", specorder=["Cu", "Si", "O", "H"], masses=True)
    script = SCRIPT.format(plugin=PROGRAMS.parent / plugin, model=imported(name), device=device)
    (tmp_path / "in.lammps").write_text(script)
    run(f"LAMMPS_PLUGIN_PATH= mpirun -n {ranks} lmp -in in.lammps")
    forces = Prism(atoms.cell.array).vector_to_ase(np.loadtxt("forces.dump", skiprows=9))
    assert relative_error(forces, record["forces"], 0.01) < 1e-5


def test_the_manuals_lines_for_dispersion_match_the_calculator(imported, run, tmp_path):
    atoms, _ = next(expected_frames(FIXTURES / "nequix-mp.json"))
    ase.io.write("in.data", atoms, "lammps-data", specorder=["Si", "O", "Cu", "H"], masses=True)
    (tmp_path / "model.bin").symlink_to(imported("nequix-mp.nqx"))
    (lines,) = re.findall(
        r"```\n([^`]*dispersion/d3[^`]*)```", (ROOT / "docs/lammps.md").read_text()
    )
    results = "thermo_style custom pe press\nthermo_modify format float %.12g\n"
    results += "".join(SCRIPT.splitlines(keepends=True)[-3:])
    script = f"units metal\nread_data in.data\n{lines.replace('Si O', 'Si O Cu H')}{results}"
    (tmp_path / "in.lammps").write_text(script)
    energy, bar = map(
        float, re.findall(r"Press *\n(.*)", run("lmp -in in.lammps").stdout)[0].split()
    )
    forces = Prism(atoms.cell.array).vector_to_ase(np.loadtxt("forces.dump", skiprows=9))

    def labels(calculator):
        pressure = -calculator.get_stress(atoms)[:3].mean() / ase.units.bar
        return calculator.get_potential_energy(atoms), calculator.get_forces(atoms), pressure

    plain, corrected = labels(MLIP("model.bin")), labels(MLIP("model.bin", dispersion="PBE"))
    for found, before, expected in zip((energy, forces, bar), plain, corrected, strict=True):
        # Of the correction itself. The two codes round the reference tables differently.
        assert relative_error(found - before, expected - before, 0) < 1e-3
