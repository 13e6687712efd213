"""A folder of parts, as Spark, Dask, a database export or `split` leaves it."""

import os
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from steepest.errors import InputError
from steepest.tables.alike import joined
from steepest.tables.formats.files import read_file, reading
from steepest.tables.names import distinct_names, listed, match_names
from steepest.tables.table import Column, EmptyFileError, ReadOptions, Source

_NO_PART = re.compile(r"[._].*|.*\.(crc|md)|(readme|licen[cs]e)(\.\w+)?|~\$.*|thumbs\.db", re.I)
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"
_MODEL = "model.safetensors"
_MOST_NOTES = 20

ReadPart = Callable[[Path, Sequence[Column]], Iterable[Source]]


def read_folder(
    path: Path, options: ReadOptions, expect: Sequence[Column], verbatim: bool
) -> Source:
    """The rows are numbered through all the parts. An error names a part, and its own row."""
    folder = Folder(path)
    parts = list(
        folder.read(lambda part, known: [read_file(part, options, known, verbatim)], expect)
    )
    starts = list(accumulate((part.raw.height for part in parts), initial=0))
    origins = [part.origin for part in parts if part.origin]

    def locate(row: int) -> str:
        at = bisect_right(starts, row) - 1
        name, rows = origins[at]
        return f"{name}, row {rows[row - starts[at]]}"

    return replace(
        Source.of(joined([part.raw for part in parts]), *folder.notes),
        has_header=parts[0].has_header,
        favours_point=all(part.favours_point for part in parts),
        locate=locate,
    )


def list_parts(folder: Path) -> list[Path]:
    """In the order of their names, with part-2 before part-10."""

    def fail(error: OSError) -> None:
        raise error

    parts: list[Path] = []
    seen = set()
    with reading(folder):
        for place, inner, files in os.walk(folder, onerror=fail, followlinks=True):
            if _MODEL in files and Path(place) == folder:
                raise InputError(f"{folder} is a folder of results, not of a table's parts.")
            if _MODEL in files or (real := os.path.realpath(place)) in seen:
                inner.clear()
                continue
            seen.add(real)
            inner[:] = sorted(name for name in inner if "=" in name or name[0] not in "._")
            parts += [Path(place, name) for name in files if not _NO_PART.fullmatch(name)]
    if not parts:
        raise InputError(f"{folder} is a folder with no table in it.")
    return sorted(parts, key=lambda part: ([*map(_naturally, part.parts)], part))


def _naturally(name: str) -> list[str | int]:
    pieces = re.split(r"([0-9]+)", name.casefold())
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)]


class Folder:
    """Reads the parts in order, and gives each the columns of the first."""

    def __init__(self, path: Path) -> None:
        self.path, self.parts = path, list_parts(path)
        self._name = Path(os.path.abspath(path)).name
        self._first: tuple[str, Source] | None = None  # Its name, and its columns without rows
        self._first_keys: list[str] | None = None
        self._said: dict[str, list[str]] = {}
        self._filled: set[str] = set()

    def read(self, read_part: ReadPart, expect: Sequence[Column]) -> Iterator[Source]:
        """`read_part` gives a file's rows, in one piece or several. Only pieces with rows come."""
        for part in self.parts:
            name = part.relative_to(self.path).as_posix()
            try:
                for piece in read_part(part, expect or self._first_columns()):
                    # Parquet without rows has the schema of its day, but text may be the header.
                    if self._first is None and (piece.raw.height or _is_only_header(piece)):
                        self._first = (
                            name,
                            replace(piece, raw=pl.DataFrame(schema=piece.raw.schema)),
                        )
                    if not piece.raw.is_empty():
                        self._filled.add(name)
                        yield self._aligned(name, piece)
                    if name in self._filled:
                        for note in piece.notes:
                            self._said.setdefault(note, []).append(name)
            except EmptyFileError:
                continue
            except InputError as error:
                if str(error).startswith(part.name):  # Parts in subfolders often share a name
                    where = f"{self._name}/{name}"
                    raise InputError(where + str(error).removeprefix(part.name)) from None
                raise
        if not self._filled:
            raise InputError(f"{self.path} is a folder, and no file in it has rows of data.")

    @property
    def notes(self) -> tuple[str, ...]:
        empty = len(self.parts) - len(self._filled)
        count = f"Read the folder's parts ({len(self.parts):,}) in the order of their names"
        notes = [count + (f"; {empty:,} had no rows." if empty else ".")]
        notes += [
            note if len(names) == len(self._filled) else f"In {listed(names, 3)}: {note}"
            for note, names in self._said.items()
        ]
        more = len(notes) - _MOST_NOTES
        return (*notes[:_MOST_NOTES], *[f"There are {more:,} more such notes."] * (more > 0))

    def _first_columns(self) -> list[Column]:
        """They show which row of a later part, if any, is its header."""
        names = self._first[1].raw.columns if self._first else []
        return [
            Column(name, "category", position=place, table_width=len(names))
            for place, name in enumerate(names)
        ]

    def _aligned(self, name: str, piece: Source) -> Source:
        assert self._first
        first, present = self._first[1], piece.raw.columns
        keys = _keys(name)
        if self._first_keys is None:
            self._first_keys = [key for key in keys if key not in first.raw]
        own = first.raw.columns
        if not piece.has_header and len(present) == len(own):
            found = dict(zip(own, present, strict=True))
        else:
            found = match_names([*own, *self._first_keys], present)
        columns = {n: pl.col(found[n]).alias(n) for n in found}
        for key, value in keys.items():
            columns.setdefault(key, pl.repeat(value, pl.len(), dtype=pl.String).alias(key))
        matched = set(found.values())
        columns |= {n: pl.col(n) for n in present if n not in matched and n not in columns}
        wanted = dict.fromkeys([*own, *self._first_keys])
        if not (piece.omits_gaps and first.omits_gaps):
            self._check(name, piece, wanted, columns)
        order = [columns[n] for n in wanted | dict.fromkeys(columns) if n in columns]
        return replace(
            piece,
            raw=piece.raw.select(order),
            again=None if piece.again is None else piece.again.select(order),
            has_header=first.has_header,
            origin=(f"{self._name}/{name}", piece.file_rows),
        )

    def _check(self, name: str, piece: Source, wanted: Iterable[str], has: Iterable[str]) -> None:
        assert self._first
        first, wanted, has = self._first[0], dict.fromkeys(wanted), dict.fromkeys(has)
        faults = []
        if missing := [column for column in wanted if column not in has]:
            faults.append(f"lacks {listed(missing)}")
        if extra := [column for column in has if column not in wanted]:
            faults.append(f"adds {listed(extra)}")
        if faults and not piece.has_header:
            faults = [f"has no header and {len(has)} columns, not {len(wanted)}"]
        if faults:
            raise InputError(
                f"{self._name}/{name} has other columns than {first}: it {' and '.join(faults)}. "
                "Mend that part, or move it out of the folder."
            )


def _is_only_header(piece: Source) -> bool:
    return bool(piece.notes and piece.raw.width and piece.has_header)


def _keys(name: str) -> dict[str, str | None]:
    """A part in `year=2024/` has a column `year`."""
    pairs = [folder.split("=", 1) for folder in name.split("/")[:-1] if "=" in folder]
    values = [None if value in (_NO_KEY, "") else unquote(value) for _, value in pairs]
    return dict(zip(distinct_names(unquote(key) for key, _ in pairs), values, strict=True))
