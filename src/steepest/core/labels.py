"""Class labels as codes from 0, and the weights that go with them."""

from typing import Any, NamedTuple

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.parts import Part
from steepest.core.inputs import as_some_weights, as_target, require_rows
from steepest.errors import InputError

_WIDEST_RANGE_TO_COUNT = 1 << 16


def labelled(n_rows: int, y: Any = None, weight: Any = None) -> tuple[Array, Array | None]:
    """The labels and the weights of some rows, checked."""
    return as_target(y, n_rows), as_some_weights(weight, n_rows)


def encode_labels(y: Array) -> tuple[Array, Array]:
    """The sorted classes, and each row's place among them."""
    if y.dtype.kind == "c":
        raise InputError("Complex data not supported in y.")
    if y.dtype.kind == "O":
        return _encode_objects(y)
    if y.dtype.kind not in "biuf":
        return np.unique(y, return_inverse=True)
    low, high = y.min().item(), y.max().item()
    if y.dtype.kind == "f":
        if not np.isfinite([low, high]).all():
            require_rows(np.isfinite(y), y, "y must not contain NaN or infinity")
        require_rows(y == np.rint(y), y, "Unknown label type: continuous. Classes must be whole")
    if high - low > _WIDEST_RANGE_TO_COUNT or max(-low, high) > 2**53:
        return np.unique(y, return_inverse=True)
    # Counting is some twenty times faster than the sort inside np.unique
    codes = y.astype(np.intp, copy=False)
    codes = codes - int(low) if low else codes
    present = np.bincount(codes) > 0 if high - low > 1 else np.ones(int(high - low) + 1, bool)
    classes = (np.flatnonzero(present) + int(low)).astype(y.dtype)
    return classes, codes if present.all() else (present.cumsum() - 1)[codes]


def _encode_objects(y: Array) -> tuple[Array, Array]:
    labels = y.tolist()
    distinct = set(labels)
    if not all(isinstance(label, str) for label in distinct):
        known = np.array([isinstance(label, str | int | np.integer | np.bool_) for label in labels])
        require_rows(known, y, "Unknown label type. Every row needs a class")
    try:
        classes = sorted(distinct)
    except TypeError:
        raise InputError("Unknown label type: y mixes text and numbers.") from None
    code_of = {label: code for code, label in enumerate(classes)}
    codes = np.fromiter(map(code_of.__getitem__, labels), np.intp, len(labels))
    return np.array(classes, object if isinstance(classes[0], str) else None), codes


def codes_among(y: Array, classes: Array) -> Array:
    """Each row's place among classes that are already known."""
    seen, codes = encode_labels(y)
    code_of = {label: code for code, label in enumerate(classes.tolist())}
    if unknown := [label for label in seen.tolist() if label not in code_of]:
        raise InputError(f"y holds {unknown[0]!r}, which is not one of {classes.tolist()}.")
    return np.array([code_of[label] for label in seen.tolist()], np.intp)[codes]


def with_class_weights(
    class_weight: Any, classes: Array, codes: Array, weight: Array | None
) -> Array | None:
    """The rows' weights times those of their classes."""
    if class_weight is None:
        return weight
    if isinstance(class_weight, str):  # "balanced"
        totals = np.bincount(codes, weight, len(classes))
        present = totals > 0
        by_class = totals.sum() / present.sum() / np.where(present, totals, np.inf)
    else:
        labels = classes.tolist()
        unknown = [label for label in class_weight if label not in labels]
        # A fold may lack a class; but a stray key beside an unweighted class is a misspelling
        if unknown and len(class_weight) - len(unknown) < len(labels):
            raise InputError(f"class_weight names {unknown[0]!r}, but the classes are {labels}.")
        by_class = np.array([class_weight.get(label, 1.0) for label in labels], np.float64)
        if not (np.isfinite(by_class) & (by_class >= 0)).all():
            raise InputError(f"class_weight must be finite and not negative: {class_weight}.")
    return by_class[codes] if weight is None else by_class[codes] * weight


class LabelTotals(NamedTuple):
    """The sorted labels of some rows, and the weight of each."""

    labels: Array
    weight: Array

    @classmethod
    def of(cls, y: Array, weight: Array | None) -> "LabelTotals":
        labels, codes = encode_labels(y)
        return cls(labels, np.bincount(codes, weight, len(labels)).astype(np.float64))

    @classmethod
    def of_part(cls, part: Part) -> "LabelTotals":
        return cls.of(*labelled(part.matrix.shape[0], **part.columns))

    def merge(self, other: "LabelTotals") -> "LabelTotals":
        return LabelTotals.of(*map(np.concatenate, zip(self, other, strict=True)))
