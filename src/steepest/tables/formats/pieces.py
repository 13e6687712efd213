"""Any input as pieces of a bounded size, and how large it would be as a whole."""

import gzip
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from steepest.errors import InputError
from steepest.tables.formats import files
from steepest.tables.formats.blocks import Blocks, unpacked
from steepest.tables.formats.folders import Folder, list_parts
from steepest.tables.formats.frames import read_frame
from steepest.tables.formats.json_lines import read_json_lines
from steepest.tables.formats.long_text import LongText
from steepest.tables.formats.parquet import collect, count_rows, scan_parquet, with_distinct_names
from steepest.tables.memory import Memory, in_words, row_bytes
from steepest.tables.table import Column, ReadOptions, Source

_START_BYTES = 1 << 18
_LARGEST_BLOCK = 7 << 20  # The quotes of a larger one are not all checked
_MOST_ROWS = 500_000  # In a piece. A job keeps several numbers for each row, however narrow it is
_PROBES, _PROBE_ROWS, _PROBED_PARTS = 3, 500, 32
# What reading a file whole takes, as a multiple of its size, where there is no other way
_COST_OF_WHOLE = {"workbook": 25, "matrices": 5, "parquet": 5, "JSON array": 12}


@dataclass(frozen=True)
class Size:
    """An estimate. `bytes` are 8 for a number, and for text about its length."""

    rows: float = 0
    bytes: float = 0

    def __add__(self, other: "Size") -> "Size":
        return Size(self.rows + other.rows, self.bytes + other.bytes)

    def __mul__(self, factor: float) -> "Size":
        return Size(self.rows * factor, self.bytes * factor)


class Pieces:
    """Iterating reads the input from its start. `notes` is complete after that."""

    def __init__(
        self, source: Any, options: ReadOptions, memory: Memory, expect: Sequence[Column]
    ) -> None:
        self._options, self._memory, self._expect = options, memory, expect
        self.source: Path | pl.LazyFrame | pl.DataFrame
        if isinstance(source, str | os.PathLike):
            self.source = Path(source)
        elif isinstance(source, pl.LazyFrame):
            with files.reading("the lazy frame"):
                self.source = with_distinct_names(source)
        else:
            self.source = read_frame(source).raw
        self._used: dict[Path, set[int]] = {}
        self.notes: tuple[str, ...] = ()

    def size(self) -> Size:
        source = self.source
        if not isinstance(source, Path):
            with files.reading("the lazy frame"):
                return _size_of_rows(source.lazy(), _can_slice(source))
        if not source.is_dir():
            return self._size_of_file(source) if source.is_file() else Size()  # A pipe is read once
        lengths = {part: part.stat().st_size for part in list_parts(source) if part.is_file()}
        probed = sorted(lengths, key=lambda part: -lengths[part])[
            :: len(lengths) // _PROBED_PARTS + 1
        ]
        share = sum(map(lengths.__getitem__, probed)) / max(1, sum(lengths.values()))
        return sum(map(self._size_of_file, probed), Size()) * (1 / (share or 1))

    def read(self, verbatim: bool) -> Iterator[Source]:
        """Only pieces with rows come. Each is numbered as its rows are in the whole table."""
        source, self.notes = self.source, ()
        if not isinstance(source, Path):
            with files.reading("the lazy frame"):
                yield from self._of_rows(source.lazy(), _can_slice(source))
        elif source.is_dir():
            folder, start = Folder(source), 0
            for piece in folder.read(partial(self._of_file, verbatim=verbatim), self._expect):
                yield replace(piece, file_rows=_counted(start, piece.raw.height))
                start += piece.raw.height
            self.notes = folder.notes
        else:
            for piece in self._of_file(source, self._expect, verbatim):
                self.notes += piece.notes
                if not piece.raw.is_empty():
                    yield piece

    def _size_of_file(self, path: Path) -> Size:
        with files.reading(path):
            start, length = _start_of(path)
            found = self._format(path, start)
            if found == "sliced parquet":
                return _size_of_rows(scan_parquet(path), can_slice=True)
        if found in _COST_OF_WHOLE:
            self._check_whole(path, found, length)
            return Size(length / 100, length * _COST_OF_WHOLE[found] / 5)
        lines = max(start.count(b"\n"), start.count(b"\r"), 1)
        size = Size(lines, max(len(start), 8 * _count_cells(start)))
        return size * (length / max(1, len(start)))

    def _format(self, path: Path, start: bytes) -> str:
        found = files.format_of(path, start, self._options)
        if found == "parquet" and not _is_packed(path):
            return "sliced parquet"
        is_array = found == "text" and re.match(rb"\W*?\[", start) and files.is_json(path, start)
        return "JSON array" if is_array else found

    def _check_whole(self, path: Path, found: str, length: float) -> None:
        needed = length * _COST_OF_WHOLE[found] + self._memory.limit - self._memory.spare
        if needed > self._memory.limit:
            what = {"matrices": ".mat file", "parquet": "gzipped Parquet file"}.get(found, found)
            raise InputError(
                f"{path.name} is a {what}, which cannot be read in parts. Reading it whole takes "
                f"about {in_words(needed)}, and the memory is {self._memory}. Save it as CSV, "
                "Parquet or JSON Lines, or give a larger --memory."
            )

    def _of_file(self, path: Path, expect: Sequence[Column], verbatim: bool) -> Iterator[Source]:
        if path.exists() and not path.is_file():
            raise InputError(
                f"{path} is too large for {self._memory} of memory, and a pipe cannot be read in "
                "parts. Save it as a file."
            )
        with files.reading(path):
            start, length = _start_of(path)
            found = self._format(path, start)
            if found == "sliced parquet":
                yield from self._of_rows(scan_parquet(path), can_slice=True)
                return
            if found in _COST_OF_WHOLE:
                self._check_whole(path, found, length)
                yield from self._sliced(files.read_file(path, self._options, expect, verbatim))
                return
            # A cell takes 16 bytes beside its letters.
            growth = 1 + 16 * _count_cells(start) / max(1, len(start))
            size = int(min(_LARGEST_BLOCK, self._memory.part_bytes / growth))
            blocks = Blocks(path, self._options.encoding)
            if length <= size:
                yield files.read_file(path, self._options, expect, verbatim)
            elif files.is_json(path, next(blocks.of(_START_BYTES))):
                yield from _of_json_lines(blocks, size)
            else:
                used = self._used.setdefault(path, set())
                yield from LongText(blocks, size, expect, verbatim, used)

    def _sliced(self, whole: Source) -> Iterator[Source]:
        step = self._rows_at_once(row_bytes(whole.raw))
        for start in range(0, max(1, whole.raw.height), step):
            raw, file_rows = whole.raw.slice(start, step), whole.file_rows.slice(start, step)
            yield replace(whole, raw=raw, file_rows=file_rows, notes=() if start else whole.notes)

    def _of_rows(self, rows: pl.LazyFrame, can_slice: bool) -> Iterator[Source]:
        """Slices read no more than they return. Batches read ahead, by whole row groups."""
        count = count_rows(rows) if can_slice else 0
        usual = _row_bytes_along(rows, count)
        step, start = self._rows_at_once(usual), 0
        if not can_slice:
            for raw in rows.collect_batches(chunk_size=step, lazy=True):
                if raw.height:
                    yield replace(Source.of(raw), file_rows=_counted(start, raw.height))
                start += raw.height
        while can_slice and start < count:
            again = rows.slice(start, step)
            raw = collect(again)
            if raw.is_empty():
                raise InputError("The table changed while it was being read.")
            yield Source(raw, _counted(start, raw.height), favours_point=True, again=again)
            start, step = start + raw.height, self._rows_at_once(max(usual, row_bytes(raw)))

    def _rows_at_once(self, each: float) -> int:
        return int(min(_MOST_ROWS, max(1, self._memory.part_bytes / each)))


def _of_json_lines(blocks: Blocks, size: int) -> Iterator[Source]:
    lines = 0
    for block in blocks.of(size):
        yield read_json_lines(blocks.path.name, block, [], lines)
        lines += block.count(b"\n")
    yield Source.of(pl.DataFrame(), *blocks.notes)


def _counted(start: int, count: int) -> pl.Series:
    return pl.int_range(start + 1, start + count + 1, eager=True)


def _is_packed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == files.GZIP


def _start_of(path: Path) -> tuple[bytes, float]:
    """The file's first bytes, unpacked, and about how many there are in all."""
    with unpacked(path) as file:
        start = file.read(_START_BYTES)
    if len(start) < _START_BYTES:
        return start, len(start)
    ratio = len(start) / len(gzip.compress(start, 6)) if _is_packed(path) else 1
    return start, ratio * path.stat().st_size


def _count_cells(text: bytes) -> int:
    """Roughly, and before the separator is known."""
    marks = max(map(text.count, (b",", b";", b"\t", b"|")))
    return (marks or len(text.split())) + text.count(b"\n")


def _can_slice(rows: pl.LazyFrame | pl.DataFrame) -> bool:
    """Whether a slice of the rows costs no more than its length, and is the same each time."""
    if isinstance(rows, pl.DataFrame):
        return True
    plan = rows.explain()
    return bool(re.match(r"(simple π.*\s+)?(Parquet SCAN|DF )", plan)) and "SELECTION" not in plan


def _size_of_rows(rows: pl.LazyFrame, can_slice: bool) -> Size:
    count = count_rows(rows)
    return Size(count, count * _row_bytes_along(rows, count if can_slice else 0))


def _row_bytes_along(rows: pl.LazyFrame, count: int) -> float:
    """The most that a row takes, at a few places among the first `count`."""
    dtypes = rows.collect_schema().dtypes()
    if all(dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean for dtype in dtypes):
        return 8 * max(1, len(dtypes))
    starts = {max(0, count - _PROBE_ROWS) * at // (_PROBES - 1) for at in range(_PROBES)}
    return max(row_bytes(collect(rows.slice(s, _PROBE_ROWS))) for s in starts)
