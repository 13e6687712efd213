"""The model of clicks (Hu, Koren and Volinsky): every pair counts, as 1 if clicked and else 0.

    cost = sum over all pairs of c (clicked - user . item)^2 + penalty (|users|^2 + |items|^2)

with c = 1 for a pair never clicked. Those pairs enter through the other side's Gram matrix alone.
Turning both sides to its eigenvectors changes no score and makes it diagonal, so that each step
of a user's regression costs only that user's clicks.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from steepest.core.arrays import Array
from steepest.core.stored import Stored
from steepest.models.recommend.links import Links, Span
from steepest.models.recommend.sweeps import solve
from steepest.models.recommend.vectors import zero_vectors

# Each regression starts from the last sweep's answer and is nearly diagonal, so few steps do
_WARM_STEPS = 2


@dataclass(frozen=True, eq=False)
class ClickRule(Stored):
    """How a user's clicks give that user's vector."""

    confidence: float
    typical: float  # The median count
    penalty: Array  # With the items' Gram matrix, which is diagonal

    def weigh(self, links: Links) -> Links:
        """c - 1, which is `confidence` at the typical count and grows as the count's logarithm."""
        extra = np.log2(1 + links.values / self.typical) * self.confidence
        return replace(links, values=extra.astype(np.float32))

    def fold_in(self, links: Links, items: Array) -> Array:
        size, links = items.shape[1], self.weigh(links)
        users, free = zero_vectors(len(links), size), np.ones(size, np.float32)
        links.reduce(
            lambda span: (solve(links, span, items, users, self.penalty, free, size, clicks=True),)
        )
        return users

    def check(self, n_items: int, size: int) -> bool:
        return self.penalty.shape == (size,) and self.penalty.dtype == np.float32


def noise_penalty(links: Links, confidence: float) -> float:
    """About the strength of the patterns that as many random clicks would show by chance."""
    count = len(links.values)
    chance = math.sqrt(count / np.count_nonzero(links.counts))
    chance += math.sqrt(count / np.count_nonzero(np.bincount(links.partners)))
    return chance * math.sqrt(1 + confidence)


class ClickProblem:
    warm_up = 0

    def __init__(
        self,
        links: Links,
        n_factors: int,
        penalty: float,
        confidence: float,
        random: np.random.Generator,
    ) -> None:
        self.rule = ClickRule(float(confidence), float(np.median(links.values)), np.empty(0))
        self._by_user = self.rule.weigh(links)
        self._by_item = self._by_user.transposed()
        self._penalty, self._n_factors = penalty, n_factors
        users = zero_vectors(len(links), n_factors)
        # At about their final size: sweeps are slow to trade size between the two sides
        size = math.sqrt(max(penalty, noise_penalty(links, confidence)) / len(links))
        users[:, :n_factors] = random.standard_normal((len(links), n_factors), np.float32) * size
        self.vectors = (users, zero_vectors(links.n_partners, n_factors))
        self._gram = users.T @ users

    def sweep(self, warmth: float) -> None:
        users, items = self.vectors
        self._fit(self._by_item, items, self._by_user, users)
        self.rule = replace(
            self.rule, penalty=self._fit(self._by_user, users, self._by_item, items)
        )

    def _fit(self, links: Links, vectors: Array, fixed_links: Links, fixed: Array) -> Array:
        used = slice(self._n_factors)
        strengths, axes = np.linalg.eigh(self._gram[used, used].astype(np.float64))
        turn, penalty = np.zeros(self._gram.shape, np.float32), np.ones(len(self._gram), np.float32)
        turn[used, used] = axes[:, ::-1]
        penalty[used] = np.maximum(strengths[::-1], 1e-6 * strengths[-1] + 1e-12) + self._penalty
        free = np.ones_like(penalty)

        def turn_fixed(span: Span) -> tuple[()]:
            fixed[slice(*span)] @= turn
            return ()

        def improve(span: Span) -> tuple[Array]:
            part = vectors[slice(*span)]
            part @= turn
            solve(links, span, fixed, vectors, penalty, free, _WARM_STEPS, clicks=True)
            return (part.T @ part,)

        fixed_links.reduce(turn_fixed)
        (self._gram,) = links.reduce(improve)
        return penalty
