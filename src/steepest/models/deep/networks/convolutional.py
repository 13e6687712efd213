"""The convolutional network, and the distortions that it trains on."""

import math
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from steepest.models.deep.networks.layers import Convolution, Dense, Normalise, cross_entropy
from steepest.models.deep.networks.layout import Layout, compiled

_LONGEST_FINAL_SIDE = 5
_MOST_WIDENING = 4


class Stage(eqx.Module):
    """Convolve, keep the largest value of each window, normalise and rectify."""

    convolve: Convolution
    normalise: Normalise
    window: tuple[int, ...] = eqx.field(static=True)

    def __init__(self, inputs: int, outputs: int, window: tuple[int, ...] = (1, 1)) -> None:
        self.convolve, self.normalise = Convolution(inputs, outputs), Normalise(outputs)
        self.window = window

    def __call__(self, x: Any) -> Any:
        x = self.convolve(x)
        if self.window != (1, 1):  # Four times faster to differentiate than `reduce_window`
            x = _windows(x, self.window, -np.inf).max(axis=(2, 4))
        return jax.nn.relu(self.normalise(x))


class Residual(eqx.Module):
    first: Stage
    second: Convolution

    def __init__(self, channels: int) -> None:
        self.first, self.second = Stage(channels, channels), Convolution(channels, channels, 0.3)

    def __call__(self, x: Any) -> Any:
        return x + self.second(self.first(x))


class ConvNet(eqx.Module):
    """Stages that halve the image until it is small, then residual blocks and a linear layer."""

    stages: list[Stage]
    blocks: list[Residual]
    by_place: Dense
    anywhere: Dense
    stride: tuple[int, ...] = eqx.field(static=True)

    def __init__(self, shape: tuple[int, ...], classes: int, width: int, depth: int) -> None:
        self.stride = tuple(1 if side <= 12 else 2 if side <= 64 else 4 for side in shape[:2])
        sides = _shrunk(shape[:2], self.stride)
        stages, channels = [Stage(math.prod(self.stride) * shape[2], width)], width
        while len(stages) == 1 or max(sides) > _LONGEST_FINAL_SIDE:
            window = tuple(1 + (side > _LONGEST_FINAL_SIDE) for side in sides)
            wider = min(2 * channels, _MOST_WIDENING * width)
            stages.append(Stage(channels, wider, window))
            sides, channels = _shrunk(sides, window), wider
        self.stages, self.blocks = stages, [Residual(channels) for _ in range(depth)]
        self.by_place = Dense(math.prod(sides) * channels, classes, 0.1)
        self.anywhere = Dense(channels, classes, 0.1)

    def __call__(self, images: Any) -> Any:
        # A strided convolution: neighbouring pixels become channels, and none is dropped
        x = _windows(images, self.stride, 0.0).swapaxes(2, 3)
        x = x.reshape(*x.shape[:3], -1)
        for stage in self.stages:
            x = stage(x)
        for block in self.blocks:
            x = block(x)
        places = x.shape[1] * x.shape[2]
        # What is seen anywhere is learned first; where it is seen, if the classes need that
        return self.anywhere(x.max(axis=(1, 2))) + self.by_place(
            x.reshape(len(x), -1) / places**0.5
        )

    def losses(self, images: Any, classes: Any, maps: Any) -> Any:
        return cross_entropy(self(images if maps is None else distort(images, maps)), classes)


@compiled
def class_scores(layout: Layout, weights: Any, images: Any) -> Any:
    return layout.network(weights)(images)


def distort(images: Any, maps: Any) -> Any:
    """Move each pixel by its image's 2 x 3 affine map, in units of the image's sides."""
    count, height, width, channels = images.shape
    down, across = np.indices((height, width), np.float32).reshape(2, -1)
    centred = [(down + 0.5) / height - 0.5, (across + 0.5) / width - 0.5]

    def neighbours(axis: int, place: Any, side: int) -> list[tuple[Any, Any]]:
        by = maps[:, axis, :, None]
        moved = place + side * (by[:, 0] * centred[0] + by[:, 1] * centred[1] + by[:, 2])
        moved = moved.clip(0, side - 1)
        before = moved.astype(np.int32)
        share = moved - jnp.floor(moved)
        return [(before, 1 - share), (jnp.minimum(before + 1, side - 1), share)]

    pixels = images.reshape(-1, channels)
    first = np.arange(count, dtype=np.int32)[:, None] * (height * width)
    blend: Any = sum(
        pixels.at[first + row * width + column].get(
            mode="promise_in_bounds", wrap_negative_indices=False
        )
        * (of_row * of_column)[..., None]
        for row, of_row in neighbours(0, down, height)
        for column, of_column in neighbours(1, across, width)
    )
    return blend.reshape(images.shape)


def _shrunk(sides: tuple[int, ...], window: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(-(-side // step) for side, step in zip(sides, window, strict=True))


def _windows(x: Any, window: tuple[int, ...], fill: float) -> Any:
    """As (images, rows of windows, rows in one, columns of windows, columns in one, channels)."""
    rows, columns = _shrunk(x.shape[1:3], window)
    spare = rows * window[0] - x.shape[1], columns * window[1] - x.shape[2]
    if any(spare):
        x = jnp.pad(x, ((0, 0), (0, spare[0]), (0, spare[1]), (0, 0)), constant_values=fill)
    return x.reshape(len(x), rows, window[0], columns, window[1], -1)
