"""Delimited text. Polars parses it; what Polars would refuse or misread is first put in order."""

import mmap
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from steepest.errors import InputError
from steepest.tables import kinds
from steepest.tables.formats.layout import Layout, find_layout
from steepest.tables.limits import check_shape
from steepest.tables.table import Column, Source

Bytes = bytes | mmap.mmap

_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}  # By who wins a tie
_SAMPLE_BYTES = 1 << 18
_SAMPLE_LINES = 200
_QUOTE_CHECK_BYTES = 1 << 23
_QUOTED = r'"(?:[^"]+|"")*"'


def read_delimited(path: Path, data: Bytes, notes: list[str], expect: Sequence[Column]) -> Source:
    name = path.name
    if (
        re.search(rb"\r[^\r\n]", data[:_SAMPLE_BYTES])
        and b"\n" not in data[:_SAMPLE_BYTES].rstrip()
    ):
        data = data[:].replace(b"\r", b"\n")
    data, separator, said = _separated(data, is_csv=".csv" in path.name.lower())
    lines = _sample_lines(data, separator)
    if not lines:
        raise InputError(f"{name} is empty.")
    counts = [line.count(separator) + 1 for line in lines]
    usual = _commonest([count for count in counts if count > 1] or [1])
    width = max(counts[: counts.index(usual) + 1])
    check_shape(name, 1, width)
    if counts[0] == usual - 1 > 1 and re.match(rb'.*\n"?1"?\W', data[:_SAMPLE_BYTES]):
        data = separator.encode() + data[:]  # R gives its row names no heading

    padded = separator != "\t" and all(
        line.count(f"{separator} ") >= line.count(separator) - 1 and f"{separator} " in line
        for line in lines[len(lines) // 2 :]
    )
    grid, data = _parse(path, data, separator, width)
    layout = find_layout(grid, expect)
    raw = layout.cut(grid)
    if padded:
        raw = raw.select(pl.all().str.strip_chars_start(" ").replace("", None))
    notes = [*notes, said, *layout.notes, *_check_short_rows(path, data, separator, grid, layout)]
    favours_point = separator == "," or said.endswith("spaces.")
    return Source(raw, layout.rows + 1, tuple(notes), layout.has_header, favours_point)


# The separator


def _separated(data: Bytes, *, is_csv: bool) -> tuple[Bytes, str, str]:
    """The text with one character between cells, that character, and a note."""
    if told := re.match(rb'"?sep=([!-~\t])"?\r?(?=\n)', data[:16]):
        return data[told.end() :], told[1].decode(), f"Cells are separated by {told[1].decode()!r}."
    lines = _sample_lines(data, "".join(_SEPARATORS))
    support = {mark: _support([line.count(mark) for line in lines]) for mark in _SEPARATORS}
    best = max(support, key=support.__getitem__)
    # A lone name over 1,5 or 1,200 heads one column of numbers.
    is_one_number = (
        best == ","
        and len(lines) > 1
        and re.fullmatch(r"[^,\s]+", lines[0])
        and all(
            line.count(",") <= 1
            and kinds.shape(line.strip()) == "number"
            and not re.search(r"\..*,.*\.|\.\d\d?,", line)
            for line in lines[1:]
        )
    )
    if support[best] and not is_one_number:
        return data, best, f"Cells are separated by {_SEPARATORS[best]}."

    lines = [line for line in lines if not line.startswith(("#", "%"))] or lines
    words = [line.split() for line in lines]
    numeric = [sum(kinds.shape(word) == "number" for word in row[:50]) for row in words]
    is_one_value = kinds.resembles([line.strip() for line in lines]) == "date" or (
        words and len(words[0]) == 1 and not numeric[0] and len(words) > 1 and numeric[1] > 0
    )
    mostly_numbers = sum(numeric) > 0.6 * sum(len(row[:50]) for row in words)
    if not is_one_value and (mostly_numbers or not is_csv):
        counts = [len(row) - 1 for row in words]
        if _support(counts) > 0.6 * len(lines) and sum(map(bool, numeric)) >= len(lines) / 2:
            text = re.sub(rb"(?m)^[ \t]+|^[#%] +|[ \t]+(?=\r?$)", _keep_comment, data)
            spaced = (
                re.sub(rb'("[^"\n]*")|[ \t]+', lambda found: found[1] or b"\t", text)
                if b'"' in text
                else re.sub(rb"[ \t]+", b"\t", text)
            )
            return spaced, "\t", "Cells are separated by spaces."
        if len(lines) > 2 and all(re.match(r"\d+ +\S", line) for line in lines):
            numbered = re.sub(rb"(?m)^(\d+) +", b"\\1\t", data)
            return numbered, "\t", "Read each line as a number and the text after it."
    return data, "\x1f", "Read each line as one cell."


def _keep_comment(found: re.Match[bytes]) -> bytes:
    return b""


def _support(counts: list[int]) -> int:
    """How many lines agree on the number of a mark, or 0 if that looks like chance."""
    present = [count for count in counts if count]
    if not present:
        return 0
    agreeing = counts.count(_commonest(present))
    below_title = len(counts) - counts.index(present[0])
    is_steady = agreeing >= max(0.6 * below_title, len(counts) / 3, min(2, len(counts)))
    first_is_widest = counts[0] == max(counts) and len(present) > len(counts) / 2
    starts_with_it = counts[0] > 0 and len(counts) <= 3
    return agreeing if is_steady or first_is_widest or starts_with_it else 0


def _commonest(counts: list[int]) -> int:
    return Counter(counts).most_common(1)[0][0]


def _sample_lines(data: Bytes, separators: str) -> list[str]:
    """The first whole records that are not blank, with quoted cells reduced to `""`."""
    end = 0
    for _ in range(10):  # However wide the table, take some lines
        end = data.find(b"\n", end) + 1 or len(data)
    end = data.find(b"\n", max(end - 1, min(_SAMPLE_BYTES, len(data)))) + 1 or len(data)
    marks = re.escape(separators)
    cell = rf'(?<![^{marks}\n])( *)"(?:[^"]++|"")*+"(?= *(?:[{marks}\r\n]|\Z))'
    text = re.sub(cell, r'\1""', data[:end].decode(errors="replace"))
    lines = [line.rstrip("\r") for line in text.split("\n", 5 * _SAMPLE_LINES)[:-1] or [text]]
    if end == len(data) and text.count("\n") < 5 * _SAMPLE_LINES:
        lines = [line.rstrip("\r") for line in text.split("\n")]
    return [line for line in lines if line.strip()][:_SAMPLE_LINES]


# The cells


def _parse(path: Path, data: Bytes, separator: str, width: int) -> tuple[pl.DataFrame, Bytes]:
    """The grid of all records, and the text that it was read from."""

    def parse(text: Bytes, *, truncate: bool = False) -> pl.DataFrame:
        if width > 1000:  # Short lines are filled up, so a small file can ask for a huge grid
            check_shape(
                path.name,
                pl.scan_lines(_for_polars(path, text)).select(pl.len()).collect().item(),
                width,
            )
        return pl.read_csv(
            _for_polars(path, text),
            has_header=False,
            separator=separator,
            schema={str(place): pl.String for place in range(width)},
            missing_columns="insert",
            extra_columns="ignore" if truncate else "raise",
            truncate_ragged_lines=truncate,
            glob=False,
        )

    try:
        if _has_orderly_quotes(data, separator):
            return parse(data), data
    except (pl.exceptions.ComputeError, pl.exceptions.SchemaError):
        pass  # A stray quote or a long row further down: both are dealt with below
    data = _requoted(path.name, data, separator)
    records = _records(path, data)
    mark = re.escape(separator)
    beyond = records.str.splitn(separator, width + 1).struct[width].str.contains(rf"[^{mark}\s]")
    if beyond.any():
        row = beyond.arg_true()[0]
        raise InputError(
            f"{path.name}, row {row + 1}, has {records[row].count(separator) + 1} cells where the "
            f"table has {width}. Put quotes around a cell that holds a {separator!r}."
        )
    return parse(data, truncate=True), data


def _for_polars(path: Path, data: Bytes) -> Path | bytes:
    return data if isinstance(data, bytes) else path.absolute()


def _has_orderly_quotes(data: Bytes, separator: str) -> bool:
    """Whether the first megabytes follow RFC 4180. Later faults make Polars raise an error."""
    if data.find(b'"', 0, _QUOTE_CHECK_BYTES) < 0:
        return True
    text = data[:_QUOTE_CHECK_BYTES].decode(errors="replace")
    mark = f"\\x{ord(separator):02x}"
    inside = rf'(?:[^"{mark}]|"")*|(?:[^"\n]|"")*' if separator == "\t" else '(?:[^"]|"")*'
    cell = rf'(?:"(?:{inside})"\r?|[^"{mark}\n]*)'
    last = cell if len(data) <= _QUOTE_CHECK_BYTES else rf'(?:{cell}|"(?:[^"]|"")*)'
    return pl.Series([text]).str.contains(rf"\A(?:{cell}[{mark}\n])*{last}\z").item()


def _requoted(name: str, data: Bytes, separator: str) -> bytes:
    """Rewrite each cell that has a quote as RFC 4180 would. A stray quote is part of the text."""
    try:
        text = str(data, "utf-8")
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise InputError(f"{name}, line {line}, is not UTF-8 text. Give --encoding.") from None
    mark = re.escape(separator)
    end = rf'" *(?=[{mark}\r\n]|\Z)'
    # Between tabs, quotes are seldom meant as such, so they join no lines that have tabs.
    proper = r'(?:[^"\t]++|"")*+|(?:[^"\n]++|"")*+' if separator == "\t" else r'(?:[^"]++|"")*+'
    inner = "(?!)" if separator in "\t\x1f" else rf'(?:[^"\n]|"(?! *[{mark}\r\n])(?<!{mark}"))*+'
    cell = (
        rf'(?<![^{mark}\n])(?: *"({proper}){end}| *"({inner}){end}|([^{mark}\n"]*+"[^{mark}\r\n]*))'
    )

    def quoted(found: re.Match[str]) -> str:
        if found[1] is not None:
            return f'"{found[1]}"'
        content = found[3] or found[2].replace('\\"', '"')
        return '"' + content.replace('"', '""') + '"'

    return (re.sub(cell, quoted, text) if '"' in text else text).encode()


def _records(path: Path, data: Bytes, count: int | None = None) -> pl.Series:
    """Each record's text. Quoted cells are removed, unless there are `count` lines as it is."""
    lines = pl.read_lines(_for_polars(path, data), glob=False).to_series()
    if len(lines) == count:
        return lines
    return pl.read_lines(re.sub(rb'"[^"]*"', b"q", data)).to_series()


def _check_short_rows(
    path: Path, data: Bytes, separator: str, grid: pl.DataFrame, layout: Layout
) -> list[str]:
    """Some programs leave out the gaps that end a row. In just a row or two, a cell was lost."""
    if layout.rows.is_empty():
        return []
    width = max(layout.columns.values()) + 1
    last = grid.to_series(width - 1)
    if last.slice(layout.rows[0], layout.rows[-1] - layout.rows[0] + 1).null_count() == 0:
        return []
    rows = layout.rows.filter(last.is_null().gather(layout.rows))
    records = _records(path, data, grid.height).gather(rows)
    records = records.str.replace_all(_QUOTED, "")
    counts = records.str.count_matches(separator, literal=True) + 1
    short = (counts < width).arg_true()
    if len(short) > 2:
        return [f"Read the missing ends of short rows ({len(short):,}) as gaps."]
    if len(short):
        raise InputError(
            f"{path.name}, row {rows[short[0]] + 1}, has {counts[short[0]]} cells where the table "
            f"has {width}. Add the missing ones, or remove the row."
        )
    return []
