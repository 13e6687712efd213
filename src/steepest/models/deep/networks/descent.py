"""Steps of AdamW, with a running average of the weights."""

from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from steepest.models.deep.networks.layout import Layout, compiled

_ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99))
_WARMING_STEPS = 20
_AVERAGED_PARTS = 12  # The average is mostly of the last twelfth of the steps so far


class Descent:
    def __init__(self, layout: Layout, random: np.random.Generator, decay: float) -> None:
        self._layout, self._decay, self._steps = layout, decay, 0
        weights = layout.draw(random)
        moments = jax.tree.map(
            lambda array: np.zeros(array.shape, array.dtype), jax.eval_shape(_ADAM.init, weights)
        )
        self._state = jax.device_put((weights, weights, moments))

    @property
    def average(self) -> Any:
        """Steadier than the last weights, and as good as those after a fall in the rate."""
        return self._state[1]

    def prepare(self, batch: tuple[Any, ...]) -> None:
        """Compile the step for batches like this one."""
        _step(self._layout, self._state, batch, np.zeros(3, np.float32))

    def run(self, batches: Iterable[tuple[Any, ...]], rate: float) -> float:
        """Take a step on each batch, and return the mean loss."""
        losses: list[Any] = []
        for batch in batches:
            self._steps += 1
            now = rate * min(1.0, self._steps / _WARMING_STEPS)
            pull = _AVERAGED_PARTS / (self._steps + _AVERAGED_PARTS)
            rates = np.array([now, min(1.0, now * self._decay), pull], np.float32)
            self._state, loss = _step(self._layout, self._state, batch, rates)
            # The next batch is made while this one runs, but no more wait in memory
            losses[-1:] = [*map(float, losses[-1:]), loss]
        return sum(map(float, losses)) / len(losses)


@compiled
def _step(layout: Layout, state: Any, batch: tuple[Any, ...], rates: Any) -> tuple[Any, Any]:
    """One vector for all the weights compiles to one update, not to one for each array."""
    (weights, average, moments), (rate, shrink, pull) = state, rates
    cost = jax.value_and_grad(lambda network: network.losses(*batch).mean())
    loss, gradient = cost(layout.network(weights))
    gradient = jnp.concatenate([array.ravel() for array in jax.tree.leaves(gradient)])
    direction, moments = _ADAM.update(gradient, moments)
    weights = (1 - shrink) * weights - rate * direction
    return (weights, average + pull * (weights - average), moments), loss
