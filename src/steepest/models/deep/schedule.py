"""How fast a fit learns in each epoch, when it ends, and which weights it keeps."""

import math
from typing import NamedTuple

import numpy as np

from steepest.core.arrays import Array

_LEAST_GAIN = 0.01  # As a share of the loss
_CLEARLY = 2.0  # Standard errors


class Schedule:
    """The full rate until the watched loss settles, then a straight fall to zero.

    The loss of a few hundred rows stops showing progress long before the progress stops, and
    one lucky epoch can hide the next several. So it only decides when the fall begins.
    """

    def __init__(self, max_iter: int, tol: float, patience: int) -> None:
        self._tol, self._patience = tol, patience
        self._waited, self._to_beat = 0, math.inf
        self._falling = 0 if tol else max_iter // 3  # So many of the last epochs
        self.last, self.settled = max_iter, False

    def shares(self, epoch: int, steps: int) -> Array:
        """Of the full rate, at each step of an epoch. The first epoch is 1."""
        left = self.last - epoch + 1 - np.arange(steps) / steps
        return np.minimum(1, left / self._falling) if self._falling else np.ones(steps)

    def watch(self, epoch: int, loss: float) -> None:
        if self.settled or not self._tol:
            return
        if loss < self._to_beat:
            self._waited, self._to_beat = 0, loss - max(self._tol, _LEAST_GAIN * loss)
        else:
            self._waited += 1
        if loss < self._tol or self._waited >= self._patience:
            self._falling = min(max(2 * self._waited, math.ceil(epoch / 4)), self.last - epoch)
            self.last, self.settled = epoch + self._falling, True


class Checkpoint(NamedTuple):
    epoch: int
    weights: Array
    losses: Array  # Of each held-out row


def to_keep(last: Checkpoint, best: Checkpoint, weight: Array) -> Checkpoint:
    """The last weights, unless the held-out rows show that they are worse than the best.

    The lowest of many noisy losses is low partly by luck, and an early epoch has learned less.
    """
    share, excess = weight / weight.sum(), last.losses - best.losses
    mean = share @ excess
    return best if mean > _CLEARLY * np.linalg.norm(share * (excess - mean)) else last
