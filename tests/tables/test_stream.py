"""A streamed table must be the one that is read whole. Parts here are a few hundred rows."""

import gzip
import json
import os
import tempfile
from dataclasses import replace
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from steepest.errors import InputError
from steepest.tables.formats import long_text
from steepest.tables.memory import Memory
from steepest.tables.reader import load_table
from steepest.tables.stream import TableStream, open_table
from steepest.tables.table import ReadOptions, Table

SMALL = Memory(10**9, spare=700_000)
N = 4000
ROWS = range(N)


@pytest.fixture(autouse=True)
def short_head(monkeypatch):
    monkeypatch.setattr(long_text, "_HEAD_BYTES", 1 << 14)


def streamed(source, options=ReadOptions(), **keywords):  # noqa: B008
    stream = open_table(source, options, SMALL, **keywords)
    assert isinstance(stream, TableStream)
    return stream


def assert_same(source, options=ReadOptions(), **keywords):  # noqa: B008
    whole, stream = load_table(source, options, **keywords), streamed(source, options, **keywords)
    parts = list(stream.parts())
    assert len(parts) > 2
    assert stream.n_rows == whole.frame.height > len(stream.sample_positions)
    assert_frame_equal(pl.concat(part.frame for part in parts), whole.frame, check_exact=True)
    assert pl.concat(part.file_rows for part in parts).to_list() == whole.file_rows.to_list()
    if keywords.get("verbatim", True):
        assert_frame_equal(pl.concat(part.raw for part in parts), whole.raw, check_exact=True)
    assert stream.notes == whole.notes
    for ours, theirs in zip(stream.columns, whole.columns, strict=True):
        assert replace(ours, magnitude=None) == replace(theirs, magnitude=None)
        assert abs((ours.magnitude or 0) - (theirs.magnitude or 0)) <= 1  # Both are from samples
    assert_frame_equal(stream.sample.frame, whole.take(stream.sample_positions).frame)
    assert stream.sample.file_rows.equals(whole.file_rows.gather(stream.sample_positions))
    assert stream.missing == {cells.name: cells.null_count() for cells in whole.frame}
    return stream


def assert_same_error(source, **keywords):
    with pytest.raises(InputError) as whole:
        load_table(source, **keywords)
    with pytest.raises(InputError) as stream:
        streamed(source, **keywords)
    assert str(stream.value) == str(whole.value)
    return str(stream.value)


@pytest.fixture
def save(tmp_path):
    def save_content(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save_content


def with_column(cells, name="value", separator=";"):
    rows = (separator.join(["ab"[row % 2], cell, str(row % 7)]) for row, cell in enumerate(cells))
    return "\n".join([separator.join(["group", name, "last"]), *rows]) + "\n"


def late(usual, *odd, at=N - 300):
    cells = [usual(row) for row in ROWS]
    cells[at : at + len(odd)] = odd
    return cells


def early_day(row):
    return f"{row % 12 + 1:02}/{row // 12 % 12 + 1:02}/{2000 + row % 23} {row % 24}:{row % 59:02}"


COLUMNS = {
    "one late fraction": late(lambda row: str(row * 7 % 1000), "2.5"),
    "one late decimal comma": late(lambda row: str(row * 7 % 1000), "2,5"),
    "thousands settled late": late(lambda row: f"{row % 90 + 1}.{row % 1000:03}", "1.200,5"),
    "points shown to be thousands": late(lambda row: str(row % 900), "1.200", "3.400.000"),
    "empty and then numbers": [""] * (N - 3) + ["1.5", "2", "7"],
    "gap words and then dates": ["NA"] * (N - 2) + ["2024-01-05", "2024-02-07"],
    "empty and then labels": [""] * (N - 40) + ["red", "blue"] * 20,
    "empty throughout": [""] * N,
    "constant": ["7"] * N,
    "constant but once": late(lambda row: "7", "8"),
    "label constant but once": late(lambda row: "red", "blue"),
    "flag": late(lambda row: "yes", ""),
    "late gap words": late(lambda row: f"{row / 8}", "?", "missing", "NaN", " "),
    "late currency": late(lambda row: str(row * 3), "$1,200.50"),
    "currency whole but once": late(lambda row: f"${row * 3:,}.00", "$1,200.50"),
    "per cent": [f"{row % 997 / 10} %".replace(".", ",") for row in ROWS],
    "late leading zero": late(lambda row: str(10000 + row % 50), "01234"),
    "late code among long numbers": late(lambda row: str(536000 + row % 300), "C536380"),
    "counter": [str(row + 1) for row in ROWS],
    "counter with one jump": [str(row + 1 + (row > 3000)) for row in ROWS],
    "long ids": [str(10**17 + row * 977) for row in ROWS],
    "longer ids": [str(10**21 + row * 977) for row in ROWS],
    "distinct codes": [f"k{row * 7919:x}" for row in ROWS],
    "codes that repeat seldom": [f"k{row % 2000 * 7919:x}" for row in ROWS],
    "day first, late": late(early_day, "13/01/2020 4:05"),
    "month first, late": late(early_day, "01/13/2020 4:05"),
    "ISO and then another form": late(
        lambda row: str(date(2020, 1, 1) + timedelta(row)), "5 May 21"
    ),
    "sorted spellings": ["OSLO"] * 1000 + ["Bergen"] * 900 + ["Oslo"] * 2098 + ["oslo.", "N/A"],
    "text": late(lambda row: f"some words number {row} and more", " padded ", "NULL"),
    "line breaks": [f'"line one; {row}\n""two""\n\nthree"' for row in ROWS],
    "stray quotes": late(lambda row: f'"a\nb {row % 9}"', '5" nail', '"Hi" she said', at=2000),
    "a quote never closed": late(lambda row: f"word{row % 9}", '"open', at=1500),
}


@pytest.mark.parametrize("case", COLUMNS)
def test_evidence_deep_in_a_file_counts(save, case):
    assert_same(save(with_column(COLUMNS[case])))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("store_id", [str(row // 100) for row in ROWS]),
        ("user_id", [str(row * 13 % 2000) for row in ROWS]),
        ("user_id", [str(row * 13) for row in ROWS]),
        ("zip", late(lambda row: str(row % 40), "1.0", "NA", "1 200")),
        ("order_date", [str(45000 + row % 700) for row in ROWS]),
        ("order_date", late(lambda row: str(45000 + row % 700), "7")),
    ],
)
def test_names_hint_as_they_do_in_memory(save, name, cells):
    assert_same(save(with_column(cells, name)))


PLAIN = "name,size,price\n" + "".join(f"n{row % 5},{row % 91},{row / 4}\n" for row in ROWS)
LINES = PLAIN.splitlines(keepends=True)
ACCENTED = PLAIN + "Café Müller,1,2\nSão João,3,4\nZürich,5,6\n"
TOTALS = f"{sum(row % 91 for row in ROWS)},{sum(ROWS) / 4}\n"
FILES = {
    "no last line end": PLAIN.rstrip(),
    "Windows line ends": PLAIN.replace("\n", "\r\n"),
    "old Mac line ends": PLAIN.replace("\n", "\r"),
    "title and note": "Sales report\n\n" + PLAIN + "\nSource: the shop\n",
    "totals": PLAIN + "Total," + TOTALS,
    "totals without a label": PLAIN + "," + TOTALS,
    "a last row without a label": PLAIN + ",900000,9000000\n",
    "totals and many empty rows": PLAIN + "Total," + TOTALS + ",,\n" * 5000,
    "empty rows inside": "".join(LINES[:2000]) + "\n" * 9000 + "".join(LINES[2000:]),
    "blank after every row": PLAIN.replace("\n", "\n\n"),
    "repeated header": PLAIN + PLAIN,
    "no header": "".join(LINES[1:]),
    "told separator": "sep=;\n" + PLAIN.replace(",", ";"),
    "padded": PLAIN.replace(",", ", "),
    "spaces": "".join(f"  {row % 91}   {row / 4} {row % 3}\n" for row in ROWS),
    "row names": '"size" "price"\n' + "".join(f'"{r + 1}" {r % 91} {r / 4}\n' for r in ROWS),
    "one column": "price\n" + "".join(f"{row / 4}\n" for row in range(4 * N)),
    "trailing separator": PLAIN.replace("\n", ",\n"),
    "unnamed column filled late": PLAIN.replace("\n", ",\n") + "n1,2,3,late\nn1,2,3,\n",
    "short rows": PLAIN + "n1,2\n" * 3 + "n1,2,3\n",
    "late code page": ACCENTED.encode("cp1252"),
    "late UTF-8": ACCENTED,
    "byte order mark": ACCENTED.encode("utf-8-sig"),
    "UTF-16": ACCENTED.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(ACCENTED.encode("cp1252")),
}


@pytest.mark.parametrize("case", FILES)
def test_layouts_and_dialects(save, case):
    assert_same(save(FILES[case]))


@pytest.mark.parametrize(
    "odd", ["", "n1,2.5,NA\n", "n1,big,3\n" * 3 * N, "Total," + TOTALS], ids=len
)
def test_numbers_parsed_at_once(save, monkeypatch, odd):
    monkeypatch.setattr(long_text, "LARGE_BYTES", 0)
    assert_same(save(PLAIN + odd), verbatim=False)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (with_column(late(lambda row: f"{row / 8}", "oops")), "row 3702, column 'value': 'oops'"),
        (with_column(late(lambda row: f"{row / 8}", "inf")), "row 3702, column 'value': 'inf'"),
        (with_column(late(early_day, "13/01/2020 4:05", "31/02/2020 4:05")), "row 3703"),
        (with_column(late(early_day)), "the day or the month first"),
        (with_column(late(lambda row: f'"a\nb{row % 3}"', "a;b")), "row 3702, has 4 cells"),
        (PLAIN + "n1,2\n" + "".join(LINES[1:]), "row 4002, has 2 of the table's 3 cells"),
    ],
    ids=["word", "infinity", "no such day", "date order", "long row", "short row"],
)
def test_a_bad_row_deep_in_a_file_is_named_on_opening(save, content, said):
    assert said in assert_same_error(save(content))


def test_json_lines_with_a_late_key(save):
    records = [{"a": row % 9, "b": {"c": f"k{row % 3}"}, "d": None} for row in ROWS]
    records[3500] |= {"a": 0.5, "late": "2024-01-05", "d": True}
    text = "\n".join(map(json.dumps, records))
    assert_same(save(text, "data.jsonl"))
    assert "line 4001" in assert_same_error(save(text + "\n{oops\n", "data.jsonl"))


def varied():
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "counter": np.arange(N),
            "single": random.normal(size=N).astype("f4"),
            "whole but once": late(float, 0.5),
            "whole": late(lambda row: float(row % 9), float("nan")),
            "truth": [row > 3900 for row in ROWS],
            "colour": pl.Series(late(lambda row: "red", "blue"), dtype=pl.Categorical),
            "when": [datetime(2020, 1, 1) + timedelta(hours=row) for row in ROWS],
            "day as text": [str(date(2020, 1, 1) + timedelta(row)) for row in ROWS],
            "price": [f"${row % 700:,}.25" for row in ROWS],
            "list": [[row % 3] for row in ROWS],
            "*": [None] * (N - 1) + [3],
        }
    )


def test_parquet_and_frames(tmp_path):
    path = tmp_path / "data.parquet"
    varied().write_parquet(path, row_group_size=700)
    assert_same(path)
    assert_same(path, skip=["Price"], verbatim=False)
    assert_same(varied(), only=["when", "colour"])
    assert_same(pl.scan_parquet(path))
    assert_same(pl.scan_parquet(path).filter(pl.col("counter") != 5))


def test_later_files_are_read_as_the_model_remembers(save):
    def shares(cells):
        return save(with_column(cells, "Share", ","))

    expect = load_table(shares([f"0.{row % 9 + 1}" for row in range(50)])).columns
    expect = [*expect[:2], replace(expect[2], kind="category", levels=("01", "02"))]
    stream = assert_same(shares([f"{row % 90 + 1}%" for row in ROWS]), expect=expect)
    assert stream.sample.frame["Share"].max() == 0.9


def test_the_sample_is_even_and_rows_can_be_fetched(save):
    stream = streamed(save(with_column(["a"] * 3000 + ["b"] * 992 + ["rare"] * 7 + ["sole"])))
    counts = np.bincount(stream.sample_positions // 1000)
    assert np.abs(counts / counts.mean() - 1).max() < 0.25
    rows = stream.rows([3999, 0, 3995])
    assert rows.frame["value"].to_list() == ["a", "rare", "sole"]
    assert rows.file_rows.to_list() == [2, 3997, 4001]


def test_the_sample_owes_nothing_to_a_column_made_with_the_same_seed():
    frame = pl.DataFrame({"x": np.random.default_rng(0).random(20 * N)})
    assert streamed(frame).sample.frame["x"].mean() == pytest.approx(0.5, abs=0.05)


def test_labels_too_many_to_count(save):
    cells = [f"level {row * 7 % 5000}" for row in range(20_000)]
    path = save(with_column(["Common"] * 500 + cells + ["COMMON ", "NA"]))
    stream, whole = streamed(path), load_table(path)
    assert stream.column("value").kind == "category"  # In the sample, they hardly repeat
    assert_frame_equal(pl.concat(part.frame for part in stream.parts()), whole.frame)


def test_columns_left_out_stay_in_raw(save):
    stream = streamed(save(PLAIN), skip=["name"], verbatim=False)
    assert pl.concat(part.raw["name"] for part in stream.parts())[-1] == "n4"
    assert stream.rows([7]).raw.schema == stream.sample.raw.schema


def test_text_is_read_once(save):
    path = save(with_column(COLUMNS["currency whole but once"]))
    whole, stream = load_table(path), streamed(path)
    path.unlink()
    for _ in range(2):
        assert_frame_equal(pl.concat(part.raw for part in stream.parts()), whole.raw)


def test_what_fits_is_held(save):
    assert isinstance(open_table(save(PLAIN), memory="1GB"), Table)


def test_scratch_files_have_no_name_and_a_full_disk_is_explained(save, tmp_path, monkeypatch):
    path, scratch = save(PLAIN), tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    stream = streamed(path)
    assert stream.n_rows == N
    assert not list(scratch.iterdir())
    if os.path.exists("/dev/full"):
        monkeypatch.setattr(tempfile, "TemporaryFile", lambda **how: open("/dev/full", "r+b", 0))  # noqa: SIM115
        with pytest.raises(InputError, match=r"scratch files in .*scratch: No space.*TMPDIR"):
            streamed(path)


def test_formats_without_parts_say_so(save):
    with pytest.raises(InputError, match=r"JSON array, which cannot be read in parts.*--memory"):
        streamed(save(json.dumps([{"size": row, "price": row / 4} for row in ROWS]), "data.json"))


# Folders


@pytest.fixture
def folder(tmp_path):
    def with_parts(parts):
        for name, content in parts.items():
            path = tmp_path / "parts" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, pl.DataFrame):
                content.write_parquet(path)
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "parts"

    return with_parts


def test_a_folder_is_its_parts_in_natural_order(folder, save):
    header, body = LINES[0], LINES[1:]
    swapped = "".join(",".join(line.strip().split(",")[::-1]) + "\n" for line in body[1500:3000])
    path = folder(
        {
            "part-0.csv": header,
            "part-1.csv": header + "".join(body[:1500]),
            "part-2.csv": "Price,size,name\n" + swapped,
            "part-3.csv": "",
            "part-4.csv": header,
            "part-10.csv.gz": gzip.compress((header + "".join(body[3000:-1])).encode()),
            "part-11.csv": body[-1],
            "_SUCCESS": "",
            "README.md": "About these files",
            ".part-1.csv.crc": b"\0\1",
            "_temporary/part-9.csv": "other\n1\n",
        }
    )
    assert_frame_equal(load_table(path).frame, load_table(save(PLAIN)).frame)
    assert "(7)" in assert_same(path).notes[0]


def test_keys_in_folder_names_and_harmless_types(folder):
    first = pl.DataFrame({"n": pl.int_range(N, dtype=pl.Int32, eager=True) % 7})
    first = first.with_columns(tag=None, day=date(2024, 1, 2))
    second = pl.DataFrame({"tag": ["x", "y"], "n": [0.5, 1], "day": [datetime(2024, 1, 3, 4)] * 2})
    path = folder(
        {
            "year=2023/city=S%C3%A3o/0.parquet": first,
            "year=2023/city=S%C3%A3o/1.parquet": first.clear(),
            "year=2024/city=__HIVE_DEFAULT_PARTITION__/0.parquet": second,
        }
    )
    frame = load_table(path).frame
    assert frame.columns == ["n", "tag", "day", "year", "city"]
    assert frame.row(1) == (1.0, None, datetime(2024, 1, 2), 2023, "São")
    assert frame.row(N) == (0.5, "x", datetime(2024, 1, 3, 4), 2024, None)
    assert_same(path)


@pytest.mark.parametrize(
    ("second", "said"),
    [
        ("name,size\nn1,2\n", "parts/b/0.csv has other columns than a/0.csv: it lacks 'price'"),
        ("name,size,price,tax\nn1,2,3,4\n", "it adds 'tax'"),
        ("name,size,price\nn1,2,3\nn1,2,oops\n", "parts/b/0.csv, row 3, column 'price': 'oops'"),
        (PLAIN + "n1,2,3,4\n", "parts/b/0.csv, row 4002, has 4 cells"),
    ],
    ids=["lacks", "adds", "word", "long row"],
)
def test_a_bad_part_is_named(folder, second, said):
    assert said in assert_same_error(folder({"a/0.csv": PLAIN, "b/0.csv": second}))


@pytest.mark.parametrize("size", [7, 100])
def test_subtotals_are_skipped_in_every_part(save, size):
    lines = ["shop,amount,units"]
    for start in range(0, N, size):
        rows = ROWS[start : start + size]
        lines += [f"s{start},{row / 4},{row % 91}" for row in rows]
        lines.append(f"s{start} Total,{sum(rows) / 4},{sum(row % 91 for row in rows)}")
    lines.append(f"Grand Total,{sum(ROWS) / 4},{sum(row % 91 for row in ROWS)}")
    assert assert_same(save("\n".join(lines) + "\n")).n_rows == N
