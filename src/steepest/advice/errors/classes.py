"""Which classes are found and which confused, and where to draw the line between two."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from steepest.advice.errors.held_out import HeldOut

_LARGEST_MATRIX = 30
_MOST_MIX_UPS = 8
_CURVE_POINTS = 60


def describe_classes(held: HeldOut, labels: Sequence[Any]) -> dict[str, Any]:
    """Counts are of rows. Precision, recall and F1 follow the rows' weights."""
    n = len(labels)
    cells = held.y.astype(np.int64) * n + held.chosen
    counts = np.bincount(cells, minlength=n * n).reshape(n, n)
    weighed = np.bincount(cells, held.weights, n * n).reshape(n, n)
    right, actual, named = weighed.diagonal(), weighed.sum(axis=1), weighed.sum(axis=0)
    wrong = counts - np.diag(counts.diagonal())
    mixed = np.flatnonzero(wrong)
    mixed = mixed[np.argsort(-wrong.flat[mixed], kind="stable")[:_MOST_MIX_UPS]]
    return {
        "confusion": counts.tolist() if n <= _LARGEST_MATRIX else None,
        "mix_ups": [
            {"actual": labels[k // n], "predicted": labels[k % n], "rows": int(wrong.flat[k])}
            for k in mixed.tolist()
        ],
        "classes": [
            {
                "label": labels[k],
                "rows": int(counts[k].sum()),
                "share": float(actual[k] / actual.sum()),
                "precision": _ratio(right[k], named[k]),
                "recall": _ratio(right[k], actual[k]),
                "f1": _ratio(2 * right[k], actual[k] + named[k]),
            }
            for k in range(n)
        ],
    }


def trade_off(held: HeldOut) -> dict[str, list[float]] | None:
    """Precision and recall of the rarer class, at falling thresholds."""
    chances, hits = held.predicted[:, held.positive], held.y == held.positive
    if not hits.any():
        return None
    order = np.argsort(-chances, kind="stable")
    ends = np.flatnonzero(np.diff(chances[order], append=-1))  # Tied rows go together
    found, named = ((held.weights * part)[order].cumsum()[ends] for part in (hits, 1))
    wanted = np.linspace(0, found[-1], _CURVE_POINTS + 1)[1:]
    kept = np.unique(found.searchsorted(wanted).clip(max=len(ends) - 1))
    return {
        "threshold": chances[order][ends[kept]].tolist(),
        "precision": (found / named)[kept].tolist(),
        "recall": (found / found[-1])[kept].tolist(),
    }


def cheapest_threshold(cost_ratio: float) -> float:
    """Naming the class costs 1 - p on average, and not naming it costs p times the ratio."""
    return 1 / (1 + float(cost_ratio))


def describe_threshold(held: HeldOut, label: Any, cost_ratio: float) -> dict[str, Any]:
    """Costs are for one row, counted in false alarms."""
    chances, hits = held.predicted[:, held.positive], held.y == held.positive

    def cost(named: np.ndarray) -> float:
        return held.mean(cost_ratio * (hits & ~named) + (named & ~hits))

    value, share = cheapest_threshold(cost_ratio), held.mean(hits)
    return {
        "positive": label,
        "value": value,
        "cost_ratio": float(cost_ratio),
        "cost": cost(chances >= value),
        "cost_at_half": cost(held.predicted.argmax(axis=1) == held.positive),
        "cost_without_model": min(float(cost_ratio) * share, 1 - share),
    }


def _ratio(top: float, bottom: float) -> float | None:
    return float(top / bottom) if bottom > 0 else None
