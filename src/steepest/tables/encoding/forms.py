"""Other forms of an encoder's matrix, for models that need more features than it has, or fewer."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from steepest.core.engine.threads import run_tasks
from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.tables.encoding.encoder import Encoder, Matrix

_SAMPLE_ROWS = 20_000
_TILE_CELLS = 100_000
_MOST_RAMPS = 400
_MOST_PRODUCTS = 240
_MOST_CODES, _PARTS, _PRIOR_ROWS = 64, 10, 5.0  # For the mean target of a level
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

    def row_cells(self, encoder: Encoder) -> int:
        """About how many cells a row of its matrix fills."""
        if encoder.is_dense(_SAMPLE_ROWS):
            return encoder.width
        return 2 * (encoder.number_width + len(encoder.categories) + 30 * len(encoder.texts))

    def _check_places(self, name: str, ndim: int) -> None:
        places = getattr(self, name)
        if places.dtype.kind != "i" or places.ndim != ndim or places.min(initial=0) < 0:
            raise InputError(f"{type(self).__name__}.{name} has the wrong type or shape")


@dataclass(frozen=True, eq=False)
class DenseForm(Form):
    def matrix(self, source: EncodedRows) -> np.ndarray:
        return dense(source.plain())

    def row_cells(self, encoder: Encoder) -> int:
        return encoder.width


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

    @classmethod
    def learn(cls, source: EncodedRows, knots: int) -> "SplineForm":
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
        return cls(table[:, 0].astype(np.int64), table[:, 1:].T.copy())

    def matrix(self, source: EncodedRows) -> Matrix:
        low, high = self.ends

        def ramps(X: Matrix) -> np.ndarray:
            return ((_columns(X, self.places) - low) / (high - low)).clip(0, 1)

        return _extended(source.plain(), len(low), ramps)

    def row_cells(self, encoder: Encoder) -> int:
        return extended_cells(encoder.width, super().row_cells(encoder), len(self.places))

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
        used, places = np.unique(np.append(0, self.factors), return_inverse=True)

        def products(X: Matrix) -> np.ndarray:
            values = np.ones((len(used), X.shape[0]))
            # Halved, so that the penalty holds each degree more firmly than the one before
            values[1:] = _columns(X, used[1:] - 1).T / 2
            found = 2 * values[places[1:].reshape(self.factors.shape).T].prod(axis=0)
            return found.clip(-_WIDEST_PRODUCT, _WIDEST_PRODUCT).T

        return _extended(source.plain(), len(self.factors), products)

    def row_cells(self, encoder: Encoder) -> int:
        return extended_cells(encoder.width, super().row_cells(encoder), len(self.factors))

    def _check_state(self) -> None:
        self._check_places("factors", 2)


@dataclass(frozen=True, eq=False)
class CompactForm(Form):
    """One column for each number (NaN for a gap), each category (its code) and each chosen word.

    A category with very many levels may stand as each level's mean target instead.
    """

    words: np.ndarray  # Their places among the encoder's words
    means: dict[int, np.ndarray]  # By column, and then by code

    @classmethod
    def plain(cls) -> "CompactForm":
        return cls(np.empty(0, np.int64), {})

    @classmethod
    def learn(
        cls, source: EncodedRows, target: np.ndarray, weights: np.ndarray | None, most_words: int
    ) -> tuple["CompactForm", np.ndarray]:
        """Return the form, and the matrix to train on. In that, no row's mean includes the row."""
        encoder, form = source.encoder, cls.plain()
        if encoder.texts:
            words = source.plain()[:, -encoder.word_width :]
            form = cls(np.sort(most_related(words, target, most_words)), {})
        X = form.matrix(source)
        if target.dtype.kind != "f" and target.max() > 1:  # Three classes have no mean
            return form, X
        weights = np.ones(len(X)) if weights is None else weights
        errors = weights * (target - np.average(target, weights=weights))
        # Not a seed that a table may itself have been drawn from
        part = np.random.default_rng([0, len(X)]).integers(_PARTS, size=len(X))
        for place, category in enumerate(encoder.categories.values(), len(encoder.numbers)):
            if category.width > _MOST_CODES:
                codes = X[:, place].astype(np.intp)
                totals, sizes = (
                    np.bincount(codes * _PARTS + part, values, category.width * _PARTS).reshape(
                        -1, _PARTS
                    )
                    for values in (errors, weights)
                )
                form.means[place] = totals.sum(axis=1) / (sizes.sum(axis=1) + _PRIOR_ROWS)
                others = 1 - np.eye(_PARTS)
                X[:, place] = (totals @ others / (sizes @ others + _PRIOR_ROWS))[codes, part]
        return form, X

    def categories(self, encoder: Encoder) -> list[int]:
        """The columns that hold codes."""
        places = range(len(encoder.numbers), len(encoder.numbers) + len(encoder.categories))
        return [place for place in places if place not in self.means]

    def matrix(self, source: EncodedRows) -> np.ndarray:
        encoder, features, rows = source.encoder, source.features, source.rows
        n_numbers, width = len(encoder.numbers), len(encoder.numbers) + len(encoder.categories)
        X = np.empty((len(rows), width + len(self.words)))
        for place, (key, number) in enumerate(encoder.numbers.items()):
            X[:, place] = number.scaled(features[key][rows])
        for place, (key, category) in enumerate(encoder.categories.items(), n_numbers):
            values = category.feature_of_level(features[key])
            if place in self.means:
                values = self.means[place].reshape(category.width)[values]
            X[:, place] = values[features[key].codes[rows]]
        if len(self.words):
            X[:, width:] = _columns(source.plain(), encoder.width - encoder.word_width + self.words)
        return X

    def row_cells(self, encoder: Encoder) -> int:
        return super().row_cells(encoder) + 2 * len(self.words)

    def _check_state(self) -> None:
        self._check_places("words", 1)


def added_features(numbers: int, width: int, knots: int, degree: int) -> int:
    """At most how many splines or products these settings add to a matrix."""
    if degree > 1:
        return min(_MOST_PRODUCTS, math.comb(width + degree, degree))
    return min(max(_MOST_RAMPS, 2 * numbers), numbers * (knots + 1)) if knots else 0


def extended_cells(width: int, filled: float, added: int) -> int:
    """The room for a row with added features. Joining them to a sparse row copies them twice."""
    return width + added if width <= 3 * (added + filled) else int(2 * filled + 5 * added)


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


def _extended(X: Matrix, count: int, added: Callable[[Matrix], np.ndarray]) -> Matrix:
    """`X` and so many more columns, which are worked out from it a tile of rows at a time."""
    n_rows, width = X.shape
    is_dense = width <= 3 * (count + X.size / max(1, n_rows))
    kept = width if is_dense else 0
    out, height = np.empty((n_rows, kept + count)), max(256, _TILE_CELLS // (kept + count + 1))

    def fill(number: int) -> None:
        span = slice(number * height, (number + 1) * height)
        tile = X[span]
        if is_dense:
            out[span, :kept] = tile = dense(tile)
        out[span, kept:] = added(tile)

    run_tasks(fill, math.ceil(n_rows / height))
    return out if is_dense else sparse.hstack((X, sparse.csr_array(out)), format="csr")
