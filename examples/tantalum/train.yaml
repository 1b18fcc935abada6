# For the tantalum DFT frames of Thompson et al., J. Comput. Phys. 285, 316 (2015), which LAMMPS
# ships in examples/PACKAGES/pod/Ta/XYZ.
preset: mace-32
data:
  # These files call a pressure in bar "stress". A pressure is minus the stress.
  stress_unit: bar
  stress_sign: -1
  valid_fraction: 0.1
model:
  # Some cells are squeezed to a fraction of their volume.
  zbl: true
