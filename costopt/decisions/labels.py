"""The user's class labels, which of them are events, and their integer codes."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from costopt.errors import InputError, listing
from costopt.hints import Label, Positive

MAX_CLASSES = 50
MISSING_MARKERS = frozenset(
    {"", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "nat", "\\n", "."}
)
BOOLEAN_WORDS = dict.fromkeys(["true", "yes", "y"], 1) | dict.fromkeys(["false", "no", "n"], 0)
_SELF_EVIDENT = [
    ("0", "1"),
    ("-1", "1"),
    ("false", "true"),
    ("no", "yes"),
    ("negative", "positive"),
]
_WHOLE_NUMBER = re.compile(r"\+?(-?\d+)(?:[.,]0+)?")


def spelling_of(value: object) -> str:
    """Return text that is the same for 1, 1.0 and ' 1 ', but not for '01'."""
    text = " ".join(unicodedata.normalize("NFC", str(value)).split())
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


def label_key(value: object) -> str:
    return spelling_of(value).casefold()


@dataclass(frozen=True)
class Classes:
    """Labels in code order: non-events first, then by falling count.

    That order does not depend on how labels are spelled, so recoding them changes no decision.
    """

    labels: list[Label]
    first_event: int

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def events(self) -> list[Label]:
        return self.labels[self.first_event :]

    @property
    def sorted_codes(self) -> list[int]:
        return sorted(
            range(len(self)), key=lambda c: (isinstance(self.labels[c], str), self.labels[c])
        )

    def decode(self, codes: np.ndarray | list[int]) -> np.ndarray:
        is_text = any(isinstance(label, str) for label in self.labels)
        return np.array(self.labels, dtype=object if is_text else None)[codes]

    @property
    def positive(self) -> Label | list[Label]:
        return self.events[0] if len(self.events) == 1 else self.events

    def code_of(self, label: object) -> int | None:
        return _position(label, self.labels)

    def encode(self, y: ArrayLike) -> np.ndarray:
        codes, labels = _factorize(y)
        known = [self.code_of(label) for label in labels]
        if None in known:
            strangers = [label for label, code in zip(labels, known, strict=True) if code is None]
            raise InputError(
                f"The labels hold {listing(strangers)}, but the model knows only "
                f"{listing(self.labels)}. Recode those rows or leave them out."
            )
        return np.array(known)[codes]


def read_labels(
    y: ArrayLike, positive: Positive, *, has_matrix: bool = False
) -> tuple[Classes, np.ndarray]:
    """Return the classes and each row's code.

    A full matrix over three classes or more settles every decision by itself, so there the
    events default to all classes but the commonest.
    """
    codes, labels = _factorize(y)
    counts = np.bincount(codes)
    if len(labels) == 1:
        raise InputError(
            f"Every row has the label {labels[0]!r}: one class only. "
            "Add rows of the other class, or check that this is the right column."
        )
    if positive is None and has_matrix and len(labels) > 2:
        positive = [label for code, label in enumerate(labels) if code != counts.argmax()]
    is_event = np.isin(np.arange(len(labels)), _event_codes(labels, counts, positive))
    order = np.lexsort((-counts, is_event))
    classes = Classes([labels[code] for code in order], int((~is_event).sum()))
    return classes, np.argsort(order)[codes]


def default_event(y: ArrayLike) -> Label:
    """Return the rarest label, for when neither the costs nor the user tell classes apart."""
    codes, labels = _factorize(y)
    counts = np.bincount(codes)
    return max(zip(-counts, map(str, labels), labels, strict=True))[2]


def tally(labels: list[Label], counts: np.ndarray) -> str:
    return ", ".join(f"{name!r} ({n:,} rows)" for name, n in zip(labels, counts, strict=True))


def _position(label: object, labels: list[Label]) -> int | None:
    key = label_key(label)
    matches = (i for i, known in enumerate(labels) if label_key(known) == key or known == label)
    return next(matches, None)


def _event_codes(labels: list[Label], counts: np.ndarray, positive: Positive) -> list[int]:
    if positive is None:
        keys = [label_key(label) for label in labels]
        for pair in _SELF_EVIDENT:
            if set(keys) == set(pair):
                return [keys.index(pair[1])]
        raise InputError(
            f"The labels do not say which is the event: {tally(labels, counts)}. "
            "Name it with positive= (--positive)."
        )
    wanted = as_list(positive)
    found = {_position(label, labels) for label in wanted}
    if None in found or not 0 < len(found) < len(labels):
        raise InputError(
            f"positive= (--positive) is {listing(wanted) or 'empty'}, but it must name some, and "
            f"not all, of the labels: {tally(labels, counts)}."
        )
    return [code for code in found if code is not None]


def _factorize(y: ArrayLike) -> tuple[np.ndarray, list[Label]]:
    """Return codes and labels; labels that differ in spaces or case take the commonest form."""
    column = as_column(y, "y")
    codes, uniques = pd.factorize(column)
    found = [value.item() if isinstance(value, np.generic) else value for value in uniques]
    blank = [code for code, value in enumerate(found) if label_key(value) in MISSING_MARKERS]
    unlabelled = column.index[(codes < 0) | np.isin(codes, blank)]
    if len(unlabelled):
        raise InputError(
            f"The label is missing in {len(unlabelled):,} rows (row {listing(unlabelled, 5)}). "
            "Label those rows or leave them out (--skip-unlabelled)."
        )
    merged, keys = pd.factorize(np.array([label_key(value) for value in found], dtype=object))
    if len(keys) > MAX_CLASSES:
        raise InputError(
            f"The labels take {len(keys):,} different values, and the limit is {MAX_CLASSES} "
            "classes. Check the target column; a continuous outcome must be cut into classes."
        )
    if not all(
        isinstance(value, str | int | float) and value not in (np.inf, -np.inf) for value in found
    ):
        raise InputError(f"Labels must be text, booleans or finite numbers: {listing(found, 3)}.")
    counts = np.bincount(codes, minlength=len(found))
    usual = [found[np.where(merged == code, counts, -1).argmax()] for code in range(len(keys))]
    return merged[codes], [label.strip() if isinstance(label, str) else label for label in usual]


def as_column(values: ArrayLike, name: str) -> pd.Series:
    """Return one value per row as a Series, from a list, an array or a one-column table."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if isinstance(values, pd.Series):
        return values
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim == 0 or array.size != len(array):
        raise InputError(f"{name} must hold one value per row, but its shape is {array.shape}.")
    return pd.Series(array.ravel()).infer_objects()


def as_list(values: object) -> list[Any]:
    """Return several values as a list, one as a list of one, and None as an empty one."""
    if isinstance(values, Iterable) and pd.api.types.is_list_like(values):
        return list(values)
    return [] if values is None else [values]
