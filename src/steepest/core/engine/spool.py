"""Rows that arrive a part at a time, and are too many to hold."""

import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

from steepest.core.arrays import Array
from steepest.core.engine.parts import Part, Parts, counting_from
from steepest.core.engine.scratch import Place, ScratchFile, ScratchKeeper
from steepest.errors import InputError

NO_ROWS = "X has no rows."


class Spool:
    """Parts in a scratch file. Pass-based estimators take one as X, and its columns by name."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.file = ScratchFile(folder)
        self.places: list[Place] = []
        self.sizes: list[int] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.file.close()

    def __iter__(self) -> Iterator[Part]:
        return (place.load() for place in self.places)

    def append(self, matrix: Any, **columns: Any) -> None:
        """Add a part: an array, a sparse matrix or a frame, and any per-row columns."""
        if matrix.shape[0]:
            self.places.append(self.file.add(Part(matrix, columns)))
            self.sizes.append(matrix.shape[0])

    def parts(self) -> Parts[Part]:
        keeper, shelf = ScratchKeeper(self.file.folder), dict(enumerate(self.places))
        return Parts.of(keeper, [shelf], lambda part: part, self.sizes)


class Stream:
    """Parts from `read()`, which gives pairs of a matrix and its columns each time it is called.

    Estimators take one as they do a spool. If `n_rows` is given, a first pass reads straight
    through, and only a second makes a spool.
    """

    def __init__(
        self,
        read: Callable[[], Iterable[tuple[Any, dict[str, Any]]]],
        n_rows: int | None = None,
    ) -> None:
        self._read, self.n_rows = read, n_rows
        self._begun: Iterator[Part] | None = None

    @functools.cached_property
    def first(self) -> Part:
        """The first part that has rows. The reading that found it is the next to be finished."""
        parts = self._parts()
        first = next(parts, None)
        if first is None:
            raise InputError(NO_ROWS)
        self._begun = itertools.chain([first], parts)
        return first

    def __iter__(self) -> Iterator[Part]:
        parts, self._begun = self._begun or self._parts(), None
        return parts

    def each(self, compute: Callable[[Part], Any]) -> Iterator[Any]:
        start = 0
        for part in self:
            with counting_from(start):
                result = compute(part)
            start += part.matrix.shape[0]
            yield result

    def changed(self, change: Callable[[Part], Part]) -> "Stream":
        return Stream(lambda: self.each(change), self.n_rows)

    def with_slices(self, values: Array, combine: Callable[[Part, Array], Part]) -> "Stream":
        """Combine each part with its own stretch of per-row values."""

        def read() -> Iterator[Part]:
            stop = 0
            for part in self:
                start, stop = stop, stop + part.matrix.shape[0]
                yield combine(part, values[start:stop])

        return Stream(read, self.n_rows)

    def parts(self) -> Parts[Part]:
        spool = Spool()
        for matrix, columns in self:
            spool.append(matrix, **columns)
        if not spool.sizes:
            raise InputError(NO_ROWS)
        return spool.parts()

    def _parts(self) -> Iterator[Part]:
        count = 0
        for matrix, columns in self._read():
            count += matrix.shape[0]
            if matrix.shape[0]:
                yield Part(matrix, columns)
        if self.n_rows not in (None, count):
            raise InputError(f"X changed as it was read: from {self.n_rows:,} to {count:,} rows.")
