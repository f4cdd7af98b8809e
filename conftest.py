"""The names that the docstrings' examples assume, as docs/api.md lists them."""

import pytest


@pytest.fixture(scope="session")
def example_names():
    from helpers import COSTS, patients

    import costopt

    (X, y), (X_new, y_new) = patients(600), patients(300, seed=1)
    estimator = costopt.CostOptClassifier(COSTS, n_trials=2).fit(X, y)
    data = {"X": X, "y": y, "X_new": X_new, "y_new": y_new}
    made = {"estimator": estimator, "result": estimator.result_, "model": estimator.model_}
    return {"costopt": costopt} | data | made


@pytest.fixture(autouse=True)
def in_examples(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("doctest_namespace").update(
            request.getfixturevalue("example_names")
        )
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
