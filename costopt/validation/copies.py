"""Finding exact copies of rows, made before the search or natural."""

import numpy as np
import pandas as pd

from costopt.decisions.labels import Classes
from costopt.errors import InputError
from costopt.validation.guards import two_sided_auroc


def refuse_oversampling(
    matrix: np.ndarray,
    y: np.ndarray,
    classes: Classes,
    groups: np.ndarray | None,
    are_given: bool,
    times: np.ndarray | None,
) -> None:
    """Refuse copies that were made to balance the classes; leave natural duplicates alone.

    Copies are told by most of a rare class's distinct rows repeating, far more than in the
    other classes, and far more than its own columns would produce by chance.
    """
    counts, random = np.bincount(y), np.random.default_rng(0)
    hashes = _hash_rows(matrix)
    # Found groups that hold nothing but copies are just the copies' old record numbers.
    if groups is not None and not are_given and len(pd.unique(hashes)) <= groups.max() + 1:
        groups = None
    distinct = np.array([len(pd.unique(hashes[y == code])) for code in range(len(counts))])
    for code in np.flatnonzero((distinct < distinct.max()) & (counts >= 10)):
        own = y == code
        repeating = _repeating_share(hashes[own], None if groups is None else groups[own])
        copies = counts / distinct - 1
        if repeating < 0.2 or copies[code] < 1.5 * copies[distinct.argmax()]:
            continue
        if times is not None and _come_in_bursts(hashes[own], times[own]):
            continue
        by_chance = _repeating_share(_hash_rows(random.permuted(matrix[own], axis=0)))
        others = _repeating_share(random.permutation(hashes[~own])[: counts[code]])
        if repeating > 3 * others and repeating > 2 * by_chance:
            raise InputError(
                f"The data looks oversampled: {repeating:.0%} of the distinct rows labelled "
                f"{classes.labels[code]!r} are duplicated, against {others:.0%} of the others. "
                "Copies on both sides of a split invent performance. Pass the original rows: the "
                "search resamples inside its folds. If the repeats are real, mark each set of "
                "them with groups= (--groups)."
            )


def _come_in_bursts(hashes: np.ndarray, times: np.ndarray) -> bool:
    """Oversampling copies rows of every period alike. Real repeats, such as a fraud ring's, crowd
    into some, and forward splits keep them together.
    """
    _, first, counts = np.unique(hashes, return_index=True, return_counts=True)
    fewest = np.bincount(counts > 1, minlength=2).min()
    return bool(fewest >= 20 and two_sided_auroc(times[first], counts > 1) > 0.75)


def is_discrete(matrix: np.ndarray) -> bool:
    sample = matrix[:: len(matrix) // 5000 + 1]
    return len(pd.unique(_hash_rows(sample))) < len(sample) / 2


def _hash_rows(matrix: np.ndarray) -> np.ndarray:
    factors = np.random.default_rng(0).integers(2**63, size=matrix.shape[1], dtype=np.uint64)
    chunks = np.array_split(matrix, matrix.size // 1_000_000 + 1)
    return np.concatenate([chunk.view(np.uint32) @ (factors | 1) for chunk in chunks])


def _repeating_share(hashes: np.ndarray, groups: np.ndarray | None = None) -> float:
    rows = pd.DataFrame({"hash": hashes, "group": groups if groups is not None else 0})
    # Copies inside one group never meet across a split.
    distinct = rows if groups is None else rows.drop_duplicates()
    return float((distinct["hash"].value_counts() > 1).mean())
