"""States that emit symbols, numbered from 0."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from steepest.core.arrays import Array, read_only
from steepest.core.engine.block import Block
from steepest.models.sequence import _emission_kernels as kernels
from steepest.models.sequence.probabilities import (
    estimated,
    from_roots,
    pooling_costs,
    running_totals,
)

_MOST_PLACED = 200  # Rarer symbols share one place
_MOST_AXES = 24


@dataclass
class Symbols:
    """See `Emissions` for the methods.

    A symbol that no state emits has the probability `unseen` in every state.
    """

    probabilities: Array
    prior: Any = 1.0
    unseen: float = 0.0

    @cached_property
    def _logs(self) -> Array:
        count, size = self.probabilities.shape
        table = np.empty((size - kernels.UNSEEN, count))
        kernels.symbol_table(self.probabilities, float(self.unseen), table)
        return np.log(table, out=table)

    def piece_height(self, usual: int) -> int:
        return max(usual, self.probabilities.shape[1])  # A piece's totals have a line a symbol

    def write_logs(self, block: Block, out: Array) -> None:
        kernels.symbol_logs(_column(block), self._logs, out)

    def totals(self, block: Block, shares: Array) -> tuple[Array, ...]:
        count, size = self.probabilities.shape
        table = np.zeros((size - kernels.UNSEEN, count))
        kernels.symbol_totals(_column(block), shares, table)
        return (table[:size].T,)

    def updated(self, totals: tuple[Array, ...], letters: str) -> Self:
        if "e" not in letters:
            return self
        return type(self)(
            estimated(totals[0], self.prior, self.probabilities), self.prior, self.unseen
        )

    def softened(self, blank: Self, share: float) -> Self:
        mixed = (1 - share) * self.probabilities + share * blank.probabilities
        return replace(self, probabilities=mixed)

    def features(self, block: Block) -> tuple[Array, Array]:
        """Symbols lie close together if the same ones come before and after them."""
        _, codes, counts = np.unique(_column(block), return_inverse=True, return_counts=True)
        codes = np.minimum((-counts).argsort(kind="stable").argsort(), _MOST_PLACED)[codes]
        size = codes.max() + 1
        shares = np.bincount(codes) / len(codes)
        pairs = np.bincount(codes[:-1] * size + codes[1:], minlength=size**2).reshape(size, size)
        roots = np.sqrt(shares)
        surprise = pairs / len(codes) / roots / roots[:, None] - roots * roots[:, None]
        before, strengths, after = np.linalg.svd(surprise)
        kept = min(max(len(self.probabilities) - 1, 1), _MOST_AXES)
        places = np.hstack([axes[:, :kept] * strengths[:kept] for axes in (before, after.T)])
        return (places / roots[:, None])[codes], np.eye(size, min(size, _MOST_AXES))[codes]

    def of_states(self, index: Array) -> Self:
        return replace(self, probabilities=self.probabilities[index], prior=1.0)

    def merge_costs(self, sizes: Array) -> Array:
        commonest = (sizes @ self.probabilities).argsort()[-_MOST_PLACED:]
        return pooling_costs(self.probabilities[:, commonest] * sizes[:, None])

    def coordinates(self, base: Self) -> Array:
        return np.sqrt(self.probabilities).ravel()

    def moved_to(self, point: Array, letters: str) -> Self:
        if "e" not in letters:
            return self
        return replace(self, probabilities=from_roots(point, self.probabilities))

    def unearned(self, occupancy: Array) -> Array:
        return np.zeros(len(occupancy))

    def draw(self, states: Array, random: np.random.Generator) -> Array:
        draws, symbols = random.random(len(states)), np.empty(len(states), np.intp)
        for state, running in enumerate(running_totals(self.probabilities)):
            own = states == state
            symbols[own] = running.searchsorted(draws[own], "right")
        return symbols[:, None]


def _column(block: Block) -> Array:
    return read_only(block.dense().ravel())
