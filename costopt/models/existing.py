"""`from_scores`: a result for a score that the user already has."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from costopt.chain.held_out import HeldOut
from costopt.chain.links import Calibration, Chain, Members, Policy
from costopt.chain.scores import ScoreCalibrator, cross_fitted
from costopt.columns.cells import RawTable
from costopt.columns.table import TableLike
from costopt.decisions.costs import CostMatrix
from costopt.decisions.labels import as_column
from costopt.decisions.scored import Scored
from costopt.hints import Duration, Missing, PerRow, Positive
from costopt.learners.additive import Additive
from costopt.learners.candidate import SCORE, Candidate, MemberRecipe
from costopt.models.result import Result
from costopt.validation.preparing import prepare
from costopt.validation.problem import DataOptions


def from_scores(
    scores: TableLike,
    y: PerRow,
    cost_matrix: CostMatrix = None,
    *,
    column: str | None = None,
    positive: Positive = None,
    groups: PerRow | None = None,
    timestamps: PerRow | None = None,
    gap: Duration | None = None,
    sample_weight: PerRow | None = None,
    prevalence: float | None = None,
    against: PerRow | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    missing: Missing = (),
) -> Result:
    """Find the cheapest cut of an existing score. Only an increasing calibration is fitted.

    Args:
        scores: Points, log-odds or probabilities, higher for events. Or a table, with `column`.
        y: The labels, of two classes.
        column: Which column of a table holds the score. The others can then be named as costs,
            groups, timestamps or weights.
        cost_matrix, positive, groups, timestamps, gap, sample_weight: As in `search`.
        prevalence, against, decimal, date_order, missing: Likewise.

    >>> result = from_scores([1, 1, 2, 2, 3, 3] * 50, [0, 0, 0, 1, 1, 1] * 50, [[0, 1], [3, 0]])
    >>> result.best.predict([1, 2, 3]).tolist(), result.best.score_threshold
    ([0, 1, 1], 2.0)
    """
    options = DataOptions.among(locals())
    if column is None:
        values = as_column(
            scores,  # type: ignore[arg-type]
            "scores, without column=,",
        )
        column = values.name if isinstance(values.name, str) else "score"
        scores = RawTable(
            values.to_frame(column), has_index=isinstance(scores, pd.Series | pd.DataFrame)
        )
    problem, features, table = prepare(scores, y, cost_matrix, replace(options, score=column))
    folds, x = problem.folds, features.values[:, 0].astype(float)
    calibrator = ScoreCalibrator(x, problem.y, problem.weights, f"The score {column!r}")
    curve, reported = calibrator.fit(folds.scored), folds.scored[folds.reported]
    splits = [(folds.scored[fitted], folds.scored[held]) for fitted, held in folds.blocks]
    logits = cross_fitted(calibrator.logits, splits, (len(x), 1))[folds.scored]
    held = replace(problem.scored(logits, folds.reported), ranks=x[reported])

    @cache
    def bounding() -> list[Scored]:
        return [replace(held, logits=curve.at(x[reported]))]

    recipe: MemberRecipe = {"trial": 0, "weight": 1.0, **Candidate(SCORE).recipe()}
    members = Members([Additive([curve], np.zeros(1))], [recipe], problem.columns.draw(8, 0))
    calibration = Calibration(
        problem.classes, np.ones(1), np.zeros(1), problem.shares, problem.prevalence
    )
    chain = Chain(problem.columns, members, calibration, Policy(problem.costs))
    return Result(problem, chain, HeldOut.of(problem, held, bounding, table), table)
