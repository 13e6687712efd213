"""Naive Bayes for measurements."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from steepest.core import parameters as rule
from steepest.core.arrays import EPSILON, Array, beside
from steepest.core.engine.block import Block
from steepest.core.engine.rows import Rows
from steepest.core.statistics.groups import GroupMoments, group_moments
from steepest.models.generative.base import NUMBERS, NaiveClassifier, log_priors


def class_variances(
    weight: Array, mean: Array, variance: Array, spread: Array, smoothing: float
) -> Array:
    """Each class's variances, plus `smoothing` of each column's own. A constant column's are 0.

    A class that shows no spread in a column is given one more row, with the column's variance.
    Otherwise one unusual value would rule the class out, whatever the other columns say.
    """
    flat = variance <= EPSILON**2 * (spread + 4 * mean**2)
    variance = np.where(flat, spread / (weight + 1), variance)
    return np.where(spread > 0, variance + smoothing * spread, 0.0)


class GaussianNB(NaiveClassifier):
    """Within a class, each column is an independent Gaussian.

    Parameters
    ----------
    priors : array, optional
        Each class's probability. By default, its share of the rows.
    var_smoothing : float
        This share of a column's own variance is added to its variance in each class.

    Attributes
    ----------
    classes_, class_count_, class_prior_
        The labels, sorted, with the weight and the probability of each.
    theta_, var_
        The mean and variance of each column in each class.
    epsilon_
        What was added to each column's variances. A constant column is ignored.
    """

    _rules: ClassVar = {"priors": rule.NONE | NUMBERS, "var_smoothing": rule.NOT_NEGATIVE}
    _moments: GroupMoments

    def __init__(self, *, priors: Any = None, var_smoothing: float = 1e-9) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing

    def _learn(self, rows: Rows, *, first: bool) -> None:
        moments = group_moments(rows, len(self.classes_))
        self._moments = moments = moments if first else self._moments.merge(moments)
        self.class_count_, self.theta_ = moments.weight, moments.mean
        self.class_prior_ = self._priors(self.priors, moments.weight)
        spread = moments.overall().variance
        self.epsilon_ = self.var_smoothing * spread
        self.var_ = class_variances(
            moments.weight[:, None], moments.mean, moments.variance, spread, self.var_smoothing
        )
        self._densities = self._describe_densities()

    def _describe_densities(self) -> tuple[Array, Array]:
        """One over each standard deviation, and each class's score at its mean."""
        varies = self.var_ > 0
        variance = np.where(varies, self.var_, 1 / (2 * np.pi))
        peaks = -0.5 * np.log(2 * np.pi * variance).sum(axis=1)
        peaks += log_priors(self.class_prior_, self.class_count_)
        return varies / np.sqrt(variance), peaks[:, None]

    _densities = cached_property(_describe_densities)

    def _scores(self, block: Block) -> Array:
        scales, peaks = self._densities
        scores = block.distances(self.theta_, scales)
        scores *= -0.5
        scores += beside(scores, peaks)
        return scores

    def _check_state(self) -> None:
        super()._check_state()
        for name in ("theta_", "var_"):
            self._expect(name, self._table_shape())
        for name in ("class_count_", "class_prior_"):
            self._expect(name, self.classes_.shape)
        self._moments._expect("mean", self._table_shape())
