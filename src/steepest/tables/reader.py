"""The one reader that all commands share: a file or a frame in, a typed `Table` out."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Literal

import polars as pl

from steepest.errors import InputError, suggest
from steepest.tables.table import Column, Kind, ReadOptions, Table

_NO_OPTIONS = ReadOptions()


def load_table(
    source: Any,
    options: ReadOptions = _NO_OPTIONS,
    *,
    expect: Sequence[Column] | None = None,
    optional: Collection[str] = (),
    only: Collection[str] | None = None,
    skip: Collection[str] = (),
) -> Table:
    """Read a path, or a pandas or Polars frame.

    With `expect`, `frame` has exactly those columns, by their remembered names and meanings; those
    named in `optional` are left out of `frame` and `columns` where the file lacks them.

    `only` and `skip` (for --drop) take names as the user typed them, and an unknown one is an
    error. A column left out by them is in `raw` alone and is never typed, so nothing in it can
    stop the job.
    """
    if isinstance(source, str | Path):
        path = Path(source)
        if not path.is_file():
            raise InputError(f"There is no file {path}.")
        name = path.name
        raw = (
            pl.read_parquet(path)
            if path.suffix == ".parquet"
            else pl.read_csv(path, infer_schema=False)
        )
    else:
        name, raw = "the table", pl.DataFrame(source)
    rows = pl.int_range(2, raw.height + 2, eager=True)
    found = Table(name, raw, raw, tuple(Column(n, "category") for n in raw.columns), rows, ())
    if expect is None:
        left_out = {found.column(n).name for n in skip}
        names = raw.columns if only is None else [found.column(n).name for n in only]
        expect = [Column(n, _kind(raw[n])) for n in names if n not in left_out]
    columns = tuple(c for c in expect if c.name in raw.columns or c.name not in optional)
    for column in columns:
        if column.name not in raw.columns:
            raise InputError(
                f"{name} has no column {column.name!r}.{suggest(column.name, raw.columns)}"
            )
    frame = pl.DataFrame([_typed(raw[c.name], c.kind) for c in columns])
    return Table(name, raw, frame, columns, rows, ())


def read_table(
    path: str | Path,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
) -> pl.DataFrame:
    """Read a table file into a typed Polars frame."""
    return load_table(path, ReadOptions(sheet, encoding, decimal, date_order)).frame


def _typed(cells: pl.Series, kind: Kind) -> pl.Series:
    text = cells.cast(pl.String).str.strip_chars().replace(["", "NA", "?"], None)
    if kind == "date":
        return text.str.to_datetime(strict=False)
    if kind != "number":
        return text
    whole, real = text.cast(pl.Int64, strict=False), text.cast(pl.Float64, strict=False)
    return whole if whole.null_count() == real.null_count() else real


def _kind(cells: pl.Series) -> Kind:
    text = _typed(cells, "category").drop_nulls()
    if text.n_unique() <= 1:
        return "constant"
    if text.n_unique() == len(text) and text.name.lower().endswith("id"):
        return "id"
    if not _typed(text, "number").has_nulls():
        return "number"
    if text.str.contains(r"^\d{4}-\d\d-\d\d").all():
        return "date"
    return (
        "text" if text.n_unique() > len(text) / 2 and text.str.contains(" ").all() else "category"
    )
