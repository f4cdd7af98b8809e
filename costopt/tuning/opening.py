"""The trials that open a search: the portfolio, then one for whatever it does not cover."""

import math
from collections.abc import Callable, Collection, Sequence

from costopt.hints import Parameters, Scalar
from costopt.learners.candidate import Candidate
from costopt.tuning.drawing import Drawer
from costopt.tuning.pool import OPENING_TRIALS
from costopt.tuning.ranges import Choice, Range
from costopt.views.registry import PLAIN

Entry = Parameters
_POSTPONED = 6
# Beyond so many training rows, more of the common class add little.
_AMPLE_ROWS = 60_000


class Opening:
    """`waiting` holds the entries still to try, by number. The first `always_kept` join the pool
    whatever they score; the rest are near-copies of those, and must earn their place.
    """

    def __init__(
        self, drawer: Drawer, used: Collection[int | None], promises: Callable[[str], bool]
    ) -> None:
        self._drawer, self._space, self._promises = drawer, drawer.space, promises
        entries = [
            e
            for e in self._space.settings["portfolio"]
            if e["classifier"] in drawer.classifiers
            and (e.get("view", PLAIN) == PLAIN or (e["view"], e["classifier"]) in drawer.families)
        ]
        for view, name in drawer.families:
            if view != PLAIN and all(entry.get("view") != view for entry in entries):
                entries.append({"classifier": name, "view": view})
        entries = self._covering(entries, [("classifier", name) for name in drawer.classifiers])
        self.always_kept = min(len(entries), OPENING_TRIALS)
        entries = self._covering(entries, self._treatments())
        self._entries, self._postponed = entries, set[int]()
        self.waiting = {n: entry for n, entry in enumerate(entries) if n not in used}

    def take(self, allowance: float) -> tuple[int, Parameters] | None:
        """Return the number and Optuna parameters of the next entry that fits in `allowance`."""
        while self.waiting:
            number, *others = self.waiting
            entry, view = self.waiting.pop(number), self._entries[number].get("view", PLAIN)
            if (parameters := self._affordable_form(entry, allowance)) is None:
                continue
            if view == PLAIN or number in self._postponed or self._promises(view):
                return number, parameters
            # A quick look can miss something, so the view waits until there is time to spare.
            self._postponed.add(number)
            place = _POSTPONED * len(self._postponed)
            self.waiting = {n: self._entries[n] for n in [*others[:place], number, *others[place:]]}
        return None

    @property
    def has_tried_views(self) -> bool:
        """Whether each view's first entry has been started or put off."""
        views = [entry.get("view", PLAIN) for entry in self._entries]
        firsts = {views.index(view) for view in set(views) - {PLAIN}}
        return firsts.isdisjoint(self.waiting.keys() - self._postponed)

    def _treatments(self) -> list[tuple[str, Scalar]]:
        wanted: list[tuple[str, Scalar]] = [
            ("loss", name) for name in self._space.settings["losses"]
        ]
        wanted += [("resampler", name) for name in self._space.settings["resamplers"]]
        for key in ("screen", "metacost", "row_cost_power"):
            if isinstance(span := self._drawer.training[key], Choice):
                wanted += [(key, option) for option in span.options]
        return wanted

    def _covering(self, entries: list[Entry], wanted: list[tuple[str, Scalar]]) -> list[Entry]:
        """Return the entries, then one at starting values for each wanted value that they lack."""
        entries, covered = list(entries), [self._fix(entry)[1] for entry in entries]
        for key, value in wanted:
            able = [
                name
                for name in self._drawer.runnable
                if key != "loss" or value in self._space.losses_of(name)
            ]
            if able and all(getattr(c, key) != value or c.view != PLAIN for c in covered):
                entries.append({"classifier": able[0]} | {key: value})
                covered.append(self._fix(entries[-1])[1])
        # A narrower space can fold two entries into one.
        return [entry for n, entry in enumerate(entries) if covered[n] not in covered[:n]]

    def _fix(self, entry: Entry) -> tuple[Parameters, Candidate]:
        """Return an entry's Optuna parameters, each moved into its range, and its candidate."""
        wanted = entry | {
            f"{entry['classifier']}.{k}": v for k, v in entry.get("parameters", {}).items()
        }
        wanted |= {f"{entry.get('view')}.{k}": v for k, v in entry.get("settings", {}).items()}
        ratio = entry.get("training_cost_ratio")
        wanted["training_cost_ratio"] = self._drawer.ratios.get(str(ratio), ratio)
        chosen: Parameters = {}

        def choose(name: str, span: Range, open_options: Sequence[Scalar] | None) -> Scalar:
            span = (
                Choice(list(open_options))
                if name in ("loss", "resampler") and open_options
                else span
            )
            return chosen.setdefault(name, span.nearest(wanted.get(name)))

        return chosen, self._drawer.draw(choose, [], math.inf)

    def _affordable_form(self, entry: Entry, allowance: float) -> Parameters | None:
        """On large data, let an entry that has no resampler train on fewer of the common rows."""
        forecast, resamplers = self._drawer.forecast, self._space.resamplers
        whole = self._fix(entry)
        thinned = [
            self._fix(entry | {"resampler": name, "balance": balance})
            for name in ([] if "resampler" in entry else self._space.settings["resamplers"])
            if resamplers[name].direction < 0 and not resamplers[name].reads_features
            for balance in sorted(forecast.balances(name))
        ]
        # Aim well below the allowance: forecasts are rough, and other entries need time too.
        ample = [
            forecast.seconds(c)
            for _, c in thinned
            if forecast.rows(c.resampler, c.balance) >= _AMPLE_ROWS
        ]
        modest = allowance / 4
        aim = max(modest, min([allowance, *ample]))
        for options, limit in (([whole], aim), (thinned, modest), (thinned, aim)):
            for parameters, candidate in options:
                if forecast.seconds(candidate) <= limit:
                    return parameters
        return None
