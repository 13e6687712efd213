"""A table's columns as plain arrays, for the checks of its splits, leaks and drift."""

import numpy as np
import polars as pl

from steepest.tables.encoding.features import in_days


def codes_of(cells: pl.Series) -> np.ndarray:
    """Number the distinct values in order, from 1. A gap is 0."""
    return cells.rank("dense").fill_null(0).to_numpy().astype(np.int64)


def as_numbers(cells: pl.Series) -> np.ndarray:
    """Return numbers as they are, dates as days, and labels as codes. A gap is NaN."""
    if cells.dtype.is_temporal():
        cells = in_days(cells)
    elif not cells.dtype.is_numeric():
        cells = cells.rank("dense")
    return cells.to_numpy().astype(float, copy=False)


def ranks_of(values: np.ndarray) -> np.ndarray:
    """Return each value's place between 0 and 1. Ties share a place, and gaps come last."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[which] / len(values)
