"""The facts about a problem, its costs and a model, for the printed summary and the report."""

import numpy as np
import pandas as pd

from costopt.columns.text import TextColumn
from costopt.decisions.costs import Between, cost_ratio
from costopt.decisions.front import recommended_cut
from costopt.decisions.sweep import Sweep, costs_by_decision
from costopt.metrics.curves import near_best_ratios
from costopt.models.model import Model
from costopt.reports.facts import CostFacts, DataFacts, Facts, ModelFacts, plain
from costopt.validation.problem import Problem, fingerprint

_LEADING = 5
_HIGHLIGHTS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99)


def describe_data(problem: Problem) -> DataFacts:
    classes, signature = problem.classes, problem.signature
    return DataFacts(
        rows=len(problem.y),
        columns=len(problem.columns.used),
        events=int((problem.y >= classes.first_event).sum()),
        event_labels=classes.events,
        labels=classes.labels,
        class_counts=np.bincount(problem.y).tolist(),
        imbalance_ratio=problem.imbalance_ratio,
        prevalence=problem.prevalence,
        groups=None if problem.groups is None else int(problem.groups.max() + 1),
        weighted=signature["sample_weight"] is not None,
        fingerprint=fingerprint(signature["X"], signature["y"]),
        constant=problem.findings.constant,
        identifiers=problem.findings.identifiers,
        separating=problem.findings.separating,
        grouped_by=problem.findings.grouped_by,
        text=[problem.columns.used[n].name for n in problem.columns.positions(TextColumn)],
        beyond_limits=problem.findings.beyond_limits,
    )


def describe_model(model: Model) -> ModelFacts:
    return ModelFacts(
        positive=model.positive,
        threshold=plain(model.threshold),
        cost_multiplier=model.cost_multiplier,
        regret=model.regret,
        performance=plain(model.performance.to_dict("index")),
    )


def summarise(
    problem: Problem, model: Model, front: pd.DataFrame, sweep: Sweep, importance: pd.Series
) -> Facts:
    scored, costs, first = sweep.scored, problem.costs, problem.classes.first_event
    constants = np.average(costs_by_decision(scored.y, sweep.costs), 0, scored.weights)
    near = np.abs(front["sensitivity"].to_numpy()[:, None] - _HIGHLIGHTS).argmin(axis=0)
    highlights = front[front["recommended"] | front.index.isin(near)].reset_index()
    cells = [[[c.low, c.high] if isinstance(c, Between) else c for c in row] for row in costs.cells]
    return Facts(
        data=describe_data(problem),
        costs=CostFacts(
            cells=plain(cells),
            means=problem.cost_values.mean(axis=0).tolist(),
            assumed=costs.assumed,
            ratio=cost_ratio(sweep.costs, first),
            near_best_ratios=near_best_ratios(sweep, recommended_cut(sweep, costs)),
        ),
        **describe_model(model),
        baselines={"flag_none": constants[:first].min(), "flag_all": constants[first:].min()},
        front_points=len(front),
        highlights=highlights.to_dict("records"),
        leading_columns=importance[importance > 0.02 * importance.max()].index[:_LEADING].tolist(),
        recipe=model.recipe.to_dict("records"),
    )
