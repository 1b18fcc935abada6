"""DeePMD's folders and ASE's formats, through mlip-convert and into the C reader."""

import ase.build
import ase.db
import ase.io
import dpdata
import pytest
from ase.calculators.emt import EMT
from ase.calculators.singlepoint import SinglePointCalculator
from ase.constraints import FixAtoms

from mlip.converter.command import main as convert

ESPRESSO = """
     Program PWSCF v.7.2 starts on  1Jan2024
     lattice parameter (alat)  =      10.0000  a.u.
     number of atoms/cell      =            2
     number of atomic types    =            1
     celldm(1)=  10.000000  celldm(2)=   0.000000  celldm(3)=   0.000000
     crystal axes: (cart. coord. in units of alat)
               a(1) = (   1.000000   0.000000   0.000000 )
               a(2) = (   0.000000   1.000000   0.000000 )
               a(3) = (   0.000000   0.000000   1.000000 )
     site n.     atom                  positions (alat units)
         1           Si  tau(   1) = (   0.0000000   0.0000000   0.0000000  )
         2           Si  tau(   2) = (   0.2500000   0.2500000   0.2000000  )
!    total energy              =     -15.00000000 Ry
     Forces acting on atoms (cartesian axes, Ry/au):

     atom    1 type  1   force =     0.00000000    0.00000000   -0.01000000
     atom    2 type  1   force =     0.00000000    0.00000000    0.01000000

          total   stress  (Ry/bohr**3)                   (kbar)     P=       14.71
   0.00010000   0.00000000   0.00000000           14.71        0.00        0.00
   0.00000000   0.00010000   0.00000000            0.00       14.71        0.00
   0.00000000   0.00000000   0.00010000            0.00        0.00       14.71
"""


@pytest.fixture
def frames():
    made = []
    for seed, symbols in enumerate(["CuCuAuAu", "CuCuAuAu", "CuAuAuAu"]):
        atoms = ase.build.bulk("Cu", a=3.9, cubic=True)
        atoms.symbols, atoms.calc = symbols, EMT()
        atoms.rattle(0.1, seed=seed)
        labels = {
            name: atoms.calc.get_property(name, atoms) for name in ("energy", "forces", "stress")
        }
        atoms.calc = SinglePointCalculator(atoms, **labels)
        made.append(atoms)
    return made


def converted(run, name, *options):
    """As the C programs see it, once they have sent the user to the converter."""
    assert "mlip-convert" in run(f"mlip data {name}", status=1).stderr
    assert convert([name, "--output", "out.xyz", *options]) == 0
    run("mlip data out.xyz --output read.xyz")
    return ase.io.read("read.xyz", ":")


def assert_same(found, expected):
    assert len(found) == len(expected)
    by_energy = (sorted(each, key=ase.Atoms.get_potential_energy) for each in (found, expected))
    for atoms, given in zip(*by_energy, strict=True):
        assert list(atoms.symbols) == list(given.symbols)
        # DeePMD's arrays are floats.
        assert atoms.positions == pytest.approx(given.positions, abs=1e-6)
        for name, value in given.calc.results.items():
            assert atoms.calc.results[name] == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize("layout", ["npy", "raw", "npy_mixed"])
def test_deepmd(run, frames, layout):
    systems = dpdata.MultiSystems(type_map=["Cu", "Au"])
    for atoms in frames:
        systems.append(dpdata.LabeledSystem(atoms, fmt="ase/structure"))
    getattr(systems, f"to_deepmd_{layout}")("data")
    assert_same(converted(run, "data"), frames)


def test_deepmd_without_its_elements_or_with_half_a_label(run, frames, tmp_path, capsys):
    system = dpdata.LabeledSystem(frames[0], fmt="ase/structure")
    system.append(dpdata.LabeledSystem(frames[1], fmt="ase/structure"))
    system.to_deepmd_npy("data", set_size=1)
    (tmp_path / "data/type_map.raw").unlink()
    assert convert(["data", "--output", "out.xyz"]) == 1
    assert "--elements" in capsys.readouterr().err
    assert_same(converted(run, "data", "--elements", "cu,au"), frames[:2])
    (tmp_path / "data/set.000/virial.npy").unlink()
    assert convert(["data", "--output", "other.xyz", "--elements", "Cu,Au"]) == 1
    assert "set.000 lacks virial.npy" in capsys.readouterr().err
    assert not (tmp_path / "other.xyz").exists()


@pytest.mark.parametrize(("name", "options"), [("a@1.db", []), ("rows.json", ["--format", "json"])])
def test_a_database_keeps_its_keys_and_the_forces_on_fixed_atoms(run, frames, name, options):
    with ase.db.connect(name) as database:
        for atoms in frames:
            atoms.constraints = [FixAtoms([1])]
            database.write(atoms, system="two words")
    found = converted(run, name, *options)
    assert_same(found, frames)
    assert found[0].info["system"] == "two words" and list(found[0].constraints[0].index) == [1]


def test_quantum_espresso_comes_in_our_units_and_signs(run, tmp_path):
    (tmp_path / "scf.out").write_text(ESPRESSO)
    (atoms,) = converted(run, "scf.out")
    assert atoms.cell[0, 0] == pytest.approx(5.29177, rel=1e-5)
    assert atoms.get_potential_energy() == pytest.approx(-15 * 13.60569, rel=1e-5)
    assert atoms.get_forces()[1, 2] == pytest.approx(0.25711, rel=1e-4)
    assert atoms.get_stress()[0] / ase.units.GPa == pytest.approx(-1.471, rel=1e-3)


def test_a_file_that_nothing_reads_is_named(run, tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("some words\n")
    assert convert(["notes.txt", "--output", "out.xyz"]) == 1
    assert "notes.txt: ASE" in capsys.readouterr().err and not (tmp_path / "out.xyz").exists()
