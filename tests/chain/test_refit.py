import numpy as np
import pandas as pd
import pytest
from helpers import quick_search
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import costopt


@pytest.mark.parametrize("seed", range(3))
def test_after_the_event_rate_falls_the_shipped_model_has_the_level_that_was_validated(seed):
    """Each forward fold, and the refit, then trains on a lower rate than the one before."""
    random, rows = np.random.default_rng(seed), 4000
    X = pd.DataFrame({"x": random.normal(size=rows)})
    y = random.random(rows) < expit(X["x"] / 2 + np.where(np.arange(rows) < 500, 1, -2.5))
    space = costopt.Space("fast", classifiers=["logistic"])
    result = quick_search(X, y, timestamps=np.arange(rows), space=space, n_trials=1)
    problem, (trial,) = result._problem, result._pool
    scored, latest = problem.folds.scored, problem.folds.splits[-1][1]
    peer = LogisticRegression(C=1e6).fit(trial.logits, y[scored])
    validated = peer.predict_proba(trial.logits[np.isin(scored, latest)])[:, 1].mean()
    shipped = result.best.predict_proba(X.iloc[latest])[:, 1].mean()
    assert shipped == pytest.approx(validated, rel=0.04)
