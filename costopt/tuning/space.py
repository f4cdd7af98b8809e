"""Search spaces: the presets, a user's changes to them, and a user's own learners."""

import copy
import os
import re
from collections.abc import Collection, Mapping
from importlib.util import find_spec

from costopt.errors import InputError, Unworkable, suggestion
from costopt.hints import Estimator, FilePath, Parameters, Plain
from costopt.learners.classifiers import CLASSIFIERS, Classifier, own_classifier
from costopt.learners.estimators import selects_by_name, why_unsavable
from costopt.learners.fitting import Fitter
from costopt.learners.inputs import Dataset
from costopt.learners.losses import LOSSES
from costopt.learners.resamplers import RESAMPLERS, Resampler, own_resampler
from costopt.tuning.ranges import Range, check_keys, read_range
from costopt.tuning.space_files import LISTS, changed, read_layers, read_preset
from costopt.views.registry import PLAIN, VIEWS

NAMED_RATIOS = ("imbalance", "sqrt_imbalance", "costs")
_TRAINING_BOUNDS = {
    "cost_ratio_reach": (1, 1e6),
    "focal_gamma": (0, 20),
    "balance": (0.01, 1),
    "screen": (0, 1e6),
    "focus": (0, 2),
    "metacost": (0, 1),
    "row_cost_power": (0, 2),
}
_ENTRY_KEYS = (
    "classifier",
    "resampler",
    "loss",
    "training_cost_ratio",
    "parameters",
    "view",
    "settings",
)


class Space:
    """What a search may try: a preset or a TOML file, with any changes.

    Args:
        base: default, fast, full, interpretable, or the path of a TOML file.
        overrides: Top-level keys of such a file.

    >>> Space("default", classifiers=["logistic"]).settings["classifiers"]
    ['logistic']
    """

    def __init__(self, base: FilePath = "default", **overrides: Plain) -> None:
        self.name = str(base) if not overrides else f"{base} (modified)"
        self.preset, layers = read_layers(base, ())
        self.changes = [*layers, overrides]
        self.settings = changed(read_preset(self.preset), self.changes)
        self.own: dict[str, Estimator] = {}

    @property
    def classifiers(self) -> dict[str, Classifier]:
        own = {name: t for name, t in self.own.items() if not hasattr(t, "fit_resample")}
        return CLASSIFIERS | {name: own_classifier(template) for name, template in own.items()}

    @property
    def resamplers(self) -> dict[str, Resampler]:
        own = {name: t for name, t in self.own.items() if hasattr(t, "fit_resample")}
        return RESAMPLERS | {name: own_resampler(template) for name, template in own.items()}

    def with_classifier(self, name: str, estimator: Estimator, **ranges: Plain) -> "Space":
        """Return a space that also searches a scikit-learn classifier over the given ranges.

        Args:
            name: Its name in trials and recipes.
            estimator: An unfitted classifier that gives probabilities or scores.
            ranges: By parameter: a value, a list of choices, or a dict with low, high and log.

        >>> from sklearn.neighbors import KNeighborsClassifier
        >>> space = Space().with_classifier("knn", KNeighborsClassifier(), n_neighbors=[15, 45])
        """
        scores = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
        if isinstance(estimator, type) or not (hasattr(estimator, "get_params") and scores):
            raise InputError(
                f"{name!r} must be a scikit-learn classifier instance with predict_proba or "
                f"decision_function, not {estimator!r}."
            )
        return self._with("classifier", name, estimator, ranges)

    def with_resampler(self, name: str, sampler: Estimator, **ranges: Plain) -> "Space":
        """Return a space that also searches an imbalanced-learn sampler over the given ranges.

        Args:
            name: Its name in trials and recipes.
            sampler: An unfitted sampler.
            ranges: By parameter: a value, a list of choices, or a dict with low, high and log.

        >>> from imblearn.under_sampling import AllKNN
        >>> space = Space().with_resampler("all_knn", AllKNN(), n_neighbors=[3, 5])
        """
        if isinstance(sampler, type) or not hasattr(sampler, "fit_resample"):
            raise InputError(f"{name!r} must be a sampler instance with fit_resample: {sampler!r}.")
        return self._with("resampler", name, sampler, ranges)

    def _with(self, kind: str, name: str, template: Estimator, ranges: Parameters) -> "Space":
        if name in CLASSIFIERS or name in RESAMPLERS:
            raise InputError(f"{name!r} is a built-in name. Give your {kind} another.")
        space = copy.copy(self)
        names = list(dict.fromkeys([*self.settings[f"{kind}s"], name]))
        space.changes = [*self.changes, {f"{kind}s": names, kind: {name: ranges}}]
        space.settings = changed(self.settings, space.changes[-1:])
        space.own = self.own | {name: template}
        return space

    def description(self) -> Parameters:
        """Return plain data that is equal for equal spaces."""
        own = {
            name: re.sub(r" at 0x\w+", "", repr((type(template).__name__, template.get_params())))
            for name, template in self.own.items()
        }
        return self.settings | {"own": own, "changes": [self.preset, *filter(None, self.changes)]}

    def ranges(self, kind: str, name: str | None = None) -> dict[str, Range]:
        table = self.settings[kind] if name is None else self.settings[kind].get(name, {})
        prefix = kind if name is None else f"{kind}.{name}"
        return {key: read_range(given, f"{prefix}.{key}") for key, given in table.items()}

    def losses_of(self, classifier: str) -> list[str]:
        entry = self.classifiers[classifier]
        takes = {"plain": True, "weighted": entry.accepts_weights, "focal": entry.accepts_focal}
        return [loss for loss in self.settings["losses"] if takes[loss]]

    def lacks(self, classifier: str) -> str | None:
        """Return why a classifier cannot run here, if it needs a package that is absent."""
        needed = self.classifiers[classifier].requires
        if needed and not find_spec(needed):
            return f"{needed} is not installed; it comes with costopt's '{needed}' extra"
        return None

    def unavailable(self) -> dict[str, str]:
        return {name: reason for name in self.classifiers if (reason := self.lacks(name))}

    def fitter(self, data: Dataset, seed: int) -> Fitter:
        return Fitter(data, self.classifiers, self.resamplers, seed)

    def check(self) -> None:
        """Report any mistake by its key."""
        settings = self.settings
        for key, valid in zip(
            LISTS, ([*self.classifiers], [*self.resamplers], [*LOSSES]), strict=True
        ):
            check_names(settings[key], valid, key)
        check_names([settings["sampler"]], ("tpe", "random"), "sampler")
        if not isinstance(settings["blend"], bool):
            raise InputError(f"blend must be true or false, not {settings['blend']!r}.")
        usable = [name for name in settings["classifiers"] if self.losses_of(name)]
        if not usable:
            raise InputError(
                "None of the classifiers takes any of the losses. Add 'plain' to losses."
            )
        if all(map(self.lacks, usable)):
            raise InputError(f"No classifier of this space can run: {self.lacks(usable[0])}.")
        self._check_bounds(settings["training"], _TRAINING_BOUNDS, "training")
        registries: Parameters = {"classifier": self.classifiers, "resampler": self.resamplers}
        shipped = read_preset("default")
        for kind, registry in registries.items():
            check_keys(settings[kind], registry, kind)
            for name, table in settings[kind].items():
                check_keys(table, table, f"{kind}.{name}")
                # Asking a learner imports its library, so the preset's own values are not asked
                # about.
                own = {
                    k: v for k, v in table.items() if shipped[kind].get(name, {}).get(k, ()) != v
                }
                if own and not (kind == "classifier" and self.lacks(name)):
                    _check_parameters(own, registry[name], f"{kind}.{name}")
        if settings["views"] != []:
            check_names(settings["views"], [PLAIN, *VIEWS], "views")
        check_keys(settings["view"], VIEWS, "view")
        for name in settings["view"]:
            self._check_bounds(settings["view"][name], VIEWS[name].bounds, f"view.{name}")
        self._check_portfolio()

    def check_savable(self) -> None:
        """Find out now, not after a night's search, whether a user's classifier survives a file."""
        for name in self.own.keys() & self.settings["classifiers"]:
            if selects_by_name(self.own[name]):
                raise InputError(
                    f"The classifier {name!r} picks columns by name or type, but it would get an "
                    "imputed, scaled, one-hot array. Remove that step and use drop= instead, or "
                    "fit it yourself and pass its scores to from_scores or against=."
                )
            if reason := why_unsavable(self.own[name]):
                raise InputError(
                    f"The classifier {name!r} {reason}. Its class and any function that it holds "
                    "must be importable by name: no lambda, no local class."
                )

    def _check_bounds(
        self, table: Parameters, bounds: Mapping[str, tuple[float, float]], where: str
    ) -> None:
        check_keys(table, bounds, where)
        for key, given in table.items():
            low, high = bounds[key]
            for value in read_range(given, f"{where}.{key}").ends:
                if not isinstance(value, int | float) or not low <= value <= high:
                    raise InputError(f"{where}.{key} holds {value!r}. Use {low:g} to {high:g}.")

    def _check_portfolio(self) -> None:
        if not isinstance(self.settings["portfolio"], list):
            raise InputError("portfolio must be a list of tables: write each as [[portfolio]].")
        for entry in self.settings["portfolio"]:
            check_keys(entry, [*_ENTRY_KEYS, *_TRAINING_BOUNDS], "portfolio")
            name, ratio = entry.get("classifier"), entry.get("training_cost_ratio", 1)
            check_names([name], self.classifiers, "portfolio.classifier")
            check_names([entry.get("resampler", "none")], self.resamplers, "portfolio.resampler")
            check_names([entry.get("loss", "plain")], LOSSES, "portfolio.loss")
            if not isinstance(ratio, int | float):
                check_names([ratio], NAMED_RATIOS, "portfolio.training_cost_ratio")
            searched = self.settings["classifier"].get(name, {})
            check_keys(entry.get("parameters", {}), searched, "portfolio.parameters")
            check_names([view := entry.get("view", PLAIN)], [PLAIN, *VIEWS], "portfolio.view")
            if view != PLAIN:
                check_names([name], VIEWS[view].classifiers, f"portfolio.classifier, under {view},")
            check_keys(
                entry.get("settings", {}), self.settings["view"].get(view, {}), "portfolio.settings"
            )


def _check_parameters(table: Parameters, entry: Classifier | Resampler, where: str) -> None:
    for key, given in table.items():
        if key.startswith("monoton"):
            raise InputError(
                f"{where}.{key} would apply to internal features, not to your columns. "
                "Pass monotone={'age': 1} (--monotone age=1) to the search instead."
            )
        check_keys({key: given}, entry.parameters(), where)
        for value in read_range(given, f"{where}.{key}").ends:
            try:
                entry.check(key, value)
            except Unworkable as error:
                raise InputError(f"{where}.{key} cannot be {value!r}: {error}") from None


def as_space(space: Space | FilePath) -> Space:
    if not isinstance(space, Space | str | os.PathLike):
        raise InputError(
            f"space must be a preset's name, a TOML file or a costopt.Space: {space!r}."
        )
    found = copy.copy(space) if isinstance(space, Space) else Space(space)
    found.check()
    return found


def check_names(names: object, valid: Collection[str], key: str) -> None:
    if not isinstance(names, list) or not names:
        raise InputError(f"{key} must be a list with at least one name, not {names!r}.")
    for name in names:
        if not isinstance(name, str) or name not in valid:
            raise InputError(f"{key} names {name!r}, which is unknown. {suggestion(name, valid)}")
