"""Synthetic data, and learners that misbehave on purpose."""

import os
import signal
import time

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import costopt
from costopt.decisions.scored import Scored
from costopt.validation import preparing, problem

COSTS = costopt.Costs(fn=8, fp=1)
LINEAR = costopt.Space("fast", classifiers=["logistic"], resamplers=["none"], losses=["plain"])


def patients(rows, seed=0, intercept=-2.3):
    """Return a table with every kind of column, and labels with a known dependence on it."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": random.integers(30, 90, rows),
            "marker [µg/l]": random.lognormal(0, 0.7, rows).round(2),
            "stage": random.choice(["I", "II", "III", "None"], rows),
            "smoker": random.random(rows) < 0.3,
            "seen": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(random.integers(900, size=rows), "D"),
            "noise": random.normal(size=rows).round(4),
        }
    )
    logits = (
        intercept
        + (X["age"] - 60) / 18
        + 1.3 * np.log(X["marker [µg/l]"])
        + 1.2 * (X["stage"] == "III")
        + 0.6 * X["smoker"]
    )
    X.loc[random.random(rows) < 0.08, "marker [µg/l]"] = np.nan
    return X, pd.Series(np.where(random.random(rows) < expit(logits), "yes", "no"), name="ill")


def graded(rows, seed=0):
    """Return features and three classes."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 4)), columns=list("abcd"))
    severity = 1.5 * X["a"] + X["b"] + random.logistic(size=rows) / 2
    return X, pd.Series(np.array(["well", "mild", "severe"])[np.digitize(severity, [1, 2.5])])


def quick_search(X, y, cost_matrix=COSTS, **options):
    defaults = {"n_trials": 2, "n_jobs": 1, "verbose": False, "space": "fast"}
    return costopt.search(X, y, cost_matrix, **defaults | options)


def sample_search(run_dir, n_trials):
    """The search behind the samples of each format version: every classifier, at its smallest."""
    ensembles = ("random_forest", "extra_trees", "balanced_random_forest", "rus_boost")
    small = {name: {"n_estimators": 2} for name in (*ensembles, "balanced_bagging")}
    small |= {"mlp": {"width": 4}, "dnn": {"width": 4}, "easy_ensemble": {"n_estimators": 1}}
    small |= {"lightgbm": {"n_estimators": 5}, "xgboost": {"n_estimators": 5}}
    portfolio = [{"classifier": "lightgbm", "screen": 3, "parameters": {"boost_from": "spline"}}]
    only = {"resamplers": ["none"], "losses": ["plain"], "training": {"screen": [0, 3]}}
    space = costopt.Space("full", **only, classifier=small, portfolio=portfolio)
    X, y = patients(200)
    return quick_search(X, y, space=space, n_trials=n_trials, cv=2, run_dir=run_dir)


def orders(rows, seed=0):
    """Return a table that has something for every view."""
    random = np.random.default_rng(seed)
    words = np.array(["late", "box", "broken", "fine", "red", "again", "thanks", "wrong", "size"])
    notes, shop = words[random.integers(9, size=(rows, 8))], random.integers(40, size=rows)
    X = pd.DataFrame(random.lognormal(2, 0.5, (rows, 2)).round(2), columns=["price", "usual"])
    X = X.assign(note=[" ".join(row) for row in notes], shop=[f"s{n}" for n in shop])
    risk = 3 * np.log(X["price"] / X["usual"]) + (shop % 5 == 0) + (notes == "broken").sum(axis=1)
    return X, (risk + random.logistic(size=rows) > 3).to_numpy()


def prepare(X, y, cost_matrix=COSTS, **options):
    return preparing.prepare(X, y, cost_matrix, problem.DataOptions(**options))


def calibrated_scores(rows, seed, classes=2, weighted=False, ties=False):
    random = np.random.default_rng(seed)
    logits = random.normal(-1.5, 1.5, (rows, classes - 1))
    logits = logits.round() if ties else logits
    odds = np.exp(np.pad(logits, [(0, 0), (1, 0)]))
    y = (random.random(rows)[:, None] > (odds / odds.sum(1, keepdims=True)).cumsum(1)).sum(1)
    weights = random.uniform(0.2, 3, rows) if weighted else np.ones(rows)
    return Scored(logits, y, weights / weights.mean(), 1)


class Troubled(LogisticRegression):
    """Logistic regression that, on request, hangs, crashes, runs out of memory or is slow."""

    def __init__(self, trouble="none", witness=None):
        super().__init__()
        self.trouble, self.witness = trouble, witness

    def fit(self, X, y, sample_weight=None):
        if self.witness:
            import ray

            with open(self.witness, "a") as file:
                file.write(ray.get_runtime_context().get_node_id() + "\n")
        if self.trouble == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.trouble == "memory":
            np.ones(2**50)
        if self.trouble == "error":
            raise ValueError("this learner never works")
        time.sleep({"hang": 1000, "slow": 0.1}.get(self.trouble, 0))
        return super().fit(X, y, sample_weight)
