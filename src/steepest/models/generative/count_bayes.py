"""Naive Bayes for words: the multinomial and the Bernoulli event models, with Laplace smoothing."""

from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from steepest.core import parameters as rule
from steepest.core.arrays import Array
from steepest.core.engine.block import Batch, Block
from steepest.core.engine.rows import Rows
from steepest.core.inputs import as_finite
from steepest.core.statistics.groups import weight_by_group
from steepest.core.statistics.moments import reject_overflow
from steepest.errors import InputError
from steepest.models.generative.base import NUMBERS, NaiveClassifier
from steepest.models.generative.linear_scores import Linear

# With no smoothing, this stands for zero: it gives the limit, where log(0) would give NaN
LEAST_ALPHA = 1e-100
_LEAST_UNFORCED_ALPHA = 1e-10


class Counts(NamedTuple):
    """Each class's weight and total of each column, and the smallest value met."""

    classes: Array
    features: Array
    least: float

    def merge(self, other: "Counts") -> "Counts":
        least = min(self.least, other.least)
        return Counts(self.classes + other.classes, self.features + other.features, least)


class CountingClassifier(NaiveClassifier):
    """Naive Bayes that learns by counting events, and whose scores are linear in them."""

    _rules: ClassVar[dict[str, rule.Rule]] = {
        "alpha": rule.NOT_NEGATIVE | NUMBERS,
        "force_alpha": rule.FLAG,
        "fit_prior": rule.FLAG,
        "class_prior": rule.NONE | NUMBERS,
    }

    alpha: Any
    force_alpha: bool
    fit_prior: bool
    class_prior: Any

    class_count_: Array
    feature_count_: Array
    feature_log_prob_: Array

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # On the Gaussian clouds of scikit-learn's checks
        return tags

    def _events(self, block: Block) -> Block:
        return block

    def _estimate(self, alpha: Array, least: float) -> None:
        """Set the log probabilities from the counts."""
        raise NotImplementedError

    def _log_likelihood(self) -> Linear:
        raise NotImplementedError

    def _learn(self, rows: Rows, *, first: bool) -> None:
        count = len(self.classes_)

        def summarise(batch: Batch) -> Counts:
            events = self._events(batch.X)
            return Counts(
                weight_by_group(batch.y, count, batch.weight),
                events.group_sums(batch.y, count, batch.weight),
                events.least() if events is batch.X else 0.0,
            )

        counts = rows.reduce(summarise)
        if not np.isfinite(counts.features.sum()):
            reject_overflow(rows)
        if not first:
            counts = counts.merge(Counts(self.class_count_, self.feature_count_, 0.0))
        self.class_count_, self.feature_count_ = counts.classes, counts.features
        shares = counts.classes if self.fit_prior else np.ones(count)
        self.class_log_prior_ = np.log(self._priors(self.class_prior, shares))
        self._estimate(self._smoothing(rows.n_features), counts.least)
        self._scorers = self._make_scorers()

    def _smoothing(self, width: int) -> Array:
        alpha = as_finite(self.alpha, "alpha")
        if alpha.shape not in ((), (width,)) or alpha.min() < 0:
            raise InputError(f"alpha must be one number or {width}, and none can be negative.")
        return np.maximum(alpha, LEAST_ALPHA if self.force_alpha else _LEAST_UNFORCED_ALPHA)

    def _make_scorers(self) -> tuple[Linear, Linear]:
        coef, offsets = self._log_likelihood()
        # A sparse product reads all the classes of a column together
        coef = np.asfortranarray(coef) if len(coef) > 2 else coef
        joint = Linear(coef, offsets + self.class_log_prior_)
        return joint, joint.relative()

    _scorers = cached_property(_make_scorers)

    def _scores(self, block: Block) -> Array:
        return self._scorers[0](self._events(block))

    def _relative_scores(self, block: Block) -> Array:
        return self._scorers[1](self._events(block))

    def _check_state(self) -> None:
        super()._check_state()
        for name in ("feature_count_", "feature_log_prob_"):
            self._expect(name, self._table_shape())
        for name in ("class_count_", "class_log_prior_"):
            self._expect(name, self.classes_.shape)


class MultinomialNB(CountingClassifier):
    """A row counts words, each drawn independently from its class's distribution.

    `p(word | class) = (its count in the class + alpha) / (the total of those over all words)`

    Parameters
    ----------
    alpha : float or array
        The count that every word starts with. 1 is Laplace smoothing.
    force_alpha : bool
        If False, an alpha under 1e-10 is raised to that.
    fit_prior : bool
        If False, the classes are equally likely.
    class_prior : array, optional
        Each class's probability.

    Attributes
    ----------
    classes_, class_count_, class_log_prior_
        The labels, sorted, with the weight and the log probability of each.
    feature_count_, feature_log_prob_
        The count and the log probability of each word in each class.
    """

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    def _estimate(self, alpha: Array, least: float) -> None:
        if least < 0:
            raise InputError(
                f"Negative values in data passed to MultinomialNB, such as {least:g}: X must hold "
                "counts. GaussianNB and NaiveBayes take measurements."
            )
        smoothed = self.feature_count_ + alpha
        smoothed *= 1 / smoothed.sum(axis=1, keepdims=True)
        self.feature_log_prob_ = np.log(smoothed, out=smoothed)

    def _log_likelihood(self) -> Linear:
        return Linear(self.feature_log_prob_, np.zeros(len(self.classes_)))


class BernoulliNB(CountingClassifier):
    """Within a class, each word is present or absent independently of the others.

    `p(word | class) = (the class's rows that have it + alpha) / (the class's rows + 2 alpha)`

    Parameters
    ----------
    binarize : float, optional
        A value above this is present. None takes X as it is, from 0 to 1.
    alpha, force_alpha, fit_prior, class_prior
        As in `MultinomialNB`, whose attributes it has too.
    """

    _rules: ClassVar = CountingClassifier._rules | {"binarize": rule.NONE | rule.NOT_NEGATIVE}

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.binarize = binarize
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    def _events(self, block: Block) -> Block:
        return block if self.binarize is None else block.above(self.binarize)

    def _estimate(self, alpha: Array, least: float) -> None:
        rows = self.class_count_[:, None]
        if least < 0 or (self.feature_count_.max(axis=1, keepdims=True) > rows * (1 + 1e-9)).any():
            raise InputError("With binarize=None, X must lie from 0 to 1.")
        present = self.feature_count_ + alpha
        present /= rows + 2 * alpha
        self.feature_log_prob_ = np.log(present, out=present)

    def _log_likelihood(self) -> Linear:
        absent = np.expm1(self.feature_log_prob_)
        np.negative(absent, out=absent)
        np.log(np.maximum(absent, LEAST_ALPHA, out=absent), out=absent)
        offsets = absent.sum(axis=1)
        return Linear(np.subtract(self.feature_log_prob_, absent, out=absent), offsets)
