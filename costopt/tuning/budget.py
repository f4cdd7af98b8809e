"""How long a search, and each of its trials, may take."""

import math
import re
import time
from dataclasses import dataclass, field
from datetime import timedelta
from numbers import Integral, Real

from costopt.errors import InputError
from costopt.hints import Duration

DEFAULT_SECONDS = 60.0
# The ways in which a search ends with budget left to resume.
INTERRUPTED, CLUSTER_FAULT = "interrupted", "a fault of the cluster"
_UNBUDGETED_ALLOWANCE = 600.0
_UNITS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_PART = r"(\d+\.?\d*|\.\d+) *(sec|min|[smhd]|) *"


def read_seconds(value: Duration | None, name: str) -> float | None:
    """
    >>> read_seconds("1h 30m", "time_budget")
    5400.0
    """
    if value is None:
        return None
    seconds = math.nan
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, Real):
        seconds = float(value)
    elif isinstance(value, str) and len(value) < 24 and re.fullmatch(f"({_PART})+", value.lower()):
        seconds = sum(float(n) * _UNITS[unit] for n, unit in re.findall(_PART, value.lower()))
    if not 0 < seconds < math.inf:
        raise InputError(
            f"{name} is {value!r}. Give positive seconds, or text such as '30m' or '8h'."
        )
    return seconds


@dataclass(frozen=True)
class Spent:
    """How far a run is, and against which budgets."""

    elapsed: float = 0.0
    time_budget: float | None = None
    n_trials: int | None = None
    ended_by: str | None = None


@dataclass
class Budget:
    """`spent` is the time of earlier sittings, and `started` the start of this one."""

    seconds: float | None
    trials: int | None
    trial_timeout: float | None = None
    started: float = field(default_factory=lambda: time.monotonic())
    spent: float = 0.0
    ended_by: str | None = None

    @classmethod
    def read(
        cls, time_budget: Duration | None, n_trials: int | None, trial_timeout: Duration | None
    ) -> "Budget":
        if n_trials is not None and (not isinstance(n_trials, Integral) or n_trials < 1):
            raise InputError(f"n_trials is {n_trials!r}. Give a whole number, 1 or more.")
        seconds = read_seconds(time_budget, "time_budget")
        trials = None if n_trials is None else int(n_trials)
        return cls(seconds, trials, read_seconds(trial_timeout, "trial_timeout"))

    @property
    def open_ended(self) -> bool:
        """Whether the user set no budget, so that the search ends when gains cease."""
        return self.seconds is None and self.trials is None

    @property
    def total(self) -> float:
        return DEFAULT_SECONDS if self.open_ended else self.seconds or math.inf

    @property
    def elapsed(self) -> float:
        return self.spent + time.monotonic() - self.started

    def so_far(self) -> Spent:
        total = None if self.total == math.inf else self.total
        return Spent(self.elapsed, total, self.trials, self.ended_by)

    def allowance(self, workers: int) -> float:
        """Return how long a trial may be expected to take, so that there are several to blend."""
        if self.total == math.inf:
            return _UNBUDGETED_ALLOWANCE
        return max(self.total * (0.2 if workers == 1 else 0.3), 0.5)

    def trial_limit(self, cells: int, slowest: float) -> float:
        """Return the seconds after which a trial counts as hung."""
        if self.trial_timeout:
            return self.trial_timeout
        by_size = max(30 + cells / 5000, 10 * slowest)
        return min(by_size, max(self.total / 3, 3 * slowest, 2.0))
