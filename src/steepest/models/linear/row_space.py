"""With fewer rows than columns, a ridge penalty keeps the coefficients in the span of the rows."""

import dataclasses
import operator
from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from steepest.core.arrays import Array
from steepest.core.engine.dense import block_of
from steepest.core.engine.memory import MemoryRows
from steepest.core.engine.threads import fold_tasks
from steepest.models.linear.cost import LinearCost

# Past this many rows, their products with each other cost more than the passes that they save
_MOST_ROWS = 2000
_FEWEST_CELLS, _MOST_CELLS = 50_000, 50_000_000
_PART_CELLS, _NARROWEST_PART = 1 << 18, 512


def row_products(X: Array, centre: Array) -> Array:
    """`(X - centre) @ (X - centre).T`, a few columns at a time."""
    height, width = X.shape
    count = 2 * -(-width // (2 * max(_NARROWEST_PART, _PART_CELLS // height)))

    def product(part: int) -> Array:
        own = slice(part * width // count, (part + 1) * width // count)
        return block_of((X[:, own] - centre[own]).T).gram(None)[:-1, :-1]

    return fold_tasks(product, count, operator.add)


def in_row_space(cost: LinearCost) -> tuple[LinearCost, Callable[[Array], Array]] | None:
    """The same cost on as many features as rows, and the way back from its points.

    The products square the condition number, so its optimum is only a start.
    """
    rows = cost.rows
    is_wide = 2 * rows.n_rows <= min(rows.n_features, 2 * _MOST_ROWS) and not rows.is_sparse
    if not (is_wide and cost.is_penalised and _FEWEST_CELLS <= rows.n_stored <= _MOST_CELLS):
        return None
    held = rows.held()
    X = held.matrix()
    products = row_products(X, cost.centre)
    products.flat[:: len(X) + 1] *= 1 + 1e-10  # Centred or repeated rows make it singular
    root, failed = lapack.dpotrf(products, lower=True)
    if failed or not np.isfinite(root.trace()):
        return None

    def lifted(point: Array) -> Array:
        theta = point.reshape(cost.family.outputs, -1)
        shares = lapack.dtrtrs(root, theta[:, :-1].T, lower=True, trans=1)[0].T
        coef = block_of(X).centred(cost.centre).rmatvec(shares if len(shares) > 1 else shares[0])
        return np.column_stack((np.atleast_2d(coef), theta[:, -1])).ravel()

    few = MemoryRows(np.ascontiguousarray(root), held.columns)
    return dataclasses.replace(cost, rows=few, centre=np.zeros(len(X))), lifted
