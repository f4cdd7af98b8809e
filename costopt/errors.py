"""Errors that a user can mend, and the phrases that they share."""

import difflib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class CostoptError(Exception):
    """Base of every error that a user can mend.

    A message names an argument as "drop= (--drop)". Only the command line shows the flag.
    """

    def __str__(self) -> str:
        return re.sub(r" \(--[^()]*\)", "", self.with_flags)

    @property
    def with_flags(self) -> str:
        """The message as the command line shows it."""
        return super().__str__()


class InputError(CostoptError, ValueError):
    """Data, costs, a file or an argument cannot be used as given."""


class RunError(CostoptError):
    """A search cannot go on: its folder, its workers or all of its trials failed."""


class ClusterError(RunError):
    """A cluster can run no more trials. A search that has finished some ends with those."""


class Unworkable(Exception):
    """A task cannot work on this data. The search records why and goes on."""


@contextmanager
def library_refusals() -> Iterator[None]:
    """Wrap a library's own training. What is raised anywhere else is a fault, not a refusal."""
    try:
        yield
    except Exception as error:
        # LightGBM's own error is a plain Exception, and this module imports no learner.
        if isinstance(error, ValueError | RuntimeError) or type(error).__name__ == "LightGBMError":
            raise Unworkable(one_line(error)) from error
        raise


def one_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


def listing(values: Iterable[object], most: int = 8) -> str:
    """Return the first few values, quoted so that a user's text stays inert.

    >>> listing("abc", most=2)
    "'a', 'b' and 1 more"
    """
    items = list(values)
    shown = ", ".join(
        repr(item.item() if hasattr(item, "item") else item)[:80] for item in items[:most]
    )
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def suggestion(name: object, valid: Iterable[object]) -> str:
    """Return a sentence with the nearest valid name, or with the choices if none is near."""
    names = {str(choice).casefold(): choice for choice in valid}
    nearest = difflib.get_close_matches(str(name).casefold(), names, n=1)
    if nearest:
        return f"Did you mean {names[nearest[0]]!r}?"
    return f"Choose from {listing(names.values(), 20)}."
