"""Delimited text. Polars parses it; what Polars would refuse or misread is first put in order."""

import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from steepest.errors import InputError
from steepest.tables.formats.dialect import NO_SEPARATOR, Bytes, find_dialect
from steepest.tables.formats.layout import Layout, find_layout
from steepest.tables.limits import check_shape
from steepest.tables.table import Column, Source

_QUOTE_CHECK_BYTES = 1 << 23


def read_delimited(path: Path, data: Bytes, notes: list[str], expect: Sequence[Column]) -> Source:
    if not re.search(rb"\S", data):
        raise InputError(f"{path.name} is empty.")
    dialect = find_dialect(data, is_csv=".csv" in path.name.lower())
    check_shape(path.name, 1, dialect.width)
    grid, data = _parse(path, dialect.text, dialect.separator, dialect.width)
    layout = find_layout(grid, expect)
    raw = layout.cut(grid)
    if dialect.is_padded:
        raw = raw.select(pl.all().str.strip_chars_start(" ").replace("", None))
    short_rows = _check_short_rows(path, data, dialect.separator, grid, layout)
    notes = [note for note in (*notes, dialect.note, *layout.notes, *short_rows) if note]
    return Source(raw, layout.rows + 1, tuple(notes), layout.has_header, dialect.favours_point)


def _parse(path: Path, data: Bytes, separator: str, width: int) -> tuple[pl.DataFrame, Bytes]:
    """The grid of all records, and the text that it was read from."""

    def parse(text: Bytes, *, truncate: bool = False) -> pl.DataFrame:
        if width > 1000:  # Short lines are filled up, so a small file can ask for a huge grid
            lines = pl.scan_lines(_for_polars(path, text), glob=False).select(pl.len())
            check_shape(path.name, lines.collect().item(), width)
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
    inner = (
        "(?!)"
        if separator in ("\t", NO_SEPARATOR)
        else rf'(?:[^"\n]|"(?! *[{mark}\r\n])(?<!{mark}"))*+'
    )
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
    records = records.str.replace_all('"[^"]*"', "")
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
