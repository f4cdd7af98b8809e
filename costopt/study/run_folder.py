"""The run folder: what a search writes so that it can be resumed, watched and reopened."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock, Timeout
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from costopt.errors import InputError, RunError, listing
from costopt.models.archive import (
    FORMAT_VERSION,
    Trusted,
    check_version,
    read_archive,
    write_archive,
)
from costopt.study.pool import Kept, survivors
from costopt.study.problem import Problem
from costopt.tables.folds import Folds
from costopt.tables.output import PARTIAL_SUFFIX, atomic

STUDY_NAME = "costopt"
PRIVATE = 0o600
_LOCK = "driver.lock"
# A killed driver's workers share its lock for the moment that they outlive it.
_LOCK_WAIT_SECONDS = 1.5


@contextmanager
def quiet_optuna() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)


class _AlreadyLocked:
    """The driver's lock guards the journal. Optuna's own would go stale when it is killed."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        return None


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self.finishing_seconds = 0.0
        self._journal, self._manifest = self.path / "journal.log", self.path / "run.json"

    @property
    def exists(self) -> bool:
        return self._manifest.is_file()

    @contextmanager
    def driving(self) -> Iterator[None]:
        """Become the folder's only writer, creating it if need be."""
        self._refuse_foreign_files()
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self.path.chmod(0o700)
            with FileLock(self.path / _LOCK, _LOCK_WAIT_SECONDS, PRIVATE):
                for leftover in self.path.glob(f"**/.*{PARTIAL_SUFFIX}"):
                    leftover.unlink()
                yield
        except Timeout:
            raise RunError(
                f"Another search is running in {self.path}. Wait for it, stop it, or choose "
                "another folder; `costopt status` shows how far it is."
            ) from None
        except OSError as error:
            raise RunError(
                f"Cannot write to {self.path}: {error.strerror or error}. Finished trials are "
                "safe. Free disk space or mend the permissions, then run the same search again."
            ) from None

    def _refuse_foreign_files(self) -> None:
        if self.exists or not self.path.exists():
            return
        if not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Name a new or empty folder for the run.")
        others = [
            p.name for p in self.path.iterdir() if p.name != _LOCK and p.suffix != PARTIAL_SUFFIX
        ]
        if others:
            raise InputError(
                f"{self.path} holds other files ({listing(sorted(others), 3)}) and is no run "
                "folder, so it is left alone. Name a new or empty folder."
            )

    def is_live(self) -> bool:
        try:
            with FileLock(self.path / _LOCK, 0, PRIVATE):
                return False
        except Timeout:
            return True
        except OSError:
            return False

    def manifest(self) -> dict[str, Any]:
        try:
            manifest = json.loads(self._manifest.read_bytes())
            if manifest["format"] != "costopt run":
                raise ValueError
            check_version(manifest["format_version"], self.path)
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(
                f"{self.path} is not a run folder: it has no run.json that costopt wrote. "
                "Name the folder that was given as run_dir= (--out), or a new one."
            ) from None
        return dict(manifest)

    def begin(self, problem: Problem, settings: dict[str, Any]) -> tuple[Problem, dict[str, Any]]:
        """Store a new run, or return the stored problem and settings if they match these."""
        if self.exists:
            self.manifest()
        # A run that never started a trial, say because its cluster was down, binds nobody.
        if not self.trials():
            (self.path / "problem.zip").unlink(missing_ok=True)
            header = {"format": "costopt run", "format_version": FORMAT_VERSION}
            self.write_json(
                "run.json", header | {"signature": problem.signature, "settings": settings}
            )
        manifest = self.manifest()
        stored = manifest["settings"]
        self._refuse_differences(
            _comparable(manifest["signature"], stored), _comparable(problem.signature, settings)
        )
        (self.path / "pool").mkdir(0o700, exist_ok=True)
        if (self.path / "problem.zip").exists():
            return self.problem(), stored
        content = {name: getattr(problem, name) for name in problem.__dataclass_fields__}
        content["folds"] = {"splits": problem.folds.splits, "forward": problem.folds.forward}
        with atomic(self.path / "problem.zip", PRIVATE) as file:
            write_archive(file, "problem", content)
        return problem, stored

    def _refuse_differences(self, stored: dict[str, Any], given: dict[str, Any]) -> None:
        words = {
            "X": "the data (X)",
            "y": "the labels (y)",
            "cost_matrix": "the costs (cost_matrix)",
        }
        words |= {"random_state": "random_state (--seed)"}
        plain = ("positive", "cv", "gap", "drop", "keep", "prevalence", "random_state", "blend")
        differences = [
            words.get(key, key)
            + (f" (was {stored[key]!r}, now {given[key]!r})" if key in plain else "")
            for key in given
            if stored[key] != given[key]
        ]
        if differences:
            raise InputError(
                f"{self.path} holds a run that differs in {', '.join(differences)}. Repeat its "
                "arguments to resume it, or name a new folder."
            )

    def problem(self) -> Problem:
        content = read_archive(self.path / "problem.zip", "problem")
        return Problem(folds=Folds(**content.pop("folds")), **content)

    def open_study(self) -> optuna.Study:
        """Open the journal for writing, mending whatever a crash left."""
        self._journal.touch(PRIVATE)
        # The next write would be glued to a torn line, which corrupts the study for good.
        os.truncate(self._journal, self._journal.read_bytes().rfind(b"\n") + 1)
        Path(f"{self._journal}.lock").unlink(missing_ok=True)
        storage = self._storage()
        if storage.get_all_studies():
            study = optuna.load_study(study_name=STUDY_NAME, storage=storage)
        else:
            study = optuna.create_study(study_name=STUDY_NAME, storage=storage)
        for trial in study.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
            for key, value in (("cause", "stopped"), ("reason", "stopped: its driver was lost")):
                storage.set_trial_user_attr(trial._trial_id, key, value)
            study.tell(trial.number, state=TrialState.FAIL)
        return study

    def _storage(self) -> JournalStorage:
        lock: Any = _AlreadyLocked()
        return JournalStorage(JournalFileBackend(str(self._journal), lock))

    def trials(self) -> list[optuna.trial.FrozenTrial]:
        """Read the journal without writing to it."""
        if not self._journal.exists():
            return []
        storage = self._storage()
        studies = storage.get_all_studies()
        return storage.get_all_trials(studies[0]._study_id, deepcopy=False) if studies else []

    def keep(self, kept: Kept) -> None:
        with atomic(self.path / "pool" / f"{kept.number}.zip", PRIVATE) as file:
            write_archive(file, "trial", vars(kept))

    def discard_all_but(self, pool: list[Kept]) -> None:
        numbers = {str(kept.number) for kept in pool}
        for path in (self.path / "pool").glob("*.zip"):
            if path.stem not in numbers:
                path.unlink()

    def pool(self, trials: list[optuna.trial.FrozenTrial], trusted: Trusted | None) -> list[Kept]:
        found = []
        for number in (trial.number for trial in trials if trial.state == TrialState.COMPLETE):
            path = self.path / "pool" / f"{number}.zip"
            try:
                found += [Kept(**read_archive(path, "trial", trusted))] if path.exists() else []
            except InputError:
                # A live driver may have discarded it just now.
                if path.exists():
                    raise
        return survivors(found)

    def write_json(self, name: str, content: dict[str, Any]) -> None:
        with atomic(self.path / name, PRIVATE) as file:
            file.write(json.dumps(content, indent=2, allow_nan=False).encode() + b"\n")

    def note_progress(self, progress: dict[str, Any]) -> None:
        self.write_json("progress.json", progress | {"written": time.time()})

    def progress(self) -> dict[str, Any]:
        path = self.path / "progress.json"
        unstarted = {"elapsed": 0.0, "time_budget": None, "n_trials": None, "ended_by": None}
        return dict(json.loads(path.read_bytes())) if path.exists() else unstarted


def _comparable(signature: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """A preset is compared by name, so that a run outlives a release that changes the preset."""
    space = settings["space_name"] if settings["is_preset"] else settings["space"]
    return dict(json.loads(json.dumps(signature | {"space": space, "blend": settings["blend"]})))
