"""The smallest group of rows that a report or a model file may describe or name."""

import numpy as np

FEWEST_IN_CELL = 5


def is_small(counts: np.ndarray) -> np.ndarray:
    return (counts > 0) & (counts < FEWEST_IN_CELL)
