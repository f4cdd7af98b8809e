"""The levels and arithmetic views: plain features, with derived ones beside them."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from costopt.columns.dates import DateColumn
from costopt.columns.features import Features
from costopt.columns.numbers import NumberColumn
from costopt.columns.profile import roughness
from costopt.hints import Parameters
from costopt.views import formulas
from costopt.views.base import Fitted, Training
from costopt.views.rates import Lookup, fit_rates, keys_of

MANY_LEVELS = 8
_MOST_SINGLES, _MOST_TRIPLES, _MOST_DATES, _MOST_CELLS = 40, 60, 8, 6_000_000
# What a view must show before it is worth an early trial: a z-score, and a chi-square.
_TELLING_LEVELS, _TELLING_FORMULA = 3.0, 10.0


@dataclass(frozen=True)
class Derived:
    """The `kept` plain features, then formulas, quantities against their level's usual, and rates.

    Formulas read a pool of the plain features (plus `origins`), the dates, and the results of the
    `stages` before theirs. `contrasts` are triples of an operand there, a category and whether to
    divide. `sources` pairs each feature of the view with the plain ones that it came from.
    """

    kept: np.ndarray
    origins: np.ndarray
    stages: list[np.ndarray]
    contrasts: np.ndarray
    usual: Lookup | None
    rates: Lookup | None
    sources: np.ndarray

    @property
    def credit(self) -> sparse.csr_array:
        own, plain = self.sources.T
        shape = (own.max() + 1, len(self.origins))
        return sparse.csr_array((1 / np.bincount(own)[own], (own, plain)), shape)

    def transform(self, features: Features) -> np.ndarray:
        blocks = [features.values[:, self.kept]]
        if self.stages:
            pool = _pool(features, self.origins)
            for stage in self.stages:
                blocks.append(formulas.compute(pool, stage))
                pool = np.hstack([pool, blocks[-1]])
            if self.usual:
                operands, _, as_ratio = self.contrasts.T
                usual = self.usual.at(features.values)
                blocks.append(formulas.against_usual(pool[:, operands], usual, as_ratio))
        if self.rates:
            blocks.append(self.rates.at(features.values))
        return np.hstack(blocks)


def _pool(features: Features, origins: np.ndarray) -> np.ndarray:
    return np.asfortranarray(np.hstack([features.values + origins, features.dates]))


def _starts_of(training: Training, kind: type) -> np.ndarray:
    return training.columns.starts[training.columns.positions(kind)]


def _level_scores(training: Training) -> dict[int, float]:
    """Return how much each category's levels matter. Whole numbers count if they act like codes."""
    levels, residuals, scores = training.columns.levels, training.residuals(), {}
    sample = training.features.values[residuals.rows]
    numbers = _starts_of(training, NumberColumn)
    whole = numbers[~(np.nan_to_num(sample[:, numbers]) % 1).any(axis=0)]
    for feature in [*np.flatnonzero(levels > 1), *whole[:200]]:
        counts = np.unique(sample[:, feature], return_counts=True)[1]
        if levels[feature] == 0 and not MANY_LEVELS < len(counts) < 0.8 * len(sample):
            continue
        score = residuals.explained_by_levels(sample[:, feature])
        is_rough = len(counts) > 30 and roughness(counts) > 3
        if training.free[feature] and (levels[feature] or is_rough or score > _TELLING_LEVELS):
            scores[int(feature)] = score
    return scores


def _leading_categories(training: Training) -> tuple[list[int], list[int]]:
    """Return the categories from the most telling down, and those of them that have many levels."""
    scores, gains = _level_scores(training), training.residuals().gains
    leading = sorted(scores, key=lambda f: -(max(scores[f], 0) ** 2 + gains[f] / 2))
    levels = training.columns.levels
    return leading, [f for f in leading if not 0 < levels[f] <= MANY_LEVELS][:_MOST_SINGLES]


def _arithmetic(
    training: Training, settings: Parameters, categories: list[int]
) -> tuple[list[np.ndarray], np.ndarray, np.ndarray, float]:
    """Return the stages of formulas, the contrasts, the pool that they read, and the best gain."""
    residuals, values = training.residuals(), training.features.values
    pool, numbers = (
        _pool(training.features, training.columns.origins),
        _starts_of(training, NumberColumn),
    )
    is_flag = [
        len(c.profile.values) == 2 for c in training.columns.used if isinstance(c, NumberColumn)
    ]
    numbers = numbers[training.free[numbers] & ~np.array(is_flag, bool)]
    numbers = numbers[np.argsort(-residuals.gains[numbers], kind="stable")]
    leading = numbers[: settings["quantities"]]
    alike = formulas.between_likes(
        pool[residuals.rows[:: len(residuals.rows) // 1000 + 1]], numbers[:200]
    )
    candidates = np.unique(np.vstack([formulas.all_formulas(leading, leading), alike]), axis=0)
    first, gains = formulas.best_formulas(pool, candidates, residuals, settings["kept"])
    dates = (
        values.shape[1]
        + np.flatnonzero(training.free[_starts_of(training, DateColumn)])[:_MOST_DATES]
    )
    spans = [(formulas.DIFFERENCE, *pair) for pair in itertools.combinations(dates, 2)]
    stages, best = (
        [np.array([*spans, *first], int).reshape(-1, 3)],
        [*gains[:1], *[np.inf] * len(spans)],
    )
    made = pool.shape[1] + np.arange(len(stages[0]))
    pool = np.hstack([pool, formulas.compute(pool, stages[0])])
    if settings["second_operation"]:
        further = formulas.all_formulas(made[:8], np.concatenate([leading[:16], made[:8]]))
        stages.append(formulas.best_formulas(pool, further, residuals, settings["kept"] // 2)[0])
        pool = np.hstack([pool, formulas.compute(pool, stages[1])])
    operands = np.concatenate([leading[:8], made[:8]])
    contrasts, gains = formulas.best_against_usual(
        values, np.array(categories[:5], int), pool, operands, residuals, settings["against_level"]
    )
    return stages, contrasts, pool, max([*best, *gains[:1]], default=0)


def fit_derived(training: Training, settings: Parameters) -> Fitted:
    """Rates of single categories stand in for their many levels. `settings` say what is added."""
    values, levels = training.features.values, training.columns.levels
    leading, singles = _leading_categories(training)
    crosses: list[tuple[int, ...]] = [(feature, -1, -1) for feature in singles]
    crossed = leading[: settings.get("categories", 0)]
    crosses += [(*pair, -1) for pair in _best_first(crossed, 2)]
    crosses += _best_first(crossed, 3)[:_MOST_TRIPLES] if settings.get("triples") else []
    crosses = crosses[: max(len(singles), _MOST_CELLS // len(values))]
    kept = np.setdiff1d(np.arange(len(levels)), [feature for feature in singles if levels[feature]])
    parents = [{feature} for feature in [*range(len(levels)), *_starts_of(training, DateColumn)]]
    sources = [parents[feature] for feature in kept]
    stages, contrasts, usual, rates, own = (
        list[np.ndarray](),
        np.empty((0, 3), int),
        None,
        None,
        None,
    )
    if "quantities" in settings:
        stages, contrasts, pool, _ = _arithmetic(
            training, settings, singles + [f for f in leading if f not in singles and levels[f] > 2]
        )
        for _, a, b in np.concatenate(stages):
            parents.append(parents[a] | parents[b])
            sources.append(parents[-1])
        sources += [parents[operand] | {category} for operand, category, _ in contrasts]
        if len(contrasts):
            usual = formulas.usual_values(values, contrasts[:, 1], pool[:, contrasts[:, 0]])
    if crosses:
        labels = (training.y, training.weights, training.parts, training.forward)
        rates, own = fit_rates(values, np.array(crosses), *labels, settings["shrinkage"])
        sources += [set(cross) - {-1} for cross in crosses for _ in range(rates.values.shape[1])]
    pairs = np.array([(n, feature) for n, found in enumerate(sources) for feature in sorted(found)])
    view = Derived(kept, training.columns.origins, stages, contrasts, usual, rates, pairs)
    added = (0, len(sources) - len(kept))
    plain = np.pad(kept, added, constant_values=-1)
    return Fitted(view, np.pad(levels[kept], added), plain, own)


def _best_first(features: list[int], size: int) -> list[tuple[int, ...]]:
    places = sorted(itertools.combinations(range(len(features)), size), key=sum)
    return [tuple(features[place] for place in chosen) for chosen in places]


def levels_promise(training: Training) -> bool:
    levels, scores = training.columns.levels, _level_scores(training)
    residuals, many = training.residuals(), [f for f in scores if not 0 < levels[f] <= MANY_LEVELS]
    pairs = np.array([(*pair, -1) for pair in _best_first(many[:5], 2)], int).reshape(-1, 3)
    keys = keys_of(training.features.values[residuals.rows], pairs).T if len(pairs) else ()
    return any(
        z > _TELLING_LEVELS
        for z in [*map(scores.__getitem__, many), *map(residuals.explained_by_levels, keys)]
    )


def arithmetic_promises(training: Training) -> bool:
    quick = {
        "quantities": min(24, 6 + len(training.y) // 400),
        "kept": 8,
        "second_operation": False,
        "against_level": 1,
    }
    categories = np.flatnonzero((training.columns.levels > MANY_LEVELS) & training.free).tolist()
    if len(_starts_of(training, NumberColumn)) <= 4:
        categories = _leading_categories(training)[1]
    return _arithmetic(training, quick, categories)[3] > _TELLING_FORMULA
