"""Splits that match the data, and the check that precedes a search."""

import numpy as np
import pandas as pd
import pytest
from helpers import COSTS, LINEAR, patients, prepare, quick_search
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedShuffleSplit, TimeSeriesSplit

from costopt.columns.learning import Findings


def test_groups_stop_a_patients_rows_from_vouching_for_each_other():
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(200), 6)
    X = random.normal(size=(200, 5))[patient] + random.normal(0, 0.01, (1200, 5))
    y = (random.random(200) < 0.3)[patient]
    leaky, grouped = (
        quick_search(X, y, n_trials=4, groups=g).best.performance
        for g in (np.arange(1200), patient)
    )
    assert leaky["estimate"]["auroc"] > 0.9
    assert grouped["low"]["auroc"] < 0.5 < grouped["high"]["auroc"] + 0.05


def test_forward_validation_never_learns_from_the_future_or_the_gap(data):
    X, y = data
    groups = np.arange(len(X)) // 2
    folds = prepare(X, y, COSTS, timestamps="seen", gap="30d", groups=groups)[0].folds
    blocks = [(folds.scored[fitted], folds.scored[held]) for fitted, held in folds.blocks]
    for train, held in folds.splits + blocks:
        assert X["seen"].iloc[train].max() + pd.Timedelta(days=30) < X["seen"].iloc[held].min()
        assert not set(groups[train]) & set(groups[held])
    assert not np.isin(folds.splits[0][1], folds.scored[folds.reported]).any()


def test_with_timestamps_the_model_has_seen_the_newest_rows():
    X, y = patients(1500)
    X["ward"] = np.where((X["seen"] > "2022-03-15") & (y == "yes"), "new", "old")
    model = quick_search(X, y, timestamps="seen", space=LINEAR, n_trials=1).best
    new, old = (model.predict_proba(X.assign(ward=ward))[:, 1].mean() for ward in ("new", "old"))
    assert new > 2 * old
    assert "seen" not in model.columns


@pytest.mark.parametrize(
    "cv",
    [
        RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0),
        StratifiedShuffleSplit(4, test_size=0.3, random_state=0),
        TimeSeriesSplit(4),
    ],
)
def test_scikit_learn_splitters(data, cv):
    assert quick_search(*data, cv=cv, n_trials=4).best.performance["estimate"]["auroc"] > 0.72


def test_sample_weights_reach_calibration_and_metrics(data):
    X, y = data
    weights = np.where(y == "no", 5.0, 1.0)
    model = quick_search(X, y, sample_weight=weights).best
    rate = np.average(y == "yes", weights=weights)
    assert model.performance["estimate"]["prevalence"] == pytest.approx(rate)
    assert np.average(model.predict_proba(X)[:, 1], weights=weights) == pytest.approx(rate, rel=0.1)


def test_identifiers_and_constants_are_left_out_but_amounts_are_not(data):
    X, y = data
    random = np.random.default_rng(0)
    X = X.assign(
        PatientID=random.choice(10**6, 900, replace=False),
        row=np.arange(900),
        note=[f"nurse{n}" for n in range(900)],
        amount=random.choice(10**6, 900, replace=False),
        ward_id=random.integers(25, size=900),
        site="A",
    )
    findings = prepare(X, y, COSTS)[0].findings
    assert findings == Findings(constant=["site"], identifiers=["PatientID", "row", "note"])
    assert prepare(X, y, COSTS, keep=["row"])[0].findings.identifiers == ["PatientID", "note"]


@pytest.mark.parametrize("seed", range(5))
def test_natural_duplicates_are_left_alone(seed):
    random = np.random.default_rng(seed)
    y = random.random(2000) < 0.1
    # Events crowd into a few patterns, so they repeat far more than the other rows do.
    X = random.random((2000, 14)) < np.where(y, 0.93, 0.5)[:, None]
    assert len(prepare(X, y, COSTS)[0].y) == 2000


@pytest.mark.parametrize("kind", ["number", "category", "missingness"])
def test_a_column_that_separates_the_classes_heads_the_summary(data, kind):
    X, y = data
    leak = {
        "number": X["noise"] + 9 * (y == "yes"),
        "category": X["stage"] + y,
        "missingness": X["noise"].where(y == "yes"),
    }[kind]
    assert str(quick_search(X.assign(later=leak), y, n_trials=1, keep=["later"])).startswith(
        "Possible leak: 'later'"
    )
