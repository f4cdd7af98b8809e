"""From candidates' out-of-fold scores to a chain, and held-out scores that say how good it is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from costopt.chain.blending import Blend, CrossFit, credit, fit_blend
from costopt.chain.held_out import HeldOut
from costopt.chain.links import Calibration, Chain, Members, Policy
from costopt.columns.table import Table
from costopt.decisions.rule import probabilities_of
from costopt.decisions.scored import Scored
from costopt.learners.candidate import MemberRecipe, Recipe
from costopt.learners.composite import Member
from costopt.metrics.logistic import summed_log_loss
from costopt.validation.problem import Problem

_CHECK_ROWS = 8


@dataclass(frozen=True)
class Kept:
    """A trial that may join the blend. An `opening` one was fixed before any label was seen.

    `logits` are out-of-fold scores, and `own_logits` the predictor's on `Problem.sample_rows`.
    `new_level_logits` are out-of-fold scores of `Problem.code_rows` with each telling code unseen.
    """

    number: int
    objective: float
    opening: bool
    recipe: Recipe
    predictor: Member
    logits: np.ndarray
    own_logits: np.ndarray
    new_level_logits: np.ndarray | None = None


def assemble(
    problem: Problem,
    pool: Sequence[Kept],
    single: bool,
    opening: Sequence[Kept] = (),
    searched: int = 0,
    table: Table | None = None,
) -> tuple[Chain, HeldOut]:
    """Blend `pool`, or with `single` take its best trial alone.

    `opening` holds the opening trials, and `searched` counts the others, from which the rest of
    the pool was picked. With the user's `table`, any of its columns can serve as a cost later.
    """
    folds = problem.folds
    y, weights = problem.y[folds.scored], problem.weights[folds.scored]

    def stacked(trials: Sequence[Kept]) -> tuple[np.ndarray, np.ndarray | None]:
        marks = None if single else np.array([kept.opening for kept in trials])
        return np.stack([kept.logits for kept in trials]), marks

    scores, marks = stacked(pool)
    blend = fit_blend(scores, y, weights, np.arange(len(y)), marks, problem.merit)
    order = [n for n in np.argsort(-blend.weights, kind="stable") if blend.weights[n]]
    own = np.tensordot(blend.slopes[order], [pool[n].own_logits for n in order], 1)
    intercept = blend.intercept + _refit_shift(problem, blend, scores, own)
    searched_fit = CrossFit(scores, y, weights, folds.blocks, marks, problem.merit)
    fits = [(searched_fit, 1.0)]
    if opening and not all(kept.opening for kept in pool):
        unsearched, marks = stacked(opening)
        opening_fit = CrossFit(unsearched, y, weights, folds.blocks, marks, problem.merit)
        share = _credit(problem, searched_fit, opening_fit, searched)
        fits = [(searched_fit, share), (opening_fit, 1 - share)]

    def reported(parts: list[np.ndarray]) -> Scored:
        return problem.scored(np.sum(parts, axis=0), folds.reported)

    @cache
    def bounding() -> list[Scored]:
        """Return cross-fitted ranks on the shipped model's scale, and that model's own scores.

        Its own are optimistic, so they can only veto a cut. They matter where many rows share one
        score: the folds' models scatter such rows around a cut that the shipped model cannot split.
        """
        shipped, (rows, kept) = blend.apply(scores), problem.sample_rows
        first = problem.classes.first_event
        return [
            reported([share * fit.matched(shipped) for fit, share in fits if share]),
            Scored(own + intercept, problem.y[rows], kept / kept.mean(), first, rows=rows),
        ]

    chosen: list[Kept] = [pool[n] for n in order]
    recipe: list[MemberRecipe] = [
        {"trial": kept.number, "weight": float(weight), **kept.recipe}
        for kept, weight in zip(chosen, blend.weights[order], strict=True)
    ]
    members = Members(
        [kept.predictor for kept in chosen], recipe, problem.columns.draw(_CHECK_ROWS, 0)
    )
    calibration = Calibration(
        problem.classes, blend.slopes[order], intercept, problem.shares, problem.prevalence
    )
    honest = reported([share * fit.logits for fit, share in fits])
    held_out = HeldOut.of(problem, honest, bounding, table)
    return Chain(problem.columns, members, calibration, Policy(problem.costs)), held_out


def _refit_shift(problem: Problem, blend: Blend, scores: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Return what gives the shipped model its calibrated level on the latest period.

    Calibration is learnt on fold models. Forward in time those saw other event rates than the fit
    on all rows did, so its `own` scores can lie above or below their held-out `scores`.
    """
    folds, (rows, weights) = problem.folds, problem.sample_rows
    places = np.searchsorted(folds.scored, rows)
    latest = np.isin(places, folds.blocks[-1][1])
    if folds.order is None or not weights[latest].any():
        return np.zeros(own.shape[1])
    wanted, found = (
        weights[latest] @ probabilities_of(logits)
        for logits in (blend.apply(scores[:, places[latest]]), own[latest] + blend.intercept)
    )
    moved = np.log(wanted / found)
    return moved[1:] - moved[0]


def _credit(problem: Problem, searched: CrossFit, opening: CrossFit, trials: int) -> float:
    scores = [problem.scored(fit.logits, problem.folds.reported) for fit in (opening, searched)]
    before, after = (summed_log_loss(s.probabilities, s.y, s.weights) for s in scores)
    # The best of n tries gains about log n by chance, and more where rows are not independent.
    return credit(before - after, scores[1].dependence * np.log(trials + 2))
