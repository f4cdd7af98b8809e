"""Dates as features, and figures for the next period."""

import numpy as np
import pandas as pd
import pytest
from helpers import LINEAR, patients, prepare, quick_search
from scipy.special import expit

import costopt

START = pd.Timestamp("2020-01-01")


@pytest.mark.parametrize("days", [60, 400, 1200])
def test_scores_do_not_jump_at_the_end_of_training(days):
    X, y = patients(1000, seed=days)
    X["seen"] = START + pd.to_timedelta(np.random.default_rng(0).integers(days, size=1000), "D")
    model = quick_search(X, y, n_trials=3).best
    before, after, later = (
        model.predict_proba(X.assign(seen=START + pd.Timedelta(days=days + step)))[:, 1].mean()
        for step in (-7, 7, 7 + 4 * 364)
    )
    assert after / before == pytest.approx(1, abs=0.05) and later / before == pytest.approx(
        1, abs=0.05
    )


def drifting(seed, periods=7, rows=500):
    """The population's risk moves from one period to the next."""
    random = np.random.default_rng(seed)
    period = np.repeat(np.arange(periods), rows)
    x = random.normal(0, 0.4, periods)[period] + random.normal(size=len(period))
    X = pd.DataFrame({"x": x, "t": np.arange(len(x))})
    return X, random.random(len(x)) < expit(1.5 * x - 2.5), period < periods - 1


def test_forward_intervals_and_limits_cover_the_next_period():
    covered, within = [], []
    for seed in range(15):
        X, y, past = drifting(seed)
        result = quick_search(X[past], y[past], timestamps="t", space=LINEAR, n_trials=1)
        low, high = result.best.performance.loc["flag_rate", ["low", "high"]]
        covered.append(low <= result.best.predict(X[~past]).mean() <= high)
        within.append(result.select(max_flag_rate=0.25).predict(X[~past]).mean() <= 0.25)
    assert sum(covered) >= 12 and sum(within) >= 12


def test_a_long_gap_works_on_a_short_table():
    X, y = patients(3000)
    X["seen"] = START + pd.to_timedelta(np.arange(3000) * 110 // 3000, "D")
    folds = prepare(X, y, timestamps="seen", gap="60d")[0].folds
    assert len(folds.splits) == 2 and folds.stopping_folds[1] == [0]
    for train, held in folds.splits:
        assert X["seen"][held].min() - X["seen"][train].max() > pd.Timedelta(days=60)
    assert (
        quick_search(X, y, timestamps="seen", gap="60d").best.performance["estimate"]["auroc"] > 0.7
    )


@pytest.mark.parametrize(
    ("gap", "days"), [("2 months", 60.875), ("2w", 14), ("36h", 1.5), ("3 days", 3)]
)
def test_gaps(data, gap, days):
    assert prepare(*data, timestamps="seen", gap=gap)[0].signature["gap"] == days


@pytest.mark.parametrize("gap", ["6m", "6M", "30", "1h 30m"])
def test_a_gap_without_a_clear_unit_is_refused(data, gap):
    with pytest.raises(costopt.CostoptError, match="missing or ambiguous"):
        prepare(*data, timestamps="seen", gap=gap)


def test_timestamps_do_not_make_another_sorted_date_column_doubtful():
    X, y = patients(900)
    days = pd.Timestamp("2021-03-01") + pd.to_timedelta(np.arange(900) // 30, "D")
    problem = prepare(X.assign(opened=days.strftime("%d/%m/%Y")), y, timestamps="seen")[0]
    assert problem.columns.used[-1].order == "dmy"


def test_a_rule_that_fired_only_before_validation_is_refused_before_training():
    X, y = patients(900)
    early = (X["seen"] < X["seen"].quantile(0.05)) & (y == "yes")
    with pytest.raises(costopt.CostoptError, match="same in every row"):
        prepare(X, y, timestamps="seen", against=early)
