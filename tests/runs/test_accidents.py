"""Workers that die by no fault of their trial, and files of a run that are damaged or not ours."""

import os
import shutil
import signal
from contextlib import nullcontext

import numpy as np
import pytest
from helpers import LINEAR, Troubled, quick_search

import costopt
from costopt.runs.outputs import Outputs
from costopt.tuning.trial import TrialJob
from costopt.workers import local


@pytest.mark.skipif(local.START_METHOD != "fork", reason="workers must inherit the patch")
def test_killed_workers_change_nothing(data, tmp_path, monkeypatch):
    undisturbed, run = quick_search(*data, n_trials=6), TrialJob.__call__
    kills = iter([1, 0, 0, 1, 1, 0, 1, 0, 1, 0, 1, 0])
    for attempt, dies in enumerate(kills):
        (tmp_path / f"{attempt:02}-{dies}").touch()

    def run_or_die(job, task):
        (turn := min(tmp_path.iterdir())).unlink()
        if turn.name.endswith("1"):
            os.kill(os.getpid(), signal.SIGKILL)
        return run(job, task)

    monkeypatch.setattr(TrialJob, "__call__", run_or_die)
    disturbed = quick_search(*data, n_trials=6)
    assert not list(tmp_path.iterdir()) and disturbed.front.equals(undisturbed.front)


def test_any_damaged_line_costs_at_most_its_own_trial(data, tmp_path):
    options = {"space": LINEAR, "n_trials": 3, "cv": 2}
    before = quick_search(*data, **options, run_dir=tmp_path / "run").trials["objective"]
    lines = (tmp_path / "run/journal.log").read_bytes().splitlines(keepends=True)
    for number in range(len(lines)):
        folder = shutil.copytree(tmp_path / "run", tmp_path / str(number))
        damaged = [*lines[:number], b"\0\xff" + lines[number][9:], *lines[number + 1 :]]
        (folder / "journal.log").write_bytes(b"".join(damaged))
        (folder / "progress.json").write_bytes(b'{"elap'[: number % 7])
        trials = costopt.load_run(folder).trials
        assert (trials["objective"] == before).sum() >= 2
        if number in (0, 1, len(lines) - 2):
            resumed = quick_search(*data, **options, run_dir=folder).trials
            assert (resumed["state"] == "COMPLETE").sum() == 3


def test_an_interrupted_opening_trial_runs_on_resuming(data, tmp_path):
    whole = quick_search(*data, n_trials=3, run_dir=tmp_path).trials
    journal = tmp_path / "journal.log"
    journal.write_bytes(b"".join(journal.read_bytes().splitlines(keepends=True)[:-1]))
    trials = quick_search(*data, n_trials=3, run_dir=tmp_path).trials
    assert trials["objective"].dropna().tolist() == whole["objective"].tolist()


def test_renamed_levels_are_refused_by_name_and_any_name_reopens(data, tmp_path):
    X = data[0].assign(**{"$": np.random.default_rng(0).uniform(2, 9, len(data[0]))})
    arguments = data[1].map({"yes": "$", "no": "$$"}), costopt.Costs(fn="$", fp=1)
    options = {"run_dir": tmp_path, "positive": "$", "space": LINEAR}
    first = quick_search(X, *arguments, **options)
    assert costopt.load_run(tmp_path).front.equals(first.front)
    with pytest.raises(costopt.CostoptError, match=r"the data \(X\) at 'stage'"):
        quick_search(X.assign(stage="stage " + X["stage"]), *arguments, **options)


def test_another_programs_folder_is_left_as_it_was(data, tmp_path):
    (tmp_path / "run.json").write_text('{"tool": "other"}')
    (tmp_path / ".draft.partial").write_text("theirs")
    tmp_path.chmod(0o755)
    with pytest.raises(costopt.CostoptError, match="not a run folder"):
        quick_search(*data, run_dir=tmp_path)
    assert len(list(tmp_path.iterdir())) == 2 and tmp_path.stat().st_mode & 0o777 == 0o755


@pytest.fixture
def handler():
    """Python's usual one. A job that a shell starts in the background ignores Ctrl-C instead."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield signal.default_int_handler
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("count", [1, 2])
def test_one_ctrl_c_waits_for_the_result_and_a_second_does_not(
    data, tmp_path, monkeypatch, handler, count
):
    finish = Outputs.finish

    def interrupted(outputs, result):
        for _ in range(count):
            signal.raise_signal(signal.SIGINT)
        finish(outputs, result)

    monkeypatch.setattr(Outputs, "finish", interrupted)
    with pytest.raises(KeyboardInterrupt) if count == 2 else nullcontext():
        quick_search(*data, space=LINEAR, run_dir=tmp_path)
    assert (tmp_path / "report.html").exists() == (count == 1)
    assert len(costopt.load_run(tmp_path).trials) == 2
    assert signal.getsignal(signal.SIGINT) is handler


def test_a_file_that_windows_will_not_replace_for_a_while_ends_no_search(
    data, tmp_path, monkeypatch
):
    replace, held_open = os.replace, {"trials.csv"}

    def as_on_windows(source, target):
        if target.name in held_open:
            held_open.clear()
            raise PermissionError
        replace(source, target)

    monkeypatch.setattr(os, "replace", as_on_windows)
    assert len(quick_search(*data, space=LINEAR, n_trials=3, run_dir=tmp_path).trials) == 3
    assert not held_open and (tmp_path / "trials.csv").exists()


def test_a_run_in_which_every_trial_failed_takes_another_space(data, tmp_path):
    broken = costopt.Space("fast", classifiers=[]).with_classifier("own", Troubled("error"))
    with pytest.raises(costopt.CostoptError, match="Change the space"):
        quick_search(*data, space=broken, run_dir=tmp_path)
    assert quick_search(*data, space=LINEAR, run_dir=tmp_path).trials["objective"].count() == 2


def test_a_run_with_no_seed_resumes(data, tmp_path):
    for count in (1, 2):
        result = quick_search(*data, n_trials=count, random_state=None, run_dir=tmp_path)
    assert len(result.trials) == 2
