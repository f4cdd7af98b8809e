"""A table means the same whichever way it comes, in any order and batch, or is refused by name."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import LINEAR, quick_search

import costopt
from costopt.columns.learning import learn_columns
from costopt.columns.table import Table
from costopt.files.reading import read_table

ROWS = 150


def draw_table(seed):
    random = np.random.default_rng(seed)

    def some(*options):
        return random.choice(np.array(options, dtype=object), ROWS)

    def after(start, span, unit):
        return pd.Timestamp(start) + pd.to_timedelta(random.integers(span, size=ROWS), unit)

    table = pd.DataFrame(
        {
            "count": random.integers(5000, size=ROWS),
            "dose": random.uniform(1, 9, ROWS).round(3),
            "price": [Decimal(f"{x:.2f}") for x in random.lognormal(4, 2, ROWS)],
            "share": [f"{x}%" for x in random.integers(5, 99, ROWS)],
            "lab": np.where(
                random.random(ROWS) < 0.2, "<0.01", random.uniform(0.02, 3, ROWS).round(2)
            ),
            "flag": random.random(ROWS) < 0.4,
            "answer": some("yes", "no"),
            "binary": random.integers(2, size=ROWS),
            "zip": some("00712", "01010", "20500"),
            "twins": some("07", "7", "8"),
            "icd": some("250.10", "401.9", "V45.81", "486"),
            "ward": some("None", "NA", "east", "Köln"),
            "born": after("1925-01-01", 27000, "D").date,
            "seen": after("2021-01-01", 600_000, "min"),
            "paged": after("2021-01-01", 600_000, "min")
            .tz_localize("UTC")
            .tz_convert(random.choice(["Asia/Tokyo", "Europe/Berlin"])),
            "wait": pd.to_timedelta(random.integers(5000, size=ROWS), "min"),
        }
    )
    for name in table.columns[random.random(table.shape[1]) < 0.5]:
        gaps = random.random(ROWS) < 0.1
        table[name] = table[name].astype(object if name == "flag" else table[name].dtype).mask(gaps)
    return table


def routes(table, folder):
    """Return the table as each route delivers it."""
    table.to_csv(folder / "plain.csv", index=False)
    local = table.assign(price=table["price"].astype(float), paged=table["paged"].astype("str"))
    local["born"] = pd.to_datetime(local["born"])
    local.to_csv(
        folder / "local.csv", index=False, sep=";", decimal=",", date_format="%d/%m/%Y %H:%M"
    )
    local.assign(wait=table["wait"].astype("str")).to_excel(folder / "book.xlsx", index=False)
    table.to_parquet(folder / "table.parquet")
    files = ("plain.csv", "local.csv", "book.xlsx", "table.parquet")
    return {name: read_table(folder / name, ["dose"]) for name in files} | {
        "frame": table,
        "objects": table.astype(object),
        "read_csv": pd.read_csv(folder / "plain.csv"),
        "arrow": pd.read_parquet(folder / "table.parquet", dtype_backend="pyarrow"),
        "polars": pl.read_parquet(folder / "table.parquet"),
    }


def take(source, rows, name):
    if isinstance(source, pl.DataFrame):
        return source[rows.tolist()].select(name)
    if isinstance(source, pd.DataFrame):
        return source.iloc[rows][[name]]
    return type(source)(source.frame.iloc[rows][[name]], has_semicolons=source.has_semicolons)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(3))
def test_any_two_routes_give_the_same_features_or_a_refusal_that_names_the_column(seed, tmp_path):
    random, refused = np.random.default_rng(seed), set()
    table = draw_table(seed)
    sources, everyone = routes(table, tmp_path), np.arange(ROWS)
    for name in table:
        for trained_by in random.choice(list(sources), 4, replace=False):
            training = Table(take(sources[trained_by], everyone, name))
            columns, features, _ = learn_columns(training, keep={0})
            for scored_by, source in sources.items():
                for size in (ROWS, random.choice([1, 2, 7])):
                    rows = random.permutation(ROWS)[:size]
                    try:
                        found = columns.encode(columns.table(take(source, rows, name)))
                    except costopt.CostoptError as error:
                        assert repr(name) in str(error) and scored_by != trained_by, error
                        refused |= {name} if size == ROWS else set()
                        continue
                    if scored_by == "read_csv" and name == "ward" and "" in columns.used[0].levels:
                        continue  # The words are lost before costopt sees them: see the next test.
                    np.testing.assert_array_equal(
                        found.values, features.values[rows], f"{name} {trained_by} {scored_by}"
                    )
    assert refused <= {"twins", "ward"}


def fitted(values, y, **options):
    """Return the probability of the event, by a model of one column."""
    model = quick_search(pd.DataFrame({"x": values}), y, space=LINEAR, n_trials=1, **options).best
    return lambda new, **reading: model.predict_proba(pd.DataFrame({"x": new}), **reading)[:, 1]


RANDOM = np.random.default_rng(0)
Z = RANDOM.random(400)
Y = RANDOM.random(400) < Z**2
DAYS = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta((Z * 700).round(), "D"))
BORN = pd.Series(pd.Timestamp("2000-01-01") - pd.to_timedelta((Z * 27000).round(), "D"))
TOKYO = (DAYS + pd.to_timedelta(RANDOM.integers(24, size=400), "h")).dt.tz_localize("Asia/Tokyo")
DOSE, HIGH = (1 + 9 * Z).round(3), Z > 0.6
COMMAS = [f"{x:g}".replace(".", ",") for x in DOSE]
PERCENT = (5 + 90 * Z).round()
CODES = np.array(["401.9", "250.10", "250.02"])[(3 * Z).astype(int)]
GAPPY = pd.Series(HIGH, dtype=object).mask(np.arange(400) == 3)
SAME = {
    "decimal commas, then floats among objects": (COMMAS, pd.Series(DOSE, dtype=object)),
    "decimal commas, then Decimals": (COMMAS, [Decimal(str(x)) for x in DOSE]),
    "floats, then decimal commas": (
        DOSE.round(2),
        [f"{x:.2f}".replace(".", ",") for x in DOSE.round(2)],
    ),
    "percentages, then fractions": ([f"{x:g}%" for x in PERCENT], PERCENT / 100),
    "percentages, then bare": ([f"{x:g}%" for x in PERCENT], PERCENT),
    "fractions, then percentages": (PERCENT / 100, [f"{x:g}%" for x in PERCENT]),
    "four-digit years, then two": (BORN.dt.strftime("%d/%m/%Y"), BORN.dt.strftime("%d/%m/%y")),
    "two-digit years, then typed": (BORN.dt.strftime("%d-%b-%y"), BORN),
    "a zone, then another": (TOKYO, TOKYO.dt.tz_convert("America/Lima")),
    "a zone, then its text": (TOKYO, TOKYO.dt.strftime("%Y-%m-%dT%H:%M%z")),
    "dates, then Arrow's": (DAYS, DAYS.astype("date32[pyarrow]")),
    "a category of floats, then text": (pd.Categorical(CODES.astype(float)), CODES),
    "codes as text, then single floats": (pd.Categorical(CODES), CODES.astype("float32")),
    "yes and no, then booleans": (np.where(HIGH, "Yes", "No"), HIGH),
    "0 and 1, then words": (HIGH.astype(int), np.where(HIGH, "True", "False")),
    "0 and 1, then booleans with a gap": (GAPPY.astype(float), GAPPY),
    "limits, then their values": (np.where(DOSE > 9, ">9", DOSE), DOSE.clip(max=9)),
}
REFUSED = {
    "'01/12/2020'.*date_order=": (DAYS.dt.strftime("%d/%m/%Y"), ["01/12/2020", "12/25/2020"]),
    "'8.123'.*decimal=": (COMMAS, ["8.123"]),
    "'8,123'.*decimal=": (DOSE, ["8,123"]),
    "two ways": (DOSE, ["8.123", "1,5", "2.5", "3.5"]),
    "no time zone": (TOKYO, TOKYO.dt.tz_localize(None)),
    "has a time zone": (TOKYO.dt.tz_localize(None), TOKYO),
    "a duration": (DOSE, pd.to_timedelta(DOSE, "h")),
    "a plain number": (pd.to_timedelta(DOSE, "h"), DOSE),
    "either of two centuries": (BORN.where(Z > 0.1, pd.Timestamp("2024-01-01")), ["13/01/27"]),
    "66 or for 0.66": ([f"{x:g}%" for x in (100 * Z**4).round(2)], [0.66]),
    "any of the levels '0?7', '0?7'": (np.where(HIGH, "07", "7"), [7]),
    "keep_default_na": (np.array(["None", "", "mild"])[(3 * Z).astype(int)], [np.nan]),
    "not a date": (DAYS, [43831]),
    "a list in a cell": (CODES, [["250.10"]]),
    "a tuple in a cell": (DOSE, [(1, 2)]),
}


@pytest.mark.parametrize(("trained", "later"), SAME.values(), ids=list(SAME))
def test_the_same_fact_gets_the_same_probability(trained, later):
    score = fitted(trained, Y)
    assert score(later) == pytest.approx(score(trained), abs=1e-6) and score(trained).std() > 0.1
    assert score(later[5:6]) == pytest.approx(score(trained)[5:6], abs=1e-6)


@pytest.mark.parametrize("message", REFUSED)
def test_an_open_meaning_is_refused(message):
    trained, later = REFUSED[message]
    with pytest.raises(costopt.CostoptError, match=f"'x'.*{message}") as refusal:
        fitted(trained, Y)(later)
    assert "--" not in str(refusal.value)


def test_options_settle_doubts_in_python():
    score = fitted(DAYS.dt.strftime("%d/%m/%Y"), Y)
    new = ["01/12/2020", "12/25/2020", "soon"]
    expected = score([dt.date(2020, 1, 12), dt.date(2020, 12, 25), None])
    assert score(new, date_order="mdy", missing="soon") == pytest.approx(expected)
    thousands = [f"{x:.3f}".replace(".", ",") for x in DOSE]
    assert fitted(thousands, Y, decimal=",")(DOSE) == pytest.approx(fitted(DOSE, Y)(DOSE))


def test_hours_are_local():
    columns, matrix, _ = learn_columns(Table(TOKYO.to_frame("x")))
    hours = matrix.values[:, 1 + columns.used[0].parts.index("hour")]
    assert hours.tolist() == TOKYO.dt.hour.tolist()


def test_numbered_columns_are_not_swapped():
    X = pd.DataFrame({2: Z, 0: RANDOM.random(400), 1: RANDOM.random(400)})
    model = quick_search(X, Y, space=LINEAR, n_trials=1).best
    for same in (X.to_numpy(), X[[1, 2, 0]]):
        assert model.predict_proba(same) == pytest.approx(model.predict_proba(X))
    with pytest.raises(costopt.CostoptError, match="their names or their places"):
        model.predict(pd.DataFrame(X.to_numpy()))


def test_limits_are_counted_and_codes_with_suffixes_are_levels():
    codes = np.char.add(RANDOM.integers(1200, 1215, 400).astype(str), np.where(Z > 0.95, "-B", ""))
    X = pd.DataFrame(
        {"lab": np.where(DOSE < 2, "<2", DOSE), "code": codes, "band": np.where(HIGH, ">50", "<50")}
    )
    result = quick_search(X, Y, space=LINEAR, n_trials=1)
    assert f"{(DOSE < 2).sum()} in 'lab'" in str(result)
    assert result.best.check(X)["kind"].tolist() == ["number", "category", "category"]
