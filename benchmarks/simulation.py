"""Tasks whose true event probability is known for every row."""

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

SHAPES = ("linear", "additive", "interactions", "rules", "radial", "categorical")
COLUMNS = 12


def _signal(shape, x, rng):
    slopes = rng.normal(size=COLUMNS) * 0.75 ** np.arange(COLUMNS)
    if shape == "linear":
        return x @ slopes
    if shape == "additive":
        return np.sin(2 * x[:, 0]) + np.abs(x[:, 1]) + np.tanh(2 * x[:, 2]) + 0.5 * x[:, 3]
    if shape == "interactions":
        return x[:, 0] * x[:, 1] + x[:, 2] * (x[:, 3] > 0) + 0.7 * x[:, 4]
    if shape == "rules":
        first, second = (x[:, 0] > 0.5) & (x[:, 1] < 0), (x[:, 2] > 0) & (x[:, 3] > 0.3)
        return 2.0 * first + 1.5 * second + (x[:, 4] > 1)
    if shape == "radial":
        return -np.sqrt(((x[:, :4] - 0.5) ** 2).sum(axis=1))
    levels = _levels(x)
    effects = rng.normal(size=(COLUMNS, 4)) * 0.75 ** np.arange(COLUMNS)[:, None]
    return effects[np.arange(COLUMNS), levels].sum(axis=1)


def _levels(x):
    return np.digitize(x, [-0.8, 0, 0.6])


def simulate(shape, rows, event_rate=0.1, seed=0, strength=1.6):
    """Return features, labels and true probabilities. `strength` is the log-odds' deviation."""
    rng = np.random.default_rng([seed, SHAPES.index(shape)])
    x = 0.9 * rng.normal(size=(rows, COLUMNS)) + 0.44 * rng.normal(size=(rows, 1))
    signal = _signal(shape, x, rng)
    signal = strength * (signal - signal.mean()) / signal.std()
    offset = brentq(lambda shift: expit(signal + shift).mean() - event_rate, -30, 30)
    truth = expit(signal + offset)
    values = np.array(list("abcd"))[_levels(x)] if shape == "categorical" else x
    features = pd.DataFrame(values, columns=[f"x{j}" for j in range(COLUMNS)])
    return features, (rng.random(rows) < truth).astype(int), truth
