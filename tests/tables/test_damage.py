"""Random tables read back equal; damaged ones, and those past a limit, get a clear error."""

import csv
import gzip
import io
import random
import zipfile
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import polars as pl
import pytest
from scipy.io import savemat

from steepest.errors import InputError
from steepest.tables.reader import load_table

WORDS = ["Zürich", "São Paulo", "None", "a, b", "x;y", 'say "hi"', "two\nlines", "#1", "p|q"]
MAKERS = {
    "whole": lambda r: r.randint(-5000, 900_000),
    "real": lambda r: r.randint(-9000, 900_000) + r.choice([0.5, 0.25, 0.75]),
    "word": lambda r: r.choice(WORDS),
    "code": lambda r: f"0{r.randint(0, 9999):04}",
    "day": lambda r: datetime(2020, 1, 13) + timedelta(r.randint(0, 15)),
}


def random_table(r):
    sorts = ["real", "word", *r.choices(list(MAKERS), k=r.randint(0, 5))]
    r.shuffle(sorts)
    rows = [[MAKERS[sort](r) for sort in sorts] for _ in range(r.randint(8, 40))]
    for row in rows[2:]:
        if len(row) > 2 and r.random() < 0.3:
            row[r.randrange(len(row))] = None
    return [f"{sort} {place}" for place, sort in enumerate(sorts)], rows


def in_random_dialect(r, names, rows):
    separator, comma = r.choice(",;\t|"), r.random() < 0.4
    gap, sign, groups = (
        r.choice(["", "NA", "?", "#N/A", " "]),
        r.choice(["", "$"]),
        r.choice(["", ","]),
    )
    day = r.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%Y-%m-%dT%H:%M"])

    def spelled(value):
        if isinstance(value, int | float):
            text = sign + format(value, groups)
            return text.translate(str.maketrans(",.", ".,")) if comma else text
        return value.strftime(day) if isinstance(value, datetime) else value or gap

    grid = [names] * bool(names) + [[spelled(value) for value in row] for row in rows]
    if r.random() < 0.3:
        grid.insert(r.randint(1, len(grid)), [])
    if names and r.random() < 0.3:
        grid = [["Quarterly report"], [], *grid]
    if r.random() < 0.2:
        grid = [[*row, ""] if row else row for row in grid]
    quoting, ending = r.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), r.choice(["\n", "\r\n"])
    file = io.StringIO()
    csv.writer(file, delimiter=separator, quoting=quoting, lineterminator=ending).writerows(grid)
    data = file.getvalue().encode(r.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return gzip.compress(data) if r.random() < 0.2 else data


@pytest.mark.parametrize("seed", range(100))
def test_a_random_table_in_a_random_dialect_reads_back_equal(load, seed):
    r = random.Random(seed)
    names, rows = random_table(r)
    first = load(in_random_dialect(r, names, rows))
    assert first.frame.columns == names
    assert first.frame.rows() == list(map(tuple, rows))
    later = load(in_random_dialect(r, r.choice([names, None]), rows), expect=first.columns)
    assert later.frame.rows() == first.frame.rows()


def sound_file(extension):
    frame = pl.DataFrame({"n": range(40), "x": np.arange(40) / 7, "word": WORDS[:8] * 5})
    file = io.BytesIO()
    if extension == "mat":
        savemat(file, {"X": frame[:, :2].to_numpy()}, do_compression=True)
    else:
        formats = {"xlsx": "excel", "jsonl": "ndjson", "csv.gz": "csv"}
        getattr(frame, f"write_{formats.get(extension, extension)}")(file)
    return gzip.compress(file.getvalue(), mtime=0) if extension == "csv.gz" else file.getvalue()


@pytest.mark.parametrize("extension", ["csv", "csv.gz", "xlsx", "parquet", "jsonl", "mat"])
def test_damage_gives_a_table_or_a_clear_error(load, extension):
    sound, r, messages = sound_file(extension), random.Random(0), []
    for _ in range(4 if extension == "mat" else 40):  # Each .mat file starts a process
        at, noise = r.randrange(len(sound)), r.randbytes(r.choice([1, 4, 50]))
        kept = r.choice([b"", sound[at + len(noise) :], sound[at:]])
        try:
            table = load(sound[:at] + noise + kept, f"data.{extension}")
        except InputError as error:
            messages.append(str(error))
        else:
            assert table.frame.height == table.raw.height == len(table.file_rows) > 0
    assert messages
    assert all(f"data.{extension}" in text and "\n" not in text for text in messages)


@pytest.mark.parametrize("extension", ["csv.gz", "xlsx", "parquet", "jsonl", "mat"])
def test_a_cut_file_is_refused(load, extension):
    with pytest.raises(InputError, match=f"data.{extension}"):
        load(sound_file(extension)[:-25], f"data.{extension}")


def test_a_mat_file_that_crashes_scipy_is_refused(load):
    savemat(file := io.BytesIO(), {"X": np.ones((10, 2))})
    damaged = bytearray(file.getvalue())
    damaged[177] = 200  # The type of the matrix's elements
    with pytest.raises(InputError, match="it is damaged"):
        load(bytes(damaged), "data.mat")


def test_no_mixture_of_signs_crashes_the_reader(load):
    r = random.Random(0)
    pieces = [*',,,;\t| \n\n\n\r""#-$%', "1", "2.5", "1,200", "a", "NA", "Total", "1/2/2024", "٣"]
    for _ in range(400):
        try:
            load("".join(r.choices(pieces, k=r.randint(1, 40))))
        except InputError as error:
            assert error.__cause__ is None, "a fault of the reader, passed off as damage"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b" \n\n", "is empty"),
        (b",,\n,,\n", "is empty"),
        (b"a,b\n", "has no rows"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 9, "is not text"),
    ],
)
def test_files_without_a_table(load, content, message):
    with pytest.raises(InputError, match=f"data.csv {message}"):
        load(content)


def test_a_missing_file_is_named_with_the_nearest(tmp_path):
    (tmp_path / "houses.csv").touch()
    with pytest.raises(InputError, match=r"no file .*house.csv. Did you mean 'houses.csv'"):
        load_table(tmp_path / "house.csv")
    with pytest.raises(InputError, match="is a folder"):
        load_table(tmp_path)


def test_limits_on_text(load):
    with pytest.raises(InputError, match="100,001 columns; the limit is 100,000"):
        load(("1," * 100_000 + "1\n") * 2)
    with pytest.raises(InputError, match=r"row 3, column 'b'.* limit of 10,000,000 bytes"):
        load("a,b\n1,x\n2," + "x" * 10_000_001)
    with pytest.raises(InputError, match=r"the limit is .* cells"):
        load(("1," * 5000 + "1\n") * 2 + "\n" * 1_000_000)


def test_limits_on_packed_files(load):
    with pytest.raises(InputError, match="unpacks to more than 100 MB"):
        load(gzip.compress(bytes(10_000_000)) * 15, "data.csv.gz")
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(101_000_000))
    with pytest.raises(InputError, match="unpacks to more than 100 MB"):
        load(file.getvalue(), "data.xlsx")


def test_a_cell_in_a_far_corner_does_not_fill_the_memory(load):
    book = openpyxl.Workbook()
    for row in (["a", "b"], [1, 2]):
        book.active.append(row)
    book.active["XFD1048576"].number_format = "0.0"
    book.save(formatted := io.BytesIO())
    assert load(formatted.getvalue(), "data.xlsx").frame.rows() == [(1, 2)]
    book.active["XFD1048576"] = 1
    book.save(filled := io.BytesIO())
    with pytest.raises(InputError, match="1,048,576 rows of 16,384 columns"):
        load(filled.getvalue(), "data.xlsx")


def test_a_parquet_file_on_which_polars_panics_prints_nothing(load, capfd):
    pl.DataFrame({"n": range(40)}).write_parquet(file := io.BytesIO(), compression="uncompressed")
    sound = file.getvalue()
    at = sound.index(b"\x15\x00\x15", 4) + 5  # The data page's stored size
    with pytest.raises(InputError, match=r"data\.parquet"):
        load(sound[:at] + b"\0" + sound[at + 1 :], "data.parquet")
    assert capfd.readouterr().err == ""
