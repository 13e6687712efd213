"""A shuffle that kernels can call, for methods that visit the rows in a new order at each pass."""

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel


@kernel
def shuffle(order: Array, seed: int) -> None:
    """Fisher and Yates's method, in place. Neighbouring seeds give unrelated orders."""
    half, state = np.uint64(32), np.uint64(seed) * np.uint64(0x9E3779B97F4A7C15)
    state ^= state >> half
    for place in range(np.uint64(1), np.uint64(len(order))):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((state >> half) * (place + np.uint64(1))) >> half
        order[place], order[other] = order[other], order[place]
