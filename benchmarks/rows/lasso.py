"""Lasso and elastic-net paths, and logistic regression with an L1 penalty."""

from typing import Any

import numpy as np
from sklearn import linear_model
from sklearn.feature_extraction.text import TfidfTransformer

import steepest
from benchmarks.data import documents, table
from benchmarks.race import Race, row


def _path(X: Any, y: Any, l1_ratio: float, eps: float, shape: str) -> Race:
    alphas = np.abs(y @ X).max() / len(y) / l1_ratio * np.geomspace(1, eps, 100)

    def objective(coefs: Any) -> float:
        some = coefs[:, 9::10]
        penalty = l1_ratio * np.abs(some).sum(axis=0) + (1 - l1_ratio) * (some**2).sum(axis=0) / 2
        return np.mean(((X @ some - y[:, None]) ** 2).mean(axis=0) / 2 + alphas[9::10] * penalty)

    def glum() -> Any:
        from glum import GeneralizedLinearRegressor

        settings = {"alpha_search": True, "l1_ratio": l1_ratio, "fit_intercept": False}
        return GeneralizedLinearRegressor(alpha=list(alphas), **settings).fit(X, y).coef_path_.T

    def skglm() -> Any:
        from skglm import ElasticNet

        return ElasticNet(l1_ratio=l1_ratio, fit_intercept=False).path(X, y, alphas)[1]

    peers = {
        "scikit-learn": lambda: linear_model.enet_path(X, y, l1_ratio=l1_ratio, alphas=alphas)[1],
        "skglm": skglm,
    }
    if X.shape[1] <= 1000:  # It forms the whole Hessian
        peers["glum"] = glum
    return Race(
        f"{shape}, 100 penalties",
        lambda: steepest.enet_path(X, y, l1_ratio=l1_ratio, alphas=alphas)[1],
        peers,
        objective,
        tolerance=1e-5,
    )


def _dense_path(rows: int, columns: int, l1_ratio: float, eps: float) -> Race:
    X, random = table(rows, columns)[0], np.random.default_rng(1)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    y = X[:, :20] @ random.standard_normal(min(columns, 20)) + 2 * random.standard_normal(rows)
    return _path(X, y - y.mean(), l1_ratio, eps, f"{rows:,} x {columns:,}")


@row("lasso-path", goal=2)
def lasso_path(rows: int = 100_000, columns: int = 200) -> Race:
    return _dense_path(rows, columns, 1.0, 1e-3)


@row("elastic-net-path", goal=2)
def elastic_net_path(rows: int = 100_000, columns: int = 200) -> Race:
    return _dense_path(rows, columns, 0.5, 1e-3)


@row("wide-lasso-path", goal=2)
def wide_lasso_path(rows: int = 400, columns: int = 8000) -> Race:
    return _dense_path(rows, columns, 1.0, 1e-2)


@row("text-lasso-path", goal=2)
def text_lasso_path(rows: int = 10_000, columns: int = 30_000) -> Race:
    counts, y = documents(rows, columns)
    X = TfidfTransformer().fit_transform(counts)
    return _path(X.tocsc(), y - y.mean(), 1.0, 2e-2, f"{rows:,} x {columns:,}, sparse")


@row("text-l1-logistic", goal=2)
def text_l1_logistic(rows: int = 50_000, columns: int = 100_000) -> Race:
    counts, y = documents(rows, columns)
    X = TfidfTransformer().fit_transform(counts)
    peer = linear_model.LogisticRegression(l1_ratio=1, solver="liblinear", intercept_scaling=10)

    def objective(model: Any) -> float:
        loss = np.logaddexp(0, (1 - 2 * y) * model.decision_function(X)).sum()
        return (loss + np.abs(model.coef_).sum()) / rows

    return Race(
        f"{rows:,} x {columns:,}, sparse",
        lambda: steepest.LogisticRegression(l1_ratio=1).fit(X, y),
        {"liblinear": lambda: peer.fit(X, y)},
        objective,
        tolerance=1e-4,
    )
