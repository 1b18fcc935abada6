"""Takes potentials of one element far beyond their data, and measures what they do there."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import ase.build
import ase.io
import numpy as np
from ase import units
from ase.data import atomic_masses, atomic_numbers
from ours import Ours

from mlip import Engine, Frame, Model

ROOT = Path(__file__).resolve().parent.parent
LATTICES = ("fcc", "bcc", "sc", "diamond")


class Element(NamedTuple):
    """As measured. The liquid is at 1.3 times the melting point."""

    symbol: str
    lattice: str
    constant: float  # angstrom
    cohesion: float  # eV
    kelvin: float
    density: float  # g/cm3


ELEMENTS = (
    Element("Si", "diamond", 5.43, 4.63, 2193, 2.4),
    Element("Cu", "fcc", 3.615, 3.49, 1765, 7.7),
    Element("Ni", "fcc", 3.52, 4.44, 2246, 7.3),
)


class Findings(NamedTuple):
    element: Element
    title: str
    cohesion: float  # eV
    lowest_lattice: float  # eV/atom above the ground state, of any of the lattices at any volume
    lowest_cell: float  # the same, of the relaxed random cells
    largest_fall: float  # eV, on any way on which the energy should only rise
    pressure: float  # GPa, at 0.7 volumes
    dimer: float  # its energy at 0.6 angstrom, over ZBL's
    density: float  # g/cm3


def zbl(number: int, r: float) -> float:
    t = 2 * number**0.23 * r / 0.4685
    terms = ((0.18175, 3.1998), (0.50986, 0.94229), (0.28022, 0.4029), (0.02817, 0.20162))
    return float(14.399645 * number**2 / r * sum(a * np.exp(-b * t) for a, b in terms))


def lattice(symbol: str, name: str, volume: float) -> ase.Atoms:
    """`volume` is that of an atom."""
    atoms: ase.Atoms = ase.build.bulk(symbol, name, a=1.0)
    atoms.set_cell(atoms.cell * (volume * len(atoms) / atoms.get_volume()) ** (1 / 3), True)
    return atoms


class Probe:
    """A potential with its own ground state, whose `volume`, `bond` and `energy` are an atom's."""

    def __init__(self, model: Path, element: Element) -> None:
        self.engine = Engine(Model.load(model), "cpu", "double", 1)
        self.symbol, self.name = element.symbol, element.lattice
        measured = ase.build.bulk(self.symbol, self.name, a=element.constant)
        volumes = measured.get_volume() / len(measured) * np.linspace(0.9, 1.1, 101)
        energies = self.per_atom([lattice(self.symbol, self.name, v) for v in volumes])
        self.volume, self.energy = volumes[energies.argmin()], energies.min()
        self.crystal = lattice(self.symbol, self.name, self.volume).repeat(4)
        self.distances = self.crystal.get_distances(0, range(len(self.crystal)), mic=True)
        self.bond = self.distances[1:].min()

    def energies(self, frames: Sequence[ase.Atoms]) -> np.typing.NDArray[np.float64]:
        views = [Frame(a.numbers, a.positions, a.cell.array, a.pbc) for a in frames]
        return np.array([found.value for found in self.engine.evaluate(views)])

    def per_atom(self, frames: Sequence[ase.Atoms]) -> np.typing.NDArray[np.float64]:
        return self.energies(frames) / [len(atoms) for atoms in frames]

    def scan(self, name: str, volumes: Sequence[float]) -> np.typing.NDArray[np.float64]:
        frames = [lattice(self.symbol, name, v * self.volume) for v in volumes]
        return self.per_atom(frames) - float(self.energy)

    def dimer(self, r: float) -> ase.Atoms:
        return ase.Atoms([self.symbol] * 2, [(0, 0, 0), (r, 0, 0)])

    def pushed(self, r: float) -> ase.Atoms:
        """The crystal, with one atom moved to this distance from a neighbour."""
        atoms: ase.Atoms = self.crystal.copy()
        atoms.set_distance(0, 1 + self.distances[1:].argmin(), r, fix=0, mic=True)
        return atoms

    def lone(self) -> float:
        return float(self.energies([ase.Atoms(self.symbol)])[0])

    def largest_fall(self) -> float:
        gaps = np.linspace(0.6 * self.bond, 0.1, 60)
        ways = [self.scan(name, np.linspace(0.6, 0.1, 101).tolist()) for name in LATTICES]
        ways += [self.energies([make(r) for r in gaps]) for make in (self.dimer, self.pushed)]
        return max(float((np.maximum.accumulate(way) - way).max()) for way in ways)

    def pressure(self, volume: float) -> float:
        below, above = self.scan(self.name, [volume - 1e-4, volume + 1e-4])
        return float((below - above) / (2e-4 * self.volume) / units.GPa)

    def random_cells(self, count: int) -> list[ase.Atoms]:
        """Of 2 to 8 atoms, anywhere in a skewed cell of 0.6 to 1.6 volumes."""
        random, cells = np.random.default_rng(1), []
        for _ in range(count):
            n_atoms, cell = random.integers(2, 9), np.eye(3) + random.uniform(-0.25, 0.25, (3, 3))
            volume = n_atoms * self.volume * random.uniform(0.6, 1.6)
            cell *= (volume / np.linalg.det(cell)) ** (1 / 3)
            positions = random.random((n_atoms, 3)) @ cell
            cells.append(ase.Atoms([self.symbol] * n_atoms, positions, cell=cell, pbc=True))
        return cells


def _lowest_cell(ours: Ours, model: Path, probe: Probe) -> float:
    """A cell that collapses has no energy, and counts as a hole without a bottom."""
    relaxed = ours.relaxed(model, probe.random_cells(100))
    lowest = min(atoms.info.get("mlip_energy", -np.inf) / len(atoms) for atoms in relaxed)
    return float(lowest - probe.energy)


def _liquid_density(ours: Ours, model: Path, e: Element) -> float:
    mass = atomic_masses[atomic_numbers[e.symbol]]
    crystal = {"element": e.symbol, "lattice": e.lattice, "a": e.constant, "mass": mass}
    log = ours.script(ROOT / "examples/melting/in.melting", model=model, T=e.kelvin, **crystal)
    return float(re.findall(r"^density: (\S+)", log, re.M)[0])


def measure(ours: Ours, model: Path, element: Element, title: str) -> Findings:
    probe = Probe(model, element)
    volumes = np.geomspace(0.3, 3, 200).tolist()
    dimer = probe.energies([probe.dimer(0.6)])[0] - 2 * probe.lone()
    return Findings(
        element,
        title,
        cohesion=probe.lone() - probe.energy,
        lowest_lattice=min(probe.scan(name, volumes).min() for name in LATTICES),
        lowest_cell=_lowest_cell(ours, model, probe),
        largest_fall=probe.largest_fall(),
        pressure=probe.pressure(0.7),
        dimer=dimer / zbl(atomic_numbers[element.symbol], 0.6),
        density=_liquid_density(ours, model, element),
    )
