"""Users' matrices, checked and in full form. A third, leading axis runs over the steps."""

import math
from typing import Any

import numpy as np

from steepest.core.arguments import entry, real_copy
from steepest.core.arrays import Array
from steepest.errors import InputError

# In units where the diagonal is 1. float32's rounding passes; a slip of the hand does not
_ROUNDING = 1e-6
_SINGULAR = 1e-14


def step_within(step: Any, count: int) -> int:
    if not (isinstance(step, int | np.integer) and 0 <= step < count):
        raise InputError(
            f"This policy has a horizon, so it needs a step from 0 to {count - 1}, not {step}."
        )
    return int(step)


def square(value: Any, name: str) -> Array:
    array = real_copy(value, name)
    matrix = array.reshape(1, 1) if array.shape in ((), (1,)) else array
    if matrix.ndim not in (2, 3) or matrix.shape[-1] != matrix.shape[-2] or not matrix.size:
        raise InputError(f"{name} must be a square matrix, but its shape is {array.shape}.")
    return matrix


def by_state(value: Any, name: str, states: int, *, columns: bool = False) -> Array:
    """A matrix with a row for each state, or with `columns` a column. A flat list will do."""
    matrix = array = real_copy(value, name)
    if array.ndim < 2 and (states == 1 or array.size == states):
        matrix = array.reshape((-1, states) if columns else (states, -1))
    if matrix.ndim not in (2, 3) or matrix.shape[-1 if columns else -2] != states or not array.size:
        raise InputError(
            f"{name} must have a {'column' if columns else 'row'} for each of A's {states} states, "
            f"but its shape is {array.shape}."
        )
    return matrix


def vector(value: Any, name: str, size: int, *, gaps: bool = False) -> Array:
    """Exactly `size` numbers, flat or as one row or column."""
    array = real_copy(value, name, gaps=gaps)
    if array.size != size or max(array.shape, default=1) != size:
        raise InputError(f"{name} must hold {size} number(s), but its shape is {array.shape}.")
    return array.reshape(size)


def vectors(value: Any, name: str, size: int) -> Array:
    """One number for all, one vector, or a vector for each step. None is zero."""
    if value is None:
        return np.zeros(size)
    array = real_copy(value, name)
    if array.ndim == 0:
        return np.full(size, array)
    return array.reshape(size) if array.shape in ((size,), (size, 1)) else series(array, name, size)


def series(value: Any, name: str, size: int | None, *, gaps: bool = False) -> Array:
    """A row for each step. A flat list is a series of single numbers."""
    array = real_copy(value, name, gaps=gaps)
    rows = array[:, None] if array.ndim == 1 else array
    if rows.ndim != 2 or size not in (None, rows.shape[1]):
        raise InputError(
            f"{name} must have a row for each step{f' and {size} column(s)' if size else ''}, "
            f"but its shape is {array.shape}."
        )
    return rows


def symmetric(value: Any, name: str, size: int, each: str, *, definite: bool = False) -> Array:
    """A cost or covariance. A number is a multiple of the identity; a flat list, the diagonal."""
    matrix = real_copy(value, name)
    if matrix.shape in ((), (size,)):
        matrix = np.eye(size) * matrix
    if matrix.ndim > 3 or matrix.shape[-2:] != (size, size) or not matrix.size:
        raise InputError(
            f"{name} must be {size} x {size}, a row and column for each {each} (or its diagonal, "
            f"or one number), but its shape is {matrix.shape}."
        )
    return require_positive(matrix, name, each, definite=definite)


def require_positive(matrix: Array, name: str, each: str, *, definite: bool = False) -> Array:
    """The matrix made exactly symmetric, if it is so and positive in any choice of units."""
    diagonal = matrix.diagonal(0, -2, -1)
    kind = f"{name} must be positive {'definite' if definite else 'semidefinite'}"
    low = diagonal <= 0 if definite else diagonal < 0
    if np.count_nonzero(low):
        place = np.unravel_index(low.argmax(), low.shape)
        raise InputError(
            f"{kind}, but its entry for {each} {place[-1]}{_at(place[:-1])} is {diagonal[place]:g}."
        )
    if np.count_nonzero(matrix) == np.count_nonzero(diagonal):
        return matrix
    scale = np.sqrt(diagonal)
    bound = scale[..., None] * scale[..., None, :]
    uneven = abs(matrix - matrix.mT) > _ROUNDING * bound
    if uneven.any():
        place = np.unravel_index(uneven.argmax(), uneven.shape)
        mirror = (*place[:-2], place[-1], place[-2])
        raise InputError(
            f"{name} must be symmetric, but {entry(name, place)} is {matrix[place]:g} "
            f"and {entry(name, mirror)} is {matrix[mirror]:g}."
        )
    matrix = (matrix + matrix.mT) / 2
    unit = np.divide(matrix, bound, out=np.sign(matrix), where=bound > 0)
    least = np.linalg.eigvalsh(unit)[..., 0]
    if least.min() < (_SINGULAR if definite else -_ROUNDING):
        place = np.unravel_index(least.argmin(), least.shape)
        direction = np.linalg.eigh(unit[place])[1][:, 0]
        raise InputError(
            f"{kind}, but{_at(place)} it is {'not positive' if definite else 'negative'} "
            f"along {involved(direction, each)}."
        )
    return matrix


def root_of(matrix: Array) -> Array:
    """F with F F' = matrix, without the directions that are only rounding."""
    scale = np.sqrt(matrix.diagonal().clip(0))
    inverse = 1 / np.where(scale > 0, scale, np.inf)
    values, basis = np.linalg.eigh(matrix * inverse * inverse[:, None])
    return scale[:, None] * basis * np.sqrt(values * (values > _SINGULAR * values[-1]))


def limits(value: Any, size: int | None) -> Array:
    """The lowest and highest actions as two rows, from (low, high) or from one number for both."""
    if value is None:
        value = math.inf
    if not np.iterable(value):
        value = real_copy(value, "action_limits", infinite=True) * [-1, 1]
    ends = [real_copy(end, "action_limits", infinite=True).ravel() for end in value]
    size = size or max(map(len, ends), default=1)
    if len(ends) != 2 or any(len(end) not in (1, size) for end in ends):
        raise InputError(f"action_limits must be (low, high), each of one number or {size}.")
    both = np.array([np.broadcast_to(end, size) for end in ends])
    for action, (low, high) in enumerate(both.T):
        if low >= high:
            raise InputError(
                f"action_limits must be (low, high), but action {action} has ({low:g}, {high:g})."
            )
    return both


def involved(direction: Array, each: str) -> str:
    """Words for the largest entries of a direction: "state 2" or "a mix of states 0 and 1"."""
    size = abs(direction)
    chosen = [str(k) for k in sorted(np.argsort(-size)[:6]) if size[k] >= 0.05 * size.max()]
    if len(chosen) == 1:
        return f"{each} {chosen[0]}"
    return f"a mix of {each}s {', '.join(chosen[:-1])} and {chosen[-1]}"


def _at(step: tuple[Any, ...]) -> str:
    return f" at step {step[0]}" if step else ""
