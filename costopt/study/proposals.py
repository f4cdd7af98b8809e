"""What to try next: the opening portfolio, then Optuna's sampler, within the time there is."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from optuna import Study, Trial
from optuna.samplers import TPESampler

from costopt.decisions.costs import cost_ratio
from costopt.learners.candidate import Candidate
from costopt.study.problem import Problem
from costopt.study.ranges import Choice, Interval, Range
from costopt.study.space import Space

# Given a parameter's name and range, and the options that are open (None for all), pick a value.
Chooser = Callable[[str, Range, list[Any] | None], Any]
_SCORING_SECONDS_PER_ROW = 3e-6


class Sampler(TPESampler):
    """TPE that can be told which options of a choice are open.

    Optuna fixes a choice's options for the life of a study, but what is affordable changes with
    the time that is left, and which losses apply changes with the classifier.
    """

    open_options: list[Any] | None = None

    def sample_independent(self, study: Any, trial: Any, param_name: str, distribution: Any) -> Any:
        value = super().sample_independent(study, trial, param_name, distribution)
        if self.open_options is None or value in self.open_options:
            return value
        return self.open_options[0]


class Proposer:
    def __init__(self, space: Space, problem: Problem, study: Study, seed: int) -> None:
        self.space, self.problem, self.study = space, problem, study
        self._classifiers, self._resamplers = space.classifiers, space.resamplers
        trials = study.get_trials(deepcopy=False)
        # A sampler's state is not stored, so a resumed study needs a new seed or it replays itself.
        resumed_seed = int(np.random.SeedSequence([seed, len(trials)]).generate_state(1)[0])
        startup = 10 if space.settings["sampler"] == "tpe" else 10**9
        self.sampler = Sampler(seed=resumed_seed, multivariate=False, n_startup_trials=startup)
        study.sampler = self.sampler
        imbalance = float(f"{problem.imbalance_ratio:.10g}")
        self.ratios = {
            "imbalance": imbalance,
            "sqrt_imbalance": math.sqrt(imbalance),
            "costs": cost_ratio(problem.cost_values, problem.classes.first_event),
        }
        self.training = space.ranges("training")
        reach = self.training["cost_ratio_reach"].nearest(None)
        reach = max(reach, *(max(r / imbalance, imbalance / r) for r in (1, self.ratios["costs"])))
        # On a log scale the middle of this range, where TPE centres its prior, is the imbalance.
        self.ratio_range = Interval(imbalance / reach, imbalance * reach, log=True, start=imbalance)
        self.classifiers = [name for name in space.settings["classifiers"] if space.losses_of(name)]
        self.counts = np.bincount(problem.y[max((t for t, _ in problem.folds.splits), key=len)])
        self.pace: dict[str, float] = {}
        used = {trial.user_attrs.get("opening") for trial in trials}
        self.opening = {n: entry for n, entry in enumerate(self._opening()) if n not in used}

    def propose(self, allowance: float, needed: bool) -> tuple[Trial, Candidate] | None:
        """Start a trial that fits in `allowance` seconds, or if one is `needed`, the cheapest."""
        if needed:
            allowance = max(allowance, min(map(self._least_seconds, self._runnable())))
        while self.opening:
            number = next(iter(self.opening))
            parameters = self._affordable_form(self.opening.pop(number), allowance)
            if parameters is not None:
                self.study.enqueue_trial(parameters, {"opening": number})
                allowance = math.inf
                break
        else:
            if min(map(self._least_seconds, self._runnable())) > allowance:
                return None
        trial = self.study.ask()

        def choose(name: str, span: Range, open_options: list[Any] | None) -> Any:
            self.sampler.open_options = open_options
            return span.suggest(trial, name)

        return trial, self._draw(choose, allowance)

    def observe(self, candidate: Candidate, seconds: float) -> None:
        """Learn how this machine's speed differs from the registry's estimate."""
        pace = self.pace.get(candidate.classifier)
        factor = seconds / self.seconds(candidate)
        self.pace[candidate.classifier] = factor if pace is None else pace * factor**0.3

    def seconds(self, candidate: Candidate) -> float:
        features, resampler = (
            len(self.problem.schema.levels),
            self._resamplers[candidate.resampler],
        )
        rows = resampler.targets(
            self.counts, candidate.resampler_parameters.get("balance", 1)
        ).sum()
        per_fold = self._classifiers[candidate.classifier].seconds(rows, features)
        per_fold += resampler.seconds(self.counts.sum(), features)
        total = len(self.problem.folds.splits) * per_fold
        total += _SCORING_SECONDS_PER_ROW * len(self.problem.y)
        return float(total * self.pace.get(candidate.classifier, 1.0))

    def _runnable(self) -> list[str]:
        return [name for name in self.classifiers if not self.space.lacks(name)]

    def _balances(self, resampler: str) -> list[dict[str, float]]:
        span = self.training["balance"]
        if not self._resamplers[resampler].direction:
            return [{}]
        return [{"balance": b} for b in (span.options if isinstance(span, Choice) else [span.high])]

    def _least_seconds(self, classifier: str, resampler: str | None = None) -> float:
        return min(
            self.seconds(Candidate(classifier, resampler=name, resampler_parameters=balance))
            for name in ([resampler] if resampler else self.space.settings["resamplers"])
            for balance in self._balances(name)
        )

    def _draw(self, choose: Chooser, allowance: float) -> Candidate:
        settings = self.space.settings

        def pick(name: str, span: Range, open_options: list[Any] | None = None) -> Any:
            is_fixed = isinstance(span, Choice) and len(span.options) == 1
            return span.nearest(None) if is_fixed else choose(name, span, open_options or None)

        def parameters(kind: str, name: str) -> dict[str, Any]:
            spans = self.space.ranges(kind, name)
            return {key: pick(f"{name}.{key}", span) for key, span in spans.items()}

        affordable = [name for name in self._runnable() if self._least_seconds(name) <= allowance]
        classifier = pick("classifier", Choice(self.classifiers), affordable)
        names = settings["resamplers"]
        affordable = [name for name in names if self._least_seconds(classifier, name) <= allowance]
        resampler = pick("resampler", Choice(names), affordable)
        candidate = Candidate(classifier, parameters("classifier", classifier), resampler)
        sampling = parameters("resampler", resampler)
        if self._resamplers[resampler].direction:
            balances = [
                balance["balance"]
                for balance in self._balances(resampler)
                if self.seconds(replace(candidate, resampler_parameters=balance)) <= allowance
            ]
            span = self.training["balance"]
            sampling["balance"] = pick(
                "balance", span, balances if isinstance(span, Choice) else None
            )
        loss = pick("loss", Choice(settings["losses"]), self.space.losses_of(classifier))
        per_row = self.problem.costs.per_row and self._classifiers[classifier].accepts_weights
        return replace(
            candidate,
            resampler_parameters=sampling,
            loss=loss,
            training_cost_ratio=None
            if loss == "plain"
            else pick("training_cost_ratio", self.ratio_range),
            focal_gamma=pick("focal_gamma", self.training["focal_gamma"])
            if loss == "focal"
            else None,
            screen=int(pick("screen", self.training["screen"])),
            metacost=bool(pick("metacost", self.training["metacost"])),
            row_cost_power=pick("row_cost_power", self.training["row_cost_power"])
            if per_row
            else 0.0,
        )

    def _opening(self) -> list[dict[str, Any]]:
        """Return the portfolio, then a trial at starting values for whatever it does not cover."""
        settings, runnable = self.space.settings, self._runnable()
        entries = [e for e in settings["portfolio"] if e["classifier"] in self.classifiers]
        covered = [self._fix(entry)[1] for entry in entries]
        wanted = [("classifier", name) for name in self.classifiers]
        wanted += [("loss", name) for name in settings["losses"]]
        wanted += [("resampler", name) for name in settings["resamplers"]]
        for key in ("screen", "metacost"):
            span = self.training[key]
            wanted += [
                (key, option) for option in (span.options if isinstance(span, Choice) else ())
            ]
        for key, value in wanted:
            able = [c for c in runnable if key != "loss" or value in self.space.losses_of(c)]
            if able and all(getattr(candidate, key) != value for candidate in covered):
                entries.append({"classifier": able[0]} | {key: value})
                covered.append(self._fix(entries[-1])[1])
        # A narrower space can fold two entries into one.
        return [entry for n, entry in enumerate(entries) if covered[n] not in covered[:n]]

    def _fix(self, entry: dict[str, Any]) -> tuple[dict[str, Any], Candidate]:
        """Return an entry's Optuna parameters, each moved into its range, and its candidate."""
        wanted = entry | {
            f"{entry['classifier']}.{k}": v for k, v in entry.get("parameters", {}).items()
        }
        ratio = entry.get("training_cost_ratio")
        wanted["training_cost_ratio"] = self.ratios.get(str(ratio), ratio)
        chosen: dict[str, Any] = {}

        def choose(name: str, span: Range, open_options: list[Any] | None) -> Any:
            span = Choice(open_options) if name == "loss" and open_options else span
            return chosen.setdefault(name, span.nearest(wanted.get(name)))

        return chosen, self._draw(choose, math.inf)

    def _affordable_form(self, entry: dict[str, Any], allowance: float) -> dict[str, Any] | None:
        """On large data, let an entry that has no resampler train on fewer of the common rows."""
        forms = [entry]
        if "resampler" not in entry:
            forms += [
                entry | {"resampler": name} | balance
                for name in self.space.settings["resamplers"]
                if self._resamplers[name].direction < 0
                and not self._resamplers[name].reads_features
                for balance in sorted(self._balances(name), key=lambda b: b["balance"])
            ]
        whole, *thinned = [(chosen, self.seconds(c)) for chosen, c in map(self._fix, forms)]
        if whole[1] <= allowance:
            return whole[0]
        # Further common rows add little, so aim well below the allowance and leave time for others.
        fitting = (
            c for limit in (allowance / 4, allowance) for c, took in thinned if took <= limit
        )
        return next(fitting, None)
