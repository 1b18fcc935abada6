# For relaxations of adsorbates on slabs, whose frames have `system`, `tags` and `move_mask`.
data:
  # Successive frames are nearly alike, so validation takes whole systems.
  split_by: system
  valid_fraction: 0.1
loss:
  # Fixed atoms teach too, where the frames keep their real forces. If not, set this to true.
  free_atoms_only: false
  # Open Catalyst's tags: below the surface, the top layer, and the adsorbate.
  tag_weights: {0: 1, 1: 2, 2: 3}
  energy_growth: 3
train:
  keep_elements: data
  epochs: 6
