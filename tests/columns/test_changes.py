"""The input check refuses a changed export, and passes what is merely different."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import COSTS, LINEAR, patients, quick_search
from scipy.special import expit
from scipy.stats import ks_2samp

import costopt
from costopt.files import delimited


def cohort(rows, seed, sites=range(30)):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": random.integers(1, 90, rows),
            "pressure": random.normal(130, 20, rows).round(),
            "amount": random.lognormal(3, 1.5, rows).round(2),
            "sex": random.choice(["Male", "Female"], rows),
            "smoker": random.integers(2, size=rows),
            "site": random.choice([f"Clinic {n}" for n in sites], rows),
            "seen": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(random.integers(900, size=rows), "D"),
            "year": random.choice([2020, 2021], rows),
        }
    )
    X["births"] = np.where(X["sex"] == "Female", random.integers(5, size=rows), np.nan)
    logits = (
        X["age"] / 30 + X["pressure"] / 30 + (X["sex"] == "Male") + X["smoker"] + X["amount"] / 300
    )
    return X, random.random(rows) < expit(logits + X["births"].fillna(2) / 3 - 9)


@pytest.fixture(scope="module")
def model():
    return quick_search(*cohort(3000, 0), space=LINEAR, n_trials=1).best


NEW, LABELS = cohort(400, 1)
CHANGED = [
    ("sex", "recoded", NEW["sex"].str[0]),
    ("sex", "recoded", NEW["sex"].replace("Female", "Woman")),
    ("smoker", "recoded", NEW["smoker"] + 1),
    ("site", "recoded", NEW["site"].str.replace("Clinic ", "C-")),
    ("pressure", "rescaled", NEW["pressure"] / 7.5),
    ("age", "rescaled", NEW["age"] * 12),
    ("amount", "rescaled", NEW["amount"] * 5),
    ("amount", "rescaled", NEW["amount"] / 5),
    ("age", "emptied", np.nan),
    ("sex", "emptied", ""),
    ("births", "emptied", None),
]
INNOCENT = {
    "one row": NEW.assign(age=900)[:1],
    "men, who have no births": NEW[NEW["sex"] == "Male"],
    "children": cohort(4000, 2)[0].query("age < 12"),
    "large amounts": cohort(4000, 2)[0].query("amount > 150"),
    "a sicker hospital": NEW.assign(site="St Mary's", pressure=NEW["pressure"] + 30, smoker=1),
    "new sites": cohort(400, 2, sites=range(30, 60))[0],
    "later": NEW.assign(seen=NEW["seen"] + pd.Timedelta(days=3000), year=NEW["year"] + 1),
    "a new level": NEW.assign(sex=NEW["sex"].mask(NEW.index % 7 == 0, "Other")),
}


@pytest.mark.parametrize(("name", "status", "values"), CHANGED)
def test_a_changed_column_is_refused_by_every_call(model, name, status, values):
    X = NEW.assign(**{name: values})
    for call in (
        model.predict,
        model.predict_proba,
        model.explain,
        lambda X: model.evaluate(X, LABELS),
    ):
        with pytest.raises(
            costopt.CostoptError, match=f"'{name}' .* {status}: training saw .*check=False"
        ):
            call(X)
    assert len(model.predict(X, check=False)) == len(X)
    assert model.check(X).query("refused")["status"].to_dict() == {name: status}


@pytest.mark.parametrize("X", INNOCENT.values(), ids=list(INNOCENT))
def test_it_does_not_cry_wolf(model, X):
    for size in (5, 30, len(X)):
        assert len(model.predict(X[:size])) == len(X[:size])


def test_drift_is_kolmogorovs_distance(model):
    X = NEW.assign(pressure=NEW["pressure"] + 15)
    table = model.check(X)
    expected = ks_2samp(cohort(3000, 0)[0]["pressure"], X["pressure"]).statistic
    assert table["drift"]["pressure"] == pytest.approx(expected, abs=0.03)
    assert table.query("status != 'ok'")["status"].to_dict() == {"pressure": "drifted"}


def test_a_column_that_the_model_ignores_may_change():
    X, y = cohort(1000, 0)
    X["rare"] = np.where(X.index == 0, 2.0, 1.0)
    space = costopt.Space("fast", classifiers=["lightgbm"])
    model = quick_search(X, y, space=space, n_trials=1).best
    assert model.check(X.assign(rare=np.nan)).loc["rare", ["status", "refused"]].tolist() == [
        "emptied",
        False,
    ]


def test_the_estimator_checks_too():
    estimator = costopt.CostOptClassifier(COSTS, space=LINEAR, n_trials=1).fit(*cohort(500, 0))
    with pytest.raises(costopt.CostoptError, match="rescaled"):
        estimator.predict(NEW.assign(age=NEW["age"] * 12))
    assert len(estimator.set_params(check=False).predict_proba(NEW.assign(age=np.nan))) == len(NEW)


def test_a_version_1_model_checks_what_it_can():
    model, X = (
        costopt.load(Path(__file__).parents[1] / "formats/v1/model.costopt"),
        patients(300, 1)[0],
    )
    assert not model.check(X)["refused"].any()
    changed = X.assign(age=X["age"] * 12, stage="stage " + X["stage"], smoker=None)
    assert set(model.check(changed).query("refused").index) == {"age", "stage", "smoker"}


def test_the_commands_check_a_whole_file_and_mark_its_rows(model, cli, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 400)
    model.save("model.costopt")
    odd = NEW.assign(
        sex=NEW["sex"].mask(NEW.index < 2, "X"), age=NEW["age"].mask(NEW.index == 1, 700)
    )
    odd.sort_values("amount").to_csv("odd.csv", index_label="row")
    found = pd.read_csv(
        io.StringIO(cli("predict", "model.costopt", "odd.csv", "--id", "row")[1]), index_col=0
    )
    assert found["unusual"].sort_index()[:9].dropna().to_dict() == {0: "sex", 1: "age; sex"}
    NEW.assign(sex=NEW["sex"].str[0], ill=LABELS).to_csv("new.csv")
    for command in (("predict",), ("evaluate", "--target", "ill")):
        code, out, error = cli(*command, "model.costopt", "new.csv")
        assert (
            (code, out) == (2, "")
            and "'Male'" in error
            and "'M'" in error
            and "--no-check" in error
        )
        assert cli(*command, "model.costopt", "new.csv", "--no-check")[0] == 0
    assert (
        json.loads(cli("check", "model.costopt", "new.csv", "--json")[1])["sex"]["status"]
        == "recoded"
    )
