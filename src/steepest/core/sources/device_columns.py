"""Targets and weights that can stay on X's device, which saves more time than most fits take.

Any that are unusual, or wrong, go by the host, where the errors are worded.
"""

import math
from typing import Any

import numpy as np

from steepest.core.arrays import Array, beside, is_on_device, namespace, to_host


def if_ordinary(X: Any, y: Any, weight: Any) -> dict[str, Any] | None:
    """`y` as it is and `weight` as floats, if they are finite numbers and no weight is zero."""
    if not (is_on_device(X) and _is_finite_column(y, X)):
        return None
    xp = namespace(X)
    if weight is None:
        return {"y": y}
    if _is_finite_column(weight, X) and xp.min(weight) > 0:
        return {"y": y, "weight": xp.astype(weight, xp.float64, copy=False)}
    return None


def whole_labels(y: Any) -> Array | None:
    """The sorted labels, unless some is a fraction."""
    labels = np.sort(to_host(namespace(y).unique_values(y)))
    return labels if (labels == np.rint(labels)).all() else None


def coded(y: Any, labels: Array, codes: Array) -> Any:
    """The code of each row's label."""
    xp = namespace(y)
    return xp.take(beside(y, codes), xp.searchsorted(beside(y, labels), y))


def _is_finite_column(values: Any, X: Any) -> bool:
    if type(values) is not type(X) or values.device != X.device or X.ndim != 2:
        return False
    xp, is_tracked = namespace(X), getattr(values, "requires_grad", False)
    if is_tracked or values.shape != X.shape[:1]:
        return False
    is_real = xp.isdtype(values.dtype, ("signed integer", "real floating"))
    return is_real and math.isfinite(xp.sum(values))
