"""Users' arrays in the form that the engine takes. Ordinary ones are not copied or scanned."""

import math
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.utils import check_array, column_or_1d

from steepest.core.arrays import Array, namespace, to_host
from steepest.core.engine.sparse import without_repeated_cells
from steepest.errors import InputError

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def as_matrix(X: Any, *, accept_sparse: bool = True) -> Any:
    """A contiguous or CSR matrix of float32 or float64. The totals will show any NaN."""
    if not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in _FLOATS):
        X = to_host(X)
        if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biu":
            X = X.astype(np.float64)
        elif not (accept_sparse and scipy.sparse.issparse(X) and X.ndim == 2 and min(X.shape)):
            if getattr(X, "ndim", 0) == 1 or (type(X) is list and X and np.isscalar(X[0])):
                raise InputError(
                    "X has one dimension, but needs rows and columns. Reshape your data: "
                    "np.reshape(X, (-1, 1)) is one column, and [X] is one row."
                )
            X = check_array(
                X,
                accept_sparse=accept_sparse,
                dtype=list(_FLOATS),
                ensure_all_finite=False,
                input_name="X",
            )
        if scipy.sparse.issparse(X):
            return _as_csr(X)
    return X if X.flags.forc and X.flags.aligned else np.array(X, order="C")


def is_plain_matrix(X: Array) -> bool:
    """Whether the engine reads this array as it is."""
    return X.dtype in _FLOATS and X.flags.forc and X.flags.aligned


def as_device_matrix(X: Any) -> Any:
    """A float matrix on the same device."""
    xp = namespace(X)
    if X.ndim != 2 or 0 in X.shape or xp.isdtype(X.dtype, "complex floating"):
        as_matrix(X)  # Raises the usual error
    X = X.detach() if hasattr(X, "detach") else X  # PyTorch would record every step
    return X if X.dtype in (xp.float32, xp.float64) else xp.astype(X, xp.float64)


def _as_csr(X: Any) -> Any:
    X = X.tocsr()
    if X.dtype not in _FLOATS:
        X = scipy.sparse.csr_array((_as_floats(X.data, "X"), X.indices, X.indptr), shape=X.shape)
    return without_repeated_cells(X)


def as_target(y: Any, n_rows: int, *, several: bool = False) -> Array:
    """One target a row, of any type; with `several`, one or more."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    y = np.asarray(y.toarray() if scipy.sparse.issparse(y) else to_host(y))
    if y.ndim == 0:
        raise InputError(
            f"y should be a 1d array, with a value for each row, but it is {y.item()!r:.60}. A "
            "column's name stands for it only where X is a lazy frame or a Dask frame."
        )
    if y.ndim != 1 and not (several and y.ndim == 2 and y.shape[1]):
        y = column_or_1d(y, warn=True)
    require_length(y, n_rows, "y")
    return y


def as_numbers(values: Any, n_rows: int, name: str) -> Array:
    """One finite float64 a row, from that many numbers or from one for all."""
    values = _as_floats(values, name)
    if values.ndim == 0:
        values = np.full(n_rows, values)
    if values.ndim != 1:
        raise InputError(f"{name} must have one number a row, but its shape is {values.shape}.")
    require_length(values, n_rows, name)
    return as_finite(values, name)


def as_finite(values: Any, name: str) -> Array:
    values = _as_floats(values, name)
    if not math.isfinite(values.sum()):
        require_rows(np.isfinite(values), values, f"{name} must not contain NaN or infinity")
    return values


def as_weights(sample_weight: Any, n_rows: int) -> Array | None:
    weight = as_some_weights(sample_weight, n_rows)
    require_some_weight(weight is None or weight.any())
    return weight


def as_some_weights(sample_weight: Any, n_rows: int) -> Array | None:
    """The weights of some of the rows, which may all be zero."""
    if sample_weight is None:
        return None
    weight = as_numbers(sample_weight, n_rows, "sample_weight")
    require_rows(weight >= 0, weight, "sample_weight must not be negative")
    return weight


def require_some_weight(has_weight: Any) -> None:
    if not has_weight:
        raise InputError("Every sample weight is zero: there is nothing to fit.")


def require_rows(valid: Array, values: Array, rule: str) -> None:
    """Raise an error that states the rule and the first row to break it."""
    if not valid.all():
        first = np.unravel_index(valid.argmin(), valid.shape)
        raise InputError(f"{rule}, but row {first[0]} (counting from 0) is {values[first]}.")


def _as_floats(values: Any, name: str) -> Array:
    values = np.asarray(to_host(values))
    if values.dtype.kind == "c":
        raise InputError(f"Complex data not supported in {name}.")
    try:
        # Writable, so that each kernel meets one kind of array
        return np.array(
            values, np.float64, order="C", copy=None if values.flags.writeable else True
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}") from None


def require_length(values: Array, n_rows: int, name: str) -> None:
    require_count(len(values), n_rows, name)


def require_count(count: int, n_rows: int, name: str) -> None:
    if count != n_rows:
        raise InputError(
            f"Found inconsistent numbers of samples: X has {n_rows} rows and {name} has {count}."
        )
