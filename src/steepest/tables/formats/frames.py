"""A user's pandas or Polars frame, and columns of plain Python values."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import polars as pl
from narwhals.dependencies import is_dask_dataframe

from steepest.errors import InputError
from steepest.tables.names import distinct_names
from steepest.tables.table import Source


def read_frame(frame: Any) -> Source:
    if is_dask_dataframe(frame):
        raise InputError(
            "A Dask frame cannot be read as a table. Give its .compute(), or write it with "
            "to_parquet and give that folder, which may be larger than memory."
        )
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.DataFrame):
        columns = frame.get_columns()
    elif hasattr(frame, "iloc") and hasattr(frame, "columns"):
        columns = [_from_pandas(cells).alias(str(name)) for name, cells in frame.items()]
    else:
        raise InputError(
            f"A table is a path, or a pandas or Polars frame, not {type(frame).__name__}."
        )
    names = distinct_names(cells.name for cells in columns)
    return Source.of(pl.DataFrame(dict(zip(names, columns, strict=True))))


def _from_pandas(cells: Any) -> pl.Series:
    """Polars' own conversion needs pyarrow for all but NumPy's dtypes."""
    if cells.dtype.kind == "M":
        utc = cells.dt.tz_convert(None) if cells.dt.tz else cells
        return pl.Series(utc.to_numpy("datetime64[us]"))
    if cells.dtype.kind == "m":
        return pl.Series(cells.to_numpy("timedelta64[us]"))
    if cells.dtype.kind in "biuf" and not hasattr(cells.dtype, "na_value"):
        return pl.Series(cells.to_numpy(), nan_to_null=True)
    values = from_values(cells.astype(object).where(cells.notna(), None).tolist())
    return values.cast(pl.String).cast(pl.Categorical) if cells.dtype == "category" else values


def from_values(values: Sequence[Any]) -> pl.Series:
    """A typed column where the values are of one sort, else their text. Nothing is rounded."""
    types = set(map(type, values)) - {type(None)}
    if types <= {str} or types == {bool}:
        return pl.Series(values, dtype=pl.Boolean if bool in types else pl.String)
    if bool not in types and all(issubclass(each, Real | Decimal) for each in types):
        whole = all(issubclass(each, Integral) for each in types)
        numbers = pl.Series(values, dtype=pl.Int64 if whole else pl.Float64, strict=False)
        if numbers.null_count() == values.count(None):
            return numbers
    return pl.Series([_as_text(value) for value in values], dtype=pl.String)


def _as_text(value: Any) -> str | None:
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(UTC).replace(tzinfo=None)
    return None if value is None else str(value)
