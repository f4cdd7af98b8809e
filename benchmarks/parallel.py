"""The parts of speed.py about many workers."""

import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from unittest.mock import patch

import lightgbm
import numpy as np
from simulation import simulate
from timing import SEARCH

import costopt
from costopt.workers import dispatch


def workers(scratch, ray=None):
    X, y, _ = simulate("interactions", 12_000)
    fixed = {"n_estimators": 300, "patience": 0, "num_leaves": 16, "min_data_in_leaf": 20}
    fixed |= {"feature_fraction": 1.0, "bagging_fraction": 1.0, "max_bin": 63}
    fixed |= {"extra_trees": False, "boost_from": "prior", "learning_rate": 0.1, "lambda_l2": 1.0}
    only = {"classifiers": ["lightgbm"], "resamplers": ["none"], "losses": ["plain"]}
    # Every trial must be the same work, or a count of them says nothing.
    only |= {"views": [], "training": {"focus": 0.0}}
    space, rates = costopt.Space(**only, classifier={"lightgbm": fixed}), []
    for n_jobs in (1, 2):
        result = SEARCH(X, y, space=space, n_trials=12 * n_jobs, n_jobs=n_jobs, ray=ray)
        done = result.trials
        ended = sorted(trial.user_attrs["elapsed"] for trial in result.study.trials)
        # From the end of each worker's first trial to the last end, which leaves out the start-up.
        rates.append((len(ended) - n_jobs) / (np.mean(ended[-n_jobs:]) - np.mean(ended[:n_jobs])))
        print(f"{n_jobs} workers: {len(done)} trials of {done['seconds'].mean():.2f} s")
    print(f"ratio {rates[1] / rates[0]:.2f}; two plain processes of LightGBM give {ceiling():.2f}")


def boost_for(seconds):
    X, y, _ = simulate("interactions", 12_000)
    parameters = {"objective": "binary", "num_leaves": 16, "num_threads": 1, "verbose": -1}
    fits, start = 0, time.monotonic()
    while (took := time.monotonic() - start) < seconds:
        lightgbm.train(parameters, lightgbm.Dataset(X, y), 100)
        fits += 1
    return fits / took


def ceiling():
    """Return what a second core adds on this machine, where the two may share hardware."""
    with ProcessPoolExecutor(2) as pool:
        return sum(pool.map(boost_for, [8, 8])) / pool.submit(boost_for, 8).result()


def ray(scratch):
    workers(scratch, "local")


class Simulated:
    """Workers that answer with one real trial's scores, after `delay` seconds and with no work."""

    def __init__(self, job, count, delay):
        self.job, self.count, self.delay = job, count, delay
        self.due, self.outcome, self.random = {}, None, np.random.default_rng(0)

    def capacity(self):
        return self.count

    def submit(self, key, task, limit):
        self.outcome = self.outcome or self.job(task)
        self.due[key] = time.monotonic() + self.delay * self.random.uniform(0.5, 1.5)

    def collect(self, timeout):
        time.sleep(np.clip(min(self.due.values()) - time.monotonic(), 0, timeout))
        ended = [key for key, due in self.due.items() if due <= time.monotonic()]
        for key in ended:
            self.cancel(key)
        return [
            (key, replace(self.outcome, objective=self.random.uniform(0.4, 0.5))) for key in ended
        ]

    def cancel(self, key):
        del self.due[key]

    def close(self):
        pass


def simulated_search(folder, count, delay, trials):
    """Return the wall clock and the driver's CPU time at the end of each trial."""
    X, y, _ = simulate("linear", 400, 0.2)
    marks = []

    def mark(study, trial):
        marks.append((time.monotonic(), time.thread_time()))

    with patch.object(dispatch, "LocalWorkers", lambda job, _: Simulated(job, count, delay)):
        SEARCH(X, y, n_trials=trials, run_dir=folder, callbacks=[mark])
    return np.array(marks).T


def driver(scratch):
    cpu = simulated_search(scratch / "flat", 2, 0, 10_500)[1]
    early, late = (1000 * (cpu[n + 499] - cpu[n - 500]) / 999 for n in (500, 10_000))
    print(f"{early:.1f} ms a trial at 500 and {late:.1f} at 10,000: {late / early:.2f} times")
    wall = simulated_search(scratch / "wide", 500, 10, 4000)[0]
    # The trials' lengths are drawn, so this is right to within a percent or so.
    busy = 2500 * 10 / 500 / (wall[3250] - wall[750])
    print(f"500 workers, 10 s trials: {busy:.0%} busy")
