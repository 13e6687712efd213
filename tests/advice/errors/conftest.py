import numpy as np
import polars as pl
import pytest

from steepest.advice.errors.analysis import analyse_errors
from steepest.selection.problem import Problem
from steepest.tables.encoding.features import extract_features
from steepest.tables.table import Column


class Formula:
    """A predictor whose every answer is known."""

    def __init__(self, of_features):
        self.of_features = of_features

    def predict(self, features, rows, exposure=None):
        return self.of_features(features)[rows]


def _kind(cells):
    if cells.dtype.is_temporal():
        return "date"
    return "number" if cells.dtype.is_numeric() else "text" if cells.name == "note" else "category"


@pytest.fixture
def analyse():
    """Analyse given predictions for all the rows, which are numbered in the file from 2."""

    def run(table, y, predicted, *, task=None, formula=None, weights=None, **options):
        frame = pl.DataFrame(table)
        columns = [Column(cells.name, _kind(cells)) for cells in frame]
        n_classes = predicted.shape[1] if predicted.ndim == 2 else 0
        task = task or ("classification" if n_classes else "regression")
        problem = Problem(task, extract_features(frame, columns), y, n_classes, weights)
        rows = np.random.default_rng(0).permutation(len(y))
        return analyse_errors(
            problem,
            rows,
            predicted[rows],
            formula and (Formula(formula), rows),
            frame=frame,
            columns=columns,
            file_rows=np.arange(len(y)) + 2,
            labels=[f"c{k}" for k in range(n_classes)],
            **{"metric": "log_loss" if n_classes else "rmse"} | options,
        )

    return run


@pytest.fixture
def people():
    def make(r, n):
        return {
            "age": r.integers(18, 80, n),
            "income": r.lognormal(10, 1, n),
            "region": r.choice(["north", "south", "east", "west", "isles"], n),
            "plan": r.choice(["basic", "plus"], n),
            "joined": np.datetime64("2020-01-01", "ms") + r.integers(0, 1000, n) * 86_400_000,
        }

    return make
