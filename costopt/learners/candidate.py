"""One point of the search space."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Candidate:
    """`screen` is how many features to keep, 0 for all.

    A `focus` above 0 drops irrelevant features and weights the rest by relevance to that power.
    With per-row costs, rows are weighted by their stake raised to `row_cost_power`.
    """

    classifier: str
    parameters: dict[str, Any] = field(default_factory=dict)
    resampler: str = "none"
    resampler_parameters: dict[str, Any] = field(default_factory=dict)
    loss: str = "plain"
    training_cost_ratio: float | None = None
    focal_gamma: float | None = None
    screen: int = 0
    focus: float = 0.0
    metacost: bool = False
    row_cost_power: float = 0.0

    @property
    def selection(self) -> tuple[int, bool]:
        """Candidates that agree on this see the same features."""
        return self.screen, bool(self.focus)
