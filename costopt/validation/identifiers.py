"""Telling identifiers from features by their values. A name can only add to that evidence."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from costopt.columns.features import Features
from costopt.columns.kinds import Cells
from costopt.columns.levels import Words
from costopt.columns.numbers import Numbers
from costopt.columns.profile import roughness
from costopt.errors import InputError

_PERSONS = "patient|subject|participant|person|customer|client|user|member|account|card|individual"
_KEYS = "id|no|nr|nbr|num|number|code|key|name|uid|uuid|guid|identifier"
_PERSON_KEY = re.compile(
    rf"({_PERSONS}|pat|pt|subj|cust|acct) ?({_KEYS})|id ?({_PERSONS})|mrn|pid|ssn"
)
_ANY_KEY = re.compile(
    r"(.* )?(id|uid|uuid|guid|identifier)|id .*|unnamed \d+|\w+ (no|nr|nbr|number|key)|"
)
_FEW = 20
_ROWS_PER_ENTITY = 25
_PAIRS, _COLUMNS = 5000, 200


@dataclass
class Identifiers:
    """Asked about each column, in any order. `repeating` gathers the codes that might name
    entities.
    """

    is_event: np.ndarray
    grouped: bool
    repeating: dict[str, np.ndarray] = field(default_factory=dict)

    def __call__(self, name: str, cells: Cells) -> bool:
        """Return whether the column only tells rows, or persons who are already grouped, apart."""
        words = " ".join(
            re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\x00-\x7f]+", name)
        ).lower()
        is_key = bool(_PERSON_KEY.fullmatch(words) or _ANY_KEY.fullmatch(words))
        if isinstance(cells, Words) and len(cells.words) > _FEW:
            values = np.where((np.array(cells.words) == "")[cells.rows], np.nan, cells.rows)
        elif (
            isinstance(cells, Numbers)
            and not cells.durations.any()
            and (is_key or _is_whole(cells.values))
        ):
            values = cells.values
        else:
            return False
        codes, distinct = pd.factorize(values)
        present = int((codes >= 0).sum())
        if len(distinct) < _FEW:
            return False
        is_code = (
            isinstance(cells, Words)
            or is_key
            or _is_even(values[codes >= 0][:: present // _PAIRS + 1])
        )
        is_person = _PERSON_KEY.fullmatch(words) or (re.fullmatch(_PERSONS, words) and is_code)
        if len(distinct) < present and is_person and (len(distinct) >= min(50, present / 10)):
            if not self.grouped:
                raise InputError(
                    f"Column {name!r} names persons, and they repeat. Rows of one person on both "
                    f"sides of a split would flatter every figure. Pass groups={name!r} (--groups) "
                    "to keep them together. If the rows are independent, name the column in drop= "
                    "(--drop), or in keep= (--keep) to use it as a feature."
                )
            return True
        if is_code and present / _ROWS_PER_ENTITY <= len(distinct) < present:
            self.repeating[name] = codes
        if isinstance(cells, Words):
            return len(distinct) >= 0.97 * present
        if not _is_whole(distinct):
            return False
        return len(distinct) >= 0.97 * present and (
            is_key or self._is_assigned(values, len(distinct))
        )

    def _is_assigned(self, values: np.ndarray, distinct: int) -> bool:
        """Return whether unique numbers were handed out, and not measured.

        Measured ones would collide where they lie this close. Others are evenly spread, at least
        within each class, and follow the order of the rows or keep the classes apart.
        """
        present = ~np.isnan(values)
        ordered = np.sort(values[present])
        steps = np.diff(ordered)
        unit = np.gcd.reduce(steps.astype(np.int64))
        nearby = (ordered[5:] - ordered[:-5]) / (5 * unit)
        if (0.4 / np.maximum(nearby, 1)).sum() > 6 + 5 * (len(ordered) - distinct):
            return True
        sides = [values[present & side] for side in (self.is_event, ~self.is_event)]
        if not all(len(side) < _FEW or _is_even(side) for side in sides):
            return False
        rises = np.concatenate([np.diff(side) > 0 for side in sides]).mean()
        switches = np.diff(self.is_event[present][np.argsort(values[present])]).sum()
        return bool(not 0.05 < rises < 0.95 or switches <= 2)

    def entity(self, features: Features, levels: np.ndarray, owners: list[str]) -> str | None:
        """Return the code whose rows are evidently visits of one patient, or the like.

        Such rows share their outcome almost always. Or they share it often, and most of their
        measurements too, which the rows of one product or clinic do not.
        """
        found, sample = {}, slice(None, None, len(levels) // _COLUMNS + 1)
        for name, codes in sorted(self.repeating.items()):
            first, second = _pairs(codes)
            agreement, evidence = concordance(self.is_event[first], self.is_event[second])
            if evidence < 4 or agreement < 0.25 or len(first) < 0.03 * min(len(codes), _PAIRS):
                continue
            others = (np.array(owners) != name)[sample]
            a, b = (features.values[rows][:, sample][:, others] for rows in (first, second))
            is_alike, is_varied = _alike(a, b, levels[sample][others])
            if agreement >= 0.7 or (
                len(is_alike) and is_alike.mean() >= 0.3 and (is_alike & is_varied).any()
            ):
                found[name] = agreement
        return max(found, key=found.__getitem__, default=None)


def concordance(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """Return the correlation between the outcomes of paired rows, and its z-score."""
    if len(first) < 2 or first.std() == 0 or second.std() == 0:
        return 0.0, 0.0
    correlation = float(np.corrcoef(first, second)[0, 1])
    # With few events, a handful of chance pairs would look significant.
    return correlation, min(
        correlation * len(first) ** 0.5, 2 * float((first & second).sum()) ** 0.5
    )


def _pairs(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    order = random.permutation(len(codes))
    order = order[np.argsort(codes[order], kind="stable")]
    same = np.flatnonzero((np.diff(codes[order]) == 0) & (codes[order[1:]] >= 0))
    same = random.permutation(same)[:_PAIRS]
    return order[same], order[same + 1]


def _alike(a: np.ndarray, b: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return by feature whether pairs are far closer than strangers, and whether it is measured."""
    ranks = pd.DataFrame(np.concatenate([a, b])).rank(na_option="top").to_numpy()
    mine, theirs = np.split(ranks, 2)
    paired, strangers = (
        np.where(levels > 0, mine != other, np.abs(mine - other)).mean(axis=0)
        for other in (theirs, np.roll(theirs, 1, axis=0))
    )
    # A code written as a number has a few values that are far commoner than the rest.
    counts = [np.unique(column[~np.isnan(column)], return_counts=True)[1] for column in a.T]
    is_spread = [len(n) >= _FEW and n.max() <= 8 * n.mean() and roughness(n) < 6 for n in counts]
    return paired < 0.5 * strangers, (levels == 0) & np.array(is_spread, dtype=bool)


def _is_whole(values: np.ndarray) -> bool:
    return not any((np.nan_to_num(part) % 1).any() for part in (values[:100], values))


def _is_even(values: np.ndarray) -> bool:
    """Return whether values are spread evenly over their range, as serial numbers are."""
    ordered = np.sort(values)
    place = (ordered - ordered[0]) / max(np.ptp(ordered), 1)
    return bool(
        np.abs(place - np.linspace(0, 1, len(place))).max() < 0.05 + 1.5 / len(place) ** 0.5
    )
