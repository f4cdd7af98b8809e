"""Files that each format version wrote open whole, and their runs go on."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import quick_search, sample_search

import costopt
from costopt.learners.classifiers import CLASSIFIERS
from costopt.storage.kinds import KINDS
from costopt.storage.migrations import FORMAT_VERSION

FORMATS = Path(__file__).parents[1] / "formats"


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def sample(request):
    folder = FORMATS / f"v{request.param}"
    rows = pd.read_csv(folder / "rows.csv", keep_default_na=False)
    return folder, rows, json.loads((folder / "expected.json").read_text())


def test_a_model_of_every_classifier_predicts_as_it_did(sample, tmp_path):
    folder, rows, expected = sample
    costopt.load(folder / "model.costopt").save(tmp_path / "again.costopt")
    for path in (folder / "model.costopt", tmp_path / "again.costopt"):
        model = costopt.load(path)
        assert sorted(model.recipe["classifier"]) == expected["classifiers"]
        assert model.predict_proba(rows)[:, 1] == pytest.approx(expected["model"], abs=1e-6)
        assert model.select(cost_matrix=[[0, 1], [3, 0]]).performance["estimate"]["auroc"] > 0.6
        assert model.select(min_sensitivity=0.8).performance["estimate"]["sensitivity"] > 0.8


def test_models_of_views_actions_and_scores_answer_as_they_did():
    for version in range(2, FORMAT_VERSION + 1):
        folder = FORMATS / f"v{version}"
        rows, expected = pd.read_csv(folder / "orders.csv"), (folder / "expected.json").read_text()
        for name, (chances, decisions) in json.loads(expected)["others"].items():
            model = costopt.load(folder / f"{name}.costopt")
            assert model.predict_proba(rows)[:, 1] == pytest.approx(chances, abs=1e-6)
            assert model.predict(rows).tolist() == decisions


def test_a_run_has_the_trials_front_and_decisions_that_it_had(sample):
    folder, rows, expected = sample
    run, saved = costopt.load_run(folder / "run"), costopt.load(folder / "run/model.costopt")
    assert run.select(trial=0).predict_proba(rows)[:, 1] == pytest.approx(expected["run"], abs=1e-6)
    assert run.best.predict_proba(rows) == pytest.approx(saved.predict_proba(rows), abs=1e-6)
    assert len(run.trials) == expected["trials"] and "Of 1,000 cases" in str(run)
    pd.testing.assert_frame_equal(run.front, pd.read_csv(folder / "run/front.csv", index_col=0))


def test_a_run_resumes(sample, tmp_path):
    folder, _, expected = sample
    shutil.copytree(folder / "run", tmp_path / "run")
    trials = sample_search(tmp_path / "run", n_trials=expected["trials"] + 2).trials
    before = costopt.load_run(folder / "run").trials["objective"].tolist()
    assert trials["objective"].tolist()[:-2] == before and trials["objective"].notna().all()
    assert costopt.load_run(tmp_path / "run").trials.equals(trials)


def test_the_format_does_not_change_without_its_version():
    expected = json.loads((FORMATS / f"v{FORMAT_VERSION}/expected.json").read_text())
    assert {name: " ".join(kind.keys) for name, kind in KINDS.items()} == expected["kinds"]
    assert set(expected["classifiers"]) == set(CLASSIFIERS)


def test_version_1_is_converted_without_the_libraries_that_wrote_it():
    script = (
        "import sys, costopt\n"
        "sys.modules |= dict.fromkeys(['skops', 'imblearn', 'optuna', 'ray', 'matplotlib'])\n"
        "print(len(costopt.load(sys.argv[1]).recipe))"
    )
    command = [sys.executable, "-c", script, FORMATS / "v1/model.costopt"]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.stdout == "13\n", ran.stderr


@pytest.mark.parametrize("name", ["$", "kind", "items"])
def test_any_name_of_a_users_is_stored(data, tmp_path, name):
    X, y = data[0].rename(columns={"age": name}), data[1].replace("yes", name)
    costs = costopt.Costs(fn=name, fp=9)
    result = quick_search(X, y, costs, positive=name, n_trials=1, run_dir=tmp_path)
    assert (costopt.load_run(tmp_path).best.predict(X) == result.best.predict(X)).all()
