"""A Gaussian belief about the state, and the passes that carry it through a series."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from steepest.core.arrays import Array
from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.models.control import _kalman_kernels as kernels

_WORK_PER_CALL = 2 * 10**8  # So that Ctrl-C is heard
_MOST_CELLS_RESERVED = 2**27  # Pages that are never written take no memory
_NO_MEANS, _NO_INDEX, _NO_TABLE = np.empty((0, 0)), np.empty(0, np.intp), np.empty((0, 0, 0))


@dataclass(eq=False)
class StateEstimates(Stored):
    """A Gaussian for each step: `means`, `covariances` and standard `deviations`.

    `log_likelihood` is that of the observations. Steps that share a covariance share its memory
    until `covariances` is read.
    """

    means: Array
    distinct_covariances: Array
    covariance_index: Array
    log_likelihood: float

    @cached_property
    def covariances(self) -> Array:
        return self.distinct_covariances.take(self.covariance_index, axis=0)

    @cached_property
    def deviations(self) -> Array:
        variances = self.distinct_covariances.diagonal(0, 1, 2)
        return np.sqrt(variances).take(self.covariance_index, axis=0)

    def _check_state(self) -> None:
        steps, size = self.means.shape if self.means.ndim == 2 else (-1, -1)
        self._expect("covariance_index", (steps,), kind="i")
        count = self.covariance_index.max(initial=-1) + 1
        self._expect("distinct_covariances", (count, size, size))


class Stretch(NamedTuple):
    """The model over some steps, each part with an entry for every step or one for all.

    Row t of `observations` follows transition `t - lag`.
    """

    A: Array
    Q: Array
    C: Array
    R: Array
    drive: Array
    observations: Array
    lag: int


@dataclass(eq=False)
class StateBelief(Stored):
    """The state is `mean + factor.T @ z`, where z has independent parts with these variances."""

    mean: Array
    factor: Array
    variances: Array

    @classmethod
    def of(cls, mean: Array, covariance: Array) -> "StateBelief":
        belief = cls(mean.copy(), np.empty(covariance.shape), np.empty(len(mean)))
        kernels.factorise(covariance, np.ones(len(mean), bool), belief.factor, belief.variances)
        return belief

    def copy(self) -> "StateBelief":
        return StateBelief(self.mean.copy(), self.factor.copy(), self.variances.copy())

    @property
    def covariance(self) -> Array:
        root = self.factor * np.sqrt(self.variances)[:, None]
        return root.T @ root

    def step(self, stretch: Stretch) -> None:
        """Move on by one row."""
        kernels.forward(
            *stretch, self.mean, self.factor, self.variances, self.mean, 0, 0, 1,
            _NO_MEANS, _NO_INDEX, _NO_TABLE, 0, 1,
        )  # fmt: skip

    def filter(
        self, stretch: Stretch, ceilings: Array | None, *, keep: bool = True
    ) -> StateEstimates:
        """Move on through every row. Readings that only settle a vague prior pass `ceilings`."""
        steps, size, width = len(stretch.observations), len(self.variances), len(self.mean)
        means, index, table = _NO_MEANS, _NO_INDEX, _NO_TABLE
        if keep:
            means, index = np.empty((steps, width)), np.empty(steps, np.intp)
            table = np.empty((0, size, size if width == size else 3 * size))
        vague, ceilings = (0, self.mean) if ceilings is None else (size, ceilings)
        rows, fresh = _per_call(size, stretch.observations.shape[1])
        t, count, log_likelihood = 0, 0, 0.0
        while t < steps:
            table = _with_room(table, count, steps) if keep else table
            room = min(count + fresh, len(table) if keep else steps)
            t, count, vague, part = kernels.forward(
                *stretch, self.mean, self.factor, self.variances, ceilings, vague,
                t, min(steps, t + rows), means, index, table, count, room,
            )  # fmt: skip
            log_likelihood += part
            self._require_finite(t)
        return StateEstimates(means, table[:count], index, log_likelihood)

    def smooth(self, stretch: Stretch, ceilings: Array | None) -> StateEstimates:
        size = len(self.mean)
        wide = StateBelief(
            np.append(self.mean, np.zeros(size)),
            np.hstack((self.factor, np.zeros((size, size)))),
            self.variances.copy(),
        )
        filtered = wide.filter(stretch, ceilings)
        index = filtered.covariance_index
        means, table = np.empty((len(index), size)), np.empty((0, size, size))
        z, spread = np.zeros(size), np.diag(wide.variances)
        rows, fresh = _per_call(size, 0)
        t, count = len(index) - 1, 0
        while t >= 0:
            table = _with_room(table, count, len(index))
            t, count = kernels.backward(
                filtered.means, filtered.distinct_covariances, z, spread, t, max(-1, t - rows),
                means, index, table, count, min(count + fresh, len(table)),
            )  # fmt: skip
        return StateEstimates(means, table[:count], index, filtered.log_likelihood)

    def _require_finite(self, step: int) -> None:
        finite = np.isfinite(self.variances) & np.isfinite(self.mean[: len(self.variances)])
        if not finite.all():
            raise InputError(
                f"The estimate overflowed within {step} steps: A makes a state grow that the "
                "observations do not hold in check. `steady_state` names a state that C misses."
            )

    def _check_state(self) -> None:
        size = np.size(self.mean)
        self._expect("mean", (size,))
        self._expect("variances", (size,))
        self._expect("factor", (size, size))


def _per_call(states: int, sensors: int) -> tuple[int, int]:
    """How many rows, and how many new covariances, one call of a kernel may take."""
    rows = 1 + _WORK_PER_CALL // (states + sensors + 4) ** 2
    return rows, 4 + rows // (states + sensors)


def _with_room(table: Array, count: int, most: int) -> Array:
    if count < len(table):
        return table
    reserved = _MOST_CELLS_RESERVED // (table.shape[1] * table.shape[2])
    larger = np.empty((min(most, max(2 * count + 1, reserved)), *table.shape[1:]))
    larger[:count] = table
    return larger
