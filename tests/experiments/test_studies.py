import numpy as np
import pytest
from helpers import COSTS, graded, patients
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from scipy.stats import kruskal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.preprocessing import StandardScaler

import costopt

QUIET = {"n_jobs": 2, "verbose": False}


def test_compare_equals_the_plain_loop_of_pipelines():
    X, y = graded(500)
    y, cv = (y != "well").astype(int), StratifiedKFold(5, shuffle=True, random_state=0)
    table = costopt.compare(X, y, resamplers=["smote"], classifiers=["logistic"], **QUIET).table
    pipeline = make_pipeline(StandardScaler(), SMOTE(random_state=0), LogisticRegression())
    names = {"accuracy": "accuracy", "f1": "f1", "f1_weighted": "f1_weighted", "auroc": "roc_auc"}
    expected = cross_validate(pipeline, X, y, cv=cv, scoring=names)
    for name in names:
        assert table[name][0] == pytest.approx(expected[f"test_{name}"].mean(), abs=0.003)


def test_compare_ranks_and_tests_over_several_datasets():
    sets = {name: patients(300, seed) for seed, name in enumerate(["north", "$south$"])}
    result = costopt.compare(
        {name: X for name, (X, _) in sets.items()},
        {name: y for name, (_, y) in sets.items()},
        COSTS,
        resamplers=["none", "near_miss"],
        classifiers=["logistic", "svc"],
        **QUIET,
    )
    assert (len(result.table), len(result.folds)) == (8, 40)
    assert result.rankings["resampler"].index[0] == "none"
    expected = kruskal(*(rows["mean"] for _, rows in result.table.groupby("resampler"))).pvalue
    tests = result.tests.set_index(["factor", "metric", "test"])
    assert tests["p_value"]["resampler", "mean", "kruskal_wallis"] == pytest.approx(expected)
    assert (
        result.class_counts.query("resampler == 'near_miss'")
        .groupby("dataset")["training_rows"]
        .nunique()
        .max()
        == 1
    )
    assert len(result.plot("expected_cost").axes[0].texts) == 4


def test_no_resampler_finds_skill_in_shuffled_labels():
    X, y = patients(1200)
    y = np.random.default_rng(0).permutation(y)
    resamplers = ["random_over", "smote", "smote_enn", "instance_hardness"]
    table = costopt.compare(X, y, resamplers=resamplers, classifiers=["lightgbm"], **QUIET).table
    assert table["auroc"].max() < 0.56


def test_stability_finds_the_plateau_and_names_what_it_skips():
    result = costopt.stability(
        *patients(6000),
        sizes=[80, 2000, 3000, 4000, 9000],
        event_rates=[0.001, 0.2],
        resamplers=["smote"],
        repeats=20,
        **QUIET,
    )
    assert result.levels_off == {"event_rate": None, "rows": 2000}
    assert result.skipped["rows"].tolist() == [2000, 9000]
    assert "levels off from 2,000 rows" in str(result) and "Skipped 9,000 rows" in str(result)
    table = result.table.query("rows == 4000").set_index("method")
    assert table["auroc"]["none"] == pytest.approx(table["auroc"]["none, moved threshold"])
    assert table["g_mean"]["none, moved threshold"] == pytest.approx(
        table["g_mean"]["smote"], abs=0.02
    )
    assert table["g_mean"]["none"] < table["g_mean"]["smote"] - 0.1
    assert len(result.plot().axes) == 12
