"""The part of encoding that learns nothing, and so is done once a table and shared by all folds."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from steepest.tables.table import Column

# Scripts written without spaces count one character as a word, and so do a few telling signs.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = rf"[\w--[{_UNSPACED}]]+|[{_UNSPACED}\p{{Sc}}\p{{Extended_Pictographic}}%!?]"
_MILLISECONDS_A_DAY = 86_400_000


@dataclass(frozen=True)
class Categories:
    levels: pl.Series  # Sorted; a gap is the level ""
    codes: np.ndarray  # Each row's position in `levels`


@dataclass(frozen=True)
class WordCounts:
    words: pl.Series  # Sorted
    counts: sparse.csr_array  # Rows by words, as 1 + log(count)


Feature = np.ndarray | Categories | WordCounts  # Numbers are float64, with NaN for a gap
Key = tuple[str, str]  # The column, and which part of it: "value", or "month" of a date
Features = dict[Key, Feature]


def extract_features(frame: pl.DataFrame, columns: Iterable[Column]) -> Features:
    features: Features = {}
    for column in columns:
        name, cells = column.name, frame[column.name]
        if column.kind == "number":
            features[name, "value"] = cells.cast(pl.Float64).to_numpy()
        elif column.kind == "text":
            features[name, "words"] = _count_words(cells)
        elif column.kind == "date":
            features[name, "trend"] = in_days(cells).to_numpy()
            features[name, "month"] = _code(cells.dt.month())
            features[name, "weekday"] = _code(cells.dt.weekday())
            features[name, "hour"] = _code(cells.dt.hour())
        else:
            features[name, "level"] = _code(cells)
    return features


def in_days(moments: pl.Series) -> pl.Series:
    return moments.dt.epoch("ms") / _MILLISECONDS_A_DAY


def positions(values: pl.Series, known: pl.Series) -> np.ndarray:
    """Return where each value first stands in `known`, or -1."""
    if values.is_empty():
        return np.empty(0, np.int32)
    first = known.arg_unique()
    found = values.replace_strict(known.gather(first), first, default=-1, return_dtype=pl.Int32)
    return found.to_numpy(writable=True)


def _code(cells: pl.Series) -> Categories:
    text = cells.cast(pl.String).fill_null("")
    levels = text.unique().sort()
    return Categories(levels, text.cast(pl.Enum(levels)).to_physical().to_numpy())


def _count_words(cells: pl.Series) -> WordCounts:
    # Long runs of digits (phone numbers, references) say more as one word than as many.
    text = pl.first().fill_null("").str.to_lowercase().str.replace_all(r"[0-9]{5,}", "00000")
    lists = cells.to_frame().lazy().select(text.str.extract_all(_WORD)).collect().to_series()
    lengths = lists.list.len().to_numpy()
    words = _code(lists.filter(lengths > 0).explode())
    starts = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    counts = sparse.csr_array(
        (np.ones(len(words.codes)), words.codes.astype(np.int32), starts),
        shape=(len(cells), len(words.levels)),
    )
    counts.sum_duplicates()
    counts.data = 1 + np.log(counts.data)
    return WordCounts(words.levels, counts)
