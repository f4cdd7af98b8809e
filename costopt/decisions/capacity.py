"""Decisions when an action has only so many places, in all or in each period."""

from collections.abc import Mapping
from numbers import Integral
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from costopt.decisions.labels import Classes
from costopt.decisions.rule import Choices
from costopt.errors import InputError, listing
from costopt.hints import Label

Capacity: TypeAlias = int | Mapping[Label, int] | None


def read_capacity(capacity: Capacity, decisions: Classes) -> int | dict[int, int] | None:
    """Return the places for all flags together, or by the code of each limited decision."""
    if capacity is None:
        return None
    for places in capacity.values() if isinstance(capacity, Mapping) else [capacity]:
        if not isinstance(places, Integral) or places < 0:
            raise InputError(f"capacity is {capacity!r}. Give a whole number of rows, 0 or more.")
    if not isinstance(capacity, Mapping):
        return int(capacity)
    found = {
        code: int(n)
        for name, n in capacity.items()
        if (code := decisions.code_of(name)) is not None
    }
    if len(found) < len(capacity) or len(found) == len(decisions):
        raise InputError(
            f"capacity names {listing(capacity)}, but it must name some, and not all, of the "
            f"decisions: {listing(decisions.labels)}."
        )
    return found


def decide_within(
    choices: Choices, cut: float, capacity: int | dict[int, int] | None, periods: np.ndarray | None
) -> np.ndarray:
    """Places go to the rows that gain most over their next best decision; a tie to the earlier."""
    decisions = choices.decide(cut)
    if capacity is None or len(decisions) == 0:
        return decisions
    order = np.arange(len(decisions)) if periods is None else np.argsort(periods, kind="stable")
    parts = (
        [order] if periods is None else np.split(order, np.flatnonzero(np.diff(periods[order])) + 1)
    )
    if isinstance(capacity, int):
        for rows in parts:
            flagged = rows[decisions[rows] != choices.if_passed[rows]]
            losers = flagged[
                np.argsort((choices.alarm - choices.miss)[flagged], kind="stable")[capacity:]
            ]
            decisions[losers] = choices.if_passed[losers]
        return decisions
    costs, limited, places = (
        choices.costs_at(cut),
        list(capacity),
        np.array(list(capacity.values())),
    )
    fallback = np.where(np.isin(np.arange(costs.shape[1]), limited), np.inf, costs).argmin(axis=1)
    gains = costs[np.arange(len(costs)), fallback, None] - costs[:, limited]
    for rows in parts:
        if (np.bincount(decisions[rows], minlength=costs.shape[1])[limited] > places).any():
            decisions[rows] = fallback[rows]
            winners, which = _allot(gains[rows], places)
            decisions[rows[winners]] = np.array(limited)[which]
    return decisions


def _allot(gains: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows, and the limited decision for each, that gain most in all."""
    # No decision need look further down its own list than there are places in all.
    leaders = np.argsort(-gains, axis=0, kind="stable")[: places.sum()]
    rows, which = leaders.ravel(), np.tile(np.arange(len(places)), len(leaders))
    rows, which = (part[gains[rows, which] >= 0] for part in (rows, which))
    if len(places) == 1 or len(rows) == 0:
        return rows, which
    # A transportation problem, whose best corner is in whole numbers.
    pairs, ones = np.arange(len(rows)), np.ones(len(rows))
    by_row = sparse.coo_array((ones, (np.unique(rows, return_inverse=True)[1], pairs)))
    by_decision = sparse.coo_array((ones, (which, pairs)), (len(places), len(rows)))
    bounds = np.append(np.ones(by_row.shape[0]), places)
    worth = gains[rows, which] / max(gains.max(), 1e-300)
    taken = linprog(-worth, sparse.vstack([by_row, by_decision]), bounds, method="highs-ds").x > 0.5
    return rows[taken], which[taken]
