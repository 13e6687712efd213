"""The linear support vector classifier, for many rows or many sparse columns."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin

from steepest.core import parameters as rule
from steepest.core.arrays import Array
from steepest.core.estimator import Estimator, fitting
from steepest.core.solvers.result import Stop, warn_unless_converged
from steepest.models.svm.dual import Dual, Limits, Solution, Watch, solve_each, worst_stop
from steepest.models.svm.hyperplane import Hyperplanes
from steepest.models.svm.machine import C_RULE

_FEW_CELLS = 50_000


class LinearSVC(ClassifierMixin, Estimator):
    """Minimise `C * sum(weight * hinge loss) + sum(coef_ ** 2) / 2`, with a free intercept.

    With two classes this is `SVC(kernel="linear")`. With more, each is set against the rest.

    Parameters
    ----------
    loss : {"hinge", "squared_hinge"}
    tol : float
        How far the cost may be above its minimum, as a share of it. Narrow data is solved exactly.
    C, class_weight
        As in `SVC`.
    fit_intercept : bool
    random_state
        The seed of the order in which wide rows are visited.
    max_iter : int, optional
        The most passes over the rows.
    penalty, dual, multi_class, intercept_scaling, verbose
        Accepted for scikit-learn's sake.

    Attributes
    ----------
    classes_
        The labels, sorted.
    coef_, intercept_
        One row for two classes (that of the second); otherwise one for each class.
    margin_
        `1 / |w|` for each row of `coef_`.
    n_iter_, converged_
        The most steps that a class took, and whether all reached `tol`.
    """

    _rules: ClassVar = {
        "penalty": rule.one_of("l2"),
        "loss": rule.one_of("hinge", "squared_hinge"),
        "tol": rule.POSITIVE,
        "C": C_RULE,
        "multi_class": rule.one_of("ovr"),
        "fit_intercept": rule.FLAG,
        "class_weight": rule.CLASS_WEIGHT,
        "random_state": rule.SEED,
        "max_iter": rule.NONE | rule.COUNT,
    }

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-6,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: dict[Any, float] | str | None = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows = self._classification_rows(X, y, sample_weight).held()
        batch, classes = rows.gather(), len(self.classes_)
        planes = Hyperplanes(rows, self.fit_intercept, self.random_state)

        def solve(number: int, watch: Watch) -> Solution:
            dual = Dual.classifying(batch.y == number + (classes == 2), self.C, batch.weight)
            limits = Limits(self.tol, self.max_iter, watch)
            solution = planes.solve(dual, limits, squared=self.loss == "squared_hinge")
            solution.beta = np.empty(0)  # Or memory would grow with rows times classes
            return solution

        count, are_small = 1 if classes == 2 else classes, rows.n_stored < _FEW_CELLS
        solutions = solve_each(solve, count, self._on_step, are_small=are_small)
        self.coef_ = np.array([solution.coef for solution in solutions])
        self.intercept_ = np.array([solution.intercept for solution in solutions])
        self.n_iter_ = max(solution.steps for solution in solutions)
        stop = worst_stop(solutions)
        self.converged_ = stop is Stop.CONVERGED
        warn_unless_converged(stop, self.n_iter_, self)
        return self

    @property
    def margin_(self) -> Array:
        self._require_fitted()
        with np.errstate(divide="ignore"):
            return 1 / np.linalg.norm(self.coef_, axis=1)

    def decision_function(self, X: Any) -> Array:
        """A value that is positive for the second class; with more classes, a score for each."""
        self._require_fitted()
        coef = self.coef_[0] if len(self.coef_) == 1 else self.coef_
        return self._map(X, lambda batch: batch.X.matvec(coef).T + self.intercept_)

    def predict(self, X: Any) -> Array:
        scores = self.decision_function(X)
        return self.classes_.take(scores > 0 if scores.ndim == 1 else scores.argmax(axis=1))

    def _check_state(self) -> None:
        super()._check_state()
        classes = len(self.classes_)
        self._expect("classes_", (max(classes, 2),), kind="biufOSUMm")
        self._expect("intercept_", (1 if classes == 2 else classes,))
        self._expect("coef_", (len(self.intercept_), self._matrix_width()))
