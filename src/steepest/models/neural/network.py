"""A network's weights in memory, and its loss and gradient over rows."""

import functools
import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.intrinsics import aligned
from steepest.core.engine.threads import run_tasks
from steepest.core.solvers.result import Evaluate
from steepest.core.statistics.units import Inputs
from steepest.models.neural import _kernels as kernels

ACTIVATIONS = {
    "identity": kernels.IDENTITY,
    "relu": kernels.RELU,
    "logistic": kernels.LOGISTIC,
    "sigmoid": kernels.LOGISTIC,
    "tanh": kernels.TANH,
}
OUTPUTS = {
    "identity": kernels.IDENTITY,
    "logistic": kernels.LOGISTIC,
    "softmax": kernels.SOFTMAX,
    "exp": kernels.EXP,
}

_CHUNK_ROWS = 204
_LINE = 16  # Numbers of a row that are padded together: a cache line of float32
# Rows times weights. Handing less than this to another thread costs more than it saves
_LEAST_WORK_FOR_A_PIECE = 4_000_000
_OPERATIONS_A_SECOND, _UPDATES_A_SECOND = 3e11, 2e9
_NOTHING, _NO_TABLE = np.empty(0), np.empty((0, 0))


@dataclass(frozen=True)
class Layout:
    """Where each layer lies in the flat arrays of weights and of working memory."""

    widths: tuple[int, ...]
    chunk: int
    table: Array
    size: int
    work_size: int

    @staticmethod
    @functools.lru_cache(maxsize=64)
    def of(widths: tuple[int, ...], chunk: int, sparse: bool) -> "Layout":
        table, size, work, below = [], 0, 0, (-1, 0)
        for number, width in enumerate(widths):
            lines = width // _LINE + 1  # Leaves room for the 1 that the next bias multiplies
            stride = _LINE * (lines + (lines % 8 == 0))  # A power of two crowds a few cache sets
            units = 0 if sparse and number == 0 else chunk * stride
            errors, transpose = units * (number > 0), width * below[1] * (number > 1)
            table.append((width, stride, size, work, work + units, work + units + errors))
            size += (below[0] + 1) * stride
            work += units + errors + transpose
            below = (width, stride)
        return Layout(widths, chunk, np.array(table, np.intp), size, work)

    def layers(self, flat: Array) -> list[Array]:
        """Views of each layer's weights: a row for each input, and then the bias."""
        padded = self.padded_layers(flat)
        return [layer[:, :width] for layer, width in zip(padded, self.widths[1:], strict=True)]

    def padded_layers(self, flat: Array) -> list[Array]:
        return [flat[start:stop].reshape(rows, -1) for start, stop, rows in self._extents]

    @functools.cached_property
    def _extents(self) -> list[tuple[int, int, int]]:
        starts = self.table[1:, kernels.WEIGHTS].tolist()
        heights = [width + 1 for width in self.widths]
        return list(zip(starts, [*starts[1:], self.size], heights, strict=False))

    @functools.cached_property
    def spans(self) -> Array:
        """The start and stop of each layer's weights and of its bias; and 1 for the weights."""
        spans = []
        for below, here in itertools.pairwise(self.table):
            bias = here[kernels.WEIGHTS] + below[kernels.WIDTH] * here[kernels.STRIDE]
            spans += [(here[kernels.WEIGHTS], bias, 1), (bias, bias + here[kernels.STRIDE], 0)]
        return np.array(spans, np.intp)


class Network:
    """Weights in standard units, and the functions of the hidden layers and of the last one."""

    def __init__(
        self, widths: tuple[int, ...], hidden: str, output: str, dtype: Any, rows: int, sparse: bool
    ) -> None:
        self.layout = Layout.of(widths, min(rows, _CHUNK_ROWS), sparse)
        self.functions = (self.layout.table, ACTIVATIONS[hidden], OUTPUTS[output])
        self.weights = aligned(self.layout.size, dtype)

    @property
    def layers(self) -> list[Array]:
        return self.layout.layers(self.weights)

    def randomise(self, random: np.random.Generator) -> None:
        """Glorot and Bengio's uniform start, with weight moved from the first layer to the last.

        The first layer's features are then learnt sooner. That was no gain with tanh. The more
        features there are, the further one step moves the first layer's sums, so with many an
        unbounded output would overshoot unless its weights start small.
        """
        (_, hidden, output), layers = self.functions, self.layers
        gain = 2 if hidden == kernels.LOGISTIC else 6
        bounds = [math.sqrt(gain / (sum(layer.shape) - 1)) for layer in layers]
        if len(layers) > 1 and hidden == kernels.LOGISTIC:  # Sums must spread to feel its curve
            bounds[0], bounds[-1] = 0.8 * math.sqrt(3 / len(layers[0])), 2.5 * bounds[-1]
        elif len(layers) > 1 and hidden != kernels.TANH:
            boost = 3.0
            if output in (kernels.IDENTITY, kernels.EXP):
                boost = min(max(150 / self.layout.widths[0], 0.5), boost)
            bounds[0], bounds[-1] = 0.3 * bounds[0], boost * bounds[-1]
        for layer, bound in zip(layers, bounds, strict=True):
            layer[:] = random.uniform(-bound, bound, layer.shape)

    def scores(self, inputs: Inputs, index: Array) -> Array:
        """The last layer's sums for these rows: a row of them for each output."""
        scores = np.empty((self.layout.widths[-1], len(index)))
        work = aligned(self.layout.work_size, self.weights.dtype, np.empty)  # Padding goes unread
        state = (self.weights, work, self.layout.chunk)
        kernels.propagate(
            *inputs, index, _NO_TABLE, _NOTHING, *self.functions, 0.0, 0, *state, scores,
            self.weights[:0],
        )  # fmt: skip
        return scores


class Backpropagation:
    """A network's total loss on some of its training rows, and the gradient of that.

    Up to `batch` rows at once are shared among pieces, each with its own row of `gradients`. The
    number of pieces depends on the shapes alone, so the thread count cannot change the result.
    """

    def __init__(
        self, network: Network, inputs: Inputs, targets: Array, weight: Array | None, batch: int
    ) -> None:
        self.network, self.inputs, self.targets, self.weight = network, inputs, targets, weight
        self._rows = (targets, _NOTHING if weight is None else weight, *network.functions)
        layout = network.layout
        cost = layout.size  # Of one row. A sparse one skips most of the first layer
        if inputs.columns is not None:
            cost -= layout.spans[0, 1] * (1 - inputs.bounds[-1] / len(targets) / layout.widths[0])
        # Six operations a weight for each row, and a pass through memory for each step
        self.seconds_a_row = (
            6 * cost / _OPERATIONS_A_SECOND + layout.size / batch / _UPDATES_A_SECOND
        )
        worth = min(int(batch * cost) // _LEAST_WORK_FOR_A_PIECE, batch // 32)
        if inputs.columns is not None and batch * cost < 16 * layout.size:
            worth = 1  # Adding up the pieces' gradients would take longer than finding them
        pieces = 1 if worth < 2 else 2 if worth < 32 or batch < 4096 else 8
        flat = aligned(pieces * layout.size, network.weights.dtype)
        self.gradients = flat.reshape(pieces, -1)
        self._pieces = [(aligned(layout.work_size, flat.dtype), row) for row in self.gradients]

    def run(self, index: Array, dropout: float = 0.0, seed: int = 0) -> float:
        """The total loss of these rows. Its gradient is then the sum of `gradients`."""
        pieces = len(self._pieces)
        if pieces == 1:
            return self._propagate(index, dropout, seed, *self._pieces[0])
        losses = [0.0] * pieces

        def work(piece: int) -> None:
            rows = index[piece * len(index) // pieces : (piece + 1) * len(index) // pieces]
            losses[piece] = self._propagate(
                rows, dropout, seed + (piece << 48), *self._pieces[piece]
            )
            if not len(rows):
                self.gradients[piece] = 0

        run_tasks(work, pieces)
        return sum(losses)

    def mean_loss(self, index: Array) -> float:
        workspace, gradient = self._pieces[0]
        return self._propagate(index, 0.0, 0, workspace, gradient[:0]) / self.total_weight(index)

    def total_weight(self, index: Array) -> float:
        return float(len(index) if self.weight is None else self.weight[index].sum())

    def cost_function(self, alpha: float) -> Evaluate:
        """From weights to `J = (total loss + alpha * sum(W ** 2) / 2) / m` and its gradient."""
        index = np.arange(len(self.targets))
        total, penalty = self.total_weight(index), np.zeros(self.network.layout.size)
        for start, stop, penalised in self.network.layout.spans:
            penalty[start:stop] = alpha * penalised

        def evaluate(point: Array) -> tuple[float, Array]:
            self.network.weights[:] = point
            loss, gradient = self.run(index), penalty * point
            cost = (loss + float(gradient @ point) / 2) / total
            for part in self.gradients:
                gradient += part
            gradient /= total
            return cost, gradient

        return evaluate

    def _propagate(
        self, index: Array, dropout: float, seed: int, workspace: Array, gradient: Array
    ) -> float:
        weights, chunk = self.network.weights, self.network.layout.chunk
        return kernels.propagate(
            *self.inputs, index, *self._rows, dropout, seed, weights, workspace, chunk, _NO_TABLE,
            gradient,
        )  # fmt: skip
