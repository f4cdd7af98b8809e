"""Costs as users have them: per row, uncertain, changing, and over several classes."""

import numpy as np
import pandas as pd
import pytest
from helpers import LINEAR, graded, patients, quick_search

import costopt
from costopt import Between, Costs


@pytest.fixture(scope="module")
def billed():
    X, y = patients(900)
    amounts = np.random.default_rng(5).lognormal(2, 1, 900)
    return X.assign(amount=np.where(X.index % 10 == 0, 0, amounts)), y


def test_a_cost_column_decides_each_row_and_is_read_again(billed, tmp_path):
    X, y = billed
    result = quick_search(X, y, Costs(fn="amount", fp=2, tp=1), drop=["amount"], n_trials=14)
    result.best.save(tmp_path / "model.costopt")
    model, new = (
        costopt.load(tmp_path / "model.costopt"),
        X.assign(amount=X["amount"][::-1].to_numpy()),
    )
    p = model.predict_proba(new)[:, 1]
    assert ((model.predict(new) == "yes") == (p * new["amount"] > p + 2 * (1 - p))).all()
    assert result.front["threshold"].isna().all() and np.isnan(model.threshold)
    assert result.trials["row_cost_power"].max() > 0
    with pytest.raises(costopt.CostoptError, match="no column 'amount'"):
        model.predict(X.drop(columns="amount"))


def test_costs_given_as_values_are_asked_for_again_and_keep_the_chosen_point(billed):
    X, y = billed
    costs = Costs(fn=X["amount"], fp=2)
    model = quick_search(X, y, costs).select(min_sensitivity=0.7, confidence=None)
    with pytest.raises(costopt.CostoptError, match="pass cost_matrix="):
        model.predict(X)
    p = model.predict_proba(X)[:, 1]
    flags = p * X["amount"] * model.cost_multiplier > 2 * (1 - p)
    assert model.cost_multiplier > 1
    assert ((model.predict(X, cost_matrix=costs) == "yes") == flags).all()


def test_three_classes_take_the_cheapest_decision_under_a_labelled_matrix():
    X, y = graded(900)
    labels = ["well", "mild", "severe"]
    matrix = pd.DataFrame([[0, 1, 3], [4, -1, 1], [20, 8, 0]], labels, labels)
    result = quick_search(X, y, matrix[labels[::-1]], positive="severe", n_trials=8)
    model, (new, truth) = result.best, graded(5000, seed=1)
    p = model.predict_proba(new)
    ordered = matrix.loc[model.classes_, model.classes_].to_numpy()
    assert (model.predict(new) == model.classes_[(p @ ordered).argmin(axis=1)]).all()
    assert (model.predict(new, cost_matrix=ordered) == model.predict(new)).all()
    assert p.mean(axis=0) == pytest.approx(
        truth.value_counts(normalize=True)[model.classes_], abs=0.03
    )
    row, figures = result.front[result.front["recommended"]].iloc[0], model.performance["estimate"]
    assert row["sensitivity"] == pytest.approx(figures["sensitivity[severe]"])
    assert row["expected_cost"] == pytest.approx(figures["expected_cost"])
    assert "'severe', predicting 'well' costs 20" in " ".join(str(result).split())


def test_new_costs_need_no_training_on_a_result_or_a_loaded_model(result, data, tmp_path):
    result.best.save(tmp_path / "model.costopt")
    loaded = costopt.load(tmp_path / "model.costopt")
    exact, binned = (source.select(cost_matrix=Costs(fn=3, fp=1)) for source in (result, loaded))
    assert exact.threshold == binned.threshold == pytest.approx(0.25)
    for name in ("expected_cost", "sensitivity", "auroc"):
        assert binned.performance.loc[name].tolist() == pytest.approx(
            exact.performance.loc[name], abs=0.015
        )
    by_age = loaded.select(cost_matrix=Costs(fn="age", fp=10))
    same = result.select(cost_matrix=Costs(fn="age", fp=10))
    assert (by_age.predict(data[0]) == same.predict(data[0])).all()
    assert np.isnan(by_age.performance["estimate"]["expected_cost"])


def test_uncertain_costs_show_their_regret(data):
    result = quick_search(*data, Costs(fn=Between(5, 20), fp=1))
    assert 1 / 21 < result.best.threshold < 1 / 6
    assert result.best.regret == pytest.approx(result.front["max_regret"].min())
    assert "worst-case regret" in " ".join(str(result).split())


def test_a_case_control_sample_speaks_for_the_stated_prevalence():
    X, y = patients(150_000, intercept=-5.1)
    rate = (y == "yes").mean()
    sample = y.groupby(y).head(1000).index
    result = quick_search(
        X.loc[sample], y[sample], Costs(fn=30, fp=1), prevalence=rate, space=LINEAR
    )
    assert result.best.predict_proba(X)[:, 1].mean() == pytest.approx(rate, rel=0.1)
    reported, true = result.best.performance["estimate"], result.best.evaluate(X, y)["estimate"]
    for name in ("ppv", "npv", "expected_cost", "flag_rate"):
        assert reported[name] == pytest.approx(true[name], rel=0.15)
    assert result.select(prevalence=0.5).predict_proba(X.loc[sample])[:, 1].mean() == pytest.approx(
        0.5, abs=0.02
    )


def test_capacity_flags_the_highest_risks(result, data):
    flags = result.best.predict(data[0], capacity=10) == "yes"
    assert set(np.flatnonzero(flags)) == set(
        np.argsort(-result.best.predict_proba(data[0])[:, 1])[:10]
    )


@pytest.mark.parametrize("limit", [{"min_sensitivity": 0.95}, {"max_flag_rate": 0.1}])
def test_a_loaded_model_meets_a_limit_where_the_result_does(result, tmp_path, limit):
    result.best.save(tmp_path / "model.costopt")
    binned, exact = (s.select(**limit) for s in (costopt.load(tmp_path / "model.costopt"), result))
    assert binned.threshold == pytest.approx(exact.threshold, rel=0.05)
    assert abs(binned.threshold - 1 / 9) >= abs(exact.threshold - 1 / 9)
