"""Write a table as CSV, Parquet, JSON Lines or Excel, chosen by the file's extension."""

import gzip
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

from steepest.errors import InputError
from steepest.storage.atomic import atomic_write
from steepest.tables.cells.spelling import as_json
from steepest.tables.memory import return_freed_memory, row_bytes
from steepest.tables.shelf import Fetch, Shelf

_STARTS_A_FORMULA = r"^\s*[=+\-@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}]"
# A signed number in any spelling, or signs alone, computes nothing.
_HARMLESS = r"^\s*([-+][$£€¥]?[\d.,'\s]*([eE][-+]?\d+)?[%$£€¥]?|[-+]+)\s*$"
_CONTROLS = [*range(9), 11, 12, *range(14, 32), *range(127, 160)]
_ROWS_AT_ONCE = 50_000
_SLICE_BYTES, _LEAST_GROUP_BYTES = 3 * 10**6, 8 * 10**6
_NOTE_BYTES, _GROUP_COPIES = 3700, 4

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
    shelf, stored, height, size = Shelf(), list[Fetch](), 0, 0.0
    for part in rows:
        schema, each = part.schema, row_bytes(part)
        stored += map(shelf.put, part.iter_slices(math.ceil(_SLICE_BYTES / each)))
        height, size = height + part.height, size + part.height * each
        del part
    return_freed_memory()
    # Until the file ends, Polars holds a few copies of one group of rows, and a note on each column
    # of every group. Their sum is least when the two are alike.
    group_bytes = max(
        _LEAST_GROUP_BYTES, math.sqrt(_NOTE_BYTES * len(schema) * size / _GROUP_COPIES)
    )
    source = register_io_source(lambda *asked: (get() for get in stored), schema=schema)
    source.sink_parquet(path, row_group_size=1 + int(height * group_bytes / (size or 1)))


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
    from steepest.tables.sheet import write_sheet

    write_sheet(
        (pl.DataFrame([_flat(c).alias(c.name) for c in part]) for part in _parts(rows)), path
    )
