"""Scoring a file a chunk at a time, so that memory does not grow with its rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from costopt.chain.links import Policy
from costopt.columns.cells import RawTable, Spelling
from costopt.columns.changes import SAMPLE_ROWS
from costopt.columns.features import Features
from costopt.columns.table import Table
from costopt.decisions.capacity import Capacity
from costopt.decisions.rule import Choices, probabilities_of
from costopt.errors import InputError, listing
from costopt.models.checking import unusual_names
from costopt.models.explanation import reasons
from costopt.models.scoring import Reading, Scorer, periods_of
from costopt.threads import threaded_map, usable_threads


@dataclass(frozen=True)
class Asked:
    """The columns to copy, how many reasons to give, and the places to share out in each period."""

    identifiers: list[str]
    reasons: int | None
    capacity: Capacity
    per: str | None


@dataclass(frozen=True)
class _Weighed:
    copied: pd.DataFrame
    figures: pd.DataFrame
    choices: Choices
    periods: pd.Series | None

    @classmethod
    def joined(cls, parts: list["_Weighed"]) -> "_Weighed":
        return cls(
            pd.concat(part.copied for part in parts),
            pd.concat(part.figures for part in parts),
            Choices.joined([part.choices for part in parts]),
            None if parts[0].periods is None else pd.concat(part.periods for part in parts),
        )


def answers(
    scorer: Scorer,
    policy: Policy,
    chunks: Iterable[RawTable],
    asked: Asked,
    check: bool,
    reading: Reading,
) -> Iterator[pd.DataFrame]:
    """Yield each row's decision, probabilities, unusual columns and reasons.

    The input check comes after the last part, so use none of them before the end.
    """

    def weighed(chunk: RawTable) -> tuple[Table, Features, _Weighed]:
        table, features = scorer.read(chunk, False, reading)
        return table, features, _weigh(scorer, policy, asked, table, features)

    # A thread cannot be interrupted, and a chunk's reasons can take minutes.
    found = threaded_map(weighed, chunks, usable_threads() if asked.reasons is None else 1)
    parts: Iterable[_Weighed] = (
        _checked(scorer, found, reading) if check else (part for _, _, part in found)
    )
    # Under a capacity the rows compete, so all must be weighed first.
    if asked.capacity is not None:
        parts = [_Weighed.joined(list(parts))]
    for part in parts:
        codes = scorer.rule(policy, asked.capacity, part.periods)(part.choices)
        part.figures.insert(0, "prediction", scorer.decisions(policy).decode(codes))
        if len(clashes := part.copied.columns.intersection(part.figures.columns)):
            raise InputError(
                f"--id {listing(clashes)} clashes with a column of the output. Rename it."
            )
        yield pd.concat([part.copied, part.figures], axis=1).reset_index(drop=True)


def _checked(
    scorer: Scorer, found: Iterable[tuple[Table, Features, _Weighed]], reading: Reading
) -> Iterator[_Weighed]:
    """A sorted file's chunks are subgroups, so the check is made once, on a sample of them all."""
    frames: list[pd.DataFrame] = []
    samples: list[Features] = []
    stride = 0
    for table, features, part in found:
        stride = stride or len(table) // SAMPLE_ROWS + 1
        rows = np.arange(0, len(table), stride)
        frames.append(table.frame.take(rows))
        samples.append(features[rows])
        if (count := sum(map(len, frames))) > 4 * SAMPLE_ROWS:
            half, stride = np.arange(0, count, 2), 2 * stride
            frames, samples = [pd.concat(frames).take(half)], [Features.joined(samples)[half]]
        yield part
    sample = scorer.chain.columns.table(RawTable(pd.concat(frames)), Spelling.given(**reading))
    scorer.checker.refuse_changes(sample, Features.joined(samples))


def _weigh(
    scorer: Scorer, policy: Policy, asked: Asked, table: Table, features: Features
) -> _Weighed:
    chain, classes = scorer.chain, scorer.chain.calibration.classes
    positions = dict.fromkeys(table.position(name, "--id") for name in asked.identifiers)
    chances = probabilities_of(logits := chain.logits(features))
    found = {"probability": chances[:, classes.first_event :].sum(axis=1)}
    for code in classes.sorted_codes if len(classes) > 2 else ():
        found[f"probability_{classes.labels[code]}"] = chances[:, code]
    found["unusual"] = unusual_names(chain.columns, table, features)
    figures = pd.DataFrame(found, table.frame.index)
    if asked.reasons is not None:
        figures = figures.join(reasons(chain, table, features, asked.reasons))
    return _Weighed(
        table.frame.iloc[:, list(positions)],
        figures,
        scorer.weigh(policy, table, logits),
        periods_of(table, asked.per),
    )
