"""A pandas or Polars frame as a matrix: numbers as they are, categories as indicator columns."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse
from narwhals.dependencies import is_pandas_dataframe, is_polars_dataframe
from narwhals.exceptions import NarwhalsError

from steepest.core.arrays import Array
from steepest.core.stored import Stored
from steepest.errors import InputError, suggest

_MOST_DENSE_INDICATORS = 256
_CATEGORY_TYPES, _TEXT_TYPES = (nw.Categorical, nw.Enum), (nw.String, nw.Object)


def as_frame(X: Any) -> Any:
    """X as a Narwhals frame, or None if it is not a frame."""
    if type(X) is np.ndarray or not hasattr(X, "columns"):
        return None
    try:
        frame = nw.from_native(X, eager_only=True, pass_through=True)
    except NarwhalsError as error:
        raise InputError(f"X cannot be used: {error}") from None
    return frame if isinstance(frame, nw.DataFrame) else None


def plain_names(X: Any) -> list[str] | None:
    """The names of a pandas or Polars frame, if its `to_numpy` is all that it needs.

    Wrapping such a frame and reading its schema would take far longer than a small prediction.
    """
    if is_polars_dataframe(X):
        is_plain = all(dtype.is_float() or dtype.is_integer() for dtype in _distinct(X.dtypes))
        return X.columns if is_plain else None
    if not (is_pandas_dataframe(X) and X.columns.is_unique):
        return None
    dtypes, names = _distinct(X.dtypes.to_numpy()), X.columns.tolist()
    is_plain = all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in dtypes)
    return names if is_plain and set(map(type, names)) == {str} else None


def _distinct(dtypes: Any) -> Any:
    return dict(zip(map(type, dtypes), dtypes, strict=True)).values()


def column_names(frame: Any) -> list[str] | None:
    """The frame's column names, if they are text. pandas numbers unnamed columns."""
    names = frame.columns
    return names if all(isinstance(name, str) for name in names) else None


def in_order_of(frame: Any, names: list[str]) -> Any:
    """The frame with the columns that a model was fitted on, in that order."""
    given = column_names(frame)
    if given is None or given == names:
        return frame
    present = set(given)
    for name in names:
        if name not in present:
            hint = suggest(name, present.difference(names))
            raise InputError(f"X has no column {name!r}, which the model was fitted on.{hint}")
    return frame.select(names)


def may_have_categories(frame: Any) -> bool:
    return any(dtype in _CATEGORY_TYPES + _TEXT_TYPES for dtype in frame.schema.dtypes())


def category_positions(frame: Any) -> list[int]:
    return [
        position
        for position, dtype in enumerate(frame.schema.dtypes())
        if dtype in _CATEGORY_TYPES
        or (dtype in _TEXT_TYPES and not holds_numbers(frame[:, position]))
    ]


class Levels(NamedTuple):
    """The levels that a column holds, and any order that its type declares for them."""

    present: set[str | None]
    declared: list[str | None]

    @classmethod
    def of(cls, series: Any) -> "Levels":
        is_ordered = series.dtype == nw.Enum or _is_pandas_category(series)
        declared = _as_text(series.cat.get_categories()) if is_ordered else []
        return cls(set(_as_text(series.unique())), declared)

    def merge(self, other: "Levels") -> "Levels":
        agreed = self.declared if self.declared == other.declared else []
        return Levels(self.present | other.present, agreed)

    def ordered(self) -> list[str | None]:
        first = [level for level in self.declared if level in self.present]
        rest = self.present.difference(first)
        return first + sorted(rest, key=lambda level: (level is None, level))


@dataclass
class Categories(Stored):
    """The levels of a frame's category columns, by position. A gap is the level None.

    With `reference`, each column's first level has no indicator. A level never seen gets the
    average effect of those seen.
    """

    levels: dict[int, list[str | None]]
    reference: bool

    @classmethod
    def of(cls, frame: Any, *, reference: bool) -> "Categories | None":
        levels = {at: Levels.of(frame[:, at]).ordered() for at in category_positions(frame)}
        return cls(levels, reference) if levels else None

    def expand(self, frame: Any, *, accept_sparse: bool) -> Any:
        parts: list[Any] = [
            self._indicators(frame[:, position], self.levels[position])
            if position in self.levels
            else column_as_numbers(frame[:, position])[:, None]
            for position in range(frame.shape[1])
        ]
        if accept_sparse and sum(map(len, self.levels.values())) > _MOST_DENSE_INDICATORS:
            return scipy.sparse.hstack([scipy.sparse.csr_array(part) for part in parts], "csr")
        return np.hstack(
            [part.toarray() if scipy.sparse.issparse(part) else part for part in parts]
        )

    def expand_names(self, names: list[str]) -> list[str]:
        return [
            expanded
            for position, name in enumerate(names)
            for expanded in (
                [f"{name}={level}" for level in self._indicated(self.levels[position])]
                if position in self.levels
                else [name]
            )
        ]

    def _indicated(self, levels: list[str | None]) -> list[str | None]:
        return levels[1:] if self.reference and len(levels) > 1 else levels

    def _indicators(self, series: Any, levels: list[str | None]) -> Any:
        code_of = {level: code for code, level in enumerate(levels)}
        codes = [code_of.get(value, len(levels)) for value in _as_text(series)]
        dropped = len(levels) - len(self._indicated(levels))
        # With an indicator for every level, the effects average to zero by themselves
        unseen = scipy.sparse.csr_array(np.full((1, len(levels)), dropped / len(levels)))
        table = scipy.sparse.vstack([scipy.sparse.eye_array(len(levels)), unseen], "csr")
        return table[:, dropped:][codes]


def numbers_of(frame: Any) -> Any:
    """The matrix of a frame that holds only numbers."""
    native = frame.to_native()
    if hasattr(native, "sparse"):  # pandas offers this only if every column is sparse
        matrix = native.sparse.to_coo()
        if all(dtype.fill_value == 0 for dtype in native.dtypes):
            return matrix
    if all(dtype.is_float() or dtype.is_integer() for dtype in frame.schema.dtypes()):
        matrix = native.to_numpy() if hasattr(native, "to_numpy") else frame.to_numpy()
        if matrix.dtype.kind != "O":
            return matrix
    return np.array([column_as_numbers(frame[:, position]) for position in range(frame.shape[1])]).T


def column_as_numbers(series: Any) -> Array:
    if series.dtype.is_temporal():
        raise InputError(
            f"Column {series.name!r} holds dates or times. Turn it into numbers first; "
            "`steepest.train` does so by itself."
        )
    try:
        gaps = series.is_null().to_numpy()
        return np.where(gaps, np.nan, series.to_numpy()).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"Column {series.name!r} must hold numbers: {error}") from None


def holds_numbers(series: Any) -> bool:
    try:
        column_as_numbers(series)
    except InputError:
        return False
    return True


def _as_text(series: Any) -> list[str | None]:
    """Levels are compared as text, so that 1, 1.0 and "1" are one level in any kind of frame."""
    gaps = series.is_null().to_list()
    return [
        None if gap else str(int(value) if type(value) is float and value.is_integer() else value)
        for value, gap in zip(series.to_list(), gaps, strict=True)
    ]


def _is_pandas_category(series: Any) -> bool:
    """Unlike those of Polars, its categories are in an order that the user can choose."""
    return series.dtype == nw.Categorical and series.implementation.is_pandas_like()
