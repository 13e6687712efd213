"""A hidden Markov model: a chain of states, and what they emit."""

from dataclasses import dataclass
from functools import cached_property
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

    @cached_property
    def is_safe(self) -> bool:
        return bool(min(self.start.min(), self.transitions.min()) >= LEAST_SAFE)

    @cached_property
    def scaled(self) -> tuple[Direction, Direction]:
        """Forward and backward, with every move made at least `LEAST_SAFE`."""
        start, transitions = (np.maximum(p, LEAST_SAFE) for p in (self.start, self.transitions))
        return _directions(start, transitions, 0.0, 1.0)

    @cached_property
    def logs(self) -> tuple[Direction, Direction]:
        return _directions(np.log(self.start), np.log(self.transitions), -np.inf, 0.0)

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


def _directions(
    start: Array, transitions: Array, never: float, certain: float
) -> tuple[Direction, Direction]:
    count = len(start)
    size = -(-count // LANES) * LANES
    matrices, initials = np.empty((2, size, size)), np.empty((2, size))
    matrices[:] = initials[:] = never
    matrices[0, :count, :count], matrices[1, :count, :count] = transitions, transitions.T
    initials[0, :count], initials[1, :count] = start, certain
    return Direction(0, initials[0], matrices[0]), Direction(1, initials[1], matrices[1])
