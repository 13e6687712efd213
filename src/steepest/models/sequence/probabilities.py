"""Tables whose rows are probabilities: checked, estimated from counts, and drawn from."""

from typing import Any

import numpy as np

from steepest.core.arguments import real_copy
from steepest.core.arrays import Array
from steepest.errors import InputError
from steepest.models.sequence import _kernels as kernels

# Only a zero that the user set rules anything out. What is learned stays above these: the first
# while it is being fitted, and the second afterwards, so that no new sequence is impossible
_LEAST_LEARNED = 1e-80
_LEAST_KEPT = 1e-15
_SUM_TOLERANCE = 1e-5


def as_probabilities(values: Any, shape: tuple[int, ...], name: str) -> Array:
    table = real_copy(values, name)
    if table.shape != shape or not table.size:
        raise InputError(
            f"With n_components={shape[0]}, the shape of {name} must be {shape}, not {table.shape}."
        )
    state, whole = kernels.worst_row(table.ravel(), shape[-1])
    if whole < 0:
        place = np.argwhere(table < 0)[0].tolist()
        raise InputError(f"{name}{place} is {table[tuple(place)]:g}, which is no probability.")
    if abs(whole - 1) > _SUM_TOLERANCE:
        what = name if table.ndim == 1 else f"The row of {name} for state {state}"
        raise InputError(f"{what} must sum to 1, but it sums to {whole:.8g}.")
    return table


def normalised(table: Array) -> Array:
    return table / table.sum(axis=-1, keepdims=True)


def estimated(counts: Array, prior: Any, old: Array) -> Array:
    """The likeliest rows under a Dirichlet prior. Zeros stay, and so do rows without counts."""
    if isinstance(prior, np.ndarray) or prior != 1:
        counts = counts + (prior - 1)
    table = np.empty(old.shape)
    kernels.estimate(counts.ravel(), old.ravel(), old.shape[-1], _LEAST_LEARNED, table.ravel())
    return table


def from_roots(roots: Array, old: Array) -> Array:
    """The rows with about these square roots, and the zeros of `old`."""
    return estimated(np.square(roots.reshape(old.shape)), 1.0, old)


def kept_possible(table: Array) -> Array:
    return estimated(np.maximum(table, _LEAST_KEPT), 1.0, table)


def pooling_costs(counts: Array) -> Array:
    """The log-likelihood that each pair of rows of counts loses by sharing its probabilities."""

    def fit(rows: Array) -> Array:
        rows = rows + 1e-300
        return (rows * np.log(normalised(rows))).sum(axis=-1)

    own = fit(counts)
    return own + own[:, None] - np.array([fit(row + counts) for row in counts])


def running_totals(table: Array) -> Array:
    """Each row's, ending in exactly 1: a uniform draw then never lands on a zero."""
    running = table.cumsum(axis=-1)
    return running / running[..., -1:]
