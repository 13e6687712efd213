"""The thread pool.

It uses as many threads as BLAS is set to use, so `OMP_NUM_THREADS`, threadpoolctl and joblib's
workers all limit it. While it works, BLAS itself is held to one thread.
"""

import contextlib
import contextvars
import functools
import itertools
import os
import threading
from collections.abc import Callable
from queue import SimpleQueue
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


def _threads_allowed() -> int:
    """For a BLAS that cannot be asked, such as Apple's. joblib and Dask set this variable."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return (limit.isdecimal() and int(limit)) or os.cpu_count() or 1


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
        if not settings:
            return
        for library, setting in zip(_blas_libraries(self._per_thread), settings, strict=True):
            library.set_num_threads(setting)
        OpenBLASController.clear_controlling_thread()  # Or other threads' settings are ignored


class _SerialBlas(threading.local):
    """A context that holds BLAS to one thread, and gives the number that it had."""

    for_process = _Hold(per_thread=False)

    def __init__(self) -> None:
        self._holds = (self.for_process, _Hold(per_thread=True))

    def __reduce__(self) -> str:
        """A model defined in a script reaches a worker with the globals that it uses."""
        return "serial_blas"

    def __enter__(self) -> int:
        for hold in self._holds:
            hold.add_users(1)
        return min(self._holds[0].settings + self._holds[1].settings or [_threads_allowed()])

    def __exit__(self, *exception: object) -> None:
        for hold in self._holds:
            hold.add_users(-1)


serial_blas = _SerialBlas()


class _Helpers:
    """Threads that wait for jobs. An executor is slower, and stops with the main thread."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._lock, self._count, self._free = threading.Lock(), 0, 0

    def offer(self, job: Callable[[], None]) -> None:
        """The job must not raise, and the caller must manage without it."""
        with self._lock:
            if self._free <= 0 and self._count < _MOST_THREADS:
                with contextlib.suppress(RuntimeError):  # The system may have no thread to give
                    threading.Thread(target=self._serve, name="steepest", daemon=True).start()
                    self._count, self._free = self._count + 1, self._free + 1
            if self._count:
                self._free -= 1
                self._jobs.put(job)

    def _serve(self) -> None:
        while True:
            self._jobs.get()()
            with self._lock:
                self._free += 1


_pool = functools.cache(_Helpers)

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=_SerialBlas.for_process.forget_users)


def run_tasks(task: Callable[[int], object], count: int) -> None:
    """Call `task(0)` to `task(count - 1)` on the pool. Tasks may call this in their turn."""
    if count <= 1:
        for number in range(count):
            task(number)
        return
    numbers, errors = itertools.count(), list[BaseException]()
    tasks = [task]  # Emptied at the end, so that a helper that comes late keeps nothing alive

    def work() -> None:
        try:
            while not errors and (number := next(numbers)) < count:
                tasks[0](number)
        except BaseException as error:
            errors.append(error)

    def assist(turn: threading.Lock) -> None:
        if turn.acquire(blocking=False):
            try:
                with serial_blas:
                    work()
            finally:
                turn.release()

    with serial_blas as threads:
        threads = 1 if _all_threads_busy.get() else threads
        token = _all_threads_busy.set(count >= threads)
        turns = [threading.Lock() for _ in range(min(threads, count) - 1)]
        try:
            for turn in turns:  # The context carries the caller's np.errstate
                _pool().offer(functools.partial(contextvars.copy_context().run, assist, turn))
            work()  # The caller works too: it sees Ctrl-C between tasks, and cannot deadlock
        finally:
            _all_threads_busy.reset(token)
            count = 0  # No task starts from now on
            for turn in turns:  # Waits for a helper that has begun, and shuts out any other
                turn.acquire()
    tasks.clear()
    if errors:
        try:
            raise errors[0]
        finally:
            errors.clear()  # The error's traceback leads back to this list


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
