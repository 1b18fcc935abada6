"""The rounds of labelling, training and exploring, and the time that each gets."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import ase
import numpy as np

from mlip._console import say
from mlip._dynamics import Conditions
from mlip._library import MlipError
from mlip._structures import supercell
from mlip.calculator import MLIP
from mlip.check.heat import measured_cohesion
from mlip.learn import explore
from mlip.learn.explore import Exploration, Explorer
from mlip.learn.folder import Folder
from mlip.learn.labeller import Labeller
from mlip.learn.student import Student

MOST_FAILURES = 5  # in a row, which no single bad frame explains
FEWEST_LABELS = 4
GROWTH = 1.5  # of a round's time, since late rounds have more to learn and less to find


@dataclass(frozen=True)
class Thrift:
    cell_atoms: int
    first_labels: int
    most_picks: int  # in a round, by grade
    quiet_rounds: int  # before the long training; each explores twice as far as the last


OF_TEACHER, OF_CALCULATOR = Thrift(64, 40, 60, 3), Thrift(32, 16, 20, 2)


@dataclass
class Plan:
    """Seconds, as shares of the whole time, but for what the end needs."""

    whole: float
    end: float  # by the monotonic clock, before the check
    exploration_share: float = 0.04

    @property
    def left(self) -> float:
        return self.end - time.monotonic()

    @property
    def exploration(self) -> float:
        return self.exploration_share * self.whole

    def allow_for(self, found: Exploration) -> None:
        """Gives the next exploration the time to be thorough, within reason."""
        if found.fewest_steps < explore.FEWEST_STEPS:
            needed = 1.5 * self.exploration_share * explore.FEWEST_STEPS / found.fewest_steps
            self.exploration_share = min(needed, 0.15)

    def training(self, n_rounds: int, is_polishing: bool) -> float:
        usual = min(0.015 * GROWTH**n_rounds, 0.1) * self.whole
        spare = self.left - self.exploration
        # A long training leaves time for one more round, in case its student finds something.
        wanted = max(0.85 * spare, min(spare, usual)) if is_polishing else min(usual, spare)
        return max(wanted, 3)


class Loop:
    def __init__(
        self,
        folder: Folder,
        labeller: Labeller,
        student: Student,
        structures: Sequence[ase.Atoms],
        conditions: Sequence[Conditions],
        plan: Plan,
        seed: int,
    ) -> None:
        self.folder, self.labeller, self.student, self.plan = folder, labeller, student, plan
        self.state, self.thrift = folder.state, OF_TEACHER if labeller.teacher else OF_CALCULATOR
        self.random = np.random.default_rng([seed, len(folder.labelled), len(folder.failed)])
        self.cells = [supercell(atoms, self.thrift.cell_atoms) for atoms in structures]
        self.n_quiet = 0  # explorations in a row
        self.explorer = Explorer(self.cells, conditions, self.random)

    def _say(self, message: str) -> None:
        minutes, seconds = divmod(max(round(self.plan.left), 0), 60)
        say(f"[{minutes}m{seconds:02d}s left] {message}")

    def _lone_atoms(self) -> list[ase.Atoms]:
        """The teacher's, unless it never saw any. A DFT code would need their spins."""
        teacher, given = self.labeller.teacher, self.cells[0]
        if not teacher:
            return []
        symbols = sorted({symbol for atoms in self.cells for symbol in atoms.symbols})
        lone = {symbol: teacher.get_potential_energy(ase.Atoms(symbol)) for symbol in symbols}
        cohesion = (
            sum(lone[symbol] for symbol in given.symbols) - teacher.get_potential_energy(given)
        ) / len(given)
        if cohesion < 0.75 * measured_cohesion(given):
            say(f"note: the teacher binds by only {cohesion:.2g} eV, so its lone atoms are unused")
            return []
        return [ase.Atoms(symbol, info={"config_type": "lone"}) for symbol in symbols]

    def _label(self) -> None:
        waiting, failures, said = self.folder.waiting(), 0, time.monotonic()
        if waiting:
            self._say(f"labelling {len(waiting)} frames with {self.labeller.source}")
        for k, atoms in enumerate(waiting):
            if self.plan.left < 0 and len(self.folder.labelled) >= self.thrift.first_labels:
                return
            if time.monotonic() > said + 30:
                self._say(f"labelled {k} of {len(waiting)}")
                said = time.monotonic()
            try:
                labelled = self.labeller.label(atoms)
            except Exception as cause:  # the user's calculator may raise anything
                failures += 1
                self._note_failure(atoms, f"{type(cause).__name__}: {cause}", failures)
            else:
                failures = 0
                self.folder.add_label(labelled)

    def _note_failure(self, atoms: ase.Atoms, cause: str, in_a_row: int) -> None:
        self.folder.add_failure(atoms, cause)
        if in_a_row == MOST_FAILURES:
            raise MlipError(
                f"{self.labeller.source} failed on {in_a_row} frames in a row, last with {cause}. "
                f"The {len(self.folder.labelled)} labels are kept; mend it, and add --resume"
            )
        say(f"warning: frame {atoms.info['label_number']} goes to failed.xyz: {cause}")
        self.labeller.start()

    def _train(self) -> None:
        state, fresh = self.state, self.folder.labelled[self.state.n_trained_on :]
        has_student = self.folder.model.exists()
        if has_student and not fresh and not state.is_polishing:
            return
        unseen = self.student.error_on(fresh) if fresh and has_student else None
        seconds = self.plan.training(len(state.rounds), state.is_polishing)
        missed = f"; the new ones were missed by {unseen:.0f} meV/Å" if unseen else ""
        self._say(
            f"training on {len(self.folder.labelled)} labels for up to {seconds:.0f} s{missed}"
        )
        error = self.student.train(300 if state.is_polishing else 60, seconds)
        state.n_trained_on = len(self.folder.labelled)
        record = {"labels": state.n_trained_on, "new_force_rmse": unseen, "valid_force_rmse": error}
        state.rounds.append(record)
        self.folder.save()

    def _explore(self) -> Exploration:
        n_rounds, student = len(self.state.rounds), self.student
        n_steps = min(explore.FEWEST_STEPS << self.n_quiet, explore.MOST_STEPS)
        calculator = MLIP(self.folder.model, student.device, threads=student.threads)
        found = self.explorer.explore(calculator, n_steps, self.plan.exploration)
        highest, record = max(found.grades, default=None), self.state.rounds[-1]
        record |= {"share_outside": found.share_outside, "highest_grade": highest}
        words = [f"{found.share_outside:.0%} of {len(found.grades)} explored frames are outside"]
        words += [f"up to a grade of {highest:.2g}"] if highest else []
        error = (
            f"validation {record['valid_force_rmse']:.0f} meV/Å; "
            if record["valid_force_rmse"]
            else ""
        )
        self._say(f"round {n_rounds}: {error}{', '.join(words + found.faults[:1])}")
        return found

    def _pick(self, found: Exploration) -> list[ase.Atoms]:
        """What is new. A teacher also labels ordinary frames, for a fifth of the time."""
        outside = [
            a for a in found.candidates if a.info["grade"] > 1 and explore.is_worth_a_label(a)
        ]
        picked = self.student.select(outside, self.thrift.most_picks)
        inside = [atoms for atoms in found.candidates if atoms.info["grade"] <= 1]
        if self.labeller.teacher and inside:
            seconds = self.plan.training(len(self.state.rounds), self.state.is_polishing) / 5
            affordable = int(seconds / self.labeller.seconds_per_atom / len(inside[0]))
            count = min(affordable, len(inside) // 2)
            picked += [inside[k] for k in self.random.choice(len(inside), count, replace=False)]
        if not picked and not found.candidates:
            picked = list(explore.first_frames(self.cells, self.thrift.first_labels, self.random))
        return picked

    def _start(self) -> None:
        for _ in range(3):
            self._label()
            if sum(len(atoms) > 1 for atoms in self.folder.labelled) >= FEWEST_LABELS:
                return
            frames = explore.first_frames(self.cells, self.thrift.first_labels, self.random)
            self.folder.enqueue([*frames, *self._lone_atoms()])
        raise MlipError("too few frames could be labelled; are the structures single atoms?")

    def run(self) -> str | None:
        """Returns why it did not converge, if it did not."""
        self._start()
        while not self.state.converged:
            self._label()
            self._train()
            found = self._explore()
            self.plan.allow_for(found)
            self.n_quiet = self.n_quiet + 1 if found.has_nothing_new else 0
            is_settled = self.n_quiet >= self.thrift.quiet_rounds
            next_round = self.plan.exploration + 0.02 * self.plan.whole
            is_last = self.plan.left < next_round
            self.state.converged = found.is_quiet and (self.state.is_polishing or is_last)
            if not self.state.converged and is_last:
                self.state.is_polishing = False
                self.folder.enqueue(self._pick(found))  # for a run that resumes
                self.folder.save()
                return _obstacle(found)
            if not self.state.converged:
                self.state.is_polishing = is_settled or self.plan.left < 0.4 * self.plan.whole
                self.folder.enqueue(self._pick(found))
            self.folder.save()
        return None


def _obstacle(found: Exploration) -> str:
    if found.faults:
        return f"the student's dynamics still break down: {found.faults[0]}"
    if found.has_nothing_new:
        return "there was too little time to explore these conditions"
    return (
        f"{found.share_outside:.0%} of the explored frames are still outside the labels, "
        f"up to a grade of {max(found.grades):.2g}"
    )
