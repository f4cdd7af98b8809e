"""One point of the search space."""

from dataclasses import dataclass, field
from typing import NotRequired, TypedDict

from costopt.hints import Parameters
from costopt.views.registry import PLAIN

# A view and a classifier.
Family = tuple[str, str]
# In place of a classifier: a score that the user already has.
SCORE = "score"
_STEPS = ("screen", "focus", "metacost", "row_cost_power")


class Recipe(TypedDict):
    """A candidate as users see it and as files hold it."""

    resampler: str
    training_cost_ratio: float | None
    loss: str
    focal_gamma: float | None
    classifier: str
    view: NotRequired[str]
    parameters: Parameters


class MemberRecipe(Recipe):
    trial: int
    weight: float


def family_of(recipe: Recipe) -> Family:
    return recipe.get("view", PLAIN), recipe["classifier"]


@dataclass(frozen=True)
class Candidate:
    """`screen` is how many features to keep, 0 for all.

    A `focus` above 0 drops irrelevant features and weights the rest by relevance to that power.
    With per-row costs, rows are weighted by their stake raised to `row_cost_power`.
    `seed` is added to the search's for the classifier and the view.
    """

    classifier: str
    parameters: Parameters = field(default_factory=dict)
    resampler: str = "none"
    resampler_parameters: Parameters = field(default_factory=dict)
    loss: str = "plain"
    training_cost_ratio: float | None = None
    focal_gamma: float | None = None
    screen: int = 0
    focus: float = 0.0
    metacost: bool = False
    row_cost_power: float = 0.0
    view: str = PLAIN
    view_parameters: Parameters = field(default_factory=dict)
    seed: int = 0

    @property
    def selection(self) -> tuple[int, bool, str, str, int]:
        """Candidates that agree on this see the same features."""
        seed = 0 if self.view == PLAIN else self.seed
        return self.screen, bool(self.focus), self.view, repr(self.view_parameters), seed

    @property
    def balance(self) -> float:
        return float(self.resampler_parameters.get("balance", 1))

    @property
    def family(self) -> Family:
        return self.view, self.classifier

    def recipe(self, ratio: float | None = None) -> Recipe:
        """`ratio` is the tilt that the candidate's training really had."""
        sampling = {f"resampler.{key}": value for key, value in self.resampler_parameters.items()}
        viewing = {f"view.{key}": value for key, value in self.view_parameters.items()}
        steps = {key: value for key in _STEPS if (value := getattr(self, key))}
        return Recipe(
            resampler=self.resampler,
            training_cost_ratio=ratio or self.training_cost_ratio,
            loss=self.loss,
            focal_gamma=self.focal_gamma,
            classifier=self.classifier,
            view=self.view,
            parameters=self.parameters | sampling | viewing | steps,
        )
