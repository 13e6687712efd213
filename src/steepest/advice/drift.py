"""What the training columns looked like, so that `predict` can name those that have changed."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from scipy.stats import betabinom

from steepest.advice.arrays import as_numbers
from steepest.advice.splits.choice import SplitPlan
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
_MOST_KEPT_CELLS, _MOST_NEW_LEVELS = 1_000_000, 5000  # Between the parts of a large table


@dataclass
class _Seen:
    """A column of new rows, so far."""

    rows: int = 0
    known: int = 0  # Cells that are not empty
    values: list[np.ndarray] = field(default_factory=list)  # Numbers: all, or a fair share
    far: int = 0
    is_absurd: bool = False
    levels: Counter[str] = field(default_factory=Counter)  # Labels: the known and the commonest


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

    def see(self, cells: pl.Series, seen: _Seen, share: float) -> None:
        values = as_numbers(cells.drop_nulls())
        low, high = self.knots[0], self.knots[-1]
        if len(values) and not low <= values.min() <= values.max() <= high:
            outside = values[(values < low) | (values > high)]
            beyond = np.maximum(low - outside, outside - high) / (high - low or np.inf)
            seen.far += int((beyond > _FAR).sum())
            seen.is_absurd |= bool((beyond > _ABSURD).any())
        if share < 1 and len(values):
            random = np.random.default_rng(seen.rows)
            values = random.choice(values, math.ceil(share * len(values)), replace=False)
        seen.values.append(values)

    def change(self, seen: _Seen, trained_on: int, luck: float) -> str | None:
        values = np.concatenate(seen.values)
        if factor := self._other_unit(np.abs(values[values != 0])):
            size = f"{10 ** round(abs(np.log10(factor))):,}"
            how = "larger" if factor > 1 else "smaller"
            return f"is roughly {size} times {how} than in training. Check its unit"
        # A long tail now and then gives an ordinary row that is far out.
        if seen.far > 5 * seen.known // trained_on or seen.is_absurd:
            return (
                f"is far outside its training range, {self.knots[0]:,.6g} to "
                f"{self.knots[-1]:,.6g}, in {seen.far:,} of {seen.rows:,} rows. Check its unit"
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
        strays = (
            float(np.abs(profile._shifts(part, part.total())).max()) for part in parts if part
        )
        return replace(profile, tolerance=_tolerance(strays))

    def see(self, cells: pl.Series, seen: _Seen, share: float) -> None:
        if len(seen.levels) > _MOST_LEVELS + 2 * _MOST_NEW_LEVELS:
            kept = {*self.levels, *dict(seen.levels.most_common(_MOST_NEW_LEVELS))}
            seen.levels = Counter({level: seen.levels[level] for level in kept})
        seen.levels.update(_count_levels(cells))

    def change(self, seen: _Seen, trained_on: int, luck: float) -> str | None:
        counts, total = seen.levels, seen.known
        new = sorted(counts.keys() - set(self.levels), key=lambda level: (-counts[level], level))
        count = total - sum(counts[level] for level in self.levels)
        usual = max(1.0, trained_on * (1 - self.gaps) - self.strangers)
        is_many = count / total > 0.01 + 1.5 * self.strangers / trained_on
        # The sum has a term for each row, and more rows than these would not change it
        fewer = min(1.0, _MOST_KEPT_CELLS / total)
        counted = round(count * fewer) - 1, round(total * fewer)
        chance = betabinom.sf(*counted, self.strangers + 0.5, usual) if is_many else 1.0
        # Where training had no rare value, the list of values is probably closed.
        if chance < _FALSE_ALARMS * (0.1 if self.strangers else 5):
            return (
                f"has values that training saw rarely or never, in {count:,} of {seen.rows:,} "
                f"rows: {listed(new, 3)}"
            )
        shifts = self._shifts(counts, total)
        most = int(np.abs(shifts).argmax())
        if abs(shifts[most]) > max(self.tolerance, luck):
            level, was = listed([self.levels[most]]), self.shares[most]
            return (
                f"has drifted: {level} is in {was + shifts[most]:.0%} of rows, and was in {was:.0%}"
            )
        return None

    def _shifts(self, counts: Counter[str], total: int) -> np.ndarray:
        """The change in each level's share."""
        return np.array([counts[level] for level in self.levels]) / total - self.shares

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
    def learn(
        cls, frame: pl.DataFrame, columns: Sequence[Column], split: SplitPlan
    ) -> "TableProfile":
        """Dates and the column of time are not watched: new rows are expected to be later."""
        rows = split.order
        if len(rows) > _MOST_ROWS:
            lots = np.random.default_rng([0, len(rows)]).random(len(rows))  # No table was drawn so
            rows = rows[lots < _MOST_ROWS / len(rows)]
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

    def _check_state(self) -> None:
        are_profiles = all(isinstance(profile, Profile) for profile in self.columns.values())
        if not (are_profiles and self.rows >= 1 and self.rows_each >= 1):
            raise InputError("the table's profile is invalid")


class Watch:
    """The changes in a table of `n_rows` that is seen part by part.

    Counts are of all its rows. Medians and shifts of numbers come from a fair share of them.
    """

    def __init__(self, profile: TableProfile | None, n_rows: int) -> None:
        self._profile = profile or TableProfile({}, 1, 1.0)
        self._seen = {name: _Seen() for name in self._profile.columns}
        self._n_rows = n_rows

    def see(self, frame: pl.DataFrame) -> None:
        share = 1.0
        if frame.height < self._n_rows:
            share = _MOST_KEPT_CELLS / max(1, len(self._seen)) / self._n_rows
        for name, seen in self._seen.items():
            cells = frame[name]
            self._profile.columns[name].see(cells, seen, share)
            seen.rows, seen.known = seen.rows + len(cells), seen.known + cells.count()

    def changes(self) -> list[str]:
        """Say of each column how the rows seen differ from training by more than luck would."""
        table, changes = self._profile, []
        for name, seen in self._seen.items():
            if not seen.rows:
                continue
            # The bound of Dvoretzky, Kiefer and Wolfowitz, shared among the columns
            variance = table.rows_each * (1 / seen.rows + 1 / table.rows)
            luck = math.sqrt(math.log(2 * len(table.columns) / _FALSE_ALARMS) * variance / 2)
            profile, gaps, change = table.columns[name], 1 - seen.known / seen.rows, None
            if seen.known:
                change = profile.change(seen, table.rows, luck / (1 - gaps) ** 0.5)
            if not change and gaps - profile.gaps > max(_MOVED, luck):
                change = f"is empty in {gaps:.0%} of rows, and was in {profile.gaps:.0%}"
            if change:
                changes.append(f"{name!r} {change}.")
        return changes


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
