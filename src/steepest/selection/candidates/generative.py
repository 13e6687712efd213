"""Discriminant analysis and naive Bayes, which model each class and so only classify."""

from abc import abstractmethod
from typing import Any, ClassVar

from steepest.core import parameters as rule
from steepest.models.generative.count_bayes import MultinomialNB
from steepest.models.generative.discriminant import (
    LinearDiscriminantAnalysis,
    QuadraticDiscriminantAnalysis,
)
from steepest.models.generative.mixed_bayes import NaiveBayes
from steepest.selection.candidates.base import (
    SHARPNESS,
    FittedOnce,
    Setting,
    Settings,
    Shape,
    between,
)
from steepest.tables.encoding.encoder import Matrix
from steepest.tables.encoding.forms import CompactForm, CountForm, DenseForm, Form

_WIDEST_COVARIANCE = 3000


class _Generative(FittedOnce):
    in_passes = True

    @abstractmethod
    def estimator(self) -> Any: ...

    def fit(self, X: Matrix) -> Any:
        return self.split.fit(self.estimator(), X, self.y, self.form(), self.scale)

    @classmethod
    def why_not(cls, shape: Shape) -> str | None:
        if shape.task == "classification":
            return None
        return "it tells classes apart, and this target is a number"


class Discriminant(_Generative):
    name = "discriminant"
    known: ClassVar = {
        "quadratic": Setting(False, rule.FLAG),
        "shrinkage": Setting(0.01, between(1e-6, 1)),
        "sharpness": SHARPNESS,
    }

    @classmethod
    def why_not(cls, shape: Shape) -> str | None:
        if shape.task == "classification" and shape.width > _WIDEST_COVARIANCE:
            return (
                f"the words and categories make {shape.width:,} features, and it can estimate "
                f"the covariance of at most {_WIDEST_COVARIANCE:,}"
            )
        return super().why_not(shape)

    @classmethod
    def why_skipped(cls, shape: Shape) -> str | None:
        if shape.words:
            return "counts of words are far from Gaussian"
        return f"{shape.width:,} features make it slow" if shape.width > 500 else None

    @classmethod
    def entries(cls, shape: Shape, *, alone: bool) -> list[Settings]:
        is_wide = shape.rows < 20 * shape.width
        amounts = (0.3, 0.05, 0.001) if alone else (0.2 if is_wide else 0.01,)
        entries: list[Settings] = [{"shrinkage": amount} for amount in amounts]
        if shape.classes * shape.width**2 <= (2e7 if alone else 0 if shape.categories else 2e5):
            entries += [entry | {"quadratic": True} for entry in entries]
        return entries

    @classmethod
    def row_bytes(cls, shape: Shape, settings: Settings) -> float:
        return 8 * shape.width if shape.row_bytes != 8 * shape.width else 0

    @classmethod
    def remedies(cls, settings: Settings, shape: Shape) -> dict[str, Settings]:
        shrinkage, quadratic = settings["shrinkage"], settings["quadratic"]
        return {
            "more regularisation": {"shrinkage": min(5 * shrinkage, (1 + shrinkage) / 2)},
            "less regularisation": {"shrinkage": shrinkage / 5},
            "smaller model" if quadratic else "larger model": {"quadratic": not quadratic},
        }

    def form(self) -> Form:
        return DenseForm()

    def estimator(self) -> Any:
        quadratic = self.settings["quadratic"]
        model = QuadraticDiscriminantAnalysis if quadratic else LinearDiscriminantAnalysis
        return model(solver="eigen", shrinkage=self.settings["shrinkage"])


class Bayes(_Generative):
    name = "bayes"
    known: ClassVar = {"smoothing": Setting(1.0, between(1e-6, 1e6)), "sharpness": SHARPNESS}

    @classmethod
    def entries(cls, shape: Shape, *, alone: bool) -> list[Settings]:
        amounts = (1.0, 0.3, 0.1, 0.03) if alone else (0.1 if shape.words else 1.0,)
        return [{"smoothing": amount} for amount in amounts]

    @classmethod
    def row_bytes(cls, shape: Shape, settings: Settings) -> float:
        return 3 * shape.row_bytes if shape.words else 8 * (shape.numbers + shape.categories)

    @classmethod
    def remedies(cls, settings: Settings, shape: Shape) -> dict[str, Settings]:
        return {
            "more regularisation": {"smoothing": settings["smoothing"] * 5},
            "less regularisation": {"smoothing": settings["smoothing"] / 5},
        }

    def form(self) -> Form:
        return CountForm() if self.split.train.encoder.texts else CompactForm.plain()

    def estimator(self) -> Any:
        encoder, alpha = self.split.train.encoder, self.settings["smoothing"]
        if encoder.texts:
            return MultinomialNB(alpha=alpha)
        return NaiveBayes(alpha=alpha, categorical=CompactForm.plain().categories(encoder))
