"""Columns of categories, and the one rule for when two levels are the same.

A cell is the level that is spelt like it, apart from spaces and letter case. Failing that, it is
the level that means the same: an equal number, the same truth value, or another word for 'missing'.
If training told several such levels apart, the cell could be any of them, and is refused.
"""

import decimal
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from hashlib import blake2b

import numpy as np
import pandas as pd

from costopt.columns.cells import Context
from costopt.columns.pieces import pieces, type_of
from costopt.columns.profile import Profile
from costopt.decisions.disclosure import FEWEST_IN_CELL
from costopt.decisions.labels import BOOLEAN_WORDS, MISSING_MARKERS, spelling_of
from costopt.errors import InputError, listing

MAX_LEVELS = 2_000_000
_FEW_LEVELS = 24
# The words that pandas.read_csv turns into NaN.
_LOST_BY_PANDAS = frozenset(
    [
        "#N/A",
        "#N/A N/A",
        "#NA",
        "-1.#IND",
        "-1.#QNAN",
        "-NaN",
        "-nan",
        "1.#IND",
        "1.#QNAN",
        "<NA>",
        "N/A",
        "NA",
        "NULL",
        "NaN",
        "None",
        "n/a",
        "nan",
        "null",
        "",
    ]
)
_MISSING = MISSING_MARKERS | {word.casefold() for word in _LOST_BY_PANDAS}
_NUMBER = re.compile(r"[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:e[+-]?[0-9]{1,3})?")
_EXACT = decimal.Context(prec=200)
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)[ t]00:00(?::00)?|(\d\d:\d\d):00")


@dataclass(frozen=True)
class Words:
    """Each row's position among a column's distinct words. The last is '', for empty cells.

    A word that is `typed` was no text, so its spelling is not its own.
    """

    rows: np.ndarray
    words: list[str]
    typed: list[bool]

    @classmethod
    def of(cls, column: pd.Series, missing: set[str]) -> "Words":
        if len(column) == 1 and isinstance(word := column.array[0], str):
            # One row's time is all in pandas' overheads.
            word = spelling_of(word)
            return cls(np.zeros(1, int), ["" if word in missing else word, ""], [False, True])
        try:
            rows, distinct = pd.factorize(column)
        except (TypeError, NotImplementedError):
            list(pieces(column))
            raise
        # Not tolist() for floats: it would give 250.1 in single precision more digits.
        plain = getattr(distinct, "categories", distinct).dtype.kind == "f"
        cells = list(np.asarray(distinct)) if plain else distinct.tolist()
        types = {held: type_of(held, column.name) for held in set(map(type, cells))}
        if plain and np.abs(np.asarray(cells)).max(initial=0) > 2**53:
            raise InputError(
                f"Column {column.name!r} holds codes as floating-point numbers that are too long "
                "to keep their last digits. Read the column as text."
            )
        words = [
            spelling_of(cell.decode(errors="replace") if isinstance(cell, bytes) else cell)
            for cell in cells
        ]
        typed = [types[type(cell)] != "text" for cell in cells]
        words = ["" if word in missing else word for word in words] if missing else words
        return cls(rows % (len(words) + 1), [*words, ""], [*typed, True])

    @property
    def has_gaps(self) -> bool:
        return bool((self.rows == len(self.words) - 1).any())


@dataclass(frozen=True)
class CategoryColumn:
    """Levels by falling count, the rare ones as `hashes`. An empty cell is the level ''; an unseen
    level becomes NaN.

    `gaps_were_text` means that training had no NaN from pandas, which can hide several words.
    """

    name: str
    levels: list[str]
    hashes: np.ndarray = field(compare=False)
    case_matters: bool
    gaps_were_text: bool
    profile: Profile = field(compare=False)

    @classmethod
    def learn(cls, name: str, found: Words, context: Context) -> "CategoryColumn":
        if len(found.words) > MAX_LEVELS + 1:
            raise InputError(
                f"Column {name!r} has {len(found.words) - 1:,} different values, and the limit for "
                f"a category is {MAX_LEVELS:,}. Group them, or leave it out with drop= (--drop)."
            )
        seen, totals = Counter[str](), np.bincount(found.rows, minlength=len(found.words))
        for position in pd.unique(found.rows).tolist():
            seen[found.words[position]] += int(totals[position])
        # In codes as short as the genotypes AA, Aa and aa, case is the meaning and not a typo.
        repeated = Counter(word.casefold() for word, count in seen.items() if count > 1)
        clashes = [key for key, spellings in repeated.items() if spellings > 1]
        case_matters = any(
            len(key) <= 2 and key not in {"no", "n", "y", "m", "f"} for key in clashes
        )
        usual, counts = dict[str, str](), Counter[str]()
        for word, count in seen.most_common():
            counts[usual.setdefault(word if case_matters else word.casefold(), word)] += count
        # A level seen once teaches nothing, unless most are rare and their rates are pooled.
        if len(counts) <= _FEW_LEVELS and max(counts.values()) > 1:
            counts = Counter({word: count for word, count in counts.items() if count > 1})
        # A rarer level could name a person, so only its hash is stored.
        named = {
            w: n for w, n in counts.most_common() if n >= FEWEST_IN_CELL or w in _LOST_BY_PANDAS
        }
        learnt = cls(
            name,
            list(named),
            np.empty(0, np.uint64),
            case_matters,
            False,
            Profile.of_levels(np.empty(0), 0),
        )
        hidden, rare = (
            [word for word, _ in counts.most_common() if word not in named],
            Counter[int](),
        )
        for word, key in zip(hidden, learnt._hashes(hidden).tolist(), strict=True):
            rare[key] += counts[word]
        shares = np.array([*named.values(), *rare.values()], np.float32) / len(found.rows)
        profile = Profile.of_levels(shares, seen[""] / len(found.rows))
        gaps_were_text = not (context.raw.from_pandas and found.has_gaps)
        hashes = np.array(list(rare), np.uint64)
        return replace(learnt, hashes=hashes, gaps_were_text=gaps_were_text, profile=profile)

    @property
    def features(self) -> list[tuple[str, int]]:
        return [(self.name, max(len(self.levels) + len(self.hashes), 2))]

    def words(self, column: pd.Series, context: Context) -> Words:
        # A word that was a level in training stays one, even if it means missing elsewhere.
        missing = context.missing and context.missing.difference(self.levels)
        return Words.of(column, missing)

    def read(self, column: pd.Series, context: Context) -> np.ndarray:
        found = self.words(column, context)
        if (
            context.raw.from_pandas
            and len(self._lost) > 1
            and self.gaps_were_text
            and found.has_gaps
        ):
            raise InputError(
                f"Column {self.name!r} holds NaN, which pandas makes of any of "
                f"{listing(self._lost)}, and training told those apart. Read the file with "
                "keep_default_na=False, or put '' where a cell is really empty."
            )
        return self.codes_of(found)[found.rows]

    def encode(self, codes: np.ndarray) -> np.ndarray:
        return codes[:, None]

    def codes_of(self, found: Words) -> np.ndarray:
        codes = np.array(list(map(self._code, found.words, found.typed)), dtype=float)
        if len(self.hashes) and len(rest := np.flatnonzero(np.isnan(codes))):
            order, ordered = self._by_hash
            hashes = self._hashes([found.words[position] for position in rest])
            places = np.searchsorted(ordered, hashes).clip(max=len(order) - 1)
            codes[rest] = np.where(
                ordered[places] == hashes, len(self.levels) + order[places], np.nan
            )
        return codes

    def label(self, code: int) -> str:
        return (
            self.levels[code]
            if code < len(self.levels)
            else f"(rare level {code + 1 - len(self.levels)})"
        )

    def _hashes(self, words: list[str]) -> np.ndarray:
        keys = (f"{self.name} {self._meaning(word)}".encode(errors="replace") for word in words)
        return np.frombuffer(b"".join(blake2b(key, digest_size=8).digest() for key in keys), "<u8")

    @cached_property
    def _by_hash(self) -> tuple[np.ndarray, np.ndarray]:
        return (order := np.argsort(self.hashes)), self.hashes[order]

    def _code(self, word: str, typed: bool) -> float:
        code = self._by_spelling.get(word if self.case_matters else word.casefold())
        if code is not None and not (typed and word):
            return code
        alike = self._by_meaning.get(self._meaning(word), [])
        if len(alike) < 2:
            return alike[0] if alike else np.nan
        if self._meaning(word) == "":
            return self._by_spelling.get("", alike[0])
        # True is the level 'true' beside 'yes', but the number 7 could have been 07.
        if code is not None and sum(bool(_NUMBER.fullmatch(self.levels[n])) for n in alike) < 2:
            return code
        raise InputError(
            f"Column {self.name!r} holds {word!r}, which could be any of the levels "
            f"{listing(self.levels[other] for other in alike)}. Read the column as text, so that "
            "its codes keep their spelling."
        )

    @cached_property
    def _by_spelling(self) -> dict[str, int]:
        keys = self.levels if self.case_matters else map(str.casefold, self.levels)
        return {key: code for code, key in enumerate(keys)}

    @cached_property
    def _by_meaning(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for code, level in enumerate(self.levels):
            found[self._meaning(level)].append(code)
        return found

    @cached_property
    def _lost(self) -> list[str]:
        return [level for level in self.levels if level in _LOST_BY_PANDAS]

    @cached_property
    def _is_boolean(self) -> bool:
        """N is no only beside Y; beside S, E and W it is north."""
        truths = {*BOOLEAN_WORDS, *_MISSING, "0", "1"}
        return sum(level.casefold() not in truths for level in self.levels) <= 1

    def _meaning(self, word: str) -> str:
        folded = word.casefold()
        if folded in _MISSING:
            return ""
        if _NUMBER.fullmatch(folded):
            return str(_EXACT.normalize(Decimal(folded.replace(",", "."))))
        if folded in BOOLEAN_WORDS and self._is_boolean:
            return str(BOOLEAN_WORDS[folded])
        moment = _MOMENT.fullmatch(folded)
        return moment[1] or moment[2] if moment else word if self.case_matters else folded
