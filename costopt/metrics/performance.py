"""Every reported metric, as bootstrap replicates.

Each function here maps bootstrap sums to arrays of replicates, so that a metric is written
once and gets its interval for free.
"""

import numpy as np

from costopt.decisions.costs import correct_costs
from costopt.decisions.labels import Classes
from costopt.decisions.rule import pick
from costopt.decisions.scored import Scored
from costopt.decisions.sweep import correct_by_row, costs_by_decision
from costopt.hints import Label
from costopt.metrics.calibration import calibration
from costopt.metrics.resampling import Bootstrap

Replicates = dict[str, np.ndarray]
_RANK_BINS = 100


def replicates(
    scored: Scored,
    classes: Classes,
    decisions: list[np.ndarray],
    costs: np.ndarray | None,
    actions: list[Label] | None,
    count: int,
) -> Replicates:
    """Return each metric as observed, then in each replicate. The same rows get the same draws."""
    bootstrap = Bootstrap(scored, count)
    # A metric that the rows leave undefined, such as PPV with nothing flagged, is NaN.
    with np.errstate(divide="ignore", invalid="ignore"):
        if decisions and costs is not None:
            metrics = _decision_metrics(bootstrap, classes, decisions, costs, actions)
        else:
            named = _decision_metrics(
                bootstrap, classes, [scored.y], 1 - np.eye(len(classes))[None], None
            )
            metrics = {name: values * np.nan for name, values in named.items()}
        metrics |= _ranking(bootstrap) | _probabilities(bootstrap) | calibration(bootstrap)
    return {name: np.where(np.isfinite(values), values, np.nan) for name, values in metrics.items()}


def _decision_metrics(
    bootstrap: Bootstrap,
    classes: Classes,
    decisions: list[np.ndarray],
    costs: np.ndarray,
    actions: list[Label] | None,
) -> Replicates:
    scored, pseudo = bootstrap.scored, bootstrap.pseudo_counts(size := costs.shape[2])
    confusion = _dealt([bootstrap.counts(chosen, size) for chosen in decisions]) + pseudo
    scale = bootstrap.scale(confusion.sum(axis=2))
    confusion *= scale[..., None]
    real, mean_costs = costs_by_decision(scored.y, costs), costs.mean(axis=0)

    def mean_cost(by_row: np.ndarray, by_cell: np.ndarray) -> np.ndarray:
        return ((bootstrap.sums(by_row) + (pseudo * by_cell).sum(axis=2)) * scale).sum(axis=1)

    incurred = _dealt([mean_cost(pick(real, chosen), mean_costs) for chosen in decisions])
    perfect = mean_cost(correct_by_row(scored.y, costs), correct_costs(mean_costs)[:, None])
    worst = mean_cost(real.max(axis=1), mean_costs.max(axis=1, keepdims=True))
    constants = np.array([mean_cost(real[:, d], mean_costs[:, [d]]) for d in range(size)])
    constant, flag_none = constants.min(axis=0), constants[: scored.first_event].min(axis=0)
    event_share = confusion[:, scored.first_event :].sum(axis=(1, 2))
    rows, extras = len(scored.y), {}
    if len(costs) > 1:
        at_stake = (real[:, 0] - correct_by_row(scored.y, costs)) * scored.is_event
        caught = _dealt([bootstrap.mean(at_stake * (d >= scored.first_event)) for d in decisions])
        extras["money_caught"] = caught / bootstrap.mean(at_stake)
    for code, action in enumerate(actions or ()):
        extras[f"share[{action}]"] = confusion[:, :, code].sum(axis=1)
        extras[f"cost[{action}]"] = _dealt(
            [bootstrap.mean(real[:, code] * (d == code)) for d in decisions]
        )
    if actions:
        # The rates then say whether a row got any action but the first.
        confusion = np.add.reduceat(np.add.reduceat(confusion, [0, 1], axis=1), [0, 1], axis=2)
        classes = Classes([0, 1], 1)
    return {
        "expected_cost": incurred,
        "total_cost": incurred * rows,
        "savings": constant - incurred,
        "relative_cost": (incurred - perfect) / (constant - perfect),
        "cost_weighted_accuracy": (worst - incurred) / (worst - perfect),
        "net_benefit": event_share * (flag_none - incurred) / (flag_none - perfect),
        **extras,
        **_rates(confusion, np.arange(len(classes)) >= scored.first_event, rows),
        **_agreement(confusion, classes),
        **_per_class(confusion, classes),
    }


def _dealt(alternatives: list[np.ndarray]) -> np.ndarray:
    replicates = np.arange(len(alternatives[0]))
    return np.array(alternatives)[replicates % len(alternatives), replicates]


def _rates(confusion: np.ndarray, event: np.ndarray, rows: int) -> Replicates:
    tp, fn, fp, tn = (
        confusion[:, actual][:, :, predicted].sum(axis=(1, 2))
        for actual in (event, ~event)
        for predicted in (event, ~event)
    )
    sensitivity, specificity = tp / (tp + fn), tn / (tn + fp)
    ppv, npv = tp / (tp + fp), tn / (tn + fn)
    spread = np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
    counts = {"tp": tp, "fp": fp, "fn": fn, "tn": tn}
    return {
        "sensitivity": sensitivity,
        "specificity": specificity,
        "ppv": ppv,
        "npv": npv,
        "fpr": 1 - specificity,
        "fnr": 1 - sensitivity,
        "flag_rate": tp + fp,
        **{name: (share * rows).round(8) for name, share in counts.items()},
        "balanced_accuracy": (sensitivity + specificity) / 2,
        "f1": 2 * tp / (2 * tp + fp + fn),
        "g_mean": np.sqrt(sensitivity * specificity),
        "mcc": np.where(spread > 0, (tp * tn - fp * fn) / spread, 0),
        "informedness": sensitivity + specificity - 1,
        "markedness": ppv + npv - 1,
    }


def _agreement(confusion: np.ndarray, classes: Classes) -> Replicates:
    actual, predicted = confusion.sum(axis=2), confusion.sum(axis=1)
    ranks = np.argsort(classes.sorted_codes)
    distance = np.subtract.outer(ranks, ranks) ** 2
    by_chance = ((actual @ distance) * predicted).sum(axis=1)
    return {
        "weighted_kappa": 1 - (confusion * distance).sum(axis=(1, 2)) / by_chance,
        "accuracy": np.trace(confusion, axis1=1, axis2=2),
        "majority_rate": actual.max(axis=1),
    }


def _per_class(confusion: np.ndarray, classes: Classes) -> Replicates:
    metrics = {}
    for code in classes.sorted_codes if len(classes) > 2 else ():
        rates = _rates(confusion, np.arange(len(classes)) == code, 1)
        for name in ("sensitivity", "specificity", "ppv", "f1"):
            metrics[f"{name}[{classes.labels[code]}]"] = rates[name]
    return metrics


def _areas(events: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return AUROC and average precision from weights by score level, highest level first."""
    caught, alarms = events.cumsum(axis=-1), others.cumsum(axis=-1)
    auroc = (others * (caught - events / 2)).sum(axis=-1) / (caught[..., -1] * alarms[..., -1])
    precision = caught / np.maximum(caught + alarms, 1e-300)
    return auroc, (events * precision).sum(axis=-1) / caught[..., -1]


def auroc_and_auprc(
    scores: np.ndarray, is_event: np.ndarray, weights: np.ndarray
) -> tuple[float, float]:
    levels = np.unique(-scores, return_inverse=True)[1]
    events, others = (np.bincount(levels, weights * side) for side in (is_event, ~is_event))
    auroc, auprc = _areas(events, others)
    return float(auroc), float(auprc)


def default_threshold_figures(
    probabilities: np.ndarray, y: np.ndarray, weights: np.ndarray, first_event: int
) -> dict[str, float]:
    """Return the figures that papers give for the likeliest class, as at threshold 0.5."""
    codes = np.arange(probabilities.shape[1])
    cells = np.bincount(y * len(codes) + probabilities.argmax(axis=1), weights, len(codes) ** 2)
    confusion = cells.reshape(1, len(codes), -1) / weights.sum()
    with np.errstate(divide="ignore", invalid="ignore"):
        rates = _rates(confusion, codes >= first_event, 1)
    actual, predicted, right = (
        confusion[0].sum(axis=1),
        confusion[0].sum(axis=0),
        confusion[0].diagonal(),
    )
    scores = probabilities[:, first_event:].sum(axis=1)
    return {
        "accuracy": float(right.sum()),
        "f1": float(rates["f1"][0]),
        "f1_weighted": float(actual @ (2 * right / (actual + predicted))),
        "auroc": auroc_and_auprc(scores, y >= first_event, weights)[0],
        "g_mean": float(rates["g_mean"][0]),
        "recall": float(rates["sensitivity"][0]),
        "precision": float(rates["ppv"][0]),
    }


def _ranking(bootstrap: Bootstrap) -> Replicates:
    scored = bootstrap.scored
    scores, first = scored.ranking, scored.first_event
    exact = auroc_and_auprc(scores, scored.is_event, scored.weights)
    # Replicates use a histogram, cut just around the events' scores, and are centred on `exact`.
    marks = np.sort(-scores[scored.is_event])
    marks = marks[:: len(marks) // _RANK_BINS + 1]
    edges = np.unique([marks, np.nextafter(marks, np.inf)])
    counts = bootstrap.counts(np.searchsorted(edges, -scores, side="right"), len(edges) + 1)
    counts *= bootstrap.scale(bootstrap.totals)[..., None]
    areas = _areas(counts[:, first:].sum(axis=1), counts[:, :first].sum(axis=1))
    return {
        name: (replicates - replicates[0] + estimate).clip(0, 1)
        for name, replicates, estimate in zip(("auroc", "auprc"), areas, exact, strict=True)
    }


def _probabilities(bootstrap: Bootstrap) -> Replicates:
    scored = bootstrap.scored
    prevalence = bootstrap.mean(scored.is_event)
    brier = bootstrap.mean((scored.event_probability - scored.is_event) ** 2)
    null = prevalence * (1 - prevalence)
    return {
        "prevalence": prevalence,
        "brier": brier,
        "null_brier": null,
        "delta_brier": null - brier,
    }
