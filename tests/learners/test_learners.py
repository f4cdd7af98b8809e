"""One contract for every registry entry, and the losses against independent arithmetic."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from helpers import COSTS, graded, patients, prepare
from scipy.special import softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import KFold

import costopt
from costopt.decisions.rule import probabilities_of
from costopt.errors import Unworkable
from costopt.learners.base import Rows, Settings
from costopt.learners.candidate import Candidate
from costopt.learners.classifiers import CLASSIFIERS
from costopt.learners.composite import Sum
from costopt.learners.forests import vote_smoothing
from costopt.learners.inputs import Dataset
from costopt.learners.losses import focal_derivatives, focal_loss
from costopt.learners.resamplers import RESAMPLERS
from costopt.learners.steps import relevance
from costopt.storage.archive import read_archive, write_archive
from costopt.views.encoding import TreeView

SPACE = costopt.Space("full")
pytestmark = pytest.mark.filterwarnings("ignore")


def fitter_for(X, y, costs=COSTS, **options):
    problem, matrix, _ = prepare(X, y, costs, **options)
    return SPACE.fitter(Dataset.of(problem, matrix), 0)


@pytest.fixture(scope="module")
def binary():
    return fitter_for(*patients(500), sample_weight=np.linspace(1, 2, 500))


@pytest.fixture(scope="module")
def three():
    return fitter_for(*graded(400), 1 - np.eye(3))


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("gamma", [0, 0.5, 2, 5])
def test_focal_gradient_matches_finite_differences(gamma, classes):
    random = np.random.default_rng(0)
    raw, y = random.normal(0, 2, (50, classes)), random.integers(classes, size=50)
    gradient, hessian = focal_derivatives(softmax(raw, axis=1), y, gamma)
    for column, step in enumerate(1e-6 * np.eye(classes)):
        up, down = (focal_loss(softmax(raw + s, axis=1), y, gamma) for s in (step, -step))
        assert gradient[:, column] == pytest.approx((up - down) / 2e-6, abs=1e-6)
    assert (hessian > 0).all()
    assert focal_loss(softmax(raw, axis=1), y, 0).mean() == pytest.approx(
        log_loss(y, softmax(raw, axis=1))
    )


@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
def test_focal_loss_at_gamma_zero_trains_the_weighted_log_loss_model(binary, name):
    def logits(loss, gamma):
        candidate = Candidate(name, {"n_estimators": 20}, "none", {}, loss, 4.0, gamma)
        return binary.validation_logits(binary.fit(candidate, [0])[0], 0)

    # Rounding can break a tie between two splits differently, which moves a row or two.
    assert np.quantile(np.abs(logits("focal", 0.0) - logits("weighted", None)), 0.95) < 1e-4
    assert np.abs(logits("focal", 2.0) - logits("weighted", None)).max() > 0.1


@pytest.mark.parametrize("task", ["binary", "three"])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_every_classifier_learns_explains_and_survives_a_file(request, name, task):
    fitter = request.getfixturevalue(task)
    parameters = {key: span.nearest(None) for key, span in SPACE.ranges("classifier", name).items()}
    assert parameters.keys() <= set(CLASSIFIERS[name].parameters())
    loss = SPACE.losses_of(name)[-1]
    ratio, gamma = (None if loss == "plain" else 2.0), (1.0 if loss == "focal" else None)
    candidate = Candidate(name, parameters, "none", {}, loss, ratio, gamma)
    lockstep = "patience" in parameters
    predictor = fitter.fit(candidate, list(range(5)) if lockstep else [0])[0]
    held = fitter.data.folds.splits[0][1]
    X, logits = fitter.data.X.values[held], fitter.validation_logits(predictor, 0)

    assert roc_auc_score(fitter.data.y[held] == 0, probabilities_of(logits)[:, 0]) > 0.68
    baselines = logits[:8] - predictor.contributions(X[:8]).sum(axis=1)
    assert np.ptp(baselines, axis=0).max() < 1e-4
    file = io.BytesIO()
    write_archive(file, Sum([predictor], [1.0]))
    assert b"skops" not in zipfile.ZipFile(file).read("content.json")
    assert read_archive(file, Sum).logits(X) == pytest.approx(logits)
    assert np.isfinite(predictor.logits(np.full_like(X[:1], np.nan))).all()


def test_a_stored_forest_predicts_as_scikit_learns(binary):
    candidate = Candidate("random_forest", {"n_estimators": 10})
    fold, view = binary.fold(candidate, 0), TreeView.of(binary.data.levels, one_hot=True)
    forest = RandomForestClassifier(10, random_state=0)
    forest.fit(view.transform(fold.train.X), fold.train.y, fold.train.weights)
    shares = forest.predict_proba(view.transform(binary.data.X.values)) + vote_smoothing(fold)
    logits = binary.fit(candidate, [0])[0].logits(binary.data.X.values)
    assert logits[:, 0] == pytest.approx(np.log(shares[:, 1] / shares[:, 0]), abs=1e-5)


@pytest.mark.parametrize("task", ["binary", "three"])
@pytest.mark.parametrize("name", sorted(RESAMPLERS.keys() - {"none"}))
def test_every_resampler_keeps_real_categories_and_its_rows_weights(request, name, task):
    fitter = request.getfixturevalue(task)
    if task == "three" and name in ("enn", "repeated_enn"):
        # Every row of the middle class has a neighbour from another.
        with pytest.raises(Unworkable, match="fewer than two rows"):
            fitter.fold(Candidate("logistic", resampler=name), 0)
        return
    data, rows = fitter.data, fitter.data.folds.splits[0][0]
    fold = fitter.fold(Candidate("logistic", resampler=name), 0)

    assert np.bincount(fold.train.y).tolist() != np.bincount(data.y[rows]).tolist()
    assert np.isin(fold.units, rows).all()
    assert (fold.train.y == data.y[fold.units]).all()
    assert np.ptp(fold.train.weights / data.weights[fold.units]) < 1e-9
    parents = data.X.values[fold.units]
    np.testing.assert_array_equal(fold.train.X[:, data.levels > 0], parents[:, data.levels > 0])
    assert (np.isnan(fold.train.X) == np.isnan(parents)).all()


def test_smote_rows_equal_imbalanced_learns_on_numbers():
    from imblearn.over_sampling import SMOTE
    from sklearn.preprocessing import StandardScaler

    X, y = graded(300)
    fitter = fitter_for(X, y != "well")
    rows = fitter.data.folds.splits[0][0]
    scaler = StandardScaler().fit(X.iloc[rows])
    expected, _ = SMOTE(random_state=0).fit_resample(
        scaler.transform(X.iloc[rows]), fitter.data.y[rows]
    )
    found = fitter.fold(Candidate("logistic", resampler="smote"), 0).train.X
    assert found == pytest.approx(scaler.inverse_transform(expected), abs=1e-4)


def test_neighbour_counts_shrink_to_a_tiny_class_in_all_categorical_data():
    X = patients(200)[0][["stage", "smoker"]]
    fitter = fitter_for(X, np.arange(200) < 5)
    assert np.bincount(fitter.fold(Candidate("logistic", resampler="smote"), 0).train.y)[1] == 156


def test_a_fold_that_a_resampler_leaves_alone_is_not_called_resampled():
    y = np.arange(200) < 30
    fitter = fitter_for(np.random.default_rng(0).normal(size=(200, 2)) + 50 * y[:, None], y)
    with pytest.raises(Unworkable, match="unchanged"):
        fitter.fold(Candidate("logistic", resampler="tomek_links"), 0)


@pytest.mark.parametrize("resampler", ["none", "random_under", "smote"])
def test_the_training_cost_ratio_is_the_total_tilt(resampler):
    fitter = fitter_for(*patients(500))
    candidate = Candidate("logistic", {}, resampler, {"balance": 0.5}, "weighted", 7.0)
    train = fitter.fold(candidate, 0).train
    before = np.bincount(fitter.data.y[fitter.data.folds.splits[0][0]])
    tilts = np.bincount(train.y, train.weights) / before
    assert tilts[1] / tilts[0] == pytest.approx(7)


def test_screening_keeps_the_informative_features_and_metacost_moves_labels_to_the_dear_class():
    X, y = graded(800)
    fitter = fitter_for(X, y != "well")
    assert fitter.fit(Candidate("logistic", screen=2), [0])[0].features.tolist() == [0, 1]
    relabelled, original = (
        fitter.fold(Candidate("logistic", metacost=m), 0) for m in (True, False)
    )
    assert relabelled.train.y.mean() > original.train.y.mean() + 0.1


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_classifier_gets_imputed_terms_unless_it_declares_that_it_takes_gaps(binary, name):
    fold, asked = binary.fold(Candidate(name), 0), []
    spied = replace(fold, encoder=lambda scaling: asked.append(scaling) or fold.encoder(scaling))
    entry, few = CLASSIFIERS[name], {"n_estimators": 2}
    parameters = few if "n_estimators" in entry.parameters() else {}
    (predictor,) = entry.fit([spied], Settings(parameters, 0))
    assert entry.accepts_missing == (not asked)
    sees_codes = entry.accepts_missing and len(predictor.view.sources) == len(fold.levels)
    assert entry.accepts_categories == sees_codes


def test_focus_finds_features_that_act_only_together_and_helps_among_noise():
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 30))
    y = 2.5 * X[:, 7] * X[:, 19] + X[:, 3] + random.logistic(size=1500) > 1.5
    fitter = fitter_for(X, y)
    held = fitter.data.folds.splits[0][1]
    parameters = {"solver": "lbfgs", "width": 16, "alpha": 5.0, "max_iter": 50}
    aurocs = [
        roc_auc_score(y[held], fitter.validation_logits(fitter.fit(candidate, [0])[0], 0))
        for candidate in (Candidate("mlp", parameters, focus=focus) for focus in (0, 1))
    ]
    assert aurocs[1] > aurocs[0] + 0.02
    found = relevance(Rows(X, y.astype(int), np.ones(1500)), 0)
    assert set(np.argsort(-found)[:3]) == {3, 7, 19}


def test_focus_learns_from_training_rows_only():
    X, y = graded(400)
    splits = list(KFold(4).split(X))
    changed = y.copy()
    changed[splits[0][1]] = changed[splits[0][1]].to_numpy()[::-1]
    first, second = (
        fitter_for(X, labels != "well", cv=splits).fold(Candidate("mlp", focus=1), 0).emphasis
        for labels in (y, changed)
    )
    assert first.tolist() == second.tolist() and first.min() < 0.5


def test_a_forest_that_is_out_of_time_grows_the_same_few_trees_in_every_fold(binary):
    forests = binary.fit(Candidate("extra_trees", {"n_estimators": 500}), [0, 1, None], deadline=0)
    assert [len(forest.trees.starts) - 1 for forest in forests] == [5, 5, 5]
