"""Fits the machines of one `SVC` or `SVR`, each to some of the same rows."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.memory import MemoryRows
from steepest.core.progress import OnStep
from steepest.core.solvers.result import Stop
from steepest.models.svm.dual import Dual, Limits, Solution, Watch, solve_each, worst_stop
from steepest.models.svm.gram import Space
from steepest.models.svm.hyperplane import Hyperplanes
from steepest.models.svm.smo import solve_dual

# The rows of one machine, and its problem
Problem = tuple[Array, Dual]

# A duality gap, relative to the cost, this much smaller than tol leaves breaches of about tol
_GAP_FOR_BREACH = 1e-3
_FEW_ROWS = 500


@dataclass
class Trainer:
    """`kept` has each row's position in the user's X. A linear kernel needs no `space`."""

    X: Any
    kept: Array
    space: Space | None
    limits: Limits
    on_step: OnStep
    stop: Stop = Stop.CONVERGED

    def solve_all(self, problem: Callable[[int], Problem], count: int) -> list[Solution]:
        cache_bytes = self.limits.cache_bytes / min(count, os.cpu_count() or 1)

        def solve(number: int, watch: Watch) -> Solution:
            index, dual = problem(number)
            limits = self.limits._replace(watch=watch, cache_bytes=cache_bytes)
            if self.space is not None:
                return solve_dual(self.space, index, dual, limits)
            planes = Hyperplanes(
                MemoryRows(self.X if len(index) == self.X.shape[0] else self.X[index])
            )
            return planes.solve(dual, limits._replace(tol=limits.tol * _GAP_FOR_BREACH))

        on_step = (lambda _: True) if self.stop is Stop.CALLBACK else self.on_step
        solutions = solve_each(solve, count, on_step, are_small=self.X.shape[0] < _FEW_ROWS)
        if self.stop is Stop.CONVERGED:
            self.stop = worst_stop(solutions)
        return solutions

    def decide(self, solution: Solution, seen: Array, rows: Array) -> Array:
        """The decision values on `rows` of a machine that was fitted to rows `seen`."""
        if self.space is None:
            return self.X[rows] @ solution.coef + solution.intercept
        points, support = self.space.prepared(np.float64)[0], np.flatnonzero(solution.beta)
        columns = self.space.kernel.columns(points, seen[support])
        return columns.sums(points, rows, solution.beta[support]) + solution.intercept
