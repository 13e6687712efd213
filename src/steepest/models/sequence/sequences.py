"""Checks of what users give: their series, the sequences' lengths, and known states."""

from collections.abc import Callable
from typing import Any

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.block import Batch
from steepest.core.engine.rows import Rows
from steepest.core.inputs import require_rows
from steepest.errors import InputError


def as_lengths(lengths: Any, n_rows: int) -> Array:
    """Those of the sequences that have any rows."""
    if lengths is None:
        return np.array([n_rows])
    values = np.array(lengths, ndmin=1)
    if values.ndim != 1 or values.dtype.kind not in "iuf":
        raise InputError("lengths must be a list of whole numbers, one for each sequence.")
    is_plain = values.dtype == np.intp and len(values) and values[values.argmin()] > 0
    if is_plain and values[values.argmax()] <= n_rows == values.sum():
        return values
    valid = (values >= 0) & (values <= n_rows) & (values == np.floor(values))
    if not valid.all():
        place = valid.argmin()
        raise InputError(
            f"lengths must be whole numbers from 0 to the {n_rows} rows of X, "
            f"but lengths[{place}] is {values[place]}."
        )
    values = values.astype(np.intp)
    if values.sum() != n_rows:
        hint = " Known states go in `states=`." if len(values) == n_rows else ""
        raise InputError(f"lengths add up to {values.sum()}, but X has {n_rows} rows.{hint}")
    return values[values > 0]


def as_states(states: Any, n_rows: int, count: int) -> Array:
    """Each row's state, or -1 where it is not known."""
    try:
        values = np.asarray(states, np.float64)
    except (TypeError, ValueError):
        raise InputError(
            "states must be numbers from 0. np.unique(names, return_inverse=True) numbers names."
        ) from None
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(f"X has {n_rows} rows, but the shape of states is {values.shape}.")
    values = np.where(np.isnan(values), -1, values).ravel()
    require_rows(
        (values >= -1) & (values < count) & (values == np.floor(values)),
        values,
        f"With n_components={count}, states must be 0 to {count - 1}, or -1 where unknown",
    )
    codes = values.astype(np.intp)
    sizes = np.bincount(codes + 1, minlength=count + 1)[1:]
    if not sizes.all():
        raise InputError(
            f"No row is known to be in state {sizes.argmin()}. Each of the n_components={count} "
            "states needs at least one."
        )
    return codes


def first_flagged(rows: Rows, flag: Callable[[Batch], Array]) -> tuple[int, Array] | None:
    """The number and the cells of the first row that `flag` marks, for an error to name."""
    flags = rows.map(flag)
    if not flags.any():
        return None
    row = int(flags.argmax())
    return row, rows.take(np.array([row])).held().gather().X.dense()[0]


def as_columns(X: Any) -> Any:
    """A single series is one column."""
    if hasattr(X, "to_frame") and len(X.shape) == 1:
        return X.to_frame()
    if isinstance(X, list | tuple):
        try:
            X = np.array(X, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"X must be a table of numbers ({error}). Lay several sequences end to end, "
                "and pass their `lengths`."
            ) from None
    if type(X) is np.ndarray:
        if X.dtype.kind in "US":
            raise InputError("X holds text. np.unique(X, return_inverse=True) numbers it from 0.")
        if X.ndim == 3:
            raise InputError(
                f"X has the shape {X.shape}. Lay its sequences end to end: pass "
                f"X.reshape(-1, {X.shape[2]}) and lengths=[{X.shape[1]}] * {len(X)}."
            )
        X = X.astype(np.float64) if X.dtype.kind in "biu" else X
        return X[:, None] if X.ndim == 1 else X
    return X
