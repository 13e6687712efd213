"""Users' images: their checks, their units, and the distortions to train on."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse

from steepest.core.arrays import Array
from steepest.errors import InputError

_VALUES_AT_ONCE = 1 << 20
_FARTHEST = 1e6  # In standard deviations. Beyond it, squares in float32 could overflow
_SHAPES = "X must hold images, as (n, height, width) or (n, height, width, channels)"

_DISTORTED_SHARE = 0.85
_MOST_TURN, _MOST_STRETCH, _MOST_SHIFT = 0.3, 0.15, 0.1


def as_images(X: Any) -> Array:
    """(n, height, width, channels) of finite numbers. An array is not copied."""
    if scipy.sparse.issparse(X):
        raise InputError(f"{_SHAPES}, but it is a sparse matrix.")
    images = _stacked(X)
    if images.ndim not in (3, 4) or not images.size:
        hint = " Use X.reshape(-1, height, width) for flat rows, or X[None] for one image."
        raise InputError(f"{_SHAPES}, but its shape is {images.shape}." + hint * (images.ndim == 2))
    if images.dtype.kind not in "biuf":
        raise InputError(f"Pixels must be real numbers, but X holds {images.dtype}.")
    images = images if images.ndim == 4 else images[..., None]
    if images.dtype.kind == "f":
        for rows in _pieces(images, np.arange(len(images))):
            finite = np.isfinite(images[rows]).all(axis=(1, 2, 3))
            if not finite.all():
                row = rows[finite.argmin()]
                raise InputError(f"Image {row} (counting from 0) of X contains NaN or infinity.")
    return images


def _stacked(X: Any) -> Array:
    if getattr(X, "ndim", None) == 1 and X.dtype == object:  # Such as a column of arrays
        X = list(X)
    if isinstance(X, list | tuple) and X:
        try:
            X = [np.asarray(image) for image in X]
        except ValueError:
            raise InputError("The lines of an image must be of one size.") from None
        for row, image in enumerate(X):
            if image.shape != X[0].shape:
                raise InputError(
                    f"The images must be of one size, but image 0 has the shape {X[0].shape} and "
                    f"image {row} has {image.shape}."
                )
    return np.asarray(X)


def refuse_channels_first(images: Array) -> None:
    height, width, channels = images.shape[1:]
    if height in (1, 3) and min(width, channels) >= 8 and width <= 2 * channels:
        raise InputError(
            f"{_SHAPES}, but {images.shape} seems to have the channels first. "
            "Use numpy.moveaxis(X, 1, -1)."
        )


def pixel_units(images: Array, rows: Array) -> tuple[Array, Array]:
    """Each channel's mean and spread. A constant channel's spread is infinite: it is ignored."""

    def channels() -> Iterator[Array]:
        for piece in _pieces(images, rows):
            values = np.moveaxis(images[piece], -1, 0).astype(np.float64, order="C")
            yield values.reshape(len(values), -1)

    ends = np.array([(values.min(axis=1), values.max(axis=1)) for values in channels()])
    low, span = ends.min(axis=(0, 1)), np.ptp(ends, axis=(0, 1))
    # From 0 to 1, squares neither overflow nor cancel
    unit, count = np.where(span > 0, span, 1.0), len(rows) * math.prod(images.shape[1:3])
    shares = ((values - low[:, None]) / unit[:, None] for values in channels())
    mean, square = np.sum([(s.sum(axis=1), (s * s).sum(axis=1)) for s in shares], axis=0) / count
    return low + mean * span, np.where(span > 0, span * np.sqrt(square - mean**2), np.inf)


def standardised(images: Array, mean: Array, spread: Array) -> Array:
    # Whole lines of pixels at a time: NumPy is slow over an axis of three channels
    lines, width = images.reshape(-1, math.prod(images.shape[2:])), images.shape[2]
    with np.errstate(over="ignore"):
        values = (lines - np.tile(mean, width)) / np.tile(spread, width)
    return values.clip(-_FARTHEST, _FARTHEST).astype(np.float32).reshape(images.shape)


def distortions(count: int, random: np.random.Generator) -> Array:
    """Small turns, stretches and shifts, as 2 x 3 maps to each pixel's move.

    Some images stay as they are. Where exact position or angle decides the class, the right
    answer therefore remains the commonest one.
    """
    turn, tall, wide, down, across = random.uniform(-1, 1, (5, count))
    maps = np.array(
        [
            [_MOST_STRETCH * tall, _MOST_TURN * turn, _MOST_SHIFT * down],
            [-_MOST_TURN * turn, _MOST_STRETCH * wide, _MOST_SHIFT * across],
        ]
    )
    maps *= random.random(count) < _DISTORTED_SHARE
    return maps.transpose(2, 0, 1).astype(np.float32, order="C")


def _pieces(images: Array, rows: Array) -> list[Array]:
    step = max(1, _VALUES_AT_ONCE // images[0].size)
    return [rows[start : start + step] for start in range(0, len(rows), step)]
