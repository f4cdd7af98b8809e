"""One trial: a pure function from a candidate to out-of-fold scores, a predictor and figures."""

import time
from dataclasses import dataclass

import numpy as np

from costopt.chain.blending import fit_blend
from costopt.decisions.costs import error_costs
from costopt.decisions.rule import threshold_at
from costopt.decisions.scored import Scored
from costopt.decisions.sweep import Sweep, costs_at, point_figures
from costopt.errors import Unworkable
from costopt.hints import Plain
from costopt.learners.candidate import Candidate
from costopt.learners.composite import Member
from costopt.learners.fitting import Fitter
from costopt.metrics.logistic import tilted_log_losses
from costopt.validation.problem import Problem


@dataclass(frozen=True)
class Outcome:
    """Scores are uncalibrated, and as in `Kept`. `figures` go on the Optuna trial."""

    predictor: Member
    logits: np.ndarray
    own_logits: np.ndarray
    new_level_logits: np.ndarray | None
    objective: float
    figures: dict[str, Plain]


@dataclass(frozen=True)
class TrialJob:
    """The folds' models give the scores. The predictor is one more fit, on all rows.

    In a blend that is as accurate as the mean of the folds' models, and predicts much faster.
    """

    problem: Problem
    fitter: Fitter
    unavailable: dict[str, str]

    def __call__(self, task: tuple[Candidate, float]) -> Outcome:
        """Run a candidate. Learners that can stop early do so after the task's seconds."""
        candidate, seconds = task
        if candidate.classifier in self.unavailable:
            raise Unworkable(self.unavailable[candidate.classifier])
        started, numbers = time.monotonic(), range(len(self.problem.folds.splits))
        *by_fold, predictor = self.fitter.fit(candidate, [*numbers, None], started + seconds)
        logits = out_of_fold(
            self.problem, [self.fitter.validation_logits(by_fold[n], n) for n in numbers]
        )
        own_logits = self.fitter.logits(
            predictor, self.fitter.data.X[self.problem.sample_rows[0]]
        ).astype(np.float32)
        new_levels, (objective, figures) = (
            self._with_new_levels(by_fold),
            judge(self.problem, logits),
        )
        figures |= self.fitter.tilt(candidate) | {"seconds": time.monotonic() - started}
        return Outcome(predictor, logits, own_logits, new_levels, objective, figures)

    def _with_new_levels(self, by_fold: list[Member]) -> np.ndarray | None:
        """Score held-out rows as if each telling code, in turn, had a level never seen before."""
        problem, rows, columns = self.problem, self.problem.code_rows, self.problem.columns
        starts = [
            s
            for c, s in zip(columns.used, columns.starts, strict=True)
            if c.name in problem.findings.codes
        ]
        found = np.zeros((len(starts), len(rows), len(problem.classes) - 1), np.float32)
        for member, (_, held) in zip(by_fold, problem.folds.splits, strict=True):
            inside = np.flatnonzero(np.isin(rows, held)) if starts else rows[:0]
            for scores, start in zip(found, starts if len(inside) else (), strict=False):
                features = self.fitter.data.X[rows[inside]]
                # A new number is not missing: it lies somewhere among the others.
                others = np.random.default_rng(0).permutation(features.values[:, start]) + 0.5
                features.values[:, start] = np.nan if columns.levels[start] else others
                scores[inside] = self.fitter.logits(member, features)
        return found if starts else None


def out_of_fold(problem: Problem, by_fold: list[np.ndarray]) -> np.ndarray:
    """Join the folds' scores; a row that several folds validate gets their mean."""
    total = np.zeros((len(problem.y), len(problem.classes) - 1))
    visits = np.zeros((len(problem.y), 1))
    for (_, held), logits in zip(problem.folds.splits, by_fold, strict=True):
        total[held] += logits
        visits[held] += 1
    rows = problem.folds.scored
    return (total[rows] / visits[rows]).astype(np.float32)


def judge(problem: Problem, logits: np.ndarray) -> tuple[float, dict[str, Plain]]:
    """Calibrate a trial, and return the sampler's objective and the figures of its best threshold.

    The threshold is the cheapest on all rows. Its figures come from choosing it again without
    each fold, since the bottom of a noisy curve is not what new rows will cost.
    """
    folds, everyone = problem.folds, np.arange(len(logits))
    y, weights = problem.y[folds.scored], problem.weights[folds.scored]
    calibrated = fit_blend(logits[None], y, weights, everyone).apply(logits[None])
    scored = problem.scored(calibrated, everyone).moved(problem.shares, problem.prevalence)
    costs = costs_at(problem.cost_values, folds.scored)
    sweep = Sweep(scored, costs)
    decisions = sweep.cross_fitted_decisions(folds.blocks)[folds.reported]
    losses, shares = _tilted_losses(scored, costs)
    return round(float(losses @ shares), 10), {
        "threshold": float(threshold_at(sweep.cheapest_cut(), costs)),
        **point_figures(scored.take(folds.reported), decisions, costs_at(costs, folds.reported)),
        "fold_losses": [float(np.average(losses[r], weights=shares[r])) for _, r in folds.blocks],
    }


def _tilted_losses(scored: Scored, costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    tilt = error_costs(costs)
    tilt = np.maximum(tilt / tilt.max(), 1e-9)
    weights = scored.weights * tilt[scored.y]
    return tilted_log_losses(scored.logits, scored.y, tilt), weights / weights.sum()
