"""A support vector machine with a Gaussian kernel."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from steepest.core import parameters as rule
from steepest.models.svm.classifier import SVC
from steepest.models.svm.regressor import SVR
from steepest.selection.candidates.base import (
    LOG_TARGET,
    SHARPNESS,
    FittedOnce,
    Setting,
    Settings,
    Shape,
    between,
)
from steepest.selection.problem import take
from steepest.tables.encoding.encoder import Matrix
from steepest.tables.encoding.forms import DenseForm, Form

_MOST_CLASSES = 100
_WIDEST_DENSE = 600


class SupportVectors(FittedOnce):
    name = "svm"
    known: ClassVar = {
        "C": Setting(1.0, between(1e-6, 1e4)),
        "gamma": Setting(1.0, between(1e-6, 1e4)),  # Times one over the features' total variance
        "most_rows": Setting(20_000, rule.whole_number(100, 200_000)),
        "log_target": LOG_TARGET,
        "sharpness": SHARPNESS,
    }

    @classmethod
    def why_not(cls, shape: Shape) -> str | None:
        if shape.classes > _MOST_CLASSES:
            return (
                f"it fits a machine for each pair of classes, and there are {shape.classes:,} "
                f"classes; the limit is {_MOST_CLASSES}"
            )
        return None

    @classmethod
    def why_skipped(cls, shape: Shape) -> str | None:
        if shape.is_text:
            return "on text it is slow, and no better than a linear model"
        if shape.classes > 30:
            return f"{shape.classes} classes make it slow"
        if shape.rows**2 * (min(shape.width, 1000) + 40) > 1.5e10 * shape.effort:
            return "its time grows with the square of the rows"
        return None

    @classmethod
    def entries(cls, shape: Shape, *, alone: bool) -> list[Settings]:
        pairs = [(3.0, 0.25), (3.0, 1.0)]
        if alone and shape.rows <= 5000:
            pairs += [(0.3, 0.25), (0.3, 1.0), (30.0, 0.25), (30.0, 1.0), (10.0, 4.0)]
        if shape.width <= 30:
            pairs.append((1.0, 6.0))
        log = {"log_target": True} if shape.is_skewed else {}
        most = {"most_rows": 1000 * round(20 * min(2, shape.effort**0.5))}
        return [{"C": C, "gamma": gamma} | log | most for C, gamma in pairs]

    @classmethod
    def row_bytes(cls, shape: Shape, settings: Settings) -> float:
        return 3 * (shape.row_bytes if shape.width > _WIDEST_DENSE else 8 * shape.width)

    @classmethod
    def remedies(cls, settings: Settings, shape: Shape) -> dict[str, Settings]:
        return {
            "more regularisation": {"C": settings["C"] / 4},
            "less regularisation": {"C": settings["C"] * 4},
            "larger model": {"gamma": settings["gamma"] * 3},
            "smaller model": {"gamma": settings["gamma"] / 3},
        }

    def form(self) -> Form:
        encoder = self.split.train.encoder
        return Form() if encoder.width > _WIDEST_DENSE else DenseForm()

    def fit(self, X: Matrix) -> Any:
        split, settings = self.split, self.settings
        if split.task == "count":
            self.y, scale = split.standard_target(log=False)
            # A straight sum of kernels can fall to zero, which any count would prove impossible
            self.scale = replace(scale, low=0.05 * scale.centre)
        y, weights = self.y, split.weights
        if len(y) > settings["most_rows"]:
            kept = np.random.default_rng(self.seed).permutation(len(y))[: settings["most_rows"]]
            if len(split.classes):
                kept = np.append(kept, np.unique(y, return_index=True)[1])
            kept = np.unique(kept)
            X, y, weights = X[kept], y[kept], take(weights, kept)
        variance = float(((X * X).mean(axis=0) - X.mean(axis=0) ** 2).sum())
        shared = {"C": settings["C"], "gamma": settings["gamma"] / (variance or 1), "tol": 0.02}
        shared["cache_size"] = min(200, split.room / 10**7)  # In megabytes
        if split.task == "classification":
            return SVC(decision_function_shape="ovo", **shared).fit(X, y, weights)
        return SVR(epsilon=0.1, **shared).fit(X, y, weights)
