"""Modes that do not die out by themselves, and that the actions or sensors cannot get at."""

from typing import NamedTuple

import numpy as np

from steepest.core.arrays import Array
from steepest.models.control.matrices import involved

_LASTING = 1 - 1e-10
_OUT_OF_REACH = 1e-11
_CLUSTER = 1e-3  # Rounding splits a repeated eigenvalue this far, but keeps the mean


class Mode(NamedTuple):
    """`reach` is the distance to a system in which the mode cannot be moved, free of units."""

    reach: float
    eigenvalue: complex
    direction: Array

    @property
    def is_stuck(self) -> bool:
        return self.reach < _OUT_OF_REACH

    def words(self, shrunk_by: float = 1.0) -> str:
        value = complex(self.eigenvalue) / shrunk_by
        shown = f"{value.real:.6g}" if abs(value.imag) < 1e-7 else f"{value:.6g}"
        return f"{involved(self.direction, 'state')} does not die out (eigenvalue {shown})"


def hardest_mode(A: Array, B: Array) -> Mode:
    """The lasting mode that B moves least, by Hautus' test: the rank of [A - eigenvalue, B]."""
    scale = _influence(A, B)
    reached = scale > 0
    direction = np.zeros(len(A), complex)
    if not reached.all():
        values, lefts = np.linalg.eig(A[~reached][:, ~reached].T)
        if abs(values[worst := abs(values).argmax()]) >= _LASTING:
            direction[~reached] = lefts[:, worst]
            return Mode(0.0, values[worst], direction)
    hardest = Mode(np.inf, 0, direction)
    if not reached.any():
        return hardest
    scale = scale[reached]
    A, B = A[reached][:, reached] * scale / scale[:, None], B[reached] / scale[:, None]
    B = B[:, B.any(axis=0)]
    B = B / abs(B).max(axis=0)
    for value in _suspects(A, B):
        lefts, strengths, _ = np.linalg.svd(np.hstack((A - value * np.eye(len(A)), B)), False)
        if (reach := strengths[-1] / max(1, abs(value))) < hardest.reach:
            direction[reached] = lefts[:, -1]
            hardest = Mode(reach, value, direction.copy())
    return hardest


def _influence(A: Array, B: Array) -> Array:
    """How far the inputs could move each state if nothing cancelled: a natural unit for it."""
    links = abs(A) / max(1, abs(np.linalg.eigvals(abs(A))).max())
    total = wave = abs(B).sum(axis=1)
    for _ in range(len(A)):
        wave = links @ wave
        total = total + wave
    return total


def _suspects(A: Array, B: Array) -> list[complex]:
    """The eigenvalues worth a full test: repeated ones, and those with the least direct input."""
    values, lefts = np.linalg.eig(A.T)
    near = abs(values - values[:, None]) < _CLUSTER
    repeated = near.sum(axis=1) > 1
    direct = np.where(abs(values) >= _LASTING, abs(lefts.T @ B).max(axis=1), np.inf)
    means = near[repeated] @ values / near[repeated].sum(axis=1)
    chosen = np.concatenate(([1.0], means, values[repeated], values[direct.argsort()[:4]]))
    return list(np.unique(chosen[abs(chosen) >= _LASTING].round(14)))
