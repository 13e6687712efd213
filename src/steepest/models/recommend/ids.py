"""Users' and items' ids, of any type. The number 7, the float 7.0 and the text "7" are one id."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from steepest.core.arrays import Array
from steepest.core.stored import Stored
from steepest.errors import InputError

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,30}")
_SLOTS_AN_ID = 64  # Whole numbers at most this sparse are found in a table, and not by search
_FEW = 8


@dataclass(frozen=True, eq=False)
class Ids(Stored):
    values: Array  # Distinct, as the user gave them; whole numbers ascend, and then text

    @classmethod
    def of(cls, column: Array, what: str) -> tuple["Ids", Array]:
        """The distinct ids, and each row's place among them."""
        if (whole := _as_whole(column)) is not None:
            low, high = int(whole.min()), int(whole.max())
            if high - low > 4 * len(whole) + (1 << 18):
                values, places = np.unique(whole, return_inverse=True)
                return cls(values), places
            offsets, present = whole - low, np.zeros(high - low + 1, bool)
            present[offsets] = True
            found = np.flatnonzero(present)
            table = np.empty(len(present), np.intp)
            table[found] = np.arange(len(found))
            return cls(found + low), table[offsets]
        cells = _as_list(column)
        keys = {cell: _key(cell) for cell in dict.fromkeys(cells)}
        if None in keys.values():
            row = next(row for row, cell in enumerate(cells) if keys[cell] is None)
            raise InputError(f"Row {row} of pairs (counting from 0) has no {what} id.")
        spelled = {key: cell for cell, key in reversed(keys.items())}
        order = sorted(spelled, key=lambda key: (isinstance(key, str), key))
        values = np.fromiter(map(spelled.get, order), object, len(order))
        if all(type(value) is int and abs(value) < 2**63 for value in values):
            values = values.astype(np.int64)
        place_of_key = {key: place for place, key in enumerate(order)}
        place_of = {cell: place_of_key[key] for cell, key in keys.items()}
        return cls(values), np.fromiter(map(place_of.get, cells), np.intp, len(cells))

    def __len__(self) -> int:
        return len(self.values)

    def place(self, value: Any) -> int:
        """An id's place, or one past the last if it is unknown."""
        return self._places.get(_key(value), len(self.values))

    def places(self, column: Array) -> Array:
        """`place` for each of many ids."""
        if len(column) <= _FEW:
            return np.array([self.place(cell) for cell in _as_list(column)], np.intp)
        if self.values.dtype.kind == "i" and (whole := _as_whole(column)) is not None:
            if self._table is not None:
                return self._table.take(whole - (self.values[0] - 1), mode="clip")
            nearest = np.searchsorted(self.values, whole)
            return np.where(self.values.take(nearest, mode="clip") == whole, nearest, len(self))
        cells = _as_list(column)
        place_of = {cell: self.place(cell) for cell in set(cells)}
        return np.fromiter(map(place_of.get, cells), np.intp, len(cells))

    @cached_property
    def _places(self) -> dict[Any, int]:
        return {_key(value): place for place, value in enumerate(self.values.tolist())}

    @cached_property
    def _table(self) -> Array | None:
        """The place of each number from one below the first id to one above the last."""
        low, high = int(self.values.min()), int(self.values.max())
        if high - low > _SLOTS_AN_ID * len(self) or low != self.values[0] or abs(low) > 2**62:
            return None
        table = np.full(high - low + 3, len(self), np.intp)
        table[self.values - (low - 1)] = np.arange(len(self))
        return table

    def _check_state(self) -> None:
        self._expect("values", (max(1, self.values.size),), kind="iO")


def _as_whole(column: Array) -> Array | None:
    """The column as int64, if that loses nothing."""
    kind = column.dtype.kind
    if kind == "i" or (kind == "u" and column.max() < 2**63):
        return column.astype(np.int64, copy=False)
    if kind == "f" and (np.abs(column) < 2.0**62).all() and (column == np.rint(column)).all():
        return column.astype(np.int64)
    return None


def _as_list(column: Array) -> list[Any]:
    return (column.astype("M8[us]") if column.dtype.kind == "M" else column).tolist()


def _key(value: Any) -> int | str | None:
    """What two spellings of one id share, or None for a gap."""
    if type(value) is int:
        return value
    if isinstance(value, str):
        return int(value) if _WHOLE.fullmatch(value) else value
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]").item()
    if isinstance(value, int | np.integer | np.bool_):
        return int(value)
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return int(value)
    text = str(value)
    return None if text in ("None", "nan", "<NA>", "NaT") else _key(text)
