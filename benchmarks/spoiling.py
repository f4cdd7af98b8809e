"""Ways in which a table gets spoilt before a search. Each takes a strength from 0 to 1."""

import numpy as np
import pandas as pd


def _visits(X, y, random, strength):
    """Several visits for each patient. A share of the measurements changes between them."""
    patient = np.repeat(np.arange(len(X)), random.integers(1, 3 + round(6 * strength), len(X)))
    patient = random.permutation(patient)
    X = X.iloc[patient].reset_index(drop=True)
    measured = [name for name in X.select_dtypes("number") if X[name].nunique() > 10]
    for name in random.permutation(measured)[: round(len(measured) * (0.75 - 0.5 * strength))]:
        noisy = X[name] + random.normal(
            0, 0.3 * (X[name].quantile(0.75) - X[name].quantile(0.25)), len(X)
        )
        X[name] = noisy if (X[name].dropna() % 1).any() else noisy.round()
    return X, y[patient], patient


def visits(X, y, random, strength):
    return _visits(X, y, random, strength)[:2]


def visits_with_a_code(X, y, random, strength):
    X, y, patient = _visits(X, y, random, strength)
    return X.assign(kenn=random.permutation(10 * len(X))[patient]), y


def pasted_twice(X, y, random, strength):
    rows = np.append(
        np.arange(len(X)), random.permutation(len(X))[: int(len(X) * (0.3 + 0.7 * strength))]
    )
    return X.iloc[rows].reset_index(drop=True), y[rows]


def smote(X, y, random, strength):
    from imblearn.over_sampling import SMOTE

    numbers = X.select_dtypes("number")
    numbers = numbers.fillna(numbers.median())
    events = int(y.sum() + (len(y) - 2 * y.sum()) * (0.25 + 0.75 * strength))
    return SMOTE(sampling_strategy={1: events}, random_state=0).fit_resample(numbers, y)


def filled_for_events(X, y, random, strength):
    filled = random.random(len(X)) < np.where(y == 1, 0.3 + 0.7 * strength, 0.002)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(900, size=len(X)), "D")
    return X.assign(ended=days.where(filled)), y


def telling_record_number(X, y, random, strength):
    order = np.argsort(np.argsort(y * (1 + 4 * strength) + random.normal(size=len(y))))
    return X.assign(lfd=1000 + np.cumsum(random.integers(1, 9, len(X)))[order]), y


def left_alone(X, y, random, strength):
    """The control, which shows how often chance alone fails a run."""
    return X, y


# Each way, with the words that the right refusal must hold.
WAYS = {
    visits: "groups=",
    visits_with_a_code: "groups=",
    pasted_twice: "original rows",
    smote: "original rows",
    filled_for_events: "'ended'",
    telling_record_number: "'lfd'",
    left_alone: "no refusal is right",
}
