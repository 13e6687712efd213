"""One piece of work, done by Steepest and by its peers."""

import importlib
import math
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass
class Race:
    """Each runner does the work through its public call and returns its answer.

    `loss` scores an answer, lower being better. A peer counts only if it comes within `tolerance`
    (relative) of the best loss; so must Steepest, or the run fails.
    """

    shape: str
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    loss: Callable[[Any], float]
    tolerance: float = 1e-6
    # The least that any method must do: bytes read from memory, and float64 operations
    bytes_read: float = 0.0
    operations: float = 0.0

    def as_good_as_the_best(self, losses: dict[str, float]) -> set[str]:
        best = min(loss for loss in losses.values() if not math.isnan(loss))
        return {name for name, loss in losses.items() if loss <= best + self.tolerance * abs(best)}


@dataclass
class Row:
    """`build(rows=, columns=)` makes the race; both have defaults."""

    name: str
    goal: float
    build: Callable[..., Race]


ROWS: dict[str, Row] = {}


def row(name: str, goal: float) -> Callable[[Callable[..., Race]], Callable[..., Race]]:
    """Register a race, and the ratio to the fastest peer that it should reach."""

    def register(build: Callable[..., Race]) -> Callable[..., Race]:
        ROWS[name] = Row(name, goal, build)
        return build

    return register


def all_rows() -> dict[str, Row]:
    package = importlib.import_module("benchmarks.rows")
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"{package.__name__}.{module.name}")
    return ROWS


def imported(path: str) -> Any:
    """The class with this dotted name, so that a peer is imported only if it is run."""
    module, name = path.rsplit(".", 1)
    return getattr(importlib.import_module(module), name)
