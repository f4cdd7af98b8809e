from dataclasses import replace

import numpy as np
import pytest
from helpers import calibrated_scores
from scipy.special import expit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from costopt.decisions.labels import Classes
from costopt.decisions.rule import Choices
from costopt.decisions.scored import Scored
from costopt.metrics.assessment import Assessment
from costopt.metrics.logistic import fit_slopes

COSTS = np.array([[[-1.0, 1], [6, -2]]])


def table_of(scored, costs=COSTS):
    decisions = Choices.weigh(scored.probabilities, costs, 1).decide(0.0)
    classes = Classes(list(range(costs.shape[1])), 1)
    return Assessment(scored, classes, [decisions], costs).performance(), decisions


@pytest.mark.parametrize("seed", range(4))
def test_point_metrics_equal_scikit_learns(seed):
    scored = calibrated_scores(600, seed, weighted=seed % 2, ties=seed > 1)
    table, flags = table_of(scored)
    y, p, w = scored.y, scored.event_probability, {"sample_weight": scored.weights}
    tn, fp, fn, tp = metrics.confusion_matrix(y, flags, **w).ravel()
    cost = (-tn + fp + 6 * fn - 2 * tp) / 600
    constant = min(-(tn + fp) + 6 * (fn + tp), (tn + fp) - 2 * (fn + tp)) / 600
    perfect = (-(tn + fp) - 2 * (fn + tp)) / 600
    slope = LogisticRegression(C=1e9, tol=1e-9).fit(scored.logits, y, **w).coef_[0, 0]
    expected = {
        "tp": tp,
        "fn": fn,
        "sensitivity": metrics.recall_score(y, flags, **w),
        "specificity": metrics.recall_score(y, flags, pos_label=0, **w),
        "ppv": metrics.precision_score(y, flags, **w),
        "npv": metrics.precision_score(y, flags, pos_label=0, **w),
        "accuracy": metrics.accuracy_score(y, flags, **w),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, flags, **w),
        "informedness": metrics.balanced_accuracy_score(y, flags, adjusted=True, **w),
        "f1": metrics.f1_score(y, flags, **w),
        "mcc": metrics.matthews_corrcoef(y, flags, **w),
        "weighted_kappa": metrics.cohen_kappa_score(y, flags, weights="quadratic", **w),
        "auroc": metrics.roc_auc_score(y, p, **w),
        "auprc": metrics.average_precision_score(y, p, **w),
        "brier": metrics.brier_score_loss(y, p, **w),
        "null_brier": metrics.brier_score_loss(y, np.full(600, (tp + fn) / 600), **w),
        "expected_cost": cost,
        "savings": constant - cost,
        "relative_cost": (cost - perfect) / (constant - perfect),
        "net_benefit": (tp - fp * 2 / 8) / 600,
        "cost_weighted_accuracy": (8 * tp + 2 * tn) / (8 * (tp + fn) + 2 * (tn + fp)),
    }
    assert table["estimate"][list(expected)].to_dict() == pytest.approx(expected)
    assert table["estimate"]["calibration_slope"] == pytest.approx(slope, abs=1e-3)
    assert ((table["low"] <= table["estimate"]) & (table["estimate"] <= table["high"])).all()


def test_per_class_metrics_equal_scikit_learns():
    scored = calibrated_scores(500, 0, classes=3)
    table, decisions = table_of(scored, 1 - np.eye(3)[None])
    ppv, sensitivity, f1, _ = metrics.precision_recall_fscore_support(scored.y, decisions)
    for name, values in {"ppv": ppv, "sensitivity": sensitivity, "f1": f1}.items():
        assert [table["estimate"][f"{name}[{c}]"] for c in range(3)] == pytest.approx(values)


def test_intervals_cover_the_population_value():
    truth = table_of(calibrated_scores(300_000, 999))[0]["estimate"]
    names = ["expected_cost", "sensitivity", "ppv", "auroc", "auprc", "brier", "calibration_slope"]
    tables = [table_of(calibrated_scores(300, seed))[0].loc[names] for seed in range(80)]
    coverage = np.mean([truth[names].between(t["low"], t["high"]) for t in tables], axis=0)
    assert coverage.min() >= 0.86
    assert 0.92 <= coverage.mean() <= 0.98


def test_repeating_each_patient_does_not_narrow_the_intervals():
    once = calibrated_scores(400, 0)
    rows = np.repeat(np.arange(400), 9)
    tables = [
        table_of(s)[0] for s in (once, replace(once.take(rows), groups=rows), once.take(rows))
    ]
    single, grouped, naive = ((t["high"] - t["low"])["auroc"] for t in tables)
    assert grouped == pytest.approx(single, rel=0.15)
    assert naive == pytest.approx(single / 3, rel=0.2)


def test_catching_every_event_is_not_reported_as_certain():
    table, _ = table_of(calibrated_scores(100, 0), np.array([[[0, 1], [1e6, 0]]]))
    assert table["estimate"]["sensitivity"] == 1
    assert table["low"]["sensitivity"] < 0.95


def test_slopes_equal_an_unpenalised_logistic_regression():
    scored = calibrated_scores(2000, 0)
    scores = scored.logits[None] + np.random.default_rng(1).normal(size=(3, 2000, 1))
    slopes, intercept = fit_slopes(
        scores, scored.y, scored.weights, np.ones(3), np.zeros((3, 3)), 0
    )
    reference = LogisticRegression(C=1e9, tol=1e-9).fit(scores[..., 0].T, scored.y)
    assert [*slopes, *intercept] == pytest.approx(
        [*reference.coef_[0], *reference.intercept_], abs=1e-3
    )


def untuned(logits, y):
    scored = Scored(np.array(logits, float)[:, None], np.array(y), np.ones(len(y)), 1)
    return Assessment(scored, Classes([0, 1], 1), [], None).performance()


@pytest.mark.parametrize("events", [1, 6, 15])
def test_a_small_subgroups_auroc_interval_holds_or_is_absent(events):
    random, y = np.random.default_rng(0), (np.arange(40) < events).astype(int)
    # Normal scores 2.33 apart have an AUROC of 0.95, so many samples are separated.
    rows = [untuned(random.normal(size=40) + 2.33 * y, y).loc["auroc"] for _ in range(40)]
    assert np.mean([not (row["low"] > 0.95 or row["high"] < 0.95) for row in rows]) >= 0.93
    assert np.isnan(rows[0]["low"]) == (events == 1)


def test_calibration_converges_on_extreme_scores():
    random = np.random.default_rng(0)
    logits = random.choice([-28, 25], 400) + random.normal(size=400)
    y = (random.random(400) < np.where(logits > 0, 0.6, 0.1)).astype(int)
    table = untuned(logits, y)
    slope = LogisticRegression(C=1e9, tol=1e-9).fit(logits[:, None], y).coef_[0, 0]
    assert table["estimate"]["calibration_slope"] == pytest.approx(slope, rel=0.01)
    assert expit(logits + table["estimate"]["calibration_intercept"]).mean() == pytest.approx(
        y.mean()
    )
    assert table.loc["calibration_intercept"].abs().max() < 30
