"""Check what follows a search, on simulations with a known truth and on two trials' tables.

python benchmarks/after.py scores differences monotone report
python benchmarks/after.py sites --data DATA
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import costopt

COSTS = costopt.Costs(fn=8, fp=1)
QUIET = {"n_jobs": 1, "verbose": False}
SITES = {"gusto_mortality": "regl", "ist_stroke_mortality": "COUNTRY"}


def draw(rows, seed):
    """Return three causes, the true risks and the labels."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 3)), columns=list("abc"))
    risks = expit(X["a"] + X["b"] + np.tanh(2 * X["c"]) / 2 - 3).to_numpy()
    return X, risks, random.random(rows) < risks


def true_cost(flags, risks):
    return np.where(flags, 1 - risks, 8 * risks).mean()


def scores(_):
    new, risks, _ = draw(200_000, 10**6)
    scales = {"log-odds": np.positive, "probability": lambda x: expit(x - 3), "points": np.round}
    for name, scale in scales.items():
        known, records = scale((new["a"] + new["b"]).to_numpy()), []
        best = min(true_cost(known >= cut, risks) for cut in scale(np.linspace(0, 2, 81)))
        for seed in range(60):
            X, _, y = draw(5000, seed)
            model = costopt.from_scores(scale((X["a"] + X["b"]).to_numpy()), y, COSTS).best
            flags, said = known >= model.score_threshold, model.performance
            truth = {"expected_cost": true_cost(flags, risks)}
            truth["sensitivity"] = np.average(flags, weights=risks)
            covered = {key: said["low"][key] <= x <= said["high"][key] for key, x in truth.items()}
            records.append({"excess": truth["expected_cost"] / best - 1} | covered)
        print(name, pd.DataFrame(records).mean().round(4).to_dict())
    X, _, y = draw(1_000_000, 0)
    start = time.perf_counter()
    model = costopt.from_scores(X["a"].to_numpy(), y, COSTS).best
    fitted = time.perf_counter() - start
    assert len(model.performance) and len(model.front)
    print(f"A million rows: {fitted:.2f} s; {time.perf_counter() - start:.2f} s with the figures")


def differences(_):
    new, risks, labels = draw(400_000, 10**6)
    X, _, y = draw(100_000, 10**6 + 1)
    ours, equal, worse = (costopt.from_scores(X, y, COSTS, column=name).best for name in "abc")
    for name, rival in (("equal", equal), ("worse", worse)):
        figures = [
            (true_cost(m.predict(new), risks), roc_auc_score(labels, m.predict_proba(new)[:, 1]))
            for m in (ours, rival)
        ]
        truth, records = np.subtract(*figures), []
        for seed in range(200):
            X, _, y = draw(1500, seed)
            table = ours.evaluate(X, y, against=rival).loc[["expected_cost", "auroc"]]
            low, high = table["difference_low"], table["difference_high"]
            records.append([(low <= truth) & (truth <= high), (low > 0) | (high < 0)])
        print(name, "covered, called different (cost, AUROC):", np.mean(records, axis=0).tolist())


def monotone(_):
    new, risks, _ = draw(50_000, 10**6)
    constant, gaps = min(true_cost(flag, risks) for flag in (True, False)), []
    for seed in range(5):
        X, _, y = draw(2000, seed)
        bound, free = (
            costopt.search(X, y, COSTS, monotone=directions, n_trials=8, **QUIET).best.predict(new)
            for directions in (dict.fromkeys("abc", 1), None)
        )
        gaps.append((true_cost(bound, risks) - true_cost(free, risks)) / constant)
    print("Relative cost of true constraints:", np.round(gaps, 4), np.mean(gaps).round(4))


def sites(folder):
    for name, column in SITES.items():
        X = pd.read_parquet(folder / f"{name}.parquet")
        y, site, ratios = X.pop("y"), X.pop(column), []
        X = X.drop(columns=["grpl", "grps", "HOSPNUM"], errors="ignore")
        others = site.value_counts().index[1:7]
        at_home = ~site.isin(others)
        model = costopt.search(X[at_home], y[at_home], n_trials=3, **QUIET).best
        for value in others:
            for seed in range(5):
                rows = np.random.default_rng(seed).permutation(np.flatnonzero(site == value))
                first, second = np.array_split(rows, 2)
                local = model.recalibrate(X.iloc[first], y.iloc[first], check=False)
                chances = [m.predict_proba(X.iloc[second], check=False) for m in (model, local)]
                ratios.append([y.iloc[second].mean() / p[:, 1].mean() for p in chances])
        by_site = np.reshape(ratios, (6, 5, 2)).mean(axis=1).T.round(2)
        print(name, "observed over expected, before and after:", *by_site, by_site.mean(axis=1))


def report(_):
    X, _, y = draw(100_000, 0)
    X = X.join(pd.DataFrame(np.random.default_rng(1).normal(size=(len(X), 197))).add_prefix("x"))
    result = costopt.search(X, y, COSTS, n_trials=2, cv=2, space="fast", **QUIET)
    with tempfile.TemporaryDirectory() as folder:
        start, path = time.perf_counter(), Path(folder) / "report.html"
        result.report(path)
        print(f"Report: {time.perf_counter() - start:.1f} s, {path.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scores, differences, monotone, sites, report)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, help="the folder of Parquet files, for sites")
    args = parser.parse_args()
    for name in args.parts:
        parts[name](args.data)
