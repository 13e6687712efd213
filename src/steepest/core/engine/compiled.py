"""The one way that loops are compiled: lazily, cached on disk, and free of the GIL."""

from collections.abc import Callable
from typing import Any

import numba

# These flags let sums be vectorised. The others of `fastmath=True` would delete NaN.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a serial loop. Keep its callees in its file, or its cache will go stale."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # Neither the install nor the user's cache folder can be written
        return numba.njit(**_OPTIONS)(function)
