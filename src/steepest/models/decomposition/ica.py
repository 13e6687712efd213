"""Independent component analysis: x = mean + mixing @ s, with independent sources s."""

import functools
import warnings
from typing import Any, ClassVar, Self

import numpy as np

from steepest.core import parameters as rule
from steepest.core.arrays import Array
from steepest.core.engine.rows import Rows
from steepest.core.estimator import fitting
from steepest.core.inputs import as_finite
from steepest.core.solvers.result import Stop, warn_unless_converged
from steepest.errors import InputError
from steepest.models.decomposition.base import Decomposition, inverse, signs_of
from steepest.models.decomposition.independence import Sources, approach, nearest_rotation, separate
from steepest.models.decomposition.whitening import Whitening, whitening_of

_SAMPLE_ROWS_A_SOURCE = 500
_FEWEST_SAMPLE_ROWS = 4000


class ICA(Decomposition):
    """Independent sources, peaked like speech or flat like a tone, from their linear mixtures.

    Parameters
    ----------
    n_components : int, optional
        The number of sources. By default the rank of the rows: flat channels, repeated channels
        and rounding do not count.
    max_iter : int
        The most steps, after a rough start.
    tol : float
        Stop when no entry of the gradient over rotations exceeds this.
    w_init : array of shape (n_components, n_components), optional
        The rotation of the whitened rows to start from.
    random_state : int, optional
        Seeds the start.
    algorithm, fun, whiten, whiten_solver
        Accepted for `FastICA`'s sake. `fun` and `whiten` must keep their defaults.

    Attributes
    ----------
    components_, mixing_, mean_
        Sources are `(X - mean_) @ components_.T`, and X is `sources @ mixing_.T + mean_`. They have
        variance 1, and come loudest first.
    whitening_
        The first part of `components_`, which leaves only a rotation to find.
    non_gaussianity_
        In standard errors: positive for a peaked source, negative for a flat one. Sources within
        about 5 of zero may be Gaussian, and several of those cannot be told apart.
    n_components_, n_iter_, converged_
    """

    _accepts_sparse = False
    _rules: ClassVar = {
        "n_components": rule.NONE | rule.COUNT,
        "max_iter": rule.COUNT,
        "tol": rule.NOT_NEGATIVE,
        "random_state": rule.SEED,
        "fun": rule.one_of("logcosh"),
        "whiten": rule.one_of("unit-variance"),
    }

    mixing_: Array

    def __init__(
        self,
        n_components: int | None = None,
        *,
        max_iter: int = 1000,
        tol: float = 1e-6,
        w_init: Any = None,
        random_state: Any = None,
        algorithm: str = "parallel",
        fun: str = "logcosh",
        whiten: str = "unit-variance",
        whiten_solver: str = "svd",
    ) -> None:
        self.n_components = n_components
        self.max_iter = max_iter
        self.tol = tol
        self.w_init = w_init
        self.random_state = random_state
        self.algorithm = algorithm
        self.fun = fun
        self.whiten = whiten
        self.whiten_solver = whiten_solver

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        rows = self._all_rows(X, sample_weight)
        white = whitening_of(rows, self.n_components)
        self.whitening_, self.n_components_ = white.encoder, len(white.encoder)
        self._check_rank()
        sources, result = separate(
            functools.partial(Sources.of, rows, white.mean),
            self._start(rows, white),
            self.tol,
            self.max_iter,
            lambda sources: self._on_step(lambda: _attributes(sources, white)),
        )
        self.__dict__.update(_attributes(sources, white))
        self.n_iter_, self.converged_ = max(result.steps, 1), result.stop is Stop.CONVERGED
        warn_unless_converged(result.stop, result.steps, self)
        return self

    def _check_rank(self) -> None:
        rank = self.n_components_
        if rank == 0:
            raise InputError("Every column of X is constant, so there are no sources to find.")
        if rank < (self.n_components or 0):
            warnings.warn(
                f"n_components={self.n_components}, but X has rank {rank}: only {rank} "
                f"{'source' if rank == 1 else 'sources'} can be found.",
                stacklevel=4,
            )

    def _start(self, rows: Rows, white: Whitening) -> Array:
        """The given rotation; or a random one, roughly fitted to a sample if the rows are many."""
        count = self.n_components_
        if self.w_init is not None:
            given = as_finite(self.w_init, "w_init")
            if given.shape != (count, count):
                raise InputError(f"w_init must have the shape {count, count}, not {given.shape}.")
            return nearest_rotation(given) @ white.encoder
        turn = nearest_rotation(rule.generator(self.random_state).normal(size=(count, count)))
        size = min(max(_SAMPLE_ROWS_A_SOURCE * count, _FEWEST_SAMPLE_ROWS), rows.n_rows // 5)
        is_enough = size >= max(_SAMPLE_ROWS_A_SOURCE * count, _FEWEST_SAMPLE_ROWS) / 3
        measure = functools.partial(
            Sources.of, rows.sample(size) if is_enough else rows, white.mean
        )
        return approach(measure, turn @ white.encoder)

    def _encoder(self) -> Array:
        return self.components_

    def _decoder(self) -> Array:
        return self.mixing_.T

    def _check_state(self) -> None:
        super()._check_state()
        self._expect("mixing_", self.components_.shape[::-1])


def _attributes(sources: Sources, white: Whitening) -> dict[str, Any]:
    """The order and the signs go by standardised channels, so that units change neither."""
    mixing = sources.unmixing @ white.decoder.T @ white.decoder
    standard = mixing * inverse(white.deviation)
    order, signs = np.argsort(-np.vecdot(standard, standard), kind="stable"), signs_of(standard)
    return {
        "mean_": white.mean,
        "components_": (signs * sources.unmixing)[order],
        "mixing_": (signs * mixing)[order].T.copy(),
        "non_gaussianity_": sources.non_gaussianity()[order],
    }
