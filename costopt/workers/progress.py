"""Progress on standard error: a live bar in a terminal or notebook, and plain lines in a log."""

import sys
import time

from tqdm import tqdm

_FIRST_PAUSE, _LONGEST_PAUSE = 2.0, 60.0


class _Bar(tqdm):
    # No monitor thread: the driver forks.
    monitor_interval = 0


class Progress:
    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self._bar: _Bar | None = None
        self._pause, self._due = _FIRST_PAUSE, 0.0

    def say(self, text: str) -> None:
        if self.enabled:
            print(text, file=sys.stderr, flush=True)

    def update(self, share: float, text: str) -> None:
        now = time.monotonic()
        if not self.enabled or now < self._due:
            return
        if sys.stderr.isatty() or "ipykernel" in sys.modules:
            if self._bar is None:
                self._bar = _Bar(
                    total=1, leave=False, bar_format="{percentage:3.0f}%|{bar:20}| {desc}"
                )
            self._bar.n = min(share, 1)
            self._bar.set_description_str(text)
            self._due = now + 0.2
        else:
            self.say(f"{min(share, 1):4.0%} {text}")
            self._due, self._pause = now + self._pause, min(self._pause * 1.5, _LONGEST_PAUSE)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
