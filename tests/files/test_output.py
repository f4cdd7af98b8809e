import gzip
import json
import os
import sys
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import patients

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
