"""Statistics that merge by adding, or by keeping the extremes."""

import operator
from typing import Any, NamedTuple


class Sums(tuple[Any, ...]):
    """A tuple of numbers or arrays that add up."""

    __slots__ = ()

    def merge(self, other: "Sums") -> "Sums":
        return Sums(map(operator.add, self, other))


class Range(NamedTuple):
    """The least and greatest of some numbers."""

    low: float
    high: float

    def merge(self, other: "Range") -> "Range":
        return Range(min(self.low, other.low), max(self.high, other.high))
