"""A table in parts that are not all in this process's memory, and who keeps those."""

import functools
import itertools
import math
import operator
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.threads import serial_blas
from steepest.errors import InputError

P = TypeVar("P")
Q = TypeVar("Q")
T = TypeVar("T")

# Something for each part, by the part's number. Only its keeper knows how to get at an item
Shelf = Mapping[int, Any]
# Called with a part's number, and then its item from each shelf
Task = Callable[..., Any]


class Part(NamedTuple):
    """Some rows of X, and the per-row arguments that go with them."""

    matrix: Any
    columns: dict[str, Any]


class Keeper(Protocol):
    """Stores items, and runs tasks where they are. Results merge in the order of `numbers`."""

    def shelve(self, items: Mapping[int, Any]) -> Shelf:
        """Take charge of items that are in this process."""

    def fold(
        self, task: Task, shelves: Sequence[Shelf], numbers: Sequence[int], merge: Callable[..., T]
    ) -> T:
        """The tasks' results, merged."""

    def keep(
        self, task: Task, shelves: Sequence[Shelf], numbers: Sequence[int]
    ) -> tuple[Shelf, dict[int, Any]]:
        """Each task gives an item to store, and a small note to bring back."""

    def join(
        self, task: Task, shelves: Sequence[Shelf], sizes: Mapping[int, Any], like: Array
    ) -> Any:
        """The tasks' arrays, of these heights and otherwise `like` this one, as one for a user."""


@dataclass(frozen=True)
class Parts(Generic[P]):
    """Parts that `build` makes from their items on the shelves, each time that one is needed.

    `sizes` lists the parts that have rows. `starts` has the place of each in the user's input.
    """

    keeper: Keeper
    shelves: tuple[Shelf, ...]
    build: Callable[..., P]
    sizes: Mapping[int, int]
    starts: Mapping[int, int]

    @classmethod
    def of(
        cls, keeper: Keeper, shelves: Sequence[Shelf], build: Callable[..., P], sizes: Sequence[int]
    ) -> "Parts[P]":
        starts = dict(enumerate(itertools.accumulate(sizes, initial=0)))
        filled = {number: size for number, size in enumerate(sizes) if size}
        return cls(keeper, tuple(shelves), build, filled, starts)

    @property
    def n_rows(self) -> int:
        return sum(self.sizes.values())

    def fold(self, compute: Callable[[P], T], merge: Callable[[T, T], T]) -> T:
        return self.keeper.fold(self._task(compute), self.shelves, list(self.sizes), merge)

    def each(self, compute: Callable[[P], T]) -> list[T]:
        return self.fold(lambda part: [compute(part)], operator.add)

    def keep(self, compute: Callable[[P], tuple[Any, T]]) -> tuple[Shelf, dict[int, T]]:
        return self.keeper.keep(self._task(compute), self.shelves, list(self.sizes))

    def join(self, compute: Callable[[P], Array], like: Array) -> Any:
        return self.keeper.join(self._task(compute), self.shelves, self.sizes, like)

    def changed(self, change: Callable[[P], Q]) -> "Parts[Q]":
        build = self.build
        return self._with(self.shelves, lambda *items: change(build(*items)))

    def with_shelf(self, shelf: Shelf, combine: Callable[[P, Any], Q]) -> "Parts[Q]":
        build = self.build
        return self._with(
            (*self.shelves, shelf), lambda *items: combine(build(*items[:-1]), items[-1])
        )

    def with_slices(self, values: Array, combine: Callable[[P, Array], Q]) -> "Parts[Q]":
        """Combine each part with its own stretch of per-row values."""
        slices = np.split(values, np.cumsum(list(self.sizes.values()))[:-1])
        return self.with_shelf(
            self.keeper.shelve(dict(zip(self.sizes, slices, strict=True))), combine
        )

    def take(self, index: Array, pick: Callable[[P, Array], Q]) -> "Parts[Q]":
        """The rows at these rising positions. `pick` takes a part's own from it."""
        edges = np.cumsum([0, *self.sizes.values()])
        pieces = zip(
            self.sizes, edges, np.split(index, index.searchsorted(edges[1:])), strict=False
        )
        own = {number: piece - start for number, start, piece in pieces if len(piece)}
        parts = self.resized({number: len(piece) for number, piece in own.items()})
        return parts.with_shelf(self.keeper.shelve(own), pick)

    def resized(self, sizes: Mapping[int, int]) -> "Parts[P]":
        return replace(self, sizes={number: size for number, size in sizes.items() if size})

    def only(self, numbers: Collection[int]) -> "Parts[P]":
        return self.resized({number: self.sizes[number] for number in numbers})

    def _with(self, shelves: tuple[Shelf, ...], build: Callable[..., Q]) -> "Parts[Q]":
        return Parts(self.keeper, shelves, build, self.sizes, self.starts)

    def _task(self, compute: Callable[[P], Any]) -> Task:
        return functools.partial(_run, compute, self.build, self.starts)


def _run(
    compute: Callable[[P], T],
    build: Callable[..., P],
    starts: Mapping[int, int],
    number: int,
    *items: Any,
) -> T:
    with counting_from(starts[number]), serial_blas, np.errstate(all="ignore"):
        return compute(build(*items))


@contextmanager
def counting_from(start: int) -> Iterator[None]:
    """Make an error about a part's row give the row's place in the whole input, if it is known."""
    try:
        yield
    except InputError as error:
        if math.isnan(start):
            error.args = (f"In a partition of X: {error}",)
            raise
        place = r"(?<=row )\d+(?=[^(]*\(counting from 0\))"
        message, count = re.subn(place, lambda row: str(start + int(row[0])), str(error), count=1)
        if start and not count:
            message = f"In the part of X that starts at row {start}: {message}"
        error.args = (message,)
        raise
