"""How often the error analysis finds what was planted, and what it finds where nothing was.

Run as `python -m benchmarks.errors [RUNS]`. Predictions are held out, from default boosted trees
of scikit-learn's, so that the figures do not move with Steepest's own choice of model.
"""

import sys

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import cross_val_predict

from steepest.advice.errors.analysis import analyse_errors
from steepest.selection.problem import Problem
from steepest.tables.encoding.features import extract_features
from steepest.tables.table import Column

ROWS, WRONG_ROWS = 2000, 40
SHOPS = 10


def simulate(seed: int, task: str, fault: str) -> tuple[dict, set[int]]:
    """Return the analysis, and the rows whose answer was spoiled."""
    r = np.random.default_rng(seed)
    X, shop = r.normal(size=(ROWS, 8)), r.integers(0, SHOPS, ROWS)
    noise = r.normal(size=ROWS) * np.where((shop == 0) & (fault == "slice"), 4, 1)
    wrong = r.choice(ROWS, WRONG_ROWS * (fault == "labels"), replace=False)
    is_class, signal = task == "classification", X[:, 0] + X[:, 1]
    if is_class:
        y = r.integers(0, 2, ROWS)
        X[:, 0] = 3.5 * y + noise
        y[wrong] = 1 - y[wrong]
    else:
        y = 40 + 3 * signal + noise
        y[wrong] *= r.choice([0.1, 10], len(wrong)) if len(wrong) else 1
    y = r.permutation(y) if fault == "shuffled" else y
    kind = HistGradientBoostingClassifier if is_class else HistGradientBoostingRegressor
    model = kind(max_iter=40, max_depth=2, **{} if is_class else {"loss": "absolute_error"})
    method = "predict_proba" if is_class else "predict"
    predicted = cross_val_predict(model, np.c_[X, shop], y, cv=3, method=method)
    frame = pl.DataFrame(X, orient="row").with_columns(shop=pl.Series(shop).cast(pl.String))
    columns = [Column(name, "category" if name == "shop" else "number") for name in frame.columns]
    problem = Problem(task, extract_features(frame, columns), y, 2 * is_class)
    rows = np.arange(ROWS)
    about = {"frame": frame, "columns": columns, "file_rows": rows, "labels": [0, 1]}
    return analyse_errors(problem, rows, predicted, None, metric="", **about), set(wrong.tolist())


def main(runs: int) -> None:
    planted = {"column": "shop", "part": "value", "equals": "0"}
    for task in ("classification", "regression"):
        found, spoiled = zip(
            *(simulate(seed, task, "shuffled") for seed in range(runs)), strict=True
        )
        slices = sum(bool(each["slices"]) for each in found)
        labels = sum(bool(each["suspected_labels"]["count"]) for each in found)
        print(f"{task}, shuffled: a slice in {slices} of {runs} runs, a suspect in {labels}")
        found = [simulate(seed, task, "slice")[0]["slices"] for seed in range(runs)]
        hits = sum(any(planted in each["conditions"] for each in slices) for slices in found)
        print(f"{task}, a noisy shop: found in {hits} of {runs} runs")
        found = [simulate(seed, task, "none")[0]["suspected_labels"] for seed in range(runs)]
        print(f"{task}, clean: a suspect in {sum(bool(e['count']) for e in found)} of {runs} runs")
        found, spoiled = zip(*(simulate(seed, task, "labels") for seed in range(runs)), strict=True)
        named = [set(each["suspected_labels"]["rows"]) for each in found]
        right = sum(len(a & b) for a, b in zip(named, spoiled, strict=True))
        print(
            f"{task}, spoiled answers: {right / (runs * WRONG_ROWS):.0%} of them named; "
            f"{right / max(1, sum(map(len, named))):.0%} of those named were spoiled"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50)
