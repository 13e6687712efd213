"""What the generative classifiers share: learning by merging, and the rule of Bayes."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from steepest.core import parameters as rule
from steepest.core.arrays import Array, to_host
from steepest.core.class_scores import (
    best_classes,
    by_row,
    log_probabilities,
    probabilities,
)
from steepest.core.engine.block import Block
from steepest.core.engine.rows import Rows
from steepest.core.estimator import Estimator, fitting
from steepest.core.inputs import as_finite
from steepest.errors import InputError

NUMBERS = rule.Rule(lambda value: np.ndim(value) == 1, "a list of numbers")


class GenerativeClassifier(ClassifierMixin, Estimator):
    """`p(class | x)` is in proportion to `p(class) p(x | class)`.

    A subclass learns from a statistic that merges, and gives the log of that product as scores:
    a row for each class. -inf marks a class that cannot be, and NaN a row of X that is not finite.
    """

    _is_pass_based = True

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._add_rows(X, y, sample_weight, None, first=True)

    @fitting
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows, to give the model of one `fit` on them all. Give all `classes` at first."""
        first = not self.__sklearn_is_fitted__()
        if not first and classes is not None and set(classes) != set(self.classes_):
            raise InputError(f"classes must be those of the first call: {self.classes_.tolist()}.")
        return self._add_rows(X, y, sample_weight, classes, first=first)

    def predict(self, X: Any) -> Array:
        codes = self._map_scores(X, best_classes)
        return self.classes_.take(to_host(codes))

    def predict_proba(self, X: Any) -> Array:
        return self._map_scores(X, probabilities)

    def predict_log_proba(self, X: Any) -> Array:
        return self._map_scores(X, log_probabilities)

    def _add_rows(self, X: Any, y: Any, sample_weight: Any, classes: Any, *, first: bool) -> Self:
        rows = self._classification_rows(X, y, sample_weight, first=first, classes=classes)
        self._learn(rows, first=first)
        return self

    def _learn(self, rows: Rows, *, first: bool) -> None:
        raise NotImplementedError

    def _scores(self, block: Block) -> Array:
        raise NotImplementedError

    def _relative_scores(self, block: Block) -> Array:
        """Scores up to a term that the classes share; or one row, the second class's log-odds."""
        return self._scores(block)

    def _map_scores(
        self, X: Any, finish: Callable[[Array], Array], *, relative: bool = True
    ) -> Array:
        score = self._relative_scores if relative else self._scores
        return self._map(X, lambda batch: finish(score(batch.X)))

    def _priors(self, given: Any, counts: Array) -> Array:
        """The classes' shares of the rows, unless shares are given."""
        if given is None:
            return counts / counts.sum()
        priors = as_finite(given, "The priors")
        if len(priors) != len(counts):
            raise InputError(
                f"Number of priors must match number of classes: {len(priors)} were given for "
                f"{self.classes_.tolist()}."
            )
        if (priors < 0).any() or not priors.any():
            raise InputError(f"Priors must be non-negative, and not all zero: {priors.tolist()}.")
        return priors / priors.sum()

    def _check_state(self) -> None:
        super()._check_state()
        count = max(np.size(getattr(self, "classes_", ())), 2)
        self._expect("classes_", (count,), kind="biufOSUMm")

    def _table_shape(self) -> tuple[int, int]:
        return len(self.classes_), self._matrix_width()


class NaiveClassifier(GenerativeClassifier):
    """A generative classifier whose features are independent within each class."""

    def predict_joint_log_proba(self, X: Any) -> Array:
        """`log p(class) + log p(x | class)`."""
        return self._map_scores(X, by_row, relative=False)


def log_priors(priors: Array, counts: Array) -> Array:
    """A class with no rows yet has no density, so it cannot be predicted."""
    possible = np.where(counts > 0, priors, 0.0)
    with np.errstate(divide="ignore"):
        return np.log(possible if possible.any() else counts / counts.sum())
