"""The principal axes of centred rows, by whichever route suits their shape."""

import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from steepest.core.arrays import EPSILON, Array
from steepest.core.engine.threads import fold_tasks
from steepest.core.statistics.moments import Moments
from steepest.core.statistics.root import Root
from steepest.models.decomposition.lanczos import BLOCK, Accuracy, Eigen, leading_eigen
from steepest.models.decomposition.scatter import Centred

# An eigenvalue or a singular value under this share of the greatest has fewer than nine digits
_FAINT = 1e-7
_STRIP_CELLS = 1 << 19


class Axes(NamedTuple):
    """The scatter along the leading axes, greatest first; the axes, as rows; and what is left."""

    scatter: Array
    vectors: Array
    rest: float
    converged: bool = True

    def first(self, count: int) -> "Axes":
        rest = self.rest + float(self.scatter[count:].sum())
        return Axes(self.scatter[:count], self.vectors[:count], rest, self.converged)


def greatest_eigen(matrix: Array, count: int) -> Eigen:
    """The leading eigenpairs of a symmetric matrix."""
    size = len(matrix)
    if size > 30 * max(count, BLOCK):
        random = np.random.default_rng(0)
        start = random.standard_normal((BLOCK, size))
        return leading_eigen(lambda block: block @ matrix, start, count, Accuracy(1e-11), random)
    if size > 6 * count + 20:
        values, vectors = scipy.linalg.eigh(
            matrix, subset_by_index=(size - count, size - 1), check_finite=False
        )
        if len(values) == count:  # Exact ties can defeat the search for a subset
            return Eigen(values[::-1], vectors.T[::-1])
    own = matrix.diagonal()
    if own.min() > 1e-3 * own.max():
        values, vectors = np.linalg.eigh(matrix)
    else:  # With the largest columns first, LAPACK keeps more digits of the small eigenvalues
        order = np.argsort(-own)
        values, vectors = np.linalg.eigh(matrix.take(order, axis=0).take(order, axis=1))
        vectors = vectors.take(order.argsort(), axis=0)
    return Eigen(values[::-1][:count], vectors.T[::-1][:count])


def axes_of_moments(moments: Moments, count: int, choose: Callable[[Array], int]) -> Axes | None:
    """None if squaring has cost the chosen axes, or the rest, too many digits."""
    varies = moments.scatter.diagonal() > 0
    if varies.all():
        return _clear_axes(moments.scatter, count, len(varies), choose)
    if not varies.any():
        return None
    rank = int(varies.sum())
    axes = _clear_axes(moments.scatter[np.ix_(varies, varies)], count, rank, choose)
    return None if axes is None else axes._replace(vectors=_spread(axes.vectors, varies))


def axes_of_rough_moments(
    moments: Moments, count: int, choose: Callable[[Array], int]
) -> Axes | None:
    """The same, from float32 products. None unless the variances have about float32's digits."""
    own = moments.scatter.diagonal()
    axes = axes_of_moments(moments, count, choose) if np.isfinite(own).all() else None
    if axes is None or axes.scatter[-1] < 1e-20 * moments.weight:
        return None
    # Rounding follows the columns' own variances, which cancel along a weak axis
    is_clear = (axes.scatter > 0.1 * (axes.vectors**2 @ own)).all()
    return axes if is_clear and axes.rest > 0.01 * own.sum() else None


def axes_of_root(root: Root, precision: float = EPSILON) -> Axes:
    """Every axis along which the rows vary by more than their rounding, whatever the units."""
    size = np.linalg.norm(root.triangle, axis=0)
    varies = size > 0
    if not varies.any():
        return Axes(np.empty(0), np.empty((0, len(size))), 0.0)
    triangle, size = root.triangle[:, varies], size[varies]
    _, lengths, vectors = np.linalg.svd(triangle, full_matrices=False)
    if lengths[-1] < _FAINT * lengths[0] and size.min() < 1e-3 * size.max():
        lengths, vectors = _graded_svd(triangle)
    # Storing a column rounds it in proportion to its distance from zero, not to its spread
    distance = np.hypot(size, np.sqrt(root.weight) * root.mean[varies])
    rounding = np.hypot(precision * distance, 8 * EPSILON * np.sqrt(len(size)) * size)
    real = lengths**2 > vectors**2 @ rounding**2
    return Axes(lengths[real] ** 2, _spread(vectors[real], varies), 0.0)


def axes_of_wide(centred: Centred, count: int, choose: Callable[[Array], int]) -> Axes | None:
    """From the products of the rows with each other. None if that has cost too many digits."""
    matrix, mean = centred.rows.held().matrix(), centred.columns.mean
    height, width = matrix.shape
    strips = 2 * -(-width // (2 * max(_STRIP_CELLS // height, 2 * height)))

    def products(strip: int) -> Array:
        columns = slice(strip * width // strips, (strip + 1) * width // strips)
        part = matrix[:, columns] - mean[columns]
        return part @ part.T

    gram = fold_tasks(products, strips, operator.add)
    if centred.roots is not None:
        gram *= np.outer(centred.roots, centred.roots)
    axes = _clear_axes(gram, count, height - 1, choose)
    if axes is None:
        return None
    mixes = axes.vectors / np.sqrt(axes.scatter)[:, None]
    return axes._replace(vectors=centred.combine(mixes))


def leading_axes(
    centred: Centred, count: int, accuracy: Accuracy, random: np.random.Generator
) -> Axes:
    """From a few passes over the rows, in the space of the rows or the columns: the smaller."""
    height, width = centred.rows.n_rows, centred.rows.n_features
    total = float(centred.columns.scatter.sum())
    scale = 1 / (total or 1.0)  # Squares of the products must not overflow
    # Sparse products gain little from more vectors at once, and small blocks need fewer in all
    block = BLOCK // (4 if count < 20 else 2) if centred.rows.is_sparse else BLOCK
    start = random.standard_normal((block, min(height, width)))

    def product(block: Array) -> Array:
        if width <= height:
            return centred.times_scatter(block) * scale
        return centred.project(centred.combine(block)) * scale

    values, vectors, converged = leading_eigen(product, start, count, accuracy, random)
    scatter = values * total
    if width > height and len(values):
        vectors = centred.combine(vectors)
        # A faint axis picks up the rounding of the strong ones
        root = np.linalg.cholesky(vectors @ vectors.T)
        vectors = scipy.linalg.solve_triangular(root, np.eye(len(root)), lower=True) @ vectors
    return Axes(scatter, vectors, max(total - float(scatter.sum()), 0.0), converged)


def completed(axes: Axes, count: int) -> Axes:
    """`count` axes. Those past the rank have no scatter, and depend only on the others' span."""
    found, width = axes.vectors.shape
    if found >= count:
        return axes.first(count)
    extra = np.random.default_rng(0).standard_normal((count - found, width))
    for _ in range(2):
        extra = np.linalg.qr((extra - extra @ axes.vectors.T @ axes.vectors).T)[0].T
    scatter = np.concatenate((axes.scatter, np.zeros(len(extra))))
    return Axes(scatter, np.concatenate((axes.vectors, extra)), 0.0, axes.converged)


def _clear_axes(gram: Array, count: int, rank: int, choose: Callable[[Array], int]) -> Axes | None:
    total, count = float(gram.trace()), min(count, rank)
    if total == 0:
        return None
    values, vectors, converged = greatest_eigen(gram / total, count)
    if len(values) < count:
        return None
    count = min(choose(values.clip(0)), count)
    rest = 1 - float(values[:count].sum()) if count < rank else 0.0
    if count < rank and rest < _FAINT:
        return None
    values, vectors = values[:count] * total, vectors[:count]
    if values[-1] < _FAINT * values[0] and not _keep_their_digits(gram, values, vectors):
        return None
    return Axes(values, vectors, rest * total, converged)


def _keep_their_digits(gram: Array, values: Array, vectors: Array) -> bool:
    """Axes that are faint only because of their columns' units often do, and a product shows it."""
    if len(values) < len(gram) or values[-1] < 1e-12 * values[0]:
        return False
    if (values < 1e3 * _FAINT * (vectors**2 @ gram.diagonal())).any():
        return False
    white = vectors / np.sqrt(values)[:, None]
    return bool(np.abs(white @ gram @ white.T - np.eye(len(white))).max() < 1e-9)


def _spread(vectors: Array, varies: Array) -> Array:
    """The vectors with a zero for each constant column."""
    whole = np.zeros((len(vectors), len(varies)))
    whole[:, varies] = vectors
    return whole


def _graded_svd(matrix: Array) -> tuple[Array, Array]:
    """Singular values and right vectors by Jacobi's method, which no column's units can upset."""
    is_wide = len(matrix) < matrix.shape[1]
    # Pivot rows and columns both, and keep even the smallest values
    lengths, left, right, scale, _, _ = lapack.dgejsv(
        matrix.T if is_wide else matrix, joba=2, jobr=0, jobp=0
    )
    return lengths * (scale[0] / scale[1]), (left if is_wide else right).T
