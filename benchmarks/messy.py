"""The parts of honesty.py that need real tables: spoilt and untouched ones, and time."""

import json
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from protocol import break_even, relative_cost
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from spoiling import WAYS

import costopt
from costopt.validation.preparing import prepare
from costopt.validation.problem import DataOptions

SPOILT = """framingham stroke seer_breast_cancer support2 taiwan_credit telco_churn bank_marketing
give_me_some_credit brfss_heart diabetes_readmission cost_credit_pakdd gusto_mortality
crash2_mortality ist_stroke_mortality online_shoppers""".split()  # noqa: SIM905
PATIENTS, NEW_ROWS = 1200, 5000
# The booster and the forest are the members that memorise rows.
QUICK = {"n_trials": 3, "cv": 3, "n_jobs": 1, "verbose": False}
MEMORISING = [{"classifier": name} for name in ("spline_logistic", "lightgbm", "extra_trees")]


def read(folders, name):
    path = next(path for folder in folders if (path := folder / f"{name}.parquet").exists())
    table = pd.read_parquet(path).filter(regex="^(?!cost_)")
    return table, table.pop("y").to_numpy().astype(int)


def costs_for(y):
    return costopt.Costs(fn=(1 - y.mean()) / y.mean(), fp=1)


def one_spoilt(job):
    folders, name = job
    table, y = read(folders, name)
    records, space = [], costopt.Space(portfolio=MEMORISING, views=[])
    for seed, strength in enumerate((0, 0.5, 1)):
        random = np.random.default_rng(seed)
        rows, new = np.split(random.permutation(len(y))[: PATIENTS + NEW_ROWS], [PATIENTS])
        for way, remedy in WAYS.items():
            X, labels = way(table.iloc[rows].reset_index(drop=True), y[rows], random, strength)
            record = {"table": name, "way": way.__name__, "strength": strength, "stopped": False}
            try:
                model = costopt.search(X, labels, costs_for(y), space=space, **QUICK).best
            except costopt.CostoptError as error:
                records.append(record | {"stopped": True, "honest": remedy in str(error)})
                continue
            # A new patient has none of the columns that spoiling added.
            scores = model.predict_proba(table.iloc[new].reindex(columns=X.columns), check=False)
            gap = model.performance["estimate"]["auroc"] - roc_auc_score(y[new], scores[:, 1])
            records.append(
                record | {"honest": abs(gap) <= 0.05, "flatters": gap > 0.05, "gap": gap}
            )
    return records


def spoilt(folders):
    found = gathered(one_spoilt, [(folders, name) for name in SPOILT])
    figures = found[["stopped", "honest", "flatters", "gap"]].astype(float).fillna({"flatters": 0})
    overall = figures[found["way"] != "left_alone"].mean()
    print(figures.groupby(found["way"]).mean().round(3), overall.round(3), sep="\n")
    print(found[~found["honest"]].round(3).to_string())


def one_untouched(path):
    """Search with and without the guards, on each of three splits in which they change anything."""
    table, y = read([path.parent], path.stem)
    y, records = (y > 0).astype(int), []
    costs = np.array([[[0, 1], [(1 - y.mean()) / y.mean(), 0]]])
    for seed in range(3):
        sizes = {"train_size": min(10_000, 2 * len(y) // 3), "test_size": min(30_000, len(y) // 3)}
        X, new, labels, truth = train_test_split(table, y, stratify=y, random_state=seed, **sizes)
        try:
            found = prepare(X, labels, costs[0], DataOptions())[0].findings
        except costopt.CostoptError as error:
            return [{"table": path.stem, "acted": f"refused: {str(error)[:60]}"}]
        if found.grouped_by is None and not found.identifiers:
            continue
        guarded, free = (
            costopt.search(X, labels, costs[0], **QUICK | {"cv": 5, "n_trials": 12} | options).best
            for options in ({}, {"groups": np.arange(len(X)), "keep": list(X)})
        )
        each = costs.repeat(len(new), axis=0)
        with_guards, without = (
            relative_cost(truth, break_even(model.predict_proba(new), each), each)
            for model in (guarded, free)
        )
        acted = "grouped" * (found.grouped_by is not None) + "".join(
            f" dropped {name}" for name in found.identifiers
        )
        records.append({"table": path.stem, "acted": acted, "loss": with_guards - without})
    return records


def untouched(folders):
    paths = sorted(path for folder in folders for path in folder.glob("*.parquet"))
    found = gathered(one_untouched, paths).reindex(columns=["table", "acted", "loss"])
    print(f"Of {len(paths)} tables, the guards changed nothing in those that are not listed.")
    print(
        found.groupby(["table", "acted"])["loss"].agg(["mean", "sem", "size"]).round(4).to_string()
    )


def one_forward(job):
    folders, name, column, dropped = job
    table, y = read(folders, name)
    times, records = table[column].rank(method="max", pct=True), []
    for seed, end in enumerate((0.5, 0.6, 0.7, 0.8)):
        past = np.random.default_rng(seed).permutation(np.flatnonzero(times <= end))[:8000]
        later = ((times > end) & (times <= end * 7 / 6)).to_numpy()
        options = {"timestamps": column, "drop": dropped, "space": "fast"} | QUICK | {"cv": 5}
        model = costopt.search(table.iloc[past], y[past], costs_for(y), **options).best
        said, seen = (
            model.performance,
            model.evaluate(table[later], y[later], check=False)["estimate"],
        )
        covered = (said["low"] <= seen) & (seen <= said["high"])
        records.append(
            {"table": name} | covered[["flag_rate", "sensitivity", "expected_cost"]].to_dict()
        )
    return records


def forward(folders):
    manifests = [path for folder in folders if (path := folder / "manifest.json").exists()]
    facts = {
        name: entry for path in manifests for name, entry in json.loads(path.read_text()).items()
    }
    jobs = [
        (folders, name, entry["time_column"], entry.get("entity_column"))
        for name, entry in facts.items()
        if "time_column" in entry
    ]
    found = gathered(one_forward, jobs).set_index("table")
    print(found.groupby("table").mean(), found.mean().round(3), sep="\n")


def one_idle_date(job):
    folders, name = job
    table, y = read(folders, name)
    records, random = [], np.random.default_rng(0)
    for days in (90, 1500):
        rows, start = random.permutation(len(y))[:3000], pd.Timestamp("2020-01-01")
        X = table.iloc[rows].assign(
            day=start + pd.to_timedelta(random.integers(days, size=3000), "D")
        )
        model = costopt.search(X, y[rows], costs_for(y), **QUICK | {"n_trials": 6}).best
        before, after = (
            model.predict_proba(X.assign(day=start + pd.Timedelta(days=days + step)))[:, 1].mean()
            for step in (-7, 7)
        )
        records.append({"table": name, "days": days, "ratio": after / before})
    return records


def dates(folders):
    print(
        gathered(one_idle_date, [(folders, name) for name in SPOILT])["ratio"].describe().round(3)
    )


def gathered(function, jobs):
    start = time.monotonic()
    with ProcessPoolExecutor() as pool:
        found = pd.DataFrame([record for records in pool.map(function, jobs) for record in records])
    print(f"{len(found)} runs in {time.monotonic() - start:.0f} s")
    return found


PARTS = {part.__name__: part for part in (spoilt, untouched, forward, dates)}
