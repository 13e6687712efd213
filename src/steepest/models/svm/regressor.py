"""Support vector regression."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin

from steepest.core import parameters as rule
from steepest.core.arrays import Array
from steepest.core.estimator import fitting
from steepest.models.svm.dual import Dual
from steepest.models.svm.machine import KernelMachine


class SVR(RegressorMixin, KernelMachine):
    """Minimise `C * sum(weight * max(|error| - epsilon, 0)) + |w| ** 2 / 2` in a kernel's space.

    Parameters
    ----------
    epsilon : float
        Errors up to this size cost nothing. Like C, it is in the units of y.
    tol : float
        The largest breach of the KKT conditions, times the deviation of y if that is below 1.
    kernel, degree, gamma, coef0, C, shrinking, cache_size, verbose, max_iter
        As in `SVC`.

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_, n_iter_, converged_
        As in `SVC`.
    """

    _alternative = 'kernel="linear" (after sklearn\'s Nystroem, for a curve), MLPRegressor'
    _rules: ClassVar = KernelMachine._rules | {"epsilon": rule.NOT_NEGATIVE}

    def __init__(
        self,
        *,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows = self._regression_rows(X, y, sample_weight).held()
        self._refuse_if_too_long(rows, float(rows.n_rows) ** 2, 1)
        batch = rows.gather()
        y, weight = batch.y, batch.weight
        level = float(y.mean())
        dual = Dual.regressing(y - level, self.C, weight, self.epsilon)
        trainer = self._trainer(rows, sample_weight)
        (solution,) = trainer.solve_all(lambda _: (np.arange(len(y)), dual), 1)
        solution.intercept += level
        support = np.flatnonzero(solution.beta)
        self.dual_coef_ = solution.beta[None, support]
        self.n_support_ = np.array([len(support)], np.int32)
        self.n_iter_ = solution.steps
        self._finish(trainer, support, [solution])
        return self

    def predict(self, X: Any) -> Array:
        return self._decide(X, np.ravel)
