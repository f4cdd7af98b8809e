"""The run folder: what a search writes so that it can be resumed, watched and reopened."""

import errno
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import astuple, replace
from pathlib import Path

import optuna
from filelock import FileLock, Timeout
from optuna.trial import TrialState

from costopt.chain.assembly import Kept
from costopt.errors import InputError, RunError, listing
from costopt.files.output import PARTIAL_SUFFIX, PRIVATE, atomic, write_json
from costopt.files.run_files import RUN_FORMAT
from costopt.hints import FilePath, Plain
from costopt.runs import journal
from costopt.runs.matching import differences
from costopt.storage.archive import read_archive, write_archive
from costopt.storage.foreign import Trusted
from costopt.storage.migrations import FORMAT_VERSION, migrated
from costopt.tuning.budget import Spent
from costopt.tuning.pool import survivors
from costopt.tuning.result import RunSettings
from costopt.validation.problem import Problem

_LOCK = "driver.lock"
# The keys of run.json's settings and of progress.json, in the order of their classes' fields.
_SETTINGS_KEYS = ("space_name", "space", "blend", "versions")
_PROGRESS_KEYS = ("elapsed", "time_budget", "n_trials", "ended_by")
# A killed driver's workers share its lock for the moment that they outlive it.
_LOCK_WAIT_SECONDS = 1.5
_DISK_ERRORS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EROFS, errno.EACCES}
_DISK_ERRORS |= {errno.EPERM, errno.ENOENT, errno.ENOTDIR, errno.EEXIST, errno.ENAMETOOLONG}


class RunFolder:
    def __init__(self, path: FilePath) -> None:
        self.path = Path(path).absolute()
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
            if error.errno not in _DISK_ERRORS:
                raise
            raise RunError(
                f"Cannot write to {self.path}: {error.strerror or error}. Finished trials are "
                "safe. Free disk space, mend the permissions or close the folder's files in other "
                "programs, then run the same search again."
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

    def manifest(self) -> tuple[dict[str, Plain], RunSettings]:
        """Return the problem's signature and the run's settings."""
        try:
            manifest = json.loads(self._manifest.read_bytes())
            if manifest["format"] != RUN_FORMAT:
                raise ValueError
            manifest = migrated("run", manifest, manifest["format_version"], self.path)
            settings = RunSettings(*(manifest["settings"][key] for key in _SETTINGS_KEYS))
            return manifest["signature"], settings
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(
                f"{self.path} is not a run folder: it has no run.json that costopt wrote. "
                "Name the folder that was given as run_dir= (--out), or a new one."
            ) from None

    def begun(self) -> Problem | None:
        """Return the problem of a run that can be resumed."""
        started = self.exists and self.manifest() and any((self.path / "pool").glob("*.zip"))
        return self.problem() if started else None

    def begin(self, problem: Problem, settings: RunSettings) -> tuple[Problem, RunSettings]:
        """Store a new run, or return the stored problem and settings if they match these."""
        given = problem.signature, settings
        signature, settings = self.manifest() if self.exists else given
        # A run that never completed a trial, say because its cluster was down, binds nobody.
        if not any(trial.state == TrialState.COMPLETE for trial in self.trials()):
            for name in ("problem.zip", "journal.log", "progress.json"):
                (self.path / name).unlink(missing_ok=True)
            signature, settings = given
        if found := differences((signature, settings), problem, given[1], self.problem):
            raise InputError(
                f"{self.path} holds a run that differs in {', '.join(found)}. Repeat its "
                "arguments to resume it, or name a new folder."
            )
        header = {"format": RUN_FORMAT, "format_version": FORMAT_VERSION, "signature": signature}
        stored = dict(zip(_SETTINGS_KEYS, astuple(settings), strict=True))
        write_json(self.path / "run.json", header | {"settings": stored})
        (self.path / "pool").mkdir(0o700, exist_ok=True)
        if (self.path / "problem.zip").exists():
            return self.problem(), settings
        with atomic(self.path / "problem.zip", PRIVATE) as file:
            write_archive(file, problem)
        return problem, settings

    def problem(self) -> Problem:
        return read_archive(self.path / "problem.zip", Problem)

    def open_study(self) -> optuna.Study:
        return journal.open_study(self._journal)

    def trials(self) -> list[optuna.trial.FrozenTrial]:
        return journal.read_trials(self._journal)

    def keep(self, kept: Kept) -> None:
        with atomic(self.path / "pool" / f"{kept.number}.zip", PRIVATE) as file:
            write_archive(file, kept)

    def discard_all_but(self, pool: list[Kept]) -> None:
        numbers = {str(kept.number) for kept in pool}
        for path in (self.path / "pool").glob("*.zip"):
            if path.stem not in numbers:
                # On Windows a reader may have it open. It goes with the next one.
                with suppress(PermissionError):
                    path.unlink()

    def pool(self, trials: list[optuna.trial.FrozenTrial], trusted: Trusted | None) -> list[Kept]:
        found = []
        for number in (trial.number for trial in trials if trial.state == TrialState.COMPLETE):
            path = self.path / "pool" / f"{number}.zip"
            try:
                found += [read_archive(path, Kept, trusted)] if path.exists() else []
            except InputError:
                # A live driver may have discarded it just now.
                if path.exists():
                    raise
        return survivors(found)

    def note_progress(self, spent: Spent) -> None:
        progress = dict(zip(_PROGRESS_KEYS, astuple(spent), strict=True))
        write_json(self.path / "progress.json", progress | {"written": time.time()})

    def progress(self, live: bool = False) -> Spent:
        """With a `live` driver, the time since its last note counts too."""
        try:
            found = json.loads((self.path / "progress.json").read_bytes())
            spent = Spent(*(found[key] for key in _PROGRESS_KEYS))
            since = time.time() - found["written"] if live else 0
            return replace(spent, elapsed=spent.elapsed + since)
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            # The journal knows when the last trial ended.
            return Spent(max((t.user_attrs.get("elapsed", 0.0) for t in self.trials()), default=0))
