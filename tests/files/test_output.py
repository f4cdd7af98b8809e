import gzip
import io
import json
import os
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import patients

from costopt.files.output import delimited_text

X = patients(4, seed=3)[0]
IDS = {
    "long": pa.array([2**62 + 1, None, 7, 2**53 + 1]),
    "text": pa.array(["007", "NA", None, "1e5"]),
    "decimal": pa.array(
        [Decimal("1.10"), None, Decimal("12345678901234567890.01"), Decimal("2.00")]
    ),
}


@pytest.fixture
def predict(cli, result):
    result.best.save("model.costopt")
    X.to_csv("new.csv", index=False)
    return lambda *arguments: cli("predict", "model.costopt", *arguments)


@pytest.mark.parametrize("name", IDS)
def test_identifiers_are_copied_exactly(predict, name):
    pq.write_table(pa.Table.from_pandas(X).append_column("id", IDS[name]), "new.parquet")
    expected = ["" if value is None else str(value) for value in IDS[name].to_pylist()]
    lines = predict("new.parquet", "--id", "id")[1].splitlines()[1:]
    assert [line.split(",")[0] for line in lines] == expected
    records = json.loads(predict("new.parquet", "--id", "id", "--json")[1])
    assert ["" if record["id"] is None else str(record["id"]) for record in records] == expected
    predict("new.parquet", "--id", "id", "--out", "out.parquet")
    assert pq.read_table("out.parquet")["id"].to_pylist() == IDS[name].to_pylist()


@pytest.mark.filterwarnings("ignore")
def test_a_workbooks_identifiers_stay_whole_beside_a_gap(predict):
    X.assign(id=pd.Series([123456789012, None, "A7", 5], dtype=object)).to_excel("new.xlsx")
    lines = predict("new.xlsx", "--id", "id")[1].splitlines()[1:]
    assert [line.split(",")[0] for line in lines] == ["123456789012", "", "A7", "5"]
    assert predict("new.xlsx", "--id", "id", "--out", "out.parquet")[0] == 0


def test_the_name_says_the_format(predict):
    plain = predict("new.csv")[1]
    for name in ("out.tsv", "out.CSV.gz", "out.json"):
        assert predict("new.csv", "--out", name)[0] == 0
    assert Path("out.tsv").read_text() == plain.replace(",", "\t")
    assert gzip.decompress(Path("out.CSV.gz").read_bytes()).decode() == plain
    assert len(pd.read_json("out.json")) == len(X)


@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX permissions")
def test_a_replaced_file_keeps_its_permissions_and_its_links(predict):
    Path("private.csv").touch(0o600)
    os.symlink("private.csv", "link.csv")
    assert predict("new.csv", "--out", "link.csv")[0] == 0
    assert Path("link.csv").is_symlink() and Path("private.csv").stat().st_mode & 0o777 == 0o600
    assert len(pd.read_csv("private.csv")) == len(X)


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("word", ["plain", 'a "b"', "a,b", "a\tb", "a\nb"])
def test_delimited_text_reads_back_as_pandas_own_does(word, separator):
    frame = pd.DataFrame(
        {
            "a,b": [word, "", None],
            "p": [1e-9, np.nan, np.inf],
            "label": [-np.inf, 1.0, 1.5],
            "count": pd.array([1, None, -3], "Int64"),
            "flag": [True, False, True],
            "day": pd.to_datetime(["2020-01-02", None, "2021-03-04"]),
        }
    )
    ours = "".join(delimited_text([frame[:0], frame[:1], frame[1:]], separator))
    found, expected = (
        pd.read_csv(io.StringIO(text), sep=separator, dtype={"label": str, "flag": str})
        for text in (ours, frame.to_csv(index=False, sep=separator))
    )
    pd.testing.assert_frame_equal(found, expected)
