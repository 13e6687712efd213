"""Numbers, dates and labels in every spelling, and the guess at each column's kind."""

from datetime import datetime

import polars as pl
import pytest

from steepest.errors import InputError


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "-20", "0.25"],
        ["1,234.5", "-20", ".25"],
        ["1234,5", "-20", "0,25"],
        ["1.234,50", "-20,00", "0,25"],
        ["1 234,5", "\u221220", "0,25"],
        ["1\u00a0234,5", "20-", "0,25"],
        ["1'234.5", "-20", "+0.25"],
        ["$1,234.50", "-$20.00", "$0.25"],
        ["$ 1,234.50", "($20.00)", "0.25"],
        ["1.234,50 €", "-20,00 €", "0,25 €"],
        ["USD 1234.5", "USD -20", "USD 0.25"],
        ["1234.5%", "-20 %", "0.25%"],
        ["1234.5 kg", "-20 kg", "0.25kg"],
        ["1234.5 m²", "-20 m²", "0.25 m²"],
        ["1.2345E+03", "-2e1", "2.5e-1"],
        ["1,2345E+03", "-2e1", "2,5e-1"],
        [" 1234.5 ", "-\uff12\uff10", "0.25"],
    ],
)
def test_spellings_of_numbers(read_column, cells):
    assert read_column(cells) == ("number", [1234.5, -20, 0.25])


@pytest.mark.parametrize("gap", ["", " ", "?", "NA", "n/a", "#N/A", "#DIV/0!", "-", "NaN", "null"])
def test_spellings_of_a_gap(read_column, gap):
    assert read_column(["1", gap, "25"]) == ("number", [1, None, 25])
    assert read_column(["1,5", gap, "2"]) == ("number", [1.5, None, 2])
    assert read_column(["red", gap, "blue"]) == ("category", ["red", None, "blue"])
    assert read_column(["2024-01-31", gap])[1] == [datetime(2024, 1, 31), None]


@pytest.mark.parametrize(
    "cells",
    [
        ["None", "Brick", "Stone", "None"],
        ["US", "NA", "DE", "ZA"],
        ["M" + letter for letter in "ACDEFGHKLMNOPQRSTUVWXYZ"] + ["NA"],
        ["EMEA", "NA", "APAC", "NA"],
        ["+", "-", "+", "-"],
        ["01234", "90210", "00501", "01234"],
        ["AA", "Aa", "aa", "Aa"],
        ["1", "01", "1.0", "x", "y", "z", "w"],
        ["1", "2", "3+", "1", "2", "1", "2"],
        ["1.2.10", "1.3.11", "2.1.10", "1.2.10"],
        ["536379", "536379", "C536380", "536381", "536382"],
    ],
)
def test_labels_stay_what_they_are(read_column, cells):
    assert read_column(cells) == ("category", cells)


def test_none_is_a_gap_among_numbers_and_na_among_words(read_column):
    assert read_column(["1.5", "None", "2"])[1] == [1.5, None, 2]
    assert read_column(["YES", "NO", "NA"])[1] == ["YES", "NO", None]


def test_spellings_of_one_label_are_joined(read_column):
    cells = ["Oslo", "Oslo", "OSLO", " Oslo.", "No", "No", "no", "New\u00a0York", "New York"]
    assert read_column(cells)[1] == ["Oslo"] * 4 + ["No"] * 3 + ["New York"] * 2


def test_a_late_fraction_is_kept(read_column):
    kind, values = read_column([*"123" * 10_000, "1.6"])
    assert (kind, values[0], values[-1]) == ("number", 1, 1.6)


def test_a_column_with_one_late_value(read_column):
    assert read_column([*["NA"] * 5000, "1,5", *["NA"] * 5000])[1][5000] == 1.5


@pytest.mark.parametrize("first", [1234567890123456789, 9876543210987654321, 10**24])
def test_long_ids_keep_every_digit(read_column, first):
    cells = [str(first + 7 * row) for row in range(30)]
    kind, values = read_column([*cells, ""])
    assert (kind, list(map(str, values[:-1]))) == ("id", cells)


@pytest.mark.parametrize(("cell", "point", "comma"), [("1.200", 1.2, 1200), ("1,200", 1200, 1.2)])
def test_an_ambiguous_number_needs_the_flag(read_column, load, cell, point, comma):
    with pytest.raises(InputError, match=f"row 3, column 'value': '{cell}' could be .*--decimal"):
        read_column(["7", cell])
    assert read_column(["7", cell], decimal=".")[1] == [7, point]
    assert read_column(["7", cell], decimal=",")[1] == [7, comma]
    assert load(f"a;b\n{cell};0.5\n").frame["a"][0] == point
    assert load(f"a;b\n{cell};0,5\n").frame["a"][0] == comma
    assert load(f"a;b\n{cell};x\n", skip=["A"]).frame.columns == ["b"]


def test_commas_between_cells_suggest_a_decimal_point(read_column):
    assert read_column(["1.234", "2.500"], separator=",")[1] == [1.234, 2.5]
    assert read_column(["1,200", "45,000"], separator=",")[1] == [1200, 45000]
    with pytest.raises(InputError, match="--decimal"):
        read_column(["1.200", "45.000"], separator=",")


@pytest.mark.parametrize("stray", ["about 5", "tbd", "<0.1", "1,5", "inf", "-Infinity", "1e999"])
def test_a_stray_among_numbers_is_named(read_column, stray):
    cells = [f"{row}.25" for row in range(30)]
    with pytest.raises(InputError, match=f"row 12, column 'value': '{stray}' is not a"):
        read_column([*cells[:10], stray, *cells[10:]])


def test_two_currencies_are_not_one_number(read_column):
    with pytest.raises(InputError, match=r"'€3.50' is not a number"):
        read_column(["$1.50", "$2.50", "€3.50", "$4.50"])


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31", "2024-02-01"],
        ["31/01/2024", "01/02/2024"],
        ["1/31/2024", "2/1/2024"],
        ["1/31/24", "2/1/24"],
        ["31.01.2024", "1.2.2024"],
        ["31-01-24", "01-02-24"],
        ["2024/01/31", "2024/2/1"],
        ["31 Jan 2024", "1 February 2024"],
        ["31-JAN-24", "01feb2024"],
        ["January 31st, 2024", "Thu, Feb 1, 2024"],
        ["2024-01-31", "1 Feb 2024"],
        ["2024-01-31T00:00:00Z", "2024-02-01T00:00:00Z"],
        ["2024-01-31T05:30:00+05:30", "2024-01-31 20:30:00.000-0330"],
        ["1/31/2024 12:00 AM", "2/1/2024 0:00"],
        ["45322", "45323.0"],
        ["20240131", "20240201"],
    ],
)
def test_spellings_of_dates(read_column, cells):
    meant = [datetime(2024, 1, 31), datetime(2024, 2, 1)]
    assert read_column(cells, "order_date") == ("date", meant)


def test_times_of_day(read_column):
    cells = ["1/31/2024 12:05 PM", "1/31/1968 5:06:07.5 pm", "45322.75", "2024-03"]
    assert read_column(cells)[1] == [
        datetime(2024, 1, 31, 12, 5),
        datetime(1968, 1, 31, 17, 6, 7, 500_000),
        datetime(2024, 1, 31, 18),
        datetime(2024, 3, 1),
    ]


def test_an_ambiguous_date_needs_the_flag(read_column, load):
    cells = ["01/01/2024", "01/02/2024"]
    with pytest.raises(InputError, match=r"row 3, column 'value': '01/02/2024' .*--date-order"):
        read_column(cells)
    assert read_column(cells, date_order="dmy")[1][1] == datetime(2024, 2, 1)
    assert read_column(cells, date_order="mdy")[1][1] == datetime(2024, 1, 2)
    assert load("a,b\n01/02/2024,1/31/2024\n").frame["a"][0] == datetime(2024, 1, 2)


@pytest.mark.parametrize("stray", ["30/02/2024", "01/25/2024", "soon"])
def test_a_stray_among_dates_is_named(read_column, stray):
    with pytest.raises(InputError, match=f"row 2, column 'value': '{stray}' is not a date"):
        read_column([stray, *(f"{day}/01/2024" for day in range(1, 29))])


SPREAD = [(row * 7919) % 10_007 + 40_000 for row in range(40)]


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("instant", range(1, 41), "id"),
        ("instant", [*range(1, 20), "\x1120", *range(21, 41)], "id"),
        ("year", range(1980, 2020), "number"),
        ("day", range(1, 41), "number"),
        ("customerID", SPREAD, "id"),
        ("Invoice No", SPREAD, "id"),
        ("store_id", [1, 2, 3] * 10, "category"),
        ("zip", [90210, 10001] * 10, "category"),
        ("price", SPREAD, "number"),
        ("price", sorted(SPREAD), "number"),
        ("paid", SPREAD, "number"),
        ("number of visits", SPREAD, "number"),
        ("candidate", SPREAD, "number"),
        ("sales to date", SPREAD, "number"),
        ("body mass index", [value / 1000 for value in SPREAD], "number"),
        ("token", [f"K-{value}" for value in SPREAD], "id"),
        ("review", [f"arrived in {value} pieces" for value in SPREAD], "text"),
        ("review", [f"第{value}件商品到货很快包装也很好" for value in SPREAD], "text"),
        ("payment", ["Bank transfer (automatic)", "Credit card (automatic)"] * 20, "category"),
        ("active", ["true", "false"] * 20, "category"),
        ("flag", ["Y", ""] * 20, "category"),
        ("one", [5] * 40, "constant"),
        ("one", ["x"] * 40, "constant"),
        ("none", ["", "NA"] * 20, "constant"),
    ],
)
def test_kinds(read_column, name, cells, kind):
    assert read_column(cells, name)[0] == kind


def test_numbers_dates_and_labels_get_their_types(load):
    table = load(
        "cost;day;town\n1.234,5 €;31/01/2024;Oslo\n?;01/02/2024;OSLO\n2 €;;Oslo\n3 €;;Rio\n"
    )
    assert table.frame.dtypes == [pl.Float64, pl.Datetime("us"), pl.String]
