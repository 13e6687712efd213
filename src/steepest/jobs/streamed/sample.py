"""The rows that stand for a large table in memory: its even sample, with no class too rare."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from steepest.jobs.request import Request
from steepest.jobs.target import MAX_CLASSES, Target, choose_target
from steepest.selection.problem import take
from steepest.tables.stream import TableStream
from steepest.tables.table import Table

_FEWEST_OF_A_CLASS, _MOST_OF_A_CLASS = 10, 5000
_ROWS_TO_A_RARE_ONE = 20  # Rare classes add at most a twentieth to the sample


@dataclass(frozen=True)
class Sample:
    table: Table
    positions: np.ndarray  # Among all the rows, in order
    weights: np.ndarray | None = None  # Under one for a row that was likelier to be drawn

    def take(self, rows: np.ndarray) -> "Sample":
        return Sample(self.table.take(rows), self.positions[rows], take(self.weights, rows))


def luck_of(positions: np.ndarray, seed: int, purpose: int) -> np.ndarray:
    """A random number from 0 to 1 for each position, however the rows are cut into parts."""
    return (
        pl.Series(positions, dtype=pl.Int64).hash((3 * seed + purpose) % 2**63).to_numpy() / 2**64
    )


def draw_sample(stream: TableStream, request: Request, most: int) -> tuple[Sample, Target, str]:
    """Return at most about `most` rows, the target that all the rows have, and its reason."""
    even = Sample(stream.sample, stream.sample_positions)
    if len(even.positions) > most:
        luck = luck_of(even.positions, request.seed, 0)
        even = even.take(np.flatnonzero(luck < most / len(luck)))
    name = even.table.column(request.target).name
    cells = even.table.frame[name]

    def target_of(sample: Sample) -> tuple[Target, str]:
        return choose_target(sample.table, name, request.task, request.weight, request.exposure)

    if cells.n_unique() > MAX_CLASSES + 1 and (
        not cells.dtype.is_numeric() or _fractions(cells).any()
    ):
        return even, *target_of(even)
    rare, odd = _rare_rows(stream, cells, request.seed)
    first_of_each = rare.unique("value", maintain_order=True)["position"]
    unusual = np.setdiff1d(np.append(first_of_each, odd).astype(np.int64), even.positions)
    target, reason = target_of(_joined(stream, even, unusual, None))
    if rare.is_empty() or not (target.labels or cells.drop_nulls().n_unique() < 2):
        return even, target, reason
    is_rare = cells.is_in(rare["value"].unique().implode()).fill_null(False)
    rare = rare.sort("position").with_columns(pl.col("total") / pl.len().over("value"))
    weights = rare["total"].to_numpy() * len(cells) / stream.n_rows
    usual = even.take(np.flatnonzero(~is_rare.to_numpy()))
    return _joined(stream, usual, rare["position"].to_numpy(), weights), target, reason


def _fractions(cells: pl.Series) -> pl.Series:
    return (cells != cells.floor()).fill_null(False)


def _rare_rows(
    stream: TableStream, sampled: pl.Series, seed: int
) -> tuple[pl.DataFrame, list[int]]:
    """A fair draw of the rows of each target that the sample has few of; and rows that bear on
    the task of a numeric one: the least, the greatest and a fraction.
    """
    counts = sampled.alias("value").drop_nulls().value_counts()
    each = len(sampled) // (_ROWS_TO_A_RARE_ONE * max(2, counts.height))
    each = min(_MOST_OF_A_CLASS, max(_FEWEST_OF_A_CLASS, each))
    common = counts.filter(pl.col("count") >= each / 2)["value"].implode()
    schema: dict[str, Any] = {
        "value": counts["value"].dtype,
        "position": pl.Int64,
        "luck": pl.Float64,
    }
    drawn = pl.DataFrame(schema=schema)
    totals = pl.DataFrame(schema={"value": schema["value"], "total": pl.Int64})
    ends: list[tuple[float, int]] = []
    fraction: list[int] = []
    start = 0
    for cells in stream.cells(sampled.name):
        if cells.dtype.is_numeric() and cells.count():
            places = cells.arg_min(), cells.arg_max()
            ends += [(cells[place], start + place) for place in places if place is not None]
            fraction = (
                fraction or (start + _fractions(cells).arg_true().head(1).cast(int)).to_list()
            )
        rows = (~cells.is_in(common)).fill_null(False).arg_true().cast(pl.Int64)
        if len(rows) and totals.height <= MAX_CLASSES:
            positions = start + rows.to_numpy()
            new = pl.DataFrame({"value": cells[rows], "position": positions}).with_columns(
                luck=luck_of(positions, seed, 0)
            )
            counted = new.group_by("value").agg(total=pl.len().cast(pl.Int64))
            totals = pl.concat([totals, counted]).group_by("value").sum()
            drawn = pl.concat([drawn, new]).filter(pl.col("luck").rank().over("value") <= each)
        start += len(cells)
    values = totals.sort("value").head(MAX_CLASSES + 1)
    odd = [pair[1] for pair in (min(ends), max(ends))] if ends else []
    return drawn.join(values, "value").sort("position"), odd + fraction


def _joined(
    stream: TableStream, sample: Sample, positions: np.ndarray, weights: np.ndarray | None
) -> Sample:
    """The sample and these other rows, in the order of the file."""
    if not len(positions):
        return sample
    table, order = stream.adding(sample.table, sample.positions, positions)
    if weights is not None:
        weights = np.append(np.ones(len(sample.positions)), weights)[order]
    return Sample(table, np.append(sample.positions, positions)[order], weights)
