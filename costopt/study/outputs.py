"""Keeping a run folder's model, front and summary up to date while the search goes on."""

import time
from collections.abc import Callable
from typing import Any

from costopt.study.result import SearchResult
from costopt.study.run_folder import RunFolder
from costopt.tables.output import write_csv

_HEARTBEAT_SECONDS = 1.0
# Writing may take a twentieth of the driver's time.
_PAUSE_PER_SECOND_WRITING = 20
_REPORT_SECONDS = 1.0


class Outputs:
    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self._written: list[int] = []
        self._next_beat = self._next_write = 0.0

    def checkpoint(
        self, progress: dict[str, Any], numbers: list[int], result: Callable[[], SearchResult]
    ) -> None:
        """Note the time spent, and rewrite the outputs if the pool's `numbers` have changed."""
        now = time.monotonic()
        if now >= self._next_beat:
            self.folder.note_progress(progress)
            self._next_beat = now + _HEARTBEAT_SECONDS
        if numbers != self._written and now >= self._next_write:
            self._write(result())
            took = time.monotonic() - now
            self._written, self._next_write = numbers, now + took * _PAUSE_PER_SECOND_WRITING
            self.folder.finishing_seconds = 2 * took + _REPORT_SECONDS

    def finish(self, result: SearchResult) -> None:
        self._write(result)
        result.report(self.folder.path / "report.html")

    def _write(self, result: SearchResult) -> None:
        path = self.folder.path
        result.best.save(path / "model.costopt")
        write_csv(path / "front.csv", result.front, index=True)
        write_csv(path / "trials.csv", result.trials, index=True)
        self.folder.write_json("summary.json", result.summary())
