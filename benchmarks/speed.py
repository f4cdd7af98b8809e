"""Time and memory, as ratios to a peer or a budget measured in the same run. Use a quiet machine.

python benchmarks/speed.py scale reading predict startup features shapes guards compare
python benchmarks/speed.py million_raw workers driver
python benchmarks/speed.py ray        # starts a private Ray
"""

import argparse
import compileall
import multiprocessing
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from parallel import driver, ray, workers
from shapes import guards, shapes
from simulation import simulate
from timing import SEARCH, command, padded, seconds, watching_memory

import costopt

COSTS = costopt.Costs(fn=10, fp=1)
TRIALS = 8


def scale(scratch):
    shapes = (
        (3000, 20, 0.1, 60),
        (30_000, 50, 0.1, 30),
        (500, 5000, 0.2, 60),
        (10**6, 50, 0.005, 120),
    )
    for shape in shapes:
        # A process of its own, so that no earlier search's heap is counted.
        process = multiprocessing.get_context("spawn").Process(target=search_at_scale, args=shape)
        process.start()
        process.join()


def search_at_scale(rows, columns, rate, budget):
    X, y = padded(rows, columns, rate)
    with watching_memory() as samples:
        start = time.perf_counter()
        result = SEARCH(X, y, time_budget=budget, n_jobs=2)
        figures = result.best.performance["estimate"]
        took = time.perf_counter() - start
    _, worker, total = np.max(samples, axis=0)
    done = result.trials[result.trials["state"] == "COMPLETE"]
    print(
        f"{rows:,} by {columns}: {took:.1f} s of {budget}, {len(done)} trials, "
        f"workers busy {done['seconds'].sum() / 2 / took:.0%}, relative cost "
        f"{figures['relative_cost']:.3f}, largest worker {worker:.0f} MB, "
        f"all processes {total:.0f} MB ({total * 2**20 / X.nbytes:.1f} times the data)"
    )


def million_raw(scratch):
    """A million rows with free text and 100,000 levels."""
    random, rows = np.random.default_rng(0), 10**6
    words, shop = random.zipf(1.3, (rows, 8)) % 20_000, random.integers(100_000, size=rows)
    vocabulary = np.array(
        ["".join(w) for w in random.choice(list("abcdefghilmnorstu"), (20_000, 6))]
    )
    X = pd.DataFrame(random.normal(size=(rows, 5))).add_prefix("x")
    X = X.assign(note=[" ".join(row) for row in vocabulary[words]], shop=[f"s{n}" for n in shop])
    logits = X["x0"] + random.normal(size=100_000)[shop] + 2 * (words == 30).any(axis=1) - 4
    y = random.logistic(size=rows) < logits
    with watching_memory() as samples:
        start = time.perf_counter()
        model = SEARCH(X, y, time_budget=120).best
        auroc, took = model.performance["estimate"]["auroc"], time.perf_counter() - start
    print(f"{took:.0f} s, {np.max(samples, axis=0)[2]:.0f} MB in all, AUROC {auroc:.3f}")
    print(model.recipe.filter(["view", "classifier", "weight"]))


def write_csv(path, rows):
    """Write 50 columns of words, whole numbers and decimals. Return the first rows, with labels."""
    table, y = padded(rows, 50, 0.1)
    frame = pd.DataFrame(table.round(4)).add_prefix("x")
    for name in frame.columns[:5]:
        frame[name] = np.array(["low", "middle", "high"])[np.digitize(frame[name], [-1, 1])]
    frame = frame.assign(**{name: (20 * frame[name]).astype(int) for name in frame.columns[5:15]})
    unquoted = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame), path, unquoted)
    return frame[:5000].copy(), y[:5000]


def predict(scratch):
    data, model = scratch / "table.csv", scratch / "model.costopt"
    linear = costopt.Space("fast", classifiers=["logistic"])
    for rows in (250_000, 10**6, 2 * 10**6):
        SEARCH(*write_csv(data, rows), space=linear, n_trials=1).best.save(model)
        peer = seconds(command("-c", f"import pandas; pandas.read_csv({str(data)!r})"), 2)
        with watching_memory() as samples:
            ours = seconds(
                command("-m", "costopt", "predict", model, data, "--out", f"{data}.txt"), 2
            )
        print(
            f"{rows:,} rows: {ours:.1f} s, {ours / peer:.2f} times a script that reads them; "
            f"peak {np.max(samples, axis=0)[1]:.0f} MB"
        )


def reading(scratch):
    from costopt.columns.learning import learn_columns
    from costopt.columns.table import Table
    from costopt.files.reading import read_table

    for rows in (10**5, 10**6):
        write_csv(path := scratch / "table.csv", rows)
        peer = seconds(partial(pd.read_csv, path), 2)
        with watching_memory() as samples:
            ours = seconds(lambda p=path: learn_columns(Table(read_table(p, ["x0"]))), 2)
        print(
            f"{rows:,} rows: read and typed in {ours:.2f} s, {ours / peer:.2f} times "
            f"pandas.read_csv; peak {np.max(samples, axis=0)[0]:.0f} MB"
        )


def startup(scratch):
    peer = seconds(command("-c", "import pandas"), 5)
    for arguments in (("-c", "import costopt"), ("-m", "costopt", "--help")):
        ours = seconds(command(*arguments), 5)
        print(f"{' '.join(arguments[1:])}: {ours:.3f} s, {ours / peer:.2f} times importing pandas")
    X, y, _ = simulate("rules", 3000)
    SEARCH(X, y, n_trials=20).best.save(path := scratch / "model.costopt")
    peer = seconds(command("-c", "import pandas, lightgbm"), 7)
    script = f"import costopt; costopt.load({str(path)!r}).predict({X[:1].to_numpy().tolist()})"
    ours = seconds(command("-c", script), 7)
    print(f"load and predict: {ours:.2f} s, {ours / peer:.2f} times importing pandas and LightGBM")
    X[:200].assign(y=y[:200]).to_csv(path := scratch / "data.csv", index=False)
    pair = ("--resamplers", "none", "--classifiers", "logistic", "--n-jobs", 1)
    ours = seconds(command("-m", "costopt", "compare", path, "--target", "y", *pair), 7)
    print(f"a command that trains, on 200 rows: {ours:.2f} s, {ours / peer:.2f} times the same")


def time_features(folder, rows):
    X, y, _ = simulate("rules", rows)
    data, run, saved = folder / "data.csv", folder / "run", folder / "model.costopt"
    X.assign(y=y).to_csv(data, index=False)
    options = ("--target", "y", "--cost-fn", 10, "--cost-fp", 1)
    cli = partial(command, "-m", "costopt")
    resume = cli("search", data, *options, "--n-trials", TRIALS, "--out", run)
    resume()
    result, estimator = (
        SEARCH(X, y, COSTS, n_trials=TRIALS),
        costopt.CostOptClassifier(COSTS, n_trials=TRIALS),
    )
    model, estimator = result.best, estimator.fit(X, y)
    pairs = {"resamplers": ["none", "smote"], "classifiers": ["logistic", "lightgbm"]}
    grid = {"sizes": [500, 1000, 2000], "event_rates": [0.05], "resamplers": ["smote"]}
    resumed = partial(SEARCH, X, y, COSTS, n_trials=TRIALS, run_dir=folder / "python")
    resumed()
    names = ("--resamplers", "none,smote", "--classifiers", "logistic,lightgbm")
    points = ("--sizes", "500,1000,2000", "--event-rates", 0.05, "--resamplers", "smote")
    calls = {
        "search": lambda: SEARCH(X, y, COSTS, n_trials=TRIALS).best.performance,
        "estimator fit": lambda: estimator.fit(X, y),
        "search, resumed": resumed,
        "select by limit": lambda: result.select(min_sensitivity=0.9).performance,
        "select by costs": lambda: result.select(cost_matrix=[[0, 1], [3, 0]]).performance,
        "Model.select": lambda: model.select(cost_matrix=[[0, 1], [3, 0]]).performance,
        "predict": lambda: model.predict(X),
        "estimator predict": lambda: estimator.predict(X),
        "evaluate": lambda: model.evaluate(X, y),
        "explain 1,000 rows": lambda: model.explain(X[:1000]),
        "report": lambda: result.report(folder / "report.html"),
        "save": lambda: model.save(saved),
        "load": lambda: costopt.load(saved),
        "load_run": lambda: costopt.load_run(run).front,
        "compare, 4 pairs": lambda: costopt.compare(X, y, **pairs, verbose=False),
        "stability, 4 points": lambda: costopt.stability(X, y, **grid, verbose=False),
        "costopt predict": cli("predict", run, data),
        "costopt evaluate": cli("evaluate", run, data, "--target", "y"),
        "costopt select": cli("select", run, "--min-sensitivity", 0.9),
        "costopt report": cli("report", run),
        "costopt status": cli("status", run),
        "costopt search": cli("search", data, *options, "--n-trials", TRIALS, "--out", f"{run}2"),
        "costopt search, resumed": resume,
        "costopt compare": cli("compare", data, "--target", "y", *names),
        "costopt stability": cli("stability", data, "--target", "y", *points),
    }
    return {name: seconds(call) for name, call in calls.items()}


def features(scratch):
    times = {}
    for rows in (10_000, 100_000):
        (scratch / str(rows)).mkdir()
        times[f"{rows:,} rows"] = time_features(scratch / str(rows), rows)
    print(pd.DataFrame(times).round(2).to_string())


def compare(scratch):
    from imblearn.combine import SMOTEENN
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline
    from imblearn.under_sampling import RandomUnderSampler
    from lightgbm import LGBMClassifier
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_validate
    from sklearn.preprocessing import StandardScaler

    samplers = {"none": None, "smote": SMOTE(random_state=0), "smote_enn": SMOTEENN(random_state=0)}
    samplers["random_under"] = RandomUnderSampler(random_state=0)
    models = {"logistic": LogisticRegression(), "lightgbm": LGBMClassifier(n_jobs=1, verbose=-1)}
    models["random_forest"] = RandomForestClassifier(random_state=0)
    models["extra_trees"] = ExtraTreesClassifier(random_state=0)
    cv, scores = (
        StratifiedKFold(5, shuffle=True, random_state=0),
        ["accuracy", "f1_weighted", "roc_auc"],
    )
    cases = [
        (2000, ["none", "smote", "random_under"], list(models)),
        (2000, ["none"], ["logistic"]),
    ]
    cases.append((15_000, ["smote_enn"], ["logistic", "lightgbm"]))
    # The peer's workers are started before its clock is.
    cross_validate(LogisticRegression(), *simulate("linear", 500)[:2], n_jobs=2)
    for rows, resamplers, classifiers in cases:
        X, y, _ = simulate("additive", rows)
        start = time.perf_counter()
        pipelines = (
            make_pipeline(StandardScaler(), samplers[r], models[c])
            for r in resamplers
            for c in classifiers
        )
        plain = [
            cross_validate(p, X, y, cv=cv, scoring=scores, n_jobs=2)["test_roc_auc"].mean()
            for p in pipelines
        ]
        middle = time.perf_counter()
        ours = costopt.compare(
            X, y, resamplers=resamplers, classifiers=classifiers, n_jobs=2, verbose=False
        )
        took, gap = time.perf_counter() - middle, np.abs(ours.table["auroc"] - plain).max()
        print(
            f"{rows:,} rows, {resamplers} by {classifiers}: {took:.2f} s, "
            f"{(middle - start) / took:.2f} times as fast as the loop; AUROC within {gap:.4f}"
        )


if __name__ == "__main__":
    known = (scale, million_raw, reading, predict, startup, features, shapes, guards, compare)
    parts = {part.__name__: part for part in (*known, workers, ray, driver)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    # As an installed package is; otherwise each command could compile the source anew.
    compileall.compile_dir(Path(costopt.__file__).parent, quiet=1)
    for name in parser.parse_args().parts:
        print(f"== {name}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))
