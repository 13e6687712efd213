"""Mixtures of Gaussians."""

import math
import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning

from steepest.core import parameters as rule
from steepest.core.arrays import Array, namespace, to_host
from steepest.core.estimator import Estimator, fitting
from steepest.core.solvers.result import Stop, warn_unless_converged
from steepest.core.statistics.moments import reject_overflow
from steepest.errors import InputError
from steepest.models.cluster import covariances as forms
from steepest.models.cluster.covariances import Constraint
from steepest.models.cluster.em import climb
from steepest.models.cluster.gaussians import Densities, Mixture
from steepest.models.cluster.given import ARRAY, as_given, require_enough_rows
from steepest.models.cluster.mixture_starts import Starter

_MOST_COVARIANCE_CELLS = 50_000_000


class GaussianMixture(DensityMixin, Estimator):
    """Each row comes from one of a few Gaussians. EM finds the likeliest ones.

    Parameters
    ----------
    n_components : int
    covariance_type : "full", "tied", "diag" or "spherical"
    tol : float
        Stop once the mean log-likelihood gains less. With 0, take plain EM steps to the end.
    reg_covar : float, optional
        Added to each variance. By default nothing is, and a floor follows each column's scale.
    max_iter : int
    n_init : int or "auto"
        How many starts to try for a few steps. "auto" is 3 to 10.
    init_params : "kmeans", "k-means++", "random" or "random_from_data"
    weights_init, means_init, precisions_init : array, optional
    random_state : int, generator or None
    warm_start : bool
        Go on from the last fit.
    verbose, verbose_interval
        Accepted as in scikit-learn. They change nothing.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_
    lower_bound_, lower_bounds_
        The mean log-likelihood at the end, and after each step.
    collapsed_
        Whether each component has shrunk onto tied values, or onto too few rows.
    n_iter_, converged_
    """

    _accepts_sparse, _is_pass_based = False, True
    _rules: ClassVar = {
        "n_components": rule.COUNT,
        "covariance_type": rule.one_of(*forms.FORMS),
        "tol": rule.NOT_NEGATIVE,
        "reg_covar": rule.NONE | rule.NOT_NEGATIVE,
        "max_iter": rule.whole_number(0),
        "n_init": rule.COUNT | rule.one_of("auto"),
        "init_params": rule.one_of("kmeans", "k-means++", "random", "random_from_data"),
        "weights_init": rule.NONE | ARRAY,
        "means_init": rule.NONE | ARRAY,
        "precisions_init": rule.NONE | ARRAY,
        "random_state": rule.SEED,
        "warm_start": rule.FLAG,
    }

    _constant: Array = np.arange(0)  # The columns that did not vary
    weights_: Array
    means_: Array
    covariances_: Array
    precisions_cholesky_: Array

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-7,
        reg_covar: float | None = None,
        max_iter: int = 1000,
        n_init: int | str = "auto",
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        resumes = self.warm_start and self.__sklearn_is_fitted__()
        rows, count = self._weighted_rows(X, sample_weight, first=not resumes), self.n_components
        self._require_room(rows.n_given, rows.n_features)
        random = rule.generator(self.random_state)
        starter = Starter(rows, count, self.covariance_type, self.reg_covar, random)
        constraint = starter.constraint

        def watch(mixture: Mixture) -> bool:
            return self._on_step(lambda: self._attributes(mixture, constraint))

        start = self._last_fit(constraint) if resumes else self._start(starter, rows.n_features)
        result = climb(rows, start, constraint, self.max_iter, self.tol, watch)
        self.__dict__.update(self._attributes(result.mixture, constraint))
        self.lower_bound_, self.lower_bounds_ = result.likelihoods[-1], result.likelihoods[1:]
        self.n_iter_, self.converged_ = result.steps, result.stop is Stop.CONVERGED
        gains = constraint.collapse(result.mixture)
        self.collapsed_, self._collapse_gain = gains > 0.5, float(self.weights_ @ gains)
        self._constant = starter.constant if self.covariance_type != "spherical" else np.arange(0)
        if self.max_iter and self.tol:  # A tolerance of zero asks for exactly max_iter steps
            warn_unless_converged(result.stop, result.steps, self)
        if self.collapsed_.any():
            warnings.warn(
                f"Components {np.flatnonzero(self.collapsed_).tolist()} of this GaussianMixture "
                "have collapsed onto tied values or too few rows, which inflates `score`; `bic` "
                "and `aic` allow for it. Use fewer components, or leave out columns of few values.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        return self.fit(X, y, sample_weight).predict(X)

    def predict(self, X: Any) -> Array:
        """The number of each row's likeliest component."""
        return to_host(self._judge(X, Densities.likeliest)).astype(np.intp)

    def predict_proba(self, X: Any) -> Array:
        """Each component's probability, for each row."""
        return self._judge(X, Densities.shares)

    def score_samples(self, X: Any) -> Array:
        """The log density at each row."""
        return self._judge(X, Densities.log_density)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density."""
        return float(self.score_samples(X).mean())

    def bic(self, X: Any) -> float:
        """The Bayesian information criterion: lower is better, and collapse earns nothing."""
        deviance, rows = self._deviance(X)
        return deviance + self._n_parameters() * math.log(rows)

    def aic(self, X: Any) -> float:
        """Akaike's criterion: lower is better, and collapse earns nothing."""
        return self._deviance(X)[0] + 2 * self._n_parameters()

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Random rows from the mixture, and the component that each came from."""
        self._require_fitted()
        if not rule.COUNT.accepts(n_samples):
            raise InputError(f"n_samples must be {rule.COUNT.words}, not {n_samples!r}.")
        random = rule.generator(self.random_state)
        counts, parts = random.multinomial(n_samples, self.weights_), []
        factors = self._stack(self.precisions_cholesky_)
        for count, mean, factor in zip(counts, self.means_, factors, strict=True):
            noise = random.standard_normal((count, len(mean)))
            gaps = noise / factor if len(factor) == 1 else np.linalg.solve(factor.T, noise.T).T
            parts.append(mean + gaps)
        return np.vstack(parts), np.repeat(np.arange(len(counts)), counts)

    def _scores_a_row(self) -> int:
        return self.n_components

    def _require_room(self, n_rows: int, width: int) -> None:
        require_enough_rows(n_rows, self.n_components, "n_components")
        if n_rows < 2:
            raise InputError("A GaussianMixture needs at least 2 rows, but n_samples=1.")
        cells = self.n_components * width**2
        if self.covariance_type in ("full", "tied") and cells > _MOST_COVARIANCE_CELLS:
            raise InputError(
                f"{self.n_components} covariances of {width:,} features take "
                f"{cells * 8 / 1e9:.1f} GB, and a fit holds about ten such sets. "
                "Use covariance_type='diag', or reduce the features with PCA first."
            )

    def _start(self, starter: Starter, width: int) -> Mixture:
        count, given = self.n_components, {}
        if self.weights_init is not None:
            weights = as_given(self.weights_init, (count,), "weights_init")
            if weights.min() < 0 or abs(weights.sum() - 1) > 1e-6:
                raise InputError("weights_init must not be negative, and must add up to 1.")
            given["weights"] = weights / weights.sum()
        if self.means_init is not None:
            given["means"] = as_given(self.means_init, (count, width), "means_init")
        if self.precisions_init is not None:
            given["covariances"] = self._given_covariances(starter.constraint, width)
        if len(given) == len(Mixture._fields):
            return Mixture(**given)
        if "means" in given:
            return starter.around(given["means"])._replace(**given)
        starts = None if isinstance(self.n_init, str) else self.n_init
        return starter.best(self.init_params, starts)._replace(**given)

    def _given_covariances(self, constraint: Constraint, width: int) -> Array:
        form, count = self.covariance_type, self.n_components
        shape = forms.public_shape(form, count, width)
        given = as_given(self.precisions_init, shape, "precisions_init")
        stack = forms.from_public(form, given, count, width).copy()
        uneven = not constraint.is_diagonal and abs(stack - stack.mT).max() > 1e-6 * stack.max()
        if uneven or not constraint.exceeds(stack, np.zeros(width)).all():
            raise InputError("precisions_init must be symmetric and positive definite.")
        return constraint.floored(_times_transpose(constraint.factors(stack)))

    def _last_fit(self, constraint: Constraint) -> Mixture:
        count, width = self.n_components, len(constraint.floor)
        shape = forms.public_shape(self.covariance_type, count, width)
        if self.covariances_.shape != shape or len(self.weights_) != count:
            raise InputError("warm_start needs the last fit's n_components and covariance_type.")
        covariances = constraint.floored(self._stack(self.covariances_).copy())
        return Mixture(self.weights_, self.means_, covariances)

    def _attributes(self, mixture: Mixture, constraint: Constraint) -> dict[str, Any]:
        factors, form = constraint.factors(mixture.covariances), self.covariance_type
        return {
            "weights_": mixture.weights,
            "means_": mixture.means,
            "covariances_": forms.to_public(form, mixture.covariances),
            "precisions_": forms.to_public(form, _times_transpose(factors)),
            "precisions_cholesky_": forms.to_public(form, factors),
        }

    def _stack(self, values: Array) -> Array:
        return forms.from_public(self.covariance_type, values, *self.means_.shape)

    def _judge(self, X: Any, method: Any) -> Array:
        rows = self._rows(self._matrix(X))
        # Users may replace these attributes, so they are checked and laid out for each call
        means, factors = np.array(self.means_, np.float64, order="C"), self.precisions_cholesky_
        count, form = len(self.weights_), self.covariance_type
        shape = forms.public_shape(form, count, rows.n_features)
        if means.shape != (count, rows.n_features) or factors.shape != shape:
            raise InputError("The fitted attributes do not fit covariance_type, or one another.")
        factors = self._stack(factors)
        if factors.shape[1] > 1 and (factors * np.tri(rows.n_features, k=-1)).any():  # Lower ones
            factors = np.linalg.cholesky(_times_transpose(factors)[:, ::-1, ::-1])[:, ::-1, ::-1]
        densities = Densities.of(self.weights_, means, factors)
        if len(self._constant) and method is not Densities.log_density:
            densities = densities.without(self._constant)
        result = rows.map(lambda batch: method(densities, batch.X))
        if not math.isfinite(namespace(result).sum(result if result.ndim == 1 else result[:, 0])):
            reject_overflow(rows)
        return result

    def _deviance(self, X: Any) -> tuple[float, int]:
        densities = self.score_samples(X)
        return float(-2 * (densities.sum() - len(densities) * self._collapse_gain)), len(densities)

    def _n_parameters(self) -> int:
        """A constant column has none."""
        count, width = self.means_.shape
        return forms.free_parameters(self.covariance_type, count, width - len(self._constant))

    def _check_state(self) -> None:
        super()._check_state()
        self._check_parameters()
        count, width = max(np.size(self.weights_), 1), self._matrix_width()
        self._expect("weights_", (count,))
        self._expect("means_", (count, width))
        for name in ("covariances_", "precisions_cholesky_"):
            self._expect(name, forms.public_shape(self.covariance_type, count, width))
        self._expect("_constant", (np.size(self._constant),), kind="i")
        if not np.isin(self._constant, np.arange(width)).all():
            raise InputError("GaussianMixture names a column that it does not have")


def _times_transpose(factors: Array) -> Array:
    return factors**2 if factors.shape[1] == 1 else factors @ factors.mT
