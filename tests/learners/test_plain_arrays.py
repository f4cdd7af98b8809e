"""What is stored as plain arrays predicts as the library's own object does."""

import numpy as np
import pytest
from imblearn import ensemble
from sklearn.datasets import make_classification
from sklearn.svm import SVC

from costopt.decisions.rule import logits_of
from costopt.learners.base import against_first
from costopt.learners.committees import Committees
from costopt.learners.kernels import KernelMachine
from costopt.learners.trees import Trees


@pytest.fixture(params=[2, 3, 4])
def task(request):
    X, y = make_classification(400, 8, n_informative=5, n_classes=request.param, random_state=0)
    return X[:300], y[:300], X[300:]


@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.BalancedRandomForestClassifier(5),
        ensemble.BalancedBaggingClassifier(max_features=0.5, bootstrap_features=True),
        ensemble.EasyEnsembleClassifier(2),
        ensemble.RUSBoostClassifier(n_estimators=9, learning_rate=0.3),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_balancing_ensembles(task, estimator):
    X, y, new = task
    estimator.set_params(random_state=0).fit(X, y)
    found = Committees.of(estimator, None, 0.01).forward(new)
    assert found == pytest.approx(logits_of(estimator.predict_proba(new), 0.01))


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
def test_support_vector_machines(task, kernel):
    X, y, new = task
    svc = SVC(kernel=kernel, gamma=0.05, degree=2, coef0=0.3).fit(X, y)
    found = KernelMachine.of(svc, None, 0.05, svc.n_support_).forward(new)
    assert found == pytest.approx(against_first(svc.decision_function(new).reshape(len(new), -1)))


@pytest.mark.parametrize("children", [[0, 2], [1, 3], [1, -1]])
def test_a_tree_that_points_outside_itself_is_refused(children):
    nodes = (
        np.array([children, [-1, -1], [-1, -1]]),
        np.zeros(3, int),
        np.zeros(3),
        np.zeros(3, bool),
    )
    with pytest.raises(ValueError, match="outside itself"):
        Trees(np.array([0, 3]), *nodes, np.ones((3, 2)), 1).leaves(np.zeros((1, 1)))
