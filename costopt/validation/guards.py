"""Checks of the features and costs against the labels, made before any training."""

from itertools import product

import numpy as np
from scipy.special import bdtrc

from costopt.columns.numbers import NumberColumn
from costopt.columns.schema import Columns, is_empty
from costopt.decisions.labels import Classes, tally
from costopt.decisions.scored import thin
from costopt.errors import InputError
from costopt.metrics.performance import auroc_and_auprc

_MANY_LEVELS, _LOPSIDED = 20, 40
_SEPARATES = 0.98
_GIVES_AWAY = 0.995
_STRAY_SHARE = 0.002


def refuse_stray_labels(classes: Classes, y: np.ndarray, costs_name_two: bool) -> None:
    """Stop at a third label that the costs do not expect, or that is as rare as a typo."""
    counts = np.bincount(y)
    if len(classes) > 2 and (costs_name_two or counts.min() < _STRAY_SHARE * len(y)):
        rarest = classes.labels[counts.argmin()]
        raise InputError(
            f"There are {len(classes)} labels, not two: {tally(classes.labels, counts)}. "
            f"If {rarest!r} is no real class, leave its rows out (--skip-label {rarest!r}). If it "
            "is one, give a cost matrix with a row and a column for each class (--cost-matrix)."
        )


def separating_columns(
    matrix: np.ndarray, columns: Columns, y: np.ndarray, first_event: int
) -> list[str]:
    """Return the columns that alone tell events from the rest almost perfectly."""
    rows, _ = thin(y, np.ones(len(y)), 2000)
    is_event = y[rows] >= first_event
    owners = [
        owner
        for owner, levels, values in zip(
            columns.owners, columns.levels, matrix[rows].T, strict=True
        )
        if _separation(values, levels, is_event) >= _SEPARATES
    ]
    return [columns.used[owner].name for owner in dict.fromkeys(owners)]


def telling_codes(matrix: np.ndarray, columns: Columns, is_event: np.ndarray) -> list[str]:
    """Return the two codes of many levels whose event rates say most beyond a smooth curve."""
    rows, found = thin(is_event.astype(int), np.ones(len(is_event)), 10_000)[0], {}
    for column, start in zip(columns.used, columns.starts, strict=True):
        is_whole = isinstance(column, NumberColumn) and column.profile.is_whole
        if columns.levels[start] >= _MANY_LEVELS or (is_whole and not len(column.profile.values)):
            codes = np.unique(matrix[rows, start], return_inverse=True)[1]
            if is_whole and codes.max() < 2 * _MANY_LEVELS:
                continue
            bands = np.searchsorted(np.sort(codes), codes) * 10 // len(codes)
            scores = [_held_out_rates(x, is_event[rows]) for x in (codes, bands * is_whole)]
            own, *smooth = (two_sided_auroc(x, is_event[rows]) for x in (*scores, codes * is_whole))
            found[column.name] = own - max(smooth)
    least = 0.02 + 0.7 / np.sqrt(np.bincount(is_event[rows]).min())
    return [
        name for name in sorted(found, key=lambda name: -found[name])[:2] if found[name] > least
    ]


def refuse_telling_gaps(
    matrix: np.ndarray, columns: Columns, is_event: np.ndarray, keep: set[str]
) -> None:
    """Refuse a column that is filled in, or left empty, for one outcome only."""
    totals = np.bincount(is_event, minlength=2)
    for column, start in zip(columns.used, columns.starts, strict=True):
        if column.name in keep or not 0 < column.profile.missing < 1:
            continue
        empty = np.bincount(is_event[is_empty(column, matrix[:, start])], minlength=2)
        for (state, counts), side in product(
            (("filled in", totals - empty), ("empty", empty)), (1, 0)
        ):
            shares = counts / totals
            # Some events lack a value, and some tests are done for the well only, quite innocently.
            is_telling = (
                shares[side] >= (0.05 if side and state != "empty" else 0.4)
                and shares[side] > _LOPSIDED * shares[1 - side]
            )
            if is_telling and _is_beyond_chance(counts, totals, side):
                raise InputError(
                    f"Column {column.name!r} gives the label away: it is {state} for "
                    f"{shares[1]:.1%} of the events and {shares[0]:.1%} of the other rows. If it "
                    "is "
                    "only known after the outcome, leave it out with drop= (--drop). If it is "
                    "known "
                    "at decision time, name it in keep= (--keep)."
                )


def _is_beyond_chance(counts: np.ndarray, totals: np.ndarray, side: int) -> bool:
    return bool(bdtrc(counts[side] - 1, counts.sum(), totals[side] / totals.sum()) < 1e-5)


def _separation(values: np.ndarray, levels: int, is_event: np.ndarray) -> float:
    """Return the AUROC of one feature, in its better direction, with 'missing' at either end."""
    absent = np.isnan(values)
    if levels > 2:
        return two_sided_auroc(
            _held_out_rates(np.where(absent, levels, values), is_event), is_event
        )
    ends = (-np.inf, np.inf) if absent.any() else (0,)
    return max(two_sided_auroc(np.where(absent, end, values), is_event) for end in ends)


def two_sided_auroc(values: np.ndarray, is_event: np.ndarray) -> float:
    auroc, _ = auroc_and_auprc(values, is_event, np.ones(len(values)))
    return max(auroc, 1 - auroc)


def _held_out_rates(codes: np.ndarray, is_event: np.ndarray) -> np.ndarray:
    """Return each level's event rate in the other half of the rows."""
    codes = codes.astype(int)
    half = np.argsort(np.argsort(is_event, kind="stable")) % 2
    size = 2 * codes.max() + 2
    events, rows = (np.bincount(2 * codes + half, w, size) for w in (is_event, None))
    return ((events + is_event.mean()) / (rows + 1))[2 * codes + 1 - half]


def refuse_reversal(scores: np.ndarray, y: np.ndarray, weights: np.ndarray, name: str) -> None:
    """Refuse an existing score that ranks nothing, or is clearly lower for events."""
    if np.ptp(scores) == 0:
        raise InputError(f"{name} is the same in every row, so it ranks nothing. Check it.")
    rows = slice(None, None, int(np.bincount(y).min()) // 3000 + 1)
    auroc, counts = (
        auroc_and_auprc(scores[rows], y[rows] > 0, weights[rows])[0],
        np.bincount(y[rows]),
    )
    if auroc < 0.5 - 2 * np.sqrt((1 / counts).sum() / 12):
        raise InputError(
            f"{name} runs the other way: events have the lower scores (AUROC {auroc:.2f}). "
            "Pass its negative, or check which label is the event with positive= (--positive)."
        )


def refuse_telling_cost(values: np.ndarray, is_event: np.ndarray, role: str) -> None:
    """Refuse a per-row cost that could only be filled in once the outcome was known."""
    filled_for_one_class = any(
        side.sum() >= 20
        and np.ptp(values[side]) == 0
        and (values[~side] != values[side][0]).mean() > 0.5
        for side in (is_event, ~is_event)
    )
    enough = min(is_event.sum(), (~is_event).sum()) >= 5
    if filled_for_one_class or (enough and two_sided_auroc(values, is_event) >= _GIVES_AWAY):
        raise InputError(
            f"{role} gives the label away: it alone tells events from the rest. A cost must be "
            "known at decision time, so give every row what the error would cost, whether or not "
            "the event happened."
        )
