"""The rows on which leaks are looked for. A leak is plain in a few thousand."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from steepest.advice.arrays import as_numbers, ranks_of
from steepest.advice.splits.choice import SplitPlan
from steepest.tables.table import Column

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 3000, 400, 300_000
_LARGEST = 1e70  # Beyond this, the square of a product overflows


@dataclass(frozen=True)
class Suspect:
    columns: tuple[str, ...]
    reason: str
    is_plain: bool  # An exact copy, sum or product, which no measurement would be


@dataclass(frozen=True)
class Sample:
    values: dict[str, np.ndarray]  # By column, with NaN for a gap
    labels: frozenset[str]  # The columns whose values are codes, with no order
    texts: frozenset[str]
    y: np.ndarray
    is_class: bool
    weights: np.ndarray  # How many of the table's rows each stands for
    half: np.ndarray  # Parts the rows in two, with no entity or stretch of time on both sides
    novelty: float  # The share of the target's variance that the row before does not foretell

    def without(self, names: Collection[str]) -> "Sample":
        values = {name: found for name, found in self.values.items() if name not in names}
        return replace(self, values=values, texts=self.texts.difference(names))

    @property
    def numbers(self) -> dict[str, np.ndarray]:
        return {name: found for name, found in self.values.items() if name not in self.labels}


def draw_sample(
    frame: pl.DataFrame,
    columns: list[Column],
    y: np.ndarray,
    split: SplitPlan,
    is_class: bool,
    neighbours: np.ndarray | None = None,
) -> Sample:
    random = np.random.default_rng([0, len(y)])  # Not a seed that a table may have been drawn from
    size = int(np.clip(_MOST_CELLS // max(1, len(columns)), _FEWEST_ROWS, _MOST_ROWS))
    chance = np.full(len(y), size / len(y))
    if is_class and len(y) > size:  # A rare class must be in the sample
        counts = np.bincount(y)
        chance = np.maximum(chance, size / (2 * len(counts) * counts[y]))
    rows = np.flatnonzero(random.random(len(y)) < chance)
    units = rows if split.clusters is None else split.clusters[rows]
    unit = np.unique(units, return_inverse=True)[1]
    half = random.permutation(unit.max() + 1)[unit] % 2 == 0
    novelty = 1.0
    if split.kind == "time" and not is_class:  # Yesterday's price is no leak, though it is close
        steps = np.diff(ranks_of(y[split.order]))
        if neighbours is not None:
            steps = np.diff(np.interp(neighbours, np.sort(y), np.linspace(0, 1, len(y))))
        novelty = min(1.0, 6 * float(np.mean(steps**2)))
    drawn = frame.select(column.name for column in columns)[rows]
    values = {cells.name: as_numbers(cells).clip(-_LARGEST, _LARGEST) for cells in drawn}
    labels = frozenset(c.name for c in columns if c.kind not in ("number", "date"))
    texts = frozenset(c.name for c in columns if c.kind == "text")
    weights = 1 / chance[rows].clip(max=1)
    return Sample(values, labels, texts, y[rows], is_class, weights, half, novelty)
