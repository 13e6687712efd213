"""Parquet files, and other rows that Polars reads lazily."""

import os
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

import polars as pl

from steepest.tables.names import distinct_names

_turn = threading.RLock()


def scan_parquet(source: bytes | Path) -> pl.LazyFrame:
    source = source.absolute() if isinstance(source, Path) else source
    return with_distinct_names(pl.scan_parquet(source, glob=False, hive_partitioning=False))


def with_distinct_names(rows: pl.LazyFrame) -> pl.LazyFrame:
    written = rows.collect_schema().names()
    names = distinct_names(written)
    return (
        rows if names == written else rows.select(pl.nth(i).alias(n) for i, n in enumerate(names))
    )


def count_rows(rows: pl.LazyFrame) -> int:
    return rows.select(pl.len()).collect(engine="streaming").item()


def collect(rows: pl.LazyFrame, engine: Literal["auto", "streaming"] = "streaming") -> pl.DataFrame:
    """Polars panics on some damaged files, and then writes its own backtrace to standard error.

    So what is written there meanwhile is held back, and passed on unless there was a panic.
    """
    with _turn, ExitStack() as stack:
        try:
            held = stack.enter_context(tempfile.TemporaryFile())
            real = stack.enter_context(open(os.dup(2), "wb"))
        except OSError:  # No scratch folder, or no standard error
            return rows.collect(engine=engine)
        panicked = False
        os.dup2(held.fileno(), 2)
        try:
            return rows.collect(engine=engine)
        except pl.exceptions.PanicException:
            panicked = True
            raise
        finally:
            os.dup2(real.fileno(), 2)
            held.seek(0)
            real.write(b"" if panicked else held.read())
