"""The base of every estimator: it turns what users pass into rows for the engine."""

import functools
import math
from collections.abc import Callable
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.exceptions import NotFittedError

from steepest.core import frames, rowwise
from steepest.core.arrays import Array, as_floats, is_on_device, namespace, to_host
from steepest.core.class_scores import ScoreOverflowError
from steepest.core.engine.block import Batch
from steepest.core.engine.device import DeviceRows
from steepest.core.engine.rows import Rows, merged
from steepest.core.engine.spool import Stream
from steepest.core.engine.threads import serial_blas
from steepest.core.inputs import (
    as_device_matrix,
    as_finite,
    as_matrix,
    as_some_weights,
    as_target,
    require_some_weight,
)
from steepest.core.labels import (
    LabelTotals,
    codes_among,
    encode_labels,
    labelled,
    with_class_weights,
)
from steepest.core.parameters import Rule
from steepest.core.progress import OnStep, reported, unwatched
from steepest.core.sources import device_columns, opening, reading
from steepest.core.stored import Stored
from steepest.errors import InputError

Method = TypeVar("Method", bound=Callable[..., Any])

_TIED_TO_A_FIT = ("labels_", "_on_step", "_skl_callbacks", "_callback", "_continuation")


def fitting(fit: Method) -> Method:
    """Wrap `fit` or `partial_fit`: check the parameters, and undo everything if it fails.

    BLAS keeps to one thread meanwhile, so that the result does not depend on the thread count.
    Overflow is silent, because models test their totals and name the cause.
    """

    @with_callbacks
    def watched(self: "Estimator", X: Any, *args: Any, **kwargs: Any) -> Any:
        with reported(self, X, args[0] if args else kwargs.get("y")) as on_step:
            self._on_step = on_step
            try:
                return fit(self, X, *args, **kwargs)
            finally:
                del self._on_step

    @functools.wraps(fit)
    def checked(self: "Estimator", *args: Any, **kwargs: Any) -> Any:
        self._check_parameters()
        before = vars(self).copy()
        try:
            with serial_blas, np.errstate(all="ignore"):
                return (watched if "_skl_callbacks" in before else fit)(self, *args, **kwargs)
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise

    return cast(Method, checked)


class Estimator(Stored, CallbackSupportMixin, BaseEstimator):
    """A scikit-learn estimator that takes arrays, sparse matrices and frames, and can be saved."""

    _rules: ClassVar[dict[str, Rule]] = {}
    _accepts_sparse: ClassVar[bool] = True
    # Whether it uses its rows through `Rows` alone, so that they can stay where they are
    _is_pass_based: ClassVar[bool] = False
    # The methods that answer for each row alone, if the class has them
    _rowwise: ClassVar[tuple[str, ...]] = rowwise.ANSWERS

    _on_step: OnStep = staticmethod(unwatched)
    _categories: frames.Categories | None = None

    n_features_in_: int
    classes_: Array

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        rowwise.extend(cls, cls._rowwise)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._accepts_sparse
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self)

    def _check_parameters(self) -> None:
        for name, (accepts, words) in self._rules.items():
            if not accepts(value := getattr(self, name)):
                raise InputError(f"{type(self).__name__}'s {name} must be {words}, not {value!r}.")

    def _require_fitted(self) -> None:
        if "n_features_in_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call `fit` first.")

    def _needs_reference_levels(self) -> bool:
        """Whether a category's first level goes without an indicator column."""
        return False

    def _feature_names(self) -> list[str]:
        """A name for each column of the matrix that the model sees."""
        names = list(getattr(self, "feature_names_in_", ()))
        names = names or [f"x{position}" for position in range(self.n_features_in_)]
        return self._categories.expand_names(names) if self._categories else names

    def _matrix_width(self) -> int:
        return len(self._feature_names()) if self._categories else self.n_features_in_

    def _matrix(self, X: Any, *, first: bool = False) -> Any:
        """X as numbers. The `first` X sets the columns, and later ones must match them."""
        stays_on_device = False
        if type(X) is not np.ndarray:
            if (matrix := self._plain_frame_matrix(X, first)) is not None:
                return matrix
            stays_on_device = self._is_pass_based and is_on_device(X)
            X = X if stays_on_device else opening.whole(X)
        frame = frames.as_frame(X)
        if first:
            self.__dict__.pop("feature_names_in_", None)
            self.__dict__.pop("_categories", None)
        else:
            self._require_fitted()
        if frame is None:
            if self._categories:
                raise InputError("This model was fitted on a frame with categories: pass a frame.")
            if stays_on_device:
                matrix = as_device_matrix(X)
            else:
                matrix = as_matrix(X, accept_sparse=self._accepts_sparse)
            self._match_width(matrix.shape[1], first)
            return matrix
        if first:
            if names := frames.column_names(frame):
                self.feature_names_in_ = np.array(names, object)
            if categories := frames.Categories.of(frame, reference=self._needs_reference_levels()):
                self._categories = categories
        elif "feature_names_in_" in vars(self):
            frame = frames.in_order_of(frame, self.feature_names_in_.tolist())
        self._match_width(frame.shape[1], first)
        if self._categories:
            return as_matrix(self._categories.expand(frame, accept_sparse=self._accepts_sparse))
        return as_matrix(frames.numbers_of(frame), accept_sparse=self._accepts_sparse)

    def _plain_frame_matrix(self, X: Any, first: bool) -> Array | None:
        """The short way for the usual frame: all numbers, with the columns in their old order."""
        names = frames.plain_names(X)
        if not names:
            return None
        if first:
            self.__dict__.pop("_categories", None)
            self.feature_names_in_, self.n_features_in_ = np.array(names, object), len(names)
        elif self._categories or names != list(vars(self).get("feature_names_in_", ())):
            return None
        return as_matrix(X.to_numpy())

    def _match_width(self, width: int, first: bool) -> None:
        if first:
            self.n_features_in_ = width
        elif width != self.n_features_in_:
            raise InputError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )

    def _rows(self, matrix: Any, **columns: Array | None) -> Rows:
        """The matrix and its checked per-row columns, without the rows that weigh nothing."""
        weight = columns.get("weight")
        require_some_weight(weight is None or weight.any())
        return reading.rows_with_weight(matrix, columns, self._column_names, self._scores_a_row())

    def _device_rows(self, matrix: Any, columns: dict[str, Any]) -> DeviceRows:
        return DeviceRows(matrix, columns, self._column_names, self._scores_a_row())

    def _scores_a_row(self) -> int:
        """How many numbers a pass works out for each row, such as one for each class."""
        return len(vars(self).get("classes_", ()))

    def _columns_on_device(self, X: Any, y: Any, weight: Any) -> dict[str, Any] | None:
        if type(X) is np.ndarray or not self._is_pass_based:
            return None
        return device_columns.if_ordinary(X, y, weight)

    def _column_names(self) -> list[str] | None:
        return self._feature_names() if "feature_names_in_" in vars(self) else None

    def _rows_of(self, X: Any, prepare: reading.Prepare, *, first: bool, **given: Any) -> Rows:
        """Any X as rows. `prepare(n_rows, **given)` makes the columns, for all rows or a part."""
        if type(X) is not np.ndarray:
            if self._reads_in_parts(X):
                return self._open_parts(X, first, given).rows(prepare)
            X, given = opening.without_named_columns(X, given)
        given = {name: opening.whole_column(values) for name, values in given.items()}
        matrix = self._matrix(X, first=first)
        return self._rows(matrix, **prepare(matrix.shape[0], **given))

    def _weighted_rows(self, X: Any, sample_weight: Any = None, *, first: bool = True) -> Rows:
        def prepare(n_rows: int, weight: Any = None) -> dict[str, Any]:
            return {"weight": as_some_weights(weight, n_rows)}

        return self._rows_of(X, prepare, first=first, weight=sample_weight)

    def _regression_rows(
        self, X: Any, y: Any, sample_weight: Any, *, first: bool = True, several: bool = False
    ) -> Rows:
        """Rows with a float `y`, which may have a column a target if `several`."""
        if columns := self._columns_on_device(X, y, sample_weight):
            return self._device_rows(self._matrix(X, first=first), columns | {"y": as_floats(y)})

        def prepare(n_rows: int, y: Any = None, weight: Any = None) -> dict[str, Any]:
            y = as_finite(as_target(y, n_rows, several=several), "y")
            return {"y": y, "weight": as_some_weights(weight, n_rows)}

        return self._rows_of(X, prepare, first=first, y=y, weight=sample_weight)

    def _classification_rows(
        self, X: Any, y: Any, sample_weight: Any, *, first: bool = True, classes: Any = None
    ) -> Rows:
        """Rows whose `y` is the place in `classes_`, weighted by `class_weight` if there is one.

        A class whose rows all weigh nothing is no class, unless `classes` lists it.
        """
        is_reweighted = vars(self).get("class_weight") is not None
        columns = None if is_reweighted else self._columns_on_device(X, y, sample_weight)
        if columns and (labels := device_columns.whole_labels(y)) is not None:
            matrix = self._matrix(X, first=first)
            codes = self._learn_labels(labels, None, first, classes)["y"]
            columns["y"] = device_columns.coded(y, labels, codes)
            return self._device_rows(matrix, columns)
        if not self._reads_in_parts(X):

            def learn(n_rows: int, **given: Any) -> dict[str, Any]:
                return self._learn_labels(*labelled(n_rows, **given), first, classes)

            return self._rows_of(X, learn, first=first, y=y, weight=sample_weight)

        # The labels' totals teach what the labels would, and give a table to look each one up in
        opened = self._open_parts(X, first, {"y": y, "weight": sample_weight})
        seen, totals = opened.parts().fold(LabelTotals.of_part, merged)
        table = self._learn_labels(seen, totals, first, classes)
        factors = table["weight"] / np.where(totals > 0, totals, 1.0)

        def look_up(n_rows: int, **given: Any) -> dict[str, Any]:
            y, weight = labelled(n_rows, **given)
            at = codes_among(y, seen)
            if is_reweighted:
                weight = factors[at] if weight is None else factors[at] * weight
            return {"y": table["y"][at], "weight": weight}

        return opened.rows(look_up)

    def _learn_labels(
        self, y: Array, weight: Array | None, first: bool, classes: Any
    ) -> dict[str, Any]:
        learn_classes = first and classes is None
        if learn_classes:
            self.classes_, codes = encode_labels(y)
        else:
            if first:
                self.classes_ = encode_labels(np.asarray(to_host(classes)))[0]
            codes = codes_among(y, self.classes_)
        require_some_weight(weight is None or weight.any())
        weight = with_class_weights(vars(self).get("class_weight"), self.classes_, codes, weight)
        if learn_classes and weight is not None:
            present = np.bincount(codes, weight) > 0
            if not present.all():
                self.classes_, codes = self.classes_[present], (present.cumsum() - 1)[codes]
        if len(self.classes_) < 2:
            raise InputError(
                "A classifier needs rows of at least two classes, but y has only one class: "
                f"{self.classes_.tolist()}."
            )
        return {"y": codes, "weight": weight}

    def _reads_in_parts(self, X: Any) -> bool:
        return type(X) is not np.ndarray and self._is_pass_based and opening.is_in_parts(X)

    def _open_parts(self, X: Any, first: bool, given: dict[str, Any]) -> reading.Reading:
        """Learn or check the columns of an X in parts."""
        source = opening.open_source(X, given)
        row = to_host(reading.first_row(source))
        self._matrix(row, first=first)
        frame = frames.as_frame(row)
        if first and frame is not None and frames.may_have_categories(frame):
            source = source.parts() if isinstance(source, Stream) else source
            if categories := reading.categories_of(source, self._needs_reference_levels()):
                self._categories = categories
        reader = self._detached()
        return reading.Reading(source, lambda X: reader._matrix(to_host(X)), self._column_names())

    def _detached(self) -> Self:
        """A copy for work that is done later or elsewhere, with nothing of the training rows."""
        copy = object.__new__(type(self))
        kept = (name for name in vars(self) if not name.startswith(_TIED_TO_A_FIT))
        copy.__dict__.update({name: vars(self)[name] for name in kept})
        return copy

    def _map(self, X: Any, compute: Callable[[Batch], Array]) -> Array:
        """`compute` over new rows. NaN or infinity in a row must spoil that row's result."""
        return self._map_rows(self._rows(self._matrix(X)), compute)

    def _map_rows(self, rows: Rows, compute: Callable[[Batch], Array]) -> Array:
        with np.errstate(invalid="ignore", over="ignore"):
            try:
                result = rows.map(compute)
            except ScoreOverflowError:
                rows.require_finite()
                raise
            total = result.sum() if type(result) is np.ndarray else namespace(result).sum(result)
            if not math.isfinite(total):
                rows.require_finite()
        return result

    def _check_state(self) -> None:
        self._expect("n_features_in_", (), kind="i")
        if "feature_names_in_" in vars(self):
            self._expect("feature_names_in_", (self.n_features_in_,), kind="O")
