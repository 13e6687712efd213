"""`Seq2Seq`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from steepest.core import parameters as rule
from steepest.core.arrays import Array
from steepest.core.estimator import fitting
from steepest.core.inputs import as_weights
from steepest.errors import InputError
from steepest.models.deep.base import DeepEstimator, Lesson
from steepest.models.deep.batches import Bucket, each_row
from steepest.models.deep.lengths import prediction_buckets, training_buckets
from steepest.models.deep.tokens import Tokens, TokenVocabulary, as_pairs, as_sequences, padded

if TYPE_CHECKING:
    from steepest.models.deep.networks.layout import Layout

_MOST_TOKEN_PAIRS = 16_000_000  # A source's length times its target's
_SPARE_TOKENS = 10

Encoded = Sequence[list[int]]


class Seq2Seq(DeepEstimator):
    """A recurrent encoder and decoder with attention, for pairs of strings or token lists.

    A source token that training never saw is read as one "unknown" token. Only the tokens of the
    training targets are ever written.

    Parameters
    ----------
    width : int
        Units of the decoder, and of the encoder's two directions together.
    beam_width : int
        Partial outputs that the search keeps. 1 is greedy. It may be changed after a fit.
    alpha, batch_size, learning_rate_init, max_iter, tol, early_stopping, validation_fraction,
    n_iter_no_change, random_state, verbose
        As for `ConvNetClassifier`. A row's loss is minus the log of its whole target's probability.

    Attributes
    ----------
    source_vocabulary_, target_vocabulary_, weights_, loss_curve_, validation_loss_curve_, n_iter_,
    best_iter_, converged_
    """

    _rules: ClassVar[dict[str, rule.Rule]] = DeepEstimator._rules | {"beam_width": rule.COUNT}

    def __init__(
        self,
        *,
        width: int = 64,
        beam_width: int = 4,
        alpha: float = 0.05,
        batch_size: int = 32,
        learning_rate_init: float = 0.006,
        max_iter: int = 100,
        tol: float = 0.001,
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 6,
        random_state: Any = None,
        verbose: bool | str = "auto",
    ) -> None:
        self._require_extra()
        self.width = width
        self.beam_width = beam_width
        self.alpha = alpha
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
        tags.input_tags.string = True
        return tags

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        given = as_pairs(X, y)
        _refuse_long_pairs(*given)
        weight = as_weights(1.0 if sample_weight is None else sample_weight, len(given[0]))
        assert weight is not None
        rows = np.flatnonzero(weight)
        sources, targets = ([side[row] for row in rows] for side in given)
        self.source_vocabulary_ = TokenVocabulary.of(sources)
        self.target_vocabulary_ = TokenVocabulary.of(targets)
        self.n_features_in_, self._width = 1, int(self.width)
        pairs = self._encoded(sources, targets)
        lesson = Lesson(
            training_buckets(_lengths(pairs), int(self.batch_size)),
            weight[rows],
            np.zeros(len(rows), np.intp),
            lambda bucket, some, _: _batch(pairs, bucket, some),
            lambda weights, buckets: self._losses(weights, pairs, buckets),
        )
        self._train(lesson)
        return self

    def predict(self, X: Any) -> list[Any]:
        """The likeliest target that beam search finds for each source: strings, or token lists."""
        self._require_fitted()
        self._check_parameters()
        from steepest.models.deep.networks.beam import beam_search

        reads, writes = self.source_vocabulary_, self.target_vocabulary_
        sources = reads.encode(as_sequences(X, "X"), "X")
        if not sources:
            return []
        layout, weights, lengths = self._layout(), self._vector(), _lengths([sources])
        # Twice the longest target, and more in proportion for a source longer than any seen
        stretch = (lengths[:, 0] / (reads.longest + 2)).clip(1)
        limits = (2 * writes.longest * stretch).astype(int) + _SPARE_TOKENS

        def search(bucket: Bucket, rows: Array) -> list[Array]:
            batch, width = padded(sources, rows, *bucket.shape), int(self.beam_width)
            return beam_search(layout, weights, batch, limits[rows], width, len(writes.tokens))

        return [writes.decode(codes) for codes in each_row(prediction_buckets(lengths), search)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the targets that are predicted exactly."""
        sources, targets = self._checked_pairs(X, y)
        self.target_vocabulary_.encode(targets[:1], "y")  # Another kind is an error, not a miss
        exact = [a == b for a, b in zip(self.predict(sources), targets, strict=True)]
        return float(np.average(exact, weights=as_weights(sample_weight, len(exact))))

    def log_probability(self, X: Any, y: Any) -> Array:
        """The log of the probability of each whole target, given its source."""
        given = self._checked_pairs(X, y)
        _refuse_long_pairs(*given)
        pairs = self._encoded(*given)
        return -self._losses(self._vector(), pairs, prediction_buckets(_lengths(pairs)))

    def attention(self, source: Any, target: Any = None) -> Array:
        """Where each of the four heads looks: (heads, target tokens, source tokens).

        The target is by default the prediction. What a row lacks of 1 went to the source's ends.
        """
        given = self._checked_pairs(
            [source], self.predict([source]) if target is None else [target]
        )
        _refuse_long_pairs(*given)
        from steepest.models.deep.networks.recurrent import attention_weights

        pairs = self._encoded(*given)
        (bucket,) = prediction_buckets(_lengths(pairs))
        batch = _batch(pairs, bucket, bucket.rows)
        found = np.asarray(attention_weights(self._layout(), self._vector(), *batch), np.float64)
        return found[0, :, : len(given[1][0]), 1 : 1 + len(given[0][0])]

    def _checked_pairs(self, X: Any, y: Any) -> tuple[list[Tokens], list[Tokens]]:
        self._require_fitted()
        return as_pairs(X, y)

    def _encoded(self, sources: list[Tokens], targets: list[Tokens]) -> list[Encoded]:
        return [
            self.source_vocabulary_.encode(sources, "X"),
            self.target_vocabulary_.encode(targets, "y"),
        ]

    def _losses(self, weights: Any, pairs: list[Encoded], buckets: list[Bucket]) -> Array:
        from steepest.models.deep.networks.recurrent import target_losses

        layout = self._layout()

        def losses(bucket: Bucket, rows: Array) -> Array:
            return np.asarray(target_losses(layout, weights, *_batch(pairs, bucket, rows)))

        return np.array(each_row(buckets, losses), np.float64)

    def _layout(self) -> "Layout":
        from steepest.models.deep.networks.layout import layout_of
        from steepest.models.deep.networks.recurrent import Translator

        codes = self.source_vocabulary_.n_codes, self.target_vocabulary_.n_codes
        return layout_of(Translator, *codes, self._width)

    def _check_state(self) -> None:
        super()._check_state()
        self._expect("_width", (), kind="i")
        sides = self.source_vocabulary_, self.target_vocabulary_
        if not all(isinstance(side, TokenVocabulary) for side in sides):
            raise InputError("Seq2Seq's vocabularies have the wrong type")
        self._check_weights()


def _lengths(sides: Sequence[Encoded]) -> Array:
    return np.transpose([list(map(len, side)) for side in sides])


def _batch(pairs: Sequence[Encoded], bucket: Bucket, rows: Array) -> tuple[Array, ...]:
    return tuple(padded(side, rows, size) for side, size in zip(pairs, bucket.shape, strict=True))


def _refuse_long_pairs(sources: list[Tokens], targets: list[Tokens]) -> None:
    for row, (source, target) in enumerate(zip(sources, targets, strict=True)):
        if len(source) * len(target) > _MOST_TOKEN_PAIRS:
            raise InputError(
                f"Row {row} (counting from 0) pairs {len(source):,} tokens with {len(target):,}. "
                f"Attention weighs every pair of them, and the limit is {_MOST_TOKEN_PAIRS:,}. "
                "Split it into shorter pairs, such as sentences."
            )
