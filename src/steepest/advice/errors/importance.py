"""Which columns matter: what happens to held-out predictions when one is shuffled."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from steepest.advice.errors.conditions import Binned
from steepest.advice.errors.held_out import HeldOut
from steepest.selection.metrics import METRICS, METRICS_OF_TASK
from steepest.selection.predictor import Predictor
from steepest.selection.problem import Problem, shares_of, take
from steepest.tables.encoding.features import Categories, Feature, WordCounts

MOST_COLUMNS = 40
_PREDICTIONS, _CELLS = 12_000, 400_000  # In all
_MOST_CELLS = 4_000_000  # Predicted in one call
_ROWS = (150, 2000)  # The fewest and the most to predict for each column
_MOST_SHUFFLES = 4
_NEGLIGIBLE = 0.005  # As a share of the error
_STEADY = 0.75  # The share of an effect that must point one way for it to have a direction


def likeliest_columns(held: HeldOut, columns: Sequence[Binned]) -> list[str]:
    """Rank the columns of a wide table by how much of the predictions' variance they explain."""
    outputs = held.predicted.reshape(len(held), -1)
    outputs = (outputs - outputs.mean(axis=0))[:, np.argsort(-outputs.var(axis=0))[:10]]
    explained: dict[str, float] = {}
    for binned in columns:
        counts = np.bincount(binned.codes).clip(1)
        found = sum((np.bincount(binned.codes, part) ** 2 / counts).sum() for part in outputs.T)
        found = np.inf if binned.part == "length" else found  # A text is more than its length
        explained[binned.column] = max(found, explained.get(binned.column, 0))
    return sorted(explained, key=lambda name: -explained[name])[:MOST_COLUMNS]


def column_importance(
    problem: Problem,
    predictor: Predictor,
    rows: np.ndarray,
    names: Sequence[str],
    *,
    metric: str,
    positive: int | None,
    rng: np.random.Generator,
) -> dict[str, Any] | None:
    """For each column, give the mean `shift` in the predictions and the `error`, once shuffled.

    Columns are ranked by the shift, which unlike the error is steady on few rows. An `idle` one
    may move the predictions, but surely does not improve them.
    """
    if METRICS[metric].range != "loss":  # Accuracy and its like are too coarse to show a change
        metric = METRICS_OF_TASK[problem.task][0]
    predictions = min(_PREDICTIONS, _CELLS // len(problem.features))
    each = int(np.clip(predictions // (1 + len(names)), *_ROWS))
    rows = rng.permutation(rows)[:each]
    if len(rows) < 2:
        return None
    shuffles = min(_MOST_SHUFFLES, each // len(rows))
    own = np.tile(rows, shuffles)
    donors = np.concatenate([np.roll(rows, 1 + k % (len(rows) - 1)) for k in range(shuffles)])
    plain, *shuffled = _predict_shuffled(problem, predictor, own, donors, [None, *names])

    share, measure = shares_of(problem.weights, own), METRICS[metric].measure
    error, influence = measure(problem.y[own], plain, share)
    columns: list[dict[str, Any]] = []
    for name, predicted in zip(names, shuffled, strict=True):
        worse, moved = measure(problem.y[own], predicted, share)
        by_row = (share * (moved - influence)).reshape(shuffles, -1).sum(axis=0)
        most_harm = worse - error + 2 * float(np.linalg.norm(by_row))
        moves = np.abs(predicted - plain)
        entry = {
            "column": name,
            "shift": float(share @ (moves if moves.ndim == 1 else moves.sum(axis=1) / 2)),
            "error": worse,
            "idle": bool(most_harm <= _NEGLIGIBLE * error),
        }
        if problem.task != "classification" or positive is not None:
            change = predicted - plain if positive is None else (predicted - plain)[:, positive]
            entry |= _effect(problem, name, own, donors, change)
        columns.append(entry)
    columns.sort(key=lambda entry: (entry["idle"], -entry["shift"]))
    return {"metric": metric, "error": error, "rows": len(rows), "columns": columns}


def _predict_shuffled(
    problem: Problem,
    predictor: Predictor,
    own: np.ndarray,
    donors: np.ndarray,
    names: Sequence[str | None],
) -> list[np.ndarray]:
    """Predict copies of the rows, each with one column taken from other rows."""
    found = []
    at_once = max(1, _MOST_CELLS // (len(own) * len(problem.features)))
    for start in range(0, len(names), at_once):
        batch = names[start : start + at_once]
        features = {
            key: _take(feature, np.concatenate([donors if n == key[0] else own for n in batch]))
            for key, feature in problem.features.items()
        }
        exposure = take(problem.exposure, np.tile(own, len(batch)))
        predicted = predictor.predict(features, np.arange(len(own) * len(batch)), exposure)
        found += np.split(predicted, len(batch))
    return found


def _take(feature: Feature, rows: np.ndarray) -> Feature:
    if isinstance(feature, Categories):
        return replace(feature, codes=feature.codes[rows])
    if isinstance(feature, WordCounts):
        return replace(feature, counts=feature.counts[rows])
    return feature[rows]


def _effect(
    problem: Problem, name: str, own: np.ndarray, donors: np.ndarray, change: np.ndarray
) -> dict[str, Any]:
    """Which way a number moves the prediction, or which level most clearly raises it."""
    numbers, levels = (problem.features.get((name, part)) for part in ("value", "level"))
    if isinstance(numbers, np.ndarray):
        moves = np.sign(np.nan_to_num(numbers[donors] - numbers[own])) * change
        if abs(moves.sum()) > _STEADY * np.abs(moves).sum():
            return {"direction": "up" if moves.sum() > 0 else "down"}
    if isinstance(levels, Categories):
        counts = np.bincount(levels.codes[donors])
        z = np.bincount(levels.codes[donors], change) / np.sqrt(counts.clip(1))
        if z.max() > 3 * np.sqrt(np.mean(change**2)):
            return {"raised_by": levels.levels[int(z.argmax())]}
    return {}
