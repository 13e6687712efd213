"""Time, memory, and what the machine can do at best."""

import functools
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np

_LONGEST_SETTLING, _GLANCE = 0.25, 0.004


def settle() -> None:
    """Wait for peers' idle threads, which spin after a call and would slow whoever comes next."""
    for _ in range(round(_LONGEST_SETTLING / _GLANCE)):
        used = time.process_time()
        time.sleep(_GLANCE)
        if time.process_time() - used < _GLANCE / 10:
            return


def timed(run: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    answer = run()
    return time.perf_counter() - start, answer


def best_time(
    run: Callable[[], Any], seconds: float = 1.0, settles: bool = True
) -> tuple[float, Any]:
    """The fastest of as many runs as fit in `seconds` (two at least, unless one is very slow)."""
    if settles:
        settle()
    times: list[float] = []
    while sum(times) < (seconds if len(times) > 1 else 5 * seconds):
        taken, answer = timed(run)
        times.append(taken)
    return min(times), answer


def peak_bytes(run: Callable[[], Any]) -> int:
    """The most that Python, NumPy and Numba allocate at once during the call."""
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@functools.cache
def machine_limits() -> tuple[float, float]:
    """Bytes read and float64 operations a second, as BLAS reaches them on all cores."""
    tall, square = np.ones((100_000, 500)), np.ones((2000, 2000))
    reading = best_time(lambda: tall @ tall[0], 0.3)[0]
    multiplying = best_time(lambda: square @ square[::-1].copy(), 0.3)[0]
    return tall.nbytes / reading, 2 * len(square) ** 3 / multiplying
