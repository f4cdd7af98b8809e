"""Does resampling help? Compare pairs at threshold 0.5, and by cost at their own thresholds."""

from sklearn.datasets import make_classification

import costopt

X, y = make_classification(1500, n_informative=5, weights=[0.92], flip_y=0.02, random_state=0)

comparison = costopt.compare(
    X,
    y,
    costopt.Costs(fn=10, fp=1),
    resamplers=["none", "random_under", "smote", "smote_enn"],
    classifiers=["logistic", "svc", "lightgbm"],
)
print(comparison)
comparison.plot("relative_cost").savefig("comparison.png")
