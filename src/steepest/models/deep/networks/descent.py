"""Steps of AdamW, with a running average of the weights."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from steepest.core.engine.threads import run_tasks
from steepest.models.deep.networks.layout import Layout, compiled

_ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99))
_WARMING_STEPS = 20
_AVERAGED_PARTS = 12  # The average is mostly of the last twelfth of the steps so far
_STEPS_APART = 8

Batch = tuple[Any, ...]


class Descent:
    """On a CPU, two threads each descend on half of every batch, and average every few steps.

    XLA leaves layers this small to one core, and meeting at every step would cost the gain.
    """

    def __init__(self, layout: Layout, random: np.random.Generator, decay: float) -> None:
        self._layout, self._decay, self._steps = layout, decay, 0
        self._parts = 2 if jax.default_backend() == "cpu" else 1
        weights = layout.draw(random)
        moments = jax.tree.map(
            lambda array: np.zeros(array.shape, array.dtype), jax.eval_shape(_ADAM.init, weights)
        )
        self._state = jax.device_put((weights, weights, moments))

    @property
    def average(self) -> Any:
        """Steadier than the last weights."""
        return self._state[1]

    def prepare(self, batch: Batch) -> None:
        """Compile the step for batches like this one."""
        _step(self._layout, self._state, self._part(batch, 0), np.zeros(3, np.float32))

    def run(self, steps: Iterator[tuple[Batch, float]]) -> float:
        """Take a step on each batch at its rate, and return the mean loss."""
        losses: list[float] = []
        while some := list(itertools.islice(steps, _STEPS_APART)):
            losses += self._run_apart(some)
        return math.fsum(losses) / len(losses)

    def _run_apart(self, steps: list[tuple[Batch, float]]) -> list[float]:
        states = [self._state] * self._parts
        losses = np.zeros((self._parts, len(steps)))

        def descend(part: int) -> None:
            for number, (batch, rate) in enumerate(steps):
                step = self._steps + number + 1
                now = rate * min(1.0, step / _WARMING_STEPS)
                pull = _AVERAGED_PARTS / (step + _AVERAGED_PARTS)
                rates = np.array([now, min(1.0, now * self._decay), pull], np.float32)
                states[part], loss = _step(
                    self._layout, states[part], self._part(batch, part), rates
                )
                losses[part, number] = float(loss)

        run_tasks(descend, self._parts)
        self._state = jax.block_until_ready(_midpoint(states[0], states[-1]))
        self._steps += len(steps)
        return losses.mean(axis=0).tolist()

    def _part(self, batch: Batch, part: int) -> Batch:
        """The halves of an odd batch share a row, so that they have one shape."""
        size = -(-len(batch[0]) // self._parts)
        rows = slice(-size, None) if part else slice(size)
        return tuple(None if array is None else array[rows] for array in batch)


@jax.jit
def _midpoint(first: Any, second: Any) -> Any:
    return jax.tree.map(lambda a, b: (a + b) / 2 if a.ndim else a, first, second)


@compiled
def _step(layout: Layout, state: Any, batch: Batch, rates: Any) -> tuple[Any, Any]:
    """One vector for all the weights compiles to one update, not to one for each array."""
    (weights, average, moments), (rate, shrink, pull) = state, rates
    cost = jax.value_and_grad(lambda network: network.losses(*batch).mean())
    loss, gradient = cost(layout.network(weights))
    gradient = jnp.concatenate([array.ravel() for array in jax.tree.leaves(gradient)])
    direction, moments = _ADAM.update(gradient, moments)
    weights = (1 - shrink) * weights - rate * direction
    return (weights, average + pull * (weights - average), moments), loss
