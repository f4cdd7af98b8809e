"""Does the search lose to its own logistic regression on small tables that nearly separate?

python benchmarks/separable.py
"""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import RepeatedStratifiedKFold

import costopt


def tasks():
    X, benign = load_breast_cancer(return_X_y=True)
    for train, test in RepeatedStratifiedKFold(n_splits=4, n_repeats=3, random_state=0).split(
        X, benign
    ):
        yield "quickstart", X[train], 1 - benign[train], X[test], 1 - benign[test]
    for seed in range(8):
        random = np.random.default_rng(seed)
        X = random.normal(size=(8500, 10))
        risk = X @ random.normal(size=10)
        y = random.random(8500) < expit(10 * risk / risk.std() - 6)
        yield "exactly linear", X[:500], y[:500], X[500:], y[500:]


def one_task(task):
    name, X, y, new, truth = task
    costs = costopt.Costs(fn=10, fp=1)
    result = costopt.search(X, y, costs, n_trials=17, n_jobs=1, verbose=False)
    plain = result.select(trial=int(result.trials["classifier"].eq("logistic").idxmax()))
    ours, theirs = (
        1000 * model.evaluate(new, truth)["estimate"]["expected_cost"]
        for model in (result.best, plain)
    )
    return {"data": name, "search": ours, "logistic": theirs, "difference": ours - theirs}


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        found = pd.DataFrame(pool.map(one_task, tasks()))
    print(found.groupby("data").agg(["mean", "sem"]).round(1))
