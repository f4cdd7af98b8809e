"""Optuna's journal file, read so that a damaged line costs no more than its own trial."""

import json
import os
from collections import defaultdict
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

import optuna
from optuna.storages.journal import BaseJournalBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from costopt.files.output import PRIVATE, atomic
from costopt.hints import Plain
from costopt.tuning.history import STUDY_NAME, new_study

Log = dict[str, Plain]
# The journal's own codes.
_NEW_STUDY, _NEW_TRIAL, _SET_STATE, _SET_NOTE = 0, 4, 6, 8
_NEEDED_NOTES = {"recipe", "elapsed", "seconds", "fold_losses"}
_NEEDED_NOTES |= {"sensitivity", "specificity", "expected_cost"}


class _Backend(BaseJournalBackend):
    """Logs are replayed from memory, and written to `path` if there is one.

    The driver's lock guards the file, since Optuna's own goes stale when a driver is killed. Only
    the end of a trial waits for the disk: nothing that comes before it is worth keeping alone.
    """

    def __init__(self, logs: list[Log], path: Path | None = None) -> None:
        self._unread, self._path = logs, path

    def read_logs(self, log_number_from: int) -> list[Log]:
        unread, self._unread = self._unread, []
        return unread

    def append_logs(self, logs: list[Log]) -> None:
        lines = _lines(logs)
        if self._path:
            with open(self._path, "ab") as file:
                file.writelines(lines)
                if any(log["op_code"] == _SET_STATE for log in logs):
                    file.flush()
                    os.fsync(file.fileno())
        self._unread += map(json.loads, lines)


class _Storage(JournalStorage):
    """Optuna looks through every trial for a queued one at each ask, unless told there is none."""

    _has_queued = True

    def create_new_trial(self, study_id: int, template_trial: FrozenTrial | None = None) -> int:
        self._has_queued |= template_trial is not None
        return super().create_new_trial(study_id, template_trial)

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        if states != (TrialState.WAITING,):
            return super().get_all_trials(study_id, deepcopy, states)
        queued = super().get_all_trials(study_id, deepcopy, states) if self._has_queued else []
        self._has_queued = bool(queued)
        return queued


def _lines(logs: list[Log]) -> list[bytes]:
    return [f"{json.dumps(log, separators=(',', ':'))}\n".encode() for log in logs]


def read_trials(path: Path) -> list[FrozenTrial]:
    """Read the journal without writing to it."""
    storage = JournalStorage(_Backend(_read(path)[0] if path.exists() else []))
    if not storage.get_all_studies():
        return []
    return storage.get_all_trials(storage.get_study_id_from_name(STUDY_NAME), deepcopy=False)


def open_study(path: Path) -> optuna.Study:
    """Open the journal for writing, mending whatever a crash left."""
    path.touch(PRIVATE)
    logs, is_whole = _read(path)
    if not is_whole:
        with atomic(path, PRIVATE) as file:
            file.writelines(_lines(logs))
    Path(f"{path}.lock").unlink(missing_ok=True)
    storage = _Storage(_Backend(logs, path))
    is_new = not storage.get_all_studies()
    study = new_study(storage) if is_new else optuna.load_study(study_name=None, storage=storage)
    number = storage.get_study_id_from_name(STUDY_NAME)
    for trial in study.get_trials(deepcopy=False, states=[TrialState.RUNNING, TrialState.WAITING]):
        trial_id = storage.get_trial_id_from_study_id_trial_number(number, trial.number)
        for key, value in (("cause", "stopped"), ("reason", "stopped: its driver was lost")):
            storage.set_trial_user_attr(trial_id, key, value)
        storage.set_trial_state_values(trial_id, TrialState.FAIL)
    return study


def _read(path: Path) -> tuple[list[Log], bool]:
    """Return the logs, and whether the file holds just those."""
    *lines, torn = path.read_bytes().split(b"\n")
    logs = []
    for line in lines:
        with suppress(ValueError):
            if isinstance(log := json.loads(line), dict) and "op_code" in log:
                logs.append(log)
    return (logs, not torn) if len(logs) == len(lines) else (list(_bridged(logs)), False)


def _bridged(logs: list[Log]) -> Iterator[Log]:
    """Stand in for lost lines, which later ones count on. A trial that lost a note never ends."""
    if logs and logs[0]["op_code"] != _NEW_STUDY:
        study = {"study_name": STUDY_NAME, "directions": [optuna.study.StudyDirection.MINIMIZE]}
        yield {"op_code": _NEW_STUDY, "worker_id": ""} | study
    created, notes = 0, defaultdict[int, set[str]](set)
    for log in logs:
        while created <= (trial := log.get("trial_id", -1)):
            yield {"op_code": _NEW_TRIAL, "worker_id": "", "study_id": 0, "datetime_start": None}
            created += 1
        created += log["op_code"] == _NEW_TRIAL
        notes[trial] |= set(log["user_attr"]) if log["op_code"] == _SET_NOTE else set()
        completes = log["op_code"] == _SET_STATE and log["state"] == TrialState.COMPLETE
        if not completes or notes[trial] >= _NEEDED_NOTES:
            yield log
