"""Run one contender on one dataset's splits and store its held-out costs and times.

`run.py` starts this file with the contender's own interpreter. A contender is a function
that imports its libraries and returns `fit`, so that the clock starts after the imports.
`fit` returns the predictor and the decision rules; only `fit` and one prediction are timed.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path
from timeit import repeat, timeit

import numpy as np
from protocol import break_even, cost_tables, load_split, relative_cost

PERSON_IDS = {"PatientId"}
CORES = len(os.sched_getaffinity(0))


def probability_rules(predict, out_of_fold, train):
    """Give a peer both rules that an expert would try."""

    def swept(X, costs, setting):
        scores = out_of_fold()
        order = np.argsort(-scores)
        saving = np.where(train.y[order] == 1, costs[0, 1, 0], -costs[0, 0, 1]).cumsum()
        ends = np.flatnonzero(np.diff(scores[order], append=-1))
        best = ends[saving[ends].argmax()]
        return (predict(X)[:, 1] >= (scores[order][best] if saving[best] > 0 else 2)).astype(int)

    rules = {"break-even": lambda X, costs, setting: break_even(predict(X), costs)}
    return rules | ({"swept": swept} if train.y.max() == 1 else {})


def autogluon(options, **portfolio):
    import catboost  # noqa: F401
    import lightgbm  # noqa: F401
    import xgboost  # noqa: F401
    from autogluon.tabular import TabularPredictor

    def fit(train, budget, scratch):
        predictor = TabularPredictor("y", eval_metric="log_loss", path=scratch, verbosity=0)
        predictor.fit(
            train.X.assign(y=train.y),
            time_limit=budget,
            num_bag_folds=5,
            num_stack_levels=0,
            dynamic_stacking=False,
            num_cpus=CORES,
            num_gpus=0,
            # The parallel strategy would start Ray.
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
            **portfolio or {"excluded_model_types": ["NN_TORCH", "FASTAI"]},
        )
        predictor.persist()

        def predict(X):
            return predictor.predict_proba(X).to_numpy()

        def out_of_fold():
            return predictor.predict_proba_oof().to_numpy()[:, 1]

        return predict, probability_rules(predict, out_of_fold, train)

    return fit


def autogluon_best(options):
    """The CPU portfolio of its best preset, with networks and its own derived features."""
    import torch  # noqa: F401

    return autogluon(
        options, hyperparameters="zeroshot_2025_12_18_cpu", excluded_model_types=["FASTAI"]
    )


def flaml(options):
    from functools import cache

    from flaml import AutoML
    from sklearn.model_selection import StratifiedKFold

    def fit(train, budget, scratch):
        automl = AutoML()
        automl.fit(
            train.X, train.y, metric="log_loss", time_budget=budget, n_jobs=CORES, verbose=0, seed=0
        )

        @cache
        def out_of_fold():
            X, scores = automl.preprocess(train.X), np.empty(len(train.y))
            for fitted, held in StratifiedKFold(5, shuffle=True, random_state=0).split(X, train.y):
                model = type(automl.model)(task="binary", n_jobs=CORES, **automl.best_config)
                model.fit(X.iloc[fitted], train.y[fitted])
                scores[held] = model.predict_proba(X.iloc[held])[:, 1]
            return scores

        return automl.predict_proba, probability_rules(automl.predict_proba, out_of_fold, train)

    return fit


def tuned_lightgbm(options):
    from lightgbm import LGBMClassifier
    from sklearn.metrics import make_scorer
    from sklearn.model_selection import TunedThresholdClassifierCV

    def fit(train, budget, scratch):
        def tune(miss):
            def saving(y, flags):
                return np.where(y == 1, miss, -1)[flags == 1].sum()

            booster = LGBMClassifier(n_jobs=CORES, verbose=-1)
            return TunedThresholdClassifierCV(booster, scoring=make_scorer(saving)).fit(
                train.X, train.y
            )

        model = tune(cost_tables(train, train)[1][0, 1, 0])
        return model.predict_proba, {
            "break-even": lambda X, costs, setting: break_even(model.predict_proba(X), costs),
            "swept": lambda X, costs, setting: tune(costs[0, 1, 0]).predict(X),
        }

    return fit


def csboost(options):
    import pandas as pd
    from empulse.models import CSBoostClassifier

    def fit(train, budget, scratch):
        def encode(X):
            return pd.get_dummies(X).to_numpy(float)

        cells = {f"{name[5:]}_cost": column.to_numpy() for name, column in train.row_costs.items()}
        model = CSBoostClassifier().fit(encode(train.X), train.y, **cells)

        def predict(X):
            return model.predict_proba(encode(X))

        return predict, {
            "break-even": lambda X, costs, setting: break_even(predict(X), costs),
            "own": lambda X, costs, setting: model.predict(encode(X)).astype(int),
        }

    return fit


def costopt(options):
    import costopt as product

    search = product.search
    # Space keys, such as the sampler, are given as a table.
    options = options | {"space": product.Space(**options.get("space", {}))}

    def as_costs(costs):
        if costs.strides[0] == 0:
            return costs[0]
        return product.Costs(
            tn=costs[:, 0, 0], fp=costs[:, 0, 1], fn=costs[:, 1, 0], tp=costs[:, 1, 1]
        )

    def fit(train, budget, scratch):
        # One search serves every cost setting, as one fit does for the peers.
        settings = cost_tables(train, train)
        result = search(
            train.X,
            train.y,
            as_costs(settings[len(settings) // 2]),
            positive=list(range(1, train.y.max() + 1)) if train.y.max() > 1 else 1,
            time_budget=budget or None,
            timestamps=train.time_column,
            # The peers use a person's id as a feature, and test rows share persons with training.
            keep=[name for name in train.X if name in PERSON_IDS],
            n_jobs=CORES,
            verbose=False,
            **options,
        )

        def decide(X, costs, setting):
            if len(settings) == 1:
                return result.best.predict(X, cost_matrix=as_costs(costs))
            return result.select(cost_matrix=as_costs(costs)).predict(X)

        return result.best.predict_proba, {"recommended": decide}

    return fit


def measure(fit, train, test, budget):
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        predict, rules = fit(train, budget, scratch)
        fit_seconds = time.perf_counter() - start
        settings = cost_tables(train, test)

        def cost_of(rule):
            return np.mean(
                [
                    relative_cost(test.y, rule(test.X, costs, setting), costs)
                    for setting, costs in enumerate(settings)
                ]
            )

        chance = np.clip(predict(test.X)[np.arange(len(test.y)), test.y], 1e-6, 1)
        record = {
            "fit_seconds": fit_seconds,
            "batch_seconds": timeit(lambda: predict(test.X), number=1),
            "row_seconds": min(repeat(lambda: predict(test.X.iloc[:1]), number=1, repeat=3)),
            "log_loss": float(-np.log(chance).mean()),
            "costs": {name: cost_of(rule) for name, rule in rules.items()},
        }
        if test.truth is not None:
            truth = np.column_stack([1 - test.truth, test.truth])
            record["bayes"] = cost_of(lambda X, costs, setting: break_even(truth, costs))
        return record


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    contenders = (autogluon, autogluon_best, flaml, tuned_lightgbm, csboost, costopt)
    fit = {contender.__name__: contender for contender in contenders}[job["name"]](job["options"])
    for split, path in job["outputs"]:
        train, test = load_split(job["data"], job["suite"], job["dataset"], split)
        Path(path).write_text(json.dumps(measure(fit, train, test, job["budget"])))
