"""Discriminant analysis and naive Bayes."""

import functools
from typing import Any

import numpy as np
from sklearn import discriminant_analysis, naive_bayes
from sklearn.base import clone
from sklearn.metrics import log_loss

import steepest
from benchmarks.data import documents, table
from benchmarks.race import Race, row

_ROWS_SCORED = 20_000

LDA = discriminant_analysis.LinearDiscriminantAnalysis
QDA = discriminant_analysis.QuadraticDiscriminantAnalysis

# Our class, its goal, and its peers
MODELS: dict[str, tuple[str, float, list[Any]]] = {
    "lda": ("LinearDiscriminantAnalysis", 8, [LDA("lsqr"), LDA("eigen")]),
    "qda": ("QuadraticDiscriminantAnalysis", 8, [QDA(solver="eigen"), QDA()]),
    "gaussian-nb": ("GaussianNB", 8, [naive_bayes.GaussianNB()]),
    "multinomial-nb": ("MultinomialNB", 2, [naive_bayes.MultinomialNB()]),
    "bernoulli-nb": ("BernoulliNB", 2, [naive_bayes.BernoulliNB()]),
}


def _race(
    model: str, rows: int, columns: int, classes: int, order: str = "C", predicts: bool = False
) -> Race:
    name, _, peers = MODELS[model]
    if order == "sparse":
        X, y = documents(rows, columns)
        y = y + 2 * (np.arange(rows) % (classes // 2))
    else:
        X, signal = table(rows, columns, classes)
        y = (signal + np.random.default_rng(1).gumbel(size=signal.shape)).argmax(axis=1)
        X = np.asarray(X, order="C" if order == "C" else "F")

    def runner(estimator: Any) -> Any:
        if predicts:
            return functools.partial(clone(estimator).fit(X, y).predict, X)
        return functools.partial(clone(estimator).fit, X, y)

    def loss(answer: Any) -> float:
        if predicts:
            return np.mean(answer != y)
        probabilities = answer.predict_proba(X[:_ROWS_SCORED])
        return log_loss(y[:_ROWS_SCORED], probabilities, labels=answer.classes_)

    layout = {"C": "row-major", "F": "column-major"}.get(order, order)
    return Race(
        f"{rows:,} x {columns:,}, {classes} classes, {layout}",
        runner(getattr(steepest, name)()),
        {f"scikit-learn {getattr(peer, 'solver', '')}".strip(): runner(peer) for peer in peers},
        loss,
        tolerance=1e-3,  # The peer's GaussianNB smooths by the widest column
        bytes_read=0 if order == "sparse" else X.nbytes,
    )


for model, (_, goal, _) in MODELS.items():
    text = model in ("multinomial-nb", "bernoulli-nb")
    shape = {"rows": 1_000_000, "columns": 50, "classes": 2}
    variants: dict[str, dict[str, Any]] = {
        "": {},
        "-many": {"classes": 20},
        "-predict": {"predicts": True, "classes": 4, "rows": 200_000},
    }
    if text:
        shape |= {"rows": 100_000, "columns": 50_000, "order": "sparse"}
    else:
        variants["-columns"] = {"order": "F", "classes": 7}
    for suffix, changes in variants.items():
        row(model + suffix, goal)(functools.partial(_race, model, **shape | changes))
