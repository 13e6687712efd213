"""The tables that every estimator is timed on. Each changes one thing of the base, `medium`."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer

import steepest
from benchmarks.data import documents, table
from benchmarks.main_job import DATA, MAIN, OTHERS

CLASSES = 5


@dataclass(frozen=True)
class Input:
    rows: int = 20_000
    columns: int = 30
    form: str = "row-major"
    scale: str = "standard"
    is_balanced: bool = True
    real: str = ""


INPUTS = {
    "small": Input(200, 8),
    "medium": Input(),
    "million": Input(1_000_000, 20),
    "narrow": Input(100_000, 3),
    "broad": Input(columns=200),
    "wide": Input(200, 2000),
    "float32": Input(form="float32"),
    "column-major": Input(form="column-major"),
    "sparse": Input(columns=20_000, form="sparse"),
    "pandas": Input(form="pandas"),
    "polars": Input(form="polars"),
    "independent": Input(scale="independent"),
    "badly-scaled": Input(scale="raw"),
    "imbalanced": Input(is_balanced=False),
    "adult": Input(32_561, 105, real="adult"),
    "california": Input(20_640, 13, real="california"),
    "digits": Input(5000, 400, real="digits"),
    "sms": Input(5574, 8713, form="sparse", real="sms"),
}
_REAL_TASKS = {
    "adult": ("binary",),
    "california": ("number", "features", "blobs"),
    "digits": ("classes", "features", "blobs"),
    "sms": ("binary",),
}


def varied(size: int, seed: int, salt: int = 0) -> int:
    """Seed 0 keeps a size. Others take it down by up to a third, or up by a quarter."""
    factor = np.random.default_rng([seed, size, salt]).uniform(0.67, 1.25) if seed else 1
    return max(1, round(size * factor))


def with_seed(shape: Input, seed: int) -> Input:
    return replace(shape, rows=varied(shape.rows, seed), columns=varied(shape.columns, seed, 1))


def suits(shape: Input, task: str) -> bool:
    if shape.real:
        return (
            task in _REAL_TASKS[shape.real] and (DATA / (MAIN | OTHERS)[shape.real].path).exists()
        )
    if shape.scale == "independent":
        return task in ("binary", "classes", "count")
    return shape.is_balanced or task in ("binary", "classes", "count")


@functools.cache
def _real(name: str) -> tuple[Any, Any]:
    """Categories as indicators and words as TF-IDF. Numbers keep their units, pixels aside."""
    job = (MAIN | OTHERS)[name]
    frame = steepest.read_table(DATA / job.path).sample(fraction=1, shuffle=True, seed=0)
    y, frame = frame[job.target].to_numpy(), frame.drop(job.target)
    y = np.unique(y, return_inverse=True)[1] if job.classifies else y / y.std()
    if name == "sms":
        return TfidfVectorizer().fit_transform(frame.to_series()), y
    frame = frame.to_dummies([name for name, kind in frame.schema.items() if not kind.is_numeric()])
    X = frame.fill_null(strategy="mean").to_numpy(order="c").astype(float)
    return X / 255 if name == "digits" else X, y


@functools.lru_cache(maxsize=32)
def _features(kind: str, rows: int, columns: int, scale: str) -> tuple[Any, Any]:
    """Features, and for each class a signal of unit variance."""
    random = np.random.default_rng(2)
    if kind == "text":
        X = TfidfTransformer().fit_transform(documents(rows, columns, 40)[0])
        signal = X @ random.standard_normal((columns, CLASSES))
        return X, 2 * (signal - signal.mean(axis=0)) / signal.std(axis=0)
    if kind == "sources":
        X = np.c_[random.laplace(size=(rows, columns - 1)), random.random(rows)]
        X, signal = X @ random.standard_normal((columns, columns)), None
    else:
        X, signal = table(rows, columns, CLASSES, raw=scale != "independent")
    X -= X.mean(axis=0)
    X /= X.std(axis=0)
    if kind == "blobs":
        X += (random.standard_normal((12, columns)) * 6 / columns**0.5)[np.arange(rows) % 12]
        random.shuffle(X[:200])
    if scale == "raw":
        X = (X + random.uniform(-5, 5, columns)) * 10 ** random.uniform(-2, 3, columns)
    return X, signal


def _target(signal: Any, task: str, is_balanced: bool) -> Any:
    random, rarity = np.random.default_rng(1), 0 if is_balanced else 4.5
    if task == "number":
        return signal[:, 0] + random.standard_normal(len(signal))
    if task == "count":
        return random.poisson(np.exp(0.5 + 0.5 * signal[:, 0] - rarity)).astype(float)
    if task == "binary":
        return (1.5 * signal[:, 0] + random.logistic(size=len(signal)) > 1.2 * rarity).astype(int)
    if task == "classes":
        scores = signal + random.gumbel(size=signal.shape) - np.linspace(0, rarity, CLASSES)
        return scores.argmax(axis=1)
    return None


@functools.lru_cache(maxsize=2)
def plain(shape: Input, task: str) -> tuple[Any, Any]:
    """The table as a float64 array or a sparse matrix, and its target."""
    if shape.real:
        X, y = _real(shape.real)
        return X[: shape.rows], None if task in ("features", "blobs") else y[: shape.rows]
    kind = "text" if shape.form == "sparse" else task if task in ("blobs", "sources") else "table"
    X, signal = _features(kind, shape.rows, shape.columns, shape.scale)
    return X, _target(signal, task, shape.is_balanced)


def in_form(X: Any, form: str) -> Any:
    if form in ("pandas", "polars"):
        columns = {f"x{at}": column.copy() for at, column in enumerate(X.T)}
        return (pd if form == "pandas" else pl).DataFrame(columns)
    if form == "column-major":
        return np.asfortranarray(X)
    return X.astype(np.float32) if form == "float32" else X
