"""Columns of quantities, as programs type them and as people spell them."""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from costopt.columns.cells import Context, Doubt, Readings, distinct_words, refuse_cells
from costopt.columns.pieces import pieces
from costopt.columns.profile import Profile
from costopt.decisions.labels import BOOLEAN_WORDS
from costopt.errors import InputError

REMEDY = (
    "Correct or empty those cells, name a word that means missing with missing= (--missing), or, "
    "if the column holds codes, give it the category dtype (--categorical COLUMN)."
)
PLAIN, PERCENT, DURATION = "plain", "percent", "duration"
_PLAIN_BLANKS = ["", "NA", "?", "N/A"]
# A point in such a number cannot be a thousands separator.
_EVIDENT_POINT = r"\.(\d{0,2}|\d{4,})$|^-?0?\.|\d{4}\.|\..*[eE]"
_SAMPLE = 1000
# Not \d: digits of other scripts are left for the error message to name.
_NUMBER = (
    "[+-]?(?:(?:[1-9][0-9]{{0,2}}(?:{0}[0-9]{{3}})+|[0-9]+)(?:{1}[0-9]*)?|{1}[0-9]+)"
    "(?:[eE][+-]?[0-9]+)?"
)
_READABLE = {".": _NUMBER.format(",", r"\."), ",": _NUMBER.format(r"\.", ",")}
_LIMIT = "^(?:[<>]=?|[≤≥])\\s*"
_DECORATION = "^[$€£¥]\\s*|[\\s\u00a0\u202f]*[$€£¥%]$"
_GROUPED = "[+-]?\\d{1,3}(?:[ '\u00a0\u202f\u2019]\\d{3})+(?:[.,]\\d+)?"
_DURATION = r"-?\d+ days?(?:,? \+?\d+:\d\d:\d\d(?:\.\d+)?)?"
_DAY = pd.Timedelta(days=1)


@dataclass
class Numbers:
    """A column's values, NaN where missing or unreadable, and masks of how its cells were written.

    `limits` marks values beyond a detection limit, such as <0.01, which are read as that limit.
    """

    values: np.ndarray
    strays: np.ndarray
    percents: np.ndarray
    durations: np.ndarray
    limits: np.ndarray
    decimal: str | None = None
    grouped: bool = False

    def checked(self, column: pd.Series, remedy: str = REMEDY) -> np.ndarray:
        refuse_cells(column, self.strays, "text that is not a number", remedy)
        refuse_cells(column, np.abs(self.values) > 1e37, "an infinite value", remedy)
        return self.values


@dataclass(frozen=True)
class NumberColumn:
    """`origin` is subtracted, so that single precision keeps a large value's last digits.

    `unit` is plain, percent or duration (in days). With None, cells are taken at face value.
    """

    name: str
    origin: float
    decimal: str | None
    unit: str | None
    profile: Profile = field(compare=False)

    @classmethod
    def learn(cls, name: str, column: pd.Series, numbers: Numbers) -> "NumberColumn":
        values = numbers.checked(column)
        present = ~np.isnan(values)
        unit: str | None = DURATION if numbers.durations.any() else PLAIN
        if numbers.percents.any():
            unit = PERCENT if numbers.percents[present].all() else None
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        origin = float(low) if abs(low) > 100 * (high - low) else 0.0
        learnt = cls(name, origin, numbers.decimal, unit, Profile.of_quantities(values))
        learnt._refuse_other_durations(column, numbers)
        return learnt

    @property
    def features(self) -> list[tuple[str, int]]:
        """The name of each feature, and its number of levels (0 for a quantity)."""
        return [(self.name, 0)]

    def read(self, column: pd.Series, context: Context) -> np.ndarray:
        if self.unit == PLAIN and column.dtype.kind in "iuf" and not context.missing_numbers:
            values = (
                column.to_numpy().astype(float, copy=False)
                if isinstance(column.dtype, np.dtype)
                else column.to_numpy(float, na_value=np.nan)
            )
            if not (np.abs(values) > 1e37).any():
                return values
        is_flag = len(self.profile.values) > 0 and set(self.profile.values) <= {0, 1}
        numbers = read_numbers(column, context, self.decimal, is_flag)
        values = numbers.checked(column)
        if self.unit is None:
            return values
        self._refuse_other_durations(column, numbers)
        others = (numbers.percents != (self.unit == PERCENT)) & (np.abs(values) > 0)
        if others.any():
            values[others] *= self._percent_factor(column[others], values[others])
        return values

    def encode(self, values: np.ndarray) -> np.ndarray:
        return (values - self.origin if self.origin else values)[:, None]

    def _refuse_other_durations(self, column: pd.Series, numbers: Numbers) -> None:
        wrong = (numbers.durations != (self.unit == DURATION)) & ~np.isnan(numbers.values)
        found, had = (
            ("a plain number", "durations") if self.unit == DURATION else ("a duration", "numbers")
        )
        remedy = f"In training it held {had}, and a number does not say its unit. Convert them."
        refuse_cells(column, wrong, found, remedy)

    def _percent_factor(self, cells: pd.Series, values: np.ndarray) -> float:
        """Training had percent signs and these cells have none, or the reverse: is 66% 66 or 0.66?

        A reading counts if it gives a value of a size that training saw.
        """
        sizes, factors = self.profile.sizes, (1.0, 100.0 if self.unit == PERCENT else 0.01)
        if len(sizes):
            read = np.abs(np.outer(factors, values))
            fits = (read >= sizes[0] / 2) & (read <= 2 * sizes[-1])
            only = (fits & ~fits[::-1]).any(axis=1)
            if only.sum() == 1:
                return factors[only.argmax()]
        had = "had percent signs" if self.unit == PERCENT else "had no percent signs"
        raise InputError(
            f"Column {self.name!r} holds {cells.tolist()[0]!r}, but in training it {had}, and its "
            "values do not show whether 66% stands for 66 or for 0.66. Write it as in training."
        )


def read_numbers(
    column: pd.Series, context: Context, trained: str | None = None, is_flag: bool = False
) -> Numbers:
    codes = context.raw.codes
    if codes is not None and column.name in codes:
        column = codes[column.name].loc[column.index]
    found = Numbers(np.full(len(column), np.nan), *np.zeros((4, len(column)), dtype=bool))
    if context.trained:
        trained = trained or context.trained.decimal or "."
    for rows, kind, cells in pieces(column):
        if kind == "text":
            _read_text(cells, context, trained, is_flag, found, rows)
        elif kind == "moment":
            found.strays[rows] = cells.notna()
        else:
            found.values[rows] = (cells / _DAY if kind == "duration" else cells).to_numpy(
                float, na_value=np.nan
            )
            found.durations[rows] = kind == "duration"
    if context.missing_numbers:
        found.values[np.isin(found.values, context.missing_numbers)] = np.nan
    return found


def _read_text(
    text: pd.Series,
    context: Context,
    trained: str | None,
    is_flag: bool,
    found: Numbers,
    rows: slice | np.ndarray,
) -> None:
    expected = context.options.decimal or trained or "."
    if plain := _plain_numbers(text, points_are_usual=expected == "."):
        found.values[rows], found.decimal = plain
        return

    def settled_alone(doubtful: pd.Series, trained: str | None) -> str | None:
        if trained is None:
            # 1.234 is a plain decimal unless it stands among whole numbers and never gets shorter.
            among_whole = len(doubtful) >= 3 and words.str.fullmatch(r"\d{2,3}").any()
            return None if among_whole or doubtful.str.contains(",").any() else "."
        # A thousands separator is believed only if training had them.
        grouped = context.trained is not None and context.trained.grouped
        return trained if grouped or doubtful.str.contains(trained, regex=False).all() else None

    positions, words = distinct_words(text)
    values, found.decimal = context.settle(DECIMAL_MARK, words, trained, settled_alone)
    other = "." if found.decimal == "," else ","
    found.grouped = bool((words.str.contains(rf"\d[{other}]\d{{3}}\b") & ~np.isnan(values)).any())
    lowered, absent = words.str.lower(), context.is_absent(words)
    values[lowered.str.fullmatch("[+-]?inf(inity)?")] = np.inf
    if (durations := np.array(lowered.str.fullmatch(_DURATION))).any():
        values[durations] = pd.to_timedelta(lowered[durations]) / _DAY
    if is_flag:
        values = np.where(np.isnan(values), lowered.map(BOOLEAN_WORDS).astype(float), values)
    if np.isnan(values[~absent]).any():
        # A spreadsheet's format can wrap 'missing' too, as in "$ -".
        absent |= context.is_absent(_undecorated(words)) & ~words.str.match(_LIMIT).to_numpy()
    values[absent] = np.nan
    masks = (
        np.isnan(values) & ~absent,
        words.str.endswith("%"),
        durations,
        words.str.match(_LIMIT),
    )
    found.values[rows] = values[positions]
    for target, mask in zip(
        (found.strays, found.percents, found.durations, found.limits), masks, strict=True
    ):
        target[rows] = np.asarray(mask)[positions]


def is_plainly_numbers(sample: pd.Series) -> bool:
    """Return whether text holds numbers and gaps alone, and some of the first."""
    found = isinstance(sample.dtype, pd.StringDtype) and _plain_numbers(sample, True)
    return bool(found and not np.isnan(found[0]).all())


def _plain_numbers(text: pd.Series, points_are_usual: bool) -> tuple[np.ndarray, str | None] | None:
    """Return the values and their decimal mark if they raise no doubt, which is the usual case."""
    cells = pa.chunked_array(pa.array(text))
    for blanks in ([], _PLAIN_BLANKS):
        if blanks:
            cells = pc.if_else(pc.is_in(cells, pa.array(blanks, cells.type)), None, cells)
        with suppress(pa.ArrowInvalid):
            # A failing cast is as slow as a whole one, so try it on the first cells.
            pc.cast(cells[:_SAMPLE], pa.float64())
            if not pc.any(pc.match_substring_regex(cells[:_SAMPLE], "[^-0-9]")).as_py():
                with suppress(pa.ArrowInvalid):
                    whole = pc.cast(cells, pa.int64())
                    return pc.cast(whole, pa.float64(), safe=False).to_numpy(), None
            values = pc.cast(cells, pa.float64()).to_numpy()
            for part in (cells[:_SAMPLE], cells):
                if (
                    points_are_usual
                    and pc.any(pc.match_substring_regex(part, _EVIDENT_POINT)).as_py()
                ):
                    return values, "."
            return None
    return None


def _undecorated(words: pd.Series) -> pd.Series:
    words = words.str.replace(_LIMIT, "", regex=True).str.replace("\u2212", "-")
    words = words.str.replace(r"^\((.*\d.*)\)$", r"-\1", regex=True)
    words = words.str.replace(r"^([\d.,]+)-$", r"-\1", regex=True)
    words = words.str.replace("^-[$€£¥]", "-", regex=True).str.replace(_DECORATION, "", regex=True)
    return words.mask(
        words.str.fullmatch(_GROUPED), words.str.replace(r"[^\d.,+-]", "", regex=True)
    )


def _both_ways(words: pd.Series) -> Readings:
    words, readings = _undecorated(words), {}
    for mark, pattern in _READABLE.items():
        plain = words.where(words.str.fullmatch(pattern)).str.replace(
            "," if mark == "." else ".", ""
        )
        numbers = pc.cast(pa.array(plain.str.replace(",", ".")), pa.float64())
        readings[mark] = numbers.to_numpy(zero_copy_only=False)
    return readings


DECIMAL_MARK = Doubt("decimal", "whose separator could mark decimals or thousands", _both_ways)
