"""Check `compare` on real data: its rows without resampling, and every resampler on noise.

    python benchmarks/paper.py RAW_DATA_FOLDER

The expected means are those of a published comparison of resamplers on five cancer datasets.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import costopt

CLASSIFIERS = [
    *("xgboost", "random_forest", "balanced_random_forest", "easy_ensemble", "rus_boost"),
    *("balanced_bagging", "logistic", "svc", "mlp", "dnn"),
]
# File, target, event, published mean of accuracy, weighted F1 and AUROC.
SETS = [
    ("wisconsin_original.data", 10, 4, 97.20),
    ("cancer_prediction.csv", "Diagnosis", 1, 91.03),
    ("lung_cancer_survey.csv", "LUNG_CANCER", "YES", 89.13),
    ("seer_breast_cancer.csv", "Status", "Dead", 84.61),
    ("thyroid_recurrence.csv", "Recurred", "Yes", 94.69),
]

if __name__ == "__main__":
    for name, target, event, published in SETS:
        headless = {"header": None, "index_col": 0, "na_values": "?"} if target == 10 else {}
        X = pd.read_csv(Path(sys.argv[1]) / name, **headless)
        y = (X.pop(target) == event).to_numpy()
        options = {"cost_matrix": costopt.Costs(fn=5, fp=1), "verbose": False}
        table = costopt.compare(X, y, resamplers=["none"], classifiers=CLASSIFIERS, **options).table
        means = 100 * table.set_index("classifier")["mean"]
        print(
            f"{name}: {means.mean():.2f}, published {published}; "
            f"worst {means.idxmin()} {means.min():.1f}, "
            f"the rest {means.drop(means.idxmin()).mean():.2f}"
        )
    shuffles = (np.random.default_rng(seed).permutation(y) for seed in range(10))
    tables = [
        costopt.compare(X, noise, classifiers=["lightgbm"], **options).table for noise in shuffles
    ]
    aurocs = pd.concat(tables).groupby("resampler")["auroc"].mean()
    print(f"Shuffled labels: AUROC from {aurocs.min():.3f} to {aurocs.max():.3f} by resampler")
