"""Whether a search is the one that a run folder holds."""

import json
from collections.abc import Callable

from costopt.errors import listing
from costopt.hints import Plain
from costopt.tuning.result import RunSettings
from costopt.tuning.space_files import changed
from costopt.validation.problem import Problem

_WORDS = {"X": "the data (X)", "y": "the labels (y)", "cost_matrix": "the costs (cost_matrix)"}
_WORDS |= {"random_state": "random_state (--seed)"}
# The others are stored as fingerprints.
_READABLE = {"positive", "cv", "gap", "drop", "keep", "text", "monotone", "prevalence"}
_READABLE |= {"random_state", "blend"}


def differences(
    run: tuple[dict[str, Plain], RunSettings],
    problem: Problem,
    settings: RunSettings,
    stored_problem: Callable[[], Problem],
) -> list[str]:
    """Name the arguments in which a search differs from a `run`'s signature and settings."""
    stored, words = _comparable(*run), dict(_WORDS)
    given = _comparable(problem.signature, settings) | _same_space(run[1], settings)
    if stored["X"] != given["X"] and (before := stored_problem().cohort) and problem.cohort:
        names = before.columns_unlike(problem.cohort)
        words["X"] += f" at {listing(names)}" if names else ""
    return [
        words.get(key, key) + f" (was {stored[key]!r}, now {given[key]!r})" * (key in _READABLE)
        for key in given
        if stored[key] != given[key]
    ]


def _comparable(signature: dict[str, Plain], settings: RunSettings) -> dict[str, Plain]:
    """A space is compared by the user's changes, so that a run outlives a new release's presets."""
    space = [settings.space["changes"], settings.space["own"]]
    return dict(json.loads(json.dumps(signature | {"space": space, "blend": settings.blend})))


def _same_space(stored: RunSettings, given: RunSettings) -> dict[str, Plain]:
    """Where a run did not record the changes, they match if making them again alters nothing."""
    space, (_, *changes) = stored.space, given.space["changes"]
    if space["changes"] is not None or stored.space_name != given.space_name:
        return {}
    bare = {key: value for key, value in space.items() if key not in ("own", "changes")}
    is_same = json.loads(json.dumps(changed(bare, changes))) == bare
    return {"space": [None, given.space["own"]]} if is_same else {}
