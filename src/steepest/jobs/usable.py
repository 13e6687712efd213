"""Which columns a job may learn from, and the reason for leaving out each of the others."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from steepest.errors import InputError
from steepest.tables.table import Column, Kind, Table

IDLE = "its values never vary, or never repeat"

_KIND_OF_ID: dict[str, Kind] = {"number": "number", "date": "date", "string": "category"}
_WHY_LEFT_OUT = {
    "id": "it is an id (--keep uses it)",
    "date": "it holds dates (--keep uses it)",
    "text": "it is free text",
    "category": "it holds categories",
}


def as_names(given: Any) -> tuple[str, ...]:
    """None, one name or several. A pandas frame may have numbers for names."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return tuple(map(str, given))
    return () if given is None else (str(given),)


def one_role_each(roles: Iterable[tuple[str, str]]) -> dict[str, str]:
    """From pairs of a flag and a column, each column's flag."""
    role_of: dict[str, str] = {}
    for flag, name in roles:
        if (other := role_of.setdefault(name, flag)) != flag:
            raise InputError(f"The column {name!r} is given to both --{other} and --{flag}.")
    return role_of


def usable_columns(
    table: Table,
    taken: Collection[str],
    kept: Collection[str],
    kinds: Collection[Kind] = ("number", "category", "text", "date"),
) -> tuple[list[Column], dict[str, str]]:
    """Those of these `kinds`, and ids and dates if `kept`. The `taken` ones have another role."""
    excluded = {name: "dropped as asked" for name in table.raw.columns if name not in table.frame}
    columns = []
    for column in table.columns:
        name, kind = column.name, column.kind
        if name in taken:
            continue
        if kind == "constant":
            excluded[name] = "it is constant"
        elif kind == "id" and name in kept:
            columns.append(replace(column, kind=_KIND_OF_ID[column.made_of]))
        elif kind in kinds or (kind == "date" and name in kept):
            columns.append(column)
        elif name in kept:
            why = _WHY_LEFT_OUT[kind]
            raise InputError(f"Cannot keep {name!r}: {why}, which this command cannot use.")
        else:
            excluded[name] = _WHY_LEFT_OUT[kind]
    return columns, excluded


def first_reasons(excluded: Mapping[str, str]) -> str:
    """To follow the message that no column is left."""
    return "".join(f" {name!r} is left out: {why}." for name, why in [*excluded.items()][:5])
