"""A model's facts as plain data."""

import math
from typing import Any

import numpy as np

from costopt.models.model import Model


def plain(value: Any) -> Any:
    """Return data that strict JSON can hold: what is not finite becomes None."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def describe_model(model: Model) -> dict[str, Any]:
    return {
        "positive": model.positive,
        "threshold": model.threshold,
        "cost_multiplier": model.cost_multiplier,
        "regret": model.regret,
        "performance": model.performance.to_dict("index"),
    }
