"""Stata, SAS and SPSS files, with their value labels and missing codes."""

import io

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from helpers import patients

import costopt

X, Y = patients(400)
PLAIN = pd.DataFrame(
    {
        "age": X["age"].mask(X.index % 20 == 0),
        "stage": X["stage"],
        "ill": Y,
        "smoker": X["smoker"] * 1.0,
    }
)
LABELS = {
    "stage": {1: "I", 2: "II", 3: "III", 4: "None"},
    "ill": {0: "no", 1: "yes"},
    "age": {89: "89 or older", 999: "Refused"},
}
CODED = PLAIN.assign(
    age=PLAIN["age"].fillna(999),
    **{name: PLAIN[name].map({v: k for k, v in LABELS[name].items()}) for name in ("stage", "ill")},
)


def write(name, rows=slice(None)):
    if name.endswith(".dta"):
        CODED[rows].astype(int).to_stata(name, write_index=False, value_labels=LABELS)
    elif name.endswith(".sav"):
        coded = CODED[rows].replace({"age": {999: -9}})
        pyreadstat.write_sav(
            coded, name, variable_value_labels=LABELS, missing_ranges={"age": [-9]}
        )
    else:
        pyreadstat.write_xport(PLAIN[rows], name, file_format_version=5)


@pytest.mark.parametrize("name", ["data.dta", "data.sav", "data.xpt"])
def test_a_file_trains_and_scores_as_the_plain_table_does(cli, name):
    write(name)
    PLAIN.to_csv("data.csv", index=False)
    for source in (name, "data.csv"):
        code, _, error = cli(
            "search", source, "--target", "ill", "--n-trials", 1, "--out", f"{source}.run"
        )
        assert code == 0, error
    expected = costopt.load("data.csv.run/model.costopt").predict_proba(PLAIN)[:, 1]
    oldest = int(np.flatnonzero(PLAIN["age"] == 89)[0])
    for rows in (slice(None), slice(oldest, oldest + 1), slice(1)):
        write(name, rows)
        found = pd.read_csv(io.StringIO(cli("predict", f"{name}.run", name)[1]))
        assert found["probability"].to_numpy() == pytest.approx(expected[rows])


@pytest.mark.parametrize("name", ["data.dta", "data.sav", "data.sas7bdat", "data.xpt"])
def test_a_damaged_file_is_one_message(cli, name):
    PLAIN.to_csv(name)
    code, _, error = cli("search", name, "--target", "ill")
    assert code == 2 and "cannot be read" in error
