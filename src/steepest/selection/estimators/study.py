"""Scoring variants of one estimator on shared folds. Tuning, curves and selection all use this."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.parallel import Parallel, delayed

from steepest.core.arrays import Array
from steepest.core.engine.memory import copy_rows
from steepest.core.engine.parts import Parts
from steepest.core.inputs import as_target, as_weights
from steepest.core.rowwise import answers_in_memory
from steepest.core.sources import opening
from steepest.core.sources.dask_collections import is_dask
from steepest.models.linear.continuation import continued
from steepest.selection.estimators import spreading
from steepest.selection.estimators.fold_moments import FoldMoments
from steepest.selection.estimators.scorers import resolve_scoring, scorer_for
from steepest.selection.estimators.splits import folds_for
from steepest.selection.folds import Fold


@dataclass(frozen=True)
class Variant:
    """Other parameters, only the first `size` training rows, or only some `columns`."""

    settings: dict[str, Any] = field(default_factory=dict)
    size: int | None = None
    columns: Sequence[int] | None = None


class Study:
    """An estimator, its data, and the folds and score by which its variants are compared."""

    X: Any

    def __init__(
        self,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        cv: Any,
        scoring: Any,
        groups: Any,
        sample_weight: Any,
        random_state: Any,
        n_jobs: int | None = None,
        spreads: bool = False,
    ) -> None:
        """With `spreads`, the fits of rows that are in memory go to a Dask cluster's workers."""
        X, given = opening.without_named_columns(
            X, {"y": y, "weight": sample_weight, "groups": groups}
        )
        y, sample_weight, groups = map(opening.whole_column, given.values())
        self.estimator, self._n_jobs, self._spreads = estimator, n_jobs, spreads or is_dask(X)
        if opening.is_in_parts(X) and getattr(estimator, "_is_pass_based", False):
            self.X, self._spreads = spreading.parts_for(estimator, X), False
            count, to_split = self.X.n_rows, np.empty((self.X.n_rows, 0))
        else:
            X = opening.whole(X)
            self.X = to_split = np.asarray(X) if _is_nested_numbers(X) else indexable(X)[0]
            count = self.X.shape[0] if hasattr(self.X, "shape") else len(self.X)
        self.y, self.weight = as_target(y, count, several=True), as_weights(sample_weight, count)
        self.folds = folds_for(cv, estimator, to_split, self.y, groups, random_state)
        self.scoring = resolve_scoring(scoring, estimator, min(len(f.test) for f in self.folds))
        self._scorer = scorer_for(self.scoring, estimator, self.y)
        self._moments: dict[tuple[int, ...], FoldMoments | None] = {}

    def scores(self, variants: Sequence[Variant], *, on_training: bool = False) -> Array:
        """Held-out scores by variant and fold. `on_training` stacks the training scores behind."""
        scores = self._from_moments(variants)
        if scores is None and self._spreads and (workers := spreading.count_workers()):
            scores = self._scores_on_workers(variants, on_training, workers)
        elif scores is None:
            score_fold = functools.partial(self.score_fold, variants=variants, both=on_training)
            n_jobs = 1 if isinstance(self.X, Parts) else self._n_jobs  # Each fit is spread already
            scores = np.stack(Parallel(n_jobs)(map(delayed(score_fold), self.folds)), axis=-1)
        return scores if on_training else scores[0]

    def score_fold(self, fold: Fold, variants: Sequence[Variant], both: bool = False) -> Array:
        """Each variant's score on the test rows and, if `both`, on its training rows."""
        scores = np.full((2, len(variants)), np.nan)
        for number, model, train, test in self._fits(fold, variants):
            with answers_in_memory():
                scores[0, number] = self._scorer(model, *test)
                if both:
                    scores[1, number] = self._scorer(model, *train)
        return scores

    def fit_all_rows(self, variant: Variant) -> Any:
        model = clone(self.estimator).set_params(**clone(variant.settings, safe=False))
        return _fit(model, take_columns(self.X, variant.columns), self.y, self.weight)

    def _scores_on_workers(self, variants: Sequence[Variant], both: bool, workers: int) -> Array:
        # Neighbouring variants stay together, since each fit starts from the one before
        size = math.ceil(len(variants) / math.ceil(2 * workers / len(self.folds)))
        runs = [variants[first : first + size] for first in range(0, len(variants), size)]
        jobs = [(number, run) for number in range(len(self.folds)) for run in runs]
        scores = spreading.on_workers(
            lambda study, job: study.score_fold(study.folds[job[0]], job[1], both), self, jobs
        )
        return np.hstack(scores).reshape(2, len(self.folds), -1).swapaxes(1, 2)

    def _from_moments(self, variants: Sequence[Variant]) -> Array | None:
        sizes = tuple(sorted({variant.size for variant in variants if variant.size}))
        if sizes not in self._moments:
            data = (self.X, self.y, self.weight)
            self._moments[sizes] = FoldMoments.of(
                self.estimator, *data, self.folds, sizes, self.scoring
            )
        if (moments := self._moments[sizes]) is None:
            return None
        each = [moments.scores(v.settings, v.size, v.columns) for v in variants]
        return None if any(one is None for one in each) else np.array(each).swapaxes(0, 1)

    def _fits(self, fold: Fold, variants: Sequence[Variant]) -> Iterator[tuple[int, Any, Any, Any]]:
        """Each variant's number, fitted model, and the rows that it was and is to be given."""
        estimator, train, test = self.estimator, self._take(fold.train), self._take(fold.test)
        if get_tags(estimator).input_tags.pairwise:  # X is a kernel: its columns are rows too
            train, test = ((take_columns(X, fold.train), *rest) for X, *rest in (train, test))
        prefix = ""
        if _only_last_step_varies(estimator, variants):
            head, prefix = clone(estimator[:-1]), f"{estimator.steps[-1][0]}__"
            train = (head.fit_transform(*train[:2]), *train[1:])
            estimator, test = estimator[-1], (head.transform(test[0]), *test[1:])
        settings = [{k.removeprefix(prefix): v for k, v in v.settings.items()} for v in variants]
        same_columns = all(variant.columns is None for variant in variants)
        for number, model in continued(estimator, settings, share=same_columns):
            size, columns = variants[number].size, variants[number].columns
            seen, new = train, test
            if size is not None and isinstance(self.X, Parts):
                seen = self._take(fold.train[:size])
            elif size is not None:
                seen = tuple(None if part is None else _first(part, size) for part in train)
                columns = range(size) if get_tags(estimator).input_tags.pairwise else columns
            seen, new = ((take_columns(X, columns), *rest) for X, *rest in (seen, new))
            yield number, _fit(model, *seen), seen, new

    def _take(self, rows: Array) -> tuple[Any, ...]:
        if isinstance(self.X, Parts):
            X: Any = spreading.rows_of_parts(self.X, rows := np.sort(rows))
        elif type(self.X) is np.ndarray and self.X.ndim == 2:
            X = copy_rows(self.X, rows)
        else:
            X = _safe_indexing(self.X, rows)
        return X, self.y[rows], None if self.weight is None else self.weight[rows]


def take_columns(X: Any, columns: Any) -> Any:
    return X if columns is None else _safe_indexing(X, list(map(int, columns)), axis=1)


def _first(values: Any, size: int) -> Any:
    return values[:size] if scipy.sparse.issparse(values) else _safe_indexing(values, slice(size))


def _is_nested_numbers(X: Any) -> bool:
    return isinstance(X, list) and bool(X) and isinstance(X[0], list | tuple | np.ndarray)


def _fit(model: Any, X: Any, y: Array, weight: Array | None) -> Any:
    prefix = f"{model.steps[-1][0]}__" if isinstance(model, Pipeline) else ""
    return model.fit(X, y, **({} if weight is None else {f"{prefix}sample_weight": weight}))


def _only_last_step_varies(estimator: Any, variants: Sequence[Variant]) -> bool:
    """If so, a pipeline's other steps need fitting only once a fold."""
    if type(estimator) is not Pipeline or len(estimator) < 2:
        return False
    prefix = f"{estimator.steps[-1][0]}__"
    return all(
        v.size is None and v.columns is None and all(key.startswith(prefix) for key in v.settings)
        for v in variants
    )
