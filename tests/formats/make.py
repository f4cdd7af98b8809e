"""Write the sample files of the current format version, from synthetic data.

Run this once when FORMAT_VERSION rises. Never rewrite the folder of a released version.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import costopt
from costopt.storage.kinds import KINDS
from costopt.storage.migrations import FORMAT_VERSION


def with_every_member(result, model):
    """A blend drops light members, so put every kept trial into the model by hand."""
    pool, chain = result._pool, model._chain
    members = replace(
        chain.members,
        predictors=[kept.predictor for kept in pool],
        recipe=[{"trial": kept.number, "weight": 1 / len(pool)} | kept.recipe for kept in pool],
    )
    calibration = replace(chain.calibration, slopes=np.full(len(pool), 1 / len(pool)))
    return costopt.Model(replace(chain, members=members, calibration=calibration), model._figures)


def write_others(folder):
    """Write a model of every view under actions, and one of a score. Return what they answer."""
    (X, y), rows = orders(400), orders(20, seed=1)[0]
    actions = {
        False: {"pay": 0, "ask": 1, "refuse": 6},
        True: {"pay": "price", "ask": 3, "refuse": 0},
    }
    portfolio = [{"classifier": "lightgbm", "view": view} for view in ("levels", "arithmetic")]
    portfolio.append({"classifier": "logistic", "view": "words"})
    small = {"lightgbm": {"n_estimators": 5}}
    space = costopt.Space("fast", portfolio=portfolio, classifier=small, sampler="random")
    result = quick_search(X, y, actions, space=space, n_trials=14, cv=2)
    assert set(result.trials["view"]) >= {"levels", "arithmetic", "words"}
    models = {
        "views": with_every_member(result, result.best),
        "score": costopt.from_scores(X["price"], y, costopt.Costs(fn=4, fp=1)).best,
    }
    rows.to_csv(folder / "orders.csv", index=False)
    for name, model in models.items():
        model.save(folder / f"{name}.costopt")
    return {
        name: [model.predict_proba(rows)[:, 1].tolist(), model.predict(rows).tolist()]
        for name, model in models.items()
    }


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from helpers import orders, patients, quick_search, sample_search

    folder = Path(__file__).with_name(f"v{FORMAT_VERSION}")
    folder.mkdir()
    result = sample_search(folder / "run", n_trials=15)

    ranged = costopt.Costs(fn=costopt.Between(4, 9), fp=1)
    model = with_every_member(result, result.select(cost_matrix=ranged))
    model.save(folder / "model.costopt")
    rows = patients(20, seed=1)[0]
    rows.to_csv(folder / "rows.csv", index=False)
    expected = {
        "classifiers": sorted(model.recipe["classifier"]),
        "trials": len(result.trials),
        "model": model.predict_proba(rows)[:, 1].tolist(),
        "run": result.select(trial=0).predict_proba(rows)[:, 1].tolist(),
        "others": write_others(folder),
        "kinds": {name: " ".join(kind.keys) for name, kind in KINDS.items()},
    }
    (folder / "expected.json").write_text(json.dumps(expected, indent=1))
    for derived in ("report.html", "driver.lock"):
        (folder / "run" / derived).unlink(missing_ok=True)
