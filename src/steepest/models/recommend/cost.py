"""The course's cost of a set of factors."""

import numpy as np

from steepest.core.arrays import Array


def rating_cost(
    user_factors: Array,
    item_factors: Array,
    pairs: Array,
    ratings: Array,
    regularization: float = 0.0,
) -> float:
    """Half the squared error of the rated pairs, plus `regularization / 2` of the factors' squares.

    `pairs` holds row numbers of the two matrices. To include biases, subtract them from `ratings`.
    """
    users, items = np.asarray(user_factors, float), np.asarray(item_factors, float)
    rows, columns = np.asarray(pairs).T
    errors = np.einsum("pf,pf->p", users[rows], items[columns]) - ratings
    squares = np.vdot(users, users) + np.vdot(items, items)
    return float(errors @ errors + regularization * squares) / 2
