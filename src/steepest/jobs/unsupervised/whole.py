"""All the rows of a table that is too large to hold, and the sample that stands in for them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from steepest.tables.memory import Memory
from steepest.tables.stream import TableStream
from steepest.tables.table import Column, Table

COPIES = 6  # Of its matrix, that a job holds at once
MOST_LEVELS = 30
_TEXT_WIDTH = 200  # What the words and themes of a text take, counted in numbers
_SHARE_FOR_SAMPLE = 0.5
_LEAST_SAMPLE = 500


def width_of(columns: Sequence[Column], *, indicators: bool) -> int:
    """About how many numbers a row becomes."""

    def width(column: Column) -> int:
        if column.kind == "category" and indicators:
            return min(len(column.levels) or MOST_LEVELS, MOST_LEVELS) + 1
        return _TEXT_WIDTH if column.kind == "text" else 1

    return max(1, sum(map(width, columns)))


@dataclass(frozen=True)
class Whole:
    stream: TableStream
    memory: Memory
    width: int

    def parts(self, raw: bool = False) -> Iterator[Table]:
        """Each is short enough for its matrix to be of a part's size."""
        most = max(1, self.memory.part_bytes // (8 * self.width))
        for part in self.stream.parts(raw):
            count = -(-part.frame.height // most)
            step = -(-part.frame.height // count)
            for start in range(0, part.frame.height, step):
                yield part.slice(start, step)

    def sample(self, least: Mapping[str, int], seed: int) -> Table:
        """As much of the stream's sample as has room, and rows with the rare values that it missed.

        A value of a column in `least` is rare if the sample has fewer than that many of it.
        """
        table, positions = self.stream.sample, self.stream.sample_positions
        random = np.random.default_rng(seed).spawn(9)[-1]  # Unlike any made-up column
        room = int(_SHARE_FOR_SAMPLE * self.memory.spare / (8 * self.width * COPIES))
        while len(positions) > max(room, 2 * _LEAST_SAMPLE):  # By halves, to be repeatable
            kept = np.sort(random.permutation(len(positions))[: len(positions) // 2])
            table, positions = table.take(kept), positions[kept]
        if not least:
            return table
        more = np.setdiff1d(self._rare_rows(table.frame, least, random), positions)
        return self.stream.adding(table, positions, more)[0]

    def _rare_rows(
        self, sampled: pl.DataFrame, least: Mapping[str, int], random: np.random.Generator
    ) -> np.ndarray:
        """For each column, the positions of a random few of its rows with a rare value."""
        usual = {}
        for name, count in least.items():
            values, counts = sampled[name].alias("value").drop_nulls().value_counts()
            usual[name] = values.filter(counts >= count).implode()
        found = {name: (np.empty(0, int), np.empty(0)) for name in least}
        start = 0
        for part in self.stream.parts(raw=False):
            for name, (positions, lots) in found.items():
                rows = (~part.frame[name].is_in(usual[name])).arg_true().to_numpy().astype(int)
                lots = np.append(lots, random.random(len(rows)))
                lowest = np.argsort(lots)[: least[name]]
                found[name] = np.append(positions, start + rows)[lowest], lots[lowest]
            start += part.frame.height
        return np.concatenate([positions for positions, _ in found.values()])

    def describe(self, sample: Table) -> dict[str, Any]:
        return {"memory": str(self.memory), "sample_rows": sample.frame.height}
