# For the four elements and the six binary alloys of Li et al., npj Comput. Mater. 6, 70 (2020).
preset: mace-64
train:
  epochs: 15
