"""From a user's arguments to a checked problem. Every refusal of bad input happens here, early."""

import secrets
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from numbers import Integral

import numpy as np
from scipy.special import chdtrc
from threadpoolctl import threadpool_limits

from costopt.columns.cells import Spelling
from costopt.columns.dates import DateColumn, holds_dates
from costopt.columns.features import Features
from costopt.columns.kinds import Column, Values
from costopt.columns.learning import Findings, learn_columns, with_usual_gaps
from costopt.columns.levels import CategoryColumn
from costopt.columns.numbers import NumberColumn, read_numbers
from costopt.columns.schema import Columns
from costopt.columns.table import Table, TableLike, require_present
from costopt.decisions.costs import CostMatrix, Costs, CostTable, is_matrix, read_costs
from costopt.decisions.labels import BOOLEAN_WORDS, Classes, as_list, read_labels
from costopt.decisions.scored import check_prevalence, class_shares, shares_at
from costopt.errors import InputError, listing
from costopt.hints import Names, PerRow
from costopt.validation import guards
from costopt.validation.cohort import Cohort
from costopt.validation.copies import is_discrete, refuse_oversampling
from costopt.validation.folds import Folds, Splitter, dealt_splits, make_folds
from costopt.validation.identifiers import Identifiers
from costopt.validation.interpolation import refuse_interpolation
from costopt.validation.problem import DataOptions, Problem, fingerprint, read_rival, resolve_costs
from costopt.validation.repeats import repeated_rows
from costopt.validation.timeline import read_timeline


# More threads gain nothing on the guards' small products, and stall on a busy machine.
@threadpool_limits.wrap(1)
def prepare(
    X: TableLike,
    y: PerRow,
    cost_matrix: CostMatrix,
    options: DataOptions,
    resumed: Problem | None = None,
) -> tuple[Problem, Features, Table]:
    """Return the problem, its features and the user's table.

    A `resumed` problem's columns are read as they were then, so that its signature can be compared.
    """
    spelling = Spelling.given(options.decimal, options.date_order, options.missing)
    table = Table(X, spelling, resumed.columns.spelling if resumed else None)
    if 0 in table.frame.shape:
        raise InputError(
            f"X is empty: {len(table)} rows and {len(table.names)} feature(s) "
            f"(shape={table.frame.shape}) while a minimum of 1 is required. Pass the data."
        )
    if (seed := options.random_state) is None:
        seed = resumed.seed if resumed else secrets.randbelow(2**30)
    if not isinstance(seed, Integral) or not 0 <= seed < 2**31 - 2000:
        raise InputError(f"random_state (--seed) is {seed!r}. Give a whole number, 0 to 2 billion.")
    has_matrix = is_matrix(cost_matrix)
    classes, codes = read_labels(table.per_row(y, "y"), options.positive, has_matrix=has_matrix)
    if not has_matrix:
        guards.refuse_stray_labels(classes, codes, isinstance(cost_matrix, Costs))
    prevalence = check_prevalence(options.prevalence)
    weights, given_groups = table.weights(options.sample_weight), table.groups(options.groups)
    timeline = read_timeline(table, options.timestamps, options.gap)
    # Pairs from a generator can be read only once.
    cv = list(options.cv) if isinstance(options.cv, Iterator) else options.cv
    if options.score and options.timestamps is None and np.bincount(codes).min() >= 5:
        cv = dealt_splits(codes, given_groups)
    folding = partial(make_folds, cv, codes, classes, weights, timeline=timeline, seed=int(seed))
    folds, groups = folding(groups=given_groups), given_groups
    described_cv = _describe_cv(options.cv if options.score else cv, folds)
    shares = shares_at(class_shares(codes, weights, len(classes)), classes.first_event, prevalence)
    costs = read_costs(cost_matrix, classes, shares)
    cost_values = resolve_costs(costs, table, codes, classes)

    if resumed:
        columns, findings, features = resumed.columns, resumed.findings, _read_again(resumed, table)
    elif options.score:
        columns, features, findings = _only_score(table, options.score, classes)
    else:
        columns, features, findings, groups = _examine(
            table, y, options, costs, codes, classes, groups, timeline.times if timeline else None
        )
        if findings.grouped_by is not None:
            try:
                folds = folding(groups=groups, found_groups=True)
            except InputError as error:
                raise InputError(
                    f"Rows that repeat must stay on one side of every split. {error} If they are "
                    "separate cases, give each its own value in groups= (--groups)."
                ) from None
    monotone = _directions(options, table, columns, classes)
    against = None if options.against is None else read_rival(table, options.against, len(classes))
    if against:
        (name, scores), rows = against, folds.scored
        guards.refuse_reversal(scores[rows], codes[rows], weights[rows], f"against ({name})")
    texts = [part for text in features.texts for part in (text.indices, text.data)]
    signature = {
        "X": fingerprint(features.values, [column.name for column in columns.used], *texts),
        "y": fingerprint(np.argsort(classes.sorted_codes)[codes], sorted(map(str, classes.labels))),
        "cost_matrix": fingerprint(cost_values, costs.without_values(), *costs.actions or ()),
        "positive": classes.events,
        "cv": described_cv,
        "groups": None if given_groups is None else fingerprint(given_groups),
        "timestamps": timeline and fingerprint(timeline.times),
        "gap": timeline and timeline.gap,
        "sample_weight": None if options.sample_weight is None else fingerprint(weights),
        "prevalence": prevalence,
        "random_state": int(seed),
        "monotone": monotone,
        "against": against and fingerprint(against[1]),
    }
    for role in ("drop", "keep", "text"):
        signature[role] = [
            table.names[n] for n in sorted(_positions(table, getattr(options, role), role))
        ]
    problem = Problem(
        columns,
        classes,
        codes,
        weights,
        groups,
        folds,
        costs.without_values(),
        cost_values,
        {name: table.numbers(name, "costs") for name in costs.columns},
        prevalence,
        findings,
        signature,
        is_discrete(features.values),
        monotone,
        against,
        Cohort.of(table, columns, features, codes >= classes.first_event),
    )
    return problem, features, table


def _examine(
    table: Table,
    target: PerRow,
    options: DataOptions,
    costs: CostTable,
    y: np.ndarray,
    classes: Classes,
    groups: np.ndarray | None,
    times: np.ndarray | None,
) -> tuple[Columns, Features, Findings, np.ndarray | None]:
    """Learn the columns, and put them before the guards. Return also the groups to split by."""
    kept, dropped = _positions(table, options.keep, "keep"), _positions(table, options.drop, "drop")
    text, is_event = _positions(table, options.text, "text"), y >= classes.first_event
    if both := (kept | text) & dropped:
        raise InputError(
            f"{table.names[both.pop()]!r} is in both drop and keep or text. Choose one."
        )
    roles = [
        name
        for name in (target, options.groups, options.sample_weight, options.against)
        if isinstance(name, str)
    ]
    unused = dropped | (_positions(table, roles, "its role") - kept)
    clock = None
    if isinstance(options.timestamps, str):
        position = table.position(options.timestamps, "timestamps")
        clock = None if position in kept else table.names[position]
    has_dates = clock is not None and any(
        name != clock and n not in unused and holds_dates(column.dropna().iloc[:200])
        for n, (name, column) in enumerate(zip(table.names, table.columns, strict=True))
        if column.dtype.kind in "OMU"
    )

    def adapt(column: Column, values: Values) -> Column | None:
        return (
            _without_trend(column, values, is_event, has_dates) if column.name == clock else column
        )

    identifiers = Identifiers(is_event, groups is not None)
    features_anyway = (
        kept
        | text
        | _positions(table, [*costs.columns, *(options.monotone or ())], "costs or monotone")
    )
    features_anyway |= _positions(table, clock, "timestamps")
    columns, features, findings = learn_columns(
        table, unused, features_anyway, text, identifiers, adapt
    )
    guards.refuse_telling_gaps(features.values, columns, is_event, {table.names[n] for n in kept})
    given = groups
    owners = [columns.used[owner].name for owner in columns.owners]
    is_tested = (columns.levels == 0) & ~np.isin(owners, [table.names[n] for n in kept])
    refuse_interpolation(features.values, np.flatnonzero(is_tested), owners, y, classes, groups)
    if groups is None:
        entity = identifiers.entity(features, columns.levels, owners)
        if entity is not None:
            groups, findings.grouped_by = identifiers.repeating[entity], entity
            groups = np.where(groups < 0, groups.max() + np.cumsum(groups < 0), groups)
            if entity in owners and len(columns.used) > 1:
                columns, features = columns.without(entity, features)
                findings.identifiers.append(entity)
    refuse_oversampling(features.values, y, classes, groups, given is not None, times)
    if (
        groups is None
        and (groups := repeated_rows(features.values, columns.levels, is_event)) is not None
    ):
        findings.grouped_by = ""
    findings.separating = guards.separating_columns(
        features.values, columns, y, classes.first_event
    )
    findings.codes = guards.telling_codes(features.values, columns, is_event)
    return with_usual_gaps(columns, features.values), features, findings, groups


def _only_score(table: Table, name: str, classes: Classes) -> tuple[Columns, Features, Findings]:
    if len(classes) > 2:
        raise InputError(
            f"One score ranks two classes, but there are {listing(classes.labels)}. Merge them "
            "into two."
        )
    position = table.position(name, "the score")
    name, values = table.names[position], table.columns[position]
    numbers = read_numbers(values, table.context, is_flag=True)
    require_present(values, np.isnan(numbers.checked(values, "A score must be a number.")))
    column = NumberColumn.learn(name, values, numbers)
    given = table.context.options
    spelling = replace(given, decimal=given.decimal or numbers.decimal, grouped=numbers.grouped)
    columns = Columns([column], table.names, spelling)
    return (
        columns,
        Features(column.encode(numbers.values).astype(np.float32), np.empty((len(table), 0))),
        Findings(),
    )


def _without_trend(
    column: Column, days: Values, is_event: np.ndarray, has_dates: bool
) -> Column | None:
    """Timestamps only move on, so they serve for their cycles and the time between dates."""
    if not isinstance(column, DateColumn) or not isinstance(days, np.ndarray):
        return None
    column = replace(
        column, window=[0.0, 0.0], parts=[p for p in column.parts if p in ("weekday", "hour")]
    )
    for part in column.encode(days).T[1:].astype(int):
        rows, events = np.bincount(part), np.bincount(part, is_event)
        spread = (events - rows * is_event.mean()) ** 2 / np.maximum(rows, 1) / is_event.var()
        has_dates |= chdtrc((rows > 0).sum() - 1, spread.sum()) < 1e-4
    return column if has_dates else None


def _directions(
    options: DataOptions, table: Table, columns: Columns, classes: Classes
) -> dict[str, int]:
    """Return the direction of each monotone column's first feature."""
    given, found = options.monotone or {}, {}
    if not hasattr(given, "items") or (given and len(classes) > 2):
        raise InputError(
            "monotone= (--monotone) takes two classes, and a direction by column: {'age': 1}."
        )
    used = {column.name: column for column in columns.used}
    for name, direction in given.items():
        column = used.get(table.names[table.position(name, "monotone")])
        if direction not in (1, -1, 0):
            raise InputError(
                f"monotone is {direction!r} for {name!r}. Give 1 (rising) or -1 (falling)."
            )
        if isinstance(column, CategoryColumn) and len(column.profile.shares) == 2:
            # The commoner level has code 0.
            truths = [BOOLEAN_WORDS.get(level.casefold()) for level in column.levels]
            if truths in ([0, 1], [1, 0]):
                found[column.name] = int(direction) * (1 if truths[1] else -1)
                continue
        if not isinstance(column, NumberColumn | DateColumn):
            raise InputError(
                f"monotone names {name!r}, which is no feature that has an order. Name numbers, "
                "dates or booleans."
            )
        found[column.name] = int(direction)
    return found


def _read_again(resumed: Problem, table: Table) -> Features:
    if changed := set(table.names) ^ set(resumed.columns.names):
        raise InputError(
            f"The folder holds a run that differs in the data (X): see {listing(sorted(changed))}. "
            "Repeat its arguments to resume it, or name a new folder."
        )
    return resumed.columns.encode(table)


def _positions(table: Table, names: Names | None, role: str) -> set[int]:
    return {table.position(name, role) for name in as_list(names)}


def _describe_cv(cv: Splitter, folds: Folds) -> int | str:
    if isinstance(cv, Integral):
        return int(cv)
    # An unseeded splitter gives new folds each time; a resumed run then uses the stored ones.
    if getattr(cv, "random_state", 0) is None and "0x" not in repr(cv):
        return " ".join(repr(cv).split())
    return fingerprint(*(rows for split in folds.splits for rows in split))
