"""The points that `cluster` groups: a table's rows, in units where every column has its say."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.preprocessing import normalize

from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.jobs.unsupervised.columns import Choice
from steepest.jobs.unsupervised.layout import Layout
from steepest.models.decomposition.pca import PCA

_ORDINARY = 3.0  # Standard deviations. Farther values are drawn in, or each would take a cluster
_WILD = 3.0  # Times the range of nearly all the values
MOST_CODES = 3  # A number with so few values is a code, and counts for no more than a category
_FEWEST_WORDS = 6  # In a typical cell. Shorter text is names, if there are other columns
_MOST_WORDS = 20_000
_MOST_THEMES = 64
_MOST_TEXTS_FOR_THEMES = 50_000


def without_names(choice: Choice) -> Choice:
    """Leave out short text, such as people's names, unless it is asked for or is all there is."""
    frame, short = choice.table.frame, {}
    for column in choice.columns:
        if column.kind == "text" and column.name not in choice.kept:
            words = frame[column.name].drop_nulls().head(5000).str.count_matches(r"\w+")
            short[column.name] = np.median(words.to_numpy()) < _FEWEST_WORDS
    if len(short) == len(choice.columns) or not all(short.values()):
        return choice
    excluded = choice.excluded | dict.fromkeys(short, "it holds short texts (--keep uses it)")
    columns = tuple(column for column in choice.columns if column.name not in short)
    return replace(choice, columns=columns, excluded=excluded)


@dataclass(frozen=True, eq=False)
class Themes(Stored):
    """Text as its direction among the main patterns of words that occur together.

    A word counts once in a row, whichever text column has it, and by the inverse square root of
    its frequency, as in correspondence analysis. With TF-IDF, the commonest words rule the axes.
    """

    words: np.ndarray
    places: np.ndarray  # In `words`, for each of the layout's words; -1 if it is not used
    weights: np.ndarray
    axes: np.ndarray
    centre: np.ndarray
    length: float

    @classmethod
    def learn(cls, layout: Layout, counts: sparse.csr_array, seed: int) -> "Themes | None":
        spelt = np.concatenate([text.words for text in layout.texts.values()])
        words, places = np.unique(spelt, return_inverse=True)
        rows = counts.shape[0]
        frequency = _presence(counts, places, len(words)).sum(axis=0)
        telling = [w not in ENGLISH_STOP_WORDS and w.isalpha() and _is_long(w) for w in words]
        usable = (frequency >= (3 if rows > 1000 else 2)) & (frequency < rows)
        if (usable & telling).sum() > 1:
            usable &= telling
        kept = np.sort(
            np.argsort(-frequency * usable, kind="stable")[: min(usable.sum(), _MOST_WORDS)]
        )
        if len(kept) < 2:
            return None
        new_place = np.full(len(words), -1)
        new_place[kept] = np.arange(len(kept))
        weights, places = frequency[kept] ** -0.5, new_place[places]
        chosen = np.random.default_rng(seed).permutation(rows)[:_MOST_TEXTS_FOR_THEMES]
        matrix = normalize(_presence(counts[np.sort(chosen)], places, len(kept)).multiply(weights))
        count = min(_MOST_THEMES, max(2, rows // 20), len(kept))
        pca = PCA(count, tol=0.05, random_state=seed).fit(matrix)
        axes = pca.components_.astype(np.float32)
        themes = cls(words[kept], places, weights, axes, axes @ pca.mean_, 1.0)
        # The leading theme counts as much as a column of numbers
        widest = themes.points(themes.presence(counts[chosen])).std(axis=0).max()
        return replace(themes, length=float(1 / widest)) if widest > 0 else None

    def presence(self, counts: sparse.csr_array) -> sparse.csr_array:
        return _presence(counts, self.places, len(self.words))

    def points(self, presence: sparse.csr_array) -> np.ndarray:
        """A row without a known word is at the origin."""
        points = normalize(normalize(presence.multiply(self.weights)) @ self.axes.T - self.centre)
        return points * self.length * (np.diff(presence.indptr) > 0)[:, None]

    def _check_state(self) -> None:
        self._expect("weights", (len(self.words),))
        self._expect("places", (np.size(self.places),), kind="i")
        self._expect("axes", (np.size(self.centre), len(self.words)))
        if self.places.max() >= len(self.words):
            raise InputError("the model's words do not fit their places")


def _is_long(word: str) -> bool:
    return len(word) > 2 or not word.isascii()


def _presence(counts: sparse.csr_array, places: np.ndarray, width: int) -> sparse.csr_array:
    used = np.flatnonzero(places >= 0)
    merge = sparse.csr_array((np.ones(len(used)), (used, places[used])), (len(places), width))
    return (counts @ merge).sign()


@dataclass(frozen=True, eq=False)
class Space(Stored):
    """Scores times `weights`, then an indicator for each category's levels, then `themes`."""

    layout: Layout
    means: np.ndarray  # Of the layout's standardised numbers, without their wild values
    deviations: np.ndarray
    weights: np.ndarray
    themes: Themes | None

    @classmethod
    def learn(cls, choice: Choice, seed: int) -> tuple["Space", sparse.csr_array | None]:
        """The space, and which words each row has."""
        layout, frame = Layout.learn(choice), choice.table.frame
        values = np.array([frame[name].drop_nulls().n_unique() for name in layout.numbers])
        weights, themes, presence = np.where(values <= MOST_CODES, 0.5**0.5, 1.0), None, None
        if layout.texts:
            counts = layout.words(frame)
            if themes := Themes.learn(layout, counts, seed):
                presence = themes.presence(counts)
            elif not layout.feature_names:
                raise InputError(
                    f"The texts in {choice.table.name} share too few words to cluster."
                )
        tame = [_without_wild_values(column) for column in layout.standardised(frame).T]
        means, deviations = (np.array([f(column) for column in tame]) for f in (np.mean, np.std))
        return cls(layout, means, deviations, weights, themes), presence

    @property
    def width(self) -> int:
        return len(self.layout.feature_names) + (len(self.themes.centre) if self.themes else 0)

    def scores(self, frame: pl.DataFrame) -> np.ndarray:
        """The numbers in standard deviations, with far ones drawn in, and NaN for a gap."""
        scores = (self.layout.standardised(frame) - self.means) / self.deviations
        far = np.abs(scores) > _ORDINARY
        scores[far] = np.copysign(
            _ORDINARY + np.log1p(np.abs(scores[far]) - _ORDINARY), scores[far]
        )
        return scores

    def points(self, frame: pl.DataFrame, presence: sparse.csr_array | None = None) -> np.ndarray:
        points = self.layout.matrix(frame)
        points[:, : len(self.weights)] = np.nan_to_num(self.scores(frame)) * self.weights
        if self.themes is None:
            return points
        if presence is None:
            presence = self.themes.presence(self.layout.words(frame))
        return np.hstack([points, self.themes.points(presence)])

    def category_blocks(self) -> list[slice]:
        """Where each category's indicators are."""
        blocks, start = [], len(self.weights)
        for shares in self.layout.shares.values():
            blocks.append(slice(start, start + len(shares) - int(shares[-1] == 0)))
            start = blocks[-1].stop
        return blocks

    def _check_state(self) -> None:
        for name in ("means", "deviations", "weights"):
            self._expect(name, (len(self.layout.numbers),))
        words = sum(text.width for text in self.layout.texts.values())
        if self.themes is not None and len(self.themes.places) != words:
            raise InputError("the model's themes do not fit its words")


def _without_wild_values(column: np.ndarray) -> np.ndarray:
    """One typing error would otherwise set the column's scale, and so silence the column."""
    known = column[~np.isnan(column)]
    low, high = np.quantile(known, 0.02, method="higher"), np.quantile(known, 0.98, method="lower")
    tame = known[np.abs(known - (low + high) / 2) <= _WILD * (high - low)]
    return tame if high > low else known
