"""Gymnasium's spaces as plain data, so that a saved agent acts without Gymnasium."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from steepest.core.arrays import Array
from steepest.core.stored import Stored
from steepest.errors import InputError

_WIDEST = 2_000
_MOST_ACTIONS = 1_000
_LEVELS_BY_DIMENSIONS = {1: 7, 2: 5}  # Of a continuous action; 3 beyond these
_HUGE = 1e30  # Some environments write the largest float32 for "no bound"


@dataclass(eq=False)
class EnvironmentSpace(Stored):
    """Any nest of Discrete, MultiDiscrete, MultiBinary and Box, as one row of numbers."""

    form: list  # ["number"], ["array", shape, dtype], ["tuple", forms] or ["dict", forms, keys]
    low: Array
    high: Array
    whole: Array
    category: Array  # Whole numbers whose order means nothing

    @classmethod
    def of(cls, space: Any, what: str) -> "EnvironmentSpace":
        leaves: list[tuple[Any, Any, bool, bool]] = []
        form = _describe(space, leaves, what)
        low, high, whole, category = (
            np.concatenate([np.broadcast_to(leaf[k], np.shape(leaf[0])).ravel() for leaf in leaves])
            for k in range(4)
        )
        low, high = low.astype(float), high.astype(float)
        low[low < -_HUGE], high[high > _HUGE] = -np.inf, np.inf
        if len(low) > _WIDEST:
            raise InputError(
                f"Each {what} has {len(low):,} numbers; the limit is {_WIDEST:,}. "
                "Wrap the environment so that it gives fewer."
            )
        return cls(form, low, high, whole, category)

    def numbers(self, value: Any) -> Array:
        try:
            numbers = _flatten(self.form, value)
        except (TypeError, ValueError, LookupError):
            numbers = np.empty(0)
        if len(numbers) != len(self.low) or not math.isfinite(numbers @ numbers):
            hint = " reset() returns (observation, info)." if _is_pair_with_info(value) else ""
            raise InputError(
                f"An observation here is {len(self.low)} finite number(s), not {value!r}.{hint}"
            )
        for place, low, high in self._categories:
            if not (low <= numbers[place] <= high and numbers[place].is_integer()):
                raise InputError(f"The observation {value!r} is outside the observation space.")
        return numbers

    def value(self, numbers: Array) -> Any:
        return _rebuild(self.form, iter(numbers.tolist()))

    def encoded(self, numbers: Array) -> Array:
        """The measures, and then an indicator for each level of each category."""
        if not self._categories:
            return numbers
        places, levels = self._indicators
        return np.concatenate([numbers[..., ~self.category], numbers[..., places] == levels], -1)

    @property
    def n_measures(self) -> int:
        return int((~self.category).sum())

    @property
    def encoded_width(self) -> int:
        return self.n_measures + sum(int(high - low + 1) for _, low, high in self._categories)

    def choices(self) -> Array:
        """Every action, a row each. A continuous one takes evenly spaced levels."""
        if not np.isfinite([self.low, self.high]).all():
            raise InputError("This learner tries actions on a grid, so they need bounds.")
        levels = _LEVELS_BY_DIMENSIONS.get(int((~self.whole).sum()), 3)
        sizes = [int(size) for size in np.where(self.whole, self.high - self.low + 1, levels)]
        if math.prod(sizes) > _MOST_ACTIONS:
            raise InputError(
                f"There are {math.prod(sizes):,} actions to try; the limit is {_MOST_ACTIONS:,}. "
                "reinforce takes continuous actions of any size."
            )
        axes = [np.linspace(*axis) for axis in zip(self.low, self.high, sizes, strict=True)]
        choices = np.array(list(itertools.product(*axes)))
        return np.where(self.whole, choices.round(), choices)

    def matches(self, other: "EnvironmentSpace") -> bool:
        return self.form[0] == other.form[0] and (
            self.low.shape == other.low.shape and self._categories == other._categories
        )

    @cached_property
    def _categories(self) -> list[tuple[int, float, float]]:
        places = np.flatnonzero(self.category).tolist()
        return [(place, float(self.low[place]), float(self.high[place])) for place in places]

    @cached_property
    def _indicators(self) -> tuple[Array, Array]:
        levels = [np.arange(low, high + 1) for _, low, high in self._categories]
        places = np.repeat(np.flatnonzero(self.category), list(map(len, levels)))
        return places, np.concatenate(levels)

    def _check_state(self) -> None:
        for name, kind in ("low", "f"), ("high", "f"), ("whole", "b"), ("category", "b"):
            self._expect(name, (np.size(self.low),), kind=kind)


def _describe(space: Any, leaves: list[Any], what: str) -> list[Any]:
    from gymnasium import spaces

    if isinstance(space, spaces.Tuple) and len(space):
        return ["tuple", [_describe(part, leaves, what) for part in space.spaces]]
    if isinstance(space, spaces.Dict) and len(space):
        parts = space.spaces
        return ["dict", [_describe(part, leaves, what) for part in parts.values()], list(parts)]
    if isinstance(space, spaces.Discrete):
        leaves.append((int(space.start), int(space.start) + int(space.n) - 1, True, True))
        return ["number"]
    if isinstance(space, spaces.MultiDiscrete):
        leaves.append((space.start, space.start.astype(np.int64) + space.nvec - 1, True, True))
    elif isinstance(space, spaces.MultiBinary):
        leaves.append((np.zeros(space.shape), 1, True, False))
    elif isinstance(space, spaces.Box):
        leaves.append((space.low, space.high, space.dtype.kind != "f", False))
    else:
        raise InputError(
            f"The {what} space holds {space}. Steepest takes Discrete, MultiDiscrete, MultiBinary "
            "and Box, alone or in a Tuple or Dict."
        )
    return ["array", [int(size) for size in space.shape], space.dtype.name]


def _flatten(form: list[Any], value: Any) -> Array:
    if form[0] in ("number", "array"):
        return np.array(value, np.float64).ravel()
    parts = value if form[0] == "tuple" else [value[key] for key in form[2]]
    return np.concatenate([_flatten(*pair) for pair in zip(form[1], parts, strict=True)])


def _rebuild(form: list[Any], numbers: Iterator[float]) -> Any:
    if form[0] == "number":
        return int(next(numbers))
    if form[0] == "array":
        own = list(itertools.islice(numbers, math.prod(form[1])))
        return np.array(own).astype(form[2]).reshape(form[1])
    parts = [_rebuild(part, numbers) for part in form[1]]
    return tuple(parts) if form[0] == "tuple" else dict(zip(form[2], parts, strict=True))


def _is_pair_with_info(value: Any) -> bool:
    return isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], dict)
