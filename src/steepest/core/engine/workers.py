"""Parts on Dask's workers. Dask schedules the tasks, and computes again whatever is lost."""

import functools
import operator
import pickle
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from steepest.core.arrays import Array
from steepest.core.engine.parts import Shelf, T, Task
from steepest.core.engine.scratch import loaded

_MERGED_AT_ONCE = 16


class _Kept(NamedTuple):
    item: Any
    note: Any


class DaskKeeper:
    """An item is a `Delayed`. See `Keeper` for the methods."""

    def shelve(self, items: Mapping[int, Any]) -> Shelf:
        import dask

        delayed = (dask.delayed(_Opaque(item).open)() for item in items.values())
        return dict(zip(items, dask.persist(*delayed, optimize_graph=False), strict=True))

    def fold(
        self, task: Task, shelves: Sequence[Shelf], numbers: Sequence[int], merge: Callable[..., T]
    ) -> T:
        import dask

        results = _calls(task, shelves, numbers)
        merge_all = dask.delayed(functools.partial(_merge_all, merge))
        while len(results) > _MERGED_AT_ONCE:
            groups = range(0, len(results), _MERGED_AT_ONCE)
            results = [merge_all(*results[first : first + _MERGED_AT_ONCE]) for first in groups]
        return _merge_all(merge, *dask.compute(*results, optimize_graph=False))

    def keep(
        self, task: Task, shelves: Sequence[Shelf], numbers: Sequence[int]
    ) -> tuple[Shelf, dict[int, Any]]:
        import dask

        calls = _calls(lambda *given: _Kept(*task(*given)), shelves, numbers)
        kept = dask.persist(*calls, optimize_graph=False)
        notes = map(dask.delayed(operator.attrgetter("note")), kept)
        notes = dask.compute(*notes, optimize_graph=False)
        return dict(zip(numbers, kept, strict=True)), dict(zip(numbers, notes, strict=True))

    def join(
        self, task: Task, shelves: Sequence[Shelf], sizes: Mapping[int, Any], like: Array
    ) -> Any:
        import dask.array

        calls = zip(_calls(task, shelves, list(sizes)), sizes.values(), strict=True)
        return dask.array.concatenate(
            [dask.array.from_delayed(c, (size, *like.shape[1:]), meta=like) for c, size in calls]
        )


class _Opaque:
    """A value that Dask does not search for tasks."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def open(self) -> Any:
        return self._value


def _calls(task: Task, shelves: Sequence[Shelf], numbers: Sequence[int]) -> list[Any]:
    import cloudpickle
    import dask

    # Pickled now, a task that runs late or runs again still sees the parameters of this step
    run = dask.delayed(_Run(cloudpickle.dumps(task)), name="steepest", pure=False)
    return [run(number, *(shelf[number] for shelf in shelves)) for number in numbers]


class _Run:
    __name__ = "steepest"

    def __init__(self, pickled: bytes) -> None:
        self._pickled = pickled

    def __call__(self, number: int, *items: Any) -> Any:
        items = tuple(loaded(item.item if type(item) is _Kept else item) for item in items)
        return pickle.loads(self._pickled)(number, *items)


def _merge_all(merge: Callable[..., T], *results: T) -> T:
    return functools.reduce(merge, results)
