"""What `reduce` saves: it gives new rows their scores."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.jobs.predictions import Predictions, beside
from steepest.jobs.unsupervised.layout import Layout
from steepest.jobs.unsupervised.reduce.findings import loadings_of
from steepest.models.decomposition.factors import FactorAnalysis
from steepest.models.decomposition.pca import PCA
from steepest.report.unsupervised.reduce import describe
from steepest.tables.table import Column, Table, blank_row


@dataclass(frozen=True, eq=False)
class Features(Stored):
    """The matrix that is reduced: what `layout` gives, in the form that the method needs."""

    layout: Layout
    method: str
    scale: bool

    @property
    def names(self) -> list[str]:
        layout = self.layout
        if self.method == "factor":
            chosen = (
                f"{name}={own.levels[self._sides(name)[0]]}"
                for name, own in layout.categories.items()
            )
            return [*layout.numbers, *chosen]
        words = (f"{name}: {word}" for name, text in layout.texts.items() for word in text.words)
        return [*layout.feature_names, *words]

    def matrix(self, frame: pl.DataFrame) -> Any:
        if self.method == "factor":
            # An indicator for both levels would be a column and its copy, which leave no noise
            answers = (self._answers(*item) for item in self.layout.codes(frame).items())
            return np.column_stack([np.nan_to_num(self.layout.standardised(frame)), *answers])
        X = self.layout.matrix(frame)
        if not self.scale:
            X[:, : len(self.layout.numbers)] *= [
                own.deviation for own in self.layout.numbers.values()
            ]
        if self.layout.texts:
            return sparse.hstack([sparse.csr_array(X), self.layout.words(frame)], format="csr")
        return X

    def _sides(self, name: str) -> np.ndarray:
        """The places of a category's two levels, the later in the alphabet ("yes") first."""
        levels = self.layout.categories[name].levels
        return np.argsort(levels)[::-1][:2]

    def _answers(self, name: str, codes: np.ndarray) -> np.ndarray:
        """1 apart for the two levels, with mean 0. A gap or a new level is at the mean."""
        sides, shares = self._sides(name), self.layout.shares[name]
        values = np.zeros(len(shares))
        values[sides] = np.array([1.0, 0.0]) - shares[sides[0]] / shares[sides].sum()
        return values[codes]


@dataclass(frozen=True, eq=False, repr=False)
class Reduction(Stored):
    """What `reduce` returns. `estimator` is the fitted `PCA` or `FactorAnalysis`."""

    features: Features
    estimator: PCA | FactorAnalysis
    deviations: np.ndarray  # Of each feature
    report: dict[str, Any]

    @property
    def input_columns(self) -> tuple[Column, ...]:
        return self.features.layout.columns

    @property
    def loadings(self) -> pl.DataFrame:
        """A row for each feature: its correlation with each component, and its share kept."""
        loadings = loadings_of(self.estimator, self.deviations)
        columns = dict(zip(self._names(), loadings, strict=True))
        kept = (loadings**2).sum(axis=0).clip(0, 1)
        return pl.DataFrame({"column": self.features.names, **columns, "share_kept": kept})

    def transform(self, source: Any, **options: Any) -> np.ndarray:
        """The scores of a file's or a frame's rows."""
        table = self.features.layout.read(source, options)
        return self.estimator.transform(self.features.matrix(table.frame))

    def predict(self, source: Any, **options: Any) -> pl.DataFrame:
        """The rows as they were, and their scores."""
        return self.predict_with_notes(source, **options).table

    def predict_with_notes(self, source: Any, **options: Any) -> Predictions:
        table = self.features.layout.read(source, options)
        return self.scored(table, self.features.matrix(table.frame), table.notes)

    def scored(self, table: Table, X: Any, notes: Iterable[str] = ()) -> Predictions:
        names = self._names()
        scores = self.estimator.transform(X) if X.shape[0] else np.empty((0, len(names)))
        return beside(table, dict(zip(names, scores.T, strict=True)), notes)

    def _names(self) -> list[str]:
        stem = "factor" if self.features.method == "factor" else "component"
        return [f"{stem}_{place + 1}" for place in range(len(self.estimator.components_))]

    def __repr__(self) -> str:
        return describe(self.report)

    def _check_state(self) -> None:
        if not isinstance(self.estimator, PCA | FactorAnalysis):
            raise InputError("the model holds no decomposition")
        self._expect("deviations", (len(self.features.names),))
        self.estimator.transform(self.features.matrix(blank_row(self.input_columns)))
        describe(self.report)
