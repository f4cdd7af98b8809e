import pickle
import signal

import numpy as np
import polars as pl
import pytest
import sklearn
from helpers import COSTS, LINEAR
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, TunedThresholdClassifierCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import costopt
from costopt import CostOptClassifier

EXPECTED_FAILED_CHECKS = {
    "check_sample_weight_equivalence_on_dense_data": (
        "Repeating a row puts it in several folds, and weighting it does not."
    ),
}

QUICK = {"space": LINEAR, "n_trials": 1, "n_jobs": 1}


@parametrize_with_checks(
    [CostOptClassifier(space="fast", n_trials=1, n_jobs=1)],
    expected_failed_checks=lambda _: EXPECTED_FAILED_CHECKS,
    xfail_strict=True,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_groups_are_routed_through_a_pipeline_under_cross_validate(data):
    X, y = data
    pipeline = make_pipeline(FunctionTransformer(), CostOptClassifier(COSTS, **QUICK))
    with sklearn.config_context(enable_metadata_routing=True):
        found = cross_validate(
            pipeline,
            X,
            y,
            cv=GroupKFold(3),
            params={"groups": np.arange(900) // 3},
            scoring=costopt.cost_scorer(COSTS),
            return_estimator=True,
            return_indices=True,
            n_jobs=2,
            error_score="raise",
        )
    fitted, held = found["estimator"][0], found["indices"]["test"][0]
    assert fitted[-1].result_.summary()["data"]["groups"] == 200
    wrong = fitted.predict(X.iloc[held]) != y.iloc[held]
    assert found["test_score"][0] == pytest.approx(
        -(wrong * np.where(y.iloc[held] == "yes", 8, 1)).mean()
    )


def test_polars_clone_and_pickle(data):
    X, y = data
    estimator = CostOptClassifier(COSTS, **QUICK).fit(X, y)
    from_polars = clone(estimator).fit(pl.from_pandas(X), pl.from_pandas(y))
    assert pickle.loads(pickle.dumps(from_polars)).predict_proba(X) == pytest.approx(
        estimator.predict_proba(X)
    )


def test_the_scorer_reads_per_row_costs_for_any_classifier(data):
    X, y = data[0][["age"]], data[1]
    model = LogisticRegression(class_weight="balanced").fit(X, y)
    cost = np.where(y == "yes", X["age"], 5) * (model.predict(X) != y)
    scorer = costopt.cost_scorer(costopt.Costs(fn="age", fp=5))
    assert scorer(model, X, y) == pytest.approx(-cost.mean())


def test_the_scorer_tunes_a_threshold(data):
    X, y = data[0][["age"]], data[1]
    tuned = TunedThresholdClassifierCV(
        LogisticRegression(), scoring=costopt.cost_scorer(COSTS)
    ).fit(X, y)
    assert tuned.best_threshold_ == pytest.approx(1 / 9, abs=0.06)
    cost = (np.where(y == "yes", 8, 1) * (tuned.predict(X) != y)).mean()
    assert costopt.cost_scorer(COSTS)(tuned, X, y) == pytest.approx(-cost)
    with pytest.raises(costopt.CostoptError, match="per-row costs cannot follow"):
        tuned.set_params(scoring=costopt.cost_scorer(costopt.Costs(fn="age", fp=5))).fit(X, y)
    with pytest.raises(costopt.CostoptError, match="cannot follow a split"):
        costopt.cost_scorer(costopt.Costs(fn=X["age"], fp=5))


def test_ctrl_c_stops_an_outer_loop_and_leaves_the_estimator_fitted(data):
    def interrupt(study, trial):
        signal.raise_signal(signal.SIGINT)

    estimator = costopt.CostOptClassifier(n_trials=9, n_jobs=1, callbacks=[interrupt])
    with pytest.raises(KeyboardInterrupt):
        estimator.fit(*data)
    assert len(estimator.predict(data[0])) == len(data[0])
