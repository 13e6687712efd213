"""Array types, and the functions that go with an array wherever it lives."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

EPSILON = float(np.finfo(np.float64).eps)
SINGLE_EPSILON = float(np.finfo(np.float32).eps)

_HOST_TYPES = (np.ndarray, np.generic, float, int)


def namespace(array: Any) -> Any:
    """The array-API functions for per-row values, which live where their block does."""
    if isinstance(array, _HOST_TYPES):
        return np
    import array_api_compat  # Most programs never need it

    return array_api_compat.array_namespace(array)


def is_on_device(X: Any) -> bool:
    """Whether X is an array that its own library should compute with."""
    if isinstance(X, _HOST_TYPES) or not hasattr(X, "__dlpack__"):
        return False
    import array_api_compat as compat

    if compat.is_torch_array(X):  # NumPy shares a CPU tensor's memory; Apple's GPUs lack float64
        return X.device.type not in ("cpu", "mps")
    # JAX's arrays cannot be written to, and are float32 unless its settings are changed
    return compat.is_array_api_obj(X) and not compat.is_jax_array(X)


def to_host(values: Any) -> Any:
    """An array of any library as a NumPy array. Anything else comes back as it is."""
    if isinstance(values, _HOST_TYPES) or not hasattr(values, "__dlpack__"):
        return values
    import array_api_compat as compat

    if compat.is_torch_array(values):
        return values.detach().cpu().numpy()
    if compat.is_cupy_array(values):
        return values.get()
    return np.from_dlpack(values, device="cpu") if is_on_device(values) else np.asarray(values)


def beside(reference: Any, values: Any) -> Any:
    """NumPy values, such as parameters, moved to where `reference` lives."""
    if isinstance(reference, _HOST_TYPES):
        return values
    # PyTorch takes no read-only array, and no negative stride
    return namespace(reference).asarray(np.array(values, order="C"), device=reference.device)


def flipped(values: Array) -> Array:
    """A matrix transposed, and a vector as it is."""
    return values.T if values.ndim == 2 else values


def as_floats(values: Array) -> Array:
    """Codes or truth values as numbers, which the standard does not mix with floats by itself."""
    xp = namespace(values)
    return xp.astype(values, xp.float64, copy=False)


def read_only(array: Array) -> Array:
    """A view that cannot be written. Numba compiles a kernel again for each kind of array."""
    view = array.view()
    view.setflags(write=False)
    return view
