"""The one reading of the input: it samples the rows, tallies the columns and puts text aside."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from steepest.errors import InputError
from steepest.tables.alike import Types, conformed, joined
from steepest.tables.cells.spelling import detached
from steepest.tables.formats.files import reading
from steepest.tables.limits import check_shape
from steepest.tables.memory import Memory, row_bytes
from steepest.tables.reader import Wanted
from steepest.tables.shelf import Fetch, Shelf
from steepest.tables.stream.tally import Tally
from steepest.tables.table import Source

_SHARE_FOR_SAMPLE, _SHARE_FOR_COUNTS = 0.5, 0.1
BYTES_FOR_A_ROW = 200  # Folds, weights, predictions: what a job keeps of a row beside its cells
_ROUND_SIZES = [size * 10**power for power in range(2, 7) for size in (1, 2, 5)][1:-2]
_ROWS_TO_SETTLE = 20_000  # A sample that no job learns from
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
        sample: "Sample",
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
                rows = again.collect(engine="streaming")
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


class Sample:
    """Each row draws a lot, and the lowest lots are kept: every row has the same chance.

    The size is a round number, so that a little more or less free memory changes no result.
    """

    def __init__(self, memory: Memory, copies: float, seed: int, *, is_learnt_from: bool) -> None:
        self._room, self._copies = _SHARE_FOR_SAMPLE * memory.spare, copies
        self._size = _ROUND_SIZES[-1] if is_learnt_from else _ROWS_TO_SETTLE
        # Not `default_rng(seed)`: a made-up table often has those very numbers as its first column
        self._random, self._highest = np.random.default_rng(seed).spawn(8)[-1], 1.0
        self._needed = 0.0  # If all the rows so far were the sample
        self._labels: list[pl.DataFrame] = []
        self._rows: list[pl.DataFrame] = []

    def add(self, piece: Source, start: int, typed_bytes: float) -> None:
        raw = piece.raw
        lots = self._random.random(raw.height)
        chosen = np.flatnonzero(lots < self._highest)
        labels = {"lot": lots[chosen], "position": start + chosen}
        self._labels.append(pl.DataFrame(labels | {"file_row": piece.file_rows.gather(chosen)}))
        self._rows.append(_detached(raw[chosen]))
        each = row_bytes(raw) + self._copies * typed_bytes + BYTES_FOR_A_ROW
        self._needed += each * raw.height
        fitting = self._room * (start + raw.height) / self._needed
        rounded = _ROUND_SIZES[max(0, bisect_right(_ROUND_SIZES, fitting) - 1)]
        self._size = min(self._size, rounded)
        if sum(map(len, self._labels)) > 1.5 * self._size or len(self._labels) > 100:
            self._prune()

    def drawn(self) -> tuple[np.ndarray, pl.Series, pl.DataFrame]:
        """The rows' positions, their numbers in the file, and their cells."""
        self._prune()
        labels = self._labels[0]
        return labels["position"].to_numpy(), labels["file_row"], self._rows[0]

    def _prune(self) -> None:
        lots = np.concatenate([labels["lot"].to_numpy() for labels in self._labels])
        if len(lots) > self._size:
            self._highest = np.partition(lots, self._size)[self._size]
        for at, labels in enumerate(self._labels):
            kept = labels["lot"] < self._highest
            self._labels[at], self._rows[at] = labels.filter(kept), self._rows[at].filter(kept)
        self._labels, self._rows = [pl.concat(self._labels)], [_detached(joined(self._rows))]


def _detached(rows: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame(list(map(detached, rows))) if pl.String in rows.dtypes else rows
