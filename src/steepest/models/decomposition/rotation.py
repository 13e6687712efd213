"""Orthogonal rotations of factors, which make each load on few columns."""

import numpy as np

from steepest.core.arrays import Array

_MOST_SWEEPS = 200


def rotated(loadings: Array, method: str) -> Array:
    """Maximise the fourth powers of the loadings ("quartimax") or their squares' variance.

    Kaiser's method: the best turn of one pair of factors has a closed form. Pairs that share no
    factor are turned together.
    """
    loadings, (count, width) = loadings.copy(), loadings.shape
    centring = 1 / width if method == "varimax" else 0.0
    factors = np.arange(count)
    rounds = [(factors[factors < other], other[factors < other]) for other in _partners(factors)]
    for _ in range(_MOST_SWEEPS):
        largest = 0.0
        for first, second in rounds:
            pairs = loadings[first] + 1j * loadings[second]
            squares = pairs**2
            pull = (squares**2).sum(axis=1) - centring * squares.sum(axis=1) ** 2
            angles = np.where(np.abs(pull) > 1e-14, np.angle(pull) / 4, 0.0)
            pairs *= np.exp(-1j * angles)[:, None]
            loadings[first], loadings[second] = pairs.real, pairs.imag
            largest = max(largest, np.abs(angles).max(initial=0.0))
        if largest < 1e-9:
            break
    return loadings


def _partners(factors: Array) -> Array:
    """A row for each round of a tournament in which every pair meets once."""
    return (factors[:, None] - factors) % len(factors)
