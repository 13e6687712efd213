"""Training a network: mini-batch descent with momentum or Adam, or L-BFGS on every row."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.intrinsics import aligned
from steepest.core.engine.memory import MemoryRows
from steepest.core.engine.threads import run_tasks
from steepest.core.solvers.lbfgs import lbfgs
from steepest.core.solvers.line_search import Trial
from steepest.core.solvers.result import Stop
from steepest.core.solvers.stopping import Patience, hold_out
from steepest.core.statistics.moments import reject_overflow
from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.models.neural._weight_kernels import update
from steepest.models.neural.network import Backpropagation

_FEWEST_WEIGHTS_FOR_THREADS = 300_000
_LONGEST_SPAN = 1 << 17
_LEAST_ADAPTIVE_RATE = 1e-6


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
        self._velocity = aligned(layout.size, dtype)
        self._squares = aligned(layout.size * self.is_adam, dtype)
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

    def run(self, random: np.random.Generator, epochs: int) -> Stop:
        """Make up to so many epochs, and add their costs to the model's `loss_curve_`."""
        model, passes = self.model, self.passes
        network, curve = passes.network, model.loss_curve_
        order, held = np.arange(len(passes.targets)), None
        if model.early_stopping:
            order, held = hold_out(passes.targets[:, 0], model.validation_fraction, random)
        schedule = "constant" if self.is_adam else model.learning_rate
        patience, stop, first = Patience(model.tol), Stop.MAX_ITER, len(curve)
        scores, best, best_weights = [], (math.inf, math.inf), network.weights
        seed = int(random.integers(2**46))
        for epoch in range(epochs):
            if schedule == "invscaling":
                self.rate = model.learning_rate_init / (model.t_ + 1) ** model.power_t
            if model.shuffle and len(order) > self.batch_size:
                random.shuffle(order)
            curve.append(self._epoch(order, seed + (epoch * len(order) << 8)))
            model.t_ += len(order)
            if held is None:
                patience.record(curve[-1])
            else:
                weight = None if passes.weight is None else passes.weight[held]
                found = network.scores(passes.inputs, held)
                scores.append(model._validation_score(found, passes.targets[held], weight))
                # Accuracy can stand still for long while the network learns; the loss shows that
                figures = (-scores[-1], passes.mean_loss(held))
                patience.record(*figures)
                if figures < best:
                    best, best_weights = figures, network.weights.copy()
            if model._on_step(lambda: model._scaling.from_standard(network.layers)):
                stop = Stop.CALLBACK
                break
            if patience.waited > model.n_iter_no_change:
                if schedule != "adaptive" or self.rate <= _LEAST_ADAPTIVE_RATE:
                    bounces = curve[-1] > 2 * min(curve[first:]) + 0.1
                    stop = Stop.STALLED if bounces else Stop.CONVERGED
                    break
                self.rate, patience.waited = self.rate / 5, 0
        if held is not None:
            network.weights[:] = best_weights
            model.validation_scores_, model.best_validation_score_ = scores, -best[0]
        return stop

    def momentum(self) -> Momentum:
        kept, count = [view.copy() for view in self._views()], len(self.passes.network.layers)
        return Momentum(self.steps, kept[:count], kept[count:])

    def _epoch(self, order: Array, seed: int) -> float:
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


def run_lbfgs(model: Any, passes: Backpropagation, rows: MemoryRows) -> Stop:
    cost, network, calls = passes.cost_function(model.alpha), passes.network, 0

    def evaluate(point: Array) -> tuple[float, Array]:
        nonlocal calls
        calls += 1
        return cost(point)

    def watch(point: Array) -> bool:
        layers = network.layout.layers
        stopped = model._on_step(lambda: model._scaling.from_standard(layers(point)))
        return stopped or calls >= model.max_fun

    point = network.weights.astype(np.float64)
    start = Trial(point, *evaluate(point))
    if not math.isfinite(start.cost + start.gradient @ start.gradient):
        reject_overflow(rows)
    result = lbfgs(evaluate, start, tol=model.tol, max_iter=model.max_iter, watch=watch)
    network.weights[:] = result.point
    model.loss_curve_ += result.costs
    spent = result.stop is Stop.CALLBACK and calls >= model.max_fun
    return Stop.MAX_ITER if spent else result.stop
