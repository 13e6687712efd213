"""Say how a table was read: its rows, each column's kind, and every decision taken."""

import math
from typing import Any

import polars as pl

from steepest.tables.reader import load_table
from steepest.tables.table import Column, ReadOptions

_EXAMPLES = 3


def inspect_table(table: Any, **options: Any) -> dict[str, Any]:
    """Describe a path or a frame as plain data. The options are those of `read_table`."""
    read = load_table(table, ReadOptions(**options), verbatim=False)
    return {
        "file": read.name,
        "rows": read.frame.height,
        "columns": [_describe(*pair) for pair in zip(read.columns, read.frame, strict=True)],
        "notes": list(read.notes),
    }


def _describe(column: Column, cells: pl.Series) -> dict[str, Any]:
    facts: dict[str, Any] = {"name": column.name, "kind": column.kind}
    facts["missing"] = cells.null_count()
    values = cells.drop_nulls()
    if column.made_of == "number" and column.kind != "id":
        facts |= {"mean": _mean(values), "min": values.min(), "max": values.max()}
    elif column.kind == "date":
        facts |= {"min": _moment(values.min()), "max": _moment(values.max())}
    else:
        usual = column.levels or values.head(100).unique(maintain_order=True).cast(pl.String)
        facts |= {"distinct": values.n_unique(), "examples": list(usual[:_EXAMPLES])}
    return facts


def _mean(values: pl.Series) -> float:
    mean = float(values.mean())  # type: ignore[arg-type]
    return (
        mean if math.isfinite(mean) else float((values / len(values)).sum())
    )  # The sum overflowed


def _moment(value: object) -> str:
    return str(value).removesuffix(" 00:00:00")
