"""Other forms of an encoder's matrix, for models that need more features than it has, or fewer."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.tables.encoding.encoder import Encoder, Matrix

_SAMPLE_ROWS = 20_000
_MOST_RAMPS = 400
_MOST_PRODUCTS = 240
_WIDEST_PRODUCT = 30.0  # Far beyond the training rows a polynomial means nothing


@dataclass(frozen=True)
class EncodedRows:
    """Some rows of a table, and a call that gives the encoder's own matrix for them."""

    encoder: Encoder
    features: dict[Any, Any]
    rows: np.ndarray
    plain: Callable[[], Matrix]


@dataclass(frozen=True, eq=False)
class Form(Stored):
    """The encoder's matrix as it is."""

    def matrix(self, source: EncodedRows) -> Matrix:
        return source.plain()

    def _check_places(self, name: str, ndim: int) -> None:
        places = getattr(self, name)
        if places.dtype.kind != "i" or places.ndim != ndim or places.min(initial=0) < 0:
            raise InputError(f"{type(self).__name__}.{name} has the wrong type or shape")


@dataclass(frozen=True, eq=False)
class DenseForm(Form):
    def matrix(self, source: EncodedRows) -> np.ndarray:
        return dense(source.plain())


@dataclass(frozen=True, eq=False)
class CountForm(Form):
    """Nothing negative: a number becomes how far it is above its mean, and how far below."""

    def matrix(self, source: EncodedRows) -> Matrix:
        X = sparse.csr_array(source.plain())
        below = -X[:, : source.encoder.number_width]
        return sparse.hstack((X.maximum(0), below.maximum(0)), format="csr")


@dataclass(frozen=True, eq=False)
class SplineForm(Form):
    """Adds a ramp between each two knots of a number, so that its line may bend at every knot.

    A penalty on the ramps draws the curve towards the straight line.
    """

    places: np.ndarray  # Each ramp's column
    ends: np.ndarray  # Where each starts, and where each stops
    height: float

    @classmethod
    def learn(cls, source: EncodedRows, knots: int, height: float) -> "SplineForm":
        bodies = source.encoder.bodies
        X = dense(_sample(source.plain())[:, bodies])
        knots = max(1, min(knots, _MOST_RAMPS // max(1, len(bodies)) - 1))
        ramps = []
        for place, values in zip(bodies, X.T, strict=True):
            # Quantiles of the values off the median, or a mostly-zero column would get no knot
            median = np.quantile(values, 0.5, method="lower")
            varied = np.append(values[values != median], median)
            levels = np.unique(varied)
            if len(levels) > knots + 2:
                shares = np.linspace(0, 1, knots + 2)
                levels = np.unique(np.quantile(varied, shares, method="nearest"))
            if len(levels) > 2:
                ramps += [(place, low, high) for low, high in itertools.pairwise(levels)]
        table = np.array(ramps).reshape(-1, 3)
        return cls(table[:, 0].astype(np.int64), table[:, 1:].T.copy(), height)

    def matrix(self, source: EncodedRows) -> Matrix:
        X, (low, high) = source.plain(), self.ends
        ramps = _columns(X, self.places)
        ramps -= low
        ramps *= self.height / (high - low)
        return _beside(X, ramps.clip(0, self.height, out=ramps))

    def _check_state(self) -> None:
        self._check_places("places", 1)
        self._expect("ends", (2, len(self.places)))


@dataclass(frozen=True, eq=False)
class PolynomialForm(Form):
    """Adds products of features. Where there would be too many, of those most like the target."""

    factors: np.ndarray  # A row for each product: its columns, counted from 1, and then zeros

    @classmethod
    def learn(cls, source: EncodedRows, target: np.ndarray, degree: int) -> "PolynomialForm":
        encoder = source.encoder
        places = np.r_[encoder.bodies, encoder.number_width : encoder.width - encoder.word_width]
        places = places.astype(np.int64)
        most = 1
        while math.comb(most + 1 + degree, degree) - most - 2 <= _MOST_PRODUCTS:
            most += 1
        X = source.plain()
        if len(places) > most:
            places = np.sort(places[most_related(X[:, places], target, most)])
        is_level = places >= encoder.number_width
        factors = [
            [*(places[list(chosen)] + 1), *[0] * (degree - order)]
            for order in range(2, degree + 1)
            for chosen in itertools.combinations_with_replacement(range(len(places)), order)
            if not any(a == b and is_level[a] for a, b in itertools.pairwise(chosen))
        ]
        return cls(np.array(factors, np.int64).reshape(-1, degree))

    def matrix(self, source: EncodedRows) -> Matrix:
        X = source.plain()
        used, factors = np.unique(np.append(0, self.factors), return_inverse=True)
        values = np.ones((len(used), X.shape[0]))
        # Halved, so that the penalty holds each degree more firmly than the one before
        values[1:] = _columns(X, used[1:] - 1).T / 2
        products = np.full((len(self.factors), X.shape[0]), 2.0)
        for factor in factors[1:].reshape(self.factors.shape).T:
            products *= values[factor]
        return _beside(X, products.clip(-_WIDEST_PRODUCT, _WIDEST_PRODUCT, out=products).T)

    def _check_state(self) -> None:
        self._check_places("factors", 2)


@dataclass(frozen=True, eq=False)
class CompactForm(Form):
    """One column for each number (NaN for a gap), each category (its code) and each chosen word."""

    words: np.ndarray  # Their places among the encoder's words

    @classmethod
    def learn(cls, source: EncodedRows, target: np.ndarray, most_words: int) -> "CompactForm":
        if not source.encoder.texts or not most_words:
            return cls(np.empty(0, np.int64))
        words = source.plain()[:, -source.encoder.word_width :]
        return cls(np.sort(most_related(words, target, most_words)))

    @staticmethod
    def categories(encoder: Encoder) -> list[int]:
        return [len(encoder.numbers) + place for place in range(len(encoder.categories))]

    def matrix(self, source: EncodedRows) -> np.ndarray:
        encoder, features, rows = source.encoder, source.features, source.rows
        n_numbers, width = len(encoder.numbers), len(encoder.numbers) + len(encoder.categories)
        X = np.empty((len(rows), width + len(self.words)))
        for place, (key, number) in enumerate(encoder.numbers.items()):
            X[:, place] = number.scaled(features[key][rows])
        for place, (key, category) in enumerate(encoder.categories.items(), n_numbers):
            X[:, place] = category.feature_of_level(features[key])[features[key].codes[rows]]
        if len(self.words):
            X[:, width:] = _columns(source.plain(), encoder.width - encoder.word_width + self.words)
        return X

    def _check_state(self) -> None:
        self._check_places("words", 1)


def dense(X: Matrix) -> np.ndarray:
    return X if isinstance(X, np.ndarray) else X.toarray()


def most_related(X: Matrix, target: np.ndarray, count: int) -> np.ndarray:
    """The columns that best explain the target, each alone. Whole numbers are taken as classes."""
    X, target = _sample(X), _sample(target)
    n, mean = len(target), X.mean(axis=0)
    variance = (X * X).mean(axis=0) - mean**2
    if target.dtype.kind == "f":
        explained = (X.T @ (target - target.mean())) ** 2
    else:
        sizes = np.bincount(target)
        members = sparse.csr_array((sizes[target] ** -0.5, (target, np.arange(n))))
        totals = members @ X
        explained = (totals * totals).sum(axis=0) - n * mean**2
    return np.argsort(-explained / (variance + 1e-12), kind="stable")[:count]


def _sample(values: Any) -> Any:
    step = values.shape[0] // _SAMPLE_ROWS
    return values[::step] if step > 1 else values


def _columns(X: Matrix, places: np.ndarray) -> np.ndarray:
    """A dense copy of these columns, which may repeat."""
    if isinstance(X, np.ndarray):
        return X.take(places, axis=1)
    distinct, again = np.unique(places, return_inverse=True)
    return X[:, distinct].toarray().take(again, axis=1)


def _beside(X: Matrix, added: np.ndarray) -> Matrix:
    if isinstance(X, np.ndarray) or X.shape[1] <= 3 * (added.shape[1] + X.nnz / max(1, len(added))):
        return np.hstack((dense(X), added))
    return sparse.hstack((X, sparse.csr_array(added)), format="csr")
