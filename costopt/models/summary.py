"""The facts about some rows, their costs and a chain, for the printed summary and the report."""

import numpy as np
import pandas as pd

from costopt.chain.links import Chain
from costopt.columns.learning import Findings
from costopt.columns.schema import Columns
from costopt.columns.text import TextColumn
from costopt.decisions.costs import Between, cost_ratio
from costopt.decisions.labels import Classes
from costopt.decisions.rule import bands
from costopt.decisions.sweep import Sweep, costs_by_decision
from costopt.metrics.curves import near_best_ratios
from costopt.metrics.sample_size import cox_snell, riley_minimum
from costopt.reports.facts import Action, CostFacts, DataFacts, Facts, ModelFacts, SampleSize, plain
from costopt.validation.cohort import Cohort
from costopt.validation.problem import Problem, fingerprint

_LEADING = 5
_HIGHLIGHTS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99)


def describe_rows(
    columns: Columns,
    classes: Classes,
    y: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray | None,
    prevalence: float | None,
    findings: Findings,
    cohort: Cohort | None,
) -> DataFacts:
    is_event, used = y >= classes.first_event, [column.name for column in columns.used]
    explained = {*used, *findings.constant, *findings.identifiers}
    return DataFacts(
        rows=len(y),
        skipped=len(cohort.skipped) if cohort else 0,
        columns=len(used),
        events=int(is_event.sum()),
        event_labels=classes.events,
        labels=classes.labels,
        class_counts=np.bincount(y).tolist(),
        imbalance_ratio=float((weights.sum() - weights @ is_event) / (weights @ is_event)),
        prevalence=prevalence,
        groups=None if groups is None else int(groups.max() + 1),
        weighted=prevalence is None and bool(np.ptp(weights)),
        fingerprint=fingerprint(y),
        constant=findings.constant,
        identifiers=findings.identifiers,
        unused=[name for name in columns.names if name not in explained],
        separating=findings.separating,
        grouped_by=findings.grouped_by,
        text=[used[n] for n in columns.positions(TextColumn)],
        beyond_limits=findings.beyond_limits,
        monotone=[],
    )


def describe_data(problem: Problem) -> DataFacts:
    rows = (problem.classes, problem.y, problem.weights, problem.groups, problem.prevalence)
    data, signature = (
        describe_rows(problem.columns, *rows, problem.findings, problem.cohort),
        problem.signature,
    )
    data["fingerprint"], data["monotone"] = (
        fingerprint(signature["X"], signature["y"]),
        list(problem.monotone),
    )
    data["weighted"] = signature["sample_weight"] is not None
    return data


def describe_point(chain: Chain, performance: pd.DataFrame, regret: float | None) -> ModelFacts:
    policy = chain.policy
    return ModelFacts(
        positive=chain.calibration.classes.positive,
        threshold=plain(policy.threshold),
        score_threshold=plain(chain.score_threshold),
        cost_multiplier=policy.cost_multiplier,
        limits=policy.limits,
        regret=regret,
        actions=_actions(chain, performance["estimate"]),
        performance=plain(performance.to_dict("index")),
    )


def _actions(chain: Chain, figures: pd.Series) -> list[Action]:
    policy, found = chain.policy, []
    has_bands = policy.costs.actions and not np.isnan(policy.threshold)
    spans = {
        code: [low, high]
        for code, low, high in (bands(policy.cut, policy.costs.resolve()) if has_bands else ())
    }
    for code, name in enumerate(policy.costs.actions or ()):
        share, cost = (plain(figures.get(f"{part}[{name}]")) for part in ("share", "cost"))
        is_idle = code not in spans if has_bands else share == 0
        found.append(
            Action(
                action=name,
                band=plain(spans.get(code)),
                share=share,
                cost=cost,
                never_cheapest=is_idle,
            )
        )
    return sorted(found, key=lambda action: action["band"] or [2])


def cost_cells(chain: Chain) -> list[list[float | list[float] | str | None]]:
    rows = chain.policy.costs.without_values().cells
    return plain([[[c.low, c.high] if isinstance(c, Between) else c for c in row] for row in rows])


def summarise(
    chain: Chain,
    data: DataFacts,
    performance: pd.DataFrame,
    regret: float | None,
    front: pd.DataFrame,
    sweep: Sweep,
    cost_values: np.ndarray,
    importance: pd.Series,
    against: str | None,
) -> Facts:
    scored, costs, first = sweep.scored, chain.policy.costs, sweep.scored.first_event
    constants = np.average(costs_by_decision(scored.y, sweep.costs), 0, scored.weights)
    near = np.abs(front["sensitivity"].to_numpy()[:, None] - _HIGHLIGHTS).argmin(axis=0)
    highlights = front[front["recommended"] | front.index.isin(near)].reset_index()
    return Facts(
        data=data,
        costs=CostFacts(
            cells=cost_cells(chain),
            decisions=costs.decisions(chain.calibration.classes).labels,
            means=cost_values.mean(axis=0).tolist(),
            assumed=costs.assumed,
            ratio=cost_ratio(sweep.costs, first),
            near_best_ratios=near_best_ratios(sweep, chain.policy.cut),
        ),
        **describe_point(chain, performance, regret),
        baselines={"flag_none": constants[:first].min(), "flag_all": constants[first:].min()},
        against=against,
        sample_size=_sample_size(chain.columns, data, sweep),
        front_points=len(front),
        highlights=highlights.to_dict("records"),
        recipe=chain.members.recipe,
        leading_columns=importance[importance > 0.02 * importance.max()].index[:_LEADING].tolist(),
    )


def _sample_size(columns: Columns, data: DataFacts, sweep: Sweep) -> SampleSize:
    """Each quantity, each level but one, and each term of a text counts as a parameter."""
    terms = sum(len(column.terms) for column in columns.used if isinstance(column, TextColumn))
    parameters, rate = (
        int(np.maximum(columns.levels - 1, 1).sum()) + terms,
        data["events"] / data["rows"],
    )
    # The fit is that at the sample's own event rate, which is what its size must serve.
    scored = sweep.scored.moved(sweep.scored.shares, rate) if data["prevalence"] else sweep.scored
    fit = cox_snell(scored)
    return SampleSize(
        parameters=parameters,
        events_per_parameter=min(data["events"], data["rows"] - data["events"]) / parameters,
        r_squared=fit,
        minimum_rows=riley_minimum(parameters, rate, fit),
    )
