"""Solving `matrix @ x = b` where the matrix is symmetric and has no negative eigenvalue."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from steepest.core.arrays import Array

# On a matrix scaled to a unit diagonal, eigenvalues below this are rounding error
_NEGLIGIBLE = 1e-13
_SMALLEST_SAFE_PIVOT = 1e-5


class Factor:
    """A factorised matrix. Its rows' units do not matter, and null directions are left alone."""

    def __init__(self, matrix: Array) -> None:
        diagonal = matrix.diagonal()
        self._scale = np.where(diagonal > 0, diagonal, np.inf) ** -0.5
        scaled = matrix * self._scale
        scaled *= self._scale[:, None]
        scaled.flat[:: len(matrix) + 1] = 1.0
        self._triangle, failed = lapack.dpotrf(scaled.T, lower=True, clean=False)
        self._whitener: Array | None = None
        self.null_space = np.empty((len(matrix), 0))
        if failed or self._triangle.diagonal().min() < _SMALLEST_SAFE_PIVOT:
            values, vectors = np.linalg.eigh(scaled)
            kept = values > _NEGLIGIBLE * max(1.0, values[-1] / 100)
            self._whitener = vectors[:, kept] / np.sqrt(values[kept])
            self.null_space = vectors[:, ~kept]

    @property
    def undetermined(self) -> Array:
        """Which entries of a solution the matrix leaves open."""
        return (self._scale == 0) | (np.abs(self.null_space).max(axis=1, initial=0) > 1e-6)

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self._scale)) - self.null_space.shape[1]

    def solve(self, vector: Array) -> Array:
        """For one vector, or for each row of a matrix."""
        scaled = vector * self._scale
        if self._whitener is None:
            return lapack.dpotrs(self._triangle, scaled.T, lower=True)[0].T * self._scale
        return scaled @ self._whitener @ self._whitener.T * self._scale

    def inverse_root(self) -> Array:
        """R such that `R @ R.T` is the inverse."""
        root = self._whitener
        if root is None:
            root = np.triu(lapack.dtrtri(self._triangle, lower=True)[0].T)
        return root * self._scale[:, None]


def conjugate_gradient(
    multiply: Callable[[Array], Array],
    target: Array,
    precondition: Callable[[Array], Array],
    accuracy: float,
    most_products: int,
) -> tuple[Array, bool]:
    """Solve from products alone. Also says whether the residual shrank by `accuracy`."""
    solution, residual = np.zeros_like(target), target.copy()
    direction = precondition(residual)
    size = float(residual @ direction)
    goal = accuracy**2 * size
    for _ in range(most_products):
        if size <= goal:
            break
        product = multiply(direction)
        curvature = float(direction @ product)
        if not curvature > 0:
            break
        solution += size / curvature * direction
        residual -= size / curvature * product
        improved = precondition(residual)
        size, previous = float(residual @ improved), size
        direction = improved + size / previous * direction
    return solution, size <= goal
