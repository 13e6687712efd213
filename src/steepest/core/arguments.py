"""Checks of a function's own arguments. Each error names the argument."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse

from steepest.core.arrays import Array
from steepest.core.parameters import Rule, whole_number
from steepest.errors import InputError, suggest


def require(name: str, value: Any, rule: Rule) -> None:
    if not rule.accepts(value):
        raise InputError(f"{name} must be {rule.words}, not {value!r}.")


def as_whole(value: Any, name: str, least: int) -> int:
    require(name, value, whole_number(least))
    return int(value)


def as_real(value: Any, name: str) -> Array:
    """A float64 array, copied only if it has to be. None and masked entries become NaN."""
    try:
        if type(value) is not np.ndarray:
            if scipy.sparse.issparse(value):
                value = value.toarray()
            elif np.ma.isMaskedArray(value):
                value = np.ma.filled(value.astype(float), np.nan)
            elif hasattr(value, "isna"):  # pandas' own NA is no float
                value = value.astype(float)
            value = np.asarray(value)
        if value.dtype.kind in "cmM":
            raise TypeError(f"it holds {value.dtype}")
        return value.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from None


def real_copy(value: Any, name: str, *, gaps: bool = False, infinite: bool = False) -> Array:
    """A float64 copy. It is finite, but for NaN as `gaps` or for `infinite` entries."""
    array = np.array(as_real(value, name), order="C")
    bad = np.isinf(array) if gaps else np.isnan(array) if infinite else ~np.isfinite(array)
    if np.count_nonzero(bad):
        place = np.unravel_index(bad.argmax(), bad.shape)
        raise InputError(f"{entry(name, place)} is {array[place]}, but must be a finite number.")
    return array


def entry(name: str, place: tuple[Any, ...]) -> str:
    return f"{name}[{', '.join(map(str, place))}]" if place else name


def pick_two(wanted: Any, names: Sequence[str], argument: str) -> list[int]:
    """The places of two different things, each given by its name or its number."""
    places = []
    for one in wanted if isinstance(wanted, tuple | list) else ():
        if isinstance(one, str) and one in names:
            places.append(names.index(one))
        elif whole_number(0).accepts(one) and one < len(names):
            places.append(int(one))
        else:
            hint = suggest(str(one), names) or f" Give a name, or a number below {len(names)}."
            raise InputError(f"{argument} holds {one!r}, which is not one of them.{hint}")
    if len(places) != 2 or places[0] == places[1]:
        raise InputError(f"{argument} must be a pair of different names or numbers: {wanted!r}.")
    return places
