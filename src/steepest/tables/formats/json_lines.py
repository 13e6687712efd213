"""JSON Lines, or one JSON array of objects. Nested keys become `outer.inner`."""

import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from steepest.errors import InputError
from steepest.tables.cells.numbers import EXACT_WHOLE
from steepest.tables.formats.frames import from_values
from steepest.tables.limits import MOST_SHEET_CELLS, check_shape
from steepest.tables.names import distinct_names
from steepest.tables.table import Source

_LARGE_BYTES = 1 << 20


def read_json_lines(name: str, data: bytes, notes: list[str], lines_before: int = 0) -> Source:
    if len(data) > _LARGE_BYTES and (raw := _read_plainly(data)) is not None:
        counted = pl.int_range(1, raw.height + 1, eager=True) + lines_before
        return Source(raw, counted, tuple(notes), favours_point=True, omits_gaps=True)
    rows, records = [], []
    keys: dict[str, Any] = {}
    for row, record in _records(name, data, lines_before):
        if not isinstance(record, dict):
            raise InputError(f'{name}, row {row}: expected an object such as {{"age": 41}}.')
        if dict in map(type, record.values()):
            record = dict(_flattened(record))
        rows.append(row)
        records.append(record)
        keys |= record
    check_shape(name, len(records), len(keys), MOST_SHEET_CELLS)
    columns = [from_values([record.get(key) for record in records]) for key in keys]
    raw = pl.DataFrame(dict(zip(distinct_names(keys), columns, strict=True)))
    counted = pl.Series(rows, dtype=pl.Int64)
    return Source(raw, counted, tuple(notes), favours_point=True, omits_gaps=True)


def _read_plainly(data: bytes) -> pl.DataFrame | None:
    """Polars is far faster, for flat records that it cannot round. It names no line if it fails."""
    try:
        raw = pl.read_ndjson(data, infer_schema_length=None)
    except pl.exceptions.PolarsError:
        return None
    raw.columns = distinct_names(raw.columns)
    is_flat = all(dtype in (pl.Int64, pl.Float64, pl.String, pl.Boolean) for dtype in raw.dtypes)
    is_exact = not any(c.dtype == pl.Float64 and (c.abs() > EXACT_WHOLE).any() for c in raw)
    has_a_row_a_line = raw.height == data.count(b"\n") + (not data.endswith(b"\n"))
    return raw if is_flat and is_exact and has_a_row_a_line else None


def _records(name: str, data: bytes, lines_before: int) -> Iterator[tuple[int, Any]]:
    row = 0
    try:
        if not lines_before and data.lstrip().startswith(b"["):
            yield from enumerate(json.loads(data), 1)
            return
        for row, line in enumerate(data.splitlines(), lines_before + 1):
            text = line.decode().strip()
            if text and not text.startswith(("//", "```")):
                yield row, json.loads(text.removesuffix(","))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {row or error.lineno}, is not valid JSON: {error.msg} at character "
            f"{error.colno}."
        ) from None


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
