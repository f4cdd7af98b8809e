"""A booster's stopping round for a fold never uses that fold's labels."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import patients, prepare

import costopt
from costopt.learners.candidate import Candidate
from costopt.learners.fitting import Fitter
from costopt.learners.inputs import Dataset


@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("options", [{}, {"timestamps": "seen"}], ids=["random", "forward"])
def test_a_folds_validation_labels_do_not_move_its_model(name, options, monkeypatch):
    problem, matrix, _ = prepare(*patients(900), cv=3, **options)
    fitter, last = costopt.Space("full").fitter(Dataset.of(problem, matrix), 0), 2
    candidate = Candidate(name, {"n_estimators": 200, "patience": 200, "learning_rate": 0.02})

    def scores():
        return [p.logits(matrix.values) for p in fitter.fit(candidate, [0, 1, last, None])]

    def reversed_in_last(self, candidate, number, inputs, fold=Fitter.fold):
        found = fold(self, candidate, number, inputs)
        if number != last:
            return found
        return replace(found, held=lambda: replace(found.held(), y=1 - found.held().y))

    before = scores()
    monkeypatch.setattr(Fitter, "fold", reversed_in_last)
    after = scores()
    np.testing.assert_array_equal(before[last], after[last])
    # The change is no idle one: it moves the fit on all rows, which every fold may stop.
    assert not np.array_equal(before[-1], after[-1])
