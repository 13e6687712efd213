"""Columns that must hold numbers: a numeric target, weights, and exposures."""

import numpy as np
import polars as pl

from steepest.errors import InputError
from steepest.tables.table import Table

_LARGEST = 1e60  # A variance of squared errors holds its fourth power


def numbers_in(table: Table, name: str, role: str) -> np.ndarray:
    """Return a column as float64, with NaN for a gap. `role` is as in "a weight"."""
    cells = table.frame[name]
    if cells.dtype.is_temporal():
        raise InputError(f"{table.name}: {name!r} holds dates, and {role} must be a number.")
    numbers = cells.cast(pl.Float64, strict=False)
    not_numbers = (numbers.is_null() & cells.is_not_null()).to_numpy()
    refuse(table, name, not_numbers, f"{role} must be a number")
    values = numbers.to_numpy()
    refuse(table, name, np.abs(values) > _LARGEST, f"that is too large for {role}")
    if not (np.abs(values) > 1 / _LARGEST).any():
        refuse(table, name, np.abs(values) > 0, f"the whole column is too small for {role}")
    return values


def amounts_in(table: Table, name: str, role: str, needed: np.ndarray) -> np.ndarray:
    """Return weights or exposures, which each `needed` row must have."""
    values = numbers_in(table, name, role)
    refuse(table, name, needed & np.isnan(values), f"every row needs {role}")
    refuse(table, name, needed & (values < 0), f"{role} cannot be negative")
    return values


def refuse(table: Table, name: str, bad: np.ndarray, rule: str) -> None:
    """Raise an `InputError` that names the first bad cell, if there is one."""
    if bad.any():
        row = int(bad.argmax())
        cell = table.frame[name][row]
        found = "is empty" if cell is None else f"is {cell!r:.60}"
        raise InputError(f"{table.name}, row {table.file_rows[row]}: {name!r} {found}, but {rule}.")
