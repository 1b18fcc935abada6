"""Searches for a learning rate and a batch size with Optuna, and stops the trials that lag.

    python search.py TRIALS --train frames.xyz --preset mace-32 --epochs 50

All that follows the number of trials goes to mlip-train.
"""

import csv
import subprocess
import sys
import time
from pathlib import Path

import optuna


def validation_losses(folder: Path) -> list[float]:
    """Of the rows that are complete so far."""
    table = folder / "metrics.csv"
    lines = table.read_text().split("\n")[:-1] if table.exists() else []
    return [float(row["valid_loss"]) for row in csv.DictReader(lines)]


def objective(trial: optuna.Trial) -> float:
    folder = Path(f"trial-{trial.number}")
    rate = trial.suggest_float("rate", 5e-3, 1e-1, log=True)
    atoms = trial.suggest_int("batch_atoms", 32, 512, log=True)
    settings = [f"--set=train.learning_rate={rate}", f"--set=train.batch_atoms={atoms}"]
    command = ["mlip-train", *sys.argv[2:], *settings, "--out", str(folder)]
    with (
        open(f"{folder}.log", "w") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as job,
    ):
        reported = 0
        while job.poll() is None:
            time.sleep(0.2)
            for loss in validation_losses(folder)[reported:]:
                reported += 1
                trial.report(loss, reported)
            if trial.should_prune():
                job.terminate()
                raise optuna.TrialPruned
    if job.returncode:
        raise RuntimeError(f"the trial failed; see {folder}.log")
    return min(validation_losses(folder))


def main() -> None:
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=1),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=2, n_warmup_steps=5),
    )
    study.optimize(objective, n_trials=int(sys.argv[1]), catch=RuntimeError)
    print(f"best: trial-{study.best_trial.number}/model.bin, with {study.best_params}")


if __name__ == "__main__":
    main()
