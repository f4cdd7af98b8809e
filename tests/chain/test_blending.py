"""Blend weights, on scores whose worth is known."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from costopt.chain.blending import fit_blend

ROWS = 3000


def labelled(seed):
    random = np.random.default_rng(seed)
    parts = random.normal(size=(2, ROWS))
    return random, parts, (random.random(ROWS) < expit(parts.sum(axis=0) - 2)).astype(int)


def blend(scores, y, opening):
    return fit_blend(np.array(scores)[..., None], y, np.ones(ROWS), np.arange(ROWS), opening)


def test_a_searched_trial_that_knows_more_earns_the_weight_of_plain_stacking():
    _, parts, y = labelled(0)
    found = blend(parts, y, np.array([True, False]))
    assert found.slopes == pytest.approx(
        LogisticRegression(C=1e6).fit(parts.T, y).coef_[0], rel=0.2
    )


def test_searched_trials_that_are_merely_as_good_earn_less_than_opening_ones():
    shares = []
    for seed in range(10):
        random, parts, y = labelled(seed)
        scores = parts.sum(axis=0) + 0.2 * random.normal(size=(8, ROWS))
        shares.append(blend(scores, y, np.arange(8) < 4).weights[4:].sum())
    assert np.mean(shares) < 0.15


def test_without_an_opening_the_best_member_stands_alone():
    _, parts, y = labelled(1)
    assert blend([*parts, parts.sum(axis=0)], y, None).weights.tolist() == [0, 0, 1]


def test_where_classes_nearly_separate_the_prior_leans_to_the_better_member():
    shares = {0: [], 8: []}
    for seed in range(10):
        random = np.random.default_rng(seed)
        truth = 12 * random.normal(size=300)
        y = (random.random(300) < expit(truth)).astype(int)
        scores = truth + np.array([[0], [2], [2], [2]]) * random.normal(size=(4, 300))
        for merit, found in shares.items():
            rows = scores[..., None], y, np.ones(300), np.arange(300)
            found.append(fit_blend(*rows, np.ones(4, bool), merit).weights[0])
    assert np.mean(shares[8]) > 1.5 * np.mean(shares[0])
