"""Splits whose pass-based models are fitted through the engine: from disk, or on a cluster."""

import copy
import pickle
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import sparse

from steepest.core.engine.spool import Spool
from steepest.models.generative.mixed_bayes import NaiveBayes
from steepest.selection.candidates.split import Split
from steepest.selection.folds import Fold
from steepest.selection.predictor import Member, Predictor, Scale
from steepest.selection.problem import Problem
from steepest.tables.encoding.encoder import Encoder, Matrix
from steepest.tables.encoding.features import Features
from steepest.tables.encoding.forms import DenseForm, EncodedRows, Form, dense
from steepest.tables.memory import Memory

_LARGEST_IN_FLOAT64 = 1e9  # Bytes. Features are standardised, so float32 loses nothing that matters
_CLUSTER_UNUSED = (
    "The cluster was not used: it fits only linear models, discriminant analysis and "
    "naive Bayes on text."
)

# Each part's usable rows as a problem, and which of them a model that is to be scored learns from
Parts = Callable[[], Iterable[tuple[Problem, np.ndarray]]]


class Passes:
    """Fits estimators on all the rows of some parts, which are encoded once for each form."""

    def __init__(
        self, parts: Parts, whole: Predictor, mean_weight: float, part_bytes: int, cluster: Any
    ) -> None:
        self.whole, self._used_cluster = whole, False
        self.n_learned_from = 0  # By a model that is to be scored
        self._parts, self._mean_weight = parts, mean_weight
        self._part_bytes, self._cluster = part_bytes, cluster
        self._spools: dict[bytes, tuple[Spool, bool]] = {}
        self._shared: dict[bytes, Any] = {}
        self._last: dict[bytes, Any] = {}
        self._files, self._lock = ExitStack(), threading.Lock()

    def close(self) -> None:
        self._shared.clear()
        self._files.close()

    def notes(self, if_used: str) -> list[str]:
        """What the report says of the cluster, if there is one."""
        if self._cluster is None:
            return []
        return [if_used if self._used_cluster else _CLUSTER_UNUSED]

    def fit(self, estimator: Any, form: Form, scale: Scale, *, to_be_scored: bool) -> None:
        if isinstance(form, DenseForm) and self.whole.encoder.is_dense(self.whole.rows):
            form = Form()  # The same matrix
        key = pickle.dumps((form, scale))
        with self._lock:
            if key not in self._spools:
                self._spools[key] = self._spool(form, scale)
            rows, has_weights = self._spools[key]
            weight = "learning" if to_be_scored else "weight" if has_weights else None
            if isinstance(estimator, NaiveBayes):
                _fit_part_by_part(estimator, rows, weight)
                return
            if self._cluster is not None:
                if key not in self._shared:
                    self._shared[key] = self._cluster.share(rows)
                rows, self._used_cluster = self._shared[key], True
            if getattr(estimator, "warm_start", False) and "coef_" not in vars(estimator):
                vars(estimator).update(self._last.get(key, {}))
            estimator.fit(rows, "y", weight)
            if getattr(estimator, "warm_start", False):
                self._last[key] = {"coef_": estimator.coef_, "intercept_": estimator.intercept_}

    def matrices(
        self, form: Form, features: Features, rows: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Matrix]]:
        """These rows in this form, as many at a time as make a part."""
        encoder: Encoder = self.whole.encoder
        most = max(1, self._part_bytes // (8 * form.row_cells(encoder) + 1))
        for some in np.array_split(rows, -(-len(rows) // most)) if len(rows) else ():
            plain = cache(partial(encoder.encode, features, some, self.whole.rows))
            yield some, form.matrix(EncodedRows(encoder, features, some, plain))

    def _spool(self, form: Form, scale: Scale) -> tuple[Spool, bool]:
        spool, has_weights, is_sparse = self._files.enter_context(Spool()), False, None
        is_large = 8 * form.row_cells(self.whole.encoder) * self.whole.rows > _LARGEST_IN_FLOAT64
        self.n_learned_from = 0
        for part, learns in self._parts():
            y, weights = part.rates(slice(None)), part.fit_weights(slice(None))
            columns = {"y": y if part.n_classes else scale.apply(y), "learning": 1.0 * learns}
            if has_weights := weights is not None:
                columns["weight"] = weights / self._mean_weight
                columns["learning"] *= columns["weight"]
            self.n_learned_from += int(learns.sum())
            for rows, X in self.matrices(form, part.features, np.arange(len(y))):
                is_sparse = sparse.issparse(X) if is_sparse is None else is_sparse
                X = sparse.csr_array(X) if is_sparse else dense(X)
                X = X.astype(np.float32) if is_large and not is_sparse else X
                spool.append(X, **{name: values[rows] for name, values in columns.items()})
        return spool, has_weights


def _fit_part_by_part(estimator: NaiveBayes, spool: Spool, weight: str | None) -> None:
    """It reads gaps and codes column by column, which the engine's blocks cannot hold."""

    def weighing() -> Iterator[tuple[Any, np.ndarray, np.ndarray | None]]:
        for X, columns in spool:
            kept = columns[weight] > 0 if weight else np.ones(len(X), bool)
            if kept.any():
                yield X[kept], columns["y"][kept], columns[weight][kept] if weight else None

    classes = np.unique(np.concatenate([np.unique(y) for _, y, _ in weighing()]))
    for X, y, weights in weighing():
        estimator.partial_fit(X, y, classes, weights)


class SplitInPasses(Split):
    """Its rows in memory only shape a model's features. The model learns from those of `passes`."""

    def __init__(self, passes: Passes, problem: Problem, held_out: Fold, shaping: Fold) -> None:
        """`held_out` parts the sample as the whole table is parted. `shaping` has fewer rows."""
        encoder = passes.whole.encoder
        super().__init__(problem, *shaping, encoder)
        self._passes, self._problem, self._to_be_scored = passes, problem, True
        share = len(held_out.train) / len(problem.y)
        average = Predictor.of_average(problem, held_out.train, encoder)
        self.average = replace(average, rows=max(1, round(share * passes.whole.rows)))
        self.can_learn = bool(encoder.width and np.ptp(problem.rates(held_out.train)))

    def with_every_row(self) -> "SplitInPasses":
        """The same features, and no row held out."""
        split = copy.copy(self)
        split.average, split._to_be_scored = self._passes.whole, False
        split.test = replace(self.test, rows=self.test.rows[:0])
        split.exposure = None if self.exposure is None else self.exposure[:0]
        rates = self._problem.rates(slice(None))
        split.can_learn = bool(split.average.encoder.width and np.ptp(rates))
        return split

    def fit(self, estimator: Any, X: Matrix, y: np.ndarray, form: Form, scale: Scale) -> Any:
        self._passes.fit(estimator, form, scale, to_be_scored=self._to_be_scored)
        if self._to_be_scored:
            self.average = replace(self.average, rows=self._passes.n_learned_from)
        if self.task == "classification":
            self.classes = np.asarray(estimator.classes_, np.int64)
        return estimator

    def tester(self, form: Form) -> Callable[[Member], np.ndarray | None]:
        def estimate(member: Member) -> np.ndarray | None:
            parts = self._passes.matrices(form, self.test.features, self.test.rows)
            found = [member.estimate(X) for _, X in parts]
            return np.concatenate(found) if found else None

        return estimate


def split_on_cluster(
    problem: Problem, rows: np.ndarray, memory: Memory, cluster: Any
) -> tuple[Passes, SplitInPasses]:
    """For the last fit of a table that is in memory."""
    weights, whole = problem.fit_weights(slice(None)), Predictor.of_average(problem, rows)
    parts = [(problem, np.ones(len(problem.y), bool))]
    mean_weight = 1.0 if weights is None else float(weights.mean())
    passes = Passes(lambda: parts, whole, mean_weight, memory.part_bytes, cluster)
    fold = Fold(rows, rows[:0])
    return passes, SplitInPasses(passes, problem, fold, fold).with_every_row()
