"""Kernel and linear support vector machines."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer

from benchmarks.data import documents, table
from benchmarks.race import Race, row
from steepest import SVC, SVR, LinearSVC

_HELD_OUT = 5000


def _curved(rows: int, columns: int, classes: int) -> tuple[Any, Any]:
    """Standard columns, and a noisy curved target: a number if `classes` is 0."""
    X, signal = table(rows, columns, 2 * max(classes, 1), raw=False)
    first, second = np.hsplit(signal, 2)
    scores = np.sin(first) + second**2 / 2 + np.random.default_rng(1).normal(0, 0.3, first.shape)
    return X, scores.argmax(axis=1) if classes else scores[:, 0]


def _peer(module: str, name: str, **settings: Any) -> Any:
    """A peer is imported only if it is run."""
    return getattr(importlib.import_module(module), name)(**settings)


def _kernel_race(
    X: Any, y: Any, shape: str, gamma: float, *, predict: bool = False, C: float = 1.0
) -> Race:
    new, truth = (X, y) if predict else (X[-_HELD_OUT:], y[-_HELD_OUT:])
    X, y = X[:-_HELD_OUT], y[:-_HELD_OUT]
    ours = SVR if y.dtype.kind == "f" else SVC

    def runner(make: Callable[..., Any]) -> Callable[[], Any]:
        def fit() -> Any:
            return make(gamma=gamma, C=C).fit(X, y)

        fitted = functools.cache(fit)
        return (lambda: fitted().predict(new[:-_HELD_OUT])) if predict else fit

    def loss(answer: Any) -> float:
        guess, right = (answer, y) if predict else (answer.predict(new), truth)
        return np.mean((guess - right) ** 2 if ours is SVR else guess != right)

    modules = {"intelex": "sklearnex.svm", "libsvm": "sklearn.svm"}
    peers = {
        name: runner(functools.partial(_peer, at, ours.__name__)) for name, at in modules.items()
    }
    return Race(f"{X.shape[0]:,} x {X.shape[1]:,}, {shape}", runner(ours), peers, loss, 0.01)


def _register(name: str, height: int, width: int, classes: int, C: float = 1.0) -> None:
    def build(rows: int = height, columns: int = width, predict: bool = False) -> Race:
        shape = f"{classes} classes" if classes else "regression"
        X, y = _curved(rows + _HELD_OUT, columns, classes)
        return _kernel_race(X, y, f"{shape}, C {C:g}", 1 / columns, predict=predict, C=C)

    row(name, goal=4)(build)
    row(f"{name}-predict", goal=2)(functools.partial(build, predict=True))


_register("svc", 20_000, 30, 2)
_register("svc-wide", 8000, 500, 2)
_register("svc-narrow", 30_000, 4, 2, C=10)
_register("svc-multiclass", 15_000, 50, 8)
_register("svr", 15_000, 20, 0)


@row("svc-small", goal=2)
def svc_small(rows: int = 200, columns: int = 8) -> Race:
    return _kernel_race(*_curved(rows + _HELD_OUT, columns, 2), "2 classes", 1 / columns)


@row("svc-text", goal=4)
def svc_text(rows: int = 6000, columns: int = 20_000) -> Race:
    counts, y = documents(rows + _HELD_OUT, columns, words=50)
    return _kernel_race(TfidfTransformer().fit_transform(counts), y, "tf-idf", 1.0)


def _linear_race(X: Any, y: Any, shape: str) -> Race:
    def objective(model: Any) -> float:
        margins = (2 * y - 1) * (X @ model.coef_[0] + model.intercept_[0])
        return np.maximum(1 - margins, 0).sum() + (model.coef_**2).sum() / 2

    return Race(
        f"{X.shape[0]:,} x {X.shape[1]:,}, {shape}",
        lambda: LinearSVC().fit(X, y),
        {"liblinear": lambda: _peer("sklearn.svm", "LinearSVC", loss="hinge").fit(X, y)},
        objective,
        1e-4,
    )


@row("linear-svc-text", goal=2)
def linear_svc_text(rows: int = 100_000, columns: int = 50_000) -> Race:
    counts, y = documents(rows, columns)
    return _linear_race(TfidfTransformer().fit_transform(counts), y, "tf-idf")


@row("linear-svc-counts", goal=2)
def linear_svc_counts(rows: int = 20_000, columns: int = 50_000) -> Race:
    return _linear_race(*documents(rows, columns), "word counts")


@row("linear-svc-dense", goal=2)
def linear_svc_dense(rows: int = 50_000, columns: int = 50) -> Race:
    X, signal = table(rows, columns)
    y = (2 * signal + np.random.default_rng(1).logistic(size=rows) > 0).astype(np.intp)
    return _linear_race(X, y, "raw columns")
