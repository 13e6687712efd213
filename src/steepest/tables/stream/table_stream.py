"""A table that is read a part at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from steepest.tables.alike import conformed
from steepest.tables.cells.spelling import detached
from steepest.tables.stream.recipe import Recipe
from steepest.tables.stream.survey import Piece, Survey
from steepest.tables.table import Column, Table


class TableStream:
    """Made by `open_table`. Its scratch files go when it is dropped.

    `sample` is an even random sample of all the rows, in their order, and `sample_positions` are
    their places among them, from 0.
    """

    def __init__(
        self, survey: Survey, recipes: Sequence[Recipe], sample: Table, positions: np.ndarray
    ) -> None:
        self.name, self.n_rows = survey.name, survey.n_rows
        self.columns, self.notes = sample.columns, sample.notes
        self.sample, self.sample_positions = sample, positions
        self._pieces, self._is_folder = survey.pieces, survey.is_folder
        self._verbatim, self._schema = survey.verbatim, survey.types.schema
        if not self._verbatim:
            self._schema = {n: to for n, to in self._schema.items() if n not in survey.tallies}
        self._recipes = dict(zip((c.name for c in self.columns), recipes, strict=True))
        self._missing: dict[str, int] | None = None

    def column(self, name: str) -> Column:
        return self.sample.column(name)

    def parts(self, raw: bool = True) -> Iterator[Table]:
        """All the rows, in order.

        A part's `raw` is just its `frame` if `raw` is false. Otherwise, in a stream that was not
        opened `verbatim`, it is the `frame` and the columns left out of that.
        """
        missing = np.zeros(len(self.columns), int)
        for piece in self._pieces:
            part = self._part(piece, self._recipes, raw)
            missing += np.array([cells.null_count() for cells in part.frame], int)
            yield part
        self._missing = dict(zip(self._recipes, missing.tolist(), strict=True))

    @property
    def missing(self) -> dict[str, int]:
        """The gaps in each column. They cost a pass unless one has been made."""
        if self._missing is None:
            for _ in self.parts(raw=False):
                pass
        return self._missing or {}

    def cells(self, name: str) -> Iterator[pl.Series]:
        """One typed column, part by part."""
        name = self.column(name).name
        return (self._part(piece, [name], raw=False).frame[name] for piece in self._pieces)

    def rows(self, positions: Iterable[int]) -> Table:
        """The rows at these positions, in the table's order. Only their parts are read."""
        wanted = np.unique(np.fromiter(positions, np.int64))
        raws, frames, numbers = [], [], []
        for piece in self._pieces:
            first, end = np.searchsorted(wanted, [piece.start, piece.start + piece.height])
            if end > first:
                part, rows = self._part(piece, self._recipes, True), wanted[first:end] - piece.start
                raws.append(pl.DataFrame(map(detached, part.raw[rows])))
                frames.append(pl.DataFrame(map(detached, part.frame[rows])))
                numbers.append(part.file_rows.gather(rows))
        if not frames:
            return self.sample.take([])
        raw, frame, file_rows = pl.concat(raws), pl.concat(frames), pl.concat(numbers)
        if not self._verbatim:  # As the sample has them, so that the two can be joined
            raw = _like(raw, self.sample.raw)
        return replace(self.sample, raw=raw, frame=frame, file_rows=file_rows)

    def adding(self, table: Table, at: np.ndarray, more: np.ndarray) -> tuple[Table, np.ndarray]:
        """A table of the rows `at` some positions with the rows at `more`, which rise.

        They come in the order of the file, with the permutation that put them so.
        """
        both, order = (table, self.rows(more)), np.argsort(np.append(at, more), kind="stable")
        joined = replace(
            table,
            raw=pl.concat([each.raw for each in both], how="vertical_relaxed"),
            frame=pl.concat([each.frame for each in both], how="vertical_relaxed"),
            file_rows=pl.concat([each.file_rows.cast(pl.Int64) for each in both]),
        )
        return joined.take(order), order

    def _part(self, piece: Piece, names: Iterable[str], raw: bool) -> Table:
        plain = piece.plain().to_dict()
        cells = dict(plain)
        for fetch in piece.parsed:
            cells |= fetch().to_dict()
        absent = pl.Series().clear(piece.height)
        recipes = {name: self._recipes[name] for name in names}
        typed = [r.typed(cells.get(r.written, absent)).alias(n) for n, r in recipes.items()]
        written = frame = pl.DataFrame(typed or None, height=piece.height)
        if raw and self._verbatim:
            written = conformed(pl.DataFrame(plain | piece.others().to_dict()), self._schema)
        elif raw and self._schema:
            others = piece.others()
            others = others if others.width else pl.DataFrame(height=piece.height)
            written = pl.DataFrame(conformed(others, self._schema).to_dict() | frame.to_dict())
        if self._is_folder:
            file_rows = pl.int_range(piece.start + 1, piece.start + piece.height + 1, eager=True)
        else:
            file_rows = piece.origin_rows()
        return replace(self.sample, raw=written, frame=frame, file_rows=file_rows)


def _like(typed: pl.DataFrame, raw: pl.DataFrame) -> pl.DataFrame:
    """Typed cells in the columns and types of `raw`, with gaps where they cannot be."""

    def like(cells: pl.Series) -> pl.Series:
        if cells.name not in typed or cells.dtype.is_nested() or cells.dtype == pl.Boolean:
            return cells.clear(typed.height)
        return typed[cells.name].cast(cells.dtype, strict=False)

    return pl.DataFrame(map(like, raw))
