"""States that emit Gaussian rows. A missing cell is integrated out."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from steepest.core.arrays import Array, read_only
from steepest.core.engine.block import Block
from steepest.core.engine.dense import DenseBlock
from steepest.models.cluster.covariances import Constraint
from steepest.models.cluster.gaussians import Densities, Mixture
from steepest.models.sequence import _emission_kernels as kernels
from steepest.models.sequence.trellis import padded

# Wider than this, a Gram matrix of each state's own rows is faster than the fused loop
_WIDEST_FUSED = 40
_LEAST_SHARE = 1e-18
_WIDEST_WITH_PRODUCTS = 8


def without_gaps(points: Array) -> Array:
    """Each missing cell takes the last value before it, or the first after; or else 0."""
    absent = np.isnan(points)
    if not absent.any():
        return points
    source = np.where(absent, absent.argmin(axis=0), np.arange(len(points))[:, None])
    return np.nan_to_num(np.take_along_axis(points, np.maximum.accumulate(source), axis=0))


class Priors(NamedTuple):
    """As in hmmlearn: `means_prior`, `means_weight`, `covars_prior` and `covars_weight`."""

    mean: Any = 0.0
    mean_weight: Any = 0.0
    scatter: Any = 0.0
    scatter_weight: float = 1.0


@dataclass
class Gaussians:
    """See `Emissions` for the methods.

    `covariances` has a matrix for each state, or one line of it if they are diagonal.
    """

    means: Array
    covariances: Array
    constraint: Constraint
    priors: Priors | None = None

    @property
    def variances(self) -> Array:
        stack = self.covariances
        return stack[:, 0] if self.constraint.is_diagonal else stack.diagonal(0, 1, 2)

    @cached_property
    def _factors(self) -> Array:
        return self.constraint.factors(self.covariances)

    @cached_property
    def _densities(self) -> Densities:
        if not self.constraint.is_diagonal:
            return Densities.of(np.ones(len(self.means)), self.means, self._factors)
        factors, peaks = np.empty(self.covariances.shape), np.empty(len(self.means))
        kernels.diagonal_densities(self.covariances, factors, peaks)
        return Densities(self.means, factors, peaks)

    def for_comparing(self) -> Self:
        """Blind to columns in which all states agree: a far value there would drown the rest."""
        same = ((self.means == self.means[0]) & (self.variances == self.variances[0])).all(axis=0)
        if not same.any():
            return self
        covariances = self.covariances.copy()
        if self.constraint.is_diagonal:
            covariances[:, 0, same] = 1e200
        else:
            alone = np.flatnonzero(same & (np.count_nonzero(covariances, axis=1) == 1).all(axis=0))
            covariances[:, alone, alone] = 1e200
        return replace(self, covariances=covariances)

    def piece_height(self, usual: int) -> int:
        return usual

    def write_logs(self, block: Block, out: Array) -> None:
        rows = (*block.stored_matrix(), block.shape[0])
        if math.isnan(kernels.gaussian_logs(*rows, *self._densities, out)):
            points = block.dense()
            absent = np.isnan(points).sum(axis=1)
            out[:, np.flatnonzero(absent)] = 0.0
            partial = np.flatnonzero((absent > 0) & (absent < block.shape[1]))
            if len(partial):
                out[:, partial] = self._marginal_logs(points[partial])

    def totals(self, block: Block, shares: Array) -> tuple[Array, ...]:
        """Each state's weight in each column; and its sums and scatter, about its present mean."""
        totals = self._complete_totals(block, shares)
        if not np.count_nonzero(np.isnan(totals[1])):
            return totals
        points = block.dense()
        absent = np.isnan(points).sum(axis=1)
        whole = np.flatnonzero(absent == 0)
        own = np.zeros((len(shares), padded(len(whole))))
        own[:, : len(whole)] = shares[:, whole]
        totals = self._complete_totals(DenseBlock(read_only(points[whole]), 0, len(whole)), own)
        partial = np.flatnonzero((absent > 0) & (absent < block.shape[1]))
        if len(partial):
            self._add_partial(points[partial], shares.take(partial, axis=1), *totals)
        return totals

    def updated(self, totals: tuple[Array, ...], letters: str) -> Self:
        (weights, sums, scatter), priors = totals, self.priors
        pull, mass = sums if "m" in letters else np.zeros(sums.shape), weights
        if "m" in letters and priors:
            pull = sums + priors.mean_weight * (priors.mean - self.means)
            mass = weights + priors.mean_weight
        means, scatter, covariances = self.means.copy(), scatter.copy(), self.covariances
        kernels.recentre(weights, sums, pull, mass, means, scatter)
        if "c" in letters:
            if priors:
                offset = means - priors.mean
                scatter += self._outer(priors.mean_weight * offset, offset)
            covariances = self._covariances(scatter, weights[:, None])
        return type(self)(means, covariances, self.constraint, priors)

    def softened(self, blank: Self, share: float) -> Self:
        return self

    def features(self, block: Block) -> tuple[Array, Array]:
        """The rows in standard units; and their sizes and products, which show their spread."""
        unit = np.sqrt(self.variances[0])
        points = (without_gaps(block.dense()) - self.means[0]) / unit
        further = np.sqrt(abs(points - np.median(points, axis=0)))
        if self.constraint.form == "full" and 1 < len(unit) <= _WIDEST_WITH_PRODUCTS:
            left, right = np.triu_indices(len(unit), 1)
            further = np.hstack((further, np.tanh(points[:, left] * points[:, right])))
        return points, further

    def of_states(self, index: Array) -> Self:
        means, covariances = self.means[index], self.covariances[index]
        return replace(self, means=means, covariances=covariances, priors=None)

    def merge_costs(self, sizes: Array) -> Array:
        """Judged column by column."""
        variances, costs = self.variances, np.empty((len(sizes), len(sizes)))
        own = sizes * np.log(variances).sum(axis=1)
        for state, size in enumerate(sizes):
            share = (size / (size + sizes))[:, None]
            pooled = share * variances[state] + (1 - share) * variances
            pooled += share * (1 - share) * (self.means - self.means[state]) ** 2
            costs[state] = (size + sizes) * np.log(pooled).sum(axis=1) - own - own[state]
        return costs / 2

    def coordinates(self, base: Self) -> Array:
        unit = np.sqrt(base.variances)
        parts = ((self.means - base.means) / unit, self.covariances / self._outer(unit, unit))
        return np.concatenate(parts, axis=None)

    def moved_to(self, point: Array, letters: str) -> Self | None:
        unit, size, covariances = np.sqrt(self.variances), self.means.size, self.covariances
        if "c" in letters:
            covariances = point[size:].reshape(covariances.shape) * self._outer(unit, unit)
            if not self.constraint.exceeds(covariances, self.constraint.floor / 2).all():
                return None
            covariances = self.constraint.floored(covariances)
        means = self.means + point[:size].reshape(unit.shape) * unit
        return replace(self, means=means, covariances=covariances)

    def unearned(self, occupancy: Array) -> Array:
        return self.constraint.collapse(Mixture(occupancy, self.means, self.covariances))

    def draw(self, states: Array, random: np.random.Generator) -> Array:
        noise = random.standard_normal((len(states), self.means.shape[1]))
        if self.constraint.is_diagonal:
            return self.means[states] + noise * np.sqrt(self.variances)[states]
        for state, factor in enumerate(self._factors):
            own = states == state
            noise[own] = np.linalg.solve(factor.T, noise[own].T).T
        return self.means[states] + noise

    def _outer(self, left: Array, right: Array) -> Array:
        """Each state's outer product, shaped as the covariances are."""
        return right[:, None] * (left[:, None] if self.constraint.is_diagonal else left[:, :, None])

    def _covariances(self, scatter: Array, weights: Array) -> Array:
        form, width = self.constraint.form, self.means.shape[1]
        if not self.constraint.is_diagonal:  # Only the lower half is sound
            scatter = np.where(np.tri(width, dtype=bool), scatter, scatter.mT)
        if form == "tied":
            scatter, weights = scatter.sum(axis=0), weights.sum(axis=0)
        if self.priors:
            spent = width if form in ("full", "tied") else 1
            scatter = scatter + self.priors.scatter
            weights = weights + max(self.priors.scatter_weight - spent, 0)
        if form == "spherical":
            scatter, weights = (part.sum(axis=2, keepdims=True) for part in (scatter, weights))
        covariances = self.covariances.copy()  # A state with no rows keeps its own
        np.divide(scatter, weights, out=covariances, where=weights > kernels.LEAST_COUNT)
        return self.constraint.floored(covariances)

    def _complete_totals(self, block: Block, shares: Array) -> tuple[Array, Array, Array]:
        (count, width), height = self.means.shape, block.shape[0]
        weights, sums = np.zeros(count), np.zeros((count, width))
        scatter = np.zeros(self.covariances.shape)
        if self.constraint.is_diagonal or width <= _WIDEST_FUSED:
            rows = (*block.stored_matrix(), height)
            kernels.gaussian_totals(*rows, shares, self.means, weights, sums, scatter)
        else:
            for state, share in enumerate(shares):
                if len(own := np.flatnonzero(share > _LEAST_SHARE)):
                    part = DenseBlock(read_only(block.rows_at(own)), 0, len(own), self.means[state])
                    gram = part.gram(share[own])
                    weights[state], sums[state] = gram[-1, -1], gram[-1, :-1]
                    scatter[state] = gram[:-1, :-1]
        return weights.repeat(width).reshape(count, width), sums, scatter

    def _marginal_logs(self, points: Array) -> Array:
        logs, absent = np.empty((len(self.means), len(points))), np.isnan(points)
        for state, factor in enumerate(self._factors):
            if self.constraint.is_diagonal:
                scaled = np.where(absent, 0.0, points - self.means[state]) * factor
                filled = absent @ np.log(factor[0] / math.sqrt(2 * math.pi))
            else:
                gaps, filled, _ = self._filled(points, state, np.zeros(len(points)))
                scaled = gaps @ factor
            squares = np.einsum("ij,ij->i", scaled, scaled)
            logs[state] = self._densities.peaks[state] - filled - squares / 2
        return logs

    def _add_partial(
        self, points: Array, shares: Array, weights: Array, sums: Array, scatter: Array
    ) -> None:
        absent = np.isnan(points)
        for state, share in enumerate(shares):
            if self.constraint.is_diagonal:
                gaps = np.where(absent, 0.0, points - self.means[state])
                weights[state] += share @ ~absent
                scatter[state, 0] += share @ gaps**2
            else:
                gaps, _, doubt = self._filled(points, state, share)
                weights[state] += share.sum()
                scatter[state] += gaps.T * share @ gaps + doubt
            sums[state] += share @ gaps

    def _filled(self, points: Array, state: int, share: Array) -> tuple[Array, Array, Array]:
        gaps, factor = points - self.means[state], self._factors[state]
        doubt = np.zeros(factor.shape)
        return gaps, kernels.fill_gaps(gaps, factor @ factor.T, share, doubt), doubt
