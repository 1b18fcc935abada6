"""What the makers that run in PyTorch share."""

import sys
from pathlib import Path

import torch
from ase.calculators.morse import MorsePotential

from common import frames


def train_briefly(parameters, forces_of, steps=20):
    """Moves every weight away from its start, towards a Morse potential's forces."""
    chosen = [frames()[i] for i in (0, 3)]
    for atoms in chosen:
        atoms.calc = MorsePotential(epsilon=0.3, r0=2.0, rho0=2.5, rcut1=1.9, rcut2=2.4)
    optimiser = torch.optim.Adam(parameters, lr=0.01)
    for step in range(steps):
        atoms = chosen[step % 2]
        optimiser.zero_grad()
        (forces_of(atoms) - torch.tensor(atoms.get_forces())).square().mean().backward()
        optimiser.step()


def arguments():
    torch.set_num_threads(1)
    torch.manual_seed(1)
    torch.set_default_dtype(torch.float64)
    return Path(sys.argv[1]), sys.argv[2:]
