"""A file gives the same matrix however it was saved, or a message that names the doubt."""

import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from helpers import patients

from costopt.columns.cells import Spelling
from costopt.columns.learning import learn_columns
from costopt.columns.table import Table
from costopt.errors import InputError
from costopt.files import reading, sizes

FRAME = patients(120)[0].assign(
    code=["007", "07", "7"] * 40, town=["Köln", "Malmö, SE"] * 60, ill=0
)
CLEAN = FRAME.to_csv(index=False)


def dated(form):
    return FRAME.to_csv(index=False, date_format=form)


SAVED = {
    "semicolons and decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "all quoted": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "titles": "Study of ill, 2020\nill,,,,,,,,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,,,,\n", 5) + "\n \n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on data": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "R row names": FRAME.to_csv(index_label=False, na_rep="NA"),
    "pandas index": FRAME.to_csv(),
    "spaces and case": FRAME.rename(columns=lambda n: f" {n.title()} ")
    .replace("III", "iii ")
    .to_csv(index=False),
    **{f"missing as {word}": FRAME.to_csv(index=False, na_rep=word) for word in ("?", "N/A", " ")},
    **{
        form: dated(form)
        for form in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y", "%Y/%m/%d %H:%M")
    },
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
    "gzip": gzip.compress(CLEAN.encode()),
}


def read(tmp_path, content, spelling=None):
    path = tmp_path / "data.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Table(reading.read_table(path, ["ill"]), spelling)


def learn(table):
    columns, features, _ = learn_columns(
        table, is_identifier=lambda name, _: name.startswith("Unnamed")
    )
    return columns, features.values


@pytest.mark.parametrize("name", SAVED)
def test_any_way_of_saving_gives_the_same_matrix(tmp_path, name):
    schema, expected = learn(Table(FRAME))
    table = read(tmp_path, SAVED[name])
    np.testing.assert_array_equal(learn(table)[1], expected)
    np.testing.assert_array_equal(schema.encode(table).values, expected)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_workbooks_and_parquet_give_the_same_matrix(tmp_path, suffix):
    path = tmp_path / f"data.{suffix}"
    if suffix == "xlsx":
        with pd.ExcelWriter(path) as book:
            pd.DataFrame(["Read me"]).to_excel(book, sheet_name="notes")
            FRAME.to_excel(book, sheet_name="data", index=False, startrow=2, na_rep="NA")
    else:
        FRAME.to_parquet(path)
    np.testing.assert_array_equal(
        learn(Table(reading.read_table(path, ["ill"])))[1], learn(Table(FRAME))[1]
    )


def test_none_is_a_level_and_codes_keep_their_zeros_and_case(tmp_path):
    text = FRAME.assign(gene=["AA", "Aa", "aa"] * 40).to_csv(index=False)
    columns = {column.name: column for column in learn(read(tmp_path, text))[0].used}
    assert "None" in columns["stage"].levels
    assert columns["code"].levels == ["007", "07", "7"]
    assert columns["gene"].levels == ["AA", "Aa", "aa"]


def test_one_row_is_read_by_trainings_decisions(tmp_path):
    schema, _ = learn(
        read(
            tmp_path,
            "x;day;grade;ill\n1,5;13/01/2020;1;0\n2,5;14/01/2020;IV;0\n3;15/01/2020;1;0\n4;16/01/2020;IV;0\n",
        )
    )
    row = schema.encode(
        schema.table(read(tmp_path, "ill;grade;day;x\n0;1.0;03/04/2020;1,234\n").context.raw)
    )
    assert row.values[0, 0] == pytest.approx(1.234) and row.values[0, -1] in (0, 1)
    assert row.dates[0, 0] == (pd.Timestamp("2020-04-03") - pd.Timestamp(0)).days


@pytest.mark.parametrize(
    ("cells", "spelling", "value"),
    [
        (["1,234", "2,345"], Spelling(decimal=","), 1.234),
        (["1,234", "2,345"], Spelling(decimal="."), 1234),
        (["1,234", "2,345,678"], None, 1234),
        (["1.234,5", "7"], None, 1234.5),
        (["1.234", "2.345"], None, 1.234),
        (["-$1 200.50", "3"], None, -1200.5),
        (["\u22120.96", "\u22121.5", "2"] * 40, None, -0.96),
        (["1.5-", "2"], None, -1.5),
    ],
)
def test_numbers(tmp_path, cells, spelling, value):
    table = read(tmp_path, "x;ill\n" + "".join(f"{cell};0\n" for cell in cells), spelling)
    assert learn(table)[1][0, 0] == pytest.approx(value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x;ill\n1,234;0\n2,345;1\n", "'x' holds '1,234'.*decimal="),
        ("x;ill\n1.234;0\n2.345;1\n3.456;0\n987;0\n", "'x' holds '1.234'.*decimal="),
        ("x,ill\n03/04/2020,0\n05/06/2020,1\n", "'x' holds '03/04/2020'.*date_order="),
        (
            "x,ill\n" + "".join(f"{n}.5,0\n" for n in range(30)) + "refused,1\n",
            r"'refused' \(row 32\)",
        ),
        ("x,ill\n1,0\n\ninf,1\n", r"infinite.*row 4"),
        ("x,ill\n1,0\n2,0\n3,4,1\n", "Row 4 .* has 3 fields"),
        ('x,ill\n1,0\n2,0\n3,"0\n4,1\n', "quote"),
        ("x,x,ill\n1,2,0\n", "duplicate column names: 'x'"),
        ("x,illl\n1,0\n", "Did you mean 'illl'"),
        ("1,2,0\n3,4,1\n", "no header"),
        ("", "is empty"),
        ("x,ill\n", "no rows"),
        (gzip.compress(CLEAN.encode())[:200], "damaged"),
        (b"PAR1 and nothing more", "damaged"),
        (b"PK\x03\x04 and nothing more", "damaged"),
        (",".join(map(str, range(20_001))) + ",ill\n", "limit is 20,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_doubt_and_damage_are_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        learn(read(tmp_path, content))


def test_a_number_can_mean_missing(tmp_path):
    table = read(tmp_path, "x,z,ill\n1.5,1,0\n999,999,0\n2.5,2,1\n", Spelling(missing=("999",)))
    assert np.isnan(learn(table)[1][:, :2]).tolist() == [[False] * 2, [True] * 2, [False] * 2]


def test_a_stray_word_far_down_a_column_of_decimals_is_named(tmp_path):
    with pytest.raises(InputError, match=r"'high' \(row 502\)"):
        learn(read(tmp_path, "x,ill\n" + "".join(f"{n}.5,0\n" for n in range(500)) + "high,1\n"))


def test_a_file_that_unpacks_too_far_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sizes, "_ALWAYS_ALLOWED", 1000)
    with pytest.raises(InputError, match="unpacks to more than"):
        read(tmp_path, gzip.compress(b"x,ill\n" + b"1,0\n" * 10**6))
