# For the Si training frames of Zuo et al., J. Phys. Chem. A 124, 731 (2020).
preset: mace-32
train:
  epochs: 200
