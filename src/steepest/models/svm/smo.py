"""Sequential minimal optimisation over working sets.

Each round takes a few hundred of the variables that break the KKT conditions most, optimises them
in pairs on their own small kernel matrix, and then updates every residual at once.
"""

import math

import numpy as np

from steepest.core.arrays import Array
from steepest.core.solvers.result import Stop
from steepest.models.svm import _kernels
from steepest.models.svm.design import Design
from steepest.models.svm.dual import Dual, Limits, Solution
from steepest.models.svm.gram import Gram, Space
from steepest.models.svm.interior import interior_point

# Up to this many rows, the whole matrix is held and the optimum is found to rounding error
MOST_ROWS_SOLVED_EXACTLY = 1000
_EXACT = 1e-10
_WORKING_SET = 384
_STEPS_BETWEEN_REPORTS = 100_000
_ROUNDS_BETWEEN_SHRINKS = 4


def solve_dual(space: Space, index: Array, dual: Dual, limits: Limits) -> Solution:
    """Solve the problem on rows `index` of the space."""
    return _Descent(space, index, dual, limits).run()


class _Descent:
    def __init__(self, space: Space, index: Array, dual: Dual, limits: Limits) -> None:
        count = len(index)
        self.exact = space.X.shape[0] <= MOST_ROWS_SOLVED_EXACTLY
        self.gram = Gram(space, index, limits.cache_bytes, single=not self.exact)
        self.dual, self.limits, self.everyone = dual, limits, np.arange(count)
        self.beta, self.residual = np.zeros(count), dual.target.copy()
        self.unit = math.sqrt(dual.target @ dual.target / count)  # 1 for a classifier
        self.steps, self.stop = 0, Stop.CONVERGED
        self.most_steps = limits.max_iter or max(30_000_000, 3000 * count)
        self.next_leap, self.has_leapt = max(50 * count, 50_000), False
        self.whole = self.gram.block(self.everyone) if self.exact or count <= _WORKING_SET else None

    def run(self) -> Solution:
        tol = max(self.limits.tol * min(self.unit, 1), min(self.limits.tol, 1e-9) * self.unit)
        while True:
            up, down = self.dual.slopes(self.beta, self.residual)
            top, bottom = up.max(), down.min()
            gap, noise = top - bottom, self.gram.noise(self.beta)
            if self.gram.single and 4 * noise > max(gap, tol):
                self._use_double()
            elif gap <= tol:
                self.stop = Stop.CONVERGED if noise <= tol else Stop.STALLED
                break
            elif self.stop is not Stop.CONVERGED:
                break
            elif self.steps >= self.most_steps:
                self.stop = Stop.MAX_ITER if self.limits.max_iter else Stop.STALLED
            elif not gap > noise:
                self.stop = Stop.STALLED
            elif self.steps >= self.next_leap:
                self._leap()
            elif self.whole is not None:
                self._solve_whole(max(tol, 4 * noise) if self.gram.single else tol)
            else:
                self._descend(self.everyone, max(tol, gap / 30))
        quadratic = float(self.beta @ (self.dual.target - self.residual))
        return Solution(self.beta, float(top + bottom) / 2, self.steps, self.stop, None, quadratic)

    def _pairs(
        self, block: Array, dual: Dual, beta: Array, residual: Array, goal: float, most: int
    ) -> None:
        most = min(most, self.most_steps - self.steps)
        steps = _kernels.optimise_pairs(block, residual, beta, *dual[1:], float(goal), most)
        self.steps += steps
        if self.limits.watch():
            self.stop = Stop.CALLBACK
        elif steps == 0:
            self.stop = Stop.STALLED

    def _solve_whole(self, goal: float) -> None:
        assert self.whole is not None
        most = min(_STEPS_BETWEEN_REPORTS, self.next_leap - self.steps)
        goal = min(goal, _EXACT * self.unit) if self.exact else goal
        self._pairs(self.whole, self.dual, self.beta, self.residual, goal, most)

    def _descend(self, active: Array, goal: float) -> None:
        """Close the gap among the `active` variables to `goal`, updating only their residuals."""
        dual, beta, residual = self.dual.take(active), self.beta[active], self.residual[active]
        kept, rounds = active[:0], 0
        while self.stop is Stop.CONVERGED and self.steps < min(self.most_steps, self.next_leap):
            up, down = dual.slopes(beta, residual)
            top, bottom = up.max(), down.min()
            if not top - bottom > goal:
                break
            rounds += 1
            if self.limits.shrinking and rounds % _ROUNDS_BETWEEN_SHRINKS == 0:
                # A variable that no other can pair with will probably stay at its bound
                useful = (up >= bottom) | (down <= top)
                if len(active) > 2 * _WORKING_SET and np.count_nonzero(useful) < 0.7 * len(active):
                    self.beta[active], self.residual[active] = beta, residual
                    self._descend(active[useful], goal)
                    self.residual[active[~useful]] -= self.gram.times(
                        active[~useful], active, self.beta[active] - beta
                    )
                    beta, residual, kept = self.beta[active], self.residual[active], kept[:0]
                    continue
            chosen = _working_set(up, down, kept)
            part, before = dual.take(chosen), beta[chosen]
            after, block = before.copy(), self.gram.block(active[chosen])
            aim = max((top - bottom) / 10, goal / 2)
            self._pairs(block, part, after, residual[chosen], aim, 20 * len(chosen))
            beta[chosen] = after
            residual -= self.gram.times(active, active[chosen], after - before)
            free = (after != 0) & (after > part.low) & (after < part.high)
            kept = chosen[free][: _WORKING_SET // 2]
        self.beta[active], self.residual[active] = beta, residual

    def _use_double(self) -> None:
        self.gram = self.gram.in_double()
        self.residual = self._residual_at(self.beta)
        if self.whole is not None:
            self.whole = self.gram.block(self.everyone)

    def _residual_at(self, beta: Array) -> Array:
        return self.dual.target - self.gram.times(self.everyone, self.everyone, beta)

    def _leap(self) -> None:
        """Pairs crawl where the matrix is nearly singular. But then a few features explain it, and
        Newton's method on those lands near the optimum. It may cost about as much as the crawl."""
        self.next_leap *= 4
        if self.gram.single:
            self._use_double()
        count = len(self.beta)
        rank = min(count, math.sqrt(5000 * self.steps / count), self.limits.cache_bytes / 8 / count)
        features, unexplained = self._features(int(rank))
        if features.size and np.abs(unexplained) @ (self.dual.high - self.dual.low) < 0.05 * count:
            limits = self.limits._replace(max_iter=None)
            beta = interior_point(Design(features, features.mean(axis=0)), self.dual, limits).beta
            beta, residual = self._settled(beta)
            if self.dual.cost(beta, residual) < self.dual.cost(self.beta, self.residual):
                self.beta, self.residual = beta, residual
            elif self.has_leapt and self.stop is Stop.CONVERGED:
                self.stop = Stop.STALLED
            self.has_leapt = True

    def _settled(self, beta: Array) -> tuple[Array, Array]:
        """Put the free variables' rows exactly on the margin, if that keeps within the bounds."""
        dual, residual = self.dual, self._residual_at(beta)
        free = np.flatnonzero((beta != 0) & (beta > dual.low) & (beta < dual.high))
        if not 1 < len(free) <= MOST_ROWS_SOLVED_EXACTLY:
            return beta, residual
        block = self.gram.block(free)[:, : len(free)]
        block = block - block.mean(axis=0)
        block -= block.mean(axis=1, keepdims=True)
        slopes = residual[free] - dual.epsilon * np.sign(beta[free])
        step = np.linalg.lstsq(block, slopes - slopes.mean(), rcond=1e-14)[0]
        moved = beta.copy()
        moved[free] += step - step.mean()
        if (moved < dual.low).any() or (moved > dual.high).any():
            return beta, residual
        return moved, self._residual_at(moved)

    def _features(self, most: int) -> tuple[Array, Array]:
        """A pivoted Cholesky factor of the matrix, and the diagonal of what it leaves."""
        parts = np.array_split(self.everyone, -(-len(self.beta) // 64))
        left = np.concatenate([self.gram.block(part).diagonal() for part in parts])
        factor, negligible, rank = np.empty((most, len(left))), 1e-15 * left.max(), 0
        while rank < most and left[pivot := left.argmax()] > negligible * (1 + rank / 10):
            row = self.gram.rows(self.everyone[pivot : pivot + 1])[0]
            factor[rank] = (row - factor[:rank, pivot] @ factor[:rank]) / math.sqrt(left[pivot])
            left -= factor[rank] ** 2
            rank += 1
            if rank % 64 == 0 and self.limits.watch():
                break
        return factor[:rank].T, left


def _working_set(up: Array, down: Array, kept: Array) -> Array:
    """The steepest variables in each direction, then those kept. Spoils `up` and `down`."""
    if len(up) <= _WORKING_SET:
        return np.arange(len(up))
    half = (_WORKING_SET - len(kept)) // 2
    top, bottom = up.max(), down.min()
    up[kept], down[kept] = -np.inf, np.inf
    rising = _smallest(-up, -bottom, half)
    down[rising] = np.inf
    return np.concatenate((rising, _smallest(down, top, half), kept))


def _smallest(values: Array, limit: float, count: int) -> Array:
    """Up to `count` of the smallest values below `limit`."""
    below = np.flatnonzero(values < limit)
    return below if len(below) <= count else below[np.argpartition(values[below], count)[:count]]
