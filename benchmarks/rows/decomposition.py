"""PCA, factor analysis and ICA."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer

from benchmarks.data import documents, table
from benchmarks.race import Race, row

_ROWS_SCORED = 5000


def _fit(path: str, X: Any, *arguments: Any, **options: Any) -> Callable[[], Any]:
    module, _, name = path.rpartition(".")
    return lambda: getattr(importlib.import_module(module), name)(*arguments, **options).fit(X)


def _pca(rows: int, columns: int, count: int | None = 10, form: str = "row-major") -> Race:
    if form == "sparse":
        X = TfidfTransformer().fit_transform(documents(rows, columns, 40)[0])
    else:
        X = table(rows, columns)[0]
        X = np.asarray(X, "f4" if form == "float32" else "f8", "F" if form == "columns" else "C")
    count = count and min(count, columns // 2)
    peers = {"scikit-learn": _fit("sklearn.decomposition.PCA", X, count)}
    if form != "sparse" and columns <= 3000:  # It forms the covariance matrix
        peers["intelex"] = _fit("sklearnex.decomposition.PCA", X, count)

    def variance_kept(model: Any) -> float:
        return -float((X @ model.components_.T.astype(float)).var(axis=0).sum())

    return Race(
        f"{rows:,} x {columns:,}, {count or 'all'} components, {form}",
        _fit("steepest.PCA", X, count),
        peers,
        variance_kept,
        tolerance=1e-3,
        bytes_read=0 if form == "sparse" else X.nbytes,
    )


def _factors(rows: int, columns: int, count: int = 5, spare: int = 0) -> Race:
    random, count = np.random.default_rng(0), min(count, columns // 4)
    X = random.standard_normal((rows, columns)) * random.uniform(0.5, 2, columns)
    X += random.standard_normal((rows, count)) @ random.standard_normal((count, columns))
    peer = functools.partial(_fit, "sklearn.decomposition.FactorAnalysis", X, count + spare)
    return Race(
        f"{rows:,} x {columns:,}, {count + spare} factors where there are {count}",
        _fit("steepest.FactorAnalysis", X, count + spare),
        {"scikit-learn": peer(), "scikit-learn lapack": peer(svd_method="lapack")},
        lambda model: -model.score(X),
        tolerance=1e-3,
        bytes_read=X.nbytes,
    )


def _ica(rows: int, columns: int) -> Race:
    random, half = np.random.default_rng(0), columns // 2
    sources = np.c_[random.laplace(size=(rows, half)), random.random((rows, columns - half))]
    mixing = random.standard_normal((columns, columns))
    X, mixing = sources @ mixing.T, mixing * sources.std(axis=0)
    fast = functools.partial(_fit, "sklearn.decomposition.FastICA", X, random_state=0)

    def crosstalk(model: Any) -> float:
        """Amari's distance from a permutation."""
        gains = np.abs(model.components_ @ mixing)
        return sum((gains.sum(axis) / gains.max(axis) - 1).mean() for axis in (0, 1))

    return Race(
        f"{rows:,} x {columns:,}, half peaked and half flat",
        _fit("steepest.ICA", X),
        {
            "FastICA": fast(),
            "FastICA eigh": fast(whiten_solver="eigh"),
            "Picard": _fit("picard.Picard", X, random_state=0),
        },
        crosstalk,
        tolerance=0.1,
    )


def _transform(name: str, rows: int, columns: int, count: int = 10, dtype: str = "f8") -> Race:
    random, count = np.random.default_rng(0), min(count, columns)
    X = (random.laplace(size=(max(rows, 500), columns)) + 3).astype(dtype)
    X[:, :count] *= 2.0 + np.arange(count)
    paths = {"scikit-learn": "sklearn.decomposition." + name.replace("ICA", "FastICA")}
    if name == "PCA":
        paths["intelex"] = "sklearnex.decomposition.PCA"

    def runner(path: str) -> Callable[[], Any]:
        fitted, new = functools.cache(_fit(path, X[:_ROWS_SCORED], count)), X[:rows]
        return lambda: (fitted(), fitted().transform(new))

    def error(answer: Any) -> float:
        """Above 1 by the distance from the model's own scores for a few rows in float64."""
        model, scores = answer
        return 1 + float(np.abs(scores[-9:] - model.transform(X[:rows][-9:].astype(float))).max())

    return Race(
        f"{rows:,} x {columns:,}, {count} components, {np.dtype(dtype)}",
        runner(f"steepest.{name}"),
        {peer: runner(path) for peer, path in paths.items()},
        error,
        tolerance=1e-3,
        bytes_read=X[:rows].nbytes,
    )


_TALL, _SMALL = {"rows": 1_000_000, "columns": 50}, {"rows": 200, "columns": 8}
_MEDIUM = {"rows": 200_000, "columns": 50}
for name, goal, build, settings in [
    ("pca", 2, _pca, _TALL),
    ("pca-columns", 2, _pca, _TALL | {"form": "columns"}),
    ("pca-float32", 2, _pca, _TALL | {"form": "float32"}),
    ("pca-all", 2, _pca, {"rows": 50_000, "columns": 400, "count": None}),
    ("pca-square", 2, _pca, {"rows": 10_000, "columns": 2000}),
    ("pca-wide", 2, _pca, {"rows": 1000, "columns": 20_000}),
    ("pca-sparse", 2, _pca, {"rows": 20_000, "columns": 30_000, "count": 50, "form": "sparse"}),
    ("pca-small", 2, _pca, _SMALL),
    ("factors", 50, _factors, _MEDIUM),
    ("factors-spare", 50, _factors, {"rows": 50_000, "columns": 30, "spare": 2}),
    ("factors-small", 2, _factors, _SMALL),
    ("ica", 3, _ica, {"rows": 200_000, "columns": 16}),
    ("ica-small", 2, _ica, _SMALL),
    ("pca-transform", 2, _transform, _TALL | {"name": "PCA"}),
    ("pca-transform-float32", 2, _transform, _TALL | {"name": "PCA", "dtype": "f4"}),
    ("pca-transform-one", 3, _transform, {"name": "PCA", "rows": 1, "columns": 8}),
    ("factors-transform", 2, _transform, _MEDIUM | {"name": "FactorAnalysis", "count": 5}),
    ("ica-transform", 2, _transform, _MEDIUM | {"name": "ICA", "columns": 16, "count": 16}),
]:
    row(name, goal)(functools.partial(build, **settings))
