"""A network's weights as one vector, which is trained, and as named arrays, which are saved."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from steepest.core.arrays import Array


@dataclass(frozen=True)
class Blank:
    """The place of an array of weights in a network, and the spread that it starts with."""

    shape: tuple[int, ...]
    spread: float = 0.0

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Layout(NamedTuple):
    """A network without its weights. Equal layouts share their compiled code."""

    tree: Any
    blanks: tuple[Blank, ...]
    names: tuple[str, ...]

    @property
    def size(self) -> int:
        return sum(blank.size for blank in self.blanks)

    def draw(self, random: np.random.Generator) -> Array:
        """In NumPy, since JAX would compile a program for each shape."""
        return np.concatenate(
            [blank.spread * random.standard_normal(blank.size, np.float32) for blank in self.blanks]
        )

    def network(self, vector: Any) -> Any:
        return self.tree.unflatten(self._arrays(vector))

    def named(self, vector: Any) -> dict[str, Array]:
        return dict(zip(self.names, self._arrays(np.array(vector)), strict=True))

    def vector(self, named: dict[str, Array]) -> Any:
        arrays = [named[name].ravel() for name in self.names]
        return jax.device_put(np.concatenate(arrays, dtype=np.float32))

    def _arrays(self, vector: Any) -> list[Any]:
        arrays, start = [], 0
        for blank in self.blanks:
            arrays.append(vector[start : start + blank.size].reshape(blank.shape))
            start += blank.size
        return arrays


@functools.lru_cache(maxsize=64)
def layout_of(kind: Callable[..., Any], *sizes: Any) -> Layout:
    """The layout of `kind(*sizes)`, an Equinox module whose leaves are blanks."""
    found, tree = jax.tree.flatten_with_path(kind(*sizes))
    names = (jax.tree_util.keystr(path, simple=True, separator=".") for path, _ in found)
    return Layout(tree, tuple(blank for _, blank in found), tuple(names))


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function whose first argument is a layout."""
    return jax.jit(function, static_argnums=0)
