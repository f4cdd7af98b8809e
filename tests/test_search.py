"""The main job, through the public interface."""

import multiprocessing
import pickle
import subprocess
import sys

import numpy as np
import optuna
import pandas as pd
import polars as pl
import pytest
from helpers import COSTS, LINEAR, Troubled, patients, quick_search
from sklearn.metrics import roc_auc_score

import costopt
from costopt.learners import fitting
from costopt.workers import local


def test_the_study_searches_every_part_of_the_pipeline(data):
    result = quick_search(*data, space="default", n_trials=24, n_jobs=2)
    done = result.trials[result.trials["state"] == "COMPLETE"]
    assert {"none", "random_under", "smote", "adasyn", "smote_enn"} <= set(done["resampler"])
    assert {"lightgbm", "logistic", "spline_logistic", "random_forest"} <= set(done["classifier"])
    assert set(done["loss"]) == {"plain", "weighted", "focal"}
    imbalance = (data[1] == "no").sum() / (data[1] == "yes").sum()
    assert np.isclose(done["training_cost_ratio"], imbalance).any()
    ratios = next(t.distributions for t in result.study.trials if "training_cost_ratio" in t.params)
    span = ratios["training_cost_ratio"]
    assert np.sqrt(span.low * span.high) == pytest.approx(imbalance)
    assert span.low <= 1 + 1e-9 and span.high >= 8
    assert isinstance(result.study, optuna.Study)
    assert {
        "threshold",
        "sensitivity",
        "expected_cost",
    } <= result.study.best_trial.user_attrs.keys()
    assert done["on_front"].any()


def test_reported_figures_hold_on_new_rows(result):
    new = result.best.evaluate(*patients(20_000, seed=1))["estimate"]
    reported = result.best.performance
    for name in ("expected_cost", "sensitivity", "specificity", "auroc"):
        assert reported["low"][name] - 0.02 <= new[name] <= reported["high"][name] + 0.02
    assert new["relative_cost"] < 0.78
    assert new["calibration_slope"] == pytest.approx(1, abs=0.2)


def test_every_point_of_the_front_is_the_model_it_describes(result, data):
    for point, row in result.front.iloc[::9].iterrows():
        model = result.select(point)
        assert model.threshold == pytest.approx(row["threshold"])
        for name in ("sensitivity", "specificity", "expected_cost"):
            assert model.performance["estimate"][name] == pytest.approx(row[name])
        flags = model.predict_proba(data[0])[:, 1] >= row["threshold"]
        assert ((model.predict(data[0]) == "yes") == flags).all()
    assert result.best.threshold == pytest.approx(1 / 9)


def test_recoding_labels_or_scaling_costs_changes_no_decision(data):
    X, y = data
    first = quick_search(X, y, n_trials=14)
    recoded = y.map({"yes": "a", "no": "b"})
    second = quick_search(
        X, recoded, costopt.Costs(fn=8 * 0.37, fp=0.37), positive="a", n_trials=14
    )
    assert ((first.best.predict(X) == "yes") == (second.best.predict(X) == "a")).all()
    assert first.best.predict_proba(X) == pytest.approx(second.best.predict_proba(X)[:, ::-1])
    assert [t.params for t in first.study.trials] == [t.params for t in second.study.trials]


def test_columns_are_matched_by_name_and_unseen_levels_are_fine(result, data):
    X, model = data[0].head(30), result.best
    expected = model.predict_proba(X)
    shuffled = X[X.columns[::-1]].assign(extra=1).rename(columns={"age": " AGE"})
    assert model.predict_proba(shuffled) == pytest.approx(expected)
    assert model.predict_proba(X.astype(str)) == pytest.approx(expected)
    assert model.predict_proba(pl.from_pandas(X)) == pytest.approx(expected)
    assert model.predict_proba(X.iloc[[3]]) == pytest.approx(expected[[3]])
    assert np.isfinite(
        model.predict_proba(X.assign(stage="IV", age=None, seen=None), check=False)
    ).all()
    assert len(model.predict(X.head(0))) == 0
    with pytest.raises(costopt.CostoptError, match=r"lacks columns.*'age'"):
        model.predict(X.drop(columns="age"))


def test_arrays_and_an_event_that_is_the_larger_class():
    X = np.random.default_rng(0).normal(size=(300, 3))
    y = X[:, 0] + np.random.default_rng(1).normal(size=300) > -1
    model = quick_search(X, y, [[0, 5], [1, 0]]).best
    assert model.classes_.tolist() == [False, True]
    assert roc_auc_score(y, model.predict_proba(X)[:, 1]) > 0.75
    assert model.threshold == pytest.approx(5 / 6)


def test_the_summary_says_the_costs_back(result, data):
    assert "The event is 'yes'. A miss costs 8; a false alarm costs 1." in str(result)
    assumed = quick_search(*data, None)
    assert "No costs were given" in str(assumed)
    assert assumed.best.threshold == pytest.approx((data[1] == "yes").mean())


def test_shuffled_labels_show_no_skill_and_claim_no_saving():
    aurocs = []
    for seed in range(8):
        X, y = patients(600, seed)
        result = quick_search(X, np.random.default_rng(seed).permutation(y), None, n_trials=8)
        aurocs.append(result.best.performance["estimate"]["auroc"])
        assert "does not show that this is cheaper" in " ".join(str(result).split())
    assert np.mean(aurocs) == pytest.approx(0.5, abs=0.035)


@pytest.mark.parametrize("change", [{"resamplers": ["smote"]}, {"losses": ["focal"]}])
def test_resampling_and_focal_loss_do_not_leak_into_probabilities(change):
    model = quick_search(*patients(3000), space=costopt.Space("fast", **change), n_trials=3).best
    new = model.evaluate(*patients(20_000, seed=1))["estimate"]
    assert new["calibration_slope"] == pytest.approx(1, abs=0.15)
    assert new["calibration_intercept"] == pytest.approx(0, abs=0.15)


def test_limits_give_the_cheapest_point_that_meets_them(result):
    cautious, plain = (result.select(min_sensitivity=0.95, confidence=c) for c in (0.95, None))
    assert cautious.threshold < plain.threshold < result.best.threshold
    assert 0.95 <= plain.performance["estimate"]["sensitivity"] < 0.96
    assert result.select(min_sensitivity=0.1).threshold == result.best.threshold
    both = result.select(min_ppv=0.4, max_flag_rate=0.2).performance["estimate"]
    assert both["ppv"] > 0.4 and both["flag_rate"] < 0.2
    with pytest.raises(costopt.CostoptError, match="It supports min_specificity"):
        result.select(min_sensitivity=0.9, min_specificity=0.95)


def test_a_floor_holds_where_many_rows_share_one_score():
    # The lowest of three risk groups holds 11% of the events, so it must be flagged too.
    shares, risks, reached = np.array([0.55, 0.25, 0.2]), np.array([0.04, 0.28, 0.54]), []
    for seed in range(12):
        random = np.random.default_rng(seed)
        group = random.choice(3, 3000, p=shares)
        X = pd.DataFrame({"group": np.array(list("abc"))[group]})
        model = quick_search(X, random.random(3000) < risks[group], space=LINEAR, n_trials=1)
        flags = model.select(min_sensitivity=0.9).predict(pd.DataFrame({"group": list("abc")}))
        reached.append((shares * risks)[flags].sum() / (shares @ risks) >= 0.9)
    assert sum(reached) >= 11


def test_the_front_offers_no_point_inside_a_group_of_identical_rows():
    X, y = patients(4000)
    X = X[["smoker"]].assign(late=X["stage"] == "III")
    result = quick_search(X, y, n_trials=3)
    assert len(result.front) <= 6
    for point, row in result.front[~result.front["recommended"]].iterrows():
        caught = (result.select(point).predict(X) == "yes")[y == "yes"].mean()
        assert caught == pytest.approx(row["sensitivity"], abs=0.02)


def test_arrow_columns_and_names_that_differ_only_in_case(data):
    X = data[0].rename(columns={"noise": "AGE"})
    model = quick_search(X.convert_dtypes(dtype_backend="pyarrow"), data[1]).best
    assert model.predict_proba(X) == pytest.approx(quick_search(X, data[1]).best.predict_proba(X))
    with pytest.raises(costopt.CostoptError, match=r"lacks columns.*'age'"):
        model.predict(X.drop(columns="age"))


def test_a_kept_trial_can_stand_alone_and_blend_false_refits_one(result, data):
    number = int(result.trials.index[result.trials["kept"]][-1])
    assert result.select(trial=number).recipe["trial"].tolist() == [number]
    assert result.best.recipe["weight"].sum() == pytest.approx(1)
    assert len(quick_search(*data, n_trials=4, blend=False).best.recipe) == 1


def test_contributions_sum_to_the_log_odds(result, data):
    explanation = result.best.explain(data[0].head(200))
    p = result.best.predict_proba(data[0].head(200))
    total = explanation.sum(axis=1) + explanation.baseline
    assert total.to_numpy() == pytest.approx(np.log(p[:, 1] / p[:, 0]), abs=1e-5)
    assert list(explanation.columns) == list(data[0].columns)
    assert set(explanation.ranking.index[:2]) == {"age", "marker [µg/l]"}


@pytest.mark.parametrize("focus", [0.0, 1.0])
def test_coefficients_reproduce_the_model(data, focus):
    # A flag on one row is too rare to split on, so a focus drops it.
    X = data[0][["age", "stage"]].assign(rare=data[0].index == 0)[["rare", "age", "stage"]]
    space = costopt.Space("interpretable", classifiers=["logistic"], training={"focus": focus})
    model = quick_search(X.astype({"rare": float}), data[1], space=space).best
    assert ("rare" in set(model.coefficients["column"])) == (not focus)
    X = X[1:]
    table = model.coefficients.query("column != 'rare'").set_index("term")
    levels = table.loc["level"].set_index("value")["coefficient"]
    logits = table["coefficient"]["intercept"] + X["age"] * table["coefficient"]["per unit"]
    logits += X["stage"].map(levels)
    assert model.predict_proba(X)[:, 1] == pytest.approx(1 / (1 + np.exp(-logits.to_numpy())))


def test_evaluation_by_subgroup_equals_evaluating_each(result):
    X, y = patients(1000, seed=2)
    table = result.best.evaluate(X, y, by="stage")
    rows = X["stage"] == "II"
    pd.testing.assert_frame_equal(table.loc["II"], result.best.evaluate(X[rows], y[rows]))
    assert table.loc["overall"].index.equals(result.best.performance.index)
    assert np.isnan(result.best.evaluate(X[y == "no"], y[y == "no"])["estimate"]["sensitivity"])


def test_results_survive_pickling(result, data):
    copy = pickle.loads(pickle.dumps(result))
    assert (copy.best.predict(data[0]) == result.best.predict(data[0])).all()
    assert (
        copy.select(min_sensitivity=0.9).threshold == result.select(min_sensitivity=0.9).threshold
    )


def test_without_a_budget_the_search_ends_when_gains_cease(data):
    result = quick_search(*data, space=LINEAR, n_trials=None)
    assert result.summary()["search"]["ended_by"] == "gains ceased"


@pytest.mark.parametrize("method", ["fork", "loky"] if sys.platform == "linux" else ["loky"])
def test_a_script_needs_no_main_guard(tmp_path, method):
    script = tmp_path / "script.py"
    script.write_text(
        "import numpy as np, lightgbm, costopt, costopt.workers.local as workers\n"
        f"workers.START_METHOD = {method!r}\n"
        "X = np.random.default_rng(0).normal(size=(5000, 3))\n"
        "lightgbm.LGBMClassifier(n_jobs=4, verbose=-1).fit(X, X[:, 0] > 1)\n"
        "result = costopt.search(X, X[:, 0] > 1, n_trials=4, n_jobs=2, space='fast')\n"
        "print((result.trials['state'] == 'COMPLETE').sum())\n"
    )
    ran = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert ran.stdout == "4\n", ran.stderr
    assert "\r" not in ran.stderr and "imbalance ratio" in ran.stderr


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [("hang", "timeout"), ("crash", "crash"), ("memory", "out of memory"), ("error", "error")],
)
def test_a_troubled_trial_costs_only_itself(data, trouble, cause):
    space = LINEAR.with_classifier("troubled", Troubled(trouble))
    others = set(multiprocessing.active_children())
    result = quick_search(*data, COSTS, space=space, n_trials=4, trial_timeout=3)
    troubled = result.trials["classifier"] == "troubled"
    assert (result.trials["state"][~troubled] == "COMPLETE").all()
    assert result.summary()["search"]["failures"] == {cause: troubled.sum()}
    assert set(multiprocessing.active_children()) <= others


def test_a_search_whose_trials_all_fail_stops_early_and_says_why(data):
    space = costopt.Space("fast", classifiers=[]).with_classifier("troubled", Troubled("error"))
    with pytest.raises(costopt.CostoptError, match=r"Every trial failed.*never works \(10 trials"):
        quick_search(*data, space=space, n_trials=1000)


@pytest.mark.skipif(local.START_METHOD != "fork", reason="workers must inherit the patch")
def test_a_fault_in_costopt_keeps_its_traceback_and_is_not_blamed_on_the_candidate(
    data, monkeypatch
):
    def faulty(ratio, before, after, first_event):
        raise ValueError("a slip")

    monkeypatch.setattr(fitting, "class_weights", faulty)
    space = costopt.Space("fast", classifiers=["logistic"], resamplers=["none"])
    result = quick_search(*data, space=space)
    trial = result.trials.iloc[1]
    assert trial["state"] == "FAIL" and "in faulty" in trial["traceback"]
    assert "a fault in costopt" in str(result)
    with pytest.raises(costopt.CostoptError, match=r"(?s)Traceback.*in faulty"):
        quick_search(*data, space=costopt.Space("fast", losses=["weighted"]))
