"""Any table as standardised numbers, by rules that are remembered for new rows."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.jobs.unsupervised.scales import NumberScale
from steepest.jobs.unsupervised.whole import COPIES, MOST_LEVELS, Whole, width_of
from steepest.tables.encoding.categories import CategoryEncoding, commonest
from steepest.tables.encoding.features import extract_features
from steepest.tables.encoding.text import TextEncoding
from steepest.tables.memory import Memory
from steepest.tables.reader import load_table
from steepest.tables.stream import TableStream, open_table, stream_table
from steepest.tables.table import Column, Kind, ReadOptions, Table

_KIND_OF_ID: dict[str, Kind] = {"number": "number", "date": "date", "string": "category"}
_RARE_ROWS, _RARE_LABELS = 20, 300  # Added to a sample that would lack them
_WHY_LEFT_OUT = {
    "id": "it is an id (--keep uses it)",
    "date": "it holds dates (--keep uses it)",
    "text": "it is free text",
    "category": "it holds categories",
}


@dataclass(frozen=True)
class Choice:
    """A table, the columns to learn from, and the reason for leaving out each of the others.

    If there is a `whole`, the table is a sample of it.
    """

    table: Table
    columns: tuple[Column, ...]
    excluded: dict[str, str]
    kept: frozenset[str]  # Those named by --keep
    whole: Whole | None = None

    @property
    def n_rows(self) -> int:
        return self.whole.stream.n_rows if self.whole else self.table.frame.height


def read_columns(
    source: Any,
    options: Mapping[str, Any],
    *,
    drop: str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    kinds: Collection[Kind] = ("number", "category"),
    reserved: Mapping[str, str | None] | None = None,
    memory: Memory | str | float | None = None,
    seed: int = 0,
    indicators: bool = True,
) -> Choice:
    """Read a path or a frame, and choose its columns of these `kinds` and those named in `keep`.

    `reserved` maps a flag, such as "label", to a column that has that role and no other.
    `indicators` says whether the job makes a column of each level, which takes memory.
    """
    drop, keep = ([names] if isinstance(names, str) else list(names) for names in (drop, keep))
    roles = [(flag, name) for flag, name in (reserved or {}).items() if name is not None]
    roles += [("keep", name) for name in keep]
    for flag, name in roles:
        if name in drop:
            raise InputError(f"The column {name!r} is given to both --{flag} and --drop.")
    limit, reading = Memory.of(memory), ReadOptions(**options)
    opened = open_table(source, reading, limit, skip=drop, copies=COPIES, seed=seed)
    choice = _chosen(opened.sample if isinstance(opened, TableStream) else opened, roles, kinds)
    width = width_of(choice.columns, indicators=indicators)
    if isinstance(opened, Table):
        if opened.frame.height * 8 * width * COPIES <= limit.spare:
            return choice
        choice = replace(choice, table=opened.take([]))
        del opened  # Its matrix would not fit, so it makes room for a stream
        opened = stream_table(source, reading, limit, skip=drop, copies=COPIES, seed=seed)

    whole, frame = Whole(opened, limit, width), opened.sample.frame
    least = {c.name: _RARE_ROWS for c in choice.columns if _hardly_varies(frame[c.name])}
    least |= {opened.column(str(n)).name: _RARE_LABELS for flag, n in roles if flag != "keep"}
    return replace(choice, table=whole.sample(least, seed), whole=whole)


def _hardly_varies(cells: pl.Series) -> bool:
    """Whether a sample, or a part of it, could make this column seem constant."""
    values = cells.drop_nulls()
    return len(values) < _RARE_ROWS or (values != values[len(values) // 2]).sum() < _RARE_ROWS


def _chosen(table: Table, roles: list[tuple[str, str]], kinds: Collection[Kind]) -> Choice:
    role_of: dict[str, str] = {}
    for flag, typed in roles:
        name = table.column(str(typed)).name
        if (other := role_of.setdefault(name, flag)) != flag:
            raise InputError(f"The column {name!r} is given to both --{other} and --{flag}.")

    excluded = {name: "dropped as asked" for name in table.raw.columns if name not in table.frame}
    columns = []
    for column in table.columns:
        role = role_of.get(column.name)
        if role not in (None, "keep"):
            continue
        if column.kind == "constant":
            excluded[column.name] = "it is constant"
        elif role == "keep" and column.kind == "id":
            columns.append(replace(column, kind=_KIND_OF_ID[column.made_of]))
        elif column.kind in kinds or (role == "keep" and column.kind == "date"):
            columns.append(column)
        elif role == "keep":
            why = _WHY_LEFT_OUT[column.kind]
            raise InputError(f"Cannot keep {column.name!r}: {why}, which this command cannot use.")
        else:
            excluded[column.name] = _WHY_LEFT_OUT[column.kind]
    kept = frozenset(name for name, role in role_of.items() if role == "keep")
    return Choice(table, tuple(columns), excluded, kept)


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
            reasons = "".join(
                f" {entry['column']!r} is left out: {entry['reason']}."
                for entry in layout.describe(replace(choice, whole=None))["excluded"][:5]
            )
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
        table, used = choice.table, {column.name for column in self.columns}
        excluded = choice.excluded | {
            column.name: "its values never vary, or never repeat"
            for column in choice.columns
            if column.name not in used
        }
        whole = choice.whole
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

    def _indicated_shares(self, name: str) -> np.ndarray:
        return self.shares[name] if self.shares[name][-1] else self.shares[name][:-1]

    def _features(self, frame: pl.DataFrame, names: Iterable[str]) -> Iterable[tuple[str, Any]]:
        by_name = {column.name: column for column in self.columns}
        return ((name, _feature(frame, by_name[name])) for name in names)

    def blank_row(self) -> pl.DataFrame:
        """One row of gaps, on which a model just read from a file can be tried."""
        dtypes = {"number": pl.Float64, "date": pl.Datetime}
        return pl.DataFrame(
            [pl.Series(c.name, [None], dtypes.get(c.kind, pl.String)) for c in self.columns]
        )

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


def name_rows(table: Table, rows: Iterable[int]) -> list[str]:
    """What the user calls these rows: "Order ID 1042" by the first id column, or else "row 17"."""
    ids = next((table.raw[c.name] for c in table.columns if c.kind == "id"), None)
    return [
        f"row {table.file_rows[row]}"
        if ids is None or ids[row] in (None, "")
        else f"{ids.name} {ids[row]!s:.40}"
        for row in map(int, rows)
    ]
