"""Mini-batch descent on a network, with momentum or Adam."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.threads import run_tasks
from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.models.neural._weight_kernels import update
from steepest.models.neural.network import Backpropagation, aligned_zeros

_FEWEST_WEIGHTS_FOR_THREADS = 300_000
_LONGEST_SPAN = 1 << 17


@dataclass
class Momentum(Stored):
    """What `partial_fit` carries from call to call. Each list has a matrix for each layer."""

    steps: int
    velocity: list[Array]
    squares: list[Array]  # Adam's alone


class Descent:
    """Epochs over the rows, by the parameters of the estimator `model`."""

    def __init__(
        self, model: Any, passes: Backpropagation, batch_size: int, earlier: Momentum | None
    ) -> None:
        self.model, self.passes, self.batch_size = model, passes, batch_size
        self.rate, self.steps = float(model.learning_rate_init), 0
        layout, dtype = passes.network.layout, passes.network.weights.dtype
        self.is_adam = model.solver == "adam"
        self._velocity = aligned_zeros(layout.size, dtype)
        self._squares = aligned_zeros(layout.size * self.is_adam, dtype)
        if earlier is not None and bool(earlier.squares) == self.is_adam:
            self.steps, views = earlier.steps, self._views()
            for view, kept in zip(views, earlier.velocity + earlier.squares, strict=True):
                view[:] = kept
        self._spans = [layout.spans]
        if layout.size >= _FEWEST_WEIGHTS_FOR_THREADS:
            self._spans = [
                np.array([[first, min(first + _LONGEST_SPAN, stop), penalised]], np.intp)
                for start, stop, penalised in layout.spans.tolist()
                for first in range(start, stop, _LONGEST_SPAN)
            ]

    def epoch(self, order: Array, seed: int) -> float:
        """One step for each mini-batch of these rows. Returns the mean of their costs."""
        alpha, dropout = float(self.model.alpha), float(self.model.dropout)
        total_weight, cost = self.passes.total_weight(order), 0.0
        for first in range(0, len(order), self.batch_size):
            rows = order[first : first + self.batch_size]
            cost += self.passes.run(rows, dropout, seed + (first << 8))
            # Dividing by the batch's own weight would undo the weights in a small batch
            cost += alpha / 2 * self._step(len(order) / len(rows) / total_weight, alpha)
        if not math.isfinite(cost):
            raise InputError(
                f"Training diverges with learning_rate_init={self.model.learning_rate_init:g}: the "
                "cost has overflowed. Lower the rate"
                + ("." if self.model.standardize else ", or leave standardize=True.")
            )
        return cost / total_weight

    def momentum(self) -> Momentum:
        kept, count = [view.copy() for view in self._views()], len(self.passes.network.layers)
        return Momentum(self.steps, kept[:count], kept[count:])

    def _views(self) -> list[Array]:
        layers = self.passes.network.layout.layers
        return layers(self._velocity) + (layers(self._squares) if self.is_adam else [])

    def _step(self, share: float, alpha: float) -> float:
        model, rate = self.model, self.rate
        self.steps += 1
        if self.is_adam:  # Both averages start from zero, and this corrects for it
            rate *= math.sqrt(1 - model.beta_2**self.steps) / (1 - model.beta_1**self.steps)
        arguments = (
            *(self.passes.network.weights, self.passes.gradients, self._velocity, self._squares),
            *(share, alpha, float(rate), float(model.beta_1 if self.is_adam else model.momentum)),
            *(float(model.beta_2), float(model.epsilon), bool(model.nesterovs_momentum)),
        )
        if len(self._spans) == 1:
            return update(self._spans[0], *arguments)
        norms = [0.0] * len(self._spans)

        def work(part: int) -> None:
            norms[part] = update(self._spans[part], *arguments)

        run_tasks(work, len(norms))
        return sum(norms)
