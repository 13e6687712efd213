"""Problems whose trouble is known by construction, and samples of the public tables.

The truth of each comes from how its rows and its model were made, never from a fitted score.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn import linear_model, neighbors, tree
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

import steepest
from steepest.tables.reader import load_table
from steepest.tables.table import ReadOptions

FRESH_ROWS = 4000
TABLES = Path(__file__).parents[2] / "shared" / "data" / "tables"
_TARGETS = {  # The column, and whether it holds classes
    "adult.data": ("column_15", True),
    "Telco-Customer-Churn.csv": ("Churn", True),
    "bank.csv": ("y", True),
    "california-housing.csv": ("median_house_value", False),
    "winequality-white.csv": ("quality", False),
    "Folds5x2_pp.xlsx": ("EP", False),
    "ames-house-prices.csv": ("SalePrice", False),
}
Random = np.random.Generator


@dataclass(frozen=True)
class Case:
    """The first `rows` are given. Later ones are the "more data", and the last `fresh` judge."""

    name: str
    verdict: str | None
    X: pl.DataFrame
    y: np.ndarray
    classifies: bool
    rows: int
    fresh: int
    model: BaseEstimator | dict[str, Any]  # An estimator for `diagnose`, or keywords for `train`


def _straight(X: np.ndarray, random: Random) -> np.ndarray:
    return X @ random.standard_normal(X.shape[1])


def _few_straight(X: np.ndarray, random: Random) -> np.ndarray:
    return X[:, :3] @ random.uniform(0.5, 1.5, 3)


def _curved(X: np.ndarray, random: Random) -> np.ndarray:
    a, b = X[:, 0], X[:, 1]
    bends = (a * a, 1.5 * a * b, 2.5 * np.abs(a), 2 * np.cos(2 * a), 3.0 * (np.abs(a) > 0.7))
    return bends[random.integers(len(bends))] + random.uniform(0, 1) * b


def _bent(X: np.ndarray, random: Random) -> np.ndarray:
    return 2.5 * np.abs(X[:, 0]) + random.uniform(0.5, 1) * X[:, 1]


def _quadratic(X: np.ndarray, random: Random) -> np.ndarray:
    return X[:, 0] ** 2 + X[:, 0] * X[:, 1] + random.normal() * X[:, 1]


def _linear(classifies: bool, penalty: float) -> BaseEstimator:
    if classifies:
        return steepest.LogisticRegression(C=1 / penalty)
    return steepest.Ridge(penalty) if penalty > 0.01 else linear_model.LinearRegression()


def _tree(classifies: bool, depth: int | None) -> BaseEstimator:
    kind = tree.DecisionTreeClassifier if classifies else tree.DecisionTreeRegressor
    return kind(max_depth=depth, random_state=0)


def _nearest(classifies: bool) -> BaseEstimator:
    return (neighbors.KNeighborsClassifier if classifies else neighbors.KNeighborsRegressor)(1)


def _powers(classifies: bool, degree: int, penalty: float) -> BaseEstimator:
    powers = PolynomialFeatures(degree, include_bias=False)
    return make_pipeline(powers, StandardScaler(), _linear(classifies, penalty))


def _line(penalty: float | None = None) -> dict[str, Any]:
    fixed = {} if penalty is None else {"penalty": penalty}
    return {"model": "linear", "settings": {"degree": 1, "knots": 0, "lasso": False} | fixed}


@dataclass(frozen=True)
class Plant:
    name: str
    verdict: str
    signal: Callable[[np.ndarray, Random], np.ndarray]
    rows: tuple[int, int]
    columns: tuple[float, float]  # A number of them or, below 1, a share of the rows
    model: Callable[[bool], Any]


FOR_DIAGNOSE = (
    Plant("a line through a curve", "bias", _curved, (300, 800), (2, 8), lambda c: _linear(c, 1)),
    Plant("a crushing penalty", "bias", _straight, (200, 600), (3, 10), lambda c: _linear(c, 1e5)),
    Plant("a stump", "bias", _straight, (300, 800), (6, 12), lambda c: _tree(c, 1)),
    Plant(
        "too many columns",
        "variance",
        _few_straight,
        (100, 250),
        (0.2, 0.4),
        lambda c: _linear(c, 0.01),
    ),
    Plant(
        "an unpruned tree", "variance", _few_straight, (200, 600), (3, 8), lambda c: _tree(c, None)
    ),
    Plant("one neighbour", "variance", _quadratic, (200, 600), (2, 4), _nearest),
    Plant(
        "degree 5 on a plane",
        "variance",
        _few_straight,
        (150, 300),
        (3, 3),
        lambda c: _powers(c, 5, 0.01),
    ),
    Plant(
        "a wide line through a bend",
        "both",
        _bent,
        (300, 500),
        (0.18, 0.25),
        lambda c: _linear(c, 0.01),
    ),
    Plant(
        "a line through a line", "balanced", _straight, (500, 1000), (2, 8), lambda c: _linear(c, 1)
    ),
    Plant(
        "degree 2 on a quadratic",
        "balanced",
        _quadratic,
        (700, 1000),
        (2, 3),
        lambda c: _powers(c, 2, 0.1),
    ),
    Plant("shuffled, a line", "no signal", _straight, (50, 600), (2, 20), lambda c: _linear(c, 1)),
    Plant("shuffled, a tree", "no signal", _curved, (50, 600), (2, 20), lambda c: _tree(c, None)),
)
FOR_TRAIN = (
    Plant("a line through a curve", "bias", _curved, (300, 800), (2, 8), lambda _: _line()),
    Plant("a crushing penalty", "bias", _straight, (200, 600), (3, 10), lambda _: _line(1e5)),
    Plant("no penalty", "variance", _few_straight, (100, 250), (0.2, 0.4), lambda _: _line(0.01)),
    Plant("many weak columns", "variance", _straight, (120, 190), (0.2, 0.3), lambda _: {}),
    Plant(
        "a wide line through a bend", "both", _bent, (300, 500), (0.18, 0.25), lambda _: _line(0.01)
    ),
    Plant("a line", "balanced", _straight, (500, 800), (2, 6), lambda _: {}),
    Plant("shuffled", "no signal", _curved, (50, 400), (2, 12), lambda _: {}),
)


def planted(plants: tuple[Plant, ...], number: int, seed: int) -> Case:
    """The plants in turn: first with a number to predict, then with classes, and so on."""
    lap, place = divmod(number, len(plants))
    plant, classifies = plants[place], lap % 2 == 1
    random = np.random.default_rng([seed, len(plants), number])
    rows, columns = int(random.integers(*plant.rows)), random.uniform(*plant.columns)
    columns = round(columns * rows if columns < 1 else columns)
    X = random.standard_normal((10 * rows + FRESH_ROWS, columns))
    X = (X + random.uniform(0, 0.4) * random.standard_normal((len(X), 1))).round(4)
    signal = plant.signal(X, random)
    signal = (signal - signal.mean()) / signal.std()
    if classifies:
        y = (random.uniform(2, 4) * signal + random.logistic(size=len(X)) > 0).astype(np.int64)
    else:
        y = 50 + 10 * (signal + random.uniform(0.4, 1) * random.standard_normal(len(X)))
    y = random.permutation(y) if plant.verdict == "no signal" else y
    model = plant.model(classifies)
    return Case(plant.name, plant.verdict, pl.DataFrame(X), y, classifies, rows, FRESH_ROWS, model)


def sampled(seed: int, *, for_train: bool) -> Iterator[Case]:
    """For each public table that is present: two models, and a shuffled target."""
    for number, (name, (target, classifies)) in enumerate(_TARGETS.items()):
        if not (TABLES / name).exists():
            continue
        table, random = (
            load_table(TABLES / name, ReadOptions()),
            np.random.default_rng([seed, number]),
        )
        used = [c.name for c in table.columns if c.kind in ("number", "category")]
        frame = table.frame.select(used).unique(maintain_order=True)
        frame = frame[random.permutation(len(frame))]
        X, y = frame.drop(target), frame[target].to_numpy()
        y = np.unique(y, return_inverse=True)[1] if classifies else y.astype(np.float64)
        rows = int(random.integers(200, 400))
        fresh = min(2 * FRESH_ROWS, len(y) - 2 * rows)
        models: list[Any] = [{}, _line(0.01)]
        if not for_train:
            models = [_encoded(X, m) for m in (_linear(classifies, 0.1), _tree(classifies, None))]
        for model in models:
            yield Case(name, None, X, y, classifies, rows, fresh, model)
        shuffled = random.permutation(y)
        yield Case(name, "no signal", X, shuffled, classifies, rows, fresh, models[0])


def _encoded(X: pl.DataFrame, model: BaseEstimator) -> BaseEstimator:
    labels = [name for name, kind in X.schema.items() if not kind.is_numeric()]
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), labels),
        remainder=make_pipeline(SimpleImputer(), StandardScaler()),
        sparse_threshold=0,
    )
    return make_pipeline(columns, model)
