"""From replicates to 95% intervals."""

import numpy as np
import pandas as pd

from costopt.decisions.scored import Scored
from costopt.metrics.performance import Replicates

_FEWEST, _FEW = 4.5, 20
TOTALS = ("total_cost", "tp", "fp", "fn", "tn")
_RATES = (
    r"(sensitivity|specificity|[pn]pv|f[pn]r|f1|g_mean|au\w+|prevalence|share|money_caught|(null_)?brier"
    r"|\w*accuracy|\w+_rate)(?s:\[.*)?"
)


def intervals(metrics: Replicates) -> pd.DataFrame:
    values = np.array(list(metrics.values()))
    estimate, (low, high) = values[:, 0], np.quantile(values[:, 1:], [0.025, 0.975], axis=1)
    ends = {"low": np.minimum(low, estimate), "high": np.maximum(high, estimate)}
    return pd.DataFrame({"estimate": estimate} | ends, pd.Index(list(metrics), name="metric"))


def widened(
    table: pd.DataFrame, margin: np.ndarray, no_benefits: bool | None = None
) -> pd.DataFrame:
    """Add a margin to each interval. `no_benefits` is None for differences, which are unbounded."""
    is_rate = table.index.str.fullmatch(_RATES) & (no_benefits is not None)
    is_amount = table.index.str.endswith("_cost") & bool(no_benefits) | table.index.isin(
        TOTALS[1:]
    ) & (no_benefits is not None)
    bounds = np.where(is_rate | is_amount, 0, -np.inf), np.where(is_rate, 1, np.inf)
    for end, sign in (("low", -1), ("high", 1)):
        reach = np.hypot(table[end] - table["estimate"], np.nan_to_num(margin))
        table[end] = (table["estimate"] + sign * reach).clip(*bounds)
    return table


def allowing_for_few(table: pd.DataFrame, scored: Scored) -> pd.DataFrame:
    """A bootstrap cannot imagine events unlike the few that it has."""
    sizes = [
        scored.effective_size(rows) if rows.any() else 0
        for rows in (scored.is_event, ~scored.is_event)
    ]
    if min(sizes) < _FEW:
        table.loc["auprc", ["low", "high"]] = np.nan
        # Newcombe's interval (2006, method 5): the AUROCs that the estimate would not surprise.
        area = np.linspace(0, 1, 2001)
        spread = (
            area
            * (1 - area)
            * (1 + (sum(sizes) / 2 - 1) * ((1 - area) / (2 - area) + area / (1 + area)))
        )
        near = area[
            (area - table["estimate"]["auroc"]) ** 2 * sizes[0] * sizes[1] <= 1.96**2 * spread
        ]
        table.loc["auroc", "low"] = near.min(initial=table["low"]["auroc"])
        table.loc["auroc", "high"] = near.max(initial=table["high"]["auroc"])
    if min(sizes) < _FEWEST:
        table.loc["auroc":, ["low", "high"]] = np.nan
    return table
