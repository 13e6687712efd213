"""Weighted Gaussians: their densities, and the totals that EM needs from the rows."""

import math
from typing import NamedTuple

import numpy as np

from steepest.core.arrays import Array, as_floats, beside, namespace
from steepest.core.engine.block import Batch, Block
from steepest.core.engine.dense import NO_WEIGHT, block_of
from steepest.core.engine.plain import whitened_distances
from steepest.core.statistics.sums import Sums
from steepest.models.cluster import _mixture_kernels as kernels

# Wider than this, it pays to pick out each component's rows for a matrix product
_WIDEST_FUSED = 40
_LEAST_SHARE = 1e-18


class Mixture(NamedTuple):
    """`covariances` has a matrix for each component, or one line of it if they are diagonal."""

    weights: Array
    means: Array
    covariances: Array


class Densities(NamedTuple):
    """A component's log density, with its weight, is `peak - |(x - mean) @ factor|^2 / 2`."""

    means: Array
    factors: Array
    peaks: Array

    @classmethod
    def of(cls, weights: Array, means: Array, factors: Array) -> "Densities":
        """`factors` are shaped as a mixture's covariances, and upper triangular."""
        count, height, width = factors.shape
        diagonals = factors[:, 0] if height == 1 else factors.diagonal(axis1=1, axis2=2)
        peaks = np.log(diagonals).sum(axis=1)
        peaks += np.log(weights + 1e-300) - width / 2 * math.log(2 * math.pi)
        padded = np.zeros((count, height, -(-width // 4) * 4))
        padded[:, :, :width] = factors
        return cls(means, padded, peaks)

    def without(self, columns: Array) -> "Densities":
        """For comparing components, which agree in these columns."""
        factors = self.factors.copy()
        factors[:, :, columns] = 0.0
        if factors.shape[1] > 1:
            factors[:, columns] = 0.0
        return self._replace(factors=factors)

    def log_density(self, block: Block) -> Array:
        return self._judge(block, kernels.LOG_DENSITY, 1)[:, 0]

    def likeliest(self, block: Block) -> Array:
        """As floats, which are NaN for a row that is not finite."""
        return self._judge(block, kernels.LABEL, 1)[:, 0]

    def shares(self, block: Block) -> Array:
        """Each component's probability, given the row."""
        return self._judge(block, kernels.SHARES, len(self.means))

    def expect(self, batch: Batch) -> Sums:
        """The E-step: the log-likelihood, and each component's weight, sums and scatter.

        Those are about its present mean, so nothing large cancels.
        """
        (count, width), height = self.means.shape, self.factors.shape[1]
        totals, sums = np.zeros(count), np.zeros((count, width))
        scatter = np.zeros((count, height, width))
        if height <= _WIDEST_FUSED and batch.X.is_compiled:
            weight = NO_WEIGHT if batch.weight is None else batch.weight
            rows = (*batch.X.stored_matrix(), batch.X.shape[0], weight)
            return Sums(
                (kernels.expect(*rows, *self, totals, sums, scatter), totals, sums, scatter)
            )
        judged = self._judge(batch.X, kernels.SHARES, count + 1)
        for g in range(count):
            block, weight = _with_share(batch, judged[:, g])
            if not block.shape[0]:
                continue
            block = block.centred(self.means[g])
            if height == 1:
                totals[g], sums[g] = float(namespace(weight).sum(weight)), block.rmatvec(weight)
                scatter[g] = block.squares(weight)
            else:
                gram = block.gram(weight)
                totals[g], sums[g], scatter[g] = gram[-1, -1], gram[-1, :-1], gram[:-1, :-1]
        return Sums((batch.total(judged[:, count]), totals, sums, scatter))

    def _judge(self, block: Block, what: int, width: int) -> Array:
        if not block.is_compiled:
            return self._judge_plainly(block, what)[:, :width]
        out = np.empty((block.shape[0], width))
        kernels.judge(*block.stored_matrix(), *self, what, out)
        return out

    def _judge_plainly(self, block: Block, what: int) -> Array:
        """What `kernels.judge` writes, by matrix products."""
        factors = self.factors[:, :, : block.shape[1]]
        if factors.shape[1] == 1:
            squares = block.distances(self.means, factors[:, 0])
        else:
            squares = whitened_distances(block, self.means, factors.mT)
        xp, joint = namespace(squares), beside(squares, self.peaks[:, None]) - squares / 2
        top = xp.max(joint, axis=0, keepdims=True)
        if what == kernels.LABEL:
            return (as_floats(xp.argmax(joint, axis=0, keepdims=True)) + 0 * top).T
        odds = xp.exp(joint - top)
        total = xp.sum(odds, axis=0, keepdims=True)
        shares = [odds / total] if what == kernels.SHARES else []
        return xp.concat([*shares, top + xp.log(total)]).T


def _with_share(batch: Batch, share: Array) -> tuple[Block, Array]:
    """The rows that have a share in a component, or all if that saves little; and their weights."""
    weight = batch.weighted(share)
    if not batch.X.is_compiled:
        return batch.X, weight
    chosen = np.flatnonzero(share > _LEAST_SHARE)
    if len(chosen) < 0.8 * len(share):
        return block_of(batch.X.rows_at(chosen)), weight[chosen]
    return batch.X, np.ascontiguousarray(weight)
