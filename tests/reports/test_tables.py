"""The report's tables against independent sums, and what the page must not give away."""

import numpy as np
import pandas as pd
import pytest
from helpers import LINEAR, patients, quick_search
from sklearn.metrics import roc_auc_score


def test_the_cohort_table_equals_pandas(result, data):
    X, y = data
    table = result.tables["cohort"]
    age = table[table["column"] == "age"].iloc[0]
    assert age["events"] == pytest.approx(X["age"][y == "yes"].median(), abs=0.5)
    stages = table[table["column"] == "stage"].set_index("level")
    assert stages["others"]["III"] == ((X["stage"] == "III") & (y == "no")).sum()


def test_subgroups_equal_scikit_learn_and_stand_on_the_page(result, tmp_path):
    X, y = patients(1500, seed=9)
    report = result.best.report(
        X, y, tmp_path / "page.html", by="stage", against="age", timestamps="seen"
    )
    assert report.tables["periods"]["rows"].drop("overall").sum() == 1500
    page, chances = (tmp_path / "page.html").read_text("utf-8"), result.best.predict_proba(X)[:, 1]
    for stage, rows in X.groupby("stage").indices.items():
        auroc = report.tables["subgroups"].loc[stage, "auroc"]
        assert auroc == pytest.approx(roc_auc_score(y[rows], chances[rows]), abs=1e-3)
        assert f"{auroc:.3g}" in page
    pd.testing.assert_frame_equal(
        report.tables["performance"], result.best.evaluate(X, y, against="age")
    )
    assert "TRIPOD" in page and "Riley" not in page


def test_the_page_names_no_rare_level_word_or_site(tmp_path):
    X, y = patients(600)
    X["stage"] = X["stage"].mask(X.index < 3, "Zanzibar")
    X["note"] = [
        f"seen on ward {n % 97} with a {'cough' if n % 2 else 'rash'} today" for n in X.index
    ]
    X.loc[5, "note"] = "seen with Xylophonist today"
    sites = np.where(X.index < 4, "Quillhaven", "main")
    quick_search(X, y, space=LINEAR, text="note").report(tmp_path / "page.html", by=sites)
    page = (tmp_path / "page.html").read_text("utf-8").lower()
    assert "riley" in page
    assert not any(word in page for word in ("zanzibar", "xylophonist", "quillhaven"))
