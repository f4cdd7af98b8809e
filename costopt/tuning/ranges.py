"""The values that one parameter may take, as a space file writes them."""

from collections.abc import Collection
from dataclasses import dataclass

from optuna import Trial

from costopt.errors import InputError, suggestion
from costopt.hints import Plain, Scalar

_SCALARS = (bool, int, float, str, type(None))


@dataclass(frozen=True)
class Choice:
    """The first option is the starting value."""

    options: list[Plain]

    @property
    def ends(self) -> list[Plain]:
        return self.options

    def nearest(self, value: object) -> Plain:
        return value if value in self.options else self.options[0]

    def suggest(self, trial: Trial, name: str) -> Scalar:
        return trial.suggest_categorical(name, self.options)


@dataclass(frozen=True)
class Interval:
    """Whole numbers if both ends are."""

    low: float
    high: float
    log: bool = False
    start: float | None = None

    @property
    def ends(self) -> list[float]:
        return [self.nearest(self.low), self.nearest(self.high)]

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    def nearest(self, value: object) -> float:
        if not isinstance(value, int | float):
            value = self.start
        if value is None:
            value = (self.low * self.high) ** 0.5 if self.log else (self.low + self.high) / 2
        value = min(max(value, self.low), self.high)
        return round(value) if self.whole else float(value)

    def suggest(self, trial: Trial, name: str) -> float:
        if self.whole:
            return trial.suggest_int(name, int(self.low), int(self.high), log=self.log)
        return trial.suggest_float(name, self.low, self.high, log=self.log)


Range = Choice | Interval


def read_range(given: Plain, key: str) -> Range:
    """A single value is fixed, a list is a choice, and a table with low and high is an interval."""
    if not isinstance(given, dict):
        options = list(given) if isinstance(given, list | tuple) else [given]
        if not options or not all(isinstance(option, _SCALARS) for option in options):
            raise InputError(f"{key} must be a value, a list of values, or {{ low, high }}.")
        return Choice(options)
    check_keys(given, ("low", "high", "log", "start"), key)
    numbers = [given.get("low"), given.get("high"), given.get("start", given.get("low"))]
    if not all(isinstance(number, int | float) for number in numbers):
        raise InputError(f"{key} needs numbers for low and high, as in {{ low = 1, high = 9 }}.")
    interval = Interval(**given)
    if not interval.low <= given.get("start", interval.low) <= interval.high:
        raise InputError(f"{key} must have low <= start <= high, but it is {given}.")
    if interval.log and interval.low <= 0:
        raise InputError(f"{key} has log = true, so low must be above 0, not {interval.low}.")
    return interval


def check_keys(given: object, valid: Collection[str], where: str) -> None:
    if not isinstance(given, dict):
        raise InputError(f"{where} must be a table of keys and values, not {given!r}.")
    for key in given:
        if key not in valid:
            path = f"{where}.{key}" if where else key
            raise InputError(
                f"The search space has an unknown key {path}. {suggestion(key, valid)}"
            )
