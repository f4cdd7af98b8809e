import numpy as np
import pandas as pd
import pytest

import costopt


def payments(seed, rows=200):
    random = np.random.default_rng(seed)
    hours = pd.to_timedelta(random.integers(300, size=rows), "h")
    amounts = np.where(random.random(rows) < 0.1, np.nan, random.lognormal(3, 1, rows))
    return pd.DataFrame(
        {
            "card": random.choice(list("abcdefgh"), rows),
            "at": pd.Timestamp("2024-03-01") + hours,
            "amount": amounts,
        },
        random.permutation(rows),
    )


def with_history(log, **changes):
    arguments = {"groups": "card", "timestamps": "at", "window": "31h", "amounts": ["amount"]}
    return costopt.add_history(log, **arguments | changes)


@pytest.mark.parametrize("seed", range(3))
def test_history_equals_a_loop_over_rows(seed):
    log, expected = payments(seed), []
    for card, at, amount in log.itertuples(index=False):
        recent = (log["at"] < at) & (log["at"] >= at - pd.Timedelta("31h"))
        past = log[recent & (log["card"] == card)]
        since = (at - past["at"].max()) / pd.Timedelta("1D") if len(past) else np.nan
        expected.append([len(past), since, past["amount"].mean(), amount / past["amount"].mean()])
    found = with_history(log)
    pd.testing.assert_frame_equal(found.iloc[:, :3], log)
    np.testing.assert_allclose(found.iloc[:, 3:], expected, 1e-6)


def test_later_rows_and_cells_as_text_change_nothing():
    log = payments(0)
    early = log["at"] < log["at"].median()
    as_text = with_history(log[early].astype("str"))
    pd.testing.assert_frame_equal(as_text.iloc[:, 3:], with_history(log)[early].iloc[:, 3:])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"window": 30}, "window is 30, but the timestamps are dates"),
        ({"window": "0d"}, "above zero"),
        ({"timestamps": None}, "needs rows, groups=, timestamps="),
        ({"amounts": ["card"]}, "not a number"),
        ({"amounts": ["amuont"]}, "no column 'amuont' for amounts"),
    ],
)
def test_bad_arguments_are_named(changes, message):
    with pytest.raises(costopt.CostoptError, match=message):
        with_history(payments(0), **changes)


def test_no_column_is_overwritten():
    with pytest.raises(costopt.CostoptError, match="already has the columns 'recent_rows'"):
        with_history(with_history(payments(0)))


def test_an_endless_window_holds_the_whole_past():
    log = {"card": [1, 1, 1], "at": [3, 1, 2], "amount": [9, 1, 5]}
    found = with_history(log, window=np.inf)
    assert found["recent_rows"].tolist() == [2, 0, 1]
    np.testing.assert_array_equal(found["amount_usual"], [3, np.nan, 1])


def test_a_refund_cancels_its_payment_whatever_came_before():
    random = np.random.default_rng(0)
    old, paid = random.uniform(1, [[5000], [50]], (2, 200)).round(2)
    amounts = np.column_stack([old, paid, -paid, paid]).ravel()
    log = {"card": np.arange(200).repeat(4), "at": [0, 10, 11, 12] * 200, "amount": amounts}
    last = with_history(log, window=5)[3::4]
    assert (last["amount_usual"] == 0).all() and last["amount_over_usual"].isna().all()
