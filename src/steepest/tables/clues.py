"""What the other columns of a file say about one that is ambiguous by itself."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from steepest.tables import kinds
from steepest.tables.cells import dates, numbers
from steepest.tables.cells.spelling import (
    sample_values,
)
from steepest.tables.table import DateOrder, DecimalMark, ReadOptions, Source


@dataclass
class Clues:
    name: str
    source: Source
    options: ReadOptions

    @cached_property
    def _samples(self) -> list[list[str]]:
        return [sample_values(cells) for cells in self.source.raw if cells.dtype == pl.String]

    @cached_property
    def decimal(self) -> DecimalMark | None:
        marks: set[DecimalMark] = set()
        for values in self._samples:
            if kinds.resembles(values) == "number":
                found = numbers.readings(pl.Series(values), numbers.usual_unit(values))
                if len(found) == 1 and numbers.has_marks(values):
                    marks.update(found)
                if len(marks) == 1 and len(self._samples) > 100:
                    break
        return marks.pop() if len(marks) == 1 else None

    @cached_property
    def date_order(self) -> DateOrder | None:
        orders = {
            dates.evident_order(dates.either_order(pl.Series(values)))
            for values in self._samples
            if kinds.resembles(values) == "date"
        } - {None}
        return orders.pop() if len(orders) == 1 else None
