"""From kept trials to a scorer, and to the cross-fitted scores that say how good it is."""

from functools import cached_property

import numpy as np

from costopt.decisions.scored import Scored, thin
from costopt.decisions.sweep import Sweep, costs_at
from costopt.learners.composite import logits_in_chunks, weighted_sum
from costopt.models.blending import cross_fit, fit_blend
from costopt.models.scorer import Scorer
from costopt.study.pool import Kept
from costopt.study.problem import Problem

_PROBE_ROWS_PER_CLASS = 5000


def probe_rows(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Return a fixed sample of the reported rows, as positions among the scored, with weights."""
    reported = problem.folds.reported
    rows = problem.folds.scored[reported]
    sample, weights = thin(problem.y[rows], problem.weights[rows], _PROBE_ROWS_PER_CLASS)
    return reported[sample], weights


class Assembly:
    """With `single`, the best trial stands alone instead of being blended."""

    def __init__(self, problem: Problem, pool: list[Kept], single: bool) -> None:
        self.problem, rows = problem, problem.folds.scored
        scores = np.stack([kept.logits for kept in pool])
        y, weights = problem.y[rows], problem.weights[rows]
        blend = fit_blend(scores, y, weights, np.arange(len(rows)), single)
        self._honest = cross_fit(scores, y, weights, problem.folds.blocks, single)
        order = [m for m in np.argsort(-blend.weights, kind="stable") if blend.weights[m] > 0]
        self.members = [pool[member] for member in order]
        self._slopes, self._weights = blend.slopes[order], blend.weights[order]
        self._intercept = blend.intercept

    @property
    def name(self) -> str:
        return "blend" if len(self.members) > 1 else f"trial {self.members[0].number}"

    @cached_property
    def scorer(self) -> Scorer:
        problem = self.problem
        recipe = [
            {"trial": kept.number, "weight": float(weight)} | kept.recipe
            for kept, weight in zip(self.members, self._weights, strict=True)
        ]
        return Scorer(
            problem.schema,
            problem.classes,
            weighted_sum([kept.predictor for kept in self.members], list(self._slopes)),
            self._intercept,
            problem.shares,
            recipe,
            problem.scored(self._honest, None, problem.folds.reported).binned(),
            problem.check_rows,
        )

    def sweep(self, costs: np.ndarray, prevalence: float | None) -> Sweep:
        """Return the sweep over cross-fitted scores. `costs` covers all training rows."""
        folds = self.problem.folds
        scored = self.problem.scored(self._honest, prevalence, folds.reported)
        return Sweep(scored, costs_at(costs, folds.scored[folds.reported]))

    def probe(self, features: np.ndarray) -> list[Kept]:
        """Score the probe rows with the members that have not done so yet, and return those."""
        fresh = [kept for kept in self.members if kept.probe is None]
        for kept in fresh:
            kept.probe = logits_in_chunks(kept.predictor, features).astype(np.float32)
        return fresh

    def own_sweep(self, costs: np.ndarray, prevalence: float | None) -> Sweep:
        """Return the sweep over the shipped model's own scores on the probe rows.

        These are optimistic, so they can only veto a cut. They matter where many rows share one
        score: the folds' models scatter such rows around a cut that the shipped model cannot split.
        """
        problem, (positions, weights) = self.problem, probe_rows(self.problem)
        scores = [k.logits[positions] if k.probe is None else k.probe for k in self.members]
        rows = problem.folds.scored[positions]
        scored = Scored(
            np.tensordot(self._slopes, scores, 1) + self._intercept,
            problem.y[rows],
            weights / weights.mean(),
            problem.classes.first_event,
        )
        return Sweep(scored.moved(problem.shares, prevalence), costs_at(costs, rows))
