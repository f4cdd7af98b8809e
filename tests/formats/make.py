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

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from helpers import patients, sample_search

    folder = Path(__file__).with_name(f"v{FORMAT_VERSION}")
    folder.mkdir()
    result = sample_search(folder / "run", n_trials=15)

    # A blend drops light members, so put every learner into the model by hand.
    pool, model = (
        result._pool,
        result.select(cost_matrix=costopt.Costs(fn=costopt.Between(4, 9), fp=1)),
    )
    chain, shares = model._chain, np.full(len(pool), 1 / len(pool))
    members = replace(
        chain.members,
        predictors=[kept.predictor for kept in pool],
        recipe=[{"trial": kept.number, "weight": 1 / len(pool)} | kept.recipe for kept in pool],
    )
    chain = replace(chain, members=members, calibration=replace(chain.calibration, slopes=shares))
    model = costopt.Model(chain, model._figures)
    model.save(folder / "model.costopt")
    rows = patients(20, seed=1)[0]
    rows.to_csv(folder / "rows.csv", index=False)
    expected = {
        "classifiers": sorted(model.recipe["classifier"]),
        "trials": len(result.trials),
        "model": model.predict_proba(rows)[:, 1].tolist(),
        "run": result.select(trial=0).predict_proba(rows)[:, 1].tolist(),
        "kinds": {name: " ".join(kind.keys) for name, kind in KINDS.items()},
    }
    (folder / "expected.json").write_text(json.dumps(expected, indent=1))
    for derived in ("report.html", "driver.lock"):
        (folder / "run" / derived).unlink(missing_ok=True)
