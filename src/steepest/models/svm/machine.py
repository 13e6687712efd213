"""What `SVC` and `SVR` share: the kernel, the support vectors and the decision values."""

import functools
import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import scipy.sparse

from steepest.core import parameters as rule
from steepest.core.arrays import Array
from steepest.core.engine.memory import MemoryRows
from steepest.core.estimator import Estimator
from steepest.core.inputs import as_weights
from steepest.core.progress import unwatched
from steepest.core.solvers.result import Stop, warn_unless_converged
from steepest.core.statistics.moments import column_moments
from steepest.errors import InputError
from steepest.models.svm.dual import Limits, Solution
from steepest.models.svm.expansion import Expansion
from steepest.models.svm.gram import Space
from steepest.models.svm.similarity import SPARSE_COST, Formula, Given
from steepest.models.svm.trainer import Trainer

C_RULE = rule.number(lambda value: value > 0, "a positive number or infinity")

# A fit on noisy rows with two cores, for each pair of rows and each feature; and for each machine
_SECONDS_A_PRODUCT = 3e-11
_SECONDS_A_MACHINE = 1e-3
_LONGEST_FIT_SECONDS = 1200
_FEWEST_PRODUCTS_TO_SCREEN = 1e8
_VALUES_AT_ONCE = 1 << 20


class KernelMachine(Estimator):
    """The base of estimators whose model is a weighted sum of kernel values."""

    _rules: ClassVar = {
        "C": C_RULE,
        "kernel": rule.one_of("linear", "poly", "rbf", "sigmoid", "precomputed")
        | rule.Rule(callable, "a function"),
        "degree": rule.whole_number(0),
        "gamma": rule.one_of("scale", "auto") | rule.NOT_NEGATIVE,
        "coef0": rule.number(math.isfinite, "a number"),
        "shrinking": rule.FLAG,
        "tol": rule.POSITIVE,
        "cache_size": rule.POSITIVE,
        "max_iter": rule.COUNT | rule.number(lambda value: value == -1, "-1"),
    }
    _alternative: ClassVar[str]

    C: float
    kernel: Any
    degree: int
    gamma: float | str
    coef0: float
    shrinking: bool
    tol: float
    cache_size: float
    max_iter: int

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def __getstate__(self) -> dict[str, Any]:
        # Packed for this processor
        return {name: value for name, value in super().__getstate__().items() if name != "_packed"}

    @property
    def coef_(self) -> Array:
        """The weights of each machine, where the kernel is linear."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        self._require_fitted()
        return self._coef

    @property
    def margin_(self) -> Array:
        """For each machine, the distance from its boundary to its margin in the kernel's space."""
        self._require_fitted()
        with np.errstate(divide="ignore"):
            return self._squared_norms**-0.5

    def _refuse_if_too_long(self, rows: MemoryRows, squares: float, machines: float) -> None:
        """`squares` is the sum over the machines of their numbers of rows, squared."""
        depth = min(rows.n_features, SPARSE_COST * rows.n_stored / rows.n_rows)
        seconds = machines * _SECONDS_A_MACHINE
        if self.kernel not in ("linear", "precomputed"):
            seconds += squares * (depth + 40) * _SECONDS_A_PRODUCT
        if seconds > _LONGEST_FIT_SECONDS and self.max_iter == -1:
            span = (
                f"{seconds / 3600:,.1f} hours" if seconds > 5400 else f"{seconds / 60:.0f} minutes"
            )
            many = f", in {machines:,.0f} machines (is y a class?)," if machines > 1e5 else ""
            raise InputError(
                f"Fitting {type(self).__name__} to {rows.n_rows:,} rows and {rows.n_features:,} "
                f"columns{many} could take about {span}: the time grows with "
                f"the square of the rows. Use {self._alternative}, or a sample of the rows. "
                "To fit it all the same, set max_iter."
            )

    def _trainer(self, rows: MemoryRows, sample_weight: Any) -> Trainer:
        """Settle the kernel for these rows."""
        X, (origin, kept) = rows.matrix(), rows.origin()
        height = origin.shape[0]
        self.shape_fit_ = (height, rows.n_features)
        self._gamma, self._centre, self._sparse = 0.0, None, False
        if self.kernel == "precomputed":
            if rows.is_sparse:
                raise InputError("Sparse precomputed kernels are not supported.")
            if height != rows.n_features:
                raise InputError(
                    f"Precomputed matrix must be a square matrix, not {self.shape_fit_}."
                )
            X = X if len(kept) == height else X[:, kept]
        if self.kernel in ("precomputed", "linear") or callable(self.kernel):
            rows.require_finite()
        else:
            # Class weights change the cost, but not the geometry
            weight = as_weights(sample_weight, height)
            given = rows if weight is None and not rows.has("weight") else None
            given = given or self._rows(origin, weight=weight).held()
            formula = Formula.fitted_to(X, column_moments(given), self.kernel, self.gamma)
            self._gamma, self._centre, self._sparse = formula.gamma, formula.centre, formula.sparse
        max_iter = None if self.max_iter == -1 else int(self.max_iter)
        limits = Limits(self.tol, max_iter, unwatched, self.cache_size * 2**20, self.shrinking)
        space = None if self.kernel == "linear" else Space(self._kernel(), X)
        return Trainer(X, kept, space, limits, self._on_step)

    def _finish(self, trainer: Trainer, support: Array, solutions: list[Solution]) -> None:
        """Store what follows from the solutions, once `dual_coef_` and `n_support_` are set."""
        self.__dict__.pop("_coef", None)
        self._packed = {}
        self.support_ = trainer.kept[support].astype(np.int32)
        self.support_vectors_ = np.empty((0, 0))
        if self.kernel != "precomputed":
            self.support_vectors_ = trainer.X[support].astype(np.float64, copy=False)
        self.intercept_ = np.array([solution.intercept for solution in solutions])
        self._squared_norms = np.array([max(solution.squared_norm, 0.0) for solution in solutions])
        if self.kernel == "linear":
            self._coef = np.array([solution.coef for solution in solutions])
        self.converged_ = trainer.stop is Stop.CONVERGED
        self.fit_status_ = int(not self.converged_)
        warn_unless_converged(trainer.stop, max(solution.steps for solution in solutions), self)

    def _kernel(self) -> Formula | Given:
        if self.kernel == "precomputed" or callable(self.kernel):
            return Given(self.kernel if callable(self.kernel) else None)
        return Formula(
            self.kernel, self._gamma, self.degree, self.coef0, self._centre, self._sparse
        )

    @functools.cached_property
    def _packed(self) -> dict[Any, Expansion]:
        return {}

    def _expansion(self, dtype: Any) -> Expansion:
        if dtype in self._packed:
            return self._packed[dtype]
        given = self.kernel == "precomputed"
        index = self.support_ if given else np.arange(len(self.support_))
        parts = self.support_vectors_, index, self.n_support_, self.dual_coef_
        return self._packed.setdefault(dtype, Expansion(self._kernel(), *parts, dtype))

    def _decide(self, X: Any, use: Callable[[Array], Array], *, signs_only: bool = False) -> Array:
        """`use` of the decision values, which have a column for each machine.

        With `signs_only`, values that are far from zero may be rounded.
        """
        X = self._matrix(X)
        if not np.isfinite(X if isinstance(X, np.ndarray) else X.data).all():
            self._rows(X).require_finite()
        if self.kernel == "precomputed" and scipy.sparse.issparse(X):
            X = X.toarray()
        count, height = X.shape[0], max(1, _VALUES_AT_ONCE // len(self.intercept_))
        products = (X.size + 16 * count) * len(self.support_)
        screen = signs_only and self.kernel == "rbf" and products > _FEWEST_PRODUCTS_TO_SCREEN
        results = []
        for start in range(0, count, height):
            part = X if count <= height else X[start : start + height]
            with np.errstate(over="ignore", invalid="ignore"):
                values = self._screened_values(part) if screen else self._values(part)
                if not math.isfinite(values.sum()):
                    raise InputError("X is too large: the kernel's values overflow.")
            results.append(use(values))
        return results[0] if count <= height else np.concatenate(results)

    def _values(self, X: Any) -> Array:
        if "_coef" not in vars(self):
            return self._expansion(np.float64)(X) + self.intercept_
        X = X if scipy.sparse.issparse(X) or X.flags.forc else X.copy()
        return self._rows(X).map(lambda batch: batch.X.matvec(self._coef).T + self.intercept_)

    def _screened_values(self, X: Any) -> Array:
        """In float32, but for the rows whose signs that leaves in doubt."""
        rough = self._expansion(np.float32)
        values = rough(X) + self.intercept_
        doubtful = np.flatnonzero(~(np.abs(values) > rough.error).all(axis=1))
        if len(doubtful):
            values[doubtful] = self._values(X[doubtful])
        return values

    def _check_state(self) -> None:
        super()._check_state()
        self._check_parameters()
        classes, count = len(self.n_support_), len(self.support_)
        machines, width = max(classes * (classes - 1) // 2, 1), self._matrix_width()
        self._expect("n_support_", (len(getattr(self, "classes_", [0])),), kind="i")
        self._expect("support_", (count,), kind="i")
        self._expect("dual_coef_", (max(classes - 1, 1), count))
        self._expect("intercept_", (machines,))
        self._expect("_gamma", ())
        if self._centre is not None:
            self._expect("_centre", (width,))
        if self.kernel == "linear" or "_coef" in vars(self):
            self._expect("_coef", (machines, width))
        vectors = self.support_vectors_
        if self.kernel == "precomputed":
            fits = bool(((self.support_ >= 0) & (self.support_ < width)).all())
        else:
            fits = vectors.shape == (count, width) and vectors.dtype == np.float64
        if not (fits and self.n_support_.min() >= 0 and self.n_support_.sum() == count):
            raise InputError(f"{type(self).__name__}'s support vectors do not fit together")
