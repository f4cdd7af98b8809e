"""Cost-sensitive model search for rare events."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names load on first use, so that scoring a saved model never imports the search's libraries.
_HOMES = {
    "Between": "decisions.costs",
    "CostOptClassifier": "study.estimator",
    "CostoptError": "errors",
    "Costs": "decisions.costs",
    "Model": "models.model",
    "SearchResult": "study.result",
    "Space": "study.space",
    "compare": "study.comparison",
    "cost_scorer": "study.estimator",
    "load": "models.model",
    "load_run": "study.reopening",
    "search": "study.api",
    "stability": "study.sufficiency",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from costopt.decisions.costs import Between as Between
    from costopt.decisions.costs import Costs as Costs
    from costopt.errors import CostoptError as CostoptError
    from costopt.models.model import Model as Model
    from costopt.models.model import load as load
    from costopt.study.api import search as search
    from costopt.study.comparison import compare as compare
    from costopt.study.estimator import CostOptClassifier as CostOptClassifier
    from costopt.study.estimator import cost_scorer as cost_scorer
    from costopt.study.reopening import load_run as load_run
    from costopt.study.result import SearchResult as SearchResult
    from costopt.study.space import Space as Space
    from costopt.study.sufficiency import stability as stability


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'costopt' has no attribute {name!r}")
    return getattr(import_module(f"costopt.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
