"""The capped set of trials whose scores and predictors are kept for blending."""

from collections import Counter

from costopt.chain.assembly import Kept

OPENING_TRIALS = 16
_SEARCHED_TRIALS = 10
_PER_CLASSIFIER = 4


def survivors(pool: list[Kept]) -> list[Kept]:
    """Keep the opening trials, which differ by design, and the best few of each classifier.

    Keeping only the best would fill the pool with near-copies of one trial, picked for its luck.
    """
    chosen, taken = [kept for kept in pool if kept.opening], Counter[str]()
    for kept in sorted(pool, key=lambda kept: (kept.objective, kept.number)):
        classifier = kept.recipe["classifier"]
        has_room = taken[classifier] < _PER_CLASSIFIER and taken.total() < _SEARCHED_TRIALS
        if has_room and not kept.opening:
            chosen.append(kept)
            taken[classifier] += 1
    return sorted(chosen, key=lambda kept: kept.number)
