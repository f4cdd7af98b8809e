"""Do reported figures hold? Search simulated tasks, and compare each report with the truth.

python benchmarks/honesty.py --short 200 --long 20
python benchmarks/honesty.py --real spoilt forward dates --data CLEAN_FOLDER RAW_FOLDER
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from messy import PARTS
from scipy.special import logit
from scipy.stats import binom
from simulation import SHAPES, simulate
from sklearn.linear_model import LogisticRegression

import costopt

NEW_ROWS = 40_000
FLOOR = 0.9
SPACES = {
    "smote": {"resamplers": ["smote"], "classifiers": ["lightgbm", "spline_logistic", "logistic"]},
    "focal": {"losses": ["focal"]},
}


def draw_task(seed, most_rows):
    random = np.random.default_rng(seed)
    while True:
        rows = int(np.exp(random.uniform(np.log(300), np.log(most_rows))))
        rate = np.exp(random.uniform(np.log(0.02), np.log(0.3)))
        shape, strength = SHAPES[seed % len(SHAPES)], random.uniform(0.8, 2.2)
        X, y, truth = simulate(shape, rows + NEW_ROWS, rate, seed, strength)
        if y[:rows].sum() >= 30:
            return (
                X[:rows],
                y[:rows],
                X[rows:],
                truth[:rows],
                truth[rows:],
                random.choice([1 / 3, 1, 3]),
            )


def true_figures(flags, truth, miss):
    cost = np.where(flags, 1 - truth, miss * truth).mean()
    return {
        "sensitivity": np.average(flags, weights=truth),
        "specificity": np.average(~flags, weights=1 - truth),
        "expected_cost": cost,
        "relative_cost": cost / min(1 - truth.mean(), miss * truth.mean()),
    }


def floor_figures(result, p, truth, events):
    """Compare with the rule that an exact binomial bound would give on this model's own scores."""
    try:
        reached = true_figures(p >= result.select(min_sensitivity=FLOOR).threshold, truth, 1)
    except costopt.CostoptError:
        return {}
    misses = binom.ppf(0.05, events, 1 - FLOOR)
    order = np.argsort(p)
    missed = np.cumsum(truth[order]) / truth.sum()
    drawn = np.random.default_rng(0).beta(max(misses, 1), events + 1 - max(misses, 1), 2000)
    specificities = np.cumsum(1 - truth[order]) / (1 - truth).sum()
    return {
        "floor reached": reached["sensitivity"] >= FLOOR,
        "specificity over bound's": reached["specificity"]
        - np.interp(drawn, missed, specificities).mean(),
    }


def slope(p, y, weights=None):
    return LogisticRegression(C=1e6).fit(logit(p)[:, None], y, weights).coef_[0, 0]


def one_search(job):
    group, seed, trials, most_rows = job
    X, y, new, own_truth, truth, factor = draw_task(seed, most_rows)
    if group == "shuffled":
        y, truth = np.random.default_rng(seed).permutation(y), np.full(len(truth), y.mean())
    miss = factor * (1 - y.mean()) / y.mean()
    result = costopt.search(
        X,
        y,
        costopt.Costs(fn=miss, fp=1),
        space=costopt.Space("default", **SPACES.get(group, {})),
        n_trials=trials,
        n_jobs=1,
        random_state=seed,
        verbose=False,
    )
    reported, p = result.best.performance, result.best.predict_proba(new)[:, 1]
    record = {"group": f"{group}, {trials} trials", "rows": len(y), "events": y.sum()}
    if group == "shuffled":
        claimed = reported["low"]["savings"] > 0
        return record | {"reported auroc": reported["estimate"]["auroc"], "saving claimed": claimed}
    true = true_figures(p >= result.best.threshold, truth, miss)
    record["optimism"] = true["relative_cost"] - reported["estimate"]["relative_cost"]
    # The Bayes rule is not fitted, so its own gap is pure sampling luck, which the search shares.
    on_new, on_own = (
        true_figures(chances * miss > 1 - chances, outcomes, miss)["relative_cost"]
        for chances, outcomes in ((truth, truth), (own_truth, y))
    )
    record["optimism less luck"] = record["optimism"] - (on_new - on_own)
    for name in ("expected_cost", "sensitivity", "specificity"):
        record[f"covers {name}"] = reported["low"][name] <= true[name] <= reported["high"][name]
    record["calibration slope"] = slope(
        np.tile(p, 2), np.repeat([1, 0], len(p)), np.r_[truth, 1 - truth]
    )
    # By luck, even the true probabilities look too extreme or too mild on the training rows.
    record["slope less luck"] = record["calibration slope"] * slope(own_truth, y)
    return record | floor_figures(result, p, truth, y.sum())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", type=int, default=200, help="searches of 10 to 30 trials")
    parser.add_argument("--long", type=int, default=20, help="searches of 300 trials")
    parser.add_argument("--extra", type=int, default=40, help="each with SMOTE, focal and shuffled")
    parser.add_argument("--most-rows", type=int, default=10_000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--save", help="a CSV file for each search's record")
    parser.add_argument("--real", nargs="+", choices=PARTS, help="check real tables instead")
    parser.add_argument("--data", nargs="+", type=Path, help="their folders")
    args = parser.parse_args()
    if args.real:
        for name in args.real:
            PARTS[name](args.data)
        return
    plan = [("default", 300)] * args.long
    plan += [("default", (10, 20, 30)[n // 6 % 3]) for n in range(args.short)]
    plan += [(group, 10) for group in (*SPACES, "shuffled") for _ in range(args.extra)]
    plan += [("shuffled", 30)] * (args.extra // 2)
    jobs = [(g, seed, t, args.most_rows) for seed, (g, t) in enumerate(plan, args.first_seed)]
    start = time.monotonic()
    with ProcessPoolExecutor() as pool:
        records = pd.DataFrame(pool.map(one_search, jobs)).set_index("group").astype(float)
    if args.save:
        records.to_csv(args.save)
    grouped = records.groupby("group")
    table = grouped.mean().assign(searches=grouped.size())
    table = table.join(grouped.sem().filter(regex="optimism|slope").add_suffix(", std error"))
    print(table.T.round(3).to_string(na_rep=""))
    print(f"{time.monotonic() - start:.0f} s")


if __name__ == "__main__":
    main()
