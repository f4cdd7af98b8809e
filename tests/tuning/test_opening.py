import numpy as np
import pytest
from helpers import prepare

import costopt
from costopt.tuning.drawing import Drawer
from costopt.tuning.opening import Opening

SPACE = costopt.Space(classifiers=["lightgbm"], views=[])


@pytest.mark.parametrize(("rows", "resampler"), [(5000, "none"), (200_000, "random_under")])
def test_only_a_long_table_is_thinned_when_its_whole_would_just_fit(rows, resampler):
    random = np.random.default_rng(0)
    problem, _, _ = prepare(random.normal(size=(rows, 2)), random.random(rows) < 0.1)
    drawer = Drawer(SPACE, problem)
    whole = drawer.forecast.usual_seconds(("plain", "lightgbm"))
    _, parameters = Opening(drawer, (), lambda view: True).take(1.1 * whole)
    assert parameters["resampler"] == resampler
