"""The tables of a report, from a chain and assessed rows: a search's own, or another site's."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from costopt.chain.links import Chain
from costopt.columns.learning import Findings
from costopt.decisions.disclosure import FEWEST_IN_CELL
from costopt.decisions.front import build_front
from costopt.decisions.sweep import Sweep
from costopt.errors import InputError
from costopt.hints import Label, PerRow
from costopt.metrics import curves
from costopt.metrics.assessment import Assessment
from costopt.metrics.subgroups import subgroup_table
from costopt.models.evaluation import Evaluation
from costopt.models.explanation import coefficient_table
from costopt.models.importance import Importance
from costopt.models.summary import describe_rows, summarise
from costopt.reports.facts import plain
from costopt.reports.report import Report
from costopt.validation.cohort import Cohort
from costopt.validation.folds import equal_periods
from costopt.validation.timeline import read_timeline

Makers = dict[str, Callable[[], pd.DataFrame | None]]
_COMPARED = ["expected_cost", "auroc", "sensitivity", "specificity", "net_benefit", "brier"]


def shared_tables(
    chain: Chain,
    importance: Importance,
    ours: Assessment,
    sweep: Sweep,
    rivals: Mapping[str, Assessment],
    cohort: Cohort | None,
    subgroups: Mapping[Label, np.ndarray] | None,
    periods: Mapping[Label, np.ndarray],
) -> Makers:
    """Return how to make each table. One that does not apply comes out as None."""
    cut, everyone = (
        chain.policy.cut,
        {"this model": ours} | {_apart(name): rival for name, rival in rivals.items()},
    )

    def stacked(
        make: Callable[[Assessment], pd.DataFrame], ranking_only: bool = True
    ) -> pd.DataFrame:
        parts = {
            name: make(found)
            for name, found in everyone.items()
            if ranking_only or found is ours or not _is_rule(found)
        }
        return (
            pd.concat(parts, names=["model", "point"]).reset_index("model").reset_index(drop=True)
        )

    def decision_curve() -> pd.DataFrame:
        thresholds = curves.decision_thresholds(ours.scored, chain.policy.threshold)
        chances = {
            n: a.scored.ranking if a is not ours and _is_rule(a) else a.scored.event_probability
            for n, a in everyone.items()
        }
        chances["flag all"] = np.ones(len(ours.scored.y))
        benefits = {
            name: curves.net_benefit(ours.scored, p, thresholds) for name, p in chances.items()
        }
        return pd.DataFrame(benefits, pd.Index(thresholds, name="threshold"))

    def comparison() -> pd.DataFrame | None:
        parts = {name: ours.performance(rival).loc[_COMPARED] for name, rival in rivals.items()}
        return pd.concat(parts, names=["against"]) if parts else None

    def equation() -> pd.DataFrame | None:
        with suppress(InputError):
            table = coefficient_table(chain)
            return table[~table["value"].astype("str").str.startswith("(rare level").fillna(False)]
        return None

    def spread() -> pd.DataFrame:
        return curves.spread(ours.scored, curves.smooth_calibration(ours.scored)["predicted"].max())

    return {
        "cohort": lambda: cohort and cohort.table(),
        "importance": importance.ranking.to_frame,
        "effects": importance.effects,
        "equation": equation,
        "comparison": comparison,
        "roc": partial(stacked, lambda found: curves.roc(found.scored)),
        "calibration": partial(
            stacked, lambda found: curves.smooth_calibration(found.scored), False
        ),
        "calibration_bins": partial(curves.calibration_bins, ours.scored),
        "risks": spread,
        "decision_curve": decision_curve,
        "points": partial(curves.points, sweep, cut),
        "cost_curve": partial(curves.cost_curve, sweep, cut),
        "confusion_matrix": partial(curves.confusion, ours),
        "subgroups": lambda: None if subgroups is None else subgroup_table(ours, subgroups),
        "periods": lambda: subgroup_table(ours, periods) if periods else None,
    }


def _apart(name: str) -> str:
    return f"{name} (rival)" if name in ("this model", "flag all") else name


def _is_rule(found: Assessment) -> bool:
    return found.scored.ranks is not None and bool(np.isin(found.scored.ranks, (0, 1)).all())


def numbered_periods(periods: np.ndarray | None) -> dict[Label, np.ndarray]:
    numbers = np.unique([] if periods is None else periods)
    return {f"period {n}": np.flatnonzero(periods == number) for n, number in enumerate(numbers, 1)}


def external_report(
    evaluation: Evaluation,
    promised: pd.DataFrame,
    versions: dict[str, str],
    by: PerRow | None,
    timestamps: PerRow | None,
) -> Report:
    ours, table, scored = evaluation.ours, evaluation.table, evaluation.ours.scored
    chain = replace(evaluation.scorer.chain, policy=evaluation.policy)
    if np.bincount(scored.is_event, minlength=2).min() < FEWEST_IN_CELL:
        raise InputError(
            "A report takes at least 5 events and 5 other rows. Add rows, or use evaluate."
        )
    assert ours.costs is not None
    sweep, importance, periods = Sweep(scored, ours.costs), Importance(chain), None
    if timeline := read_timeline(table, timestamps, None):
        periods = equal_periods(timeline.times, scored.is_event)
    front = build_front(sweep, chain.policy.costs).rename_axis("point")
    cohort = Cohort.of(table, chain.columns, evaluation.features, scored.is_event)
    performance = evaluation.performance()
    data = describe_rows(
        chain.columns,
        ours.classes,
        scored.y,
        scored.weights,
        scored.groups,
        scored.prevalence,
        Findings(),
        cohort,
    )
    facts = summarise(
        chain,
        data,
        performance,
        None,
        front,
        sweep,
        ours.costs,
        importance.ranking,
        next(iter(evaluation.rivals), None),
    )
    facts["external"] = {"promised": plain(promised.to_dict("index")), "versions": versions}
    subgroups = None if by is None else table.subgroups(by, most=len(table))
    makers = shared_tables(
        chain,
        importance,
        ours,
        sweep,
        evaluation.rivals,
        cohort,
        subgroups,
        numbered_periods(periods),
    )
    check = partial(evaluation.scorer.checker.comparison, table, evaluation.features, discreet=True)
    return Report(
        facts, makers | {"front": front.copy, "performance": performance.copy, "differences": check}
    )
