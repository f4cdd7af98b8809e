"""Search scikit-learn's copy of the Wisconsin diagnostic data (Street, Wolberg and Mangasarian)."""

from sklearn.datasets import load_breast_cancer

import costopt

data = load_breast_cancer(as_frame=True)
# scikit-learn codes malignant as 0, so use the names and say which is the event.
diagnosis = data.target_names[data.target]

result = costopt.search(
    data.data, diagnosis, costopt.Costs(fn=10, fp=1), positive="malignant", time_budget=5
)
print(result)
result.best.save("model.costopt")
result.report("report.html")
print("Wrote model.costopt and report.html")
