"""Arithmetic on quantities, chosen by what it explains of a small booster's residuals."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from costopt.views.rates import Lookup, keys_of

RATIO, DIFFERENCE, PRODUCT = range(3)
_BINS, _CHUNK = 12, 200
_FEWEST_IN_LEVEL = 3
_PARTNERS, _ALIKE = 4, 0.8


@dataclass(frozen=True)
class Residuals:
    """A small booster's `gradient` and `hessian` on some `rows`, and its gain by feature."""

    rows: np.ndarray
    gradient: np.ndarray
    hessian: np.ndarray
    gains: np.ndarray

    def explained_by(self, candidates: np.ndarray) -> np.ndarray:
        """Return each column's chi-square when cut into bins, less what chance would give."""
        order = np.argsort(np.ascontiguousarray(candidates.T), axis=1)
        starts = np.arange(_BINS) * len(self.rows) // _BINS
        pull, noise = (
            np.add.reduceat(x[order], starts, axis=1) for x in (self.gradient, self.hessian)
        )
        return (pull**2 / (noise + 1)).sum(axis=1) - _BINS

    def explained_by_levels(self, column: np.ndarray) -> float:
        """Return the z-score for rows of one level having residuals alike."""
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        pull, squares, noise, noise_squares = (
            np.bincount(codes, x)
            for x in (self.gradient, self.gradient**2, self.hessian, self.hessian**2)
        )
        damping = 1 / (noise + 1)
        spread = np.sqrt(2 * (damping**2 * (noise**2 - noise_squares)).sum() + 0.1)
        return float(damping @ (pull**2 - squares) / spread)


def compute(pool: np.ndarray, formulas: np.ndarray) -> np.ndarray:
    """A formula is an operation and two columns of the `pool`. What is not finite becomes NaN."""
    found = np.empty((len(formulas), len(pool)), np.float32)
    with np.errstate(all="ignore"):
        for operation, function in enumerate((np.divide, np.subtract, np.multiply)):
            _, a, b = formulas[rows := formulas[:, 0] == operation].T
            found[rows] = function(pool.T[a], pool.T[b])
    found[~(np.abs(found) < 1e30)] = np.nan
    return found.T


def all_formulas(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    pairs = {(min(a, b), max(a, b)) for a in first.tolist() for b in second.tolist() if a != b}
    return np.array([(op, *pair) for pair in sorted(pairs) for op in range(3)], int).reshape(-1, 3)


def between_likes(sample: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the ratio and difference of each column and those that rank the rows most alike.

    Trees cannot see the small gap between two such columns, and neither need matter alone.
    """
    ranks = pd.DataFrame(sample[:, columns]).rank(pct=True).fillna(0.5).to_numpy() - 0.5
    ranks /= np.linalg.norm(ranks, axis=0) + 1e-9
    likeness = ranks.T @ ranks - 2 * np.eye(len(columns))
    pairs = {
        (min(columns[a], columns[b]), max(columns[a], columns[b]))
        for a, partners in enumerate(np.argsort(-likeness, axis=1)[:, :_PARTNERS])
        for b in partners
        if likeness[a, b] > _ALIKE
    }
    found = [(operation, *pair) for pair in sorted(pairs) for operation in (RATIO, DIFFERENCE)]
    return np.array(found, int).reshape(-1, 3)


def best_formulas(
    pool: np.ndarray, formulas: np.ndarray, residuals: Residuals, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the best formulas, best first, and their gains."""
    sample, gains = np.asfortranarray(pool[residuals.rows]), np.empty(len(formulas))
    for start in range(0, len(formulas), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        gains[chunk] = residuals.explained_by(compute(sample, formulas[chunk]))
    best = np.argsort(-gains, kind="stable")[:most]
    return formulas[best], gains[best]


def against_usual(quantities: np.ndarray, usual: np.ndarray, as_ratio: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        found = np.where(as_ratio, quantities / usual, quantities - usual).astype(np.float32)
    return np.where(np.abs(found) < 1e30, found, np.float32("nan"))


def usual_values(values: np.ndarray, categories: np.ndarray, quantities: np.ndarray) -> Lookup:
    """Return the median of each quantity by the levels of its category."""
    crosses = np.column_stack([categories, np.full((len(categories), 2), -1)])
    grouped = pd.Series(quantities.ravel()).groupby(keys_of(values, crosses).ravel(), sort=False)
    medians = grouped.median()[grouped.count() >= _FEWEST_IN_LEVEL]
    table = np.append(medians.to_numpy(), np.nan).astype(np.float32)[:, None]
    return Lookup(crosses, medians.index.to_numpy(np.uint64), table)


def best_against_usual(
    values: np.ndarray,
    categories: np.ndarray,
    pool: np.ndarray,
    operands: np.ndarray,
    residuals: Residuals,
    most: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the best triples of operand, category and whether to divide, and their gains."""
    frame, triples, gains = pd.DataFrame(pool[:, operands]), [], [np.empty(0)]
    as_ratio = ~(frame <= 0).any().to_numpy()
    for category in categories if len(operands) else ():
        usual = frame.groupby(values[:, category], dropna=False).transform("median").to_numpy()
        found = against_usual(frame.to_numpy()[residuals.rows], usual[residuals.rows], as_ratio)
        gains.append(residuals.explained_by(found))
        triples += [
            (operand, category, ratio) for operand, ratio in zip(operands, as_ratio, strict=True)
        ]
    best = np.argsort(-np.concatenate(gains), kind="stable")[:most]
    return np.array(triples, int).reshape(-1, 3)[best], np.concatenate(gains)[best]
