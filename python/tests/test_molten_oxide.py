"""A compound is underbound by the tabulated cohesive energies, but has to stay a liquid."""

import re

import ase.io
import numpy as np
import pytest
from ase.spacegroup import crystal

START = """
units metal
read_data {data}
pair_style {style}
pair_coeff * * {file} Si O
neigh_modify delay 0
timestep 0.001
"""
MELT = """
velocity all create 12000 1
fix hold all nvt temp 8000 5000 0.1
run 4000
unfix hold
"""
DENSITY = """
variable density equal density
fix hold all npt temp 5000 5000 0.1 iso 0 0 0.5
run 1500
reset_timestep 0
fix mean all ave/time 1 2500 2500 v_density
compute moved all msd com yes
thermo_style custom step temp density c_moved[4]
run 2500
print "found: $(f_mean) $(c_moved[4])"
unfix hold
"""
LABEL = """
write_data melt.data
fix hold all nvt temp 5000 5000 0.1
compute pe all pe/atom
dump 1 all custom 100 frames.dump id element x y z fx fy fz c_pe
dump_modify 1 element Si O units yes format float %.10g
run 10000
"""


def test_molten_silica_stays_a_liquid(run, tmp_path, lammps_potentials):
    """Its frames have one volume, no stress and no lone atom. Tersoff's potential labels them."""

    def density_and_motion(script):
        (tmp_path / "in.melt").write_text(script)
        return np.array(re.findall(r"^found: (.*)", run("lmp -in in.melt").stdout, re.M)[0].split())

    atoms = crystal(["Si", "O"], [(0, 0, 0), (0.125,) * 3], spacegroup=227, cellpar=7.13).repeat(
        (2, 2, 1)
    )
    ase.io.write("start.data", atoms, "lammps-data", specorder=["Si", "O"], masses=True)
    tersoff = START.format(
        data="start.data", style="tersoff", file=lammps_potentials / "SiO.tersoff"
    )
    expected = density_and_motion(tersoff + MELT + DENSITY + LABEL).astype(float)
    done = run("mlip-train --train frames.dump --out run --preset mace-32 --epochs 15 --threads 1")
    assert "tabulated cohesive energy" in done.stderr
    model = START.format(data="melt.data", style="mlip run/model.bin", file="")
    found = density_and_motion(model + DENSITY).astype(float)
    # 96 atoms for 2.5 ps give a density to about 5%. A vapour would have a tenth of it.
    assert found[0] == pytest.approx(expected[0], rel=0.2)
    assert found[1] > 1  # square angstrom; a glass has a few tenths
