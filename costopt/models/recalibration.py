"""Moving a chain's probabilities to another site, with local labels or only their event rate."""

from dataclasses import replace

import numpy as np

from costopt.chain.held_out import HeldOut
from costopt.chain.links import Chain
from costopt.chain.scores import cross_fitted
from costopt.columns.table import Table
from costopt.decisions.costs import CostTable
from costopt.decisions.rule import probabilities_of
from costopt.decisions.scored import Scored, class_shares
from costopt.errors import InputError
from costopt.metrics.calibration import event_logits, intercept_for
from costopt.metrics.logistic import fit_slopes
from costopt.validation.folds import dealt_splits

# With fewer, the new line would be further from the truth than most old ones are.
_FEWEST = {False: 10, True: 30}


def with_labels(chain: Chain, table: Table, scored: Scored, slope: bool) -> tuple[Chain, HeldOut]:
    classes, y, weights = chain.calibration.classes, scored.y, scored.weights
    counts = np.bincount(y[weights > 0], minlength=len(classes))
    if counts.min() < _FEWEST[slope]:
        other = ", or leave out slope=True (--slope)" if slope else ""
        raise InputError(
            f"Too few events to recalibrate: {counts.min()} rows are "
            f"{classes.labels[counts.argmin()]!r}, "
            f"and a new {'slope' if slope else 'intercept'} takes {_FEWEST[slope]}. Add "
            f"rows{other}, "
            "or give the local event rate alone with prevalence= (--prevalence)."
        )

    def line(rows: np.ndarray) -> tuple[float, np.ndarray]:
        # Starting near the answer keeps Newton's method safe however far off the model is.
        start = _shift(scored.take(rows), np.average(scored.is_event[rows], weights=weights[rows]))
        stiffness = np.array([[1e-6 if slope else 1e15]])
        found, intercept = fit_slopes(
            (scored.logits[rows] + start)[None], y[rows], weights[rows], np.ones(1), stiffness
        )
        return float(found[0]), intercept + found[0] * start

    def logits(fitted: np.ndarray, held: np.ndarray) -> np.ndarray:
        factor, intercept = line(fitted)
        return factor * scored.logits[held] + intercept

    everyone = np.arange(len(y))
    factor, intercept = line(everyone)
    if not 0 < factor < 20:
        raise InputError(
            f"These rows give a calibration slope of {factor:.2g}: the model ranks them the wrong "
            "way, or perfectly. Check the labels, or leave out slope=True (--slope)."
        )
    crossed = cross_fitted(logits, dealt_splits(y, scored.groups), scored.logits.shape)
    reported = replace(scored, logits=crossed, ranks=scored.event_probability, rows=everyone)
    own = replace(reported, logits=factor * scored.logits + intercept)

    def read_costs(costs: CostTable) -> np.ndarray | None:
        return None if any(cell is None for cell in costs) else costs.resolve(table.numbers)

    moved = _moved(chain, factor, intercept, class_shares(y, weights, len(classes)))
    return moved, HeldOut(reported, lambda: [own], read_costs(chain.policy.costs), read_costs)


def to_prevalence(chain: Chain, scored: Scored, prevalence: float) -> Chain:
    shift = _shift(scored, prevalence)
    shares = np.average(probabilities_of(scored.logits + shift), axis=0, weights=scored.weights)
    return _moved(chain, 1.0, shift, shares)


def _shift(scored: Scored, rate: float) -> np.ndarray:
    is_event = np.arange(1, scored.logits.shape[1] + 1) >= scored.first_event
    return is_event * intercept_for(event_logits(scored.event_probability), scored.weights, rate)


def _moved(chain: Chain, factor: float, intercept: np.ndarray, shares: np.ndarray) -> Chain:
    old = chain.calibration
    calibration = replace(
        old,
        slopes=factor * old.slopes,
        intercept=factor * old.offset + intercept,
        shares=shares,
        prevalence=None,
    )
    return replace(chain, calibration=calibration)
