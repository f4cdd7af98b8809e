"""The driver: ask Optuna, hand the candidate to a worker, tell Optuna, and keep to the budget."""

import math
import time
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from optuna import Study, Trial
from optuna.trial import FrozenTrial, TrialState

from costopt.chain.assembly import Kept
from costopt.chain.blending import ROWS_PER_CLASS
from costopt.errors import ClusterError, RunError
from costopt.learners.candidate import Candidate
from costopt.reports.phrases import count
from costopt.tuning.budget import CLUSTER_FAULT, INTERRUPTED, Budget, Spent
from costopt.tuning.history import counts_toward_budget
from costopt.tuning.pool import survivors
from costopt.tuning.proposals import Proposer
from costopt.tuning.trial import Outcome
from costopt.workers.base import UNEXPECTED, Failure, Workers
from costopt.workers.progress import Progress

Callback = Callable[[Study, FrozenTrial], object]
_HOPELESS_AFTER = 10
_PATIENCE = 25
_WORTHWHILE_GAIN = 0.002
# Learners that can stop early are told to do so at this share of their time.
_TRAINING_SHARE = 0.75


class Keeper(Protocol):
    """Whatever stores a search as it goes. It will need `finishing_seconds` at the end."""

    finishing_seconds: float

    def keep(self, kept: Kept) -> None: ...

    def discard_all_but(self, pool: list[Kept]) -> None: ...

    def checkpoint(self, spent: Spent, pool: list[Kept]) -> None: ...


@dataclass
class Running:
    trial: Trial
    candidate: Candidate
    started: float


class Loop:
    def __init__(
        self,
        proposer: Proposer,
        pool: list[Kept],
        budget: Budget,
        keeper: Keeper | None,
        progress: Progress,
        callbacks: Sequence[Callback] = (),
    ) -> None:
        self.callbacks, self.was_stopped = callbacks, False
        # Optuna's own stop works only inside its own loop.
        proposer.study.stop = lambda: setattr(self, "was_stopped", True)  # type: ignore[method-assign]
        self.proposer, self.study, self.problem = proposer, proposer.study, proposer.problem
        self.pool, self.budget, self.keeper, self.progress = pool, budget, keeper, progress
        self.running: dict[int, Running] = {}
        self.reasons: Counter[str] = Counter()
        self.interrupted = False
        self.traceback: str | None = None
        self.finished = self.last_gain = 0
        self.best, self.slowest = math.inf, 0.0
        for trial in filter(counts_toward_budget, self.study.get_trials(deepcopy=False)):
            self._count(trial.value)
            if trial.value is not None:
                self.slowest = max(self.slowest, trial.user_attrs["seconds"])

    @property
    def time_left(self) -> float:
        """The seconds that trials may still take, leaving enough to assemble the result."""
        rows, pool = len(self.problem.y), self.pool
        members = len(pool) if all(kept.opening for kept in pool) else 2 * len(pool)
        reserve = 0.02 + 3e-6 * rows + members * (0.002 + 4e-7 * min(rows, ROWS_PER_CLASS))
        reserve += self.keeper.finishing_seconds if self.keeper else 0.0
        return self.budget.total - self.budget.elapsed - min(reserve, self.budget.total / 3)

    def interrupt(self) -> None:
        self.interrupted = True

    def run(self, workers: Workers) -> str:
        """Search until a budget, a signal or the cluster ends it, and return why it ended."""
        try:
            reason = self._search(workers)
        except ClusterError as error:
            if not self.pool:
                raise
            warnings.warn(f"The search ended early, with what had finished. {error}", stacklevel=4)
            reason = CLUSTER_FAULT
        for number in list(self.running):
            workers.cancel(number)
            self._finish(self.running.pop(number), Failure("stopped", f"stopped: {reason}"))
        if not self.pool:
            raise RunError(self._why_nothing_worked())
        return reason

    def _search(self, workers: Workers) -> str:
        while not (reason := self._reason_to_stop()):
            self._fill(workers)
            if not self.running:
                return "time budget"
            for number, reply in workers.collect(min(0.2, max(self.time_left, 0.01))):
                self._finish(self.running.pop(number), reply)
            if self.keeper and not self._reason_to_stop():
                # Workers get their next trial first, so that they do not wait for the disk.
                self._fill(workers)
                self.keeper.checkpoint(self.budget.so_far(), self.pool)
            self.progress.update(self._share_done(), self._status())
        return reason

    def _reason_to_stop(self) -> str | None:
        if self.interrupted:
            return INTERRUPTED
        if self.was_stopped:
            return "a callback"
        if self.finished >= (self.budget.trials or math.inf):
            return "trial budget"
        if not self.pool:
            # Without one finished trial there is no model, so the clock cannot end the search.
            hung = self.time_left <= 0 and self.reasons.total() > 1
            return "failures" if hung or self.reasons.total() >= _HOPELESS_AFTER else None
        if self.time_left <= 0:
            return "time budget"
        stalled = self.finished - self.last_gain >= _PATIENCE and not self.proposer.opening.waiting
        return "gains ceased" if self.budget.open_ended and stalled else None

    def _fill(self, workers: Workers) -> None:
        capacity = workers.capacity()
        while len(self.running) < min(capacity, (self.budget.trials or math.inf) - self.finished):
            left = self.time_left
            cells = len(self.problem.y) * len(self.problem.columns.levels)
            limit = self.budget.trial_limit(cells, self.slowest)
            allowance = min(self.budget.allowance(capacity), limit, left)
            proposal = self.proposer.propose(allowance, not (self.pool or self.running), self.pool)
            if proposal is None:
                return
            trial, candidate = proposal
            trial.set_user_attr("recipe", candidate.recipe())
            soft_limit = min(limit, max(left, 0.1)) * _TRAINING_SHARE
            if not (self.pool or self.budget.trial_timeout):
                limit += 3 * self.proposer.forecast.seconds(candidate)
            workers.submit(trial.number, (candidate, soft_limit), limit)
            self.running[trial.number] = Running(trial, candidate, time.monotonic())

    def _finish(self, running: Running, reply: Outcome | Failure) -> None:
        trial = running.trial
        trial.set_user_attr("elapsed", self.budget.elapsed)
        if isinstance(reply, Failure):
            self._fail(running, replace(reply, cause="stopped") if self.interrupted else reply)
            return
        figures = reply.figures
        self.slowest = max(self.slowest, figures["seconds"])
        # Without a time budget the clock must not steer the search, so that a seed fixes it.
        if self.budget.total < math.inf:
            self.proposer.observe_time(running.candidate, figures["seconds"])
        recipe = running.candidate.recipe(figures["training_cost_ratio"])
        opening = trial.user_attrs.get("opening", math.inf) < self.proposer.opening.always_kept
        scores = (reply.predictor, reply.logits, reply.own_logits, reply.new_level_logits)
        kept = Kept(trial.number, reply.objective, opening, recipe, *scores)
        self.pool = survivors([*self.pool, kept])
        keeper = self.keeper if any(survivor is kept for survivor in self.pool) else None
        # The journal may call a trial finished only once its predictor is on disk.
        if keeper:
            keeper.keep(kept)
        for key, value in figures.items():
            trial.set_user_attr(key, value)
        finished = self.study.tell(trial, reply.objective)
        if keeper:
            keeper.discard_all_but(self.pool)
        self._count(reply.objective)
        self._announce(finished)

    def _fail(self, running: Running, failure: Failure) -> None:
        """The sampler avoids what was pruned, so what says nothing of the candidate fails."""
        trial, seconds = running.trial, time.monotonic() - running.started
        for key, value in (vars(failure) | {"seconds": seconds}).items():
            trial.set_user_attr(key, value)
        cause = failure.cause
        state = TrialState.FAIL if cause in ("stopped", "lost", UNEXPECTED) else TrialState.PRUNED
        finished = self.study.tell(trial, state=state)
        if cause != "stopped":
            self.reasons[failure.reason] += 1
            self.traceback = failure.traceback if cause == UNEXPECTED else self.traceback
            self._count(None)
            self._announce(finished)

    def _announce(self, trial: FrozenTrial) -> None:
        self.proposer.observe(trial)
        for callback in self.callbacks:
            callback(self.study, trial)

    def _count(self, objective: float | None) -> None:
        self.finished += 1
        if objective is not None and objective < self.best * (1 - _WORTHWHILE_GAIN):
            self.best, self.last_gain = objective, self.finished

    def _share_done(self) -> float:
        by_trials = self.finished / (self.budget.trials or math.inf)
        return max(by_trials, self.budget.elapsed / self.budget.total)

    def _status(self) -> str:
        status = f"{count(self.finished, 'trial')} in {self.budget.elapsed:.0f} s"
        if self.pool:
            best = min(self.pool, key=lambda kept: kept.objective)
            status += f", best so far {best.recipe['classifier']} (loss {best.objective:.4f})"
        return status

    def _why_nothing_worked(self) -> str:
        if not self.reasons:
            return "The search was stopped before any trial had finished. Run it again for longer."
        causes = "; ".join(f"{reason} ({n} trials)" for reason, n in self.reasons.most_common(3))
        remedy = "Change the space or the limit."
        if self.traceback:
            remedy = f"That is a fault in costopt or in a learner:\n{self.traceback}"
        return f"Every trial failed, so the search stopped: {causes}. {remedy}"
