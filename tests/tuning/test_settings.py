"""Every setting takes effect, or is refused by name before any training."""

import time

import numpy as np
import pytest
from helpers import COSTS, LINEAR, patients, prepare, quick_search
from sklearn.neighbors import KNeighborsClassifier

import costopt
from costopt.learners import networks
from costopt.learners.candidate import Candidate
from costopt.learners.inputs import Dataset
from costopt.tuning.space import as_space


def objective(data, name, **parameters):
    space = costopt.Space("fast", classifiers=[name], classifier={name: parameters})
    return quick_search(*data, space=space, n_trials=1, cv=2).trials["objective"][0]


@pytest.mark.parametrize(
    ("alias", "name", "value"),
    [
        ("min_child_samples", "min_data_in_leaf", 90),
        ("reg_lambda", "lambda_l2", 50.0),
        ("num_round", "n_estimators", 3),
    ],
)
def test_an_alias_replaces_the_presets_name(data, alias, name, value):
    found = [objective(data, "lightgbm", **given) for given in ({alias: value}, {name: value}, {})]
    assert found[0] == found[1] != found[2]


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "extra_trees", "mlp"])
def test_a_seed_in_a_space_counts(data, name):
    assert objective(data, name, random_state=1) != objective(data, name, random_state=2)


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("lightgbm", {"num_leaves": 1}, "num_leaves cannot be 1"),
        ("lightgbm", {"subsample": {"low": 0.5, "high": 1.5}}, "bagging_fraction cannot be 1.5"),
        ("lightgbm", {"categories": "hot"}, "categories cannot be 'hot'"),
        ("lightgbm", {"reg_lambda": 1, "lambda_l2": 2}, "two names"),
        ("lightgbm", {"monotone_constraints": "1,0"}, "monotone="),
        ("lightgbm", {"objective": "huber"}, "unknown key classifier.lightgbm.objective"),
        ("xgboost", {"subsample": 2.0}, "subsample cannot be 2.0"),
        ("random_forest", {"criterion": ["gini", "best"]}, "criterion cannot be 'best'"),
        ("logistic", {"C": 0}, "C cannot be 0"),
        ("mlp", {"activation": "swish"}, "activation cannot be"),
    ],
)
def test_a_rejected_value_is_named(name, parameters, message):
    with pytest.raises(costopt.CostoptError, match=message):
        as_space(costopt.Space(classifier={name: parameters}))


def test_weights_reach_a_classifier_that_takes_none():
    # Half the rows have the opposite rule, and next to no weight.
    x = np.random.default_rng(0).normal(size=(800, 1))
    counts = np.arange(800) % 2 == 0
    space = costopt.Space("fast", classifiers=[], resamplers=["none"]).with_classifier(
        "knn", KNeighborsClassifier(15)
    )
    result = quick_search(
        x,
        (x[:, 0] > 0) == counts,
        space=space,
        sample_weight=np.where(counts, 1, 0.001),
        n_trials=1,
    )
    assert result.best.performance["estimate"]["auroc"] > 0.98


def test_a_models_own_costs_keep_its_floor(result, data):
    model = result.select(min_sensitivity=0.95)
    for costs in (COSTS, [[0, 1], [8, 0]]):
        assert (model.predict(data[0], cost_matrix=costs) == model.predict(data[0])).all()
    assert model.evaluate(*data, cost_matrix=COSTS).equals(model.evaluate(*data))


def test_a_network_that_is_out_of_time_ships_as_it_was_scored(monkeypatch):
    problem, features, _ = prepare(*patients(300))
    fitter, epochs, snapshot = (
        LINEAR.fitter(Dataset.of(problem, features), 0),
        [],
        networks._snapshot,
    )
    monkeypatch.setattr(
        networks,
        "_snapshot",
        lambda model, *rest: epochs.append(len(model.loss_curve_)) or snapshot(model, *rest),
    )
    monkeypatch.setattr(time, "monotonic", lambda: len(epochs))
    fitter.fit(Candidate("dnn", {"width": 4}), [0, 1, None], deadline=10)
    assert epochs == [1, 2, 3] * 3
