"""The time budget's arithmetic, on a clock that only the trials move."""

import time
from dataclasses import dataclass, field

import pytest
from helpers import LINEAR, prepare

from costopt.learners.inputs import Dataset
from costopt.tuning import budget as budget_module
from costopt.tuning.budget import Budget
from costopt.tuning.history import new_study
from costopt.tuning.loop import Loop
from costopt.tuning.proposals import Proposer
from costopt.tuning.trial import TrialJob
from costopt.workers.progress import Progress


@dataclass
class Clocked:
    """One worker whose every trial takes `seconds`, and the clock."""

    reply: object
    seconds: float
    now: float = 1000.0
    due: dict = field(default_factory=dict)
    starts: list = field(default_factory=list)

    def monotonic(self):
        return self.now

    def capacity(self):
        return 1

    def submit(self, key, task, limit):
        self.due[key] = self.now + self.seconds
        self.starts.append((self.now - 1000, task[1]))

    def collect(self, timeout):
        ((key, due),) = self.due.items()
        self.now = min(due, self.now + timeout)
        return [(key, self.reply)] if self.now == due and self.due.pop(key) else []

    def cancel(self, key):
        del self.due[key]


class Folder:
    finishing_seconds = 4.0
    keep = discard_all_but = checkpoint = lambda *_: None


@pytest.fixture
def run(data, monkeypatch):
    problem, matrix, _ = prepare(*data)
    job = TrialJob(problem, LINEAR.fitter(Dataset.of(problem, matrix), 0), {})
    reply = job((Proposer(LINEAR, problem, new_study(), 0).propose(9, True)[1], 9))

    def search(time_budget, seconds, spent=0.0, keeper=None):
        workers = Clocked(reply, seconds)
        reply.figures["seconds"] = seconds
        monkeypatch.setattr(budget_module, "time", workers)
        budget = Budget.read(time_budget, None, None)
        budget.spent = spent
        loop = Loop(Proposer(LINEAR, problem, new_study(), 0), [], budget, keeper, Progress(False))
        assert loop.run(workers) == "time budget"
        monkeypatch.setattr(budget_module, "time", time)
        return loop.finished, workers.now - 1000, workers.starts

    return search


def test_no_trial_starts_that_would_overrun(run):
    finished, took, starts = run("1m", 7)
    assert (finished, took) == (8, pytest.approx(56))
    assert all(start + stop_training_after < 60 for start, stop_training_after in starts)


def test_earlier_sittings_count(run):
    assert run("1m", 7, spent=30)[:2] == (4, pytest.approx(28))


def test_time_is_left_for_writing_the_run_folder(run):
    assert 55 <= run(60, 1, keeper=Folder())[1] < 56 < run(60, 1)[1] < 60


def test_the_first_trial_is_awaited_whatever_the_budget(run):
    assert run(1, 7)[:2] == (1, pytest.approx(7))
