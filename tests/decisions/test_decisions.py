"""The decision rule, sweeps, fronts and limits, against brute force."""

import itertools

import numpy as np
import pytest
from helpers import calibrated_scores
from scipy.stats import binom

from costopt.decisions.capacity import decide_within
from costopt.decisions.costs import Between, CostTable
from costopt.decisions.front import build_front
from costopt.decisions.limits import cut_within
from costopt.decisions.rule import Choices
from costopt.decisions.sweep import Sweep
from costopt.errors import InputError

TABLE = CostTable([[0.0, 1.0], [6.0, 0.0]])


@pytest.mark.parametrize("seed", range(40))
def test_decisions_are_the_brute_force_minimum(seed):
    random = np.random.default_rng(seed)
    classes, rows = random.integers(2, 6), 200
    probabilities = random.dirichlet(np.ones(classes) * 0.5, rows)
    # Benefits, free errors, and rows where an error is cheaper than the right answer.
    costs = random.normal(0, 3, (rows if seed % 2 else 1, classes, classes)).round()

    decided = Choices.weigh(probabilities, costs, random.integers(1, classes)).decide(0.0)

    for row, decision in enumerate(decided):
        expected = probabilities[row] @ costs[row % len(costs)]
        assert expected[decision] == pytest.approx(expected.min())


@pytest.mark.parametrize("seed", range(10))
def test_no_threshold_is_cheaper_than_the_swept_one(seed):
    scored = calibrated_scores(150, seed, weighted=True, ties=seed % 2)
    sweep = Sweep(scored, TABLE.resolve())

    def cost(flags):
        return np.average(np.where(scored.y == 1, 6 * ~flags, flags), weights=scored.weights)

    cheapest = min(cost(scored.logits[:, 0] >= t) for t in [*scored.logits[:, 0], np.inf])
    cut = sweep.cheapest_cut()
    assert cost(sweep.choices.decide(cut) == 1) == pytest.approx(cheapest)
    assert sweep.figures(np.array([cut]))["expected_cost"][0] == pytest.approx(cheapest)


@pytest.mark.parametrize("seed", range(8))
def test_front_rows_are_true_and_undominated(seed):
    scored = calibrated_scores(250, seed, ties=seed % 4 == 0)
    miss = np.random.default_rng(seed).lognormal(1.5, 1, 250) if seed % 2 else np.full(250, 6.0)
    table = CostTable([[0.0, 1.0], [miss, 0.0]]) if seed % 2 else TABLE
    front = build_front(Sweep(scored, table.resolve(lambda values, role: values)), table)

    p, event = scored.event_probability, scored.y == 1
    for row in front.itertuples():
        flags = p * miss * row.cost_multiplier >= 1 - p
        assert row.sensitivity == pytest.approx(flags[event].mean())
        assert row.specificity == pytest.approx(1 - flags[~event].mean())
        assert row.expected_cost == pytest.approx(np.where(event, miss * ~flags, flags).mean())
    losses = front[["sensitivity", "specificity", "expected_cost"]].to_numpy() * [-1, -1, 1]
    assert not any((a <= b).all() for a, b in itertools.permutations(losses, 2))
    assert front.loc[front["recommended"], "cost_multiplier"].tolist() == [1]


def test_each_point_is_the_cheapest_within_its_range_of_cost_ratios():
    scored = calibrated_scores(300, 1)
    front = build_front(Sweep(scored, TABLE.resolve()), TABLE)
    p = scored.event_probability
    flags = p >= front["threshold"].to_numpy()[:, None]
    for row in front.iloc[1:-1].itertuples():
        ratio = np.sqrt(row.cost_ratio_low * row.cost_ratio_high)
        assert np.where(flags, 1 - p, ratio * p).sum(axis=1).argmin() == row.Index


def test_uncertain_costs_recommend_the_least_worst_regret():
    scored, table = calibrated_scores(400, 2), CostTable([[0.0, 1.0], [Between(2.0, 20.0), 0.0]])
    front = build_front(Sweep(scored, table.resolve()), table)
    p = scored.event_probability

    def regret(threshold):
        return max(
            (np.where(p >= threshold, 1 - p, fn * p) - np.minimum(1 - p, fn * p)).mean()
            for fn in np.linspace(2, 20, 19)
        )

    chosen = front[front["recommended"]].iloc[0]
    assert chosen["max_regret"] == pytest.approx(regret(chosen["threshold"]))
    assert chosen["max_regret"] == pytest.approx(min(map(regret, p)))


def test_capacity_keeps_the_largest_savings_and_gives_ties_to_earlier_rows():
    p = np.array([0.5, 0.9, 0.5, 0.01, 0.5])
    choices = Choices.weigh(np.column_stack([1 - p, p]), TABLE.resolve(), 1)
    assert decide_within(choices, 0.0, 3, None).tolist() == [1, 1, 1, 0, 0]
    assert decide_within(choices, 0.0, 99, None).tolist() == [1, 1, 1, 0, 1]


@pytest.mark.parametrize("seed", range(5))
def test_a_sensitivity_floor_takes_the_binomial_order_statistic(seed):
    scored = calibrated_scores(400 + 200 * seed, seed)
    sweep = Sweep(scored, np.array([[[0.0, 1], [1, 0]]]))
    events = np.sort(sweep.choices.urgency[scored.y == 1])
    misses = max(k for k in range(len(events)) if binom.cdf(k, len(events), 0.1) <= 0.05)
    assert cut_within(sweep, [sweep], {"min_sensitivity": 0.9}, 0.95, 0.0) == pytest.approx(
        events[misses], abs=2e-5
    )


@pytest.mark.parametrize(
    ("name", "limit"), [("min_specificity", 0.9), ("min_ppv", 0.6), ("max_flag_rate", 0.15)]
)
def test_limits_hold_on_the_population_about_as_often_as_promised(name, limit):
    population = Sweep(calibrated_scores(200_000, 999), TABLE.resolve())
    sweeps = [Sweep(calibrated_scores(1500, seed), TABLE.resolve()) for seed in range(60)]
    cuts = np.array([cut_within(sweep, [sweep], {name: limit}, 0.95, 0.0) for sweep in sweeps])
    margins = (population.figures(cuts)[name[4:]] - limit) * (-1 if "max" in name else 1)
    assert (margins >= 0).mean() >= 0.88
    assert margins.mean() < 0.07


def test_too_few_events_for_a_floor_says_what_is_supported():
    sweep = Sweep(calibrated_scores(70, 0), TABLE.resolve())
    with pytest.raises(InputError, match=r"It supports min_sensitivity=0\.8.*at least 29"):
        cut_within(sweep, [sweep], {"min_sensitivity": 0.9}, 0.95, 0.0)
