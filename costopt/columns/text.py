"""Columns of free text, as TF-IDF weights of hashed words, word pairs and pieces of words."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from costopt.columns.cells import Context
from costopt.columns.pieces import pieces
from costopt.columns.profile import Profile
from costopt.threads import ready_index

_VOCABULARY, _FEWEST_ROWS, _SAMPLE_ROWS, _CHUNK_ROWS = 150_000, 3, 50_000, 2000
# Text this short has too few words, so pieces of them count too, unless there is too much of it.
_SHORT_BYTES, _MOST_BYTES = 80, 20_000_000
_BASE, _SPREAD = np.uint64(0x100000001B3), np.uint64(0x9E3779B97F4A7C15)
_INVERSE = np.uint64(pow(int(_BASE), -1, 2**64))
_SPACE = ord(" ")
# Every ASCII byte but a letter or a digit parts words.
_LETTERS = np.array([b if b > 127 or chr(b).isalnum() else _SPACE for b in range(256)], np.uint8)


@dataclass(frozen=True)
class Text:
    cells: pd.Series

    @classmethod
    def of(cls, column: pd.Series, context: Context) -> "Text":
        list(pieces(column))
        cells = column.astype("str").str.strip()
        cells = cells.fillna("") if cells.hasnans else cells
        absent = context.is_absent(cells.str.slice(0, 20))
        return cls(cells.mask(absent, "") if absent.any() else cells)

    def is_prose(self) -> bool:
        """Tell sentences and titles from labels and names: they are longer, and seldom repeat."""
        sample = self.cells[self.cells != ""]
        sample = sample.iloc[:: len(sample) // 2000 + 1]
        if (distinct := sample.nunique()) < 20:
            return False
        # Chinese, Japanese and Thai put no spaces between words.
        words = sample.str.count("[A-Za-z\u00c0-\u0dff]{2,}\\S*|[\u0e00-\ud7ff]{2}").mean()
        return bool(words >= 8 or (words >= 2.5 and distinct >= 0.4 * len(sample)))


@dataclass(frozen=True)
class Document:
    """A text column's rows: the `weights` of their terms, and their `lengths`, NaN where empty."""

    weights: sparse.csr_array
    lengths: np.ndarray


@dataclass(frozen=True)
class TextColumn:
    """`terms` are 32-bit hashes, and `shares` say in what share of the rows each occurs.

    Other learners than the linear one get only the text's length.
    """

    name: str
    terms: np.ndarray
    shares: np.ndarray
    has_pieces: bool
    profile: Profile = field(compare=False)

    @classmethod
    def learn(cls, name: str, text: Text) -> "TextColumn":
        lengths, sample = (
            _lengths(text.cells),
            text.cells.iloc[:: len(text.cells) // _SAMPLE_ROWS + 1],
        )
        total = np.nansum(lengths)
        is_short = total <= _SHORT_BYTES * (~np.isnan(lengths)).sum()
        unspaced = sample.str.count(" ").sum() * 20 < sample.str.len().sum()
        has_pieces = bool((is_short or unspaced) and total < _MOST_BYTES)
        # A copy of a row must not make its rare words look common.
        distinct = sample.drop_duplicates()
        found = [_terms(chunk, has_pieces) for chunk in _chunks(distinct)]
        once = [pd.unique(rows.astype(np.uint64) << np.uint64(32) | terms) for rows, terms in found]
        counts = pd.Series(np.concatenate(once).astype(np.uint32)).value_counts()
        counts = counts[counts >= _FEWEST_ROWS].sort_index().nlargest(_VOCABULARY)
        shares = (counts.to_numpy() / len(distinct)).astype(np.float32)
        return cls(
            name, counts.index.to_numpy(), shares, has_pieces, Profile.of_quantities(lengths)
        )

    @property
    def features(self) -> list[tuple[str, int]]:
        return [(f"{self.name} (length)", 0)]

    def read(self, column: pd.Series, context: Context) -> Document:
        return self.document(Text.of(column, context))

    def document(self, text: Text) -> Document:
        blocks = []
        for chunk in _chunks(text.cells):
            rows, terms = _terms(chunk, self.has_pieces)
            known = self._index.get_indexer(terms)
            blocks.append(self._weighted(rows[known >= 0], known[known >= 0], len(chunk)))
        weights = blocks[0] if len(blocks) == 1 else sparse.vstack(blocks, format="csr")
        return Document(weights, _lengths(text.cells))

    def encode(self, document: Document) -> np.ndarray:
        return np.log(document.lengths)[:, None]

    def draw(self, rows: int, random: np.random.Generator) -> Document:
        """Return made-up rows, of terms as common as in training."""
        terms = np.repeat(np.arange(len(self.terms)), random.binomial(rows, self.shares.clip(0, 1)))
        weights = self._weighted(random.integers(rows, size=len(terms)), terms, rows)
        return Document(weights, self.profile.draw(rows, random))

    @cached_property
    def _index(self) -> pd.Index:
        return ready_index(self.terms)

    def _weighted(self, rows: np.ndarray, terms: np.ndarray, count: int) -> sparse.csr_array:
        width = max(len(self.terms), 1)
        cells, repeats = np.unique(rows.astype(np.int64) * width + terms, return_counts=True)
        rows, terms = np.divmod(cells, width)
        weights = (1 + np.log(repeats)) * (1 - np.log(self.shares[terms]))
        weights /= np.sqrt(np.bincount(rows, weights**2, count))[rows]
        starts = np.searchsorted(rows, np.arange(count + 1)).astype(np.int32)
        return sparse.csr_array(
            (weights.astype(np.float32), terms.astype(np.int32), starts), (count, width)
        )

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return TextColumn, (self.name, self.terms, self.shares, self.has_pieces, self.profile)


def _chunks(cells: pd.Series) -> list[pd.Series]:
    starts = range(0, len(cells), _CHUNK_ROWS)
    return [cells.iloc[n : n + _CHUNK_ROWS] for n in starts] if len(starts) > 1 else [cells]


def _lengths(cells: pd.Series) -> np.ndarray:
    lengths = np.array(pc.utf8_length(pa.array(cells)), float)
    return np.where(lengths > 0, lengths, np.nan)


def _terms(cells: pd.Series, with_pieces: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the row and the hash of each term.

    Any stretch of bytes is hashed from two running sums. That is some twenty times as fast as
    scikit-learn's HashingVectorizer, and no release of a library can change the result.
    """
    text = pc.utf8_lower(pa.chunked_array(pa.array(cells, pa.large_string())).combine_chunks())
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pc.replace_substring_regex(
            pc.utf8_normalize(text, "NFKC"),
            r"[\x{80}-\x{bf}\x{2000}-\x{206f}\x{3000}-\x{303f}]",
            " ",
        )
    letters = _LETTERS[np.frombuffer(f"  {' '.join(text.to_pylist())} ".encode(), np.uint8)]
    ends = np.cumsum(pc.binary_length(text).to_numpy() + 1) + 1
    sums = np.cumsum(letters * np.full(len(letters), _BASE).cumprod())
    undo = np.full(len(letters), _INVERSE).cumprod()

    def hashed(before: np.ndarray, last: np.ndarray) -> np.ndarray:
        return (sums[last] - sums[before]) * undo[before]

    is_letter = letters != _SPACE
    before, last = np.flatnonzero(np.diff(is_letter)).reshape(-1, 2).T
    rows, words = np.searchsorted(ends, before, side="right"), hashed(before, last)
    paired = rows[1:] == rows[:-1]
    found = [(rows, words), (rows[1:][paired], (words[:-1] * _SPREAD + words[1:])[paired])]
    for size in (3, 4) if with_pieces else ():
        # A piece may start or end with a space, but holds none.
        at = np.arange(1, len(letters) - size + 1)
        inner = np.all([is_letter[at + step] for step in range(1, size - 1)], axis=0)
        at = at[inner]
        found.append(
            (
                np.searchsorted(ends, at + 1, side="right"),
                hashed(at - 1, at + size - 1) + np.uint64(size),
            )
        )
    rows, hashes = (np.concatenate(part) for part in zip(*found, strict=True))
    return rows, (hashes * _SPREAD >> np.uint64(32)).astype(np.uint32)
