"""Runs that are killed, interrupted or starved of disk, with real processes."""

import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import optuna
import psutil
import pytest
from helpers import LINEAR, patients, quick_search
from optuna.storages.journal import JournalFileBackend, JournalStorage

import costopt
from costopt.runs.folder import RunFolder
from costopt.runs.reopening import run_status

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")


@pytest.fixture
def launch(tmp_path):
    X, y = patients(400)
    X.assign(ill=y).to_csv(tmp_path / "data.csv", index=False)
    started = []

    def start(trials, **options):
        command = [sys.executable, "-m", "costopt", "search", "data.csv", "--target", "ill"]
        command += ["--space", "fast", "--n-jobs", "2", "--n-trials", str(trials)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(
            psutil.Popen(command, cwd=tmp_path, start_new_session=True, **pipes, **options)
        )
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            process.kill()
        process.communicate()


def finished(folder):
    trials = RunFolder(folder).trials()
    return {
        t.number: (t.value, t.user_attrs["recipe"]) for t in trials if t.state.name == "COMPLETE"
    }


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_kill_9_at_random_moments_loses_no_finished_trial_and_leaves_no_worker(launch, tmp_path):
    run, known = tmp_path / "run", {}
    for pause in np.random.default_rng(0).uniform(0, 0.5, 3):
        driver = launch(10_000)
        wait_for(lambda known=known: len(finished(run)) > len(known) + 2)
        time.sleep(pause)
        workers = driver.children(recursive=True)
        driver.kill()
        driver.wait()
        wait_for(lambda workers=workers: all(map(gone, workers)))
        assert len(workers) == 2 and known.items() <= finished(run).items()
        known = finished(run)
        assert len(costopt.load(run / "model.costopt").recipe) and len(costopt.load_run(run).front)
        assert run_status(run)["state"] == "interrupted"
    with open(run / "journal.log", "ab") as journal:
        journal.write(b'{"op_code":5,"worker_id":"torn')
    (run / "journal.log.lock").symlink_to("nowhere")
    assert launch(len(known) + 5).wait(90) == 0
    trials = costopt.load_run(run).trials
    assert known.items() <= finished(run).items() and "RUNNING" not in set(trials["state"])
    proposals = [json.dumps(parameters, sort_keys=True) for _, parameters in finished(run).values()]
    assert len(set(proposals)) == len(proposals) == len(known) + 5


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_with_a_usable_result(launch, tmp_path, data, number):
    driver = launch(10_000)
    wait_for(lambda: len(finished(tmp_path / "run")) > 2)
    assert run_status(tmp_path / "run")["state"] == "running"
    with pytest.raises(costopt.CostoptError, match="Another search is running"):
        quick_search(*data, run_dir=tmp_path / "run")
    os.killpg(driver.pid, number)
    out, error = driver.communicate(timeout=60)
    assert driver.returncode == 0 and "ended by: interrupted" in " ".join(out.split())
    assert "Traceback" not in error and (tmp_path / "run/report.html").exists()


def test_a_full_disk_is_a_clear_error_and_the_run_resumes(launch, tmp_path):
    import resource

    # Past this size every write fails, part of the way through, as on a full disk.
    driver = launch(
        10_000, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (150_000,) * 2)
    )
    _, error = driver.communicate(timeout=120)
    assert (
        driver.returncode == 2 and "Finished trials are safe" in error and "Traceback" not in error
    )
    known = finished(tmp_path / "run")
    assert known and launch(len(known) + 3).wait(90) == 0
    assert known.items() < finished(tmp_path / "run").items()


def test_budgets_count_the_whole_run_and_the_pool_is_capped(data, tmp_path):
    options = {"space": LINEAR, "run_dir": tmp_path / "run"}
    first = quick_search(*data, n_trials=5, **options)
    again = quick_search(*data, n_trials=5, **options)
    assert again.front.equals(first.front) and len(again.trials) == 5
    assert len(quick_search(*data, n_trials=None, time_budget=0.01, **options).trials) == 5
    longer = quick_search(*data, n_trials=30, n_jobs=2, **options)
    assert len(longer.trials) == 30 and len(list((tmp_path / "run/pool").iterdir())) < 10
    loaded = costopt.load_run(tmp_path / "run")
    assert loaded.front.equals(longer.front)
    assert (
        loaded.select(min_sensitivity=0.9).threshold == longer.select(min_sensitivity=0.9).threshold
    )
    storage = JournalStorage(JournalFileBackend(str(tmp_path / "run/journal.log")))
    assert len(optuna.load_study(study_name=None, storage=storage).trials) == 30
    assert (tmp_path / "run").stat().st_mode & 0o077 == 0


def test_a_different_run_is_refused_with_the_difference_named(data, tmp_path):
    X, y = data
    quick_search(X, y, n_trials=1, run_dir=tmp_path)
    changes = {
        r"the data \(X\)": {"X": X.assign(age=X["age"] + 1)},
        "the costs": {"cost_matrix": [[0, 1], [2, 0]]},
        r"cv \(was 5, now 3\)": {"cv": 3},
        "space": {"space": "default"},
        "blend": {"blend": False},
    }
    for message, change in changes.items():
        with pytest.raises(costopt.CostoptError, match=f"differs in {message}"):
            quick_search(**{"X": X, "y": y} | change, run_dir=tmp_path)
    assert len(costopt.load_run(tmp_path).trials) == 1
