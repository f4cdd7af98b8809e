"""Bad input gets one clear error before any training."""

import numpy as np
import pandas as pd
import pytest
from helpers import COSTS, patients, quick_search
from sklearn.model_selection import KFold, LeaveOneOut

import costopt
from costopt import Costs
from costopt.workers.dispatch import Compute

X, Y = patients(400)
EVENT = (Y == "yes").to_numpy()
AMOUNT = np.linspace(1, 50, 400)
COPIES = np.concatenate([np.arange(400), *[np.flatnonzero(EVENT)] * 3])
CASES = {
    "one class only": {"y": np.zeros(400, int)},
    "Too few events": {"y": np.arange(400) < 1},
    r"label is missing in 1 rows \(row 7\)": {"y": Y.mask(Y.index == 7)},
    "lengths must match": {"y": Y[:-1]},
    "different pandas indexes": {"y": Y[::-1]},
    r"shape \(3, 3\)": {"cost_matrix": np.ones((3, 3))},
    "NaN or infinity in row 2": {"cost_matrix": [[0, 1], [np.nan, 0]]},
    "always right": {"cost_matrix": Costs(fn=5, fp=0)},
    "cheaper than the correct answer": {"cost_matrix": [[1, 0], [0, 1]]},
    r"do not say which is the event: 2 \(3": {"y": np.where(EVENT, 4, 2)},
    r"Costs\(fn=9, fp=1": {
        "y": np.where(EVENT, "a", "b"),
        "positive": "a",
        "cost_matrix": [[0, 1], [9, 0]],
    },
    "must name some": {"positive": "maybe"},
    "larger class": {"positive": "no", "cost_matrix": None},
    "row labels are 0, 1": {"cost_matrix": pd.DataFrame([[0, 1], [5, 0]])},
    "There are 3 labels": {"y": Y.mask(Y.index < 9, "N"), "positive": "yes"},
    "limit is 50": {"y": AMOUNT},
    "Did you mean 'stage'": {"drop": ["stag"]},
    "duplicate column names": {"X": X.set_axis(["age", *X.columns[:-1]], axis=1)},
    "infinite value.*row 3": {"X": X.assign(noise=X["noise"].mask(X.index == 3, np.inf))},
    "prevalence is 2": {"prevalence": 2},
    "time_budget is 'soon'": {"time_budget": "soon"},
    "n_trials is 0": {"n_trials": 0},
    "must not be negative": {"sample_weight": AMOUNT - 2},
    "cost fn' is missing.*row 0": {"cost_matrix": Costs(fn=np.r_[np.nan, AMOUNT[1:]], fp=1)},
    "'stage' has text that is not a number": {"cost_matrix": Costs(fn="stage", fp=1)},
    "the cost fn has 3": {"cost_matrix": Costs(fn=[1, 2, 3], fp=1)},
    "gives the label away": {"cost_matrix": Costs(fn=AMOUNT * EVENT, fp=1)},
    "looks oversampled": {"X": X.iloc[COPIES], "y": EVENT[COPIES]},
    "groups='patient_id'": {"X": X.assign(patient_id=np.arange(400) // 3 * 7)},
    "same groups": {"groups": np.arange(400) % 50, "cv": KFold(3)},
    "every fold needs each class": {"cv": LeaveOneOut()},
    "not earlier": {"timestamps": "seen", "cv": KFold(3)},
    "needs timestamps": {"gap": "3d"},
    "duration such as": {"timestamps": "seen", "gap": 30},
    "Did you mean 'fast'": {"space": "fats"},
    "No usable column": {"X": np.ones((400, 2))},
}


@pytest.mark.parametrize(("message", "change"), CASES.items(), ids=list(CASES))
def test_the_error_names_the_cause(monkeypatch, tmp_path, message, change):
    monkeypatch.delattr(Compute, "workers")
    arguments = {"X": X, "y": Y, "cost_matrix": COSTS, "run_dir": tmp_path / "run"} | change
    with pytest.raises(costopt.CostoptError, match=message) as raised:
        quick_search(**arguments)
    assert isinstance(raised.value, ValueError)
    assert not (tmp_path / "run").exists()
