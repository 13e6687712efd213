"""Alternating least squares: fit the items with the users held still, then the users, and again."""

from typing import Protocol

import numpy as np

from steepest.core.arrays import Array
from steepest.core.progress import OnStep
from steepest.core.solvers.result import Stop
from steepest.models.recommend._kernels import solve_rows
from steepest.models.recommend.links import Links, Span
from steepest.models.recommend.vectors import scores_of_pairs, zero_vectors

_WATCHED_PAIRS = 4000
NONE = zero_vectors(0, 1)


class Problem(Protocol):
    warm_up: int  # The sweeps that it would like to take to reach its final cost

    @property
    def vectors(self) -> tuple[Array, Array]:
        """The users' and the items'."""

    def sweep(self, warmth: float) -> None:
        """`warmth` rises from 0 to 1 over the warm-up."""


def alternate(
    problem: Problem, links: Links, max_iter: int, tol: float, on_step: OnStep
) -> tuple[int, Stop]:
    """Sweep until the scores of the known pairs move by less than `tol` (root mean square)."""
    count = len(links.partners)
    watched = np.linspace(0, count - 1, min(count, _WATCHED_PAIRS)).astype(np.intp)
    users = np.searchsorted(links.starts, watched, side="right") - 1
    items = links.partners[watched].astype(np.intp)
    before = np.full(len(watched), np.inf)
    warm_up = min(problem.warm_up, max_iter * 3 // 5)
    for sweep in range(1, max_iter + 1):
        problem.sweep(1.0 if sweep > warm_up else (sweep - 1) / warm_up)
        scores = scores_of_pairs(*problem.vectors, users, items)
        if on_step(None):
            return sweep, Stop.CALLBACK
        if sweep > warm_up and np.mean((scores - before) ** 2) < tol**2:
            return sweep, Stop.CONVERGED
        before = scores
    return max_iter, Stop.MAX_ITER


def solve(
    links: Links,
    span: Span,
    fixed: Array,
    vectors: Array,
    penalty: Array,
    free: Array,
    steps: int,
    *,
    clicks: bool = False,
    expected: Array = NONE,
    fixed_doubt: Array = NONE,
    doubt: Array = NONE,
) -> float:
    """Improve these rows' vectors in place, and return their cost. See `solve_rows`."""
    arrays = (links.starts, links.partners, links.values)
    prior, work = (expected, penalty, free), zero_vectors(5, vectors.shape[1])
    return solve_rows(span, arrays, clicks, fixed, fixed_doubt, vectors, doubt, prior, steps, work)
