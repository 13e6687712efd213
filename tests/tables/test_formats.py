"""Workbooks, Parquet, JSON Lines, Octave files and frames."""

import io
import json
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.io import savemat

from steepest.errors import InputError
from steepest.tables.reader import load_table

NAMES = ["zip", "price", "rooms", "day"]
ROWS = [
    ["01234", 1.234, 3, datetime(2024, 1, 31)],
    ["90210", 2.5, None, datetime(2024, 2, 1)],
    ["01234", 1e-12, 5, datetime(2024, 2, 2)],
]
FRAME = pl.DataFrame(ROWS, NAMES, orient="row")


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def matrices(**variables):
    savemat(file := io.BytesIO(), variables, do_compression=True)
    return file.getvalue()


@pytest.mark.parametrize(
    "sheets",
    [
        {"Data": [NAMES, *ROWS]},
        {"Notes": [["About this file"], ["Read me"]], "Data": [NAMES, *ROWS], "Empty": []},
        {"Data": [[], [None, "Sales"], [], *([None, *row] for row in [NAMES, *ROWS])]},
        {"Data": [NAMES, ROWS[0], [], *ROWS[1:], ["Total", 3.734, 8], [], ["Source: survey"]]},
        {"Data": [NAMES, *([str(cell or "#N/A") for cell in row] for row in ROWS)]},
        {"Data": [NAMES, ROWS[0], ["90210", "2.5", "-", "1 Feb 2024"], [*ROWS[2][:3], 45324]]},
    ],
)
def test_workbooks(load, sheets):
    assert load(workbook(**sheets), "data.xlsx").frame.equals(FRAME)


def test_a_sheet_can_be_chosen(load):
    book = workbook(Small=[[], ["x"], [1], [2]], Large=[NAMES, *ROWS])
    assert "Read the sheet 'Large', not 'Small'" in load(book, "data.xlsx").notes[0]
    small = load(book, "data.xlsx", sheet="small")
    assert (small.frame["x"].to_list(), small.file_rows.to_list()) == ([1, 2], [3, 4])
    assert load(book, "data.xlsx", sheet="1").frame.equals(small.frame)
    assert load(book, "data.xlsx", expect=small.columns).frame.equals(small.frame)
    with pytest.raises(InputError, match=r"no sheet 'Smal'. Did you mean 'Small'"):
        load(book, "data.xlsx", sheet="Smal")


def test_a_sheets_own_types(load):
    rows = [["land", "at", "ok", "n", "cost"], ["NA", time(9, 30), True, 1.234, "1,5"]]
    table = load(workbook(Data=[*rows, ["US", time(10), False, 2.345, "2.000"]]), "data.xlsx")
    assert table.frame.rows() == [
        ("NA", "09:30:00", "true", 1.234, 1.5),
        ("US", "10:00:00", "false", 2.345, 2000),
    ]


def test_parquet(load):
    FRAME.write_parquet(file := io.BytesIO())
    assert load(file.getvalue(), "data.parquet").frame.equals(FRAME)


@pytest.mark.parametrize("as_array", [False, True])
def test_json_lines(load, as_array):
    records = [{k: v for k, v in row.items() if v is not None} for row in FRAME.to_dicts()]
    lines = [json.dumps(record, default=str) for record in records]
    text = "[\n" + ",\n".join(lines) + "]" if as_array else "\r\n\r\n".join(lines)
    assert load(text, "data.jsonl").frame.equals(FRAME)


@pytest.mark.parametrize(
    "last",
    [
        '{"n": 1.5}',
        '{"n": "NA"}',
        '{"n": NaN}',
        '{"n": 99999999999999999999}',
        '\n{"a": {"b": 1}}',
        '{"s": 0.1234567890123}',
    ],
)
def test_large_json_reads_as_small_json_does(load, last):
    records = '{"n": 1, "s": "%s"}\n{"n": 2, "s": "b"}\n' % ("a" * 500)
    small, large = (load(records * copies + last, "data.jsonl") for copies in (9, 2500))
    assert large.frame.tail(3).equals(small.frame.tail(3))
    assert large.file_rows[-1] == 5001 + last.count("\n")


def test_json_of_mixed_sorts(load):
    table = load(
        '{"id": 12345678901234567891, "n": NaN, "user": {"age": 4}, "tags": ["a"]}\n'
        '{"id": 12345678901234567892, "n": "2.5", "user": {"age": 5}, "tags": []}\n',
        "data.jsonl",
    )
    assert table.frame.to_dict(as_series=False) == {
        "id": ["12345678901234567891", "12345678901234567892"],
        "n": [None, 2.5],
        "user.age": [4, 5],
        "tags": ['["a"]', "[]"],
    }
    with pytest.raises(InputError, match="line 2, is not valid JSON"):
        load('{"a": 1}\n{"a": \n', "data.jsonl")


def test_octave_matrices(load):
    X, y = np.array([[1.5, 2], [3.5, 4], [5.5, 7]]), np.array([[255], [0], [1]], np.uint8)
    file = matrices(X=X, y=y, Xval=sparse.csc_array(-X), yval=y[::-1].ravel(), about="text")
    first = load(file, "data.mat")
    assert first.frame.columns == ["column_1", "column_2", "y"]
    assert first.frame.rows() == [(1.5, 2, 255), (3.5, 4, 0), (5.5, 7, 1)]
    later = load(file, "data.mat", sheet="Xval", expect=first.columns)
    assert later.frame.row(0) == (-1.5, -2, 1)
    assert load(matrices(X=X, Xval=X, yval=y), "data.mat").frame.width == 2


def test_a_pandas_frame():
    oslo = timezone(timedelta(hours=1))
    frame = pd.DataFrame(
        {
            0: [1.5, np.nan],
            "key": pd.array([1234567890123456789, None], dtype="Int64"),
            "grade": pd.Categorical([1, 2]),
            "mixed": [1, "2.5"],
            "town": ["Oslo", None],
            "at": pd.to_datetime([datetime(2024, 1, 1, 1, tzinfo=oslo), None]),
            "day": [date(2024, 1, 2), None],
            "wait": pd.to_timedelta([90, None], unit="s"),
            "ok": [True, False],
        }
    )
    table = load_table(frame)
    assert table.frame.rows() == [
        (
            1.5,
            1234567890123456789,
            "1",
            1,
            "Oslo",
            datetime(2024, 1, 1),
            datetime(2024, 1, 2),
            90,
            "true",
        ),
        (None, None, "2", 2.5, None, None, None, None, "false"),
    ]
    assert table.column("grade").kind == "category"


def test_a_polars_frame():
    frame = pl.DataFrame(
        {
            "cost": [Decimal("1.200"), Decimal("2.500")],
            "key": pl.Series([2**64 - 1, 2**64 - 2], dtype=pl.UInt64),
            "at": [datetime(2024, 1, 1, tzinfo=UTC), None],
            "small": pl.Series([0.5, float("nan")], dtype=pl.Float32),
            "pair": [[1, 2], None],
            "nothing": [None, None],
            "^a.*$": ["x", "y"],
            "*": [1, 5],
        }
    ).with_columns(pl.col("at").dt.convert_time_zone("Asia/Tokyo"))
    table = load_table(frame.lazy())
    assert table.frame.rows() == [
        (1.2, str(2**64 - 1), datetime(2024, 1, 1), 0.5, "[1,2]", None, "x", 1),
        (2.5, str(2**64 - 2), None, None, None, None, "y", 5),
    ]
    assert table.raw.dtypes == frame.dtypes


def test_names_that_polars_would_take_for_patterns(load):
    table = load("*, ^a.*$, count, cell\n1, x, a, 1/31/2024\n2, y, b, 2/1/2024\n?, x, a, ?\n")
    assert table.frame.row(0) == (1, "x", "a", datetime(2024, 1, 31))


def test_what_is_no_table():
    with pytest.raises(InputError, match="row 2, column 'x': 'inf' is not a finite number"):
        load_table(pl.DataFrame({"x": [1.0, np.inf]}))
    with pytest.raises(InputError, match="column 'x' holds Binary data"):
        load_table(pl.DataFrame({"x": [b"\xff"]}))
    with pytest.raises(InputError, match="not ndarray"):
        load_table(np.ones((2, 2)))
