preset: mace-32
model:
  channels: 16
  cutoff: 4
data:
  valid_fraction: 0 # every label is dear
