"""Optuna's journal file, read so that a damaged line costs no more than its own trial."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import optuna
from optuna.storages.journal import BaseJournalBackend, JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from costopt.files.output import PRIVATE, atomic
from costopt.hints import Plain
from costopt.tuning.history import STUDY_NAME, new_study

Log = dict[str, Plain]
# The journal's own codes.
_NEW_STUDY, _NEW_TRIAL, _SET_STATE, _SET_NOTE = 0, 4, 6, 8
_NEEDED_NOTES = {"recipe", "elapsed", "seconds", "fold_losses"}
_NEEDED_NOTES |= {"sensitivity", "specificity", "expected_cost"}


class _AlreadyLocked:
    """The driver's lock guards the journal. Optuna's own would go stale when it is killed."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        return None


class _InMemory(BaseJournalBackend):
    def __init__(self, logs: list[Log]) -> None:
        self._logs = logs

    def read_logs(self, log_number_from: int) -> list[Log]:
        return self._logs[log_number_from:]

    def append_logs(self, logs: list[Log]) -> None:
        self._logs += logs


def read_trials(path: Path) -> list[FrozenTrial]:
    """Read the journal without writing to it."""
    storage = JournalStorage(_InMemory(_read(path)[0] if path.exists() else []))
    if not storage.get_all_studies():
        return []
    return storage.get_all_trials(storage.get_study_id_from_name(STUDY_NAME), deepcopy=False)


def open_study(path: Path) -> optuna.Study:
    """Open the journal for writing, mending whatever a crash left."""
    path.touch(PRIVATE)
    logs, is_whole = _read(path)
    if not is_whole:
        with atomic(path, PRIVATE) as file:
            file.writelines(f"{json.dumps(log)}\n".encode() for log in logs)
    Path(f"{path}.lock").unlink(missing_ok=True)
    lock: Any = _AlreadyLocked()
    storage = JournalStorage(JournalFileBackend(str(path), lock))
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
