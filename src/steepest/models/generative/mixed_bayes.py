"""Naive Bayes for a table as it comes: numbers, categories and gaps."""

from collections.abc import Callable
from functools import cached_property, partial
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import scipy.sparse
from sklearn.utils import check_array

from steepest.core import frames
from steepest.core import parameters as rule
from steepest.core.arrays import Array, to_host
from steepest.core.engine.parts import Part
from steepest.core.labels import LabelTotals, codes_among, labelled
from steepest.core.sources.reading import Tables
from steepest.core.statistics.groups import GroupMoments, weight_by_group
from steepest.errors import InputError, suggest
from steepest.models.generative.base import NUMBERS, NaiveClassifier, log_priors
from steepest.models.generative.columns import (
    Categorical,
    ColumnTotals,
    Levels,
    read_cells,
    read_series,
    require_no_infinity,
)
from steepest.models.generative.count_bayes import LEAST_ALPHA
from steepest.models.generative.measurements import (
    Gaussians,
    as_numbers,
    moments_at_once,
    totals_of,
)


class _Tally(NamedTuple):
    """Each class's weight, and each column's totals; none of those for rows that weigh nothing.

    A column of plain measurements has None, and its moments are in `shared`.
    """

    classes: Array
    columns: list[ColumnTotals | None]
    shared: GroupMoments | None

    def merge(self, other: "_Tally") -> "_Tally":
        if not (self.columns and other.columns):
            return self if self.columns else other
        columns = [
            (a or b) and (a or totals_of(self.shared, j)).merge(b or totals_of(other.shared, j))
            for j, (a, b) in enumerate(zip(self.columns, other.columns, strict=True))
        ]
        shared = self.shared and other.shared and self.shared.merge(other.shared)
        return _Tally(self.classes + other.classes, columns, shared)


class _Distributions(NamedTuple):
    """The categories by position, the columns of numbers, and the `densities` of the others."""

    categories: dict[int, Categorical]
    numbers: Gaussians
    densities: tuple[Array, Array]


class NaiveBayes(NaiveClassifier):
    """Within a class, each column is an independent Gaussian or an independent category.

    A gap, or a category that training never saw, says nothing about the class: its column is left
    out for that row.

    Parameters
    ----------
    alpha : float
        The count that every category starts with. 1 is Laplace smoothing.
    priors : array, optional
        Each class's probability. By default, its share of the rows.
    categorical : "auto" or list
        The names or positions of the columns of numbers that are really categories. "auto" takes
        whole numbers with two values, or with up to ten and five rows for each on average. Text
        and a frame's category columns are always categories.

    Attributes
    ----------
    classes_, class_count_, class_prior_
        The labels, sorted, with the weight and the probability of each.
    is_categorical_
        For each column, whether it is modelled as a category.
    categories_, feature_log_prob_
        For each such column, by position: its levels, and their log probabilities in each class.
    theta_, var_
        The mean and variance of each column in each class; NaN for a category.
    """

    _accepts_sparse = False
    _rules: ClassVar = {
        "alpha": rule.NOT_NEGATIVE,
        "priors": rule.NONE | NUMBERS,
        "categorical": rule.one_of("auto") | NUMBERS._replace(words="a list of columns"),
    }
    _totals: list[ColumnTotals | None]
    _shared: GroupMoments | None = None
    class_count_: Array

    def __init__(
        self, *, alpha: float = 1.0, priors: Any = None, categorical: Any = "auto"
    ) -> None:
        self.alpha = alpha
        self.priors = priors
        self.categorical = categorical

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    @property
    def is_categorical_(self) -> Array:
        is_category = np.zeros(len(self._totals), bool)
        is_category[list(self._columns.categories)] = True
        return is_category

    @property
    def categories_(self) -> dict[int, list[str]]:
        return {j: list(column.places) for j, column in self._columns.categories.items()}

    @property
    def feature_log_prob_(self) -> dict[int, Array]:
        return {j: column.table[:, :-1] for j, column in self._columns.categories.items()}

    @property
    def theta_(self) -> Array:
        return np.where(self.is_categorical_, np.nan, self._columns.numbers.mean)

    @property
    def var_(self) -> Array:
        return np.where(self.is_categorical_, np.nan, self._columns.numbers.deviation**2)

    def _add_rows(self, X: Any, y: Any, sample_weight: Any, classes: Any, *, first: bool) -> Self:
        tables = Tables(X, y=y, weight=sample_weight)
        self._table(tables.example, first=first)
        self._learn_labels(*tables.reduce(LabelTotals.of_part), first, classes)
        kinds = self._kinds()
        if not first:
            pairs = zip(kinds, self._totals, strict=True)
            kinds = ["category" if _is_text(before) else kind for kind, before in pairs]
        tally = tables.reduce(partial(self._detached()._tally, kinds))
        if not first:
            tally = _Tally(self.class_count_, self._totals, self._shared).merge(tally)
        for j, column in enumerate(tally.columns):
            if column and column.moments is None and column.counts is None:
                raise InputError(
                    f"Column {self._name(j)} held numbers in earlier rows, but now holds "
                    "categories. List it in `categorical`."
                )
        self.class_count_, self._totals, self._shared = tally
        self.class_prior_ = self._priors(self.priors, self.class_count_)
        self._alpha = max(float(self.alpha), LEAST_ALPHA)
        self._columns = self._distributions()
        if not (finite := np.isfinite(self._columns.numbers.spread)).all():
            name = self._name(int(finite.argmin()))
            raise InputError(f"Column {name} is too large: its squares overflow.")
        return self

    def _tally(self, kinds: list[str], part: Part) -> "_Tally":
        table, count = self._table(part.matrix, first=False), len(self.classes_)
        y, weight = labelled(len(table), **part.columns)
        if weight is not None and not weight.all():
            kept = np.flatnonzero(weight)
            if not len(kept):
                return _Tally(np.zeros(count), [], None)
            table, y, weight = table[kept], y[kept], weight[kept]
        y = codes_among(y, self.classes_)
        shared, is_plain = moments_at_once(table, y, count, weight, kinds)
        columns: list[ColumnTotals | None] = [None] * len(kinds)
        for j in np.flatnonzero(~is_plain).tolist():
            values = self._read(table, j, as_levels=kinds[j] == "category")
            columns[j] = ColumnTotals.of(values, y, count, weight, kinds[j])
        return _Tally(weight_by_group(y, count, weight), columns, shared)

    def _distributions(self) -> _Distributions:
        own = {j: column for j, column in enumerate(self._totals) if column}
        categories = {j: c.as_category(self._alpha) for j, c in own.items() if c.is_categorical}
        numbers = Gaussians.of(self._shared, own, self._table_shape())
        return _Distributions(categories, numbers, numbers.densities(list(categories)))

    _columns = cached_property(_distributions)

    def _map_scores(
        self, X: Any, finish: Callable[[Array], Array], *, relative: bool = True
    ) -> Array:
        self._require_fitted()
        categories, numbers, densities = self._columns
        names = None if categories else frames.plain_names(X)
        if names and names == list(vars(self).get("feature_names_in_", ())):
            X = X.to_numpy()  # Far quicker than reading the frame's schema
        table = self._table(X, first=False)
        width = table.shape[1]
        matrix = as_numbers(table) if len(categories) < width else None
        with np.errstate(all="ignore"):
            scores = None if matrix is None else numbers.scores(matrix, *densities)
            left = range(width) if scores is None else categories
            scores = np.zeros((len(self.classes_), len(table))) if scores is None else scores
            scores += log_priors(self.class_prior_, self.class_count_)[:, None]
            for j in left:
                values = self._read(table, j, as_levels=_is_text(self._totals[j]))
                if j in categories:
                    categories[j].add_scores(values, scores)
                elif not isinstance(values, Levels):
                    numbers.add_scores(j, values, scores)
                elif values.names and numbers.deviation[:, j].all():
                    raise InputError(
                        f"Column {self._name(j)} held numbers in training, but now holds "
                        "categories."
                    )
            return finish(scores)

    def _table(self, X: Any, *, first: bool) -> Any:
        """X as a frame or a two-dimensional array, with the columns of the `first` X."""
        X = to_host(X)
        table = frames.as_frame(X)
        if first:
            self.__dict__.pop("feature_names_in_", None)
        if table is None:
            if scipy.sparse.issparse(X):
                raise InputError("NaiveBayes takes no sparse X. MultinomialNB and BernoulliNB do.")
            table = np.array(X, object) if isinstance(X, list | tuple) else X
            if not (type(table) is np.ndarray and table.ndim == 2 and table.dtype.kind != "c"):
                table = check_array(table, dtype=None, ensure_all_finite=False, input_name="X")
        elif first and (names := frames.column_names(table)):
            self.feature_names_in_ = np.array(names, object)
        elif "feature_names_in_" in vars(self):
            table = frames.in_order_of(table, self.feature_names_in_.tolist())
        if not min(table.shape):
            check_array(np.empty(table.shape))  # Raises the usual error
        self._match_width(table.shape[1], first)
        return table

    def _read(self, table: Any, j: int, *, as_levels: bool) -> Array | Levels:
        read = read_cells if isinstance(table, np.ndarray) else read_series
        values = read(table[:, j], as_levels=as_levels)
        require_no_infinity(values, self._name(j))
        return values

    def _name(self, j: int) -> str:
        return repr(self.feature_names_in_[j]) if "feature_names_in_" in vars(self) else str(j)

    def _kinds(self) -> list[str]:
        width = self.n_features_in_
        if isinstance(self.categorical, str):
            return ["auto"] * width
        kinds, names = ["number"] * width, list(getattr(self, "feature_names_in_", ()))
        for column in self.categorical:
            if column in names:
                column = names.index(column)
            is_position = isinstance(column, Integral) and not isinstance(column, bool)
            if not (is_position and 0 <= column < width):
                raise InputError(
                    f"categorical names {column!r}, which is no column of X."
                    + suggest(str(column), names)
                )
            kinds[column] = "category"
        return kinds

    def _check_state(self) -> None:
        super()._check_state()
        self._expect("_alpha", ())
        for name in ("class_count_", "class_prior_"):
            self._expect(name, self.classes_.shape)
        if len(self._totals) != self.n_features_in_:
            raise InputError("NaiveBayes has the wrong number of columns")
        for totals in filter(None, self._totals):
            totals.check_classes(len(self.classes_))
        if self._shared is not None:
            self._shared._expect("mean", self._table_shape())
        elif not all(self._totals):
            raise InputError("NaiveBayes has a column with no totals")


def _is_text(column: ColumnTotals | None) -> bool:
    """Whether the column can only be categories."""
    return column is not None and column.moments is None
