import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import COSTS, patients, quick_search

import costopt
from costopt.models import model as model_module
from costopt.storage.migrations import FORMAT_VERSION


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
        document["content"]["chain"]["members"]["predictors"].reverse()

    rewrite(saved, drift)
    with pytest.raises(costopt.CostoptError, match=r"no longer predicts.*lightgbm"):
        costopt.load(saved)


def test_a_failed_save_leaves_the_old_file(saved, result, monkeypatch):
    before = saved.read_bytes()
    monkeypatch.setattr(model_module, "write_archive", lambda file, *_: file.write(b"half"))
    with pytest.raises(costopt.CostoptError):
        result.best.save(saved)
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [before]


def test_a_model_file_does_not_grow_with_the_rows(tmp_path):
    for rows in (3000, 30_000):
        quick_search(*patients(rows), COSTS, n_trials=1).best.save(tmp_path / str(rows))
    assert (tmp_path / "30000").stat().st_size < 1.5 * (tmp_path / "3000").stat().st_size
