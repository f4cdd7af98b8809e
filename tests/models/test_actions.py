"""More actions than labels, and actions with only so many places."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from helpers import LINEAR, graded, patients, quick_search

import costopt
from costopt.decisions.capacity import decide_within
from costopt.decisions.rule import Choices

ACTIONS = pd.DataFrame({"approve": [0, 20], "review": [1, 3], "decline": [6, 0]}, ["no", "yes"])


def test_the_cheapest_action_is_taken_and_survives_saving(data, tmp_path):
    costs = ACTIONS.assign(sue=[50, 10])
    found = quick_search(*data, costs, space=LINEAR)
    found.best.save(tmp_path / "model.costopt")
    X, y = patients(500, seed=2)
    for model in (found.best, costopt.load(tmp_path / "model.costopt")):
        cheapest = costs.columns[(model.predict_proba(X) @ costs.to_numpy()).argmin(axis=1)]
        assert model.predict(X).tolist() == cheapest.tolist() and len(set(cheapest)) == 3
    paid = np.mean([costs.loc[pair] for pair in zip(y, cheapest, strict=True)])
    assert model.evaluate(X, y)["estimate"]["expected_cost"] == pytest.approx(paid)
    assert "'sue' is never the cheapest" in str(found)


def test_actions_with_costs_by_row(result, data):
    X = data[0].assign(amount=np.random.default_rng(0).lognormal(2, 1, len(data[0])))
    costs = ACTIONS.astype(object)
    costs.loc["yes", "approve"] = "amount"
    model = result.best.select(cost_matrix=costs)
    p = model.predict_proba(X)[:, 1]
    expected = np.array([p * X["amount"], 1 - p + 3 * p, 6 * (1 - p)])
    assert model.predict(X).tolist() == costs.columns[expected.argmin(axis=0)].tolist()


@pytest.mark.parametrize("seed", range(12))
def test_capacity_equals_brute_force(seed):
    random = np.random.default_rng(seed)
    p, periods = random.random(7), random.integers(2, size=7)
    costs = np.tile(ACTIONS.to_numpy(float), (7, 1, 1)) * random.uniform(0.5, 2, (7, 2, 3))
    places = {1: int(random.integers(3))} | ({2: int(random.integers(3))} if seed % 2 else {})
    chances = np.column_stack([1 - p, p])
    expected = np.einsum("na,nad->nd", chances, costs)

    def is_allowed(plan):
        return all(
            ((plan == d) & (periods == t)).sum() <= places[d] for d in places for t in (0, 1)
        )

    plans = filter(is_allowed, map(np.array, product(range(3), repeat=7)))
    best = min(expected[range(7), plan].sum() for plan in plans)
    plan = decide_within(Choices.weigh(chances, costs, 1), 0.0, places, periods)
    assert is_allowed(plan) and expected[range(7), plan].sum() == pytest.approx(best)


def test_each_period_has_its_own_places(result, data):
    X, y = data
    X = X.assign(day=np.arange(len(X)) % 3)
    flags = result.best.predict(X, capacity=5, per="day") == "yes"
    ranks = pd.Series(result.best.predict_proba(X)[:, 1]).groupby(X["day"]).rank(ascending=False)
    assert (flags == (ranks <= 5)).all()
    model = result.select(cost_matrix=ACTIONS)
    plan = pd.Series(model.predict(X, capacity={"review": 7}, per=X["day"]))
    assert (plan == "review").groupby(X["day"]).sum().tolist() == [7, 7, 7]
    figures = model.evaluate(X, y, capacity={"review": 7}, per="day")["estimate"]
    paid = np.mean([ACTIONS.loc[pair] for pair in zip(y, plan, strict=True)])
    assert figures["expected_cost"] == pytest.approx(paid)


@pytest.mark.parametrize(
    "arguments", [{"capacity": {"revue": 3}}, {"capacity": -1}, {"capacity": 3, "per": "week"}]
)
def test_a_bad_capacity_is_refused(result, data, arguments):
    with pytest.raises(costopt.CostoptError, match=r"capacity|week"):
        result.select(cost_matrix=ACTIONS).predict(data[0], **arguments)


def test_as_many_actions_as_classes_need_not_pair_off():
    X, y = graded(600)
    costs = pd.DataFrame(
        {"home": [0, 9, 30], "call": [1, 5, 20], "admit": [4, 2, 1]}, ["well", "mild", "severe"]
    )
    model = quick_search(X, y, costs, positive=["mild", "severe"], space=LINEAR).best
    expected = model.predict_proba(X) @ costs.loc[model.classes_].to_numpy()
    plan = costs.columns[expected.argmin(axis=1)]
    assert model.predict(X).tolist() == plan.tolist()
    paid = np.mean([costs.loc[pair] for pair in zip(y, plan, strict=True)])
    perfect, constant = costs.loc[y].min(axis=1).mean(), costs.loc[y].mean().min()
    assert model.evaluate(X, y)["estimate"]["relative_cost"] == pytest.approx(
        (paid - perfect) / (constant - perfect)
    )


def test_metacost_relabels_by_whether_any_action_flags(data):
    actions = {"no": {"pass": 0, "look": 1, "stop": 6}, "yes": {"pass": 9, "look": 2, "stop": 0}}
    space = costopt.Space("fast", classifiers=["lightgbm"], training={"metacost": True}, views=[])
    assert quick_search(*data, actions, space=space, n_trials=1).trials["objective"].count() == 1
