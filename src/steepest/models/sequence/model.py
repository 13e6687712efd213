"""A hidden Markov model: a chain of states, and what they emit."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.block import Block
from steepest.core.engine.intrinsics import LANES
from steepest.models.sequence import _kernels as kernels
from steepest.models.sequence.probabilities import running_totals

# If no move is less likely than this, what a scaled recursion loses to underflow cannot matter
LEAST_SAFE = 1e-90


class Emissions(Protocol):
    """Each state's distribution. Arrays have a line for each state and a column for each row."""

    def piece_height(self, usual: int) -> int:
        """How many rows to work on at once."""

    def write_logs(self, block: Block, out: Array) -> None:
        """The log densities of what was observed. `out` is padded to whole strips."""

    def totals(self, block: Block, shares: Array) -> tuple[Array, ...]:
        """What `updated` needs, given the states' probabilities, padded with zeros."""

    def updated(self, totals: tuple[Array, ...], letters: str) -> Self:
        """The M-step, for the parameters that `letters` name."""

    def softened(self, blank: Self, share: float) -> Self:
        """With enough of `blank` mixed in that nothing which it allows is all but ruled out."""

    def features(self, block: Block) -> tuple[Array, Array]:
        """For finding starts: each row as a point, and further numbers whose averages may differ
        between states."""

    def of_states(self, index: Array) -> Self:
        """Those of these states, which may repeat; without any prior."""

    def merge_costs(self, sizes: Array) -> Array:
        """The log-likelihood that two states with this many rows lose by sharing one."""

    def coordinates(self, base: Self) -> Array:
        """The parameters as a vector, in the units that `base` sets."""

    def moved_to(self, point: Array, letters: str) -> Self | None:
        """The inverse of `coordinates` with this as the base, or None if it is out of bounds."""

    def unearned(self, occupancy: Array) -> Array:
        """The log density that each state gains by collapse."""

    def draw(self, states: Array, random: np.random.Generator) -> Array:
        """A random row for each of these states."""


class Direction(NamedTuple):
    """The chain as a sweep takes it, padded to whole registers with impossible states."""

    back: int
    initial: Array
    matrix: Array

    def message(self) -> Array:
        message = np.zeros((2, len(self.initial)))
        message[0] = self.initial
        return message


@dataclass
class Model:
    start: Array
    transitions: Array
    emissions: Emissions

    def directions(self, in_logs: bool) -> tuple[Direction, Direction, bool]:
        """Forward and backward, and whether every move is at least `LEAST_SAFE`.

        Unless they are `in_logs`, every move is made so.
        """
        size = -(-len(self.start) // LANES) * LANES
        both = np.empty((2, size + 1, size))
        is_safe = kernels.lay_out(self.start, self.transitions, LEAST_SAFE, in_logs, both)
        forward = Direction(0, both[0, size], both[0, :size])
        return forward, Direction(1, both[1, size], both[1, :size]), is_safe

    @property
    def is_safe(self) -> bool:
        return self.directions(False)[2]

    def walk(self, steps: int, state: int | None, random: np.random.Generator) -> Array:
        if state is None:
            state = int(running_totals(self.start).searchsorted(random.random(), "right"))
        path = np.empty(steps, np.intp)
        kernels.walk(running_totals(self.transitions), state, random.random(steps), path)
        return path

    def long_run_shares(self) -> Array:
        """Of the states. Where the chain can be trapped in several places, the start decides."""
        # Pausing half the time removes any period; and squaring, unlike a solve, never subtracts
        power: Any = (self.transitions + np.eye(len(self.start))) / 2
        for _ in range(100):
            power = power @ power
            power /= power.sum(axis=1, keepdims=True)
        return self.start @ power / self.start.sum()
