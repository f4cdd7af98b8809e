import io
import json
import subprocess
import sys

import pandas as pd
import pytest
from helpers import graded, patients

import costopt
from costopt.files import delimited

QUICK = ("--n-trials", 2, "--n-jobs", 1, "--space", "fast", "--quiet")
SEARCH = ("search", "data.csv", "--target", "ill", "--cost-fn", 8, "--cost-fp", 1, *QUICK)


@pytest.fixture
def table(tmp_path):
    X, y = patients(500)
    table = X.assign(ill=y, id=[f"{n:05}" for n in range(500)])
    table.to_csv(tmp_path / "data.csv", index=False)
    return table


def test_from_a_file_to_decisions(cli, table, tmp_path, monkeypatch):
    code, out, _ = cli(*SEARCH)
    assert code == 0 and "<- recommended" in out
    written = {path.name for path in (tmp_path / "run").iterdir()}
    assert {"front.csv", "trials.csv", "summary.json", "model.costopt", "report.html"} <= written

    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 500)
    assert cli("predict", "run/model.costopt", "data.csv", "--id", "id", "--out", "out.csv")[0] == 0
    found, model = pd.read_csv("out.csv", dtype={"id": str}), costopt.load("run/model.costopt")
    assert found["id"].tolist() == table["id"].tolist()
    assert found["prediction"].tolist() == model.predict(table).tolist()
    assert found["probability"].to_numpy() == pytest.approx(model.predict_proba(table)[:, 1])
    capped = pd.read_csv(io.StringIO(cli("predict", "run", "data.csv", "--capacity", 7)[1]))
    assert capped["prediction"].tolist() == model.predict(table, capacity=7).tolist()

    evaluated = json.loads(
        cli("evaluate", "run", "data.csv", "--target", "ill", "--by", "stage", "--json")[1]
    )
    assert (
        evaluated["overall"]["auroc"]["estimate"]
        == model.evaluate(table, table["ill"])["estimate"]["auroc"]
    )
    assert set(evaluated) == {"overall", "I", "II", "III", "None"}


def test_select_status_and_report_need_no_data(cli, table, tmp_path):
    cli(*SEARCH)
    (tmp_path / "data.csv").unlink()
    assert cli("select", "run", "--min-sensitivity", 0.9, "--out", "safe.costopt")[0] == 0
    assert costopt.load("safe.costopt").performance["estimate"]["sensitivity"] > 0.9
    for source in ("run", "safe.costopt"):
        chosen = json.loads(cli("select", source, "--cost-fn", 3, "--cost-fp", 1, "--json")[1])
        assert chosen["threshold"] == pytest.approx(0.25)
    assert "regret" in cli("select", "run", "--cost-fn", "5..20", "--cost-fp", 1)[1]
    assert "evaluate" in cli("select", "run", "--cost-fn", "age", "--cost-fp", 9)[1]
    assert "State: finished" in cli("status", "run")[1]
    assert cli("report", "run", "--out", "again.html")[0] == 0
    assert "Of 1,000 cases" in (tmp_path / "again.html").read_text()


def test_a_cost_matrix_file_for_three_classes(cli, tmp_path):
    X, y = graded(400)
    X.assign(grade=y).to_parquet("data.parquet")
    (tmp_path / "costs.csv").write_text(
        "actual;Severe;mild;well\nwell;3;1,5;0\nmild;1;0;4\nsevere;0;8;20\n"
    )
    code, out, error = cli(
        "search",
        "data.parquet",
        "--target",
        "grade",
        "--cost-matrix",
        "costs.csv",
        "--json",
        *QUICK,
    )
    assert code == 0, error
    assert json.loads(out)["costs"]["means"] == [[0, 1.5, 3], [4, 0, 1], [20, 8, 0]]
    header = cli("predict", "run", "data.parquet")[1].splitlines()[0]
    assert (
        header
        == "prediction,probability,probability_mild,probability_severe,probability_well,unusual"
    )


def test_a_stray_label_is_named_with_the_way_on(cli, table):
    table.assign(ill=table["ill"].mask(table.index < 3, "N")).to_csv("data.csv", index=False)
    code, _, error = cli(*SEARCH, "--positive", "yes")
    assert code == 2 and "'N' (3 rows)" in error and "--skip-label 'N'" in error
    assert cli(*SEARCH, "--skip-label", "N")[0] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("search", "data.csv", "--target", "il"), "Did you mean 'ill'"),
        (("search", "data.csv", "--target", "ill", "--cost-fn", 5), "come together"),
        (("search", "absent.csv", "--target", "ill"), "does not exist"),
        (("search", "data.csv", "--target", "ill", "--out", "."), "holds other files"),
        (("predict", "data.csv", "data.csv"), "not a costopt model"),
        (("predict", "data.csv", "data.csv", "--out", "./data.csv"), "overwrite an input"),
        (("status", "."), "not a run folder"),
        (("predict", "data.csv", "data.csv", "--out", "a.xlsx"), "format that its name says"),
    ],
)
def test_a_mistake_is_one_message_and_exit_code_2(cli, table, tmp_path, arguments, message):
    before = (tmp_path / "data.csv").read_bytes()
    code, out, error = cli(*arguments)
    assert (code, out) == (2, "") and message in error
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_users_text_stays_text(cli, table, tmp_path):
    labels = table["ill"].map({"yes": "=1+1", "no": "-1"})
    hostile = table.assign(ill=labels, id="@" + table["id"], **{"<b>$x^$[red]\x1b[2J": labels})
    hostile.to_csv("data.csv", index=False)
    _, out, _ = cli(*SEARCH, "--positive", "=1+1")
    assert "<b>$x^$[red]" in out and "\x1b" not in out
    page = (tmp_path / "run/report.html").read_text()
    assert "<b>" not in page and "&lt;b&gt;" in page
    found = pd.read_csv(io.StringIO(cli("predict", "run", "data.csv", "--id", "id")[1]))
    assert set(found["prediction"]) == {"'=1+1", "-1"}
    assert found["id"][0] == "'@00000"


def test_compare_and_stability_write_their_tables(cli, table, tmp_path):
    shared = ("data.csv", "--target", "ill", "--resamplers", "none,smote", "--quiet")
    assert cli("compare", *shared, "--classifiers", "logistic", "--out", "pairs")[0] == 0
    assert pd.read_csv("pairs/table.csv")["resampler"].tolist() == ["none", "smote"]
    code, out, _ = cli(
        "stability", *shared, "--sizes", "200,300,400", "--repeats", 3, "--out", "enough"
    )
    assert code == 0 and "Skipped 2,000 rows" in out
    assert (tmp_path / "enough/plot.png").stat().st_size > 10_000


def test_help_and_prediction_import_only_what_they_need(result, table, tmp_path):
    result.best.save(tmp_path / "model.costopt")

    def imported(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "costopt", *arguments]
        ran = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=True)
        return {line.split("|")[-1].strip() for line in ran.stderr.splitlines()}

    assert not {"numpy", "pandas"} & imported("--help")
    assert not {"optuna", "ray", "matplotlib", "imblearn", "skops"} & imported(
        "predict", "model.costopt", "data.csv"
    )
