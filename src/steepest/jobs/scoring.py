"""The scores that `train` and `evaluate` report."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from steepest.core.engine.spool import Spool
from steepest.selection.metrics import METRICS_OF_TASK, Part, Scored, score_parts
from steepest.selection.predictor import Predictor


class ScoreSheet:
    """Answers beside their predictions. Unless they come at once, they wait in a scratch file."""

    def __init__(self, *, in_memory: bool, n_clusters: int = 0) -> None:
        self._parts: Any = [] if in_memory else Spool()
        self._in_memory, self._n_clusters = in_memory, n_clusters
        self.n_rows, self._weight, self._has_clusters = 0, 0.0, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._in_memory:
            self._parts.__exit__(*exception)

    def add(
        self,
        y: np.ndarray,
        predicted: np.ndarray,
        weights: np.ndarray | None,
        exposure: np.ndarray | None,
        clusters: np.ndarray | None = None,
    ) -> None:
        given = {"y": y, "weight": weights, "exposure": exposure, "cluster": clusters}
        columns = {name: values for name, values in given.items() if values is not None}
        if self._in_memory:
            self._parts.append((predicted.reshape(len(y), -1), columns))
        else:
            self._parts.append(predicted.reshape(len(y), -1), **columns)
        self.n_rows += len(y)
        self._weight += len(y) if weights is None else float(weights.sum())
        self._has_clusters = clusters is not None

    def scores(self, metric: str, predictor: Predictor, widen: float = 1.0) -> dict[str, Any]:
        """Those of the predictions, and of always guessing the predictor's average."""

        def scored(*, guessing: bool) -> Scored:
            def parts() -> Iterator[Part]:
                for predicted, columns in self._parts:
                    y = columns["y"]
                    if predictor.task != "classification":
                        predicted = predicted[:, 0]
                    if guessing:
                        predicted = np.broadcast_to(predictor.average, predicted.shape)
                    if guessing and "exposure" in columns:
                        predicted = predicted * columns["exposure"]
                    share = columns["weight"] if "weight" in columns else np.ones(len(y))
                    yield Part(y, predicted, share / self._weight, columns.get("cluster"))

            if self._in_memory:
                return Scored.of(*parts())
            return Scored(parts, self._n_clusters * self._has_clusters)

        model, guess = scored(guessing=False), scored(guessing=True)

        def both(name: str) -> dict[str, Any]:
            return {"score": score_parts(name, model, widen), "baseline": score_parts(name, guess)}

        others = [both(name) for name in METRICS_OF_TASK[predictor.task][:3] if name != metric]
        return both(metric) | {"other_scores": others}
