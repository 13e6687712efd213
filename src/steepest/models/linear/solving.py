"""Running the solver that a linear model's parameters ask for, and keeping its result."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from steepest.core import parameters as rule
from steepest.core.arrays import Array
from steepest.core.engine.rows import Rows
from steepest.core.progress import unwatched
from steepest.core.solvers.newton import newton
from steepest.core.solvers.result import Result, Stop, Watch, warn_unless_converged
from steepest.core.statistics.moments import Moments, column_moments
from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.models.linear import inference, second_order
from steepest.models.linear.base import LinearModel
from steepest.models.linear.continuation import Continuation
from steepest.models.linear.cost import Average, LinearCost
from steepest.models.linear.families import Family
from steepest.models.linear.first_order import Descent
from steepest.models.linear.proximal import ProximalNewton
from steepest.models.linear.separation import SeparationWarning, describe_separation
from steepest.models.linear.summary import Inference

# The default `tol` and `max_iter` of each descent solver, and of all the others
DESCENT_STOPS = {"gd": (1e-7, 10_000), "sgd": (1e-3, 1000), "minibatch": (1e-3, 1000)}
NEWTON_STOP = (1e-5, 200)

# These name routes to the same optimum, so they all mean "auto"
_SCIKIT_LEARN_SOLVERS = rule.one_of(
    *("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"),
    *("cholesky", "lsqr", "sparse_cg", "svd"),
)._replace(words="one of scikit-learn's")


def solver_rules(*own: str) -> dict[str, rule.Rule]:
    return {
        "fit_intercept": rule.FLAG,
        "solver": rule.one_of("auto", *own, "newton", *DESCENT_STOPS) | _SCIKIT_LEARN_SOLVERS,
        "learning_rate": rule.NONE | rule.POSITIVE,
        "batch_size": rule.COUNT,
        "tol": rule.NONE | rule.NOT_NEGATIVE,
        "max_iter": rule.NONE | rule.COUNT,
        "random_state": rule.SEED,
    }


@dataclass
class History(Stored):
    """The cost J and the parameters (intercept first) at the start and after each step.

    A stochastic solver's step is one pass. `parameters` is None if there are over 5000 of them.
    """

    cost: Array
    parameters: Array | None


class SolvedModel(LinearModel):
    """A linear model whose `solver` minimises its cost."""

    solver: str
    learning_rate: float | None
    batch_size: int
    tol: float | None
    max_iter: int | None
    random_state: Any

    # For `partial_fit`: the rows and their weight so far, and their features' moments
    _seen: tuple[int, float]
    _feature_moments: Moments | None = None
    # Set on the short-lived models of a search, which hand their work on
    _continuation: Continuation | None = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.learning_rate is not None and self.solver not in DESCENT_STOPS:
            raise InputError("learning_rate needs solver='gd', 'sgd' or 'minibatch'.")
        if self._l1_share() and self.solver in DESCENT_STOPS:
            raise InputError("Gradient descent cannot apply an L1 penalty. Use solver='auto'.")

    def _l1_share(self) -> float:
        """The share of the penalty that is `sum(abs(coef))` and not `sum(coef ** 2) / 2`."""
        return 0.0

    def _stop(self) -> tuple[float, int]:
        tol, max_iter = DESCENT_STOPS.get(self.solver, NEWTON_STOP)
        return tol if self.tol is None else self.tol, self.max_iter or max_iter

    def _warm_parameters(self) -> Array | None:
        """The last fit's parameters, if this one is to start from them."""
        if self._continuation is not None and self.solver not in DESCENT_STOPS:
            return self._continuation.parameters
        warm = vars(self).get("warm_start") and "coef_" in vars(self)
        return self._parameters() if warm else None

    def _minimise(
        self, rows: Rows, family: Family, penalty: float, warm: Array | None = None
    ) -> tuple[LinearCost, Result]:
        """Minimise the total loss plus `penalty` times the mix of norms, by the chosen solver."""
        average = Average.of(rows, family)
        if not np.isfinite(average.eta).all():
            raise InputError("Every target is at the same extreme, so no finite model fits them.")
        descends = self.solver in DESCENT_STOPS
        centre, moments = None, None
        if not self.fit_intercept or (descends and not self._centres_descent(rows)):
            centre = np.zeros(rows.n_features)
        elif not descends:
            centre = second_order.choose_centre(rows, family.outputs, penalty > 0)
        if descends or centre is None:
            moments = column_moments(rows)
            centre = moments.mean if centre is None else centre
        lasso = self._l1_share() * penalty / average.weight
        ridge = (1 - self._l1_share()) * penalty / average.weight
        cost = LinearCost(rows, family, average, ridge, centre, self.fit_intercept, lasso)
        if moments is not None:
            cost.moments = moments
        point = None
        if warm is not None and warm.size == cost.size:
            point = cost.point_from(warm)
        (tol, max_iter), watch = self._stop(), self._watch(cost)
        if lasso:
            return cost, ProximalNewton(cost, point).run(tol, max_iter, watch)
        if not descends and self.solver != "newton":
            if self._continuation is not None and self._continuation.suits(cost):
                return self._continuation.minimise(cost, tol, max_iter)
            return cost, second_order.minimise(cost, point, tol, max_iter, watch)
        if point is None:  # The course starts from zero; a picked rate suits the average model
            picks_rate = descends and self.learning_rate is None
            point = cost.point_of(0.0, average.eta if picks_rate else 0.0)
        if descends:
            return cost, self._descent(cost, cost.moments).run(point, tol, max_iter, watch)
        steps = second_order.NewtonSteps(cost, exact=True)
        floor = cost.floor(cost.evaluate(cost.point_of(0.0, average.eta))[0])
        start = cost.start_at(point)
        return cost, newton(
            cost.evaluate, steps, start, tol=tol, max_iter=max_iter, floor=floor, watch=watch
        )

    def _centres_descent(self, rows: Rows) -> bool:
        """A given rate applies to the features as they are, and sparse rows must stay sparse."""
        return self.learning_rate is None and (self.solver == "gd" or not rows.is_sparse)

    def _descent(self, cost: LinearCost, moments: Moments, passes_made: int = 0) -> Descent:
        size = {"gd": None, "minibatch": self.batch_size}.get(self.solver, 1)
        shuffler = rule.generator(self.random_state)
        if passes_made:
            shuffler = np.random.default_rng([passes_made, int(shuffler.integers(2**32))])
        return Descent(cost, moments, self.learning_rate, size, shuffler)

    def _watch(self, cost: LinearCost) -> Watch | None:
        if self._on_step is unwatched:
            return None
        return lambda point: self._on_step(lambda: self._attributes(cost.parameters_of(point)))

    def _keep(self, cost: LinearCost, result: Result, stop: Stop) -> None:
        """Set the fitted attributes."""
        self.__dict__.update(self._attributes(cost.parameters_of(result.point)))
        path = cost.parameters_of(np.array(result.points)) if result.points else None
        self.history_ = History(np.array(result.costs), path)
        self.n_iter_: Any = result.steps
        self.converged_ = stop is Stop.CONVERGED
        self._seen = (cost.rows.n_rows, cost.average.weight)
        if self._continuation is not None and self.converged_:
            self._continuation.parameters = self._parameters()
        self.__dict__.pop("_feature_moments", None)

    def _finish(self, cost: LinearCost, result: Result, withheld: str | None = None) -> None:
        """Keep a solver's result, say if it is no optimum, and prepare the summary."""
        stop = result.stop
        if stop is Stop.NO_MINIMUM and (cost.is_penalised or not cost.family.can_separate):
            stop = Stop.CONVERGED  # There is a minimum, and it was merely slow to reach
        self._keep(cost, result, stop)
        if cost.is_penalised:
            withheld = inference.PENALISED
        elif cost.size > second_order.MOST_PARAMETERS_TO_FACTORISE:
            withheld = inference.TOO_WIDE
        if stop is Stop.NO_MINIMUM:
            message = describe_separation(cost, result, self._feature_names())
            warnings.warn(message, SeparationWarning, stacklevel=4)
            self._inference = Inference.withheld("the estimates are infinite")
            self._inference.notes.append(message)
            if withheld is None:
                found = inference.for_likelihood(cost, result.point, result.costs[-1], errors=False)
                self._inference.statistics = found.statistics
            return
        if self.tol != 0:  # A tolerance of zero asks for exactly max_iter steps
            warn_unless_converged(stop, result.steps, self)
        if withheld is None and self.solver in DESCENT_STOPS:
            withheld = "gradient descent only approaches the optimum. Use solver='auto'"
        elif withheld is None and not self.converged_:
            withheld = "the fit did not converge"
        self._inference = (
            Inference.withheld(withheld)
            if withheld
            else inference.for_likelihood(cost, result.point, result.costs[-1], errors=True)
        )

    def _descend_once(self, rows: Rows, family: Family, penalty: float) -> None:
        """One pass of descent over more rows, from the present coefficients."""
        first = "coef_" not in vars(self)
        count, weight = (0, 0.0) if first else self._seen
        moments, average = column_moments(rows), Average.of(rows, family)
        if self._feature_moments is not None:
            moments = self._feature_moments.merge(moments)
        count, weight = count + rows.n_rows, weight + average.weight
        if not np.isfinite(average.eta).all():  # A few rows may well lack a class
            average.eta = np.zeros_like(average.eta)
        centre = moments.mean * (self.fit_intercept and self._centres_descent(rows))
        cost = LinearCost(rows, family, average, penalty / weight, centre, self.fit_intercept)
        if first:
            point = cost.point_of(0.0, 0.0 if self.learning_rate else average.eta)
        else:
            point = cost.point_from(self._parameters())
        result = self._descent(cost, moments, count).run_once(point, count)
        self._keep(cost, result, Stop.MAX_ITER)
        self._seen, self._feature_moments = (count, weight), moments
        self._inference = Inference.withheld("partial_fit only approaches the optimum")

    def _check_state(self) -> None:
        super()._check_state()
        if self._feature_moments is not None:
            self._feature_moments._expect("mean", (self._matrix_width(),))
