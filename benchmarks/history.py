"""What `add_history` gains on the future of tables whose cards, patients or devices repeat.

python benchmarks/history.py DATA_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from protocol import Part, break_even, cost_tables, past_and_future, relative_cost

import costopt

# Each table's entity, time and amounts.
TABLES = {
    "handbook_card_fraud": ("CUSTOMER_ID", "TX_DATETIME", ["TX_AMOUNT"]),
    "medical_noshow": ("PatientId", "AppointmentDay", []),
    "ecommerce_fraud": ("device_id", "purchase_time", ["purchase_value"]),
}


def future_cost(X, y, roles):
    train, test = (
        Part(X.iloc[rows], y[rows], pd.DataFrame(), None, None)
        for rows in past_and_future(X[roles["timestamps"]], 40_000, 100_000, 0)
    )
    costs = cost_tables(train, test)
    result = costopt.search(
        train.X, train.y, costs[1][0], **roles, time_budget=15, n_jobs=1, verbose=False
    )
    chances = result.best.predict_proba(test.X)
    return np.mean([relative_cost(test.y, break_even(chances, c), c) for c in costs])


if __name__ == "__main__":
    for name, (entity, time, amounts) in TABLES.items():
        X = pd.read_parquet(Path(sys.argv[1]) / f"{name}.parquet")
        y, roles = X.pop("y").to_numpy(int), {"groups": entity, "timestamps": time}
        extended = costopt.add_history(X, **roles, window="30d", amounts=amounts)
        without, with_it = (future_cost(table, y, roles) for table in (X, extended))
        print(f"{name}: {without:.3f} without a history, {with_it:.3f} with", flush=True)
