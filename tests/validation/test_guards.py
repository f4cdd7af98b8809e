"""Guards that go by values: repeated rows, interpolated rows, telling gaps and record numbers."""

import numpy as np
import pandas as pd
import pytest
from helpers import LINEAR, patients, prepare, quick_search
from imblearn.over_sampling import ADASYN, SMOTE
from scipy.special import expit
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.model_selection import KFold

import costopt


def people(rows, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 10)).round(2)).add_prefix("x")
    return X, random.random(rows) < expit(0.8 * X["x0"].to_numpy() - 1.2)


def visits(count, changed, jitter=0.0):
    random = np.random.default_rng(1)
    (X, y), patient = people(count), random.permutation(np.repeat(np.arange(count), 4))
    noise = random.normal(size=(len(patient), 10)) * np.where(
        np.arange(10) < 10 - changed, jitter, 1
    )
    return (X.iloc[patient] + noise).round(2).reset_index(drop=True), y[patient], patient


@pytest.mark.parametrize(
    ("count", "changed", "jitter"),
    [(300, 0, 0), (300, 5, 0), (300, 0, 0.1), (2500, 5, 0), (2500, 0, 0.05)],
)
def test_a_patients_visits_are_found_with_no_id(count, changed, jitter):
    X, y, patient = visits(count, changed, jitter)
    problem = prepare(X, y)[0]
    assert problem.findings.grouped_by == ""
    together = pd.Series(problem.groups).groupby(patient).nunique() == 1
    assert together.mean() > 0.93 and problem.groups.max() > 0.5 * count


def test_the_figures_are_then_those_of_new_patients():
    X, y, _ = visits(300, 3)
    result, (new, truth) = quick_search(X, y), people(5000, seed=2)
    true = roc_auc_score(truth, result.best.predict_proba(new)[:, 1])
    assert result.best.performance["estimate"]["auroc"] == pytest.approx(true, abs=0.07)
    assert "near-copies" in str(result)
    unguarded = quick_search(X, y, groups=np.arange(len(y))).best
    assert unguarded.performance["estimate"]["auroc"] > true + 0.2


def test_an_id_under_an_unknown_name_groups_the_rows_even_under_a_users_splitter():
    X, y, patient = visits(300, 10)
    problem = prepare(X.assign(kennung=[f"K{n}" for n in patient]), y, cv=KFold(3))[0]
    assert problem.findings.grouped_by == "kennung" and problem.findings.identifiers == ["kennung"]
    assert adjusted_rand_score(patient, problem.groups) == 1
    assert all(not set(patient[train]) & set(patient[held]) for train, held in problem.folds.splits)


@pytest.mark.parametrize("seed", range(5))
def test_independent_rows_are_left_alone(seed):
    assert (
        prepare(*people(1500, seed))[0].groups is None
        and prepare(*patients(1500, seed))[0].groups is None
    )


@pytest.mark.parametrize(
    "sampler", [SMOTE(random_state=0), ADASYN(sampling_strategy=0.6, random_state=0)]
)
@pytest.mark.parametrize("digits", [2, 8])
def test_interpolated_rows_stop_the_search(sampler, digits):
    X, y = sampler.fit_resample(*people(800))
    with pytest.raises(costopt.CostoptError, match=r"interpolated.*original rows"):
        prepare(X.round(digits), y)


@pytest.mark.parametrize("share", [0.3, 1])
def test_a_column_filled_for_events_only_stops_the_search_unless_it_is_kept(share):
    X, y = people(800)
    X["died"] = patients(800)[0]["seen"].where(y & (np.arange(800) % 10 < 10 * share))
    with pytest.raises(costopt.CostoptError, match=r"'died' gives the label away.*keep="):
        prepare(X, y)
    assert "died" in [column.name for column in prepare(X, y, keep=["died"])[0].columns.used]


def test_names_neither_make_an_identifier_nor_clear_one():
    (X, y), random = people(900), np.random.default_rng(0)
    place = np.argsort(np.argsort(2 * y + random.normal(size=900)))
    X = X.assign(
        weight=np.cumsum(random.integers(1, 6, 900))[place],
        Loan=random.lognormal(9, 0.5, 900).round(-2),
        PT=random.normal(80, 15, 900).round(),
        MGR_ID=random.integers(200, size=900).astype(str),
        income=random.lognormal(14, 1, 900).round(),
    )
    assert prepare(X, y)[0].findings.identifiers == ["weight"]


def test_a_telling_code_is_a_feature_with_its_figure_for_new_levels():
    def rows(seed, first):
        random = np.random.default_rng(seed)
        clinic, x = random.integers(100, size=4000), random.normal(size=4000)
        y = random.random(4000) < expit(x + random.normal(0, 1.3, 100)[clinic] - 2)
        return pd.DataFrame({"x": x, "clinic_id": [f"c{first + n}" for n in clinic]}), y

    result, (new, truth) = quick_search(*rows(0, 0), n_trials=4), rows(1, 100)
    facts, true = result.summary(), roc_auc_score(truth, result.best.predict_proba(new)[:, 1])
    assert facts["performance"]["auroc"]["estimate"] > true + 0.08
    # For a new clinic only x is left to go by.
    X, y = rows(0, 0)
    assert facts["new_levels"] == {"clinic_id": pytest.approx(roc_auc_score(y, X["x"]), abs=0.02)}
    assert set(facts["leading_columns"]) == {"x", "clinic_id"}
    assert "new level of 'clinic_id'" in " ".join(str(result).split())


def test_the_summary_names_the_leading_columns_of_a_wide_table():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(600, 150))).add_prefix("g")
    result = quick_search(X, X["g77"] + X["g3"] / 2 + random.normal(0, 0.5, 600) > 1, space=LINEAR)
    assert result.summary()["leading_columns"][:2] == [
        "g77",
        "g3",
    ] and "leans most on 'g77'" in str(result)


def test_copies_in_a_burst_are_real_and_copies_from_all_times_are_not():
    X, y = patients(3000)
    events = X[y == "yes"].sort_values("seen").index
    burst, spread = (np.r_[X.index, rows, rows] for rows in (events[:200], events[::3]))
    assert len(prepare(X.loc[burst], y[burst], timestamps="seen")[0].y) == 3400
    with pytest.raises(costopt.CostoptError, match="looks oversampled"):
        prepare(X.loc[spread], y[spread], timestamps="seen")


def test_rows_of_one_product_and_seller_are_no_near_copies():
    random = np.random.default_rng(0)
    pair = random.integers(900, size=4000)
    size = random.normal(size=(900, 2))[pair] + 0.2 * random.normal(size=(4000, 2))
    X = pd.DataFrame(size).assign(
        seller=[f"s{n % 130}" for n in pair], item=(pair % 110).astype(str)
    )
    y = random.random(4000) < np.where(random.random(900) < 0.2, 0.9, 0.02)[pair]
    assert prepare(X.assign(item="i" + X["item"]), y)[0].groups is None


def test_interpolation_across_groups_stops_the_search_unless_the_columns_are_kept():
    X, y = SMOTE(random_state=0).fit_resample(*people(600))
    with pytest.raises(costopt.CostoptError, match="look interpolated"):
        prepare(X, y, groups=np.arange(len(y)))
    assert len(prepare(X, y, groups=np.arange(len(y)), keep=list(X))[0].y) == len(y)
