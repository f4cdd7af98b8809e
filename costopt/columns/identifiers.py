"""Telling identifiers from features, by a column's name and values."""

import re
from enum import Enum

import numpy as np
import pandas as pd

from costopt.columns.dates import Moments
from costopt.columns.kinds import Cells
from costopt.columns.levels import Words

_ENTITIES = (
    "patient|pat|pt|subject|subj|participant|person|customer|cust|client|user|member|account|acct"
    "|case|record|encounter|admission|sample|card|row|serial|policy|loan"
)
_NAMES_AN_ENTITY = re.compile(
    rf"({_ENTITIES}) ?(id|no|nr|nbr|num|number|code|key|name)?|id ?({_ENTITIES})|mrn|pid|ssn|id"
)
_NAMES_A_KEY = re.compile(r"(.* )?(id|uid|uuid|guid|identifier)|id .*|unnamed \d+|")
_FEW_ROWS = 20


class Identifier(Enum):
    UNIQUE = "unique"
    REPEATING = "repeating"


def classify(name: str, cells: Cells) -> Identifier | None:
    """Return what kind of identifier the column is, if any.

    Being unique does not make a number an identifier: it must also be named like one, or count
    up in steps of one.
    """
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\x00-\x7f]+", name)).lower()
    is_entity = bool(_NAMES_AN_ENTITY.fullmatch(words))
    is_key = is_entity or bool(_NAMES_A_KEY.fullmatch(words))
    if isinstance(cells, Moments):
        return None
    if isinstance(cells, Words):
        if len(cells.words) <= _FEW_ROWS:
            return None
        values = pd.Series(cells.words, dtype="str").take(cells.rows)
        values = values[values != ""]
    else:
        if not is_key:
            return Identifier.UNIQUE if _counts_up(cells.values) else None
        values = pd.Series(cells.values).dropna()
        if (values % 1 != 0).any():
            return None
    distinct = values.nunique()
    if distinct < _FEW_ROWS:
        return None
    if distinct == len(values):
        return Identifier.UNIQUE
    share = distinct / len(values)
    if is_entity or (share >= 0.1 and distinct >= 50 and (is_key or _is_serial_code(values))):
        return Identifier.REPEATING
    return Identifier.UNIQUE if share >= 0.9 else None


def _counts_up(values: np.ndarray) -> bool:
    if len(values) < _FEW_ROWS or values[0] % 1 != 0:
        return False
    return bool(np.ptp(values) == len(values) - 1 and (np.diff(np.sort(values)) == 1).all())


def _is_serial_code(values: pd.Series) -> bool:
    """Return whether all values are one prefix and a number, such as P0017."""
    prefixes = values.str.replace(r"\d{2,}$", "#", regex=True).unique()
    return len(prefixes) == 1 and prefixes[0] != "#"
