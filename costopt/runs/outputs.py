"""Keeping a run folder up to date while the search goes on."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from costopt.chain.assembly import Kept
from costopt.files.output import write_table
from costopt.models.outputs import write_result
from costopt.runs.folder import RunFolder
from costopt.tuning.budget import Spent
from costopt.tuning.result import SearchResult

_HEARTBEAT_SECONDS = 1.0
# Writing may take a twentieth of the driver's time.
_PAUSE_PER_SECOND_WRITING = 20
_REPORT_SECONDS = 2.0
# Windows replaces no file that a spreadsheet or a reader has open. A later write makes up for it.
_unless_open_elsewhere = partial(suppress, PermissionError)


class Outputs:
    """The loop's `Keeper`. `result` makes the search's result as it stands."""

    def __init__(self, folder: RunFolder, result: Callable[[], SearchResult]) -> None:
        self._folder, self._result = folder, result
        self.keep, self.discard_all_but = folder.keep, folder.discard_all_but
        self._written: list[int] = []
        self.finishing_seconds = self._next_beat = self._next_write = 0.0

    def checkpoint(self, spent: Spent, pool: list[Kept]) -> None:
        now, numbers = time.monotonic(), [kept.number for kept in pool]
        if now >= self._next_beat:
            with _unless_open_elsewhere():
                self._folder.note_progress(spent)
            self._next_beat = now + _HEARTBEAT_SECONDS
        if numbers != self._written and now >= self._next_write:
            with _unless_open_elsewhere():
                self._write(self._result())
                self._written = numbers
            took = time.monotonic() - now
            self._next_write = now + took * _PAUSE_PER_SECOND_WRITING
            self.finishing_seconds = 2 * took + _REPORT_SECONDS

    def finish(self, result: SearchResult) -> None:
        self._write(result, is_final=True)

    def _write(self, result: SearchResult, is_final: bool = False) -> None:
        write_result(self._folder.path, result, is_final)
        write_table(self._folder.path / "trials.csv", result.trials, index=True)
