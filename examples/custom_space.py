"""Search a space from a TOML file, with a classifier and a sampler of your own added."""

from pathlib import Path

from imblearn.under_sampling import AllKNN
from sklearn.datasets import make_classification
from sklearn.neighbors import KNeighborsClassifier

import costopt

X, y = make_classification(1000, n_informative=5, weights=[0.9], random_state=0)

space = (
    costopt.Space(Path(__file__).with_suffix(".toml"))
    .with_classifier("knn", KNeighborsClassifier(), n_neighbors={"low": 5, "high": 60, "log": True})
    .with_resampler("all_knn", AllKNN())
)
result = costopt.search(X, y, costopt.Costs(fn=10, fp=1), space=space, n_trials=16)
print(result.trials[["resampler", "classifier", "loss", "objective"]])
print(result.best.recipe[["weight", "resampler", "classifier"]])
