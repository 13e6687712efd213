"""Bayesian linear regression, with the noise and the prior chosen by the evidence."""

import math
from typing import Any, ClassVar, Self

import numpy as np

from steepest.core import parameters as rule
from steepest.core.arrays import EPSILON, Array, beside, namespace
from steepest.core.engine.block import Batch
from steepest.core.engine.rows import Rows
from steepest.core.estimator import fitting
from steepest.core.solvers.result import Stop, warn_unless_converged
from steepest.core.statistics.moments import Moments
from steepest.core.statistics.root import Root
from steepest.models.linear.base import LinearRegressor
from steepest.models.linear.normal_equations import NormalEquations
from steepest.models.linear.summary import Inference

_VAGUE = 1e-6


class BayesianRidge(LinearRegressor):
    """y is normal about the line with precision `alpha_`; `coef_` is normal about 0 with `lambda_`.

    Both precisions maximise the evidence, by MacKay's updates.

    Parameters
    ----------
    alpha_1, alpha_2, lambda_1, lambda_2 : float
        The shape and rate of the gamma prior on each precision. An unset rate is 1e-6, or less
        where the units are so small that this would not be vague.
    alpha_init, lambda_init : float, optional
        Where to start. If both are unset, a scan of the evidence decides.
    fit_intercept, tol, max_iter
        As in `LinearRegression`.
    compute_score : bool
        Keep the log evidence at each step in `scores_`.
    copy_X, verbose
        Accepted for scikit-learn's sake.

    Attributes
    ----------
    coef_, intercept_, sigma_
        The posterior mean, and the coefficients' covariance.
    alpha_, lambda_, n_iter_, converged_, scores_
    """

    _several_targets = False
    _rules: ClassVar = {
        **dict.fromkeys(("alpha_1", "lambda_1", "tol"), rule.NOT_NEGATIVE),
        **dict.fromkeys(("alpha_2", "lambda_2"), rule.NONE | rule.NOT_NEGATIVE),
        **dict.fromkeys(("alpha_init", "lambda_init"), rule.NONE | rule.POSITIVE),
        **dict.fromkeys(("fit_intercept", "compute_score"), rule.FLAG),
        "max_iter": rule.COUNT,
    }

    def __init__(
        self,
        *,
        max_iter: int = 10_000,
        tol: float = 1e-8,
        alpha_1: float = _VAGUE,
        alpha_2: float | None = None,
        lambda_1: float = _VAGUE,
        lambda_2: float | None = None,
        alpha_init: float | None = None,
        lambda_init: float | None = None,
        compute_score: bool = False,
        fit_intercept: bool = True,
        copy_X: bool = True,
        verbose: bool = False,
    ) -> None:
        self.max_iter = max_iter
        self.tol = tol
        self.alpha_1 = alpha_1
        self.alpha_2 = alpha_2
        self.lambda_1 = lambda_1
        self.lambda_2 = lambda_2
        self.alpha_init = alpha_init
        self.lambda_init = lambda_init
        self.compute_score = compute_score
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.verbose = verbose

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        rows = self._regression_rows(X, y, sample_weight)
        self._keep_statistic(self._infer(rows, None), rows)
        return self

    @fitting
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result equals one `fit` on all of them."""
        rows = self._more_rows(X, y, sample_weight)
        self._statistic = self._infer(rows, self._earlier_statistic(rows))
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The mean; with `return_std`, also the standard deviation of a new y about it."""
        mean = super().predict(X)
        if not return_std:
            return mean
        return mean, (self._map(X, self._variance) + 1 / self.alpha_) ** 0.5

    @property
    def sigma_(self) -> Array:
        covariance = self._axes.T * self._variances @ self._axes
        if len(self._axes) < len(self.coef_):  # The rows leave the prior as it was elsewhere
            covariance += (np.eye(len(self.coef_)) - self._axes.T @ self._axes) / self.lambda_
        return covariance

    def _variance(self, batch: Batch) -> Array:
        block = batch.X.centred(self.X_offset_)
        along = block.matvec(self._axes) ** 2
        xp = namespace(along)
        variance = beside(along, self._variances) @ along
        if len(self._axes) < len(self.coef_):
            beyond = xp.sum(block.dense() ** 2, axis=1) - xp.sum(along, axis=0)
            variance = variance + xp.clip(beyond, 0.0, None) / self.lambda_
        return variance

    def _infer(self, rows: Rows, earlier: Root | Moments | None) -> Root:
        root = NormalEquations(rows, self.fit_intercept, False, earlier).sharpen()
        centre = root.mean * self.fit_intercept
        reduced = root.triangle
        if not self.fit_intercept:
            reduced = np.vstack((reduced, math.sqrt(root.weight) * root.mean))
        outer, singular, self._axes = np.linalg.svd(reduced[:, :-1], full_matrices=False)
        # What is left of a constant or redundant column is rounding, and must not pass for signal
        distance = np.sqrt(self._axes**2 @ root.mean[:-1] ** 2 * root.weight)
        singular *= singular > 4 * EPSILON * math.sqrt(len(centre)) * (singular[0] + distance)
        along = reduced[:, -1] @ outer
        rest = float(((reduced[:, -1] - outer @ along) ** 2).sum())
        self._maximise_evidence(singular**2, along**2, rest, root.weight, rows.n_features)
        self._variances = 1 / (self.lambda_ + self.alpha_ * singular**2)
        self.coef_ = self.alpha_ * self._variances * singular * along @ self._axes
        self.X_offset_, self.intercept_ = centre[:-1], float(centre[-1] - centre[:-1] @ self.coef_)
        self._inference = Inference.withheld("the fit is Bayesian. Its uncertainty is in sigma_")
        return root

    def _maximise_evidence(
        self, strengths: Array, signals: Array, rest: float, count: float, width: int
    ) -> None:
        """`strengths` are the eigenvalues of X'X, and `signals` y's square along each."""
        variance = (signals.sum() + rest) / count or 1.0
        spread = strengths.sum() / count / width or 1.0
        alpha_2 = _VAGUE * min(1, variance) if self.alpha_2 is None else self.alpha_2
        lambda_2 = _VAGUE * min(1, variance / spread) if self.lambda_2 is None else self.lambda_2

        def evidence(alpha: Any, lambda_: Any) -> Any:
            swell = 1 + np.multiply.outer(alpha / lambda_, strengths)
            misfit = alpha * (rest + (signals / swell).sum(axis=-1)) + np.log(swell).sum(axis=-1)
            prior = self.alpha_1 * np.log(alpha) - alpha_2 * alpha
            prior += self.lambda_1 * np.log(lambda_) - lambda_2 * lambda_
            return prior + (count * np.log(alpha / (2 * math.pi)) - misfit) / 2

        alpha, lambda_ = self.alpha_init or 1 / variance, self.lambda_init or spread / variance
        if self.alpha_init is None and self.lambda_init is None and strengths.any():
            # Columns in mixed units give the evidence a peak for each scale
            seen = strengths[strengths > 0][: max(int(count) - 1, 1)]
            ridges = np.geomspace(seen[-1] / (100 if len(seen) < count - 1 else 1), seen[0], 40)
            misfit = rest + (signals / (1 + strengths / ridges[:, None])).sum(axis=1)
            alphas = count / (misfit + 2 * alpha_2 + EPSILON * variance)
            best = evidence(alphas, alphas * ridges).argmax()
            alpha, lambda_ = alphas[best], alphas[best] * ridges[best]
        path, stop = [(alpha, lambda_)], Stop.MAX_ITER
        while len(path) <= self.max_iter and stop is Stop.MAX_ITER:
            kept = strengths / (strengths + lambda_ / alpha)
            length = (kept * signals / (strengths + lambda_ / alpha)).sum()
            error = rest + ((1 - kept) ** 2 * signals).sum()
            lambda_ = (kept.sum() + 2 * self.lambda_1) / (length + 2 * lambda_2)
            alpha = (count - kept.sum() + 2 * self.alpha_1) / (error + 2 * alpha_2)
            if max(abs(alpha / path[-1][0] - 1), abs(lambda_ / path[-1][1] - 1)) <= self.tol:
                stop = Stop.CONVERGED
            path.append((alpha, lambda_))
        self.alpha_, self.lambda_ = float(alpha), float(lambda_)
        self.scores_ = evidence(*np.array(path).T) if self.compute_score else np.empty(0)
        self.n_iter_, self.converged_ = len(path) - 1, stop is Stop.CONVERGED
        warn_unless_converged(stop, self.n_iter_, self)

    def _check_state(self) -> None:
        super()._check_state()
        self._expect("X_offset_", (len(self.coef_),))
        self._expect("_axes", (np.size(self._variances), len(self.coef_)))
