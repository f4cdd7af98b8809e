"""Walking through a space, one choice at a time, to a candidate."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from costopt.decisions.costs import cost_ratio
from costopt.hints import Parameters, Plain, Scalar
from costopt.learners.candidate import Candidate, Family
from costopt.tuning.forecast import Forecast
from costopt.tuning.ranges import Choice, Interval, Range
from costopt.tuning.space import Space
from costopt.validation.problem import Problem
from costopt.views.registry import PLAIN, VIEWS

# Given a parameter's name and range, and the options that are open (None for all), pick a value.
Chooser = Callable[[str, Range, Sequence[Scalar] | None], Plain]


class Drawer:
    """`classifiers` are those that take one of the space's losses, and `runnable` the installed."""

    def __init__(self, space: Space, problem: Problem) -> None:
        self.space, self.forecast = space, Forecast(space, problem)
        self.classifiers = [name for name in space.settings["classifiers"] if space.losses_of(name)]
        self.runnable = [name for name in self.classifiers if not space.lacks(name)]
        self.training, self._ranges = space.ranges("training"), cache(space.ranges)
        self._classifiers, self._resamplers = space.classifiers, space.resamplers
        self.views = [PLAIN, *(name for name in space.settings["views"] if name != PLAIN)]
        self.families = [(PLAIN, name) for name in self.runnable] + [
            (view, name)
            for view in self.views[1:]
            for name in VIEWS[view].classifiers
            if name in self.runnable
            and VIEWS[view].applies(problem.columns)
            and self._resamplers_of(view)
        ]
        self._per_row = problem.costs.per_row
        imbalance = float(f"{problem.imbalance_ratio:.10g}")
        self.ratios = {
            "imbalance": imbalance,
            "sqrt_imbalance": math.sqrt(imbalance),
            "costs": cost_ratio(problem.cost_values, problem.classes.first_event),
        }
        reach = self.training["cost_ratio_reach"].nearest(None)
        reach = max(reach, *(max(r / imbalance, imbalance / r) for r in (1, self.ratios["costs"])))
        # On a log scale the middle of this range, where TPE centres its prior, is the imbalance.
        self._ratio = Interval(imbalance / reach, imbalance * reach, log=True, start=imbalance)

    def _resamplers_of(self, view: str) -> list[str]:
        is_sparse = view != PLAIN and VIEWS[view].is_sparse
        names = self.space.settings["resamplers"]
        return [name for name in names if not (is_sparse and self._resamplers[name].reads_features)]

    def draw(self, choose: Chooser, families: list[Family], allowance: float) -> Candidate:
        """Draw one of `families`, with a resampler that leaves it within `allowance` seconds."""
        settings, forecast = self.space.settings, self.forecast

        def pick(name: str, span: Range, open_options: Sequence[Scalar] | None = None) -> Plain:
            is_fixed = isinstance(span, Choice) and len(span.options) == 1
            return span.nearest(None) if is_fixed else choose(name, span, open_options or None)

        def training(name: str, open_options: Sequence[Scalar] | None = None) -> Plain:
            return pick(name, self.training[name], open_options)

        def parameters(kind: str, name: str) -> Parameters:
            spans = self._ranges(kind, name)
            return {key: pick(f"{name}.{key}", span) for key, span in spans.items()}

        classifier = pick(
            "classifier",
            Choice(self.classifiers),
            list(dict.fromkeys(name for _, name in families)),
        )
        view = pick(
            "view", Choice(self.views), [view for view, name in families if name == classifier]
        )
        names, family = self._resamplers_of(view), (view, classifier)
        affordable = [name for name in names if forecast.least_seconds(family, name) <= allowance]
        resampler = pick("resampler", Choice(settings["resamplers"]), affordable or names)
        candidate = Candidate(
            classifier, parameters("classifier", classifier), resampler, view=view
        )
        if view == PLAIN:
            screen, focus, metacost = (training(step) for step in ("screen", "focus", "metacost"))
            candidate = replace(
                candidate, screen=int(screen), focus=float(focus), metacost=bool(metacost)
            )
        else:
            candidate = replace(candidate, view_parameters=parameters("view", view))
        sampling = parameters("resampler", resampler)
        if self._resamplers[resampler].direction:
            balances = [
                balance
                for balance in forecast.balances(resampler)
                if forecast.seconds(replace(candidate, resampler_parameters={"balance": balance}))
                <= allowance
            ]
            is_choice = isinstance(self.training["balance"], Choice)
            sampling["balance"] = training("balance", balances if is_choice else None)
        loss = pick("loss", Choice(settings["losses"]), self.space.losses_of(classifier))
        weighs_rows = self._per_row and self._classifiers[classifier].accepts_weights
        ratio = None if loss == "plain" else pick("training_cost_ratio", self._ratio)
        return replace(
            candidate,
            resampler_parameters=sampling,
            loss=loss,
            training_cost_ratio=ratio,
            focal_gamma=training("focal_gamma") if loss == "focal" else None,
            row_cost_power=training("row_cost_power") if weighs_rows else 0.0,
        )
