"""Boosted trees: grown by LightGBM, kept as its text, and applied without it.

LightGBM ends the process on some damaged texts. So the text is read into checked arrays here.
"""

import math
import re
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import expit, softmax

from steepest.core.engine.threads import run_spans
from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.models._tree_kernels import CATEGORY, add_leaves

Output = Literal["value", "rate", "probability"]

_OUTPUTS: dict[str, Output] = {
    "poisson": "rate",
    "binary": "probability",
    "multiclass": "probability",
}
_TILE_ROWS = 512
_FEWEST_WALKS_FOR_THREADS = 10_000
# Statistics of the training rows, which take most of the text and which no prediction needs
_UNUSED_LINES = re.compile(
    r"^(?:tree_sizes|split_gain|leaf_weight|leaf_count|internal_\w+)=.*\n", re.MULTILINE
)


class Boosting:
    """Trees that grow a round at a time, with their predictions for some rows that they never see.

    `parameters` are LightGBM's. Categories are columns of codes from 0, and a gap is NaN.
    """

    def __init__(
        self,
        X: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray | None,
        categories: list[int],
        watched: np.ndarray,
        parameters: dict[str, Any],
    ) -> None:
        import lightgbm

        fixed: dict[str, Any] = {"verbosity": -1, "deterministic": True, "metric": "None"}
        parameters = fixed | parameters
        rows = lightgbm.Dataset(
            X, y, weight=weights, categorical_feature=categories, params=parameters
        )
        self._booster = lightgbm.Booster(parameters, rows)
        if len(watched):
            self._booster.add_valid(rows.create_valid(watched, params=parameters), "watched")
        self._output = _OUTPUTS.get(parameters["objective"], "value")
        self._rounds = 0
        self._silence = {key: parameters.get(key, 0) for key in ("verbosity", "num_threads")}

    def grow(self, rounds: int, deadline: float = math.inf) -> None:
        """Grow until there are so many rounds, or raise `TimeoutError` at the deadline."""
        import lightgbm

        # Each thread has a log level of its own, which LightGBM sets whenever it reads parameters
        lightgbm.Dataset(np.zeros((1, 1)), params=self._silence).construct()
        while self._rounds < rounds:
            if time.monotonic() > deadline:
                raise TimeoutError
            self._booster.update()
            self._rounds += 1

    def predict_training(self) -> np.ndarray:
        return self._predictions(self._booster.eval_train)

    def predict_watched(self) -> np.ndarray:
        return self._predictions(self._booster.eval_valid)

    def _predictions(self, evaluate: Any) -> np.ndarray:
        """LightGBM keeps these up to date as it grows, and shows them to a metric."""
        found = []

        def keep(predicted: np.ndarray, _: Any) -> tuple[str, float, bool]:
            found.append(predicted.copy())
            return "", 0.0, False

        evaluate(keep)
        (predicted,) = found
        if self._output == "probability" and predicted.ndim == 1:
            return np.column_stack((1 - predicted, predicted))
        return predicted

    def trees(self, rounds: int) -> "BoostedTrees":
        """The trees of the first rounds."""
        text = self._booster.model_to_string(num_iteration=rounds)
        text = _UNUSED_LINES.sub("", text[: text.index("end of trees")]) + "end of trees\n"
        return BoostedTrees(np.frombuffer(text.encode(), np.uint8), self._output)


class _Forest(NamedTuple):
    n_features: int
    n_scores: int
    arrays: tuple[np.ndarray, ...]  # As `add_leaves` takes them


@dataclass(frozen=True, eq=False)
class BoostedTrees(Stored):
    text: np.ndarray  # The bytes of a model that `lightgbm.Booster(model_str=...)` can open
    output: Output

    @property
    def n_features_in_(self) -> int:
        return self._forest.n_features

    def predict(self, X: np.ndarray) -> np.ndarray:
        scores = self._scores(X)[:, 0]
        return np.exp(scores) if self.output == "rate" else scores

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        scores = self._scores(X)
        return softmax(scores, axis=1) if scores.shape[1] > 1 else expit(scores * [-1, 1])

    def _scores(self, X: np.ndarray) -> np.ndarray:
        forest, X = self._forest, np.require(X, np.float64, ["C", "W"])
        if X.shape[1:] != (forest.n_features,):
            raise InputError(f"These trees take {forest.n_features} features, not {X.shape[1:]}.")
        scores = np.zeros((len(X), forest.n_scores))

        def add_tile(span: slice) -> None:
            add_leaves(X[span], *forest.arrays, scores[span])

        is_long = len(X) * len(forest.arrays[0]) >= _FEWEST_WALKS_FOR_THREADS
        run_spans(add_tile, len(X), 2 * math.ceil(len(X) / _TILE_ROWS / 2) if is_long else 1)
        return scores

    @cached_property
    def _forest(self) -> _Forest:
        try:
            return _read(self.text.tobytes().decode("ascii"))
        except (ValueError, OverflowError, IndexError) as error:
            raise InputError("the text of the trees is invalid") from error

    def _check_state(self) -> None:
        if self.text.dtype != np.uint8 or self._forest.n_features < 1:
            raise InputError("the text of the trees is invalid")


def _require(condition: Any) -> None:
    if not np.all(condition):
        raise ValueError("the trees do not fit together")


def _read(text: str) -> _Forest:
    """Join all the trees in one set of arrays, in which every walk stays in bounds and ends."""
    lines: dict[str, list[str]] = {}
    for line in text.split("\n"):
        name, _, values = line.partition("=")
        lines.setdefault(name, []).append(values)

    def numbers(name: str, count: int, dtype: Any = np.int32) -> np.ndarray:
        values = np.array(" ".join(lines.get(name, ())).split(), dtype)
        _require(len(values) == count)
        return values

    n_trees = len(lines.get("Tree", ()))
    n_features = int(numbers("max_feature_idx", 1)[0]) + 1
    n_scores = int(numbers("num_tree_per_iteration", 1)[0])
    n_leaves, n_sets = (numbers(key, n_trees).astype(np.int64) for key in ("num_leaves", "num_cat"))
    _require(1 <= n_scores <= n_trees)
    _require((n_leaves >= 1) & (n_sets >= 0))
    leaves = numbers("leaf_value", n_leaves.sum(), np.float64)
    _require(np.isfinite(leaves))

    n_nodes = n_leaves - 1
    count, tree = n_nodes.sum(), np.repeat(np.arange(n_trees), n_nodes)
    first_node, first_leaf = _starts(n_nodes), _starts(n_leaves)
    nodes = np.zeros((count, 6), np.int32)
    nodes[:, 0], nodes[:, 3] = numbers("split_feature", count), numbers("decision_type", count)
    _require((nodes[:, 0] >= 0) & (nodes[:, 0] < n_features))
    own_place = np.arange(count) - first_node[tree]
    for side, name in ((1, "left_child"), (2, "right_child")):
        child = numbers(name, count)
        is_later_node = (child > own_place) & (child < n_nodes[tree])
        _require(is_later_node | ((child < 0) & (~child < n_leaves[tree])))
        nodes[:, side] = np.where(child < 0, child - first_leaf[tree], child + first_node[tree])
    thresholds = numbers("threshold", count, np.float64)

    # A category's threshold is the number of its set of levels, whose bits lie between two bounds.
    n_bounds = np.where(n_sets > 0, n_sets + 1, 0)
    bounds, first_bound = numbers("cat_boundaries", n_bounds.sum()), _starts(n_bounds)
    n_words = np.zeros(n_trees, np.int64)
    n_words[n_sets > 0] = bounds[(first_bound + n_sets)[n_sets > 0]]
    _require(n_words >= 0)
    level_bits = numbers("cat_threshold", n_words.sum(), np.uint32)
    splits = np.flatnonzero(nodes[:, 3] & CATEGORY)
    owner = tree[splits]
    _require((thresholds[splits] >= 0) & (thresholds[splits] < n_sets[owner]))
    place = first_bound[owner] + thresholds[splits].astype(np.int64)
    start, stop = bounds[place], bounds[place + 1]
    _require((start >= 0) & (start <= stop) & (stop <= n_words[owner]))
    nodes[splits, 4], nodes[splits, 5] = _starts(n_words)[owner] + start, stop - start

    roots = np.where(n_nodes > 0, first_node, ~first_leaf).astype(np.int32)
    return _Forest(n_features, n_scores, (roots, nodes, thresholds, level_bits, leaves))


def _starts(sizes: np.ndarray) -> np.ndarray:
    return np.cumsum(sizes) - sizes
