"""The main figures by subgroup or period, in a table that describes no small group."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from costopt.decisions.disclosure import FEWEST_IN_CELL, is_small
from costopt.hints import Label
from costopt.metrics.assessment import Assessment

METRICS = ("auroc", "calibration_slope", "calibration_intercept", "sensitivity", "flag_rate")
POOLED = "(smaller ones, pooled)"
_MOST = 30


def subgroup_table(found: Assessment, subgroups: Mapping[Label, np.ndarray]) -> pd.DataFrame:
    """Subgroups with fewer than five events or other rows are pooled, like all but the largest."""
    is_event, everyone = found.scored.is_event, np.arange(len(found.scored.y))

    def is_shown(rows: np.ndarray) -> bool:
        return bool(np.bincount(is_event[rows], minlength=2).min() >= FEWEST_IN_CELL)

    named = sorted(
        (name for name, rows in subgroups.items() if is_shown(rows)),
        key=lambda name: -len(subgroups[name]),
    )[:_MOST]
    # What is left must be no small group either, or a subtraction would give it away.
    while True:
        rest = np.setdiff1d(
            everyone, np.concatenate([everyone[:0], *(subgroups[name] for name in named)])
        )
        counts = np.bincount(is_event[rest], minlength=2)
        if not (named and is_small(counts).any()):
            break
        named.pop()
    parts = {name: rows for name, rows in subgroups.items() if name in named}
    parts |= {POOLED: rest} if is_shown(rest) else {}
    records = [_record(found), *(_record(found.subgroup(rows)) for rows in parts.values())]
    return pd.DataFrame(records, pd.Index(["overall", *parts], name="subgroup"))


def _record(part: Assessment) -> dict[str, float]:
    table, scored = part.performance().loc[list(METRICS)], part.scored
    record = {"rows": len(scored.y), "events": scored.is_event.sum()}
    record["observed_over_expected"] = (
        scored.weights @ scored.is_event / (scored.weights @ scored.event_probability)
    )
    for name, (estimate, low, high) in table.iterrows():
        record |= {name: estimate, f"{name}_low": low, f"{name}_high": high}
    return record
