"""`from_scores`, and comparisons with a score, a rule or a model that is already in use."""

import numpy as np
import pandas as pd
import pytest
from helpers import COSTS, LINEAR, patients, quick_search
from scipy.special import expit
from scipy.stats import rankdata
from sklearn.metrics import recall_score, roc_auc_score

import costopt


def scored(rows, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    chances = expit(1.4 * x - 2.5)
    return x, chances, random.random(rows) < chances


def true_cost(flags, chances):
    return np.where(flags, 1 - chances, 8 * chances).mean()


@pytest.mark.parametrize("scale", [np.positive, expit, lambda x: (2 * x).round()])
def test_the_cut_is_near_the_best_on_any_scale(scale, tmp_path):
    x, _, y = scored(5000, 1)
    model = costopt.from_scores(scale(x), y, COSTS).best
    new, chances, _ = scored(100_000, 2)
    best = min(true_cost(scale(new) >= cut, chances) for cut in scale(np.linspace(-1, 2, 61)))
    assert true_cost(model.predict(scale(new)), chances) < 1.01 * best
    assert (model.predict(scale(new)) == (scale(new) >= model.score_threshold)).mean() > 0.9999
    assert (np.diff(model.predict_proba(np.sort(scale(new)))[:, 1]) >= 0).all()
    assert model.performance["estimate"]["auroc"] == pytest.approx(
        roc_auc_score(y, scale(x)), abs=1e-3
    )
    model.save(tmp_path / "score.costopt")
    loaded = costopt.load(tmp_path / "score.costopt")
    assert (loaded.predict(scale(x)) == model.predict(scale(x))).all()


def test_a_score_takes_roles_and_costs_from_its_table():
    x, _, y = scored(2000, 3)
    amounts = np.random.default_rng(0).lognormal(2, 1, 2000)
    table = pd.DataFrame({"points": x, "amount": amounts, "day": np.arange(2000) // 20})
    costs = costopt.Costs(fn="amount", fp=1)
    model = costopt.from_scores(table, y, costs, column="points", timestamps="day").best
    chances = model.predict_proba(table)[:, 1]
    assert (model.predict(table) == (chances * amounts >= 1 - chances)).all()
    caught = amounts[y & model.predict(table)].sum() / amounts[y].sum()
    assert model.evaluate(table, y)["estimate"]["money_caught"] == pytest.approx(caught)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (np.negative, "runs the other way.*negative"),
        (np.zeros_like, "same in every row"),
        (lambda x: np.where(x > 2, np.nan, x), "missing|empty"),
        (lambda x: x[:-1], "rows|length"),
    ],
)
def test_a_bad_score_is_refused(change, message):
    x, _, y = scored(1000, 4)
    with pytest.raises(costopt.CostoptError, match=message):
        costopt.from_scores(change(x), y, COSTS)


def delong(y, first, second):
    """Return the difference of two AUROCs and its standard error."""
    placements = []
    for side in (y, ~y):
        first_, second_ = (
            (rankdata(s)[side] - rankdata(s[side])) / (~side).sum() for s in (first, second)
        )
        placements.append(first_ - second_)
    return placements[0].mean(), np.sqrt(sum(p.var(ddof=1) / len(p) for p in placements))


def test_the_difference_in_auroc_agrees_with_delong(result):
    X, y = patients(3000, seed=5)
    row = result.best.evaluate(X, y, against="age").loc["auroc"]
    ours = result.best.predict_proba(X)[:, 1]
    gap, error = delong((y == "yes").to_numpy(), ours, X["age"].to_numpy())
    assert row["difference"] == pytest.approx(gap, abs=1e-3)
    assert row["difference_high"] - row["difference_low"] == pytest.approx(3.92 * error, rel=0.15)


def test_a_rule_and_another_model_keep_their_own_decisions(result):
    X, y = patients(1500, seed=6)
    rule = (X["age"] > 70).astype(int)
    table = result.best.evaluate(X, y, against=rule)
    assert table["rival"]["sensitivity"] == pytest.approx(recall_score(y == "yes", rule))
    other = result.select(threshold=0.4)
    table = result.best.evaluate(X, y, against=other)
    assert table["rival"]["expected_cost"] == pytest.approx(
        other.evaluate(X, y)["estimate"]["expected_cost"]
    )
    assert table["difference"]["auroc"] == pytest.approx(0, abs=1e-6)


def test_copies_within_a_group_do_not_narrow_a_difference(result):
    X, y = patients(600, seed=7)
    rows = np.repeat(np.arange(600), 4)
    once, copied = (
        table.loc["auroc", "difference_high"] - table.loc["auroc", "difference_low"]
        for table in (
            result.best.evaluate(X, y, against="age"),
            result.best.evaluate(X.iloc[rows], y.iloc[rows], against="age", groups=rows),
        )
    )
    assert copied == pytest.approx(once, rel=0.2)


def test_a_search_compares_on_held_out_rows_and_does_not_learn_from_the_rival(data, tmp_path):
    X, y = data
    X = X.assign(points=X["age"] // 10)
    found = quick_search(X, y, against="points", space=LINEAR, run_dir=tmp_path / "run")
    row = found.best.performance.loc["auroc"]
    assert "points" not in found.best.columns and row["difference_low"] > 0
    assert row["rival"] == pytest.approx(roc_auc_score(y, X["points"]), abs=0.01)
    pd.testing.assert_frame_equal(
        costopt.load_run(tmp_path / "run").best.performance, found.best.performance
    )
