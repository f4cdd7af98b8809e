"""A search's facts as plain data, from which the printed summary and the report are made."""

import os
from typing import Any

import numpy as np
import pandas as pd
from optuna.trial import FrozenTrial, TrialState

from costopt.decisions.costs import Between, CostTable, cost_ratio
from costopt.decisions.front import recommended_cut
from costopt.decisions.sweep import Sweep, costs_by_decision, point_figures
from costopt.metrics.curves import near_best_ratios
from costopt.models.facts import describe_model, plain
from costopt.models.model import Model
from costopt.study.assembly import Assembly
from costopt.study.pool import Kept
from costopt.study.problem import Problem, fingerprint
from costopt.study.records import failures_by_cause, treatment_effects

_HIGHLIGHTS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99)


def describe_data(problem: Problem) -> dict[str, Any]:
    classes, signature = problem.classes, problem.signature
    return {
        "rows": len(problem.y),
        "columns": len(problem.schema.columns),
        "events": (problem.y >= classes.first_event).sum(),
        "event_labels": classes.events,
        "labels": classes.labels,
        "class_counts": np.bincount(problem.y),
        "imbalance_ratio": problem.imbalance_ratio,
        "prevalence": problem.prevalence,
        "groups": None if problem.groups is None else problem.groups.max() + 1,
        "weighted": signature["sample_weight"] is not None,
        "fingerprint": fingerprint(signature["X"], signature["y"]),
        **problem.findings,
    }


def summarise(
    problem: Problem,
    pool: list[Kept],
    trials: list[FrozenTrial],
    run: dict[str, Any],
    model: Model,
    front: pd.DataFrame,
    sweep: Sweep,
) -> dict[str, Any]:
    scored, folds = sweep.scored, problem.folds
    constants = np.average(costs_by_decision(scored.y, sweep.costs), 0, scored.weights)
    near = np.abs(front["sensitivity"].to_numpy()[:, None] - _HIGHLIGHTS).argmin(axis=0)
    highlights = front[front["recommended"] | front.index.isin(near)]
    facts = {
        "data": describe_data(problem),
        "costs": {
            "cells": _cells(problem.costs),
            "means": problem.cost_values.mean(axis=0),
            "assumed": problem.costs.assumed,
            "ratio": cost_ratio(sweep.costs, scored.first_event),
            "near_best_ratios": near_best_ratios(sweep, recommended_cut(sweep, problem.costs)),
        },
        **describe_model(model),
        "baselines": {
            "flag_none": constants[: scored.first_event].min(),
            "flag_all": constants[scored.first_event :].min(),
            "logistic": _logistic_cost(problem, pool),
        },
        "front_points": len(front),
        "highlights": highlights.reset_index().to_dict("records"),
        "recipe": model.recipe.to_dict("records"),
        "treatments": treatment_effects(trials),
        "search": {
            "trials": len(trials),
            "complete": sum(trial.state == TrialState.COMPLETE for trial in trials),
            "failures": failures_by_cause(trials),
            "seconds": run["elapsed"],
            "ended_by": run["ended_by"],
            "space": os.path.basename(run["space_name"]),
            "sampler": run["space"]["sampler"],
            "folds": len(folds.splits),
            "forward": folds.forward,
            "reported_rows": len(folds.reported),
            "seed": problem.seed,
            "versions": run["versions"],
        },
    }
    return dict(plain(facts))


def _cells(costs: CostTable) -> list[list[Any]]:
    """A cell is a number, a [low, high] range, a column's name, or None for per-row values."""
    return [[[c.low, c.high] if isinstance(c, Between) else c for c in row] for row in costs.cells]


def _logistic_cost(problem: Problem, pool: list[Kept]) -> float | None:
    """Return the cost of the opening's plain logistic regression, under the same decision rule."""
    for kept in pool:
        if kept.opening and (kept.recipe["classifier"], kept.recipe["loss"]) == (
            "logistic",
            "plain",
        ):
            sweep = Assembly(problem, [kept], True).sweep(problem.cost_values, problem.prevalence)
            decisions = sweep.choices.decide(recommended_cut(sweep, problem.costs))
            return point_figures(sweep.scored, decisions, sweep.costs)["expected_cost"]
    return None
