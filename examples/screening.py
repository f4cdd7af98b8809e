"""Cancer screening that must catch 95% of tumours, checked on patients the search never saw."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import costopt

data = load_breast_cancer(as_frame=True)
diagnosis = data.target_names[data.target]
X, X_new, y, y_new = train_test_split(data.data, diagnosis, stratify=diagnosis, random_state=0)

result = costopt.search(X, y, costopt.Costs(fn=3, fp=1), positive="malignant", n_trials=12)
model = result.select(min_sensitivity=0.95)

shown = ["sensitivity", "specificity", "expected_cost"]
print(f"Threshold {model.threshold:.3f}, where costs alone would give {result.best.threshold:.3f}")
print("Promised:", model.performance.loc[shown].round(3), sep="\n")
print("On new patients:", model.evaluate(X_new, y_new).loc[shown].round(3), sep="\n")
print("What drives it:", model.explain(X_new).ranking.head().round(2), sep="\n")
