"""Write the sample files of the current format version, from synthetic data.

Run this once when FORMAT_VERSION rises. Never rewrite the folder of a released version.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import costopt
from costopt.learners.composite import weighted_sum
from costopt.models.archive import FORMAT_VERSION

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from helpers import COSTS, patients

    folder = Path(__file__).with_name(f"v{FORMAT_VERSION}")
    folder.mkdir()
    few = {"n_estimators": 2}
    ensembles = (
        "random_forest",
        "extra_trees",
        "balanced_random_forest",
        "rus_boost",
        "balanced_bagging",
    )
    small = dict.fromkeys(ensembles, few) | {"mlp": {"width": 4}, "dnn": {"width": 4}}
    small |= {"lightgbm": {"n_estimators": 5}, "xgboost": {"n_estimators": 5}}
    small |= {"easy_ensemble": {"n_estimators": 1}}
    portfolio = [{"classifier": "lightgbm", "screen": 3, "parameters": {"boost_from": "spline"}}]
    space = costopt.Space(
        "full",
        resamplers=["none"],
        losses=["plain"],
        classifier=small,
        portfolio=portfolio,
        training={"screen": [0, 3]},
    )
    result = costopt.search(
        *patients(200), COSTS, space=space, n_trials=13, cv=2, n_jobs=1, run_dir=folder / "run"
    )

    # A blend drops light members, so put every learner into the model by hand.
    pool, model = (
        result._pool,
        result.select(cost_matrix=costopt.Costs(fn=costopt.Between(4, 9), fp=1)),
    )
    model._scorer = replace(
        model._scorer,
        predictor=weighted_sum([kept.predictor for kept in pool], [1 / len(pool)] * len(pool)),
        recipe=[{"trial": kept.number, "weight": 1 / len(pool)} | kept.recipe for kept in pool],
    )
    model.save(folder / "model.costopt")
    rows = patients(20, seed=1)[0]
    rows.to_csv(folder / "rows.csv", index=False)
    expected = {
        "classifiers": sorted(model.recipe["classifier"]),
        "trials": len(result.trials),
        "model": model.predict_proba(rows)[:, 1].tolist(),
        "run": result.select(trial=0).predict_proba(rows)[:, 1].tolist(),
    }
    (folder / "expected.json").write_text(json.dumps(expected, indent=1))
    for derived in ("report.html", "driver.lock"):
        (folder / "run" / derived).unlink(missing_ok=True)
