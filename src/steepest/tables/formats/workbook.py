"""Excel and OpenDocument workbooks."""

import io
import logging
import re
import zipfile
from collections.abc import Sequence
from datetime import date
from functools import partial

import fastexcel
import polars as pl

from steepest.errors import InputError
from steepest.tables.cells.numbers import narrowed
from steepest.tables.formats.layout import find_layout, find_top
from steepest.tables.formats.merges import column_number, fill_down, find_merges
from steepest.tables.limits import MOST_SHEET_CELLS, check_shape, check_unpacked
from steepest.tables.names import listed, match_names, require_name
from steepest.tables.table import Column, Source

# fastexcel logs a warning for each empty column, which Python would print.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


def read_workbook(name: str, data: bytes, sheet: str | None, expect: Sequence[Column]) -> Source:
    if data.startswith(b"PK"):
        _check_size(name, data)
    book = fastexcel.read_excel(data)
    if sheet is not None:
        if sheet not in book.sheet_names and str(sheet).isdigit():
            sheet = dict(enumerate(book.sheet_names, 1)).get(int(sheet), sheet)
        sheet = require_name(str(sheet), book.sheet_names, name, "sheet")

    load = partial(book.load_sheet, header_row=None, skip_rows=0, schema_sample_rows=None)

    def merit(candidate: tuple[fastexcel.ExcelSheet, pl.DataFrame]) -> tuple[int, ...]:
        loaded, grid = candidate
        top = {cell for row in grid.head(20).rows() for cell in row if cell} if expect else set()
        known = match_names((column.name for column in expect), top)
        return loaded.visible == "visible", len(known), sum(cells.count() for cells in grid)

    sheets = (load(title, dtypes="string") for title in ([sheet] if sheet else book.sheet_names))
    chosen, grid = max(((each, each.to_polars()) for each in sheets), key=merit)
    if not (top := find_top(grid, expect)):
        raise InputError(f"{name}: the sheet {chosen.name!r} is empty.")
    body = grid.slice(top.height)
    layout = find_layout(body, top, expect)
    notes = list(layout.notes)
    if others := [title for title in book.sheet_names if title != chosen.name]:
        notes.insert(0, f"Read the sheet {chosen.name!r}, not {listed(others)} (see --sheet).")
    raw = layout.cut(body)
    if raw.is_empty():
        return Source.of(raw)

    # The layout was found in text. Now the rows of data alone give each column its own type.
    def cells_as(dtype: fastexcel.DType | None) -> pl.DataFrame:
        rows = {"skip_rows": top.height, "n_rows": layout.rows[-1] + 1}
        return layout.cut(load(chosen.name, dtypes=dtype, **rows).to_polars())

    typed = cells_as(None)
    if any(c.dtype == pl.String and c.str.contains(r"^-?(0|\d+\.\d+)$").any() for c in typed):
        typed = pl.DataFrame(list(map(_unrounded, typed, cells_as("float"))))
    raw = pl.DataFrame([_as_shown(*pair) for pair in zip(typed, raw, strict=True)])
    file_rows = layout.rows + top.height + 1
    if merges := find_merges(data, chosen.name):
        left = chosen.selected_columns[0].absolute_index
        spans = [merges.get(left + place, []) for place in layout.columns.values()]
        whole = [fill_down(cells, file_rows, each) for cells, each in zip(raw, spans, strict=True)]
        if names := [cells.name for cells in whole if cells.count() > raw[cells.name].count()]:
            notes.append(f"Repeated merged cells down their rows in {listed(names)}.")
        raw = pl.DataFrame(whole)
    return Source(raw, file_rows, tuple(notes), top.header is not None, favours_point=True)


def _unrounded(cells: pl.Series, exact: pl.Series) -> pl.Series:
    """In a column of both text and numbers, fastexcel rounds the numbers to nine decimals."""
    if cells.dtype != pl.String:
        return cells
    rounded = (cells.cast(pl.Float64, strict=False) != exact).fill_null(False)
    return exact.cast(pl.String).zip_with(rounded, cells)


def _as_shown(cells: pl.Series, text: pl.Series) -> pl.Series:
    """A sheet stores whole numbers as floats, and both days and times as moments."""
    if cells.null_count() == len(cells):
        return text  # Only words such as NA, which fastexcel takes for gaps
    if cells.dtype == pl.Float64:
        return narrowed(cells)
    if cells.dtype == pl.Datetime:
        if (cells.dt.date() == date(1899, 12, 31)).all():
            return cells.dt.time()
        if (cells.dt.truncate("1d") == cells).all():
            return cells.dt.date()
    return cells


def _check_size(name: str, data: bytes) -> None:
    """Refuse a workbook that would fill the memory, as one stray cell in a far corner does."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
        if not any(part.filename.startswith(("xl/", "content.xml")) for part in parts):
            raise InputError(f"{name} is a zip archive, not a workbook. Unpack it first.")
        check_unpacked(name, len(data), sum(part.file_size for part in parts))
        for part in parts:
            content = archive.read(part)  # Which tests its checksum, as fastexcel does not
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", part.filename):
                check_shape(name, *_extent(content), MOST_SHEET_CELLS)


def _extent(sheet: bytes) -> tuple[int, int]:
    """The last row and column: as declared if that is small, else of the cells with content."""

    def corner(cells: list[tuple[bytes, bytes]]) -> tuple[int, int]:
        letters = max((column for column, _ in cells), key=lambda c: (len(c), c), default=b"")
        return max((int(row) for _, row in cells), default=0), column_number(letters)

    rows, width = corner(re.findall(rb'dimension ref="\w+:([A-Z]+)(\d+)"', sheet[:4096]))
    if 0 < rows * width <= MOST_SHEET_CELLS:
        return rows, width
    return corner(re.findall(rb'c r="([A-Z]+)(\d+)"[^>/]*>', sheet))
