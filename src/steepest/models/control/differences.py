"""Derivatives along a trajectory by central differences, with steps that suit the units."""

import itertools
from collections.abc import Callable

import numpy as np

from steepest.core.arrays import Array

# The value at each row of points, given the step of time that each belongs to
Batch = Callable[[Array, Array], Array]

# Powers of ten to try on the usual step, nearest first
_RUNGS = sorted(range(-9, 10), key=abs)
_AGREED, _USABLE = 1e-5, 1e-2


def jacobians(function: Batch, points: Array, times: Array, bounds: Array) -> Array:
    """For each point, a row for each output. No call leaves the `bounds`."""
    sizes = _step_sizes(function, points, times, bounds, 1)
    centres = points.clip(bounds[0] + sizes, bounds[1] - sizes)
    columns = [
        (function(centres + move, times) - function(centres - move, times)) / (2 * size)
        for move, size in zip(np.diag(sizes), sizes, strict=True)
    ]
    return np.stack(columns, axis=-1)


def slopes_and_curvatures(
    function: Batch, points: Array, times: Array, bounds: Array
) -> tuple[Array, Array]:
    """For each point, the gradient and the Hessian of a function with one output."""
    sizes = _step_sizes(function, points, times, bounds, 2)
    centres, moves = points.clip(bounds[0] + sizes, bounds[1] - sizes), np.diag(sizes)
    middle = function(centres, times)

    def around(move: Array) -> tuple[Array, Array]:
        up, down = function(centres + move, times), function(centres - move, times)
        return up - down, up + down - 2 * middle

    slopes, bends = np.empty(points.shape), np.empty((*points.shape, len(sizes)))
    for i, move in enumerate(moves):
        slopes[:, i], bends[:, i, i] = around(move)
    for i, j in itertools.combinations(range(len(sizes)), 2):
        both = around(moves[i] + moves[j])[1]
        bends[:, i, j] = bends[:, j, i] = (both - bends[:, i, i] - bends[:, j, j]) / 2
    bends[abs(bends) < 1e-15 * abs(middle)[:, None, None]] = 0  # Only rounding
    bends /= np.outer(sizes, sizes)
    return slopes / (2 * sizes) + (bends @ (points - centres)[..., None])[..., 0], bends


def _step_sizes(function: Batch, points: Array, times: Array, bounds: Array, order: int) -> Array:
    """For each coordinate, a step at which the derivative agrees with that at a third of it."""
    scale = np.maximum(np.ptp(points, axis=0), 1e-3 * abs(points).max(axis=0)).clip(1)
    widest = (bounds[1] - bounds[0]) / 4
    usual = np.minimum((1e-5 if order == 1 else 2e-4) * scale, 1e-3 * widest)
    some = np.unique(np.linspace(0, len(points) - 1, 4).astype(int))
    probes, when = points[some], times[some]

    def disagreement(axis: int, size: float) -> float:
        move = np.eye(len(usual))[axis] * size
        centres = probes.clip(bounds[0] + move, bounds[1] - move)
        tried = np.concatenate([centres + share * move for share in (1, -1, 1 / 3, -1 / 3, 0)])
        try:
            values = function(tried, np.tile(when, 5)).reshape(5, len(probes), -1)
        except (ArithmeticError, ValueError):  # This step left the function's domain
            return np.inf
        up, down, near_up, near_down, middle = values
        wide, narrow = up - down, 3 * (near_up - near_down)
        if order == 2:
            wide, narrow = up + down - 2 * middle, 9 * (near_up + near_down - 2 * middle)
        signal = abs(wide).max(axis=0)
        if not (signal.any() and np.isfinite(values).all()):
            return np.inf
        noise = abs(wide - narrow).max(axis=0) + 2e-16 * abs(middle).max(axis=0)
        return float((noise[signal > 0] / signal[signal > 0]).max())

    sizes = usual.copy()
    for axis, first in enumerate(usual):
        least = _USABLE
        for size in (first * 10.0**rung for rung in _RUNGS):
            if size <= widest[axis] and (gap := disagreement(axis, size)) < least / 2:
                least, sizes[axis] = gap, size
            if least < _AGREED:
                break
    return sizes
