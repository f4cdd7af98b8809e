"""Does the input check pass honest batches, catch changed exports, and cost little?

python benchmarks/input_check.py DATA_FOLDER [DATA_FOLDER ...]

A folder's manifest.json may give a table's `time_column` and `site_column`.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from timeit import repeat

import numpy as np
import pandas as pd

import costopt

TRAIN_ROWS = 5000


def splits(table, facts, random):
    """Yield each way of splitting, as a mask of the training side."""
    yield "random", random.random(len(table)) < 2 / 3
    if time := facts.get("time_column"):
        yield "time", (table[time] <= table[time].quantile(2 / 3)).to_numpy()
    if site := facts.get("site_column"):
        sites = random.permutation(table[site].unique().tolist())
        yield "site", table[site].isin(sites[: 2 * len(sites) // 3]).to_numpy()


def spoilt(values, kind):
    yield "emptied", None
    if kind == "category":
        codes = pd.Series(pd.factorize(values)[0], values.index).where(values.notna())
        yield "recoded", "L" + codes.astype("Int64").astype("str")
        yield "recoded", values.astype("str") + "_v2"
    elif kind == "number":
        for factor in (5, 1 / 5, 12, 1 / 1000):
            yield "rescaled", pd.to_numeric(values) * factor


def refusal(model, X):
    try:
        model.predict(X)
    except costopt.CostoptError as error:
        return str(error)
    return None


def one_table(path):
    manifest = path.with_name("manifest.json")
    facts = json.loads(manifest.read_text()).get(path.stem, {}) if manifest.exists() else {}
    table, random, records = pd.read_parquet(path), np.random.default_rng(0), []
    y = table.pop("y") > 0
    table = table.filter(regex="^(?!cost_)")
    for split, is_training in splits(table, facts, random):
        rows = np.sort(random.permutation(np.flatnonzero(is_training))[:TRAIN_ROWS])
        options = {"space": "fast", "n_trials": 2, "n_jobs": 1, "verbose": False}
        options |= {"groups": facts.get("entity_column"), "cv": 3}
        model = costopt.search(table.iloc[rows], y.iloc[rows], [[0, 1], [9, 0]], **options).best
        new, key = table[~is_training], {"table": path.stem, "split": split}
        batches = [
            new,
            *(new.sample(n, random_state=seed) for n in (1, 5, 30) for seed in range(10)),
        ]
        if split != "random":
            column = facts[f"{split}_column"]
            batches += [new.sort_values(column)[:30], new.sort_values(column)[-30:]]
        if split == "site":
            batches += [site for _, site in new.groupby(column)][:30]
        records += [
            key | {"case": "honest", "rows": len(b), "error": refusal(model, b)} for b in batches
        ]
        if split == "random":
            batch = new.sample(200, replace=len(new) < 200, random_state=0)
            kinds = model.check(batch)["kind"]
            records += [
                key
                | {
                    "case": case,
                    "column": name,
                    "error": refusal(model, batch.assign(**{name: values})),
                }
                for name in model.explain(batch).ranking.index[:3]
                for case, values in spoilt(batch[name], kinds[name])
            ]
            for size in (1, 30, len(new)):
                on, off = (
                    min(
                        repeat(
                            lambda c=c, m=model, X=new[:size]: m.predict(X, check=c),
                            number=1,
                            repeat=7,
                        )
                    )
                    for c in (True, False)
                )
                name = "all" if size > 30 else size
                records.append(
                    key
                    | {
                        "case": f"time, {name}",
                        "added ms": 1000 * (on - off),
                        "added": on / off - 1,
                    }
                )
    return records


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    paths = [
        path for folder in parser.parse_args().folders for path in sorted(folder.glob("*.parquet"))
    ]
    with ProcessPoolExecutor() as pool:
        found = pd.DataFrame(
            [record for records in pool.map(one_table, paths) for record in records]
        )
    timed, refused = found["case"].str.startswith("time"), found["error"].notna()
    print(refused[~timed].groupby(found["case"]).agg(batches="size", refused="mean").round(3))
    print(found[timed].groupby("case")[["added ms", "added"]].median().round(3))
    for row in found[refused & (found["case"] == "honest")].itertuples():
        print(f"Refused {row.rows:.0f} rows of {row.table}, by {row.split}: {row.error[:230]}")
    missed = found[~timed & ~refused & (found["case"] != "honest")]
    print("Missed:", missed.value_counts(["table", "column", "case"], sort=False).to_string())
