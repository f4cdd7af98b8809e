"""Cost-sensitive model search for rare events."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

# Names load on first use, so that scoring a saved model never imports the search's libraries.
_HOMES = {
    "Between": "decisions.costs",
    "CostOptClassifier": "estimator",
    "CostoptError": "errors",
    "Costs": "decisions.costs",
    "Model": "models.model",
    "Report": "reports.report",
    "Result": "models.result",
    "SearchResult": "tuning.result",
    "Space": "tuning.space",
    "add_history": "views.history",
    "compare": "experiments.comparison",
    "cost_scorer": "estimator",
    "from_scores": "models.existing",
    "load": "models.model",
    "load_run": "runs.reopening",
    "search": "api",
    "stability": "experiments.sufficiency",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from costopt.api import search as search
    from costopt.decisions.costs import Between as Between
    from costopt.decisions.costs import Costs as Costs
    from costopt.errors import CostoptError as CostoptError
    from costopt.estimator import CostOptClassifier as CostOptClassifier
    from costopt.estimator import cost_scorer as cost_scorer
    from costopt.experiments.comparison import compare as compare
    from costopt.experiments.sufficiency import stability as stability
    from costopt.models.existing import from_scores as from_scores
    from costopt.models.model import Model as Model
    from costopt.models.model import load as load
    from costopt.models.result import Result as Result
    from costopt.reports.report import Report as Report
    from costopt.runs.reopening import load_run as load_run
    from costopt.tuning.result import SearchResult as SearchResult
    from costopt.tuning.space import Space as Space
    from costopt.views.history import add_history as add_history


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'costopt' has no attribute {name!r}")
    return getattr(import_module(f"costopt.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
