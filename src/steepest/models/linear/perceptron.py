"""Rosenblatt's perceptron, plain and averaged."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin

from steepest.core import parameters as rule
from steepest.core.arrays import Array
from steepest.core.engine.block import Batch
from steepest.core.engine.memory import MemoryRows
from steepest.core.estimator import Estimator, fitting
from steepest.core.solvers.result import Stop, warn_unless_converged
from steepest.core.statistics.moments import reject_overflow
from steepest.core.statistics.units import Columns, Units
from steepest.errors import InputError
from steepest.models.linear.perceptron_passes import Learner, from_units, to_units

# The mistake bound grows with the square of the ratio of the columns' sizes
_WIDEST_RATIO_OF_SIZES = 50
_FEWEST_ROWS_TO_SHOW_A_SPREAD = 10


class Perceptron(ClassifierMixin, Estimator):
    """On each row that it gets wrong, add `eta0 * y * x` to the weights, with y as 1 or -1.

    With more than two classes there is a perceptron for each class against the rest.

    Parameters
    ----------
    average : bool
        Predict with the average of the weights over all the rows visited, which is much steadier
        where no line separates the classes.
    standardize : bool or "auto"
        Learn in standard units. "auto" does so where the columns' sizes differ over 50-fold, and
        is otherwise the textbook rule on the columns as they are. `coef_` is in the user's units.
    tol, n_iter_no_change
        Stop after that many passes in which the share of mistakes did not fall by `tol`. None waits
        5 passes, or 200 once a pass has made only a few mistakes. `tol=None` makes every pass.
    penalty, alpha, l1_ratio, eta0, fit_intercept, max_iter, shuffle, random_state, \
early_stopping, validation_fraction, class_weight, warm_start
        As in scikit-learn.
    n_jobs, verbose
        Accepted for scikit-learn's sake. For progress, use `set_callbacks`.

    Attributes
    ----------
    classes_, coef_, intercept_, n_iter_
    mistakes_, n_mistakes_
        The updates made in each pass, and their total, over all calls of `partial_fit`.
    converged_
        Whether the last pass made no mistake.
    """

    _rules: ClassVar = {
        "penalty": rule.NONE | rule.one_of("l2", "l1", "elasticnet"),
        "alpha": rule.NOT_NEGATIVE,
        "l1_ratio": rule.FRACTION,
        "standardize": rule.FLAG | rule.one_of("auto"),
        "max_iter": rule.COUNT,
        "tol": rule.NONE | rule.NOT_NEGATIVE,
        "eta0": rule.POSITIVE,
        "random_state": rule.SEED,
        "validation_fraction": rule.FRACTION,
        "n_iter_no_change": rule.NONE | rule.COUNT,
        "class_weight": rule.CLASS_WEIGHT,
        **dict.fromkeys(
            ("average", "fit_intercept", "shuffle", "early_stopping", "warm_start"), rule.FLAG
        ),
    }

    coef_: Array
    intercept_: Array
    mistakes_: Array
    # For `partial_fit`. `_last` holds an averaged perceptron's present weights
    _columns: Columns | None = None
    _units: Units | None = None
    _last: Array | None = None
    _visits: Array

    def __init__(
        self,
        *,
        average: bool = False,
        standardize: bool | str = "auto",
        penalty: str | None = None,
        alpha: float = 0.0001,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        eta0: float = 1.0,
        n_jobs: int | None = None,
        random_state: Any = 0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None,
        class_weight: dict[Any, float] | str | None = None,
        warm_start: bool = False,
    ) -> None:
        self.average = average
        self.standardize = standardize
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.eta0 = eta0
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.warm_start = warm_start

    @fitting
    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        rows = self._classification_rows(X, y, sample_weight).held()
        if self.warm_start and "coef_" in vars(self):
            coef_init = self.coef_ if coef_init is None else coef_init
            intercept_init = self.intercept_ if intercept_init is None else intercept_init
        start = self._forget(rows, coef_init, intercept_init)
        self._choose_units(rows)
        stop = self._learn(rows, Learner(self, to_units(start, self._units)), self.max_iter)
        if stop is Stop.MAX_ITER and self.tol is not None:
            warn_unless_converged(stop, self.n_iter_, self)
        return self

    @fitting
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One pass over these rows. Give all `classes` in the first call."""
        if self.early_stopping or self.class_weight == "balanced":
            raise InputError("early_stopping and class_weight='balanced' need every row: use fit.")
        first = "coef_" not in vars(self)
        rows = self._classification_rows(X, y, sample_weight, first=first, classes=classes).held()
        shown = self._forget(rows) if first else self._table(rows, self.coef_, self.intercept_)
        # The weights keep their values in standard units while those units settle
        before = self._units
        theta = to_units(shown if self._last is None else self._last, before)
        self._choose_units(rows)
        learner = Learner(self, theta)
        if self.average:
            learner.lag[:] = (theta - to_units(shown, before)) * learner.visits[:, None]
        self._learn(rows, learner, 1)
        return self

    def decision_function(self, X: Any) -> Array:
        """The score of the second class; with more classes, a score for each."""

        def scores(batch: Batch) -> Array:
            if np.shape(self.coef_)[1:] != batch.X.shape[1:]:
                raise InputError(
                    f"coef_ must have a column for each of {batch.X.shape[1]} features."
                )
            if len(self.coef_) == 1:
                return batch.X.matvec(self.coef_[0]) + self.intercept_
            return batch.X.matvec(self.coef_).T + self.intercept_

        return self._map(X, scores)

    def predict(self, X: Any) -> Array:
        scores = self.decision_function(X)
        return self.classes_.take(scores > 0 if scores.ndim == 1 else scores.argmax(axis=1))

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.average and self.penalty is not None:
            raise InputError("Averaging does a penalty's job: use average=True or a penalty.")

    def _outputs(self) -> int:
        return 1 if len(self.classes_) == 2 else len(self.classes_)

    def _forget(self, rows: MemoryRows, coef: Any = None, intercept: Any = None) -> Array:
        """Drop what was learnt, and give the weights to start from."""
        self._columns = self._units = self._last = None
        self._visits, self.mistakes_ = np.zeros(self._outputs(), np.int64), np.zeros(0, np.int64)
        return self._table(rows, coef, intercept)

    def _table(self, rows: MemoryRows, coef: Any, intercept: Any) -> Array:
        table = np.zeros((self._outputs(), rows.n_features + 1))
        for name, given, part in (
            ("coef", coef, table[:, :-1]),
            ("intercept", intercept, table.T[-1]),
        ):
            if given is not None:
                if np.size(given) != part.size or not np.isfinite(given).all():
                    raise InputError(f"The starting {name} must be finite, of shape {part.shape}.")
                part[:] = np.reshape(given, part.shape)
        return table

    def _choose_units(self, rows: MemoryRows) -> None:
        """Set `_units`, or leave them None to learn on the columns as they are."""
        if not self.standardize:
            rows.require_finite()
            self._units = None
            return
        self._columns = columns = Columns.of(rows, self._columns)
        units, moments = Units.standard(columns), columns.moments
        if not self.fit_intercept:  # Centring would bring one in
            units = Units.of(np.zeros(rows.n_features), units.centre**2 + units.scale**2)
        ones = [1.0] * bool(self.fit_intercept)  # The intercept's column
        seen = rows.n_rows + self._visits.max()
        varies = (moments.scatter > 0) & (seen >= _FEWEST_ROWS_TO_SHOW_A_SPREAD)
        largest = np.concatenate((abs(units.centre) + units.scale * varies, ones)).max()
        smallest = np.concatenate((units.scale[varies], ones)).min(initial=math.inf)
        if self.standardize != "auto" or self._units or largest > _WIDEST_RATIO_OF_SIZES * smallest:
            self._units = units

    def _learn(self, rows: MemoryRows, learner: Learner, passes: int) -> Stop:
        """Make passes until each output has stopped, and set the fitted attributes."""
        random = rule.generator(self.random_state)
        if len(self.mistakes_):
            random = np.random.default_rng([len(self.mistakes_), int(random.integers(2**32))])
        counts, stop = learner.run(rows, random, passes)
        if not np.isfinite(learner.theta).all():
            reject_overflow(rows)
        self.__dict__.update(learner.attributes())
        self._last = from_units(learner.theta, self._units) if self.average else None
        self._visits, self.t_ = learner.visits, 1.0 + float(learner.visits.max())
        self.mistakes_ = np.concatenate((self.mistakes_, counts))
        self.n_mistakes_, self.n_iter_ = int(self.mistakes_.sum()), len(counts)
        self.converged_ = counts[-1] == 0 and learner.has_separated
        return stop

    def _check_state(self) -> None:
        super()._check_state()
        width, outputs = self._matrix_width(), self._outputs()
        self._expect("classes_", (max(outputs, 2),), kind="biufOSUMm")
        self._expect("coef_", (outputs, width))
        self._expect("intercept_", (outputs,))
        self._expect("_visits", (outputs,), kind="i")
        if self._last is not None:
            self._expect("_last", (outputs, width + 1))
        for part in (self._columns, self._units):
            if part is not None:
                part.require_width(width)
