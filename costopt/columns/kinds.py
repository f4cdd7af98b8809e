"""Recognising which kind of column some cells are."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from costopt.columns.cells import Context, distinct_text
from costopt.columns.dates import DATE_SHARE, DateColumn, Moments, looks_like_date, read_moments
from costopt.columns.levels import CategoryColumn, Words
from costopt.columns.numbers import NumberColumn, Numbers, is_plainly_numbers, read_numbers
from costopt.columns.pieces import pieces
from costopt.columns.profile import FEW_VALUES
from costopt.columns.text import Document, Text, TextColumn

Column = NumberColumn | DateColumn | CategoryColumn | TextColumn
Values = np.ndarray | Document
Cells = Numbers | Moments | Words | Text
# Such as V45, 1204-B, 4711AB or 90210-1234; not 5 mg, 70kg or 12O.
_CODE = r"[A-Z]{1,3}[-_]?\d[\w.]*|[\d.]+[-_/][A-Za-z]\w{0,2}|\d{3,}[A-Z]{1,2}|\d{4,}-\d+"
_NO_QUANTITY = r"^[\s\pZ]*(?:0\d+|\d{16,})[\s\pZ]*$"


def kind_of(column: Column) -> str:
    return {NumberColumn: "number", DateColumn: "date", TextColumn: "text"}.get(
        type(column), "category"
    )


def recognise(column: pd.Series, context: Context) -> Cells:
    """Return a training column's cells, read as the kind that they are."""
    sample = column.iloc[:: len(column) // 1000 + 1]
    if isinstance(column.dtype, pd.CategoricalDtype) or _is_plainly_words(sample, context):
        return Words.of(column, context.missing)
    if column.dtype.kind in "iuf" and context.raw.codes is None:
        return read_numbers(column, context)
    if sample.isna().all():
        sample = column.dropna().iloc[:1000]
    codes = context.raw.codes
    if codes is not None and column.name in codes:
        # Labels on most of the values make a category; on a few, they annotate a quantity.
        if 2 * len(distinct_text(column)) >= column.nunique():
            return Words.of(column, context.missing)
        return read_numbers(column, context)
    if not is_plainly_numbers(sample) and (other := _not_numbers(column, sample, context)):
        return other
    numbers = read_numbers(column, context)
    return Words.of(column, context.missing) if _holds_codes(column, numbers) else numbers


def _not_numbers(column: pd.Series, sample: pd.Series, context: Context) -> Cells | None:
    """Return the cells if a sample of them holds mostly dates, prose or words."""
    votes = dict.fromkeys(("number", "moment", "other"), 0)
    for _, kind, cells in pieces(sample):
        cells = cells.dropna()
        if kind == "text":
            cells = cells.str.strip()
            cells = cells[~context.is_absent(cells)]
            digits = cells[cells.str.contains(r"\d")]
            dates = int(looks_like_date(digits).sum())
            votes["moment"] += dates
            votes["number"] += len(digits) - dates
            votes["other"] += len(cells) - len(digits)
        else:
            votes[{"boolean": "other", "duration": "number"}.get(kind, kind)] += len(cells)
    if votes["moment"] >= max(1, DATE_SHARE * sum(votes.values())):
        return read_moments(column, context)
    if column.dtype.kind in "OU" and Text.of(sample, context).is_prose():
        return Text.of(column, context)
    if votes["other"] > 3 * votes["number"] + votes["moment"]:
        return Words.of(column, context.missing)
    return None


def _is_plainly_words(sample: pd.Series, context: Context) -> bool:
    """Most categories are a few words without a digit, and need no closer look."""
    if not isinstance(sample.dtype, pd.StringDtype) or len(words := sample.dropna().unique()) >= 20:
        return False
    return (
        not any(map(str.isdigit, "".join(words))) and not context.is_absent(pd.Series(words)).all()
    )


def _holds_codes(column: pd.Series, numbers: Numbers) -> bool:
    """Tell codes such as 007, or grades such as 1, 2, 3, IV, from numbers with a few typos."""
    if column.dtype.kind in "iufm":
        return False
    if numbers.strays.any() or numbers.limits.any():
        readable = numbers.values[~np.isnan(numbers.values) & ~numbers.limits]
        distinct = len(pd.unique(readable))
        if distinct <= FEW_VALUES or not numbers.strays.any():
            return distinct <= FEW_VALUES
        share = len(readable) / (len(readable) + numbers.strays.sum())
        are_codes = distinct_text(column[numbers.strays]).str.fullmatch(_CODE).mean() >= 0.8
        return bool(are_codes or not (share >= 0.8 or (share > 0.3 and distinct > 100)))
    if numbers.decimal is not None:
        return False
    texts = (cells for _, kind, cells in pieces(column) if kind == "text")
    # Not pandas' own matching, which would go through Python for every cell.
    return any(
        pc.any(pc.match_substring_regex(pc.unique(pa.array(text)), _NO_QUANTITY)).as_py()
        for text in texts
    )


def learn_column(
    name: str, column: pd.Series, cells: Cells, context: Context
) -> tuple[Column, Values]:
    """Return how to read this column from now on, and its values."""
    if isinstance(cells, Numbers):
        return NumberColumn.learn(name, column, cells), cells.values
    if isinstance(cells, Moments):
        date = DateColumn.learn(name, column, cells)
        return date, date.local_days(column, cells)
    if isinstance(cells, Text):
        text = TextColumn.learn(name, cells)
        return text, text.document(cells)
    category = CategoryColumn.learn(name, cells, context)
    return category, category.codes_of(cells)[cells.rows]
