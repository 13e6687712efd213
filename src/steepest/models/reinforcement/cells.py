"""How observations are cut into the cells of a table."""

import math
from typing import Any

import numpy as np

from steepest.core.arguments import as_real
from steepest.core.arrays import Array
from steepest.core.parameters import COUNT
from steepest.errors import InputError
from steepest.models.reinforcement.rules import StateCells
from steepest.models.reinforcement.world import World

_MOST_ENTRIES = 20_000_000
_CELLS_WANTED, _MOST_BINS = 4_096, 32
_MOST_LEVELS_KEPT = 256  # A whole number with more is cut into bins like any measure
_STEPS_TO_LOOK_AROUND = 2_000


def cut_into_cells(world: World, bins: Any, steps: int) -> tuple[StateCells, bool]:
    """The cells, and whether each is exactly one state."""
    space = world.observations
    low, high = space.low.copy(), space.high.copy()
    exact = space.category | (space.whole & (high - low < _MOST_LEVELS_KEPT))
    wishes = _wishes(bins, exact)
    counts = [
        int(high[k] - low[k]) + 1
        if wish is None
        else wish
        if isinstance(wish, int)
        else len(wish) + 1
        for k, wish in enumerate(wishes)
    ]
    if math.prod(counts) * len(world.choices) > _MOST_ENTRIES:
        raise InputError(
            f"The table would have about 10^{sum(map(math.log10, counts)):.0f} states, times "
            f"{len(world.choices)} actions; the limit is {_MOST_ENTRIES:,} entries. "
            "Give fewer bins, or use fitted_value_iteration or reinforce."
        )
    if any(isinstance(wish, int) for wish in wishes):
        low, high = _useful_range(world, min(_STEPS_TO_LOOK_AROUND, steps / 10))
    edges = [
        np.arange(space.low[k], space.high[k]) + 0.5
        if wish is None
        else np.linspace(low[k], high[k], wish + 1)[1:-1]
        if isinstance(wish, int)
        else wish
        for k, wish in enumerate(wishes)
    ]
    return StateCells(edges), all(wish is None for wish in wishes)


def _wishes(bins: Any, exact: Array) -> list[Any]:
    """For each number: None to keep its levels, a count of bins, or the edges between them."""
    if bins is None:
        each = _CELLS_WANTED ** (1 / max(1, (~exact).sum()))
        bins = min(_MOST_BINS, max(2, 2 * round(each / 2)))  # Even, so that signs are told apart
    if COUNT.accepts(bins):
        return [None if kept else int(bins) for kept in exact]
    if isinstance(bins, list | tuple | np.ndarray) and len(bins) == len(exact):
        wishes = [int(wish) if COUNT.accepts(wish) else as_real(wish, "bins") for wish in bins]
        if all(isinstance(w, int) or (w.ndim == 1 and (np.diff(w) > 0).all()) for w in wishes):
            return wishes
    raise InputError(
        f"bins must be a count, or a count or rising edges for each of the {len(exact)} numbers "
        f"of an observation, not {bins!r}."
    )


def _useful_range(world: World, steps: float) -> tuple[Array, Array]:
    """The space's bounds, unless random play shows them to be missing or far too wide."""
    episodes = world.play_for(steps, world.exploring(None, 1.0))
    states, space = np.concatenate([e.states for e in episodes]), world.observations
    low, high = np.quantile(states, [0.005, 0.995], axis=0)
    about_zero = (low < 0) & (high > 0) & (np.maximum(-low, high) < 3 * np.minimum(-low, high))
    reach = np.maximum(-low, high)
    low, high = np.where(about_zero, -reach, low), np.where(about_zero, reach, high)
    width = space.high - space.low
    trusted = np.isfinite(width) & ((width <= 20 * (high - low)) | (high == low))
    return np.where(trusted, space.low, low), np.where(trusted, space.high, high)
