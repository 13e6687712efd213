"""`ConvNetClassifier`."""

import math
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin

from steepest.core import parameters as rule
from steepest.core.arrays import Array
from steepest.core.estimator import fitting
from steepest.core.labels import labelled
from steepest.errors import InputError
from steepest.models.deep.base import DeepEstimator, Lesson
from steepest.models.deep.batches import Bucket, each_row
from steepest.models.deep.images import (
    as_images,
    distortions,
    pixel_units,
    refuse_channels_first,
    standardised,
)

if TYPE_CHECKING:
    from steepest.models.deep.networks.layout import Layout

_MOST_VALUES_TO_TRAIN = 1 << 22  # In a batch
_MOST_VALUES_TO_PREDICT = 1 << 16
_MOST_IMAGES_TO_PREDICT = 64


class ConvNetClassifier(ClassifierMixin, DeepEstimator):
    """A residual convolutional network, for images as (n, h, w) or (n, h, w, c) in any units.

    Parameters
    ----------
    width : int
        Channels of the first convolution. Later ones have two or four times as many.
    depth : int
        Residual blocks, which follow the stages that shrink the image.
    augment : bool
        Whether most of the training images are slightly shifted, turned and stretched.
    alpha : float
        Weight decay: each step shrinks the weights by `alpha` times the learning rate.
    batch_size : int
        Images a step. Fewer are used if a batch would hold over four million numbers.
    learning_rate_init : float
        Adam's rate. It falls to zero over the last epochs.
    max_iter : int
        The most epochs. An epoch has at least 40 steps, so it may repeat a small set.
    tol, n_iter_no_change
        The last epochs begin after so many in which the loss falls by less than `tol` or 1%.
        `tol=0` runs all `max_iter` epochs.
    early_stopping : bool or "auto"
        Whether to watch the Brier score on a held-out `validation_fraction` of the rows, and go
        back to the best weights if the last are clearly worse there. "auto" does so from 500 rows.
    verbose : bool or "auto"
        True prints a line for each epoch. "auto" shows a bar at a terminal.

    Attributes
    ----------
    classes_, image_shape_, weights_, loss_curve_, validation_loss_curve_, n_iter_, best_iter_,
    converged_
    """

    _rules: ClassVar[dict[str, rule.Rule]] = DeepEstimator._rules | {
        "depth": rule.whole_number(0),
        "augment": rule.FLAG,
        "class_weight": rule.CLASS_WEIGHT,
    }

    def __init__(
        self,
        *,
        width: int = 16,
        depth: int = 2,
        augment: bool = True,
        alpha: float = 0.1,
        class_weight: Any = None,
        batch_size: int = 32,
        learning_rate_init: float = 0.006,
        max_iter: int = 100,
        tol: float = 0.002,
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 4,
        random_state: Any = None,
        verbose: bool | str = "auto",
    ) -> None:
        self._require_extra()
        self.width = width
        self.depth = depth
        self.augment = augment
        self.alpha = alpha
        self.class_weight = class_weight
        self.batch_size = batch_size
        self.learning_rate_init = learning_rate_init
        self.max_iter = max_iter
        self.tol = tol
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        images = as_images(X)
        refuse_channels_first(images)
        known = self._learn_labels(*labelled(len(images), y, sample_weight), True, None)
        weight = np.ones(len(images)) if known["weight"] is None else known["weight"]
        rows = np.flatnonzero(weight)
        codes, weight = known["y"][rows].astype(np.int32), weight[rows]
        self.image_shape_, self.n_features_in_ = images.shape[1:], images[0].size
        self.pixel_mean_, self.pixel_spread_ = pixel_units(images, rows)
        self._width_and_depth = int(self.width), int(self.depth)

        def batch(_: Bucket, some: Array, random: np.random.Generator) -> tuple[Any, ...]:
            maps = distortions(len(some), random) if self.augment else None
            return self._standardised(images[rows[some]]), codes[some], maps

        def losses(weights: Any, buckets: list[Bucket]) -> Array:
            """The Brier score. One confident mistake would swamp the log loss, and stop the fit."""
            some = buckets[0].rows
            errors = np.exp(self._log_proba(weights, images, rows[some]))
            errors[np.arange(len(some)), codes[some]] -= 1
            return (errors**2).sum(axis=1)

        size = max(1, min(int(self.batch_size), _MOST_VALUES_TO_TRAIN // self.n_features_in_))
        self._train(Lesson([Bucket(np.arange(len(rows)), size)], weight, codes, batch, losses))
        return self

    def predict(self, X: Any) -> Array:
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Array:
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> Array:
        self._require_fitted()
        images = as_images(X)
        if images.shape[1:] != self.image_shape_:
            hint = " For one image, use X[None]." * (np.shape(X) == self.image_shape_)
            raise InputError(
                f"X holds images of (height, width, channels) {images.shape[1:]}, but this "
                f"ConvNetClassifier was fitted on {self.image_shape_}.{hint}"
            )
        return self._log_proba(self._vector(), images, np.arange(len(images)))

    def _log_proba(self, weights: Any, images: Array, rows: Array) -> Array:
        from steepest.models.deep.networks.convolutional import class_scores

        layout, room = self._layout(), _MOST_VALUES_TO_PREDICT // self.n_features_in_

        def scores(_: Bucket, some: Array) -> Array:
            return np.asarray(class_scores(layout, weights, self._standardised(images[some])))

        found = each_row([Bucket(rows, max(1, min(_MOST_IMAGES_TO_PREDICT, room)))], scores)
        return log_softmax(np.array(found, np.float64), axis=1)

    def _standardised(self, images: Array) -> Array:
        return standardised(images, self.pixel_mean_, self.pixel_spread_)

    def _layout(self) -> "Layout":
        from steepest.models.deep.networks.convolutional import ConvNet
        from steepest.models.deep.networks.layout import layout_of

        return layout_of(ConvNet, self.image_shape_, len(self.classes_), *self._width_and_depth)

    def _check_state(self) -> None:
        super()._check_state()
        self._expect_counts("image_shape_", 3)
        self._expect_counts("_width_and_depth", 2, least=0)
        self._expect("classes_", (len(self.classes_),), kind="biufOSUMm")
        for name in ("pixel_mean_", "pixel_spread_"):
            self._expect(name, self.image_shape_[2:])
        if not (
            self.n_features_in_ == math.prod(self.image_shape_)
            and self._width_and_depth[1] < len(self.weights_)
            and np.isfinite(self.pixel_mean_).all()
            and (self.pixel_spread_ > 0).all()
        ):
            raise InputError("ConvNetClassifier's sizes and units do not fit together")
        self._check_weights()
