"""All of the error analysis, as plain data for a report."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from steepest.advice.errors.calibration import agreement, calibration, top_tenth
from steepest.advice.errors.classes import (
    cheapest_threshold,
    describe_classes,
    describe_threshold,
    trade_off,
)
from steepest.advice.errors.conditions import bin_columns
from steepest.advice.errors.held_out import HeldOut
from steepest.advice.errors.importance import MOST_COLUMNS, column_importance, likeliest_columns
from steepest.advice.errors.slices import failing_slices
from steepest.advice.errors.suspects import surprise, suspected
from steepest.advice.errors.words import telling_words
from steepest.selection.predictor import Predictor
from steepest.selection.problem import Problem, take
from steepest.tables.encoding.features import WordCounts
from steepest.tables.table import Column

_SLICE_ROWS = (2000, 50_000)  # The fewest to sample, however wide the table, and the most
_SLICE_CELLS = 1_000_000
_WORST_ROWS = 10
_MOST_SUSPECTS = 1000


def analyse_errors(
    problem: Problem,
    rows: np.ndarray,
    predicted: np.ndarray,
    predict: tuple[Predictor, np.ndarray] | None,
    *,
    frame: pl.DataFrame,
    columns: Sequence[Column],
    file_rows: pl.Series | np.ndarray,
    labels: Sequence[Any] = (),
    metric: str,
    cost_ratio: float | None = None,
    clusters: np.ndarray | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Describe the errors of `predicted`, which is for these held-out `rows`.

    `frame`, `file_rows` and `clusters` (one number for related rows) line up with the problem's
    rows. `predict` is a fitted model and rows that it has not seen. `cost_ratio`, for two classes,
    is the cost of missing a row of the rarer class over that of a false alarm.
    """
    rng, file_rows = np.random.default_rng(seed), np.asarray(file_rows)
    threshold = None if cost_ratio is None else cheapest_threshold(cost_ratio)
    held = HeldOut.of(problem, rows, predicted, threshold)
    known = {name for name, _ in problem.features}
    columns = [column for column in columns if column.name in known]
    names = [column.name for column in columns]
    sample = held.sample(int(np.clip(_SLICE_CELLS // max(1, len(names)), *_SLICE_ROWS)), rng)
    binned = bin_columns(frame[names][sample.rows], columns) if names else []

    importance = None
    if predict is not None and names:
        tested = names if len(names) <= MOST_COLUMNS else likeliest_columns(sample, binned)
        importance = column_importance(
            problem, *predict, tested, metric=metric, positive=held.positive, rng=rng
        )
    found = {
        "rows": len(held),
        "error": held.mean(held.errors),
        "slices": failing_slices(sample, binned, take(clusters, sample.rows), rng),
        "slice_rows": len(sample),
        "importance": importance,
        "words": {
            name: telling_words(sample, feature, labels)
            for (name, _), feature in problem.features.items()
            if isinstance(feature, WordCounts)
        },
        **_single_rows(held, file_rows, labels),
    }
    if problem.task == "count" or held.positive is not None:
        found["top_tenth"] = top_tenth(held)
    if problem.task != "classification":
        return found | {"agreement": agreement(held, rng)}
    found |= describe_classes(held, labels) | {"calibration": calibration(held)}
    if held.positive is not None:
        found |= {"positive": labels[held.positive], "trade_off": trade_off(held)}
        if cost_ratio is not None:
            found["threshold"] = describe_threshold(held, labels[held.positive], cost_ratio)
    return found


def _single_rows(held: HeldOut, file_rows: np.ndarray, labels: Sequence[Any]) -> dict[str, Any]:
    """Rows are named by their number alone, so that a report can be passed on without them."""
    doubtful = suspected(held)
    order = np.lexsort((held.rows, -surprise(held)))
    worst = order[held.errors[order] > 0][:_WORST_ROWS]

    def describe(k: int) -> dict[str, Any]:
        entry = {"row": int(file_rows[held.rows[k]]), "suspected": bool(doubtful[k])}
        if held.task != "classification":
            return entry | {"actual": float(held.y[k]), "predicted": float(held.predicted[k])}
        return entry | {
            "actual": labels[held.y[k]],
            "predicted": labels[held.chosen[k]],
            "probability_of_actual": float(held.predicted[k, held.y[k]]),
        }

    suspects = file_rows[held.rows[order[doubtful[order]]]]
    return {
        "worst_rows": [describe(k) for k in worst],
        "suspected_labels": {"count": len(suspects), "rows": suspects[:_MOST_SUSPECTS].tolist()},
    }
