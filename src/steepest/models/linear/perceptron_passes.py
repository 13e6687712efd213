"""The passes of one `fit` or `partial_fit` of a perceptron."""

import math
from typing import Any

import numpy as np

from steepest.core.arrays import Array, read_only
from steepest.core.engine.block import Batch
from steepest.core.engine.memory import MemoryRows
from steepest.core.engine.shuffling import shuffle
from steepest.core.engine.threads import run_spans
from steepest.core.progress import unwatched
from steepest.core.solvers.result import Stop
from steepest.core.solvers.stopping import hold_out
from steepest.core.statistics.units import Units
from steepest.models.linear import _perceptron_kernels as kernels

_WAIT, _LONG_WAIT = 5, 200
_ROWS_TO_JUDGE_BY = 5000
_CELLS_BETWEEN_INTERRUPTS = 1 << 27
_FEWEST_CELLS_FOR_THREADS = 1 << 20
_MOST_CELLS_FOR_QUICK_PASSES = 1 << 17
_NONE = np.empty((0, 0))


class Learner:
    """Learns `theta` by the parameters of the estimator `model`, and in its units.

    `theta` has each output's weights with the intercept last. `learn_rows` explains the rest.
    """

    def __init__(self, model: Any, theta: Array) -> None:
        self._model, self.theta, self.visits = model, theta, model._visits.copy()
        self.lag = np.zeros_like(theta) if model.average else _NONE
        pull = model.eta0 * model.alpha * (model.penalty is not None)
        l1 = {"l1": 1.0, "elasticnet": model.l1_ratio}.get(model.penalty, 0.0)
        # Nothing is owed for the visits before this call
        shrunk = -np.sign(theta) * (pull * l1 * self.visits[:, None]) if l1 else _NONE
        decay = float(max(1 - pull * (1 - l1), 1e-12))
        self._settings = (bool(model.fit_intercept), decay, float(pull * l1))
        self._state = (theta, self.lag, shrunk, self.visits)
        self._tally = np.full((len(theta), 8), math.inf)
        self._tally[:, : kernels.JUDGED] = self._tally[:, kernels.WAITED] = 0

    @property
    def has_separated(self) -> bool:
        return not self._tally[:, kernels.FEWEST].any()

    def attributes(self) -> dict[str, Any]:
        theta = self.theta
        if len(self.lag):
            theta = theta - self.lag / np.maximum(self.visits, 1)[:, None]
        table = from_units(theta, self._model._units)
        return {"coef_": table[:, :-1].copy(), "intercept_": table[:, -1].copy()}

    def run(
        self, rows: MemoryRows, random: np.random.Generator, passes: int
    ) -> tuple[list[int], Stop]:
        """Make up to so many passes. Returns the mistakes of each, and why they ended."""
        model, whole = self._model, rows.gather()
        order, judges = self._split(rows, random, passes)
        step = float(model.eta0) * (np.ones(1) if whole.weight is None else whole.weight)
        stored = (*self._stored_rows(rows), np.array(whole.y), step)
        all_steps = model.eta0 * whole.total_weight()
        stopping = (float((model.tol or 0) * all_steps), *self._waits(len(order)))
        seed = random.bit_generator.random_raw() >> 2
        outputs, counts = np.arange(len(self.theta)), list[int]()
        # Where a pass takes less time than the Python around it, a kernel makes many at once
        is_small = rows.n_stored * len(outputs) <= _MOST_CELLS_FOR_QUICK_PASSES
        is_quick = is_small and not judges and model._on_step is unwatched
        while len(outputs) and len(counts) < passes:
            turn = seed + len(counts) if model.shuffle else -1
            if is_quick:
                found = np.empty(min(passes - len(counts), 1000), np.int64)
                work = (self._settings, self._state, self._tally, stopping, turn, found)
                made, left = kernels.learn_passes(stored, order, outputs, *work)
                counts += found[:made].tolist()
            else:
                if model.shuffle:
                    shuffle(order, turn)
                self._pass(stored, order, outputs, rows.n_stored / rows.n_rows)
                for figure, judge in judges.items():
                    self._tally[:, figure] = all_steps * _error_rates(judge, **self.attributes())
                mistakes, left = kernels.review(self._tally, outputs, *stopping)
                counts.append(mistakes)
            outputs = outputs[:left]
            if model._on_step(self.attributes) and left:
                return counts, Stop.CALLBACK
        return counts, Stop.MAX_ITER if len(outputs) else Stop.CONVERGED

    def _split(
        self, rows: MemoryRows, random: np.random.Generator, passes: int
    ) -> tuple[Array, dict[int, Batch]]:
        """The rows to learn from, and those whose error rate is to fill a column of the tally."""
        model = self._model
        if model.early_stopping:
            order, held = hold_out(rows.gather().y, model.validation_fraction, random)
            return order, {kernels.STEPS: rows.take(held).gather()}
        # The average goes on improving long after the mistakes have levelled off
        is_judged = model.average and passes > 1 and model.tol is not None
        judges = {kernels.JUDGED: rows.sample(_ROWS_TO_JUDGE_BY).gather()} if is_judged else {}
        return np.arange(rows.n_rows), judges

    def _waits(self, count: int) -> tuple[int, int, int]:
        """As `review` takes them, for passes over so many rows."""
        model = self._model
        wait = 0 if model.tol is None else int(model.n_iter_no_change or _WAIT)
        is_fixed = model.n_iter_no_change or model.early_stopping
        return wait, 2 + min(count // 20, 30), wait if is_fixed else _LONG_WAIT

    def _stored_rows(self, rows: MemoryRows) -> tuple[Array, Array | None, Array]:
        matrix, units = rows.matrix(), self._model._units
        if units is not None:
            values, columns, bounds = units.tile(matrix, 0, rows.n_rows, matrix.dtype)[0]
        elif rows.is_sparse:
            return rows.gather().X.stored_rows()
        else:
            values, columns = matrix.ravel(), None
        if columns is None:
            bounds = np.arange(0, len(values) + 1, rows.n_features)
        return read_only(values), columns, bounds

    def _pass(self, stored: Any, order: Array, outputs: Array, cells_a_row: float) -> None:
        cells = len(order) * cells_a_row * len(outputs)
        is_shared = len(outputs) > 1 and cells >= _FEWEST_CELLS_FOR_THREADS
        groups = max(2, len(outputs) // 8) if is_shared else 1
        height = math.ceil(len(order) * groups * _CELLS_BETWEEN_INTERRUPTS / (cells + 1))
        rest = (*self._settings, *self._state, self._tally)
        for first in range(0, len(order), height):

            def work(group: slice, part: Array = order[first : first + height]) -> None:
                kernels.learn_rows(*stored, part, outputs[group], *rest)

            run_spans(work, len(outputs), groups)


def to_units(table: Array, units: Units | None) -> Array:
    if units is None:
        return np.array(table, np.float64, order="C")
    coef = table[:, :-1]
    return np.column_stack((coef * units.scale, table[:, -1] + coef @ units.centre))


def from_units(theta: Array, units: Units | None) -> Array:
    if units is None:
        return theta
    coef = theta[:, :-1] / units.scale
    return np.column_stack((coef, theta[:, -1] - coef @ units.centre))


def _error_rates(batch: Batch, coef_: Array, intercept_: Array) -> Array:
    """The share of these rows that each output gets wrong."""
    says_yes = batch.X.matvec(coef_) + intercept_[:, None] > 0
    classes = np.arange(len(coef_)) + (len(coef_) == 1)
    wrong = says_yes != (batch.y == classes[:, None])
    return batch.weighted(wrong).sum(axis=1) / batch.total_weight()
