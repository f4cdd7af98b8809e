"""Running any sampler on a real table, with its categories, missing values and weights."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from costopt.errors import Unworkable, library_refusals
from costopt.hints import Parameters
from costopt.learners.resamplers import Request, Resampler
from costopt.views.encoding import Encoder


@dataclass(frozen=True)
class Resampled:
    """Each row has a parent among the originals, whose label, weight and costs it takes.

    `X` is None where every row is a copy of its parent.
    """

    parents: np.ndarray
    X: np.ndarray | None = None


def resample(
    resampler: Resampler,
    features: Callable[[], tuple[np.ndarray, Encoder]],
    y: np.ndarray,
    levels: np.ndarray,
    parameters: Parameters,
    seed: int,
) -> Resampled:
    """`features` gives the rows and their standard encoder, for samplers that read them."""
    if resampler.build is None:
        return Resampled(np.arange(len(y)))
    counts, parameters = np.bincount(y), dict(parameters)
    targets = resampler.targets(counts, parameters.pop("balance", 1.0))
    sampler = resampler.build(Request(counts, targets, parameters, seed))
    if resampler.reads_features:
        X, encoder = features()
        terms = np.ascontiguousarray(encoder.transform(X))
    else:
        terms = np.zeros((len(y), 1))
    with library_refusals():
        new_terms, new_y = sampler.fit_resample(terms, y)
    new_counts = np.bincount(new_y, minlength=len(counts))
    if (new_counts == counts).all():
        raise Unworkable("the resampler left a fold unchanged")
    if (new_counts < np.minimum(counts, 2)).any():
        raise Unworkable("the resampler left fewer than two rows of a class")
    if hasattr(sampler, "sample_indices_"):
        return Resampled(np.asarray(sampler.sample_indices_))
    parents, is_new = _parents(terms, y, new_terms, new_y)
    return Resampled(parents, _decode(X[parents], new_terms, is_new, encoder, levels))


def _parents(
    terms: np.ndarray, y: np.ndarray, new_terms: np.ndarray, new_y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Match kept rows to themselves, and each synthetic row to the nearest row of its class."""
    from sklearn.metrics import pairwise_distances_argmin

    def keys(rows: np.ndarray, labels: np.ndarray) -> pd.MultiIndex:
        frame = pd.DataFrame(rows.astype(terms.dtype, copy=False), copy=False).assign(y=labels)
        hashes = pd.util.hash_pandas_object(frame, index=False)
        # Identical rows can differ in weight, so the n-th copy is matched with the n-th.
        return pd.MultiIndex.from_arrays([hashes, hashes.groupby(hashes).cumcount()])

    parents = keys(terms, y).get_indexer(keys(new_terms, new_y))
    is_new = parents < 0
    for code in np.unique(new_y[is_new]):
        made, originals = is_new & (new_y == code), np.flatnonzero(y == code)
        parents[made] = originals[pairwise_distances_argmin(new_terms[made], terms[originals])]
    return parents, is_new


def _decode(
    X: np.ndarray, terms: np.ndarray, is_new: np.ndarray, encoder: Encoder, levels: np.ndarray
) -> np.ndarray:
    """Give synthetic rows their interpolated quantities. Categories and gaps stay the parent's."""
    for feature in np.flatnonzero(levels == 0):
        curve = encoder.curves[feature]
        rows = is_new & ~np.isnan(X[:, feature])
        if curve.values[:-1, 0].any():
            scaled = terms[rows, encoder.bounds[feature]]
            X[rows, feature] = np.interp(scaled, curve.values[:-1, 0], curve.knots)
    return X
