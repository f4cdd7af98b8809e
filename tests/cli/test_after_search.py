"""The commands that follow a search give what Python gives."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from helpers import COSTS, patients

import costopt

PRICES = ("--cost-fn", 8, "--cost-fp", 1)


@pytest.fixture
def site(cli, result):
    X, y = patients(700, seed=8, intercept=-1.5)
    X = X.assign(ward=np.arange(700) % 3)
    X.assign(ill=y).to_csv("site.csv", index=False)
    result.best.save("model.costopt")
    return X, y


def test_from_scores(cli, site):
    code, out, _ = cli(
        "from-scores", "site.csv", "--target", "ill", "--score", "age", *PRICES, "--out", "age"
    )
    expected = costopt.from_scores(site[0]["age"], site[1], COSTS).best
    assert code == 0 and f"{expected.score_threshold:.3g}" in out
    scored = pd.read_csv(io.StringIO(cli("predict", "age/model.costopt", "site.csv")[1]))
    assert scored["prediction"].tolist() == expected.predict(site[0]).tolist()


def test_recalibrate_select_and_describe(cli, site, result):
    X, y = site
    assert not cli(
        "recalibrate", "model.costopt", "site.csv", "--target", "ill", "--out", "a.costopt"
    )[0]
    assert not cli("select", "a.costopt", "--threshold", 0.1, "--out", "b.costopt")[0]
    assert costopt.load("b.costopt").predict_proba(X) == pytest.approx(
        result.best.recalibrate(X, y).predict_proba(X)
    )
    assert json.loads(cli("describe", "b.costopt", "--json")[1])["threshold"] == pytest.approx(0.1)
    described = cli("describe", "b.costopt")[1]
    assert all(word in described for word in ("stage", "category", "lightgbm", "sensitivity"))


def test_actions_capacity_and_reasons(cli, site):
    costs = pd.DataFrame({"pass": [0, 20], "review": [1, 3], "stop": [6, 0]}, ["no", "yes"])
    costs.to_csv("costs.csv")
    options = ("--cost-matrix", "costs.csv", "--capacity", "review=4", "--per", "ward")
    out = cli("predict", "model.costopt", "site.csv", *options, "--reasons", 2)[1]
    scored = pd.read_csv(io.StringIO(out))
    assert (scored["prediction"] == "review").sum() == 12
    assert set(scored["direction_2"]) == {"raises", "lowers"}


def test_evaluate_against_a_rival_and_as_a_page(cli, site, result, tmp_path):
    command = ("evaluate", "model.costopt", "site.csv", "--target", "ill", "--against", "age")
    expected = result.best.evaluate(*site, against="age")["difference"]["auroc"]
    assert json.loads(cli(*command, "--json")[1])["auroc"]["difference"] == pytest.approx(expected)
    assert cli(*command, "--by", "ward", "--out", "page.html")[0] == 0
    assert "external validation" in (tmp_path / "page.html").read_text(encoding="utf-8").lower()
