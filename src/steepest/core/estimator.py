"""The base of every estimator: it turns what users pass into rows for the engine."""

import functools
import math
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.exceptions import NotFittedError

from steepest.core import frames
from steepest.core.arrays import Array
from steepest.core.engine.block import Batch
from steepest.core.engine.memory import MemoryRows
from steepest.core.engine.threads import serial_blas
from steepest.core.inputs import as_finite, as_matrix, as_target, as_weights
from steepest.core.labels import codes_among, encode_labels, with_class_weights
from steepest.core.parameters import Rule
from steepest.core.progress import OnStep, reported, unwatched
from steepest.core.stored import Stored
from steepest.errors import InputError

Method = TypeVar("Method", bound=Callable[..., Any])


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

    _on_step: OnStep = staticmethod(unwatched)
    _categories: frames.Categories | None = None

    n_features_in_: int
    classes_: Array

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
        frame = frames.as_frame(X)
        if first:
            self.__dict__.pop("feature_names_in_", None)
            self.__dict__.pop("_categories", None)
        else:
            self._require_fitted()
        if frame is None:
            if self._categories:
                raise InputError("This model was fitted on a frame with categories: pass a frame.")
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

    def _match_width(self, width: int, first: bool) -> None:
        if first:
            self.n_features_in_ = width
        elif width != self.n_features_in_:
            raise InputError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )

    def _rows(self, matrix: Any, **columns: Array | None) -> MemoryRows:
        """The matrix and its per-row columns, without the rows that weigh nothing."""
        given = {name: values for name, values in columns.items() if values is not None}
        rows = MemoryRows(matrix, given, names=self._column_names)
        if "weight" in given and not given["weight"].all():
            rows.require_finite()  # No total will include these rows
            return rows.take(np.flatnonzero(given["weight"]))
        return rows

    def _column_names(self) -> list[str] | None:
        return self._feature_names() if "feature_names_in_" in vars(self) else None

    def _regression_rows(
        self, X: Any, y: Any, sample_weight: Any, *, first: bool = True, several: bool = False
    ) -> MemoryRows:
        """Rows with a float `y`, which may have a column a target if `several`."""
        matrix = self._matrix(X, first=first)
        y = as_finite(as_target(y, matrix.shape[0], several=several), "y")
        return self._rows(matrix, y=y, weight=as_weights(sample_weight, len(y)))

    def _classification_rows(
        self, X: Any, y: Any, sample_weight: Any, *, first: bool = True, classes: Any = None
    ) -> MemoryRows:
        """Rows whose `y` is the place in `classes_`, weighted by `class_weight` if there is one.

        A class whose rows all weigh nothing is no class, unless `classes` lists it.
        """
        matrix = self._matrix(X, first=first)
        y = as_target(y, matrix.shape[0])
        learn_classes = first and classes is None
        if learn_classes:
            self.classes_, codes = encode_labels(y)
        else:
            if first:
                self.classes_ = encode_labels(np.asarray(classes))[0]
            codes = codes_among(y, self.classes_)
        weight = as_weights(sample_weight, len(y))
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
        return self._rows(matrix, y=codes, weight=weight)

    def _map(self, X: Any, compute: Callable[[Batch], Array]) -> Array:
        """`compute` over new rows. NaN or infinity in a row must spoil that row's result."""
        return self._map_rows(self._rows(self._matrix(X)), compute)

    def _map_rows(self, rows: MemoryRows, compute: Callable[[Batch], Array]) -> Array:
        with np.errstate(invalid="ignore", over="ignore"):
            result = rows.map(compute)
            if not math.isfinite(result.sum()):
                rows.require_finite()
        return result

    def _check_state(self) -> None:
        self._expect("n_features_in_", (), kind="i")
        if "feature_names_in_" in vars(self):
            self._expect("feature_names_in_", (self.n_features_in_,), kind="O")
