"""The rivals' side. NAME_model.py runs in an environment made from NAME.txt, and has:

SETTINGS                              the ways to run it, of which the fastest counts
make(folder, model)                   saves a checkpoint with seeded weights, and gives its path
prepare(checkpoint, atoms, setting)   finds the neighbours, and gives a function for the forces

That function also finds the energy and the stress.
"""

ELEMENTS = ("Si", "Cr", "Mn", "Fe", "Co", "Ni")
HEAD = "PBE"  # of SevenNet's tasks
