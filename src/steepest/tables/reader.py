"""The one reader that all commands share: a file or a frame in, a typed `Table` out."""

import os
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from steepest.errors import InputError, suggest
from steepest.tables import names
from steepest.tables.clues import Clues
from steepest.tables.formats.files import read_file
from steepest.tables.formats.folders import read_folder
from steepest.tables.formats.frames import read_frame
from steepest.tables.limits import check_shape
from steepest.tables.meaning import ColumnReader
from steepest.tables.table import Column, DateOrder, DecimalMark, ReadOptions, Source, Table

_NO_OPTIONS = ReadOptions()
_ROWS_WORTH_THREADS = 20_000


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: DecimalMark | None = None,
    date_order: DateOrder | None = None,
) -> pl.DataFrame:
    """Read delimited text, Excel, Parquet, JSON Lines or an Octave file into a typed Polars frame.

    A folder of such files is read as one table. A gap is null. The options settle what a file
    leaves ambiguous; without them, such a file raises an `InputError` that names the column.
    """
    return load_table(path, ReadOptions(sheet, encoding, decimal, date_order), verbatim=False).frame


def load_table(
    source: Any,
    options: ReadOptions = _NO_OPTIONS,
    *,
    expect: Sequence[Column] | None = None,
    optional: Collection[str] = (),
    only: Collection[str] | None = None,
    skip: Collection[str] = (),
    verbatim: bool = True,
) -> Table:
    """Read a file, a folder of parts, or a pandas or Polars frame. A `Table` is read already.

    With `expect`, `frame` has exactly those columns, by their remembered names and meanings; those
    named in `optional` are left out of `frame` and `columns` where the file lacks them.

    `only` and `skip` (for --drop) take names as the user typed them, and an unknown one is an
    error. A column left out by them is in `raw` alone and is never typed, so nothing in it can
    stop the job. To predict, put the target in `expect`, `optional` and `skip`: a file without a
    header may then have it or not.

    A job that writes no input back should pass `verbatim=False`. The plain numbers of a large CSV
    are then held once, as numbers, which halves the time and memory: `raw` has 1.5 for `1.50`.
    """
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike):
        read = read_folder if Path(source).is_dir() else read_file
        found = read(Path(source), options, expect or (), verbatim or bool(expect))
    else:
        found = read_frame(source)
    name, raw = name_of(source), found.raw
    check_shape(name, *raw.shape)
    if raw.is_empty():
        raise InputError(f"{name} has no rows of data.")

    clues = Clues(name, found, options)
    wanted = Wanted(expect, optional, only, skip).among(name, found)
    readers = [ColumnReader(raw[written], clues, known) for written, known in wanted]
    columns, typed, notes = read_columns(readers, raw)
    frame = pl.DataFrame(typed or None, height=raw.height)
    return Table(name, raw, frame, columns, found.file_rows, found.notes + notes)


def name_of(source: Any) -> str:
    is_path = isinstance(source, str | os.PathLike)
    return Path(os.path.abspath(source)).name if is_path else "The table"


@dataclass(frozen=True)
class Wanted:
    """Which columns to type. The fields are the keywords of `load_table`."""

    expect: Sequence[Column] | None = None
    optional: Collection[str] = ()
    only: Collection[str] | None = None
    skip: Collection[str] = ()

    def among(self, name: str, found: Source) -> list[tuple[str, Column | None]]:
        """This file's name for each, with its remembered meaning."""
        expect, only, skip = self.expect, self.only, self.skip
        if expect is None:
            kept = found.raw.columns if only is None else [_require(n, found, name) for n in only]
            left_out = {_require(n, found, name) for n in skip}
            return [(n, None) for n in dict.fromkeys(kept) if n not in left_out]
        places = _find_expected(name, found, expect, self.optional)
        return [(places[c.name], c) for c in expect if c.name in places and c.name not in skip]


def read_columns(
    readers: Sequence[ColumnReader], raw: pl.DataFrame
) -> tuple[tuple[Column, ...], list[pl.Series], tuple[str, ...]]:
    """The meaning and the typed cells of these columns of `raw`, and the notes on them."""
    if raw.height < _ROWS_WORTH_THREADS:
        results = [reader.read() for reader in readers]
    else:
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            results = list(pool.map(ColumnReader.read, readers))
    place = {written: index for index, written in enumerate(raw.columns)}
    columns = tuple(
        reader.known or replace(c, position=place[c.name], table_width=raw.width)
        for reader, (c, _) in zip(readers, results, strict=True)
    )
    return columns, [typed for _, typed in results], _gather_notes(readers)


def _require(typed: str, found: Source, owner: str) -> str:
    return names.require_name(typed, found.raw.columns, owner)


def _find_expected(
    name: str, found: Source, expect: Sequence[Column], optional: Collection[str]
) -> dict[str, str]:
    """Map each remembered name to this file's name for the column."""
    present = found.raw.columns
    required = [column.name for column in expect if column.name not in optional]
    places = names.match_names((column.name for column in expect), present)
    if not found.has_header:
        places = _by_position(present, expect, optional)
    missing = [wanted for wanted in required if wanted not in places]
    if missing and not found.has_header:
        raise InputError(
            f"{name} has no header, and its {len(present)} columns cannot be matched with the "
            f"model's: {names.listed(required)}. Add a header row."
        )
    if missing:
        spare = set(present) - set(places.values())
        raise InputError(
            f"{name} has no column {names.listed(missing)}, which the model needs."
            + suggest(missing[0], sorted(spare))
        )
    return places


def _by_position(
    present: Sequence[str], expect: Sequence[Column], optional: Collection[str]
) -> dict[str, str]:
    """Match columns by their number: the first file's, the model's, or either less the optional."""
    ordered = sorted(expect, key=lambda column: column.position)
    layouts: list[list[str | None]] = [[column.name for column in ordered]]
    if ordered and ordered[0].table_width <= len(present) + len(expect):
        at = {column.position: column.name for column in ordered}
        layouts.insert(0, [at.get(place) for place in range(ordered[0].table_width)])
    layouts = [
        [name for name in layout if name not in absent]
        for layout in layouts
        for absent in ((), optional)
    ]
    for layout in layouts:
        if len(layout) == len(present):
            return {name: written for name, written in zip(layout, present, strict=True) if name}
    return {}


def _gather_notes(readers: Sequence[ColumnReader]) -> tuple[str, ...]:
    columns: dict[str, list[str]] = {}
    for reader in readers:
        for note in reader.notes:
            columns.setdefault(note, []).append(reader.cells.name)
    return tuple(f"{note} in {names.listed(where, 30)}." for note, where in columns.items())
