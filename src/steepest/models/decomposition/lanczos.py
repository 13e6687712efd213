"""The greatest eigenvalues of a scatter matrix that is known only by its products.

This is the block Lanczos method from a random start. It makes the products of the randomised power
method, but keeps them all and takes the best vectors in their span, so it needs far fewer.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg

from steepest.core.arrays import EPSILON, Array

# Takes vectors as rows, and gives each times the matrix
Product = Callable[[Array], Array]

BLOCK = 16
# Rounding in the greatest eigenvalue blurs those under this share of it
_BLURRED = 1e-7
_NOTHING = (100 * EPSILON) ** 2
_MOST_STEPS = 2000


class Eigen(NamedTuple):
    """Eigenvalues, greatest first, and a row for each eigenvector."""

    values: Array
    vectors: Array
    converged: bool = True


class Accuracy(NamedTuple):
    """Stop when each residual is within `tol` of its eigenvalue.

    Among near ties that takes very long and gains nothing. So after `patience` products, also
    stop once no eigenvalue rises by the share `rise` in a step.
    """

    tol: float
    patience: int = _MOST_STEPS
    rise: float = 0.0


def leading_eigen(
    product: Product, start: Array, count: int, accuracy: Accuracy, random: np.random.Generator
) -> Eigen:
    """Up to `count` eigenpairs, fewer if the rest are zero. `start` holds the first vectors."""
    size = start.shape[1]
    values, vectors, converged = np.empty(0), np.empty((0, size)), True

    def deflated(block: Array) -> Array:
        return _outside(product(_outside(block, vectors)), vectors)

    while len(values) < count:
        wanted, floor = count - len(values), _NOTHING * values.max(initial=0.0)
        found = _lanczos(
            deflated if len(values) else product, start, wanted, accuracy, floor, random
        )
        if _may_hide_ties(found.values, len(start)):
            start = random.standard_normal((wanted, size))
            continue
        clear = found.values > max(_BLURRED * found.values[0], floor)
        if not clear.any():
            break
        values = np.concatenate((values, found.values[clear]))
        vectors = np.concatenate((vectors, _outside(found.vectors[clear], vectors)))
        converged &= found.converged
    return Eigen(values, vectors, converged)


def _may_hide_ties(values: Array, block: int) -> bool:
    """A block finds no more copies of one eigenvalue than it has vectors."""
    if len(values) <= block:
        return False
    first, last = values[: 1 - block or None], values[block - 1 :]
    tied = (last > (1 - 1e-6) * first) & (last > _BLURRED * values[0])
    return bool((tied & (last > (1 + 1e-6) * values[-1])).any())


def _lanczos(
    product: Product,
    start: Array,
    count: int,
    accuracy: Accuracy,
    floor: float,
    random: np.random.Generator,
) -> Eigen:
    block, size = start.shape
    room = min(size, max(5 * count + 4 * block, 16 * block))
    basis, projected = np.empty((room, size)), np.zeros((room, room))
    new = _orthonormal(start[:size], basis[:0], random)
    used, coupled, next_check, before = 0, 0, count, np.zeros(count)
    for step in range(1, _MOST_STEPS + 1):
        latest, used = slice(used, used + len(new)), used + len(new)
        basis[latest] = new
        rest = product(new)
        # In exact arithmetic only the last two blocks overlap the product
        near = slice(coupled, used)
        projected[latest, near] = rest @ basis[near].T
        rest = rest - projected[latest, near] @ basis[near]
        coupled = latest.start
        is_full = used + min(block, size - used) > room
        if used >= next_check or is_full or used == size:
            values, mixes = np.linalg.eigh(projected[:used, :used])
            values, mixes = values[::-1], np.ascontiguousarray(mixes[:, ::-1].T)
            top, tails = values[:count], mixes[:count, latest]
            residuals = np.sqrt(np.abs(np.vecdot(tails @ (rest @ rest.T), tails)))
            slack = accuracy.tol * np.maximum(top, _BLURRED * top[0]) + 8 * EPSILON * top[0]
            has_settled = step >= accuracy.patience and (top - before <= accuracy.rise * top).all()
            if used == size or top[0] <= floor or has_settled or (residuals <= slack).all():
                return Eigen(top, mixes[:count] @ basis[:used])
            before, next_check = top, used + used // 8 * (used > 8 * block)
        new = _orthonormal(rest[: size - used], basis[:used], random)
        if is_full:  # Start again from the best vectors so far
            kept = count + (used - count) // 3
            basis[:kept] = mixes[:kept] @ basis[:used]
            projected[:] = 0.0
            projected[range(kept), range(kept)] = values[:kept]
            used, coupled, next_check = kept, 0, kept + 2 * block
    values, mixes = np.linalg.eigh(projected[:used, :used])
    return Eigen(values[::-1][:count], mixes.T[::-1][:count] @ basis[:used], converged=False)


def _outside(vectors: Array, basis: Array) -> Array:
    return vectors - (vectors @ basis.T) @ basis if len(basis) else vectors


def _orthonormal(vectors: Array, basis: Array, random: np.random.Generator) -> Array:
    """As many orthonormal rows, outside `basis`, that span what `vectors` add to it."""
    while True:
        lengths = np.sqrt(np.vecdot(vectors, vectors))
        vectors = _outside(vectors / np.where(lengths > 0, lengths, 1.0)[:, None], basis)
        squares, mixes = np.linalg.eigh(vectors @ vectors.T)
        if squares[0] > 1e-10:
            vectors = (mixes / np.sqrt(squares)).T @ vectors
            if squares[0] > 0.01:
                return vectors
        else:
            axes, triangle, _ = scipy.linalg.qr(vectors.T, mode="economic", pivoting=True)
            vectors, lost = axes.T, np.abs(triangle.diagonal()) < 1e-14
            vectors[lost] = random.standard_normal(vectors[lost].shape)
