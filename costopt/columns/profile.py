"""What a column looked like in training, in aggregates, for comparing later tables with it."""

from dataclasses import dataclass, field

import numpy as np

FEW_VALUES = 12
GRID = np.array([0, 0.01, 0.03, *np.linspace(0.05, 0.95, 19), 0.97, 0.99, 1])
_SAMPLE = 20_000
_NOTHING = np.empty(0)


@dataclass(frozen=True)
class Profile:
    """`quantiles` of a quantity, and `sizes` (those of its absolute values but 0), lie on GRID.

    `shares` are those of a category's levels, or of a quantity's `values` if it has few.
    The column was always empty in the rows where column `gaps_with[0]` had one of `gaps_with[1:]`.
    """

    missing: float
    quantiles: np.ndarray
    sizes: np.ndarray
    values: np.ndarray
    shares: np.ndarray
    gaps_with: list[str | float] = field(default_factory=list)

    @property
    def is_whole(self) -> bool:
        return not (self.quantiles % 1).any()

    @classmethod
    def of_quantities(cls, values: np.ndarray) -> "Profile":
        sample = values[:: len(values) // _SAMPLE + 1]
        present = np.sort(sample[~np.isnan(sample)])
        if len(present) == 0:
            present = np.sort(values[~np.isnan(values)])
        distinct, counts = np.unique(present, return_counts=True)
        few = slice(len(distinct) if len(distinct) <= FEW_VALUES else 0)
        quantiles, sizes = on_grid(present), on_grid(np.sort(np.abs(present[present != 0])))
        if len(present):
            quantiles[[0, -1]] = np.fmin.reduce(values), np.fmax.reduce(values)
        missing = float(np.isnan(values).mean())
        return cls(missing, quantiles, sizes, distinct[few], counts[few] / len(sample))

    @classmethod
    def of_levels(cls, shares: np.ndarray, missing: float) -> "Profile":
        return cls(float(missing), _NOTHING, _NOTHING, _NOTHING, shares)

    def draw(self, rows: int, random: np.random.Generator) -> np.ndarray:
        """Return made-up values, or codes of levels, spread evenly as in training."""
        ranks = (random.permutation(rows) + 0.5) / rows
        if len(self.shares):
            options = self.values if len(self.values) else np.arange(len(self.shares))
            return np.append(options, np.nan)[np.searchsorted(self.shares.cumsum(), ranks)]
        if len(self.quantiles) == 0 or self.missing == 1:
            return np.full(rows, np.nan)
        places = np.searchsorted((GRID[1:] + GRID[:-1]) / 2, ranks / (1 - self.missing))
        return np.where(
            ranks > 1 - self.missing, np.nan, self.quantiles[places.clip(1, len(GRID) - 2)]
        )

    def is_far(self, values: np.ndarray) -> np.ndarray:
        """Mark values that lie beyond training by half its range, or by a factor of two."""
        if len(self.quantiles) == 0:
            return np.zeros(len(values), dtype=bool)
        low, high = self.quantiles[[0, -1]]
        margin = (high - low) / 2
        return (values > high + margin) | (
            values < (max(low - margin, low / 2) if low > 0 else low - margin)
        )


def on_grid(ordered: np.ndarray) -> np.ndarray:
    return ordered[(GRID * (len(ordered) - 1)).round().astype(int)] if len(ordered) else _NOTHING


def roughness(counts: np.ndarray) -> float:
    """Neighbouring values of a quantity are about equally common, which gives about 1. Those of a
    code that is written as a number are not.
    """
    return float(np.mean(np.diff(counts) ** 2 / (counts[1:] + counts[:-1])))
