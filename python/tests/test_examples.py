"""Each example, briefly. Those on the potentials give sane values, and those that train learn."""

import json
import re

import ase.io
import numpy as np
import pytest

from conftest import POTENTIALS, ROOT
from references import unpack

EXAMPLES = ROOT / "examples"
COPPER = POTENTIALS / "Cu.bin"
BRIEFLY = "--epochs 30 --threads 1"
# Of the mean force: an untrained model misses by more than that, a briefly trained one by a fifth.
LEARNT = 1 / 3


def numbers_after(words, done):
    return [
        float(word)
        for word in re.findall(rf"^{words}:? ([-+.\de ]+\d)", done.stdout, re.M)[-1].split()
    ]


def force_error(run, model, frames):
    """The mean absolute error of the forces, as a share of their mean size."""
    labels = [atoms.calc.results["forces"] for atoms in ase.io.read(frames, ":")]
    errors = json.loads(run(f"mlip eval {model} {frames} --json").stdout)
    return errors["force_mae"] / 1000 / np.abs(labels).mean()


def test_melting(run):
    """Against experiment. A crystal near its melting point has 8.2 g/cm3 and 0.02 A2/ps."""
    done = run(f"lmp -in {EXAMPLES}/melting/in.melting -var steps 1000")
    # The molten frames have the crystal's density, so this one is an extrapolation.
    assert 0.85 * 7.7 < numbers_after("density", done)[0] < 8
    assert 0.25 < numbers_after("diffusion", done)[0] < 1.5  # 0.7; 2 ps give only a rough value


# Against experiment, which PBE itself misses by up to a sixth.
@pytest.mark.parametrize(
    ("options", "length", "constants"),
    [
        ("-var element Cu", 3.615, [176, 125, 82]),
        ("-var element Ni -var a 3.5", 3.52, [261, 151, 132]),
        ("-var element Si -var lattice diamond -var a 5.47", 5.43, [166, 64, 80]),
    ],
)
def test_elastic_constants(run, options, length, constants):
    done = run(f"lmp -in {EXAMPLES}/elastic/in.elastic {options}")
    assert numbers_after("lattice constant", done) == pytest.approx([length], rel=0.01)
    assert numbers_after("C11 C12 C44", done) == pytest.approx(constants, rel=0.2)


def test_vacancy(run):
    done = run(f"mpirun -n 3 lmp -partition 3x1 -in {EXAMPLES}/vacancy/in.neb -var steps 50")
    barrier = float(done.stdout.splitlines()[-1].split()[6])
    assert barrier == pytest.approx(0.72, abs=0.15)  # experiment


def test_alloy(run):
    done = run(f"lmp -in {EXAMPLES}/alloy/in.swap -var steps 60")
    assert (
        numbers_after("ordering energy", done)[0] < -5 and numbers_after("Mo-Ta order", done)[0] < 0
    )


def test_conductivity(run):
    sizes = "-var cells 2 -var steps 400 -var lags 5"
    done = run(f"lmp -in {EXAMPLES}/conductivity/in.green_kubo {sizes}")
    # Silicon's 30 W/(m K) build up over picoseconds, so these 40 fs hold about a hundredth.
    assert 0.1 <= numbers_after("conductivity", done)[0] < 3


def test_dispersion_contracts_the_lattice(run):
    done = run(f"lmp -in {EXAMPLES}/dispersion/in.dispersion")
    plain, corrected = map(float, re.findall(r"constant: ([\d.]+) A, and ([\d.]+)", done.stdout)[0])
    assert 0.01 < plain - corrected < 0.15


def test_import(run, tmp_path):
    done = run(f"{EXAMPLES}/import/run.sh {unpack('mace-mpa-0.model', tmp_path)} 5")
    assert "for 5 steps with 192 atoms" in done.stdout


def test_fine_tuning(run, copper_frames):
    frames = f"{copper_frames} " * 4
    done = run(f"{EXAMPLES}/fine_tuning/run.sh {COPPER} {frames} {BRIEFLY}")
    assert "replayed/model.bin on" in done.stdout
    before = force_error(run, COPPER, copper_frames)
    for model in ("tuned", "replayed"):  # they reach a third of it
        assert force_error(run, f"{model}/model.bin", copper_frames) < before / 2


@pytest.mark.parametrize(
    ("command", "expected", "model"),
    [
        ("catalysis/run.sh {model} {frames} 's1|s4'", "2 of 2 structures converged", "run"),
        ("many_elements/run.sh {model} {frames} {frames}", "tuned/model.bin:", "tuned"),
    ],
)
def test_training_scripts(run, copper_frames, command, expected, model):
    before = force_error(run, COPPER, copper_frames)
    filled = command.format(model=COPPER, frames=copper_frames)
    assert expected in run(f"{EXAMPLES}/{filled} {BRIEFLY}").stdout
    assert force_error(run, f"{model}/model.bin", copper_frames) < min(LEARNT, before / 2)


def test_optuna(run, copper_frames):
    job = f"3 --train {copper_frames} --preset mace-32 {BRIEFLY}"
    best = re.findall(
        r"^best: (\S+),", run(f"python {EXAMPLES}/optuna/search.py {job}").stdout, re.M
    )
    assert force_error(run, best[0], copper_frames) < LEARNT


def test_slurm_script_requeues_until_the_run_is_complete(run, tmp_path, copper_frames):
    """With stand-ins for SLURM's commands. The first srun signals its job after a validation."""
    interrupt = "until [ -d run/tensorboard ]; do sleep 0.05; done; kill -USR1 $!"
    stand_ins = {
        "srun": f'"$@" & [ -e requeued ] || {{ {interrupt}; }}; wait $!',
        "scontrol": 'echo "$@" >>requeued',
    }
    for name, text in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    job = f"PATH=.:$PATH SLURM_JOB_ID=7 {EXAMPLES}/slurm/train.sh --train {copper_frames} --out run"
    run(f"{job} --preset mace-32 --epochs 100000")
    assert "valid" in run(f"{job} --preset mace-32 --epochs 1").stdout
    assert (tmp_path / "requeued").read_text() == "requeue 7\n"
