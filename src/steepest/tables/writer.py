"""Write a table as CSV, Parquet, JSON Lines or Excel, chosen by the file's extension."""

import gzip
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

from steepest.errors import InputError
from steepest.storage.atomic import atomic_write
from steepest.tables.cells.spelling import as_json
from steepest.tables.memory import row_bytes
from steepest.tables.shelf import Shelf

_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL_LENGTH = 1_048_575, 16_384, 32_767
_SHEET_DIGITS = 15
_STARTS_A_FORMULA = r"^\s*[=+\-@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}]"
# A signed number in any spelling, or signs alone, computes nothing.
_HARMLESS = r"^\s*([-+][$£€¥]?[\d.,'\s]*([eE][-+]?\d+)?[%$£€¥]?|[-+]+)\s*$"
_CONTROLS = [*range(9), 11, 12, *range(14, 32), *range(127, 160)]
_ROWS_AT_ONCE = 50_000
_ROW_GROUP_BYTES = 8 * 10**6

Rows = pl.DataFrame | Iterable[pl.DataFrame]  # A table, or its parts in order, of one schema
_Writer = Callable[[Rows, Path], object]


def check_output_format(path: str | os.PathLike[str]) -> None:
    """Refuse an extension that `write_table` cannot write, before the work starts."""
    _writer_for(Path(path))


def write_table(rows: Rows, path: str | os.PathLike[str], *, overwrite: bool) -> None:
    """Write the file whole or not at all. No text becomes a formula in a spreadsheet."""
    write = _writer_for(Path(path))
    with atomic_write(path, overwrite=overwrite) as temporary:
        try:
            write(rows, temporary)
        except pl.exceptions.PolarsError as error:  # How Polars reports a full disk, among others
            raise OSError(str(error).partition("\n")[0]) from error


def print_csv(rows: Rows) -> None:
    """Write CSV to standard output, with control characters spelled out for a terminal's sake."""
    spelled = {code: f"\\x{code:02x}" for code in _CONTROLS}
    sys.stdout.flush()
    for text in _csv_texts(rows, ","):
        text = text.translate(spelled).replace("\r\n", "\n").replace("\r", "\\r")
        if hasattr(sys.stdout, "buffer"):
            sys.stdout.buffer.write(text.encode())  # UTF-8 under any locale
        else:
            sys.stdout.write(text)
    sys.stdout.flush()


def _writer_for(path: Path) -> _Writer:
    writers: dict[str, _Writer] = {
        ".csv": lambda rows, to: _write_csv(rows, to, ","),
        ".tsv": lambda rows, to: _write_csv(rows, to, "\t"),
        ".tsv.gz": lambda rows, to: _write_packed(rows, to, "\t"),
        ".gz": lambda rows, to: _write_packed(rows, to, ","),
        ".parquet": _write_parquet,
        ".jsonl": _write_json_lines,
        ".ndjson": _write_json_lines,
        ".xlsx": _write_workbook,
    }
    name = path.name.lower()
    packs_another = name.endswith(".gz") and Path(name[:-3]).suffix not in ("", ".csv", ".tsv")
    for ending, write in writers.items():
        if name.endswith(ending) and not packs_another:
            return write
    raise InputError(
        f"Cannot write {path}: end its name in .csv, .tsv, .csv.gz, .parquet, .jsonl or .xlsx."
    )


def _parts(rows: Rows) -> Iterator[pl.DataFrame]:
    return iter([rows] if isinstance(rows, pl.DataFrame) else rows)


def _csv_texts(rows: Rows, separator: str) -> Iterator[str]:
    for number, part in enumerate(map(_inert, _parts(rows))):
        for start in range(0, max(part.height, 1), _ROWS_AT_ONCE):
            is_first = number == start == 0
            yield part.slice(start, _ROWS_AT_ONCE).write_csv(
                include_header=is_first, separator=separator
            )


def _write_csv(rows: Rows, path: Path, separator: str) -> None:
    with path.open("wb") as file:
        for number, part in enumerate(_parts(rows)):
            _inert(part).write_csv(file, include_header=number == 0, separator=separator)


def _write_packed(rows: Rows, path: Path, separator: str) -> None:
    with path.open("wb") as file, gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
        for text in _csv_texts(rows, separator):
            packed.write(text.encode())


def _write_json_lines(rows: Rows, path: Path) -> None:
    with path.open("wb") as file:
        for part in _parts(rows):
            part.write_ndjson(file)


def _write_parquet(rows: Rows, path: Path) -> None:
    """Polars appends to no Parquet file, so the parts wait in a scratch file for it to ask."""
    if isinstance(rows, pl.DataFrame):
        rows.write_parquet(path)
        return
    parts, shelf = iter(rows), Shelf()
    first = next(parts)
    schema, group = first.schema, max(1, int(_ROW_GROUP_BYTES / row_bytes(first)))
    stored = [shelf.put(part) for part in chain([first], parts)]
    source = register_io_source(lambda *asked: (get() for get in stored), schema=schema)
    source.sink_parquet(path, row_group_size=group)


def _flat(cells: pl.Series) -> pl.Series:
    """A column that fits in a cell of a CSV or a sheet."""
    if cells.dtype.is_nested():
        return as_json(cells)
    if cells.dtype == pl.Binary:
        return cells.bin.encode("hex")
    if cells.dtype == pl.Duration:
        return cells.dt.to_string()
    return cells.cast(pl.String) if cells.dtype in (pl.Categorical, pl.Enum) else cells


def _inert(frame: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""

    def guarded(cells: pl.Series) -> pl.Series:
        if cells.dtype != pl.String:
            return cells
        runs = cells.str.contains(_STARTS_A_FORMULA) & ~cells.str.contains(_HARMLESS)
        return ("'" + cells).zip_with(runs, cells).alias(cells.name) if runs.any() else cells

    names = guarded(pl.Series(frame.columns, dtype=pl.String))
    return pl.DataFrame([guarded(_flat(c)).alias(n) for c, n in zip(frame, names, strict=True)])


def _write_workbook(rows: Rows, path: Path) -> None:
    import xlsxwriter

    parts, height = [], 0
    for part in _parts(rows):
        parts.append(part)
        height += part.height
        if height > _SHEET_ROWS or part.width > _SHEET_COLUMNS:
            raise InputError(
                f"A sheet holds {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} columns, but there are "
                f"{'' if part is rows else 'at least '}{height:,} of {part.width:,}. "
                "Write .csv or .parquet."
            )
    frame = pl.concat(parts)
    options = {"strings_to_formulas": False, "strings_to_urls": False, "nan_inf_to_errors": True}
    book = xlsxwriter.Workbook(path, options | {"in_memory": True})
    sheet = book.add_worksheet()
    formats: dict[str, object] = {}
    for place, column in enumerate(frame):
        sheet.write_string(0, place, column.name)
        cells, shown = _for_sheet(_flat(column))
        # A date that does not fit its column is shown as ########.
        width = max(len(column.name), max(map(len, shown), default=0), 11)
        sheet.set_column(place, place, min(width, 40) + 1)
        write = sheet.write_string if cells.dtype == pl.String else sheet.write
        for row, (value, form) in enumerate(zip(cells, shown, strict=True), 1):
            if form not in formats:
                formats[form] = book.add_format({"num_format": form}) if form else None
            if value is not None:
                write(row, place, value, formats[form])
    sheet.freeze_panes(1, 0)
    try:
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None


def _for_sheet(cells: pl.Series) -> tuple[pl.Series, list[str]]:
    """The values that a sheet can hold with nothing lost, and the format that shows each."""
    plain = [""] * len(cells)
    if cells.dtype == pl.Datetime:
        cells = cells.dt.replace_time_zone(None)
    if cells.dtype in (pl.Date, pl.Datetime) and str(cells.min()) > "1900-03":
        return cells, ["yyyy-mm-dd" + " hh:mm:ss" * (cells.dtype == pl.Datetime)] * len(cells)
    if cells.dtype.is_float():
        return cells.fill_nan(None), plain
    if cells.dtype == pl.Boolean:
        return cells, plain

    text = cells.cast(pl.String)
    if (text.str.len_chars() > _SHEET_CELL_LENGTH).any():
        raise InputError(
            f"Column {cells.name!r} has a cell of more than the {_SHEET_CELL_LENGTH:,} characters "
            "that a sheet holds. Write .csv or .parquet."
        )
    is_number = text.str.contains(r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?$").all()
    digits = text.str.replace_all(r"^[-0.]+|\.", "").str.len_bytes()
    decimals = text.str.extract(r"\.(\d+)").str.len_bytes().fill_null(0)
    could_be_thousands = text.str.contains(r"^-?[1-9]\d{0,2}(\.\d{3})?$").all() and decimals.sum()
    if not is_number or could_be_thousands or (digits > _SHEET_DIGITS).any():
        return text, plain
    return text.cast(pl.Float64), ["0." + "0" * count if count else "0" for count in decimals]
