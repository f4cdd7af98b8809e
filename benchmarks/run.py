"""Run costopt and its peers on the same splits, cores and budgets; print cost and time.

    python benchmarks/run.py DATA_FOLDER --suite small --budgets 1 10

Peers get environments of their own on first use, and their results are cached.
"""

import argparse
import json
import os
import queue
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
from protocol import SUITES

HERE = Path(__file__).parent
CACHE = Path.home() / ".cache/costopt-benchmarks"
# Apart, because FLAML pins an XGBoost that AutoGluon cannot train.
AUTOGLUON = ("autogluon", "autogluon.tabular[lightgbm,catboost,xgboost]", "torch==2.13.0")
ENVIRONMENTS = {
    "autogluon": AUTOGLUON,
    "autogluon_best": AUTOGLUON,
    "flaml": ("flaml", "flaml[automl]"),
    "csboost": ("empulse", "empulse", "xgboost", "pandas"),
}


def interpreter(name, cache):
    if name not in ENVIRONMENTS:
        return sys.executable
    folder, *packages = ENVIRONMENTS[name]
    python, ready = cache / folder / "bin" / "python", cache / folder / "ready"
    if not ready.exists():
        subprocess.run([sys.executable, "-m", "venv", cache / folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "pyarrow", *packages], check=True)
        ready.touch()
    return str(python)


def collect(args, name, budget):
    """Return one contender's records, running what the cache lacks."""
    suite = SUITES[args.suite]
    label = f"{name}{args.tag if name == 'costopt' else ''}" + (f" {budget:g}s" if budget else "")
    folder = args.cache / "results" / f"{args.suite}-{args.cores}" / label
    folder.mkdir(parents=True, exist_ok=True)
    datasets = args.datasets or suite["datasets"]
    splits = args.splits or range(suite["splits"])
    python = interpreter(name, args.cache)
    cpus, lanes = sorted(os.sched_getaffinity(0)), queue.Queue()
    for start in range(0, len(cpus) - args.cores + 1, args.cores):
        lanes.put(",".join(map(str, cpus[start : start + args.cores])))

    def run(dataset):
        outputs = [(split, str(folder / f"{dataset}-{split}.json")) for split in splits]
        if name != "costopt" or args.reuse:
            outputs = [(split, path) for split, path in outputs if not Path(path).exists()]
        if not outputs:
            return
        job = {"name": name, "budget": budget, "data": str(args.data), "suite": args.suite}
        job |= {"dataset": dataset, "outputs": outputs, "options": args.options}
        lane = lanes.get()
        try:
            command = ["taskset", "-c", lane, python, HERE / "contenders.py", json.dumps(job)]
            threads = {"OMP_NUM_THREADS": str(args.cores), "PYTHONWARNINGS": "ignore"}
            subprocess.run(command, check=True, env=os.environ | threads)
        finally:
            lanes.put(lane)

    with ThreadPoolExecutor(lanes.qsize()) as pool:
        list(pool.map(run, datasets))
    records = pd.json_normalize(
        [
            {"dataset": dataset} | json.loads((folder / f"{dataset}-{split}.json").read_text())
            for dataset in datasets
            for split in splits
        ]
    )
    rule = records.filter(like="costs.").mean().idxmin()
    return records.assign(contender=label, cost=records[rule], rule=rule.removeprefix("costs."))


def summarise(records):
    """Return a row per contender, with differences from the best peer paired by dataset."""
    costs = records.pivot_table("cost", "dataset", "contender", sort=False)
    peers = [label for label in costs if not label.startswith("costopt")]
    gaps = costs.sub(costs[costs[peers].mean().idxmin()], axis=0)
    grouped = records.groupby("contender", sort=False)
    table = pd.DataFrame(
        {
            "rule": grouped["rule"].first(),
            "cost": costs.mean(),
            "vs best peer": gaps.mean(),
            "std error": gaps.sem(),
            "sets won": (gaps < 0).sum(),
        }
    ).join(grouped[["log_loss", "fit_seconds", "batch_seconds", "row_seconds"]].mean())
    if "bayes" in records:
        table["over Bayes"] = table["cost"] - grouped["bayes"].mean()
    return costs, table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--suite", default="small", choices=SUITES)
    parser.add_argument("--datasets", nargs="+", help="instead of the suite's own")
    parser.add_argument("--splits", nargs="+", type=int)
    parser.add_argument("--budgets", nargs="*", type=float, default=[1, 10], help="costopt's")
    parser.add_argument("--peers", nargs="+", help="only these of the suite's")
    parser.add_argument("--cores", type=int, default=1, help="cores for each contender")
    parser.add_argument("--options", type=json.loads, default={}, help="JSON for costopt.search")
    parser.add_argument("--tag", default="", help="names this variant of costopt in the cache")
    parser.add_argument("--reuse", action="store_true", help="take costopt from the cache too")
    parser.add_argument("--cache", type=Path, default=CACHE)
    args = parser.parse_args()
    peers = SUITES[args.suite]["peers"]
    entries = [
        *((name, peers[name]) for name in args.peers or peers),
        *(("costopt", b) for b in args.budgets),
    ]
    records = pd.concat([collect(args, name, budget) for name, budget in entries])
    for table in summarise(records):
        print(table.round(4).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
