"""Logistic regression, and softmax regression for more than two classes."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from steepest.core import class_scores
from steepest.core import parameters as rule
from steepest.core.arrays import Array, flipped, to_host
from steepest.core.engine.block import Batch
from steepest.core.estimator import fitting
from steepest.models.linear.families import Bernoulli, Family, Softmax
from steepest.models.linear.solving import SolvedModel, solver_rules


class LogisticRegression(ClassifierMixin, SolvedModel):
    """Minimise `C * sum(weight * log loss) + sum(coef_ ** 2) / 2`. The intercept is not penalised.

    Parameters
    ----------
    C : float
        One over the course's lambda. `numpy.inf` fits without a penalty, as `summary()` needs.
    alpha : float
        The course's lambda itself, as scikit-learn 1.10 names it. The penalty is `alpha / C`.
    l1_ratio : float
        The share of the penalty that is `sum(abs(coef_))`, which sets coefficients to zero.
    penalty : {"elasticnet", "l1", "l2", None}
        "l1" and "l2" override `l1_ratio`. None is the same as an infinite C.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows. "balanced" gives each class the same total.
    warm_start : bool
        Start from the last fit.
    solver : {"auto", "newton", "gd", "sgd", "minibatch"}
        The default reaches the optimum on unscaled columns. The others are the course's.
    fit_intercept, learning_rate, batch_size, tol, max_iter, random_state
        As in `LinearRegression`.
    n_jobs, verbose, dual, intercept_scaling
        Accepted for scikit-learn's sake. For progress, use `set_callbacks`.

    Attributes
    ----------
    classes_
        The labels, sorted.
    coef_, intercept_
        One row for two classes (that of the second); otherwise one for each class.
    history_, n_iter_, converged_
        As in `LinearRegression`.
    """

    _coef_is_matrix = True
    _rules: ClassVar = solver_rules() | {
        "penalty": rule.NONE | rule.one_of("elasticnet", "l1", "l2"),
        "l1_ratio": rule.NONE | rule.FRACTION,
        "C": rule.number(lambda value: value > 0, "a positive number or infinity"),
        "alpha": rule.NOT_NEGATIVE,
        "class_weight": rule.CLASS_WEIGHT,
        "warm_start": rule.FLAG,
    }

    def __init__(
        self,
        penalty: str | None = "elasticnet",
        *,
        C: float = 1.0,
        alpha: float = 1.0,
        l1_ratio: float | None = 0.0,
        fit_intercept: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        solver: str = "auto",
        learning_rate: float | None = None,
        batch_size: int = 32,
        tol: float | None = None,
        max_iter: int | None = None,
        warm_start: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        dual: bool = False,
        intercept_scaling: float = 1,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.solver = solver
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.dual = dual
        self.intercept_scaling = intercept_scaling

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows = self._classification_rows(X, y, sample_weight)
        fitted = self._minimise(rows, self._family(), self._penalty(), self._warm_parameters())
        reweighted = "class weights change the likelihood, so its curvature is no guide"
        self._finish(*fitted, withheld=None if self.class_weight is None else reweighted)
        self.n_iter_ = np.array([self.n_iter_])
        return self

    @available_if(lambda self: not self._l1_share())
    @fitting
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One pass of descent (stochastic by default). Give all `classes` in the first call."""
        first = "coef_" not in vars(self)
        rows = self._classification_rows(X, y, sample_weight, first=first, classes=classes)
        self._descend_once(rows, self._family(), self._penalty())
        self.n_iter_ = np.array([self.n_iter_])
        return self

    def decision_function(self, X: Any) -> Array:
        """The log-odds of the second class; with more classes, a score for each."""
        return self._map(X, lambda batch: flipped(self._eta(batch)))

    def predict(self, X: Any) -> Array:
        codes = self._from_scores(X, class_scores.best_classes)
        return self.classes_.take(to_host(codes))

    def predict_proba(self, X: Any) -> Array:
        return self._from_scores(X, class_scores.probabilities)

    def predict_log_proba(self, X: Any) -> Array:
        return self._from_scores(X, class_scores.log_probabilities)

    def _from_scores(self, X: Any, finish: Callable[[Array], Array]) -> Array:
        def compute(batch: Batch) -> Array:
            eta = self._eta(batch)
            return finish(eta[None, :] if eta.ndim == 1 else eta)

        return self._map(X, compute)

    def _family(self) -> Family:
        return Bernoulli() if len(self.classes_) == 2 else Softmax(len(self.classes_))

    def _penalty(self) -> float:
        return 0.0 if self.penalty is None else self.alpha / self.C

    def _l1_share(self) -> float:
        return {"l1": 1.0, "elasticnet": self.l1_ratio or 0.0}.get(self.penalty or "l2", 0.0)

    def _needs_reference_levels(self) -> bool:
        return self.fit_intercept and not self._penalty()

    def _summary_rows(self) -> tuple[list[str], Array]:
        table = self._parameters()
        if len(table) == 1:
            return [""], table
        first, *others = self.classes_.tolist()
        return [f"{label} vs {first}: " for label in others], table[1:] - table[0]

    def _check_state(self) -> None:
        super()._check_state()
        self._expect("classes_", (max(len(self.coef_), 2),), kind="biufOSUMm")
