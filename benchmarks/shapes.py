"""The parts of speed.py that grow a table tenfold, and see whether the time grows more."""

from unittest.mock import patch

import numpy as np
import pandas as pd
from timing import SEARCH, command, padded, seconds

import costopt
from costopt.columns.learning import learn_columns
from costopt.columns.table import Table
from costopt.validation.cohort import Cohort
from costopt.validation.preparing import prepare
from costopt.validation.problem import DataOptions


def table_of(shape, size):
    """Return a table that is `size` times the usual in the way that `shape` names."""
    random = np.random.default_rng(0)
    rows = {"wide": 500, "classes": 3000}.get(shape, 3000 * size)
    X = pd.DataFrame(random.normal(size=(rows, 200 * size if shape == "wide" else 8)).round(3))
    X = X.add_prefix("x")
    risk = X["x0"] + X["x1"] + random.logistic(size=rows)
    if shape == "text":
        words = np.array(["".join(w) for w in random.choice(list("aeilmnorstu"), (5000, 6))])
        X["note"] = [" ".join(row) for row in words[random.zipf(1.3, (rows, 25)) % 5000]]
    elif shape == "levels":
        X["shop"] = [f"s{n}" for n in random.integers(rows // 5, size=rows)]
    elif shape == "dates":
        times = pd.Timestamp("2020") + pd.to_timedelta(random.integers(10**8, size=rows), "s")
        X["seen"] = times.strftime("%d/%m/%Y %H:%M")
    elif shape == "classes":
        return X, pd.qcut(risk.rank() ** 0.5, 3 * size, labels=False).to_numpy()
    return X, (risk > 2).to_numpy().astype(int)


def time_shape(folder, shape, size):
    X, y = table_of(shape, size)
    data, saved, found = folder / "data.csv", folder / "model.costopt", {}
    X.assign(y=y).to_csv(data, index=False)
    options = {"n_trials": 3, "n_jobs": 1, "positive": int(y.max())}
    estimator = costopt.CostOptClassifier(1 - np.eye(y.max() + 1), **options)
    found["fit"] = seconds(lambda: estimator.fit(X, y))
    result, model = estimator.result_, estimator.model_
    calls = {
        "save": lambda: model.save(saved),
        "select": lambda: result.select(max_flag_rate=0.2).performance,
        "predict": lambda: estimator.predict(X),
        "check": lambda: model.check(X),
        "evaluate": lambda: model.evaluate(X, y),
        "reasons": lambda: model.reasons(X),
        "recalibrate": lambda: model.recalibrate(X, y).performance,
        "report": lambda: result.report(folder / "report.html"),
        "costopt predict": command("-m", "costopt", "predict", saved, data),
    }
    return found | {name: seconds(call) for name, call in calls.items()}


def shapes(scratch):
    time_shape(scratch, "long", 1)
    names = ("long", "wide", "text", "levels", "dates", "classes")
    times = {(name, size): time_shape(scratch, name, size) for name in names for size in (1, 10)}
    print(pd.DataFrame(times).T.round(2).to_string())


def guards(scratch):
    """All that comes before the first trial, less the reading of the columns."""
    for rows in (3000, 10**4, 10**5, 10**6):
        X, y = padded(rows, 20, 0.1)
        with patch.object(Cohort, "of"):
            whole = seconds(lambda X=X, y=y: prepare(X, y, None, DataOptions()), 2)
        took = whole - seconds(lambda X=X: learn_columns(Table(X)), 2)
        search = seconds(lambda X=X, y=y: SEARCH(X, y)) if rows <= 10**4 else 60
        print(f"{rows:,} rows: {took:.2f} s, {took / search:.1%} of a search of {search:.0f} s")
