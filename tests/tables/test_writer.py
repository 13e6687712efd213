import csv
from datetime import date, datetime

import openpyxl
import polars as pl
import pytest

from steepest.errors import InputError
from steepest.tables.reader import load_table, read_table
from steepest.tables.writer import check_output_format, print_csv, write_table

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "{=1}", "-cmd|x"]
NUMBERS = ["-5", "+1", "-1,5", "-1.5e-3", "-$5.00", "-5%", "-"]


@pytest.mark.parametrize("ending", ["csv", "TSV", "csv.gz", "tsv.gz", "parquet", "jsonl", "xlsx"])
def test_a_table_comes_back(tmp_path, ending):
    frame = pl.DataFrame(
        {
            "zip": ["01234", "90210", None],
            "key": [1234567890123456789, 1234567890123456788, 1234567890123456787],
            "note": ['a, "b"', "two\nlines", "Łódź"],
            "day": [datetime(2024, 1, 31, 5), None, datetime(1850, 1, 1)],
            "prediction": [-5.25, 0.125, 1e-20],
        }
    )
    path = tmp_path / f"out.{ending}"
    write_table(frame, path, overwrite=False)
    assert read_table(path).equals(frame)
    assert [entry.name for entry in tmp_path.iterdir()] == [path.name]


def test_no_formula_in_a_csv(tmp_path):
    frame = pl.DataFrame({"=name": FORMULAS, "n": NUMBERS})
    write_table(frame, tmp_path / "out.csv", overwrite=False)
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert header == ["'=name", "n"]
    assert [row[0] for row in rows] == [
        f"'{text}" if "{" not in text else text for text in FORMULAS
    ]
    assert [row[1] for row in rows] == NUMBERS


def test_a_sheet_has_no_formula_and_loses_no_digit(tmp_path):
    cells = {"=name": "=1+1", "array": "{=1}", "link": "https://example.com", "zip": "01234"}
    cells |= {"key": 2**62, "cost": "-1.50", "many": "1.200", "day": date(2024, 1, 31), "ok": True}
    write_table(pl.DataFrame([cells]), tmp_path / "out.xlsx", overwrite=False)
    header, row = openpyxl.load_workbook(tmp_path / "out.xlsx").active.rows
    assert {cell.data_type for cell in header} == {"s"}
    assert [cell.data_type for cell in row] == list("sssssnsdb")
    assert [cell.value for cell in row[3:7]] == ["01234", str(2**62), -1.5, "1.200"]
    assert (row[2].hyperlink, row[5].number_format) == (None, "0.00")


def test_a_late_part_decides_how_a_sheet_stores_a_column(tmp_path):
    first = pl.DataFrame({"zip": ["90210"], "cost": ["1.200"], "day": [date(2024, 1, 31)]})
    last = pl.DataFrame({"zip": ["01234"], "cost": ["3.5"], "day": [date(1850, 1, 1)]})
    write_table(iter([first, last]), tmp_path / "out.xlsx", overwrite=False)
    _, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert rows == [("90210", 1.2, "2024-01-31"), ("01234", 3.5, "1850-01-01")]


def test_standard_output_has_no_escape_code(capsys):
    print_csv(pl.DataFrame({"a\x1b[2J": ["\x1b[31mé\x9b\rx", "=1"], "list": [[1], None]}))
    assert capsys.readouterr().out == 'a\\x1b[2J,list\n"\\x1b[31mé\\x9b\\rx",[1]\n\'=1,\n'


@pytest.mark.parametrize("name", ["out.pdf", "out", "out.xls", "out.parquet.gz"])
def test_an_unknown_ending_is_refused(name):
    with pytest.raises(InputError, match=r"end its name in .csv"):
        check_output_format(name)


@pytest.mark.parametrize(
    ("frame", "overwrite", "message"),
    [
        (pl.DataFrame({"a": [1]}), False, "already exists"),
        (pl.DataFrame({"a": ["x" * 40_000]}), True, "32,767 characters"),
        (pl.DataFrame({"a": range(1_048_576)}), True, "1,048,575 rows"),
    ],
)
def test_a_refusal_leaves_the_old_file(tmp_path, frame, overwrite, message):
    path = tmp_path / "out.xlsx"
    path.write_text("old")
    with pytest.raises(InputError, match=message):
        write_table(frame, path, overwrite=overwrite)
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.csv.gz", "a.parquet", "a.jsonl", "a.xlsx"])
def test_parts_are_written_as_the_whole_is(tmp_path, name):
    frame = pl.DataFrame({"text": ["=1", "b", None, "d"], "size": [1.5, None, 3, 4]})
    whole, parted = tmp_path / name, tmp_path / f"parted-{name}"
    write_table(frame, whole, overwrite=False)
    write_table(iter([frame[:1], frame[:0], frame[1:]]), parted, overwrite=False)
    assert load_table(parted).raw.equals(load_table(whole).raw)

    def failing():
        yield frame
        raise InputError("a bad row")

    with pytest.raises(InputError, match="a bad row"):
        write_table(failing(), tmp_path / f"failed-{name}", overwrite=False)
    assert set(tmp_path.iterdir()) == {whole, parted}
