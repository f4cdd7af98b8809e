"""The splits and costs that every contender is given."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from simulation import simulate
from sklearn.model_selection import StratifiedKFold, train_test_split

SUITES = tomllib.loads(Path(__file__).with_name("suites.toml").read_text())
TEST_ROWS = 12000
RATIO_FACTORS = (1 / 3, 1, 3)
CELLS = ("tn", "fp", "fn", "tp")


@dataclass
class Part:
    X: pd.DataFrame
    y: np.ndarray
    row_costs: pd.DataFrame
    truth: np.ndarray | None
    time_column: str | None


def load_split(folder, suite, name, split):
    """Return the training and test part. Splits from 3 on are fresh ones, for confirming."""
    settings, truth = SUITES[suite], None
    train_rows, test_rows = settings["train_rows"], settings.get("test_rows", TEST_ROWS)
    time_column = settings.get("time_columns", {}).get(name)
    if suite == "simulated":
        table, y, truth = simulate(name, train_rows + TEST_ROWS, seed=split)
    else:
        table = pd.read_parquet(Path(folder) / f"{name}.parquet")
        y = table.pop("y").to_numpy().astype(int)
    costs = table[[column for column in table if column.startswith("cost_")]]
    table = table.drop(columns=costs.columns)
    if not settings.get("raw"):
        text = [column for column in table if not pd.api.types.is_numeric_dtype(table[column])]
        table = table.astype(dict.fromkeys(text, "category"))
        # Some peers refuse punctuation in column names.
        table.columns = [f"c{j}" for j in range(table.shape[1])]
    if time_column:
        parts = past_and_future(table[time_column], train_rows, test_rows, split)
    elif len(y) <= 1.5 * train_rows:
        folds = StratifiedKFold(3, shuffle=True, random_state=split // 3).split(table, y)
        parts = list(folds)[split % 3]
    else:
        parts = train_test_split(
            np.arange(len(y)),
            train_size=train_rows,
            test_size=min(test_rows, len(y) - train_rows),
            stratify=y,
            random_state=split,
        )
    return [
        Part(
            table.iloc[rows].reset_index(drop=True),
            y[rows],
            costs.iloc[rows].reset_index(drop=True),
            None if truth is None else truth[rows],
            time_column,
        )
        for rows in parts
    ]


def past_and_future(times, train_rows, test_rows, seed):
    """Return a sample of the first two thirds of the rows in time, and one of the rest."""
    random, is_past = np.random.default_rng(seed), times <= times.quantile(2 / 3)
    return [
        np.sort(random.permutation(np.flatnonzero(side))[:most])
        for side, most in ((is_past, train_rows), (~is_past, test_rows))
    ]


def cost_tables(train, part):
    """Return the cost settings to average over, each as [row, actual, predicted]."""
    counts = np.bincount(train.y)
    if part.row_costs.shape[1]:
        cells = part.row_costs.reindex(columns=[f"cost_{cell}" for cell in CELLS], fill_value=0)
        return [cells.to_numpy(float).reshape(-1, 2, 2)]
    if len(counts) > 2:
        # Labels run from mild to severe: each step too low costs 10, each step too high 1.
        steps = np.subtract.outer(np.arange(len(counts)), np.arange(len(counts)))
        matrices = [np.where(steps > 0, 10.0 * steps, -1.0 * steps)]
    else:
        ratio = counts[0] / counts[1]
        matrices = [np.array([[0, 1], [ratio * factor, 0]]) for factor in RATIO_FACTORS]
    return [np.broadcast_to(matrix, (len(part.y), *matrix.shape)) for matrix in matrices]


def break_even(probabilities, costs):
    return np.einsum("na,nap->np", probabilities, costs).argmin(axis=1)


def relative_cost(y, decisions, costs):
    """Return the cost of the decisions over that of the cheapest constant decision."""
    by_decision = costs[np.arange(len(y)), y]
    return by_decision[np.arange(len(y)), decisions].mean() / by_decision.mean(axis=0).min()
