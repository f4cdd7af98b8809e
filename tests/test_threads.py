import threading
import time

import numpy as np
import pandas as pd
import pytest

from costopt.columns import learning
from costopt.columns.table import Table
from costopt.threads import threaded_map


def test_results_and_errors_come_in_order_and_few_items_are_read_ahead():
    read = []

    def work(n):
        time.sleep(0.01 * (n % 3 == 0))
        if n >= 6:
            raise ValueError(n)
        return n

    found = threaded_map(work, (read.append(n) or n for n in range(100)), 3)
    assert [next(found) for _ in range(6)] == list(range(6))
    with pytest.raises(ValueError, match=r"^6$"):
        next(found)
    assert len(read) == 10


def test_columns_learnt_on_threads_are_the_same(monkeypatch):
    random = np.random.default_rng(0)
    cells = {f"x{n}": random.normal(size=300).round(n) for n in range(6)}
    cells |= {"site": random.choice(list("abc"), 300), "day": pd.date_range("2020", periods=300)}
    frame = pd.DataFrame(cells | {"same": 1}).astype("str")
    alone = learning.learn_columns(Table(frame))
    monkeypatch.setattr(learning, "_ROWS_FOR_THREADS", 0)
    monkeypatch.setattr(learning, "usable_threads", lambda: 4)
    columns, features, findings = learning.learn_columns(Table(frame))
    assert (columns, findings) == (alone[0], alone[2])
    np.testing.assert_array_equal(features.values, alone[1].values)


def test_a_map_inside_a_map_starts_no_threads():
    def stays(_):
        inner = threaded_map(lambda _: threading.get_ident(), range(4), 2)
        return set(inner) == {threading.get_ident()}

    assert all(threaded_map(stays, range(3), 2))
    assert not stays(None)
