"""A model away from its search: at another site, at another point, and in a service."""

import numpy as np
import pandas as pd
import pytest
from helpers import LINEAR, patients, quick_search
from scipy.special import logit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import costopt


@pytest.fixture
def loaded(result, tmp_path):
    result.best.save(tmp_path / "model.costopt")
    return costopt.load(tmp_path / "model.costopt")


def test_recalibration_is_logistic_regression_on_the_log_odds(loaded, tmp_path):
    X, y = patients(2000, seed=3, intercept=-1)
    before, is_event = logit(loaded.predict_proba(X)[:, 1:]), y == "yes"
    moved = loaded.recalibrate(X, y)
    assert moved.predict_proba(X)[:, 1].mean() == pytest.approx(is_event.mean(), abs=1e-4)
    assert np.ptp(logit(moved.predict_proba(X)[:, 1:]) - before) < 1e-4
    assert moved.performance["estimate"]["prevalence"] == pytest.approx(is_event.mean())
    loaded.recalibrate(X, y, slope=True).save(tmp_path / "local.costopt")
    local = costopt.load(tmp_path / "local.costopt")
    expected = LogisticRegression(C=1e9, tol=1e-9).fit(before, is_event).predict_proba(before)
    assert local.predict_proba(X) == pytest.approx(expected, abs=1e-3)
    assert local.front["recommended"].sum() == 1
    assert local.select(min_sensitivity=0.9).evaluate(X, y)["estimate"]["sensitivity"] >= 0.9


def test_recalibration_without_labels_matches_the_rate_and_claims_nothing(loaded, tmp_path):
    X, y = patients(500, seed=4)
    loaded.recalibrate(X, prevalence=0.4).save(tmp_path / "local.costopt")
    local = costopt.load(tmp_path / "local.costopt")
    assert local.predict_proba(X)[:, 1].mean() == pytest.approx(0.4, abs=1e-5)
    assert local.performance["estimate"].isna().all()
    with pytest.raises(costopt.CostoptError, match="Too few events"):
        loaded.recalibrate(X[:25], y[:25])


def test_a_loaded_model_takes_a_threshold_and_limits(loaded, result, data):
    model = loaded.select(threshold=0.1)
    assert model.threshold == pytest.approx(0.1)
    assert ((model.predict(data[0]) == "yes") == (model.predict_proba(data[0])[:, 1] >= 0.1)).all()
    for limit in ({"min_sensitivity": 0.95}, {"min_specificity": 0.9}, {"max_flag_rate": 0.2}):
        assert loaded.select(**limit).threshold == pytest.approx(
            result.select(**limit).threshold, rel=0.05
        )
    with pytest.raises(costopt.CostoptError, match=r"10% as 0\.1"):
        loaded.select(threshold=10)


def test_dicts_are_rows_and_reasons_are_the_largest_contributions(loaded, data):
    X = data[0][:6]
    records = X.to_dict("records")
    assert loaded.predict_proba(records) == pytest.approx(loaded.predict_proba(X))
    assert loaded.predict(records[0]) == loaded.predict(X)[:1]
    reasons, parts = loaded.reasons(X, top=2), loaded.explain(X)
    for row, column in parts.abs().idxmax(axis=1).items():
        assert reasons["column_1"][row] == column
        assert str(reasons["value_1"][row]) == str(X[column][row])
        assert reasons["direction_1"][row] == ("raises" if parts[column][row] > 0 else "lowers")
    assert loaded.reasons(records[0], top=2)["column_1"].tolist() == [reasons["column_1"][0]]


def test_monotone_columns_hold_exactly_on_a_grid(tmp_path):
    X, y = patients(800)
    # Neither direction is true of the data, so every learner would rather break them.
    found = quick_search(X, y, monotone={"noise": 1, "age": -1}, space="default", n_trials=12)
    found.best.save(tmp_path / "model.costopt")
    model, rows = costopt.load(tmp_path / "model.costopt"), X.iloc[np.repeat(np.arange(30), 40)]
    for column, grid in (("noise", np.linspace(-5, 5, 40)), ("age", np.linspace(99, 20, 40))):
        chances = model.predict_proba(rows.assign(**{column: np.tile(grid, 30)}), check=False)
        assert (np.diff(chances[:, 1].reshape(30, 40)) >= 0).all()
    assert quick_search(X[["age"]], y, monotone={"age": 1}).best.columns == ["age"]
    with pytest.raises(costopt.CostoptError, match="has an order"):
        quick_search(X, y, monotone={"stage": 1})


def test_a_callback_sees_each_trial_and_can_stop_the_search(data):
    seen = []

    def track(study, trial):
        seen.append(trial.number)
        if len(seen) == 3:
            study.stop()

    found = quick_search(*data, n_trials=20, callbacks=[track])
    assert seen == [0, 1, 2] and (found.trials["state"] == "COMPLETE").sum() == 3


def test_a_pipeline_that_picks_columns_by_name_is_refused_before_training(data):
    picker = make_column_transformer(("passthrough", ["age"]))
    with pytest.raises(costopt.CostoptError, match="by name"):
        quick_search(
            *data, space=LINEAR.with_classifier("mine", make_pipeline(picker, LogisticRegression()))
        )


def test_predictions_are_the_held_out_rows_behind_the_figures(data):
    X, y = (part.set_axis([f"p{n}" for n in range(900)]) for part in data)
    found = quick_search(X, y, space=LINEAR)
    rows = found.predictions
    assert rows.index.equals(X.index) and (rows["label"] == y).all()
    assert (rows["decision"][y == "yes"] == "yes").mean() == pytest.approx(
        found.best.performance["estimate"]["sensitivity"]
    )
    assert rows["fold"].nunique() == 5
    forward = quick_search(X, y, space=LINEAR, timestamps="seen").predictions["probability"]
    assert pd.isna(forward[X["seen"].idxmin()]) and forward[X["seen"].idxmax()] > 0
