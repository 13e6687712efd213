"""Least squares, logistic, softmax and Poisson regression."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import logsumexp
from sklearn import linear_model
from sklearn.feature_extraction.text import TfidfTransformer

import steepest
from benchmarks.data import documents, table
from benchmarks.race import Race, imported, row


def _fit(path: str, X: Any, y: Any, **settings: Any) -> Callable[[], Any]:
    return lambda: imported(path)(**settings).fit(X, y)


def linear_scores(model: Any, X: Any) -> Any:
    return np.squeeze(X @ model.coef_.T + model.intercept_)


@row("least-squares", goal=2)
def least_squares(rows: int = 1_000_000, columns: int = 50) -> Race:
    X, signal = table(rows, columns)
    y = signal + np.random.default_rng(1).standard_normal(rows)
    return Race(
        f"{rows:,} x {columns}",
        _fit("steepest.LinearRegression", X, y),
        {
            "scikit-learn": _fit("sklearn.linear_model.LinearRegression", X, y),
            "scikit-learn Ridge(0)": _fit("sklearn.linear_model.Ridge", X, y, alpha=0),
            "intelex": _fit("sklearnex.linear_model.LinearRegression", X, y),
        },
        lambda model: np.mean((linear_scores(model, X) - y) ** 2),
        bytes_read=X.nbytes,
        operations=rows * columns**2,
    )


def penalised_log_loss(X: Any, y: Any) -> Callable[[Any], float]:
    def objective(model: Any) -> float:
        eta = linear_scores(model, X)
        eta = np.column_stack((np.zeros(len(y)), eta)) if eta.ndim == 1 else eta
        loss = (logsumexp(eta, axis=1) - eta[np.arange(len(y)), y]).sum()
        return (loss + (model.coef_**2).sum() / 2) / len(y)

    return objective


def _classification(rows: int, columns: int, classes: int, raw: bool) -> Race:
    X, signal = table(rows, columns, classes, raw)
    y = (signal + np.random.default_rng(1).gumbel(size=signal.shape)).argmax(axis=1)
    peer = functools.partial(_fit, "sklearn.linear_model.LogisticRegression", X, y)
    intelex = functools.partial(_fit, "sklearnex.linear_model.LogisticRegression", X, y)
    peers = {
        "scikit-learn newton-cholesky": peer(solver="newton-cholesky"),
        "scikit-learn lbfgs": peer(),
        "intelex lbfgs": intelex(),
    }
    if classes == 2:
        glum = "glum.GeneralizedLinearRegressor"
        peers["glum"] = _fit(glum, X, y, family="binomial", alpha=1 / rows)
    return Race(
        f"{rows:,} x {columns}, {classes} classes, {'raw' if raw else 'standardised'} columns",
        _fit("steepest.LogisticRegression", X, y),
        peers,
        penalised_log_loss(X, y),
        bytes_read=X.nbytes,
    )


@row("logistic", goal=10)
def logistic(rows: int = 1_000_000, columns: int = 50) -> Race:
    return _classification(rows, columns, 2, raw=True)


@row("logistic-standardised", goal=10)
def logistic_standardised(rows: int = 1_000_000, columns: int = 50) -> Race:
    return _classification(rows, columns, 2, raw=False)


@row("softmax", goal=4)
def softmax(rows: int = 200_000, columns: int = 50) -> Race:
    return _classification(rows, columns, 7, raw=True)


@row("softmax-standardised", goal=4)
def softmax_standardised(rows: int = 200_000, columns: int = 50) -> Race:
    return _classification(rows, columns, 7, raw=False)


@row("poisson", goal=8)
def poisson(rows: int = 1_000_000, columns: int = 50) -> Race:
    X, signal = table(rows, columns)
    y = np.random.default_rng(1).poisson(np.exp(0.5 + 0.5 * signal)).astype(float)
    peer = functools.partial(_fit, "sklearn.linear_model.PoissonRegressor", X, y, alpha=0)
    return Race(
        f"{rows:,} x {columns}",
        _fit("steepest.GLM", X, y, family="poisson"),
        {
            "scikit-learn newton-cholesky": peer(solver="newton-cholesky"),
            "glum": _fit("glum.GeneralizedLinearRegressor", X, y, family="poisson", alpha=0),
        },
        lambda model: np.mean(np.exp(eta := linear_scores(model, X)) - y * eta),
        bytes_read=X.nbytes,
    )


@row("text-logistic", goal=2)
def text_logistic(rows: int = 50_000, columns: int = 100_000) -> Race:
    counts, y = documents(rows, columns)
    X = TfidfTransformer().fit_transform(counts)
    peer = functools.partial(_fit, "sklearn.linear_model.LogisticRegression", X, y)
    return Race(
        f"{rows:,} x {columns:,}, {X.nnz:,} stored",
        _fit("steepest.LogisticRegression", X, y),
        {
            "liblinear": peer(solver="liblinear", intercept_scaling=10),
            "scikit-learn lbfgs": peer(),
            "scikit-learn lbfgs, tol 1e-6": peer(tol=1e-6),
            "scikit-learn newton-cg, tol 1e-6": peer(solver="newton-cg", tol=1e-6),
        },
        penalised_log_loss(X, y),
        tolerance=1e-5,
        bytes_read=12 * X.nnz,
    )


@row("small-least-squares", goal=2)
def small_least_squares(rows: int = 200, columns: int = 8) -> Race:
    return least_squares(rows, columns)


@row("small-logistic", goal=2)
def small_logistic(rows: int = 200, columns: int = 8) -> Race:
    return _classification(rows, columns, 2, raw=False)


@row("one-row", goal=3)
def one_row(rows: int = 200, columns: int = 8) -> Race:
    X, signal = table(rows, columns, raw=False)
    y = signal + np.random.default_rng(1).logistic(size=rows) > 0
    ours = steepest.LogisticRegression().fit(X, y)
    peer = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X, y)
    return Race(
        f"predict_proba for 1 x {columns}",
        lambda: ours.predict_proba(X[:1]),
        {"scikit-learn": lambda: peer.predict_proba(X[:1])},
        lambda probabilities: probabilities[0, 0],
    )
