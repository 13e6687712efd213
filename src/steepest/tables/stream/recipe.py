"""Type more cells of a column by the decisions that its reader took on the evidence."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from steepest.tables import kinds
from steepest.tables.cells import dates, labels, numbers
from steepest.tables.cells.spelling import evaluate, is_value_gap, sample_values, spread
from steepest.tables.meaning import ColumnReader, cell_error
from steepest.tables.table import Column, DecimalMark


@dataclass
class Recipe:
    written: str  # The column's name in the file
    column: Column  # With this file's unit and order of dates
    dtype: pl.DataType
    mark: DecimalMark
    are_hundredths: bool
    is_numeric: bool  # Whether text is first read as numbers
    spellings: tuple[pl.Series, pl.Series] | None  # Of every label in the file
    remedy: str

    @classmethod
    def of(cls, reader: ColumnReader, written: str, dtype: pl.DataType) -> "Recipe":
        has_all = reader.census is not None and reader.census.counts is not None
        return cls(
            written,
            reader.column,
            dtype,
            reader.mark,
            reader.are_hundredths,
            dtype.is_numeric() or reader.were_numbers,
            reader.spellings if has_all and not reader.were_numbers else None,
            reader.remedy,
        )

    @property
    def parses(self) -> bool:
        return self.is_numeric or self.dtype == dates.DATETIME

    @property
    def has_many_labels(self) -> bool:
        """Whether each part's labels must be matched afresh, which is as slow as parsing."""
        is_free = self.column.kind in ("text", "id")
        return self.dtype == pl.String and not (self.spellings or is_free or self.is_numeric)

    def parsed(self, cells: pl.Series, locate: Callable[[int], str]) -> pl.Series:
        """Text as numbers, dates or one of many labels. This step is slow, and can fail."""
        cells = kinds.simplified(cells)
        if self.has_many_labels:
            return self._labels(kinds.as_strings(cells))
        if cells.dtype != pl.String:
            return cells
        found = self._numbers(cells) if self.is_numeric else self._dates(cells)
        if found.null_count() > cells.null_count():
            unread = cells.filter(found.is_null()).drop_nulls().unique(maintain_order=True)
            for stray in unread.filter(~evaluate(unread, is_value_gap)):
                row = cells.index_of(stray) or 0
                fault = f"is not a {'number' if self.is_numeric else 'date'}"
                raise cell_error(locate(row), cells, row, fault, self.remedy)
        if found.dtype == pl.Float64:
            for row in found.is_infinite().arg_true():
                raise cell_error(locate(row), cells, row, "is not a finite number", self.remedy)
            if self.dtype == pl.Int64:
                self.dtype = pl.Float64()
        return found

    def typed(self, cells: pl.Series) -> pl.Series:
        """Cells in their final form. Those that need to be `parsed` must have been."""
        if cells.dtype != pl.Float64 or self.dtype != pl.Float64:
            cells = kinds.simplified(cells)
        elif (total := cells.sum()) != total:
            cells = cells.fill_nan(None)
        if not cells.count():
            return pl.Series(dtype=self.dtype).clear(len(cells))
        if self.dtype == pl.String:
            return cells if self.has_many_labels else self._labels(kinds.as_strings(cells))
        if self.dtype == dates.DATETIME:
            return cells if cells.dtype == self.dtype else evaluate(cells, dates.from_number)
        return cells / 100 if self.are_hundredths else cells.cast(self.dtype)

    def _numbers(self, cells: pl.Series) -> pl.Series:
        found = numbers.read_plainly(cells, sample_values(cells)) if self.mark == "." else None
        if found is None:
            distinct = cells.drop_nulls().unique()
            text = evaluate(distinct, lambda c: numbers.plain_text(c, self.mark, self.column.unit))
            found = spread(cells, distinct, numbers.from_plain_text(text))
        return numbers.narrowed(found)

    def _dates(self, cells: pl.Series) -> pl.Series:
        if (plain := dates.read_plainly(cells, sample_values(cells))) is not None:
            return plain
        distinct = cells.drop_nulls().unique()
        moments = evaluate(distinct, lambda cell: dates.expression(cell, self.column))
        return spread(cells, distinct, moments)

    def _labels(self, cells: pl.Series) -> pl.Series:
        if self.column.kind in ("text", "id"):
            return labels.read_free(cells)
        if self.spellings:
            distinct, results = self.spellings
        else:
            distinct = cells.drop_nulls().unique()
            results = evaluate(distinct, lambda cell: labels.expression(cell, self.column))
        return cells if results.equals(distinct) else spread(cells, distinct, results)
