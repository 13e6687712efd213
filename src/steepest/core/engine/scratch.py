"""Values in scratch files, which have no name on disk and so vanish however the process ends."""

import functools
import itertools
import mmap
import os
import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.parts import Shelf, T, Task
from steepest.errors import InputError

_MOST_BYTES_JOINED_IN_MEMORY = 1 << 26
_ALIGNMENT = 64


class ScratchFile:
    """Values are added at the end, and mapped into memory only while they are in use."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.folder = folder
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.close)

    def add(self, value: Any) -> "Place":
        buffers: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        start = self._pad(mmap.ALLOCATIONGRANULARITY)
        spans = []
        for content in (pickled, *(buffer.raw() for buffer in buffers)):
            spans.append((self._pad(_ALIGNMENT) - start, len(content)))
            self.write(content)
        return Place(self, start, tuple(spans))

    def write(self, content: Any) -> None:
        try:
            self._file.write(content)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"Cannot write a scratch file in {self.folder or tempfile.gettempdir()}: "
                f"{error.strerror}. Set TMPDIR to a folder with room for a copy of the rows."
            ) from None

    def mapped(self, start: int, length: int) -> mmap.mmap:
        return mmap.mmap(self.fileno(), length, access=mmap.ACCESS_COPY, offset=start)

    def fileno(self) -> int:
        return self._file.fileno()

    def _pad(self, multiple: int) -> int:
        self.write(bytes(-self._file.tell() % multiple))
        return self._file.tell()


@dataclass(frozen=True)
class Place:
    """Where a value is in a file: the spans of its pickle and of its arrays, from `start`."""

    file: Any
    start: int
    spans: tuple[tuple[int, int], ...]

    def load(self) -> Any:
        content = memoryview(self.file.mapped(self.start, sum(self.spans[-1])))
        pickled, *buffers = (content[at : at + length] for at, length in self.spans)
        return pickle.loads(pickled, buffers=buffers)


def loaded(item: Any) -> Any:
    return item.load() if isinstance(item, Place) else item


@dataclass(frozen=True)
class ScratchKeeper:
    """Works on one part at a time, in this process. See `Keeper` for the methods."""

    folder: str | os.PathLike[str] | None = None

    def shelve(self, items: Mapping[int, Any]) -> Shelf:
        return items

    def fold(
        self, task: Task, shelves: Sequence[Shelf], numbers: Sequence[int], merge: Callable[..., T]
    ) -> T:
        return functools.reduce(merge, (_run(task, shelves, number) for number in numbers))

    def keep(
        self, task: Task, shelves: Sequence[Shelf], numbers: Sequence[int]
    ) -> tuple[Shelf, dict[int, Any]]:
        file, shelf, notes = ScratchFile(self.folder), {}, {}
        for number in numbers:
            item, notes[number] = _run(task, shelves, number)
            shelf[number] = file.add(item)
        return shelf, notes

    def join(
        self, task: Task, shelves: Sequence[Shelf], sizes: Mapping[int, Any], like: Array
    ) -> Array:
        return joined((_run(task, shelves, number) for number in sizes), self.folder)


def _run(task: Task, shelves: Sequence[Shelf], number: int) -> Any:
    return task(number, *(loaded(shelf[number]) for shelf in shelves))


def joined(arrays: Iterable[Array], folder: str | os.PathLike[str] | None = None) -> Array:
    """One array of these, end to end. A large one is backed by a scratch file, not by memory."""
    arrays, held, size = iter(arrays), [], 0
    for array in arrays:
        held.append(array.copy())  # A view would keep its whole part in memory
        size += array.nbytes
        if size > _MOST_BYTES_JOINED_IN_MEMORY and not array.dtype.hasobject:
            file, size = ScratchFile(folder), 0
            for each in itertools.chain(held, arrays):
                each = np.ascontiguousarray(each, array.dtype)
                file.write(each.reshape(-1).view(np.uint8))
                size += each.nbytes
            return np.frombuffer(file.mapped(0, size), array.dtype).reshape(-1, *array.shape[1:])
    return np.concatenate(held)
