"""Views find what plain features hide, leak nothing, and work with everything else."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import COSTS, prepare, quick_search
from scipy.special import expit, logit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold

import costopt
from costopt.columns.learning import learn_columns
from costopt.columns.table import Table
from costopt.learners.candidate import Candidate
from costopt.learners.inputs import Dataset
from costopt.views.rates import fit_rates
from costopt.views.registry import VIEWS

SPACE = costopt.Space("fast")
WORDS = [f"{a}{b}{c}o" for a in "bdfgk" for b in "aeiu" for c in "lmnrst"]


def raw_table(rows, seed, signal):
    """Return a table and labels whose signal only the named view can see well."""
    random, world = np.random.default_rng(seed), np.random.default_rng(99)
    shop, item = random.integers(25, size=(2, rows))
    words, quantity = random.choice(WORDS, (rows, 9)), random.lognormal(3, 1.5, rows)
    markup = random.normal(0, 1, rows)
    X = pd.DataFrame(
        {
            "shop": [f"s{n}" for n in shop],
            "item": [f"i{n}" for n in item],
            "quantity": quantity,
            "total": quantity * world.lognormal(2, 1.5, 25)[item] * np.exp(markup / 10),
            "note": [" ".join(row).capitalize() + "." for row in words],
        }
    )
    logits = {
        "levels": world.normal(0, 2.5, (25, 25))[shop, item],
        "arithmetic": 2.5 * markup,
        "words": 4.0 * np.isin(words, WORDS[:5]).any(axis=1) - 1.5,
        None: np.zeros(rows),
    }[signal]
    return X, random.random(rows) < expit(logits - 1.5)


def candidate(view, **changes):
    settings = {key: span.nearest(None) for key, span in SPACE.ranges("view", view).items()}
    name = VIEWS[view].classifiers[0]
    parameters = {"n_estimators": 30, "num_leaves": 8} if name == "lightgbm" else {}
    return Candidate(name, parameters, view=view, view_parameters=settings, **changes)


@pytest.mark.parametrize(
    ("view", "leading"),
    [
        ("levels", {"shop", "item"}),
        ("arithmetic", {"quantity", "total", "item"}),
        ("words", {"note"}),
    ],
)
def test_a_view_finds_its_signal_explains_it_and_survives_a_file(view, leading, tmp_path):
    X, y = raw_table(3000, 0, view)
    new, truth = raw_table(2000, 1, view)
    arguments = {"cv": 3, "run_dir": tmp_path, "space": costopt.Space("fast", views=[view])}
    result = quick_search(X, y, n_trials=6, **arguments)
    plain = quick_search(X, y, cv=3, space=costopt.Space("fast", views=[])).best
    model = costopt.load(tmp_path / "model.costopt")
    p = model.predict_proba(new)[:, 1]
    assert model.recipe["view"][0] == view
    assert roc_auc_score(truth, p) > roc_auc_score(truth, plain.predict_proba(new)[:, 1]) + 0.04
    assert result.best.performance["estimate"]["auroc"] <= roc_auc_score(truth, p) + 0.03
    assert model.predict_proba(new[7:8])[0, 1] == pytest.approx(p[7])
    explanation = model.explain(new[:200])
    assert (explanation.sum(axis=1) + explanation.baseline).to_numpy() == pytest.approx(
        logit(p[:200]), abs=1e-4
    )
    assert set(explanation.ranking.index[: len(leading)]) == leading
    assert len(quick_search(X, y, n_trials=7, **arguments).trials) == 7


def test_a_network_on_a_view_explains_its_scores_and_survives_a_file(tmp_path):
    X, y = raw_table(600, 0, "arithmetic")
    opening = [{"classifier": "mlp", "view": "arithmetic"}]
    space = costopt.Space(classifiers=["mlp"], views=["arithmetic"], portfolio=opening)
    quick_search(X, y, n_trials=1, cv=3, space=space).best.save(tmp_path / "model.costopt")
    model = costopt.load(tmp_path / "model.costopt")
    assert model.recipe[["view", "classifier"]].to_numpy().tolist() == [["arithmetic", "mlp"]]
    explanation = model.explain(X[:20])
    assert (explanation.sum(axis=1) + explanation.baseline).to_numpy() == pytest.approx(
        logit(model.predict_proba(X[:20])[:, 1]), abs=1e-4
    )


def test_a_trials_seed_varies_its_view_but_not_which_rows_are_kept_apart():
    problem, features, _ = prepare(*raw_table(600, 0, "levels"))
    fitter = SPACE.fitter(Dataset.of(problem, features), 0)
    first, again, other = (fitter.fold(candidate("levels", seed=s), 0) for s in (1, 1, 2))
    np.testing.assert_array_equal(first.train.X, again.train.X)
    np.testing.assert_array_equal(first.units, other.units)
    assert not np.array_equal(first.train.X, other.train.X, equal_nan=True)


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_never_sees_its_validation_labels(view):
    X, y = raw_table(600, 0, view)
    splits = list(KFold(3).split(X))
    changed = np.where(np.isin(np.arange(600), splits[0][1]), y[::-1], y)
    scores = []
    for labels in (y, changed):
        problem, features, _ = prepare(X, labels, cv=splits)
        fitter = SPACE.fitter(Dataset.of(problem, features), 0)
        scores.append(fitter.validation_logits(fitter.fit(candidate(view), [0])[0], 0))
    np.testing.assert_array_equal(*scores)


@pytest.mark.parametrize("forward", [False, True])
def test_rates_equal_brute_force(forward):
    random = np.random.default_rng(0)
    values, y = random.integers(4, size=(200, 2)).astype(np.float32), random.integers(2, size=200)
    weights, parts = random.uniform(0.5, 2, 200), random.integers(5, size=200)
    lookup, own = fit_rates(values, np.array([[0, 1, -1]]), y, weights, parts, forward, 3.0)
    prior = np.average(y, weights=weights)
    for row in range(0, 200, 17):
        same = (values == values[row]).all(axis=1)
        allowed = parts < parts[row] if forward else parts != parts[row]
        for rows, found in ((same & allowed, own[row]), (same, lookup.at(values[[row]])[0])):
            rate = (weights[rows] @ y[rows] + 3 * prior) / (weights[rows].sum() + 3)
            assert found[0] == pytest.approx(logit(rate), abs=1e-4)
    assert lookup.at(np.full((1, 2), 9, np.float32))[0] == pytest.approx([logit(prior), 0])


def test_text_weights_equal_scikit_learns_up_to_the_order_of_terms():
    notes = raw_table(300, 0, None)[0]["note"] + " And so, on: and so-on! " * 3
    weights = learn_columns(Table(notes.to_frame()))[1].texts[0]
    expected = TfidfVectorizer(
        ngram_range=(1, 2), min_df=3, sublinear_tf=True, smooth_idf=False
    ).fit_transform(notes)
    assert (weights @ weights.T).toarray() == pytest.approx(
        (expected @ expected.T).toarray(), abs=1e-5
    )


def test_shuffled_labels_show_no_skill_with_text_and_many_levels():
    aurocs = []
    for seed in range(3):
        X, y = raw_table(1500, seed, None)
        X["shop"] = [f"s{n}" for n in np.random.default_rng(seed).integers(700, size=1500)]
        portfolio = [
            {"classifier": kind.classifiers[0], "view": view} for view, kind in VIEWS.items()
        ]
        only = {"resamplers": ["none"], "losses": ["plain"], "portfolio": portfolio}
        space = costopt.Space("fast", sampler="random", **only)
        result = quick_search(X, y, space=space, n_trials=7, cv=3)
        assert set(VIEWS) <= set(result.trials["view"])
        aurocs.append(result.best.performance["estimate"]["auroc"])
    assert np.mean(aurocs) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("view", VIEWS)
def test_views_with_resamplers_weights_groups_time_and_three_classes(view):
    X, y = raw_table(900, 0, view)
    labels = y * (1 + np.arange(900) % 2)
    options = {"sample_weight": np.linspace(1, 2, 900), "groups": np.arange(900) // 2}
    for more in ({}, {"timestamps": np.arange(900), "cv": 2}):
        problem, features, _ = prepare(X, labels, 1 - np.eye(3), **options, **more)
        fitter = SPACE.fitter(Dataset.of(problem, features), 0)
        resampler = "random_under" if VIEWS[view].is_sparse else "smote"
        (member,) = fitter.fit(candidate(view, resampler=resampler), [None])
        logits = fitter.logits(member, features)
        assert roc_auc_score(y, logits.sum(axis=1)) > 0.6
        assert (
            np.ptp(logits[:5] - member.contributions(features[:5]).sum(axis=1), axis=0).max() < 1e-4
        )


def test_a_model_file_names_no_rare_level_and_no_word(tmp_path):
    X, y = raw_table(600, 0, "words")
    X.loc[:2, "shop"], X.loc[:9, "note"] = "Zebulon's", X["note"][:10] + " Ottoline"
    result = quick_search(X, y, COSTS, n_trials=3, cv=2, text=["note"])
    result.best.save(tmp_path / "model.costopt")
    with zipfile.ZipFile(tmp_path / "model.costopt") as archive:
        content = b"".join(map(archive.read, archive.namelist())).lower()
    assert b"zebulon" not in content and b"ottoline" not in content and b"s17" in content
    assert result.best.check(X[:3])["unusual"]["shop"] == 0


@pytest.mark.parametrize("direction", [1, -1])
def test_monotone_columns_hold_in_every_member(direction):
    X, y = raw_table(800, 0, "arithmetic")
    portfolio = [{"classifier": kind.classifiers[0], "view": view} for view, kind in VIEWS.items()]
    space = costopt.Space(portfolio=portfolio, classifier={"lightgbm": {"n_estimators": 40}})
    result = quick_search(X, y, space=space, monotone={"total": direction}, n_trials=9, cv=2)
    grid = X.loc[np.repeat(range(20), 50)].assign(total=np.tile(np.geomspace(0.1, 1e6, 50), 20))
    for model in (
        result.best,
        *(result.select(trial=n) for n in result.trials.query("kept").index),
    ):
        steps = np.diff(model.predict_proba(grid, check=False)[:, 1].reshape(20, 50))
        assert (direction * steps >= -1e-15).all()


def test_the_gap_between_two_like_columns_is_found_among_many():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(1500, 40))).add_prefix("x")
    gap = random.normal(size=1500)
    X["twin"] = X["x39"] + gap / 100
    found = quick_search(X, gap + random.logistic(size=1500) / 3 > 1.2, space="default", n_trials=4)
    assert found.best.performance["estimate"]["auroc"] > 0.85
