"""The one reading of the input: it samples the rows, tallies the columns and puts text aside."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from steepest.errors import InputError
from steepest.tables.alike import Types, conformed
from steepest.tables.formats.files import reading
from steepest.tables.formats.parquet import collect
from steepest.tables.limits import check_shape
from steepest.tables.memory import Memory, row_bytes
from steepest.tables.reader import Wanted
from steepest.tables.shelf import Fetch, Shelf
from steepest.tables.stream.sample import Sample
from steepest.tables.stream.tally import Tally
from steepest.tables.table import Source

_SHARE_FOR_COUNTS = 0.1
_LEAST_ROOM, _MOST_ROOM = 10**5, 16 * 10**6  # For the counts of one column's values


@dataclass
class Piece:
    """Some adjacent rows, and where their cells can be had."""

    start: int
    height: int
    origin: str  # The file that they are from
    origin_rows: Callable[[], pl.Series]  # Their numbers in that file
    plain: Fetch  # The columns to type, as they were read
    others: Fetch  # Those not to be typed and, if it is wanted back, the text of the parsed ones
    parsed: list[Fetch]  # Columns of text, as numbers or dates
    texts: list[str] = field(default_factory=list)  # Those of `plain` that are text

    def place(self, row: int) -> str:
        return f"{self.origin}, row {self.origin_rows()[row]}"


class Survey:
    def __init__(
        self,
        name: str,
        wanted: Wanted,
        memory: Memory,
        sample: Sample,
        verbatim: bool,
        as_written: Collection[str],
    ) -> None:
        self.name, self.sample, self.verbatim = name, sample, verbatim
        self._wanted, self._memory, self._as_written = wanted, memory, as_written
        self.shelf, self.types, self.n_rows = Shelf(), Types(), 0
        self.pieces: list[Piece] = []
        self.tallies: dict[str, Tally] = {}
        self.has_header = self.favours_point = True
        self.is_folder = False
        self._met: set[str] = set()

    def read(self, pieces: Iterable[Source]) -> None:
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            for piece in pieces:
                self._add(piece, pool)
        if not self.n_rows:
            raise InputError(f"{self.name} has no rows of data.")

    def place(self, position: int) -> str:
        piece = self.pieces[bisect_right(self.pieces, position, key=lambda p: p.start) - 1]
        return piece.place(position - piece.start)

    def sampled(self) -> tuple[np.ndarray, Source]:
        positions, file_rows, raw = self.sample.drawn()
        raw = conformed(raw, self.types.schema)
        return positions, Source(raw, file_rows, (), self.has_header, self.favours_point)

    def _add(self, piece: Source, pool: ThreadPoolExecutor) -> None:
        raw, start = piece.raw, self.n_rows
        self.has_header, self.is_folder = piece.has_header, piece.origin is not None
        self.favours_point &= piece.favours_point
        self.types.add(raw)
        if not self._met.issuperset(raw.columns):
            self._meet(piece)
        columns = raw.to_dict()

        def tallied(name: str) -> pl.Series | None:
            cells = columns[name] if name in columns else pl.Series(name).clear(raw.height)
            return self.tallies[name].add(cells, start)

        # Threads pay only for text.
        texts = [name for name in self.tallies if name in raw and columns[name].dtype == pl.String]
        results = dict(zip(texts, pool.map(tallied, texts), strict=True))
        results |= {name: tallied(name) for name in self.tallies if name not in results}
        parsed = {name: cells for name, cells in results.items() if cells is not None}
        plain = [name for name in columns if name in results and name not in parsed]
        others = list(columns.keys() - set(plain if self.verbatim else results))
        origin, origin_rows = piece.origin or (self.name, piece.file_rows)
        self.pieces.append(
            Piece(
                start,
                raw.height,
                origin,
                self._numbers_aside(origin_rows),
                self._aside(piece, plain, origin),
                self._aside(piece, others, origin),
                [self.shelf.put(pl.DataFrame(parsed))],
                [name for name in plain if not columns[name].dtype.is_numeric()],
            )
        )
        typed_bytes = 8 * len(parsed) + row_bytes(raw[plain]) if plain else 8 * len(parsed)
        self.sample.add(piece, start, typed_bytes)
        self.n_rows += raw.height

    def _meet(self, piece: Source) -> None:
        """Start a tally for each new column that may be typed. JSON can add one at any row."""
        new = [name for name in piece.raw.columns if name not in self._met]
        self._met.update(new)
        check_shape(self.name, 1, len(self._met))
        wanted = self._wanted
        if wanted.expect is None:
            self._memory.check_width(self.name, len(self._met))
        if piece.omits_gaps:
            known = dict.fromkeys(new) | dict(_lenient(wanted).among(self.name, piece))
        else:
            known = dict(wanted.among(self.name, piece))
        words = max(1, sum(not dtype.is_numeric() for dtype in piece.raw.dtypes))
        room = int(np.clip(_SHARE_FOR_COUNTS * self._memory.spare / words, _LEAST_ROOM, _MOST_ROOM))
        for name in filter(known.__contains__, new):
            column = known[name]
            as_written = name in self._as_written or bool(column and column.made_of == "string")
            self.tallies[name] = Tally(name, room, as_written=as_written)
            if self.n_rows:
                self.tallies[name].add(pl.Series(name, [None]), 0)

    def _aside(self, piece: Source, names: list[str], origin: str) -> Fetch:
        if not names:
            return pl.DataFrame
        if piece.again is None:
            return self.shelf.put(piece.raw[names])
        again, height = piece.again.select(names), piece.raw.height

        def read_again() -> pl.DataFrame:
            with reading(origin):
                rows = collect(again)
            if rows.height != height:
                raise InputError(f"{origin} changed while it was being read.")
            return rows

        return read_again

    def _numbers_aside(self, rows: pl.Series) -> Callable[[], pl.Series]:
        first, last = rows[0], rows[-1]
        if last - first == len(rows) - 1:
            return lambda: pl.int_range(first, last + 1, eager=True)
        fetch = self.shelf.put(rows.to_frame())
        return lambda: fetch().to_series()


def _lenient(wanted: Wanted) -> Wanted:
    """For a piece in which any column may be absent."""
    expect = wanted.expect or ()
    return replace(wanted, expect=expect, optional=[column.name for column in expect])
