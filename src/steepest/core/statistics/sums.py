"""Statistics that merge by adding, or by keeping the greatest."""

import operator
from typing import Any, NamedTuple


class Sums(tuple[Any, ...]):
    """A tuple of numbers or arrays that add up."""

    __slots__ = ()

    def merge(self, other: "Sums") -> "Sums":
        return Sums(map(operator.add, self, other))


class Greatest(NamedTuple):
    """The greatest of some numbers."""

    value: float

    def merge(self, other: "Greatest") -> "Greatest":
        return max(self, other)
