"""Telling the user that a likelihood has no maximum, and which columns are the cause."""

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from steepest.core.solvers.result import Result
from steepest.models.linear.cost import LinearCost
from steepest.models.linear.families import Bernoulli

_MOST_NAMED = 8


class SeparationWarning(ConvergenceWarning):
    """Some rows are predicted perfectly, so the likelihood has no maximum."""


def describe_separation(cost: LinearCost, result: Result, names: list[str]) -> str:
    """Name the columns whose coefficients were still growing when the cost had settled."""
    growth = result.point - result.points[-2] if result.points else result.point
    growth = growth.reshape(cost.family.outputs, -1)[:, :-1]
    reach = np.abs(growth).max(axis=0) * np.sqrt(cost.moments.variance)
    growing = [
        repr(names[j]) + ("" if len(growth) > 1 else " (+inf)" if growth[0, j] > 0 else " (-inf)")
        for j in np.argsort(-reach)
        if reach[j] > 0.01 * reach.max()
    ]
    listed = ", ".join(growing[:_MOST_NAMED]) + ", and more" * (len(growing) > _MOST_NAMED)
    firth = ", or GLM('binomial', firth=True)" * isinstance(cost.family, Bernoulli)
    return (
        "Separation: some rows are predicted perfectly, so there is no finite maximum-likelihood "
        f"estimate. These coefficients grow without limit: {listed}. The predictions are those of "
        f"the limit. For finite coefficients use a penalty{firth}."
    )
