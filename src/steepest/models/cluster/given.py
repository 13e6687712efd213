"""Checks of the counts and starting values that users give to a clustering model."""

from typing import Any

import numpy as np
import scipy.sparse

from steepest.core.arrays import Array
from steepest.core.inputs import as_finite
from steepest.core.parameters import Rule
from steepest.errors import InputError

ARRAY = Rule(lambda value: not isinstance(value, str) and np.iterable(value), "an array")


def as_given(values: Any, shape: tuple[int, ...], name: str) -> Array:
    """A finite copy of a starting value, which must have this shape."""
    array = as_finite(values.toarray() if scipy.sparse.issparse(values) else values, name)
    if array.shape != shape:
        raise InputError(f"The shape of {name} must be {shape}, not {array.shape}.")
    return array.copy()


def require_enough_rows(n_rows: int, count: int, name: str) -> None:
    if n_rows < count:
        raise InputError(f"{name}={count} needs at least that many rows, but n_samples={n_rows}.")
