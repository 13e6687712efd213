"""A primal-dual interior-point method for linear machines (Mehrotra's predictor and corrector).

Each step is one weighted least-squares problem. So the number of steps, a few dozen, hardly
depends on the columns' units or on C, which is what makes pairs and coordinates crawl.
"""

import math

import numpy as np
import scipy.sparse

from steepest.core.arrays import Array
from steepest.core.solvers.linear_systems import Factor
from steepest.core.solvers.result import Stop
from steepest.models.svm import _interior_kernels as kernels
from steepest.models.svm.design import Design
from steepest.models.svm.dual import Dual, Limits, Solution

_MOST_STEPS = 500
# Duality gaps, relative to the cost: the aim, and what counts if rounding stops us short of it
_EXACT, _ENOUGH = 1e-10, 1e-6
_FEWEST_ROWS_TO_SCREEN = 8000


def interior_point(
    design: Design, dual: Dual, limits: Limits, errors: Array | None = None
) -> Solution:
    """The solution's intercept is that at the design's centre.

    `errors` are `target - prediction` of a model that is nearly right, if there is one.
    """
    count, width = design.matrix.shape
    if errors is not None:
        return _screened(design, dual, limits, errors, 5 * width + count // 25)
    if count <= max(_FEWEST_ROWS_TO_SCREEN, 60 * width):
        return _follow_path(design, dual, limits)
    size = int(min(count / 4, 1.5 * count ** (2 / 3) * (width + 5) ** (1 / 3)))
    rough = _fit_sample(design, dual, limits, size)
    errors = dual.target - design.predict(point_of(design, rough))
    solution = _screened(design, dual, limits, errors, size)
    solution.steps += rough.steps
    return solution


def point_of(design: Design, solution: Solution) -> Array:
    assert solution.coef is not None
    return np.append(solution.coef, solution.intercept)[: len(design.penalty)]


class _Path:
    """One constraint `sign * prediction + slack - surplus = margin` for each side of each row.

    Its multiplier is `bound * share`. The rows of `state` are share, 1 - share, surplus and slack,
    and the first two times the last two are driven to zero together.
    """

    def __init__(self, design: Design, dual: Dual) -> None:
        self.design, self.penalty = design, design.penalty
        if (dual.low * dual.high).any():
            signed_bound = np.stack((dual.high, dual.low))
        else:
            signed_bound = (dual.high + dual.low)[None]
        self.sign, self.bound = np.sign(signed_bound), np.abs(signed_bound)
        self.total = 2 * self.bound.sum()
        margin = self.sign * dual.target - dual.epsilon
        self.scale = float(np.vdot(np.abs(margin), self.bound)) * 2 / self.total or 1.0
        self.margin, self.point = margin, np.zeros(len(self.penalty))
        self.state = np.full((4, *margin.shape), 0.5)
        self.state[2], self.state[3] = np.maximum(-margin, 0), np.maximum(margin, 0)
        self.state[2:] += self.scale
        self.imbalance = 1.0  # The share of the starting point's infeasibility that is left
        self._ease, self._by_row = np.empty_like(margin), np.empty(margin.shape[1])
        self._aims, self._no_aims = np.zeros((2, 2, *margin.shape))
        self._predictor, self._corrector = np.empty((2, *self.state.shape))

    def predict(self) -> float:
        """Find the step straight to the optimum. Returns the duality gap, relative to the cost."""
        self._gap, loss = kernels.linearise(self.state, self.bound, self._ease, self._by_row)
        hessian = self.design.gram(self._by_row)
        hessian.flat[:: len(hessian) + 1] += self.penalty
        self._factor, self._slope = Factor(hessian), self.penalty * self.point
        self._pull = self.margin - self.sign * self.design.predict(self.point)
        self._direction(self._no_aims, self._predictor)
        return self._gap / (self._slope @ self.point / 2 + loss + 1e-30 * self.total * self.scale)

    def advance(self) -> bool:
        """Take the corrected step, unless rounding has spoilt it."""
        length = 1 / max(1.0, -self._predictor.min())
        kernels.take_aim(self.state, self.bound, self._predictor, length, self._gap, self._aims)
        step, relative = self._direction(self._aims, self._corrector), self._corrector
        if not math.isfinite(step @ step):
            return False
        length = 1 / max(1.0, -relative.min() / 0.995)
        self.point = self.point + length * step
        relative *= length
        relative += 1
        self.state *= relative
        self.imbalance *= 1 - length
        return True

    def vertex(self) -> Array:
        """`beta` with each share that is heading for a bound put there, and the rest made up."""
        at_zero, at_bound = (self._predictor[:2] < -0.5) & (self.state[:2] < 1e-3)
        share = np.where(at_zero, 0, np.where(at_bound, 1, self.state[0]))
        room = (self.bound * np.minimum(share, 1 - share)).sum(axis=0)
        beta = (self.sign * self.bound * share).sum(axis=0)
        if room.any():
            missing = self.penalty * self.point - self.design.totals(beta)
            beta += room * self.design.predict(Factor(self.design.gram(room)).solve(missing))
        return beta

    def _direction(self, aims: Array, relative: Array) -> Array:
        """Newton's step to products `aims`: the point's, and `relative` gets that of `state`."""
        shared = (self.sign, self._ease, aims, self._pull)
        kernels.pull_rows(self.state, self.bound, *shared, self._by_row)
        step = self._factor.solve(self.design.totals(self._by_row) - self._slope)
        kernels.respond(self.state, *shared, self.design.predict(step), relative)
        return step


def _follow_path(design: Design, dual: Dual, limits: Limits, aim: float = _EXACT) -> Solution:
    path, steps, stop = _Path(design, dual), 0, None
    while True:
        left = max(path.predict(), path.imbalance)
        if stop or left <= aim or steps >= min(limits.max_iter or _MOST_STEPS, _MOST_STEPS):
            break
        if not path.advance():
            break
        steps += 1
        stop = Stop.CALLBACK if limits.watch() else None
    if stop is None:
        unfinished = Stop.MAX_ITER if steps == limits.max_iter else Stop.STALLED
        stop = Stop.CONVERGED if left <= max(aim, _ENOUGH) else unfinished
    beta = np.clip(path.vertex(), dual.low, dual.high)
    beta, width = beta if design.centre is None else dual.balanced(beta), design.matrix.shape[1]
    return Solution(beta, float(path.point[width:].sum()), steps, stop, path.point[:width])


def _fit_sample(design: Design, dual: Dual, limits: Limits, size: int) -> Solution:
    sample = _sample(dual, size)
    shares = np.where(dual.high > 0, 1, 0)
    shares = (np.bincount(shares) / np.maximum(np.bincount(shares[sample]), 1))[shares[sample]]
    small = dual.take(sample)
    small = small._replace(low=small.low * shares, high=small.high * shares)
    return _follow_path(design.take(sample), small, limits, aim=1e-3)


def _screened(design: Design, dual: Dual, limits: Limits, errors: Array, size: int) -> Solution:
    """Only rows near the margin need a variable of their own (Portnoy and Koenker, 1997).

    A rough fit's errors pick `size` of them. The others are merged into one row for each side that
    they lie on, which changes nothing if they all stay there. Any that do not are set free.
    """
    count, sides, steps = len(errors), _sides(dual, errors), 0
    nearness = np.abs(np.abs(errors) - dual.epsilon)
    free = np.zeros(count, bool)
    while 2 * size < count:
        free[np.argpartition(nearness, size)[:size]] = True
        for _ in range(8):
            solution = _solve_merged(design, dual, limits, free, sides)
            solution.steps = steps = steps + solution.steps
            errors = dual.target - design.predict(point_of(design, solution))
            strays = ~free & (_sides(dual, errors) != sides)
            loss, excess = dual.loss(errors), _excess(dual.take(strays), errors, solution, strays)
            if solution.stop is not Stop.CONVERGED or excess <= _EXACT * loss:
                return solution
            if np.count_nonzero(strays) > size:
                break
            free |= strays
        size *= 2
    solution = _follow_path(design, dual, limits)
    solution.steps += steps
    return solution


def _excess(part: Dual, errors: Array, solution: Solution, index: Array) -> float:
    """What these rows add to the duality gap."""
    beta = solution.beta[index]
    return part.loss(errors[index]) - beta @ errors[index] + part.epsilon * np.abs(beta).sum()


def _sample(dual: Dual, size: int) -> Array:
    """Random rows, of which a rare class has its fill."""
    random, positive = np.random.default_rng(0), dual.high > 0
    classes = [np.flatnonzero(positive), np.flatnonzero(~positive)]
    sizes = [min(len(rows), max(size * len(rows) // len(positive), size // 4)) for rows in classes]
    picks = [random.choice(rows, n, replace=False) for rows, n in zip(classes, sizes, strict=True)]
    return np.sort(np.concatenate(picks))


def _sides(dual: Dual, errors: Array) -> Array:
    """A number for each row's class and for its side of the margin, or of the tube."""
    above = (errors > dual.epsilon) & (dual.high > 0)
    below = (errors < -dual.epsilon) & (dual.low < 0)
    return above + np.int8(2) * below + np.int8(4) * (dual.high > 0)


def _solve_merged(
    design: Design, dual: Dual, limits: Limits, free: Array, sides: Array
) -> Solution:
    bound, width = dual.high - dual.low, design.matrix.shape[1]
    centre = 0 if design.centre is None else design.centre
    groups = [~free & (sides == side) for side in np.flatnonzero(np.bincount(sides[~free]))]
    means, merged = [], []
    for group in groups:
        weight = bound * group
        means.append(centre + design.totals(weight)[:width] / weight.sum())
        merged.append([dual.target @ weight / weight.sum(), dual.low @ group, dual.high @ group])
    stack = np.vstack if isinstance(design.matrix, np.ndarray) else _stack_sparse
    matrix = stack((design.matrix[free], np.reshape(means, (-1, width))))
    target, low, high = np.hstack(([*dual.take(free)[:3]], np.reshape(merged, (-1, 3)).T))
    problem = Dual(target, low, high, dual.epsilon)
    solution = _follow_path(Design(matrix, design.centre), problem, limits)
    beta, count = np.empty(len(free)), int(free.sum())
    beta[free] = solution.beta[:count]
    for k, group in enumerate(groups, count):
        end, ends = (high[k], dual.high) if solution.beta[k] > 0 else (low[k], dual.low)
        beta[group] = ends[group] * (solution.beta[k] / end if end else 0)
    solution.beta = beta
    return solution


def _stack_sparse(parts: tuple[Array, Array]) -> Array:
    return scipy.sparse.vstack([scipy.sparse.csr_array(part) for part in parts], format="csr")
