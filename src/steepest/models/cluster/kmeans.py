"""k-means."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from steepest.core import parameters as rule
from steepest.core.arrays import EPSILON, Array, namespace
from steepest.core.engine.block import Batch
from steepest.core.engine.rows import Rows
from steepest.core.estimator import Estimator, fitting
from steepest.core.solvers.result import Stop, warn_unless_converged
from steepest.core.statistics.moments import reject_overflow
from steepest.core.statistics.sums import Sums
from steepest.errors import InputError
from steepest.models.cluster.centres import Centres
from steepest.models.cluster.given import ARRAY, as_given, require_enough_rows
from steepest.models.cluster.lloyd import Clustering, lloyd
from steepest.models.cluster.starts import find_start

# Centres that still move by less than this share of the variance within clusters need no warning
_HARMLESS_SHIFT = 1e-3


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """Centres that make the sum of squared distances from each row to its nearest one least.

    Parameters
    ----------
    n_clusters : int
    init : "k-means++", "random", array of centres, or function of (X, n_clusters, random_state)
        From given centres, the steps and the labels are those of Lloyd's algorithm.
    n_init : int or "auto"
        How many starts to try, on a sample if there are many rows. "auto" is 2 to 10.
    max_iter : int
    tol : float
        Stop once the centres' squared moves add up to this share of the columns' mean variance.
        By default, stop only when no row changes cluster.
    random_state : int, generator or None
    verbose, copy_x, algorithm
        Accepted as in scikit-learn. They change nothing.

    Attributes
    ----------
    cluster_centers_, labels_
    inertia_
        The weighted sum of squared distances.
    n_iter_, converged_
    """

    _is_pass_based = True
    _rules: ClassVar = {
        "n_clusters": rule.COUNT,
        "init": rule.one_of("k-means++", "random") | ARRAY | rule.Rule(callable, "a function"),
        "n_init": rule.COUNT | rule.one_of("auto"),
        "max_iter": rule.COUNT,
        "tol": rule.NOT_NEGATIVE,
        "random_state": rule.SEED,
        "algorithm": rule.one_of("lloyd", "elkan"),
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 0.0,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        rows = self._weighted_rows(X, sample_weight)
        require_enough_rows(rows.n_given, self.n_clusters, "n_clusters")
        results = (self._descend(rows, start) for start in self._starts(rows))
        result = min(results, key=lambda result: result.inertia)
        self.cluster_centers_, self.inertia_ = result.centres, result.inertia
        self.n_iter_, self.converged_ = result.steps, result.stop is Stop.CONVERGED
        # Rows that weigh nothing have labels too
        self.labels_ = (
            self.predict(X) if rows.n_rows < rows.n_given else result.rows.column("label")
        )
        if result.shift > _HARMLESS_SHIFT:
            warn_unless_converged(result.stop, result.steps, self)
        if result.found < self.n_clusters:
            reason = ": X has no more distinct rows than that" if result.inertia == 0 else ""
            warnings.warn(
                f"KMeans found only {result.found} distinct clusters, "
                f"not n_clusters={self.n_clusters}{reason}.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return self

    def predict(self, X: Any) -> Array:
        """The number of each row's nearest centre."""
        rows = self._rows(self._matrix(X))
        labels = rows.map(self._centres(rows).nearest)
        if namespace(labels).min(labels) < 0:
            reject_overflow(rows)
        return labels

    def transform(self, X: Any) -> Array:
        """Each row's distance to each centre."""
        rows = self._rows(self._matrix(X))
        centres = self._centres(rows)
        is_single = rows.precision != EPSILON

        def measure(batch: Batch) -> Array:
            distances = centres.distances(batch.X, is_single)
            if not namespace(distances).max(distances[:, 0]) < np.inf:
                reject_overflow(rows)
            return distances

        return rows.map(measure)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of these rows."""
        rows = self._weighted_rows(X, sample_weight, first=False)
        centres = self._centres(rows)
        (inertia,) = rows.reduce(
            lambda batch: Sums([batch.total(centres.errors(batch.X, centres.nearest(batch)))])
        )
        if not inertia < np.inf:
            reject_overflow(rows)
        return -inertia

    def _starts(self, rows: Rows) -> list[Array]:
        trials = None if isinstance(self.n_init, str) else self.n_init
        shape = (self.n_clusters, rows.n_features)
        if isinstance(self.init, str):
            random = rule.generator(self.random_state)
            return [find_start(rows, self.n_clusters, trials, random, self.init == "k-means++")]
        if not callable(self.init):
            return [as_given(self.init, shape, "init")]
        state = check_random_state(int(rule.generator(self.random_state).integers(2**31)))
        matrix = rows.held().matrix()
        return [
            as_given(self.init(matrix, self.n_clusters, random_state=state), shape, "init")
            for _ in range(trials or 10)
        ]

    def _descend(self, rows: Rows, start: Array) -> Clustering:
        def watch(centres: Array) -> bool:
            return self._on_step(lambda: {"cluster_centers_": centres})

        return lloyd(rows, start, self.max_iter, self.tol, watch)

    def _scores_a_row(self) -> int:
        return self.n_clusters

    def _centres(self, rows: Rows) -> Centres:
        """Users may replace `cluster_centers_`, so it is laid out anew for each call."""
        points = np.ascontiguousarray(self.cluster_centers_, np.float64)
        if points.ndim != 2 or points.shape[1] != rows.n_features or not len(points):
            raise InputError("cluster_centers_ must have a column for each feature.")
        return Centres(points, rows.is_sparse)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _check_state(self) -> None:
        super()._check_state()
        self._expect("cluster_centers_", (max(len(self.cluster_centers_), 1), self._matrix_width()))
