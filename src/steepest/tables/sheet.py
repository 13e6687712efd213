"""Write a table as an Excel sheet that loses no digit, holding one part at a time."""

import tempfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl
import xlsxwriter

from steepest.errors import InputError
from steepest.tables.shelf import Shelf

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_CELL = 1_048_575, 16_384, 32_767
_MOST_DIGITS = 15
_CELLS_AT_ONCE = 100_000
_NARROWEST, _WIDEST = 11, 40  # Letters
_OPTIONS = {
    "strings_to_formulas": False,
    "strings_to_urls": False,
    "nan_inf_to_errors": True,
    "constant_memory": True,
    "use_zip64": True,
}


def write_sheet(parts: Iterable[pl.DataFrame], path: Path) -> None:
    """How a column is stored depends on all its cells, so the parts wait in a scratch file."""
    shelf, stored, columns, height = Shelf(), [], list[_Column](), 0
    for part in parts:
        height += part.height
        if height > _MOST_ROWS or part.width > _MOST_COLUMNS:
            raise InputError(
                f"A sheet holds {_MOST_ROWS:,} rows of {_MOST_COLUMNS:,} columns, but there are "
                f"at least {height:,} of {part.width:,}. Write .csv or .parquet."
            )
        columns = columns or [_Column(name) for name in part.columns]
        for column, cells in zip(columns, part, strict=True):
            column.see(cells)
        stored.append(shelf.put(part))
    step = 1 + _CELLS_AT_ONCE // max(1, len(columns))
    with tempfile.TemporaryDirectory() as scratch:
        try:
            with xlsxwriter.Workbook(path, _OPTIONS | {"tmpdir": scratch}) as book:
                _fill(book, columns, (rows for get in stored for rows in get().iter_slices(step)))
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None


class _Column:
    """Whether a sheet can hold a column's cells as numbers or dates, with nothing lost."""

    def __init__(self, name: str) -> None:
        self.name, self.width = name, max(len(name), _NARROWEST)
        self._are_dates = self._are_numbers = self._could_be_thousands = True
        self._has_decimals = False

    def see(self, cells: pl.Series) -> None:
        if cells.dtype.is_float() or cells.dtype == pl.Boolean:
            return
        cells = _without_zone(cells)
        self._are_dates &= cells.dtype in (pl.Date, pl.Datetime) and str(cells.min()) > "1900-03"
        text = cells.cast(pl.String)
        if (text.str.len_chars() > _LONGEST_CELL).any():
            raise InputError(
                f"Column {self.name!r} has a cell of more than the {_LONGEST_CELL:,} characters "
                "that a sheet holds. Write .csv or .parquet."
            )
        digits = text.str.replace_all(r"^[-0.]+|\.", "").str.len_bytes()
        self._are_numbers &= text.str.contains(r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?$").all()
        self._are_numbers &= not (digits > _MOST_DIGITS).any()
        self._could_be_thousands &= text.str.contains(r"^-?[1-9]\d{0,2}(\.\d{3})?$").all()
        self._has_decimals |= text.str.contains(".", literal=True).any()

    def shown(self, cells: pl.Series) -> list[tuple[Any, str]]:
        """Each value, and the format that shows it. All the parts must have been seen."""
        cells, forms = _without_zone(cells), [""] * len(cells)
        if cells.dtype.is_float():
            cells = cells.fill_nan(None)
        elif cells.dtype == pl.Boolean:
            pass
        elif self._are_dates:
            forms = ["yyyy-mm-dd" + " hh:mm:ss" * (cells.dtype == pl.Datetime)] * len(cells)
        else:
            cells = cells.cast(pl.String)
            if self._are_numbers and not (self._could_be_thousands and self._has_decimals):
                decimals = cells.str.extract(r"\.(\d+)").str.len_bytes().fill_null(0)
                forms = ["0." + "0" * count if count else "0" for count in decimals]
                cells = cells.cast(pl.Float64)
        # A date that does not fit its column is shown as ########.
        self.width = max(self.width, *map(len, forms))
        return list(zip(cells, forms, strict=True))


def _without_zone(cells: pl.Series) -> pl.Series:
    return cells.dt.replace_time_zone(None) if cells.dtype == pl.Datetime else cells


def _fill(book: Any, columns: list[_Column], parts: Iterable[pl.DataFrame]) -> None:
    """Row by row, since each leaves memory when the next begins."""
    sheet, row = book.add_worksheet(), 0
    format_of = cache(lambda form: book.add_format({"num_format": form}) if form else None)
    for place, column in enumerate(columns):
        sheet.write_string(0, place, column.name)
    for part in parts:
        for cells in zip(*map(_Column.shown, columns, part), strict=True):
            row += 1
            for place, (value, form) in enumerate(cells):
                if value is not None:
                    write = sheet.write_string if isinstance(value, str) else sheet.write
                    write(row, place, value, format_of(form))
    for place, column in enumerate(columns):
        sheet.set_column(place, place, min(column.width, _WIDEST) + 1)
    sheet.freeze_panes(1, 0)
