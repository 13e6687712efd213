"""The thread pool.

It uses as many threads as BLAS is set to use, so `OMP_NUM_THREADS`, threadpoolctl and joblib's
workers all limit it. While it works, BLAS itself is held to one thread.
"""

import contextvars
import functools
import itertools
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  Loads SciPy's BLAS, so that it is found with NumPy's
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

_MOST_THREADS = 256


@functools.cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _SerialBlas:
    """A context that holds BLAS to one thread, and gives the number that it had.

    The setting is process-wide, so the first caller in makes it and the last one out undoes it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._settings: list[int] = []

    def __enter__(self) -> int:
        with self._lock:
            if self._users == 0:
                self._settings = [library.get_num_threads() for library in _blas_libraries()]
                for library in _blas_libraries():
                    library.set_num_threads(1)
            self._users += 1
            return min(self._settings) if self._settings else os.cpu_count() or 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._restore()

    def _restore(self) -> None:
        for library, setting in zip(_blas_libraries(), self._settings, strict=True):
            library.set_num_threads(setting)

    def forget_users(self) -> None:
        """Start afresh in a forked child, where the threads that held BLAS do not exist."""
        if self._users:
            self._restore()
        self._lock, self._users = threading.Lock(), 0


serial_blas = _SerialBlas()


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="steepest")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=serial_blas.forget_users)


def run_tasks(task: Callable[[int], object], count: int) -> None:
    """Call `task(0)` to `task(count - 1)` on the pool. Tasks may call this in their turn."""
    numbers = itertools.count()
    failed = False

    def work() -> None:
        nonlocal failed
        try:
            while not failed and (number := next(numbers)) < count:
                task(number)
        except BaseException:
            failed = True
            raise

    with serial_blas as threads:
        helpers = [
            # The context carries the caller's np.errstate
            _pool().submit(contextvars.copy_context().run, work)
            for _ in range(min(threads, count) - 1)
        ]
        try:
            work()  # The caller works too: it sees Ctrl-C between tasks, and cannot deadlock
        finally:
            errors = [helper.exception() for helper in helpers if not helper.cancel()]
    for error in errors:
        if error is not None:
            raise error


def fold_tasks(task: Callable[[int], T], count: int, merge: Callable[[T, T], T]) -> T:
    """Merge the tasks' results in their order, so that the thread count cannot change the total."""
    lock = threading.Lock()
    waiting: dict[int, T] = {}
    total: list[T] = []
    merged = 0

    def run(number: int) -> None:
        nonlocal merged
        waiting[number] = task(number)
        with lock:
            while merged in waiting:
                part = waiting.pop(merged)
                total[:] = [merge(total[0], part) if total else part]
                merged += 1

    run_tasks(run, count)
    return total[0]
