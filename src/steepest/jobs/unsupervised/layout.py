"""Any table as standardised numbers, by rules that are remembered for new rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.jobs.unsupervised.columns import Choice
from steepest.jobs.unsupervised.scales import NumberScale
from steepest.jobs.unsupervised.whole import MOST_LEVELS, Whole
from steepest.jobs.usable import IDLE, first_reasons
from steepest.tables.encoding.categories import CategoryEncoding, commonest
from steepest.tables.encoding.features import extract_features
from steepest.tables.encoding.text import TextEncoding
from steepest.tables.reader import load_table
from steepest.tables.table import Column, ReadOptions, Table


@dataclass(frozen=True, eq=False)
class Layout(Stored):
    """How each column becomes numbers. The matrix holds numbers, then categories, then words.

    A date counts as a number of days. A category's gap is its level "".
    """

    columns: tuple[Column, ...]
    numbers: dict[str, NumberScale]
    categories: dict[str, CategoryEncoding]
    shares: dict[str, np.ndarray]  # Of the rows at each of a category's levels, and then at others
    texts: dict[str, TextEncoding]

    @classmethod
    def learn(
        cls,
        choice: Choice,
        *,
        unskew: bool = True,
        most_levels: int = MOST_LEVELS,
        rows: np.ndarray | None = None,
    ) -> "Layout":
        """Learn from these rows, or all. A category keeps its `most_levels` commonest levels."""
        frame = choice.table.frame if rows is None else choice.table.frame[rows]
        numbers, categories, shares, texts = {}, {}, {}, {}
        for column in choice.columns:
            name, feature = column.name, _feature(frame, column)
            if column.kind == "text":
                if words := TextEncoding.learn(feature, np.arange(frame.height)):
                    texts[name] = words
            elif column.kind == "category":
                counts = np.bincount(feature.codes, minlength=len(feature.levels))
                common = commonest(counts, most_levels)
                if len(common) and counts.max() < frame.height:
                    shares[name] = np.append(counts[common], frame.height - counts[common].sum())
                    shares[name] = shares[name] / frame.height
                    levels = feature.levels.gather(common).to_numpy()
                    categories[name] = CategoryEncoding(levels)
            elif scale := NumberScale.learn(feature, unskew=unskew):
                numbers[name] = scale
        used = tuple(c for c in choice.columns if c.name in numbers | categories | texts)
        layout = cls(used, numbers, categories, shares, texts)
        if not used:
            reasons = first_reasons(layout._excluded(choice))
            raise InputError(f"{choice.table.name} has no column that can be used.{reasons}")
        return layout

    def measured_on(self, whole: Whole) -> "Layout":
        """With the means, deviations and shares of all the rows, where these are a sample's."""
        sums = np.zeros((3, len(self.numbers)))
        counts = {name: np.zeros(len(shares)) for name, shares in self.shares.items()}
        for part in whole.parts():
            scores = self.standardised(part.frame)  # Near 0 and 1, so their squares lose no digits
            gaps = np.isnan(scores)
            scores[gaps] = 0
            sums += [len(gaps) - gaps.sum(0), scores.sum(0), np.einsum("ij,ij->j", scores, scores)]
            for name, codes in self.codes(part.frame).items():
                counts[name] += np.bincount(codes, minlength=len(counts[name]))
        means = sums[1] / sums[0]
        deviations = np.sqrt(sums[2] / sums[0] - means**2)
        numbers = {
            name: replace(s, mean=s.mean + s.deviation * float(m), deviation=s.deviation * float(d))
            for (name, s), m, d in zip(self.numbers.items(), means, deviations, strict=True)
        }
        return replace(self, numbers=numbers, shares={n: c / c.sum() for n, c in counts.items()})

    def describe(self, choice: Choice) -> dict[str, Any]:
        """The entries that every report has."""
        table, whole, excluded = choice.table, choice.whole, self._excluded(choice)
        missing = whole.stream.missing if whole else {c.name: c.null_count() for c in table.frame}
        return {
            "table": table.name,
            "rows": choice.n_rows,
            "columns": [
                {"name": c.name, "kind": c.kind, "missing": missing[c.name]} for c in self.columns
            ],
            **({"streaming": whole.describe(table)} if whole else {}),
            "unskewed": [name for name, scale in self.numbers.items() if scale.is_bent],
            "excluded": [{"column": name, "reason": why} for name, why in excluded.items()],
            "reading": list(table.notes),
        }

    def read(self, source: Any, options: Mapping[str, Any]) -> Table:
        """Read new rows the way that the first were read."""
        return load_table(source, ReadOptions(**options), expect=self.columns)

    def standardised(self, frame: pl.DataFrame) -> np.ndarray:
        """A column for each of `numbers`, with mean 0 and variance 1, and NaN for a gap."""
        out = np.empty((frame.height, len(self.numbers)), order="F")
        for place, (name, values) in enumerate(self._features(frame, self.numbers)):
            out[:, place] = self.numbers[name].standardise(values)
        return out

    def codes(self, frame: pl.DataFrame) -> dict[str, np.ndarray]:
        """Each row's place in each category's `levels`; one past the end for a rare or new one."""
        return {
            name: self.categories[name].feature_of_level(feature)[feature.codes]
            for name, feature in self._features(frame, self.categories)
        }

    def words(self, frame: pl.DataFrame) -> sparse.csr_array:
        """TF-IDF of the text columns side by side, each in rows of length 2."""
        rows = np.arange(frame.height)
        blocks = [self.texts[name].encode(f, rows) for name, f in self._features(frame, self.texts)]
        return sparse.hstack([sparse.csr_array((frame.height, 0)), *blocks], format="csr")

    def matrix(self, frame: pl.DataFrame) -> np.ndarray:
        """The numbers, with a gap at the mean, and a centred indicator for each level. No words.

        Two rows in different categories are as far apart as two rows are in a number on average.
        """
        X = np.zeros((frame.height, len(self.feature_names)))
        start = len(self.numbers)
        X[:, :start] = np.nan_to_num(self.standardised(frame), copy=False)
        for name, codes in self.codes(frame).items():
            shares = self._indicated_shares(name)
            block = X[:, start : start + len(shares)]
            block[:] = (codes[:, None] == np.arange(len(shares))) - shares
            start += len(shares)
        return X

    @property
    def feature_names(self) -> list[str]:
        """A name for each column of `matrix`: `Age`, `Region=North`, `Region=(other)`."""
        names = list(self.numbers)
        for name, encoding in self.categories.items():
            levels = [*(level or "(empty)" for level in encoding.levels), "(other)"]
            names += [f"{name}={level}" for level in levels[: len(self._indicated_shares(name))]]
        return names

    def _excluded(self, choice: Choice) -> dict[str, str]:
        used = {column.name for column in self.columns}
        return choice.excluded | {c.name: IDLE for c in choice.columns if c.name not in used}

    def _indicated_shares(self, name: str) -> np.ndarray:
        return self.shares[name] if self.shares[name][-1] else self.shares[name][:-1]

    def _features(self, frame: pl.DataFrame, names: Iterable[str]) -> Iterable[tuple[str, Any]]:
        by_name = {column.name: column for column in self.columns}
        return ((name, _feature(frame, by_name[name])) for name in names)

    def _check_state(self) -> None:
        groups: list[tuple[Mapping[str, Any], type, tuple[str, ...]]] = [
            (self.numbers, NumberScale, ("number", "date")),
            (self.categories, CategoryEncoding, ("category",)),
            (self.texts, TextEncoding, ("text",)),
        ]
        for group, held, kinds in groups:
            names = [column.name for column in self.columns if column.kind in kinds]
            if names != list(group) or not all(isinstance(v, held) for v in group.values()):
                raise InputError("the model's columns do not fit their encodings")
        for name, encoding in self.categories.items():
            shares = self.shares.get(name)
            if not isinstance(shares, np.ndarray) or shares.shape != (encoding.width,):
                raise InputError("a category's shares do not fit its levels")


def _feature(frame: pl.DataFrame, column: Column) -> Any:
    """The column's values, days, `Categories` or `WordCounts`."""
    return next(iter(extract_features(frame, [column]).values()))
