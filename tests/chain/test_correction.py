"""The correction for the search: trials that were picked for their luck earn no credit."""

import numpy as np
import pytest
from helpers import prepare
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from costopt.chain.assembly import Kept, assemble
from costopt.learners.candidate import Candidate

ROWS, TRIES = 400, 2000


def reported_auroc(y, opening, searched):
    problem = prepare(np.random.default_rng(0).normal(size=(ROWS, 2)), y)[0]
    recipe = Candidate("logistic").recipe()
    pool = [
        Kept(number, 0.0, number == 0, recipe, None, scores[:, None], scores[:, None])
        for number, scores in enumerate([opening, searched])
    ]
    _, held_out = assemble(problem, pool, single=True, opening=pool[:1], searched=TRIES)
    return roc_auc_score(y, held_out.reported.logits[:, 0])


def test_the_luckiest_of_many_useless_trials_is_reported_as_useless():
    lucky, reported = [], []
    for seed in range(10):
        random = np.random.default_rng(seed)
        y, noise = random.random(ROWS) < 0.25, random.normal(size=(TRIES, ROWS))
        best = noise[(noise @ (y - y.mean())).argmax()]
        lucky.append(roc_auc_score(y, best))
        reported.append(reported_auroc(y, noise[0], best))
    assert np.mean(lucky) > 0.6
    assert np.mean(reported) == pytest.approx(0.5, abs=0.03)


def test_a_real_gain_is_credited():
    random = np.random.default_rng(0)
    signal = random.normal(-1, 2, ROWS)
    y = random.random(ROWS) < expit(signal)
    reported = reported_auroc(y, random.normal(size=ROWS), signal)
    assert reported == pytest.approx(roc_auc_score(y, signal), abs=0.02)
