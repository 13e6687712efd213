"""Newton's method with an L1 penalty: each step minimises a parabola plus the penalty.

On wide data a step involves only a working set: the columns in use, and those that most want to be.
"""

import dataclasses
import math

import numpy as np
import scipy.sparse

from steepest.core.arrays import Array
from steepest.core.solvers.coordinate_descent import ImplicitQuadratic, minimise_quadratic
from steepest.core.solvers.line_search import Trial
from steepest.core.solvers.result import Result, Stop, Watch
from steepest.models.linear.cost import LinearCost
from steepest.models.linear.families import Gaussian

_FEWEST_COLUMNS_TO_SELECT = 100
_MOST_PARAMETERS_FOR_A_MATRIX = 2000
_MOST_SPARSE_COLUMNS_FOR_A_MATRIX = 300


class ProximalNewton:
    """Minimises `cost + cost.lasso * sum(abs(coef))`. `here` is the smooth part where it stands."""

    def __init__(self, cost: LinearCost, warm: Array | None = None, positive: bool = False) -> None:
        self.cost, self._positive = cost, positive
        self.here = cost.start_at(cost.point_of(0.0, cost.average.eta))
        self._floor = cost.floor(self.here.cost)
        if warm is not None:
            self.here = min(self.here, Trial(warm, *cost.evaluate(warm)), key=self._total)

    def repenalise(self, ridge: float, lasso: float) -> None:
        """Move on along a path of penalties."""
        before, self.cost = self.cost, dataclasses.replace(self.cost, ridge=ridge, lasso=lasso)
        self.cost.moments = before.moments
        self.here = self.cost.repenalised(self.here, before)

    def run(self, tol: float, max_iter: int, watch: Watch | None = None) -> Result:
        result = Result.starting(self.here.point, self._total(self.here))
        solved = False
        while result.steps < max_iter:
            here, scale = self.here, result.costs[-1] + self._floor
            columns, eager = self._working_set()
            if solved and not eager:
                return result.stopped(Stop.CONVERGED)
            step, solved = self._step(columns, tol**2 * scale)
            shrinkage = np.abs(self._coef(here.point)) - np.abs(self._coef(here.point + step))
            promise = self.cost.lasso * float(shrinkage.sum()) - float(here.gradient @ step)
            complete = columns is None or eager <= self._room()
            converged = complete and promise <= tol**2 * scale
            for share in 0.5 ** np.arange(50):
                point = here.point + share * step
                self.here = Trial(point, *self.cost.evaluate(point))
                rise = self._total(self.here) - result.costs[-1]
                if rise <= 1e-13 * scale - 1e-4 * share * promise or (converged and rise < scale):
                    break
            else:
                self.here = here
                return result.stopped(Stop.STALLED)
            result.record(point, self._total(self.here))
            if converged:
                return result.stopped(Stop.CONVERGED)
            if watch is not None and watch(point):
                return result.stopped(Stop.CALLBACK)
        return result

    def _coef(self, point: Array) -> Array:
        return point.reshape(self.cost.family.outputs, -1)[:, :-1]

    def _total(self, trial: Trial) -> float:
        total = trial.cost + self.cost.lasso * float(np.abs(self._coef(trial.point)).sum())
        return total if math.isfinite(total) else math.inf

    def _working_set(self) -> tuple[Array | None, int]:
        """The columns for the next step (None for all), and how many unused ones want to move."""
        cost = self.cost
        if cost.rows.n_features < _FEWEST_COLUMNS_TO_SELECT:
            return None, 0
        used, slope = (self._coef(self.here.point) != 0).sum(axis=0), self._coef(self.here.gradient)
        excess = (-slope if self._positive else np.abs(slope)).max(axis=0) - cost.lasso
        eager = np.flatnonzero((excess > 0) & (used == 0) & (cost.spread(cost.moments)[:-1] > 0))
        count, room = len(eager), self._room()
        if count > room:
            gain = excess[eager] ** 2 / cost.spread(cost.moments)[eager]
            eager = eager[np.argpartition(-gain, room)[:room]]
        # Column 0 keeps the set from being empty
        return np.unique(np.concatenate((np.flatnonzero(used), eager, [0]))), count

    def _room(self) -> int:
        """How many columns may join the working set at once."""
        return max(_FEWEST_COLUMNS_TO_SELECT, int(np.count_nonzero(self._coef(self.here.point))))

    def _step(self, columns: Array | None, accuracy: float) -> tuple[Array, bool]:
        """Also says whether the step ends at the optimum of these columns."""
        cost, outputs = self.cost, self.cost.family.outputs
        kept = slice(None) if columns is None else np.append(columns, -1)
        if columns is not None:
            cost = dataclasses.replace(
                cost, rows=cost.rows.select(columns), centre=cost.centre[columns]
            )
        theta, slope = (
            values.reshape(outputs, -1)[:, kept].copy()
            for values in (self.here.point, self.here.gradient)
        )
        start = theta.copy()
        mostly_zeros = cost.rows.n_stored < 0.1 * cost.rows.n_rows * cost.rows.n_features
        by_columns = cost.size > _MOST_PARAMETERS_FOR_A_MATRIX or (
            mostly_zeros and cost.rows.n_features > _MOST_SPARSE_COLUMNS_FOR_A_MATRIX
        )
        if not by_columns:
            solved = self._solve_by_matrix(cost, theta, slope, accuracy)
        else:
            solved = self._solve_by_columns(cost, theta, slope, accuracy)
            if outputs > 1:
                theta[:, :-1] -= _cheapest_shift(theta[:, :-1], float(cost.ridge), cost.lasso)
        step = np.zeros((outputs, self.cost.rows.n_features + 1))
        step[:, kept] = theta - start
        return step.ravel(), solved and isinstance(cost.family, Gaussian)

    def _solve_by_matrix(
        self, cost: LinearCost, theta: Array, slope: Array, accuracy: float
    ) -> bool:
        lasso = np.full(theta.shape, cost.lasso)
        lasso[:, -1] = 0.0
        # Only least squares asks for positive coefficients, and its intercept is already right
        free = slice(-1 if self._positive else None)
        return minimise_quadratic(
            np.ascontiguousarray(cost.hessian(theta.ravel())[free, free]),
            *(values.ravel()[free] for values in (slope, theta, lasso)),
            least_gain=1e-8 * accuracy,
            positive=self._positive,
        )[1]

    def _solve_by_columns(
        self, cost: LinearCost, theta: Array, slope: Array, accuracy: float
    ) -> bool:
        """Where the Hessian is too large. For softmax, one class at a time."""
        batch = cost.curved_rows(theta.ravel()).gather()
        curvature = np.atleast_2d(batch.columns["curvature"].T)
        values, columns, bounds = batch.X.stored_rows()
        by_rows = values.reshape(batch.X.shape) if columns is None else (values, columns, bounds)
        by_columns = scipy.sparse.csr_array(by_rows, shape=batch.X.shape).tocsc()
        one_hot = np.eye(len(theta))[:, :, None]
        for k, coef in enumerate(theta[:, :-1]):
            own = curvature[k] * (1 - curvature[k]) if len(theta) > 1 else curvature[k]
            weight = batch.weighted(own) / cost.average.weight
            # About the weighted mean, the intercept and the coefficients do not interact
            mean = batch.X.rmatvec(weight) / weight.sum() * cost.fit_intercept
            first_slope = slope[k, :-1] - (mean - cost.centre) * slope[k, -1]
            diagonal = batch.X.centred(mean).squares(weight) + cost.ridge
            before, lasso = coef.copy(), cost.lasso
            least = 0.01 * accuracy
            if not isinstance(cost.family, Gaussian):  # A rough parabola needs only a rough answer
                unused = (np.abs(first_slope) - lasso).clip(0)
                pull = np.where(coef == 0, unused, first_slope + lasso * np.sign(coef))
                least = max(least, 1e-4 * float((pull**2 / (diagonal + 1e-300)).sum()))
            quadratic = ImplicitQuadratic(by_columns, weight, mean, diagonal, float(cost.ridge))
            updated, solved = quadratic.minimise(
                first_slope, before, lasso, least_gain=least, positive=self._positive
            )
            coef[:] = updated
            level = -slope[k, -1] / weight.sum() - (mean - cost.centre) @ (updated - before)
            theta[k, -1] += level
            if k + 1 < len(theta):  # Tell the later classes what this one did
                block = batch.X.centred(cost.centre)
                change = one_hot[k] * (block.matvec(updated - before) + level)
                felt = batch.weighted(cost.family.curve(curvature, change)[k + 1 :])
                slope[k + 1 :, :-1] += block.rmatvec(felt) / cost.average.weight
                slope[k + 1 :, -1] += felt.sum(axis=1) / cost.average.weight * cost.fit_intercept
        return solved


def _cheapest_shift(coef: Array, ridge: float, lasso: float) -> Array:
    """The shift of each column's coefficients that has least penalty: a median, pulled to the mean.

    Softmax is blind to such a shift, and one class at a time is slow to find it.
    """
    count = len(coef)
    pulls = np.linspace(-1, 1, count + 1)[:, None] * (lasso / ridge if ridge else 1e100)
    pulled = coef.mean(axis=0) + pulls
    if count % 2 == 0 and not ridge:
        pulled[count // 2] = 0.0  # Any point between the middle two will do: stay put
    return np.median(np.vstack((coef, pulled)), axis=0)
