"""Parts of one table whose columns differ harmlessly in type, as whole numbers and fractions do."""

from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from steepest.tables import kinds
from steepest.tables.cells.dates import DATETIME


class Types:
    """The one type for each column that holds the values of all the parts seen."""

    def __init__(self, parts: Iterable[pl.DataFrame] = ()) -> None:
        self._first: dict[str, pl.DataType] = {}
        self._filled: dict[str, set[pl.DataType]] = {}
        for part in parts:
            self.add(part)

    def add(self, part: pl.DataFrame) -> None:
        for cells in part:
            self._first.setdefault(cells.name, cells.dtype)
            if cells.null_count() < len(cells):
                self._filled.setdefault(cells.name, set()).add(cells.dtype)

    @property
    def schema(self) -> dict[str, pl.DataType]:
        return {n: _common(self._filled.get(n, {first})) for n, first in self._first.items()}


def joined(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """One below another. A column that a part lacks is gaps there."""
    schema = Types(parts).schema
    return pl.concat([conformed(part, schema) for part in parts], rechunk=True)


def conformed(part: pl.DataFrame, schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
    if part.columns == list(schema) and part.dtypes == list(schema.values()):
        return part
    columns = part.to_dict()
    absent = pl.Series([None]).new_from_index(0, part.height)
    return pl.DataFrame({n: _converted(columns.get(n, absent), to) for n, to in schema.items()})


def _common(dtypes: set[pl.DataType]) -> pl.DataType:
    if len(dtypes) == 1:
        return next(iter(dtypes))
    if all(dtype.is_integer() for dtype in dtypes):
        return pl.Int128() if dtypes & {pl.UInt64(), pl.Int128()} else pl.Int64()
    if all(dtype.is_numeric() for dtype in dtypes):
        return pl.Float64()
    if all(dtype in (pl.Date, pl.Datetime) for dtype in dtypes):
        return DATETIME
    if all(dtype in (pl.Categorical, pl.Enum) for dtype in dtypes):
        return pl.Categorical()
    return pl.Binary() if pl.Binary() in dtypes else pl.String()


def _converted(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    if cells.dtype == dtype:
        return cells
    if not cells.count():
        return pl.Series(dtype=dtype).clear(len(cells))
    if dtype.is_numeric():
        return cells.cast(dtype)
    simple = kinds.simplified(cells)
    return simple if dtype == DATETIME else kinds.as_strings(simple).cast(dtype)
