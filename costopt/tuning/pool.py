"""The capped set of trials whose scores and predictors are kept for blending."""

from collections import Counter

from costopt.chain.assembly import Kept
from costopt.learners.candidate import Family, family_of

OPENING_TRIALS = 24
_SEARCHED_TRIALS = 14
_PER_FAMILY = 4


def survivors(pool: list[Kept]) -> list[Kept]:
    """Keep the opening trials, which differ by design, and the best few of each family.

    Keeping only the best would fill the pool with near-copies of one trial, picked for its luck.
    """
    ranked, taken = [], Counter[Family]()
    for kept in sorted(pool, key=lambda kept: (kept.objective, kept.number)):
        if not kept.opening:
            taken[family := family_of(kept.recipe)] += 1
            ranked += [(taken[family], kept)] if taken[family] <= _PER_FAMILY else []
    ranked.sort(key=lambda pair: pair[0])
    chosen = [kept for kept in pool if kept.opening] + [
        kept for _, kept in ranked[:_SEARCHED_TRIALS]
    ]
    return sorted(chosen, key=lambda kept: kept.number)
