"""Covariance matrices: shrunk as asked, mended where singular, and turned into whitening maps.

All tests of rank are made on standardised columns, so that units cannot matter.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from steepest.core.arrays import EPSILON, Array
from steepest.core.stored import Stored
from steepest.models.generative.scatter import ClassScatter

# A column that varies only between classes is taken to have this share of its spread within them
_SPREAD_OF_A_SEPARATOR = 1e-3


@dataclass
class Covariance(Stored):
    """The matrix `sum(factors[k] * scatter of class k) + diag(ridge)`."""

    factors: Array
    ridge: Array

    @classmethod
    def of(
        cls, scatter: ClassScatter, shares: Array, shrinkage: float | str | None, floor: float = 0.0
    ) -> "Covariance":
        """The classes' covariances in these shares, shrunk; then mixed with `floor` of identity."""
        moments = scatter.columns()
        factors = shares / np.where(moments.weight > 0, moments.weight, np.inf)
        ridge = np.zeros(moments.mean.shape[1])
        if isinstance(shrinkage, str):
            for k in np.flatnonzero(factors):
                amount = scatter.ledoit_wolf(int(k))
                ridge += amount * factors[k] * moments.squares[k]
                factors[k] *= 1 - amount
        elif shrinkage:
            ridge += shrinkage * (factors @ moments.squares).mean()
            factors *= 1 - shrinkage
        return cls(factors * (1 - floor), ridge * (1 - floor) + floor)

    def matrix(self, scatter: ClassScatter, basis: Array | None = None) -> Array:
        matrix = scatter.combined(self.factors, basis)
        if basis is None:
            matrix.flat[:: len(matrix) + 1] += self.ridge
        elif self.ridge.any():
            matrix += (basis * self.ridge) @ basis.T
        return matrix


class Whitening(NamedTuple):
    """`axes @ (x - mean)` is standard normal under `covariance`."""

    axes: Array
    log_determinant: float
    covariance: Covariance


class Space:
    """The directions in which the rows vary. The others cancel in the rule of Bayes."""

    def __init__(self, scatter: ClassScatter, pooled: Covariance, tol: float) -> None:
        self._scatter = scatter
        moments = scatter.columns()
        overall = moments.overall()
        self._least = max(tol**2, 100 * EPSILON * len(overall.mean))
        within = pooled.factors @ moments.squares + pooled.ridge
        self._varying = (overall.scatter > 0) | (pooled.ridge > 0)
        separates = within <= (2 * EPSILON * overall.mean) ** 2 + EPSILON**2 * overall.variance
        variance = np.where(separates, _SPREAD_OF_A_SEPARATOR**2 * overall.variance, within)
        self._variance = np.where(self._varying, variance, 0.0)
        self._scales = np.where(self._variance > 0, self._variance**-0.5, 0.0)
        # None where no column is a combination of others; else the directions, as rows
        self._basis: Array | None = None
        self._pooled, self._whitened = pooled, None
        if scatter.root is None:
            self._whitened = self._regular(pooled)
        if self._whitened is None:
            gaps = (moments.mean - overall.mean)[moments.weight > 0] * self._scales
            self._basis = self._directions(gaps)

    def whiten(self, covariance: Covariance, weight: float) -> Whitening:
        """The whitening map of a covariance that rows of this total weight gave.

        A singular one is mixed with the pooled variances: a row's worth for each direction that
        it lacks.
        """
        if covariance is self._pooled and self._whitened is not None:
            return self._whitened
        if self._basis is None and (regular := self._regular(covariance)):
            return regular
        basis = np.diag(self._scales)[self._varying] if self._basis is None else self._basis
        values, vectors = np.linalg.eigh(covariance.matrix(self._scatter, basis))
        rank, size = int((values > self._least).sum()), int(self._varying.sum())
        if rank < len(values):
            share = (size - rank) / max(size, weight)
            values = (1 - share) * np.maximum(values, 0.0) + share
            ridge = (1 - share) * covariance.ridge + share * self._variance
            covariance = Covariance((1 - share) * covariance.factors, ridge)
        units = np.log(self._variance[self._varying]).sum()
        return Whitening(
            (vectors / np.sqrt(values)).T @ basis, np.log(values).sum() + units, covariance
        )

    def _regular(self, covariance: Covariance) -> Whitening | None:
        """By Cholesky's factor of the correlations, if they are far from singular."""
        matrix, varying = covariance.matrix(self._scatter), self._varying
        if not varying.all():
            matrix = matrix[np.ix_(varying, varying)]
        variance = matrix.diagonal()
        if not len(matrix) or (variance <= EPSILON * self._variance[varying]).any():
            return None
        scales = variance**-0.5
        factor, failed = lapack.dpotrf((matrix * scales * scales[:, None]).T, 1, overwrite_a=1)
        if failed:
            return None
        inverse = lapack.dtrtri(factor, 1)[0]
        # This total bounds the inverse's largest eigenvalue, which is far dearer to find
        if np.square(inverse).sum() * self._least > 1 and (
            np.linalg.norm(inverse, 2) ** 2 * self._least > 1
        ):
            return None
        axes = np.zeros((len(matrix), len(varying)))
        axes[:, varying] = inverse * scales
        return Whitening(axes, 2 * np.log(factor.diagonal() / scales).sum(), covariance)

    def _directions(self, gaps: Array) -> Array:
        """Those of the spread within the classes, and any others in which their means differ."""
        if self._scatter.root is None:
            matrix = self._pooled.matrix(self._scatter) * self._scales * self._scales[:, None]
            values, vectors = np.linalg.eigh(matrix)
            within = vectors.T[values > self._least]
        else:
            root = self._scatter.scaled_root(self._pooled.factors) * self._scales
            values, vectors = np.linalg.eigh(root @ root.T)
            kept = values > self._least
            within = (vectors[:, kept] / np.sqrt(values[kept])).T @ root
        _, lengths, others = np.linalg.svd(gaps - (gaps @ within.T) @ within, full_matrices=False)
        noise = np.sqrt(self._least) * max(10.0, 1e-3 * np.abs(gaps).max())
        return np.vstack((within, others[lengths > noise])) * self._scales
