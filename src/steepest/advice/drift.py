"""What the training columns looked like, so that `predict` can name those that have changed."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.stats import betabinom

from steepest.advice.splits import Split
from steepest.advice.splits_columns import as_numbers
from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.tables.names import listed
from steepest.tables.table import Column

_MOST_ROWS = 50_000
_KNOTS, _MOST_LEVELS, _STRETCHES = 41, 1000, 10
_MOVED = 0.2  # The share of the rows that must have moved, for a change to matter
_FAR, _ABSURD = 3, 100  # Training ranges beyond the training range
_OTHER_UNIT = 8  # The least factor that is called a change of unit
_FALSE_ALARMS = 1e-3  # A table, from the rows' luck alone


@dataclass(frozen=True, eq=False)
class NumberProfile(Stored):
    kind = "number"

    knots: np.ndarray  # From the least value to the greatest
    shares: np.ndarray  # Of the values, up to each knot
    sizes: np.ndarray  # Of those that are not zero: the least, the 1st, 50th and 99th percentile
    gaps: float
    tolerance: float  # How far a stretch of the training rows itself strays

    @classmethod
    def learn(cls, cells: pl.Series) -> "NumberProfile | None":
        values = as_numbers(cells)
        known = np.sort(values[np.isfinite(values)])
        if not known.any():
            return None
        knots = np.unique(_quantiles(known, np.linspace(0, 1, _KNOTS)))
        shares = np.searchsorted(known, knots, "right") / len(known)
        sizes = _quantiles(np.sort(np.abs(known[known != 0])), np.array([0, 0.01, 0.5, 0.99]))
        profile = cls(knots, shares, sizes, 1 - len(known) / len(values), 0.0)
        strays = (profile._distance(values[part]) for part in _stretches(len(values)))
        return replace(profile, tolerance=_tolerance(strays))

    def _distance(self, values: np.ndarray) -> float:
        """Kolmogorov and Smirnov's, at the knots."""
        values = np.sort(values[~np.isnan(values)])
        shares = np.searchsorted(values, self.knots, "right") / max(1, len(values))
        return float(np.abs(shares - self.shares).max()) if len(values) else 0.0

    def change(self, cells: pl.Series, trained_on: int, luck: float) -> str | None:
        values = as_numbers(cells.drop_nulls())
        if factor := self._other_unit(np.abs(values[values != 0])):
            size = f"{10 ** round(abs(np.log10(factor))):,}"
            how = "larger" if factor > 1 else "smaller"
            return f"is roughly {size} times {how} than in training. Check its unit"
        low, high = self.knots[0], self.knots[-1]
        beyond = np.maximum(low - values, values - high) / (high - low or np.inf)
        far = int((beyond > _FAR).sum())
        # A long tail now and then gives an ordinary row that is far out.
        if far > 5 * len(values) // trained_on or (beyond > _ABSURD).any():
            return (
                f"is far outside its training range, {low:,.6g} to {high:,.6g}, in {far:,} of "
                f"{len(cells):,} rows. Check its unit"
            )
        if self._distance(values) > max(self.tolerance, luck):
            was = self.knots[np.searchsorted(self.shares, 0.5)]
            return f"has drifted: its median is {np.median(values):,.4g}, and was {was:,.4g}"
        return None

    def _other_unit(self, sizes: np.ndarray) -> float | None:
        if not len(sizes):
            return None
        least, small, usual, large = self.sizes
        factor = float(np.median(sizes) / usual)
        if len(sizes) < 5:  # One small value tells little, unless none was ever nearly so small
            is_strange = (sizes > 30 * large) & (sizes > 3 * np.abs(self.knots).max())
            is_strange |= (sizes < least / 30) & (least > usual / 30)
            return factor if is_strange.all() else None
        beyond = (sizes > large).mean() if factor > 1 else (sizes < small).mean()
        return factor if beyond > 0.7 and not 1 / _OTHER_UNIT < factor < _OTHER_UNIT else None

    def _check_state(self) -> None:
        self._expect("knots", (max(1, self.knots.size),))
        self._expect("shares", self.knots.shape)
        self._expect("sizes", (4,))


@dataclass(frozen=True, eq=False)
class CategoryProfile(Stored):
    kind = "category"

    levels: np.ndarray  # The commonest of those that repeat, in lower case
    shares: np.ndarray  # Of each, among the cells that are not empty
    strangers: int  # About how many such cells a second training table would have outside them
    gaps: float
    tolerance: float

    @classmethod
    def learn(cls, cells: pl.Series) -> "CategoryProfile | None":
        counts, total = _count_levels(cells), cells.count()
        common = sorted(
            (level for level in counts if counts[level] > 1),
            key=lambda level: (-counts[level], level),
        )
        if not (common := common[:_MOST_LEVELS]):
            return None
        sizes = np.array([counts[level] for level in common])
        strangers = int(total - sizes.sum() + 2 * (sizes == 2).sum())  # After Good and Turing
        profile = cls(
            np.array(common, object), sizes / total, strangers, 1 - total / len(cells), 0.0
        )
        parts = (_count_levels(cells[part]) for part in _stretches(len(cells)))
        strays = (float(np.abs(profile._shifts(part)).max()) for part in parts if part)
        return replace(profile, tolerance=_tolerance(strays))

    def change(self, cells: pl.Series, trained_on: int, luck: float) -> str | None:
        counts, total = _count_levels(cells), cells.count()
        new = sorted(counts.keys() - set(self.levels), key=lambda level: (-counts[level], level))
        count = sum(counts[level] for level in new)
        usual = max(1.0, trained_on * (1 - self.gaps) - self.strangers)
        chance = betabinom.sf(count - 1, total, self.strangers + 0.5, usual) if count else 1.0
        is_many = count / total > 0.01 + 1.5 * self.strangers / trained_on
        # Where training had no rare value, the list of values is probably closed.
        if chance < _FALSE_ALARMS * (0.1 if self.strangers else 5) and is_many:
            return (
                f"has values that training saw rarely or never, in {count:,} of {len(cells):,} "
                f"rows: {listed(new, 3)}"
            )
        shifts = self._shifts(counts)
        most = int(np.abs(shifts).argmax())
        if abs(shifts[most]) > max(self.tolerance, luck):
            level, was = listed([self.levels[most]]), self.shares[most]
            return (
                f"has drifted: {level} is in {was + shifts[most]:.0%} of rows, and was in {was:.0%}"
            )
        return None

    def _shifts(self, counts: Counter[str]) -> np.ndarray:
        """The change in each level's share."""
        return np.array([counts[level] for level in self.levels]) / counts.total() - self.shares

    def _check_state(self) -> None:
        self._expect("shares", (max(1, self.levels.size),))
        if self.strangers < 0 or set(map(type, self.levels.tolist())) != {str}:
            raise InputError("a column's profile is invalid")


Profile = NumberProfile | CategoryProfile


@dataclass(frozen=True, eq=False)
class TableProfile(Stored):
    columns: dict[str, Profile]
    rows: int
    rows_each: float  # Of an entity, whose rows tell about as much as one

    @classmethod
    def learn(cls, frame: pl.DataFrame, columns: Sequence[Column], split: Split) -> "TableProfile":
        """Dates and the column of time are not watched: new rows are expected to be later."""
        rows = split.order
        if len(rows) > _MOST_ROWS:
            rows = rows[np.random.default_rng(0).random(len(rows)) < _MOST_ROWS / len(rows)]
        kinds: dict[str, type[Profile]] = {"number": NumberProfile, "category": CategoryProfile}
        watched = [c for c in columns if c.kind in kinds and c.name != split.column]
        drawn = frame[rows]
        found = {c.name: kinds[c.kind].learn(drawn[c.name]) for c in watched}
        sizes: np.ndarray = np.ones(1)
        if split.kind == "group" and split.clusters is not None:
            sizes = np.bincount(split.clusters)
        profiles = {name: profile for name, profile in found.items() if profile}
        return cls(profiles, len(rows), float(sizes @ sizes / sizes.sum()))

    @property
    def kinds(self) -> dict[str, str]:
        return {name: profile.kind for name, profile in self.columns.items()}

    def changes(self, frame: pl.DataFrame) -> list[str]:
        """Say of each column how these rows differ from training by more than luck would."""
        if frame.is_empty() or not self.columns:
            return []
        # The bound of Dvoretzky, Kiefer and Wolfowitz, shared among the columns
        variance = self.rows_each * (1 / frame.height + 1 / self.rows)
        luck = float(np.sqrt(np.log(2 * len(self.columns) / _FALSE_ALARMS) * variance / 2))
        changes = []
        for name, profile in self.columns.items():
            cells, change = frame[name], None
            gaps = 1 - cells.count() / len(cells)
            if gaps < 1:
                change = profile.change(cells, self.rows, luck / (1 - gaps) ** 0.5)
            if not change and gaps - profile.gaps > max(_MOVED, luck):
                change = f"is empty in {gaps:.0%} of rows, and was in {profile.gaps:.0%}"
            if change:
                changes.append(f"{name!r} {change}.")
        return changes

    def _check_state(self) -> None:
        are_profiles = all(isinstance(profile, Profile) for profile in self.columns.values())
        if not (are_profiles and self.rows >= 1 and self.rows_each >= 1):
            raise InputError("the table's profile is invalid")


def _quantiles(ordered: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return ordered[(shares * (len(ordered) - 1)).round().astype(int)]


def _stretches(n_rows: int) -> list[slice]:
    size = max(100, -(-n_rows // _STRETCHES))
    return [slice(start, start + size) for start in range(0, n_rows - 50, size)]


def _tolerance(strays: Iterable[float]) -> float:
    """A season or a region of the training table is nothing new."""
    return max(_MOVED, 1.25 * max(strays, default=0))


def _count_levels(cells: pl.Series) -> Counter[str]:
    counts = Counter[str]()
    for level, count in cells.drop_nulls().rename("level").value_counts().iter_rows():
        counts[str(level).lower()] += count
    return counts
