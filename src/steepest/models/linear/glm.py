"""Generalised linear models: regression for counts, shares and skewed amounts."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if

from steepest.core import parameters as rule
from steepest.core.arrays import Array
from steepest.core.engine.block import Batch
from steepest.core.engine.rows import Rows
from steepest.core.estimator import fitting
from steepest.core.inputs import (
    as_finite,
    as_numbers,
    as_some_weights,
    as_target,
    as_weights,
    require_rows,
)
from steepest.core.solvers.result import Result
from steepest.core.statistics.sums import Sums
from steepest.errors import InputError
from steepest.models.linear import families, refits
from steepest.models.linear.cost import LinearCost
from steepest.models.linear.least_squares import LeastSquares
from steepest.models.linear.solving import solver_rules

_BY_POWER = {0: families.Gaussian, 1: families.Poisson, 2: families.Gamma}
_POWERS = {"gaussian": 0, "normal": 0, "poisson": 1, "gamma": 2}
_NEGATIVE_BINOMIAL = ("negative_binomial", "negative binomial", "negative-binomial")


class GLM(LeastSquares):
    """Minimise `mean(deviance) / 2`, plus `alpha` times the penalty of `ElasticNet`.

    Parameters
    ----------
    family : {"gaussian", "binomial", "poisson", "gamma", "tweedie", "negative_binomial"}
        The link is the identity for Gaussian, the logit for binomial, and the log for the rest.
        A binomial y is a share from 0 to 1, weighted by its number of trials.
    alpha : float
        The penalty's strength, as in scikit-learn's `PoissonRegressor`. The intercept has none.
    l1_ratio : float
        0 is a ridge penalty, 1 the lasso's, and between is a mix.
    power : float
        Tweedie's variance is in proportion to `mean ** power`: 0, or at least 1.
    dispersion : float, optional
        The negative binomial's variance is `mean + dispersion * mean ** 2`. If unset, it is fitted.
    firth : bool
        Use Firth's correction (binomial only), which stays finite under separation.
    warm_start : bool
        Start from the last fit.
    fit_intercept, solver, learning_rate, batch_size, tol, max_iter, random_state
        As in `LinearRegression`.

    Attributes
    ----------
    coef_, intercept_, history_, n_iter_, converged_
        As in `LinearRegression`.
    dispersion_ : float
        The negative binomial's dispersion.
    """

    _several_targets = False
    _rules: ClassVar = solver_rules() | {
        "family": rule.one_of("gaussian", "binomial", "poisson", "gamma", "tweedie")
        | rule.one_of("normal", *_NEGATIVE_BINOMIAL)._replace(words="'negative_binomial'"),
        "alpha": rule.NOT_NEGATIVE,
        "l1_ratio": rule.FRACTION,
        "power": rule.number(lambda value: value == 0 or 1 <= value < 100, "0, or at least 1"),
        "dispersion": rule.NONE | rule.NOT_NEGATIVE,
        "firth": rule.FLAG,
        "warm_start": rule.FLAG,
    }

    def __init__(
        self,
        family: str = "gaussian",
        *,
        alpha: float = 0.0,
        l1_ratio: float = 0.0,
        power: float = 1.5,
        dispersion: float | None = None,
        firth: bool = False,
        fit_intercept: bool = True,
        solver: str = "auto",
        learning_rate: float | None = None,
        batch_size: int = 32,
        tol: float | None = None,
        max_iter: int | None = None,
        warm_start: bool = False,
        random_state: Any = None,
    ) -> None:
        self.family = family
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.power = power
        self.dispersion = dispersion
        self.firth = firth
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.random_state = random_state

    @fitting
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, exposure: Any = None
    ) -> Self:
        """`offset` is added to each row's eta. `exposure` multiplies its mean (log link only)."""
        rows, family = self._training_rows(X, y, sample_weight, offset, exposure), self._family()
        penalty = self.alpha and self.alpha * _total_weight(rows)
        if isinstance(family, families.Gaussian) and not self._l1_share():
            self._fit_squares(rows, penalty)
            return self

        def fit(
            rows: Rows, family: families.Family, warm: Array | None
        ) -> tuple[LinearCost, Result]:
            return self._minimise(rows, family, penalty, warm)

        if self.firth:
            cost, result = refits.fit_firth(fit, rows, self.fit_intercept)
        elif self._fits_dispersion():
            cost, result = refits.fit_negative_binomial(fit, rows, self._warm_parameters())
        else:
            cost, result = fit(rows, family, self._warm_parameters())
        self._finish(cost, result)
        if self.firth:  # The estimate is not the likelihood's maximum
            self._inference.statistics.pop("likelihood_ratio_p_value", None)
        if self.family in _NEGATIVE_BINOMIAL:
            fitted = isinstance(cost.family, families.NegativeBinomial)
            self.dispersion_ = cost.family.parameter if fitted else 0.0
            self._inference.statistics["dispersion"] = self.dispersion_
        return self

    @available_if(lambda self: not (self.firth or self._fits_dispersion() or self._l1_share()))
    @fitting
    def partial_fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, exposure: Any = None
    ) -> Self:
        """Add rows: exactly for Gaussian, otherwise by one pass of stochastic descent."""
        first = "coef_" not in vars(self)
        rows = self._training_rows(X, y, sample_weight, offset, exposure, first=first)
        weight = _total_weight(rows) + (0.0 if first else self._seen[1])
        if isinstance(family := self._family(), families.Gaussian):
            self._fit_more_squares(rows, self.alpha * weight)
        else:
            self._descend_once(rows, family, self.alpha * weight)
        return self

    def predict(self, X: Any, *, offset: Any = None, exposure: Any = None) -> Array:
        """The mean of y. With no `offset` or `exposure`, that at offset 0 or for one unit."""
        matrix, family = self._matrix(X), self._family()
        shift = self._offset(matrix.shape[0], offset, exposure, predicting=True)

        def mean(batch: Batch) -> Array:
            eta = self._eta(batch)
            eta = eta + 0 * eta  # An infinite eta becomes NaN, and so is noticed
            return family.mean(eta if shift is None else eta + batch.columns["offset"])

        return self._map_rows(self._rows(matrix, offset=shift), mean)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, exposure: Any = None
    ) -> float:
        """The share of deviance explained, as in scikit-learn's GLMs. For Gaussian that is R2."""
        mean = self.predict(X, offset=offset, exposure=exposure)
        y, weight = self._targets(y, len(mean)), as_weights(sample_weight, len(mean))
        family = self._family(vars(self).get("dispersion_"))
        least = family.least_loss(y)
        if least is None:
            return float(r2_score(y, mean, sample_weight=weight))
        average = np.full(len(y), np.average(y, weights=weight))
        with np.errstate(divide="ignore", invalid="ignore"):
            etas = (family.link(guess).clip(-700, 700) for guess in (mean, average))
            fitted, null = (
                np.average(family.loss_and_slope(y, eta)[0] - least, weights=weight) for eta in etas
            )
            return float(1 - fitted / null)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family not in ("gaussian", "normal")
        return tags

    def _l1_share(self) -> float:
        return self.l1_ratio if self.alpha else 0.0

    def _fits_dispersion(self) -> bool:
        return self.family in _NEGATIVE_BINOMIAL and self.dispersion is None

    def _family(self, dispersion: float | None = None) -> families.Family:
        if self.family == "binomial":
            return families.Binomial()
        if self.family in _NEGATIVE_BINOMIAL:
            dispersion = dispersion or self.dispersion
            return families.NegativeBinomial(dispersion) if dispersion else families.Poisson()
        power = _POWERS.get(self.family, self.power)
        return _BY_POWER[int(power)]() if power in _BY_POWER else families.Tweedie(power)

    def _training_rows(
        self, X: Any, y: Any, sample_weight: Any, offset: Any, exposure: Any, first: bool = True
    ) -> Rows:
        model = self._detached()

        def prepare(
            n_rows: int, y: Any = None, weight: Any = None, offset: Any = None, exposure: Any = None
        ) -> dict[str, Any]:
            y, shift = model._targets(y, n_rows), model._offset(n_rows, offset, exposure)
            if shift is not None and isinstance(model._family(), families.Gaussian):
                y, shift = y - shift, None
            return {"y": y, "weight": as_some_weights(weight, n_rows), "offset": shift}

        given = {"y": y, "weight": sample_weight, "offset": offset, "exposure": exposure}
        return self._rows_of(X, prepare, first=first, **given)

    def _targets(self, y: Any, n_rows: int) -> Array:
        y, family = as_finite(as_target(y, n_rows), "y"), self._family()
        needs = f"For family={self.family!r}, y must"
        if isinstance(family, families.Binomial):
            require_rows((y >= 0) & (y <= 1), y, f"{needs} be a share from 0 to 1")
        elif family.can_separate:
            require_rows(y >= 0, y, f"{needs} not be negative")
        elif isinstance(family, families.LogLink):
            require_rows(y > 0, y, f"{needs} be positive")
        return y

    def _offset(
        self, n_rows: int, offset: Any, exposure: Any, *, predicting: bool = False
    ) -> Array | None:
        shift = None if offset is None else as_numbers(offset, n_rows, "offset")
        if exposure is None:
            return shift
        if not isinstance(self._family(), families.LogLink):
            raise InputError(f"exposure needs a log link, which family={self.family!r} lacks.")
        exposure = as_numbers(exposure, n_rows, "exposure")
        valid = exposure >= 0 if predicting else exposure > 0
        require_rows(valid, exposure, "exposure must be positive")
        with np.errstate(divide="ignore"):
            return np.log(exposure) + (0.0 if shift is None else shift)

    def _needs_reference_levels(self) -> bool:
        return self.fit_intercept and not self.alpha

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.firth and (self.family != "binomial" or self.alpha or self.solver != "auto"):
            raise InputError("firth=True needs family='binomial', alpha=0 and solver='auto'.")


def _total_weight(rows: Rows) -> float:
    return rows.reduce(lambda batch: Sums((batch.total_weight(),)))[0]
