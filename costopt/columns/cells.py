"""A table's raw cells, and the conventions that settle text which can be read in two ways."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from costopt.columns.pieces import pieces
from costopt.decisions.labels import MISSING_MARKERS, as_list, spelling_of
from costopt.errors import InputError, listing

_AMONG_NUMBERS = MISSING_MARKERS | {"none", "-", "--", "\u2013", "\u2014", "n.a.", "missing"}
_CONTEXT_ROWS = 200
# What distinct words mean under each of two conventions; NaN where they mean nothing.
Readings = dict[str, np.ndarray]


@dataclass(frozen=True)
class Spelling:
    """What settles doubtful text, and a user's words for 'missing'.

    As learnt in training, a convention is None if the columns disagreed on it or showed none, and
    `grouped` says whether any number had a thousands separator.
    """

    decimal: str | None = None
    date_order: str | None = None
    missing: list[str] = field(default_factory=list)
    grouped: bool = False

    @classmethod
    def given(
        cls, decimal: str | None = None, date_order: str | None = None, missing: object = None
    ) -> "Spelling":
        if decimal not in (None, ".", ","):
            raise InputError(f"decimal is {decimal!r}. Give '.' or ','.")
        if date_order not in (None, "dmy", "mdy"):
            raise InputError(f"date_order is {date_order!r}. Give 'dmy' or 'mdy'.")
        return cls(decimal, date_order, [spelling_of(word) for word in as_list(missing)])


@dataclass(frozen=True)
class RawTable:
    """Cells, and what their source says about them.

    `head` is the first chunk of a file, whose conventions hold for all of it. `codes` has the
    numbers behind columns of value labels. `from_pandas` means that a gap may have been a word.
    `skipped` holds the index of rows that were read and left out.
    """

    frame: pd.DataFrame
    head: pd.DataFrame | None = None
    has_semicolons: bool = False
    codes: pd.DataFrame | None = None
    from_pandas: bool = False
    has_index: bool = True
    skipped: np.ndarray | None = None


@dataclass(frozen=True)
class Doubt:
    """One kind of doubtful text: the option that settles it, and how to read words both ways."""

    option: str
    question: str
    read: Callable[[pd.Series], Readings]


class Context:
    """What is known about one table beyond the cell in hand. `trained` is None in training.

    Other rows can reveal a convention, but never change what a cell means on its own: if they
    contradict training about a cell that training would have settled, the table is refused.
    """

    def __init__(self, raw: RawTable, options: Spelling, trained: Spelling | None) -> None:
        self.raw, self.options, self.trained = raw, options, trained
        self.missing = {*options.missing, *(trained.missing if trained else ())}
        self._markers = _AMONG_NUMBERS | {word.lower() for word in self.missing}
        self._head = raw.frame if raw.head is None else raw.head
        # The columns that may show the table's conventions; None for all.
        self.measured: list[int] | None = None
        self._shown: dict[str, str | None] = {}

    def is_absent(self, words: pd.Series) -> np.ndarray:
        # pandas' isin converts each marker by itself, which is most of one row's time.
        lowered = pa.array(words.str.lower(), pa.large_string())
        return np.array(pc.is_in(lowered, pa.array(list(self._markers), lowered.type)), bool)

    @cached_property
    def missing_numbers(self) -> list[float]:
        """A word for 'missing' can itself be a number, such as 999."""
        return [float(word) for word in self.missing if re.fullmatch(r"-?\d+(\.\d+)?", word)]

    def shown_by_table(self, doubt: Doubt) -> str | None:
        if doubt.option not in self._shown:
            head = self._head.iloc[:_CONTEXT_ROWS, self.measured or slice(None)]
            texts = [
                distinct_text(column) for _, column in head.items() if column.dtype.kind in "OU"
            ]
            words = pd.concat([pd.Series([], dtype="str"), *texts], ignore_index=True)
            self._shown[doubt.option] = _evident(doubt.read(words.drop_duplicates()))
        return self._shown[doubt.option]

    def settle(
        self,
        doubt: Doubt,
        words: pd.Series,
        trained: str | None,
        settled_alone: Callable[[pd.Series, str | None], str | None],
    ) -> tuple[np.ndarray, str | None]:
        """Return what a column's distinct words mean, and the convention that it showed or needed.

        `settled_alone` says how such doubtful words are read if nothing else speaks, given the
        `trained` convention.
        """
        readings = doubt.read(words)
        first, second = readings.values()
        doubtful, later = words[np.abs(first - second) > 0], self.raw.head is not None
        choice = getattr(self.options, doubt.option)
        if choice is None:
            in_head = later and words.name in self._head
            choice = _evident(
                doubt.read(distinct_text(self._head[words.name])) if in_head else readings
            )
            choice = (
                self._agreed(doubt, doubtful, choice, trained, settled_alone)
                if len(doubtful)
                else choice
            )
        if (expected := choice or trained) and (len(doubtful) or later):
            strangers = words[np.isnan(readings[expected]) & ~np.isnan(np.fmax(first, second))]
            if len(strangers):
                raise InputError(
                    f"Column {words.name!r} is written in two ways: {strangers.iloc[0]!r} does not "
                    f"follow {doubt.option} {expected!r}, as its other cells are taken to. Correct "
                    f"such cells, or if they are right, {_setting(doubt)}."
                )
        values = np.fmax(first, second)
        return values if choice is None else np.where(
            np.isnan(readings[choice]), values, readings[choice]
        ), choice

    def _agreed(
        self,
        doubt: Doubt,
        doubtful: pd.Series,
        shown: str | None,
        trained: str | None,
        settled_alone: Callable[[pd.Series, str | None], str | None],
    ) -> str:
        # Columns that disagreed in training say nothing about each other.
        if not (self.trained and trained and getattr(self.trained, doubt.option) != trained):
            shown = shown or self.shown_by_table(doubt)
        alone = settled_alone(doubtful, trained)
        declared = self.raw.has_semicolons and shown == ","
        clash = self.trained and alone and shown and alone != shown and not declared
        if (choice := shown or alone) and not clash:
            return choice
        finding = (
            f" Training read it as {alone!r}, but these rows suggest {shown!r}." if clash else ""
        )
        raise InputError(
            f"Column {doubtful.name!r} holds {doubtful.iloc[0]!r}, {doubt.question}.{finding} "
            f"To say which, {_setting(doubt)}."
        )


def _setting(doubt: Doubt) -> str:
    choices = " or ".join(map(repr, doubt.read(pd.Series([], dtype="str"))))
    return f"set {doubt.option}= (--{doubt.option.replace('_', '-')}) to {choices}"


def _evident(readings: Readings) -> str | None:
    """Return the convention under which more words mean something."""
    (first, a), (second, b) = ((name, (~np.isnan(found)).sum()) for name, found in readings.items())
    return None if a == b else first if a > b else second


def distinct_words(text: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Return each cell's position among the distinct words, and those words, trimmed."""
    positions, words = pd.factorize(text.fillna(""))
    return positions, pd.Series(words, name=text.name, dtype="str").str.strip()


def distinct_text(column: pd.Series) -> pd.Series:
    texts = [distinct_words(cells)[1] for _, kind, cells in pieces(column) if kind == "text"]
    return pd.concat(texts, ignore_index=True) if texts else pd.Series([], dtype="str")


def refuse_cells(column: pd.Series, wrong: np.ndarray, problem: str, remedy: str) -> None:
    if wrong.any():
        found = column[wrong]
        raise InputError(
            f"Column {column.name!r} has {problem} in {len(found):,} of its rows: "
            f"{listing(found.unique(), 5)} (row {listing(found.index, 5)}). {remedy}"
        )
