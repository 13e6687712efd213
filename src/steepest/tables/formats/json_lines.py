"""JSON Lines, or one JSON array of objects. Nested keys become `outer.inner`."""

import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from steepest.errors import InputError
from steepest.tables.formats.frames import from_values
from steepest.tables.limits import MOST_SHEET_CELLS, check_shape
from steepest.tables.names import distinct_names
from steepest.tables.table import Source


def read_json_lines(name: str, data: bytes, notes: list[str]) -> Source:
    # Polars' reader rounds long ids in a mixed column, and names no line when it fails.
    rows, records = [], []
    keys: dict[str, Any] = {}
    for row, record in _records(name, data):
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
    return Source(raw, pl.Series(rows), tuple(notes), favours_point=True)


def _records(name: str, data: bytes) -> Iterator[tuple[int, Any]]:
    row = 0
    try:
        if data.lstrip().startswith(b"["):
            yield from enumerate(json.loads(data), 1)
            return
        for row, line in enumerate(data.splitlines(), 1):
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
