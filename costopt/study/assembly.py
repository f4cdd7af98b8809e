"""From kept trials to a scorer, and to the cross-fitted scores that say how good it is."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from costopt.decisions.scored import Scored
from costopt.decisions.sweep import Sweep, costs_at
from costopt.learners.composite import weighted_sum
from costopt.metrics.logistic import summed_log_loss
from costopt.models.blending import ROWS_PER_CLASS, CrossFit, credit, fit_blend
from costopt.models.scorer import Scorer
from costopt.study.pool import Kept
from costopt.study.problem import Problem


def assembly_seconds(rows: int, pool: list[Kept]) -> float:
    """Return a rough time for making a result from the pool."""
    members = len(pool) if all(kept.opening for kept in pool) else 2 * len(pool)
    return 0.02 + 3e-6 * rows + members * (0.002 + 4e-7 * min(rows, ROWS_PER_CLASS))


class Assembly:
    """A blend of `pool`, or with `single` its best trial alone.

    `opening` holds the kept trials that were fixed before any label was seen, and `searched`
    counts the other trials, from which the rest were picked.
    """

    def __init__(
        self,
        problem: Problem,
        pool: list[Kept],
        single: bool,
        opening: Sequence[Kept] = (),
        searched: int = 0,
    ) -> None:
        self.problem, folds = problem, problem.folds
        y, weights = problem.y[folds.scored], problem.weights[folds.scored]

        def stacked(trials: Sequence[Kept]) -> tuple[np.ndarray, np.ndarray | None]:
            marks = None if single else np.array([kept.opening for kept in trials])
            return np.stack([kept.logits for kept in trials]), marks

        self._scores, marks = stacked(pool)
        self._blend = fit_blend(self._scores, y, weights, np.arange(len(y)), marks)
        shares = self._blend.weights
        self._order = [member for member in np.argsort(-shares, kind="stable") if shares[member]]
        self.members = [pool[member] for member in self._order]
        own = CrossFit(self._scores, y, weights, folds.blocks, marks)
        self._fits = [(own, 1.0)]
        if opening and not all(kept.opening for kept in pool):
            unsearched, marks = stacked(opening)
            plain = CrossFit(unsearched, y, weights, folds.blocks, marks)
            share = self._credit(own, plain, searched)
            self._fits = [(own, share), (plain, 1 - share)]
        self._honest = np.sum([share * fit.logits for fit, share in self._fits], axis=0)

    def _credit(self, own: CrossFit, plain: CrossFit, searched: int) -> float:
        after, before = (
            self.problem.scored(fit.logits, None, self.problem.folds.reported)
            for fit in (own, plain)
        )
        losses = [summed_log_loss(s.probabilities, s.y, s.weights) for s in (before, after)]
        # The best of n tries gains about log n by chance, and more where rows are not independent.
        return credit(losses[0] - losses[1], after.dependence * np.log(searched + 2))

    @property
    def name(self) -> str:
        return "blend" if len(self.members) > 1 else f"trial {self.members[0].number}"

    @cached_property
    def scorer(self) -> Scorer:
        problem = self.problem
        recipe = [
            {"trial": kept.number, "weight": float(weight)} | kept.recipe
            for kept, weight in zip(self.members, self._blend.weights[self._order], strict=True)
        ]
        return Scorer(
            problem.schema,
            problem.classes,
            weighted_sum(
                [kept.predictor for kept in self.members], list(self._blend.slopes[self._order])
            ),
            self._blend.intercept,
            problem.shares,
            recipe,
            problem.scored(self._honest, None, problem.folds.reported).binned(),
            problem.check_rows,
        )

    def sweep(self, costs: np.ndarray, prevalence: float | None) -> Sweep:
        """Return the sweep over cross-fitted scores. `costs` covers all training rows."""
        return self._sweep(self._honest, costs, prevalence)

    def matched_sweep(self, costs: np.ndarray, prevalence: float | None) -> Sweep:
        """Return the sweep over cross-fitted ranks, on the shipped model's scale."""
        shipped = self._blend.apply(self._scores)
        matched = np.sum(
            [share * fit.matched(shipped) for fit, share in self._fits if share], axis=0
        )
        return self._sweep(matched, costs, prevalence)

    def _sweep(self, logits: np.ndarray, costs: np.ndarray, prevalence: float | None) -> Sweep:
        folds = self.problem.folds
        scored = self.problem.scored(logits, prevalence, folds.reported)
        return Sweep(scored, costs_at(costs, folds.scored[folds.reported]))

    def own_sweep(self, costs: np.ndarray, prevalence: float | None) -> Sweep:
        """Return the sweep over the shipped model's own scores on the probe rows.

        These are optimistic, so they can only veto a cut. They matter where many rows share one
        score: the folds' models scatter such rows around a cut that the shipped model cannot split.
        """
        problem, (rows, weights) = self.problem, self.problem.probe_rows
        scores = [kept.probe for kept in self.members]
        scored = Scored(
            np.tensordot(self._blend.slopes[self._order], scores, 1) + self._blend.intercept,
            problem.y[rows],
            weights / weights.mean(),
            problem.classes.first_event,
        )
        return Sweep(scored.moved(problem.shares, prevalence), costs_at(costs, rows))
