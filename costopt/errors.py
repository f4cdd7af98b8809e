"""Errors that a user can mend, and the phrases that they share."""

import difflib
from collections.abc import Iterable
from typing import Any


class CostoptError(Exception):
    """Base of every error that a user can mend."""


class InputError(CostoptError, ValueError):
    """Data, costs, a file or an argument cannot be used as given."""


class RunError(CostoptError):
    """A search cannot go on: its folder, its workers or all of its trials failed."""


def listing(values: Iterable[Any], most: int = 8) -> str:
    """Return the first few values, quoted so that a user's text stays inert.

    >>> listing("abc", most=2)
    "'a', 'b' and 1 more"
    """
    items = list(values)
    shown = ", ".join(
        repr(item.item() if hasattr(item, "item") else item)[:80] for item in items[:most]
    )
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def suggestion(name: Any, valid: Iterable[Any]) -> str:
    """Return a sentence with the nearest valid name, or with the choices if none is near."""
    names = {str(choice).casefold(): choice for choice in valid}
    nearest = difflib.get_close_matches(str(name).casefold(), names, n=1)
    if nearest:
        return f"Did you mean {names[nearest[0]]!r}?"
    return f"Choose from {listing(names.values(), 20)}."
