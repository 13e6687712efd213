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
from threadpoolctl import OpenBLASController, ThreadpoolController

T = TypeVar("T")

_MOST_THREADS = 256
_all_threads_busy = contextvars.ContextVar("all_threads_busy", default=False)


@functools.cache
def _blas_libraries(per_thread: bool) -> list[Any]:
    """MKL's and OpenMP's limits belong to the thread that sets them; others, to the process."""
    return [
        library
        for library in ThreadpoolController().select(user_api="blas").lib_controllers
        if per_thread
        == (library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp")
    ]


class _Hold:
    """Keeps some BLAS libraries to one thread, from the first user in to the last one out."""

    def __init__(self, per_thread: bool) -> None:
        self._per_thread, self._lock, self._users = per_thread, threading.Lock(), 0
        self.settings: list[int] = []

    def add_users(self, change: int) -> None:
        with self._lock:
            if self._users == 0:
                libraries = _blas_libraries(self._per_thread)
                self.settings = [library.get_num_threads() for library in libraries]
                self._set([1] * len(libraries))
            self._users += change
            if self._users == 0:
                self._set(self.settings)

    def forget_users(self) -> None:
        """Start afresh in a forked child, where the threads that held BLAS do not exist."""
        if self._users:
            self._set(self.settings)
        self._lock, self._users = threading.Lock(), 0

    def _set(self, settings: list[int]) -> None:
        for library, setting in zip(_blas_libraries(self._per_thread), settings, strict=True):
            library.set_num_threads(setting)
        OpenBLASController.clear_controlling_thread()  # Or other threads' settings are ignored


class _SerialBlas(threading.local):
    """A context that holds BLAS to one thread, and gives the number that it had."""

    for_process = _Hold(per_thread=False)

    def __init__(self) -> None:
        self._holds = (self.for_process, _Hold(per_thread=True))

    def __enter__(self) -> int:
        for hold in self._holds:
            hold.add_users(1)
        return min(self._holds[0].settings + self._holds[1].settings or [os.cpu_count() or 1])

    def __exit__(self, *exception: object) -> None:
        for hold in self._holds:
            hold.add_users(-1)


serial_blas = _SerialBlas()


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="steepest")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=_SerialBlas.for_process.forget_users)


def run_tasks(task: Callable[[int], object], count: int) -> None:
    """Call `task(0)` to `task(count - 1)` on the pool. Tasks may call this in their turn."""
    if count <= 1:
        for number in range(count):
            task(number)
        return
    numbers = itertools.count()
    failed = False

    def work() -> None:
        nonlocal failed
        try:
            with serial_blas:
                while not failed and (number := next(numbers)) < count:
                    task(number)
        except BaseException:
            failed = True
            raise

    with serial_blas as threads:
        threads = 1 if _all_threads_busy.get() else threads
        token = _all_threads_busy.set(count >= threads)
        helpers = [
            # The context carries the caller's np.errstate
            _pool().submit(contextvars.copy_context().run, work)
            for _ in range(min(threads, count) - 1)
        ]
        try:
            work()  # The caller works too: it sees Ctrl-C between tasks, and cannot deadlock
        finally:
            _all_threads_busy.reset(token)
            errors = [helper.exception() for helper in helpers if not helper.cancel()]
    for error in errors:
        if error is not None:
            raise error


def run_spans(task: Callable[[slice], object], size: int, count: int) -> None:
    """Call `task` on the pool with each of `count` even slices of `size` items."""
    run_tasks(lambda n: task(slice(n * size // count, (n + 1) * size // count)), count)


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
