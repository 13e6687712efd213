"""Learning theory: how far a classifier's training error can be from its true error."""

import math

from steepest.core.arguments import require
from steepest.core.parameters import NONE, number
from steepest.errors import InputError

_COUNTABLE = number(lambda count: 1 <= count < 1e300, "finite and at least 1")


def generalization_bound(
    n_rows: int,
    *,
    hypotheses: int | None = None,
    vc_dimension: int | None = None,
    delta: float = 0.05,
) -> float:
    """The gap between training and true error that no hypothesis exceeds, with chance 1 - delta.

    Give the size of the class in one of two ways. For k `hypotheses`, Hoeffding's inequality and
    the union bound give sqrt(log(2k / delta) / 2m); k = 1 is a test set. For a `vc_dimension` d,
    Vapnik and Chervonenkis give sqrt(8 / m * (d log(2em / d) + log(4 / delta))). The hypothesis
    with least training error is within twice the gap of the best. A gap over 1 says nothing.
    """
    if (hypotheses is None) == (vc_dimension is None):
        raise InputError("Give either hypotheses or vc_dimension.")
    require("n_rows", n_rows, _COUNTABLE)
    require("hypotheses", hypotheses, NONE | number(lambda k: 1 <= k < math.inf, "at least 1"))
    require("vc_dimension", vc_dimension, NONE | _COUNTABLE)
    require("delta", delta, number(lambda share: 0 < share < 1, "between 0 and 1"))
    size = hypotheses or vc_dimension or 0
    if hypotheses is not None:
        return math.sqrt((math.log(2 * size) - math.log(delta)) / (2 * n_rows))
    # The number of ways to label 2m points, by Sauer's lemma
    growth = size * math.log(2 * math.e * n_rows / size) if 2 * n_rows > size else 2 * n_rows
    return math.sqrt(8 / n_rows * (growth + math.log(4 / delta)))


def sample_complexity(
    gap: float,
    *,
    hypotheses: int | None = None,
    vc_dimension: int | None = None,
    delta: float = 0.05,
) -> int:
    """The fewest rows for which `generalization_bound` is at most `gap`."""
    require("gap", gap, number(lambda share: 1e-100 < share < 1, "between 0 and 1"))

    def is_enough(rows: int) -> bool:
        size = {"hypotheses": hypotheses, "vc_dimension": vc_dimension}
        return generalization_bound(rows, delta=delta, **size) <= gap

    too_few, enough = 0, 1
    while not is_enough(enough):
        too_few, enough = enough, 2 * enough
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if is_enough(middle) else (middle, enough)
    return enough
