import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import COSTS, patients, quick_search

import costopt
from costopt.learners.classifiers import CLASSIFIERS
from costopt.models import model as model_module
from costopt.models.archive import FORMAT_VERSION

FORMATS = Path(__file__).parent / "formats"


@pytest.fixture
def saved(result, tmp_path):
    result.best.save(tmp_path / "model.costopt")
    return tmp_path / "model.costopt"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        document, arrays = json.loads(archive.read("content.json")), archive.read("arrays.bin")
    change(document)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("content.json", json.dumps(document))
        archive.writestr("arrays.bin", arrays)


def test_a_loaded_model_is_the_saved_one(saved, result, data):
    loaded = costopt.load(saved)
    np.testing.assert_array_equal(loaded.predict_proba(data[0]), result.best.predict_proba(data[0]))
    pd.testing.assert_frame_equal(loaded.performance, result.best.performance)
    pd.testing.assert_frame_equal(loaded.recipe, result.best.recipe)
    assert b"skops" not in zipfile.ZipFile(saved).read("content.json")


def test_truncated_foreign_and_newer_files_are_named(saved):
    whole = saved.read_bytes()
    rewrite(saved, lambda document: document.update(format_version=FORMAT_VERSION + 1))
    with pytest.raises(costopt.CostoptError, match="newer costopt"):
        costopt.load(saved)
    for content in (whole[: len(whole) // 2], b"\x80\x04pickle", b""):
        saved.write_bytes(content)
        with pytest.raises(costopt.CostoptError, match="not a costopt model file"):
            costopt.load(saved)


def test_a_changed_prediction_is_detected(saved):
    def drift(document):
        document["content"]["scorer"]["predictor"]["weights"][-1] *= 1.01

    rewrite(saved, drift)
    with pytest.raises(costopt.CostoptError, match=r"no longer predicts.*lightgbm"):
        costopt.load(saved)


def test_a_failed_save_leaves_the_old_file(saved, result, monkeypatch):
    before = saved.read_bytes()
    monkeypatch.setattr(model_module, "write_archive", lambda file, *_: file.write(b"half"))
    with pytest.raises(costopt.CostoptError):
        result.best.save(saved)
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [before]


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_files_of_every_released_format_open_whole(version):
    folder = FORMATS / f"v{version}"
    rows = pd.read_csv(folder / "rows.csv", keep_default_na=False)
    expected = json.loads((folder / "expected.json").read_text())
    model, run = costopt.load(folder / "model.costopt"), costopt.load_run(folder / "run")
    assert sorted(model.recipe["classifier"]) == expected["classifiers"]
    assert version < FORMAT_VERSION or set(expected["classifiers"]) == set(CLASSIFIERS)
    assert model.predict_proba(rows)[:, 1] == pytest.approx(expected["model"], abs=1e-6)
    assert model.select(cost_matrix=[[0, 1], [3, 0]]).performance["estimate"]["auroc"] > 0.6
    assert run.select(trial=0).predict_proba(rows)[:, 1] == pytest.approx(expected["run"], abs=0.01)
    assert len(run.trials) == expected["trials"]
    assert run.select(min_sensitivity=0.8).threshold < 1 and "Of 1,000 cases" in str(run)


def test_a_model_file_does_not_grow_with_the_rows(tmp_path):
    for rows in (3000, 30_000):
        quick_search(*patients(rows), COSTS, n_trials=1).best.save(tmp_path / str(rows))
    assert (tmp_path / "30000").stat().st_size < 1.5 * (tmp_path / "3000").stat().st_size
