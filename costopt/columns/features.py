"""A table as numbers."""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

_DERIVED = 40


@dataclass(frozen=True)
class Features:
    """`values` is what every learner reads: quantities, and codes of levels.

    Only views read the rest: `dates` in days, at full range and precision, with a column for each
    date column, and `texts`, a matrix of word weights for each text column.
    """

    values: np.ndarray
    dates: np.ndarray
    texts: list[sparse.csr_array] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | np.ndarray) -> "Features":
        return Features(self.values[rows], self.dates[rows], [text[rows] for text in self.texts])

    def chunks(self, cells: int, least: int = 1) -> list["Features"]:
        """Cut the rows into chunks of about so many cells, counting some for what views add."""
        count = max(least, len(self) * (self.values.shape[1] + _DERIVED) // cells + 1)
        step = -(-len(self) // count)
        return (
            [self[start : start + step] for start in range(0, len(self), step)]
            if count > 1
            else [self]
        )

    @classmethod
    def joined(cls, parts: list["Features"]) -> "Features":
        texts = zip(*(part.texts for part in parts), strict=True)
        return cls(
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.dates for part in parts]),
            [sparse.vstack(column, format="csr") for column in texts],
        )
