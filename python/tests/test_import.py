"""Imported models against their own packages' predictions, and files that must be refused."""

import os
import pickle
import random
import struct
import zipfile

import ase.units
import numpy as np
import pytest

from mlip import Model
from mlip.calculator import MLIP
from mlip.importer.command import main
from references import (
    CHECKPOINTS,
    OTHER_RELEASES,
    expected_frames,
    expected_of,
    relative_error,
    unpack,
    worst_errors,
)

KCAL_PER_MOL, HARTREE, BOHR = ase.units.kcal / ase.units.mol, ase.units.Hartree, ase.units.Bohr


# In double only the tables differ from the original; floats add their rounding.
@pytest.mark.parametrize(("precision", "tolerance"), [("double", 1e-5), ("mixed", 2e-4)])
@pytest.mark.parametrize("name", CHECKPOINTS)
def test_predictions_match_the_package(imported, name, precision, tolerance):
    assert max(worst_errors(imported(name), expected_of(name), precision)) < tolerance


@pytest.mark.parametrize("name", OTHER_RELEASES)
def test_other_releases_match_their_own_predictions(imported, name):
    assert max(worst_errors(imported(name), expected_of(name), "double")) < 1e-5


def test_a_subset_of_elements_predicts_the_same(imported, tmp_path):
    checkpoint, subset = unpack("mace-mpa-0.model", tmp_path), tmp_path / "subset.bin"
    assert main([str(checkpoint), "--output", str(subset), "--elements", "si,H,O"]) == 0
    assert Model.load(subset).description["elements"] == ["Si", "H", "O"]
    silanol, record = list(expected_frames(expected_of("mace-mpa-0")))[3]
    forces = MLIP(subset, precision="double").get_forces(silanol)
    assert np.abs(forces - record["forces"]).max() < 1e-5 * np.abs(record["forces"]).max()


def test_info_shows_the_origin(imported, run):
    shown = run(f"mlip info {imported('mace-mh-0.model')}").stdout
    assert "mace-mh-0.model" in shown and "spice" in shown and "imported_sha256" in shown


class Foreign:
    def __reduce__(self):
        return os.mkdir, ("made-by-the-pickle",)


def write_bad_file(kind, folder):
    path, whole = folder / "bad.model", unpack("mace-mp-0b.model", folder).read_bytes()
    contents = {"truncated": whole[: len(whole) // 2], "text": b"3\n\nH 0 0 0\n", "empty": b""}
    path.write_bytes(contents.get(kind, pickle.dumps(Foreign())))
    if kind == "archived pickle":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("bad/data.pkl", pickle.dumps(Foreign()))
    return path


def refusal(capsys, checkpoint, *options):
    before = set(checkpoint.parent.iterdir())
    assert main([str(checkpoint), "--output", str(checkpoint.parent / "out.bin"), *options]) == 1
    assert set(checkpoint.parent.iterdir()) == before
    message = capsys.readouterr().err
    assert checkpoint.name in message
    return message


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("truncated", "truncated"),
        ("text", "not a checkpoint"),
        ("empty", "empty"),
        ("pickle", "posix.mkdir"),
        ("archived pickle", "posix.mkdir"),
    ],
)
def test_a_bad_file_is_refused_and_leaves_nothing(kind, cause, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cause in refusal(capsys, write_bad_file(kind, tmp_path))


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("mace-mh-1.model", [], "--head"),
        ("sevennet-mf-0.pth", [], "--head: omat, spice, mpa"),
        ("sevennet-0.pth", ["--head", "mpa"], "only one task"),
        ("nequix-mp.nqx", ["--as-version", "0.5"], "from 0.1.0 to 0.4.5"),
        ("mace-mh-0.model", [], "--head"),
        ("mace-mh-0.model", ["--head", "omol"], "spice"),
        ("mace-mp-0b.model", ["--elements", "Si,Au"], "'Au'"),
        ("painn-bessel.pt", ["--head", "omat"], "only MACE"),
        ("painn-bessel.pt", [], "--energy-unit: eV, kcal/mol"),
        ("mace-old-soft.model", [], "before 0.3.10"),
        ("mace-mp-0b.model", ["--as-version", "0.3.6"], "their own conventions"),
        ("sevennet-0.pth", ["--length-unit", "bohr"], "works in angstrom"),
        ("nequip-0-17.ckpt", ["--length-unit", "bohr"], "with ZBL"),
        ("nequip-0-17.ckpt", ["--as-version", "0.20"], "from 0.7.0 to 0.19.1"),
        ("nequip-0-17.ckpt", ["--as-version", "new"], "not a version"),
    ],
)
def test_what_is_not_supported_is_named(name, options, cause, tmp_path, capsys):
    assert cause in refusal(capsys, unpack(name, tmp_path), *options)


def test_random_damage_is_refused_or_harmless(imported, tmp_path):
    path, output = unpack("painn-bessel.pt", tmp_path), tmp_path / "out.bin"
    whole, generator = path.read_bytes(), random.Random(1)
    water, _ = list(expected_frames(expected_of("painn-bessel")))[4]
    expected = MLIP(imported("painn-bessel.pt")).get_potential_energy(water)
    for _ in range(20):
        damaged = bytearray(whole)
        damaged[generator.randrange(len(whole))] ^= 1 << generator.randrange(8)
        path.write_bytes(damaged)
        if main([str(path), "--output", str(output), "--energy-unit", "eV"]) == 0:
            assert MLIP(output).get_potential_energy(water) == expected


def edited(name, folder, *edits):
    """The fixture with some bytes replaced; in a pickle, by as many."""
    path = unpack(name, folder)

    def changed(data):
        for old, new in edits:
            data = data.replace(old, new)
        return data

    if path.is_dir():
        (path / "model.json").write_bytes(changed((path / "model.json").read_bytes()))
        return path
    with zipfile.ZipFile(path) as archive:
        entries = {entry: archive.read(entry) for entry in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for entry, data in entries.items():
            archive.writestr(entry, changed(data))
    return path


def model_from(checkpoint, *options):
    model = checkpoint.with_name("out.bin")
    assert main([str(checkpoint), "--output", str(model), *options]) == 0
    return model


@pytest.mark.parametrize(
    ("name", "edit", "advice", "release"),
    [
        ("nequip-0-17.ckpt", (b"0.17.0", b"0.20.0"), "--as-version 0.19.1", "0.19.1"),
        ("nequip-0-15.nequip.zip", (b"0.15.0", b"0.19.2"), "--as-version 0.19.1", "0.19.1"),
        ("nequip-0-7.ckpt", (b"0.7.0", b"0.6.2"), "--as-version 0.7.0", "0.7.0"),
        ("nequip-0-16.ckpt", (b"versions", b"nameless"), "ZBL changed in 0.17.0", "0.16.2"),
        ("sevennet-0-11.pth", (b"0.11.0", b"0.14.0"), "--as-version 0.13.0", "0.13.0"),
        ("sevennet-0-10.pth", (b"\0version", b"\0unnamed"), "changed in 0.11.0", "0.10.4"),
        ("painn-2-2.pt", (b"2.2.0", b"3.0.0"), "--as-version 2.2.0", "2.2.0"),
        ("m3gnet-plain", (b'_version": 2', b'_version": 3'), "--as-version 4.1.2", "2.0.4"),
        ("m3gnet-4-1", (b"debug_mode", b"calc_spin"), "--as-version 4.1.2", "4.1.2"),
        ("m3gnet-plain", (b"_m3gnet", b"_elsewhere"), "changed in 3.0.0", "2.0.4"),
    ],
)
def test_an_unchecked_or_unknown_release_is_named_by_the_user(
    name, edit, advice, release, tmp_path, capsys
):
    checkpoint = edited(name, tmp_path, edit)
    assert advice in refusal(capsys, checkpoint, "--energy-unit", "eV")
    model = model_from(checkpoint, "--energy-unit", "eV", "--as-version", release)
    assert max(worst_errors(model, expected_of(name), "double")) < 1e-5
    assert Model.load(model).description["provenance"]["read_as_version"] == release


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("nequip-0-15.ckpt", (b"versions", b"nameless")),
        ("nequip-parity.ckpt", (b"versions", b"nameless")),
        ("nequip-0-16.ckpt", (b"0.16.2", b"0.15.0")),  # as the snapshots before 0.16.0 have it
    ],
)
def test_a_checkpoints_structure_shows_its_conventions(name, edit, tmp_path):
    model = model_from(edited(name, tmp_path, edit))
    assert max(worst_errors(model, expected_of(name), "double")) < 1e-5


@pytest.mark.parametrize("name", ["nequip-0-7.nequip.zip", "nequip-0-7.ckpt"])
def test_the_recorded_release_is_kept(imported, name):
    assert Model.load(imported(name)).description["provenance"]["recorded_version"] == "0.7.0"


@pytest.mark.parametrize(
    ("name", "options", "energy", "length"),
    [
        ("painn-bessel.pt", "--energy-unit hartree --length-unit bohr", HARTREE, BOHR),
        ("painn-gaussian.pt", "--energy-unit kcal/mol --length-unit bohr", KCAL_PER_MOL, BOHR),
        ("nequip-parity.ckpt", "--energy-unit hartree --length-unit bohr", HARTREE, BOHR),
        ("nequip-real.ckpt", "", KCAL_PER_MOL, 1),  # its ZBL records the unit
    ],
)
def test_units_are_converted(name, options, energy, length, tmp_path):
    atoms, record = next(expected_frames(expected_of(name)))
    atoms.set_cell(atoms.cell * length, scale_atoms=True)
    atoms.calc = MLIP(model_from(unpack(name, tmp_path), *options.split()), precision="double")
    # The tables' error, as above; ASE's constants differ from ours by 1e-8.
    assert relative_error(atoms.get_forces() * length / energy, record["forces"], 0) < 1e-5
    assert atoms.get_potential_energy() / energy == pytest.approx(record["energy"], rel=1e-6)


def test_energies_that_cannot_be_in_ev_need_their_unit(tmp_path, capsys):
    oxygen = (struct.pack("<d", energy) for energy in (-2041.8, -2041.8 * 96.485))
    checkpoint = edited("nequip-parity.ckpt", tmp_path, tuple(oxygen))
    assert "too large to be in eV" in refusal(capsys, checkpoint)
