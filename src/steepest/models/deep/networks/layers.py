"""The layers. Each is made with blanks, and works once a layout has filled them."""

import math
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp

from steepest.models.deep.networks.layout import Blank


class Dense(eqx.Module):
    kernel: Any
    bias: Any

    def __init__(self, inputs: int, outputs: int, gain: float = 1.0) -> None:
        self.kernel = Blank((inputs, outputs), gain / math.sqrt(inputs))
        self.bias = Blank((outputs,))

    def __call__(self, x: Any) -> Any:
        return x @ self.kernel + self.bias


class Convolution(eqx.Module):
    """3 x 3, over (images, height, width, channels)."""

    kernel: Any

    def __init__(self, inputs: int, outputs: int, gain: float = 1.0) -> None:
        self.kernel = Blank((3, 3, inputs, outputs), gain / math.sqrt(9 * inputs))

    def __call__(self, x: Any) -> Any:
        order = ("NHWC", "HWIO", "NHWC")
        return jax.lax.conv_general_dilated(x, self.kernel, (1, 1), "SAME", dimension_numbers=order)


class Normalise(eqx.Module):
    """Each image by its own mean and spread, so that no image depends on the rest of its batch."""

    gain: Any
    bias: Any

    def __init__(self, channels: int) -> None:
        self.gain, self.bias = Blank((channels,)), Blank((channels,))

    def __call__(self, x: Any) -> Any:
        # Without the centring, a few large steps can switch off every rectifier for good
        x = x - x.mean(axis=(1, 2, 3), keepdims=True)
        square = (x * x).mean(axis=(1, 2, 3), keepdims=True)
        return x * jax.lax.rsqrt(square + 0.1) * (1 + self.gain) + self.bias


class GRU(eqx.Module):
    """Gated recurrent units: several that run side by side, each on inputs of its own."""

    input_kernel: Any
    state_kernel: Any
    bias: Any

    def __init__(self, count: int, inputs: int, units: int) -> None:
        self.input_kernel = Blank((count, inputs, 3 * units), 1 / math.sqrt(inputs))
        self.state_kernel = Blank((count, units, 3 * units), 1 / math.sqrt(units))
        self.bias = Blank((count, 1, 3 * units))

    def __call__(self, state: Any, inputs: Any, present: Any = 1.0) -> Any:
        """The state after each of (steps, count, rows, inputs). Absent steps leave it as it is."""
        steps, count, rows, _ = inputs.shape
        driven = jnp.stack([inputs[:, k] @ self.input_kernel[k] for k in range(count)], axis=1)
        present = jnp.broadcast_to(present, (steps, count, rows, 1))

        def step(state: Any, given: Any) -> tuple[Any, Any]:
            new = jnp.split(given[0], 3, axis=-1)
            old = jnp.split(state @ self.state_kernel, 3, axis=-1)
            update, reset = (0.5 + 0.5 * jnp.tanh(new[k] + old[k]) for k in range(2))
            state = state + given[1] * update * (jnp.tanh(new[2] + reset * old[2]) - state)
            return state, state

        return jax.lax.scan(step, state, (driven + self.bias, present))[1]


def cross_entropy(scores: Any, answers: Any) -> Any:
    right = jax.nn.one_hot(answers, scores.shape[-1], dtype=scores.dtype)
    return -(jax.nn.log_softmax(scores) * right).sum(axis=-1)
