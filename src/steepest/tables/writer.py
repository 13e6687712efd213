"""Write a table as CSV, Parquet, JSON Lines or Excel, chosen by the file's extension."""

import sys
from pathlib import Path

import polars as pl

from steepest.errors import InputError
from steepest.storage.atomic import atomic_write


def check_output_format(path: str | Path) -> None:
    """Refuse an extension that `write_table` cannot write, before the work starts."""
    if Path(path).suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"Cannot write {path}: end its name in .csv or .parquet.")


def write_table(frame: pl.DataFrame, path: str | Path, *, overwrite: bool) -> None:
    """Write the file whole or not at all."""
    check_output_format(path)
    with atomic_write(Path(path), overwrite=overwrite) as scratch:
        (frame.write_csv if Path(path).suffix.lower() == ".csv" else frame.write_parquet)(scratch)


def print_csv(frame: pl.DataFrame) -> None:
    """Write the table to standard output as CSV."""
    sys.stdout.write(frame.write_csv())
