"""Array types, and the functions that go with an array wherever it lives."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

EPSILON = float(np.finfo(np.float64).eps)


def namespace(array: Any) -> Any:
    """The array-API functions for per-row values, which live where their block does."""
    return np if type(array) is np.ndarray else array.__array_namespace__()


def read_only(array: Array) -> Array:
    """A view that cannot be written. Numba compiles a kernel again for each kind of array."""
    view = array.view()
    view.setflags(write=False)
    return view
