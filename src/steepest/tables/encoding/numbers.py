"""A number column as features: its body, its tails, and marks for its usual value and its gaps.

Body plus tails is the value itself, so a straight line can still be fitted exactly. But a few far
values no longer set the slope for all the others.
"""

import math
from dataclasses import dataclass

import numpy as np

from steepest.core.stored import Stored
from steepest.errors import InputError

_SAMPLE_ROWS = 50_000
_BODY = 3.0  # The body ends this many interquartile ranges beyond the quartiles
_SPAN = 5.0  # After scaling, the training values lie at most this far apart
_REACH = 3.0  # A line is followed for this many training ranges beyond the range, then held
_WILD = 10.0  # A value this many times further out than any other is read as a gap
_LARGEST = 1e150  # Squares of anything larger overflow


@dataclass(frozen=True)
class NumberEncoding(Stored):
    low: float  # The range seen in training, without wild values
    high: float
    body_low: float
    body_high: float
    median: float  # Stands in for a gap
    centre: float
    scale: float
    tail_scale: float  # Zero if there is no feature for the tails
    marks_usual: bool  # Whether most rows hold a 0, or an end of the range, that may mean "none"
    marks_gaps: bool

    @classmethod
    def learn(cls, column: np.ndarray, rows: np.ndarray) -> "NumberEncoding | None":
        """Return None if these rows hold nothing to learn from."""
        seen = _sorted_sample(column[rows])
        values = _without_wild(seen[np.abs(seen) < _LARGEST])
        marks_gaps = len(values) < len(seen)
        if not len(values) or (values[0] == values[-1] and not marks_gaps):
            return None
        low, median, high = (float(values[i]) for i in (0, len(values) // 2, -1))
        body_low, body_high = _body(values, median)
        body = values.clip(body_low, body_high)
        tails = values - body
        is_flag = ((values == low) | (values == high)).all()
        marks_usual = bool(
            not is_flag and median in (low, high, 0) and (values == median).mean() > 0.5
        )
        scale = (high - low if is_flag else _scale(body)) or 1.0  # A flag weighs as a category does
        tail_scale = max(scale, _scale(tails)) if tails[0] < tails[-1] else 0.0
        centre = float(body.mean())
        return cls(
            low,
            high,
            body_low,
            body_high,
            median,
            centre,
            scale,
            tail_scale,
            marks_usual,
            marks_gaps,
        )

    @property
    def width(self) -> int:
        return 1 + (self.tail_scale > 0) + self.marks_usual + self.marks_gaps

    def is_gap(self, values: np.ndarray) -> np.ndarray:
        """Mark the values that are missing or wild."""
        margin = _WILD * (self.high - self.low) or _LARGEST
        return ~((values >= self.low - margin) & (values <= self.high + margin))

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """The distance from the median, free of units, with NaN for a gap."""
        return (np.where(self.is_gap(values), np.nan, values) - self.median) / self.scale

    def encode(self, values: np.ndarray, out: np.ndarray) -> None:
        """Write one feature in each of the first `width` rows of `out`."""
        gaps = self.is_gap(values)
        margin = _REACH * (self.high - self.low)
        body = values.clip(self.low - margin, self.high + margin, out=out[0])
        body[gaps] = self.median
        if self.tail_scale > 0:
            tail = out[1]
            tail[:] = body
            body.clip(self.body_low, self.body_high, out=body)
            tail -= body
            tail /= self.tail_scale
        if self.marks_usual:
            out[1 + (self.tail_scale > 0)] = body == self.median
        body -= self.centre
        body /= self.scale
        if self.marks_gaps:
            out[self.width - 1] = gaps

    def _check_state(self) -> None:
        if not all(map(math.isfinite, vars(self).values())) or self.scale <= 0:
            raise InputError("the scale of a number column is invalid")


def _scale(values: np.ndarray) -> float:
    """The deviation of sorted values; or more, so that a rare value is not hundreds of them out."""
    return max(float(values.std()), float(values[-1] - values[0]) / _SPAN)


def _sorted_sample(values: np.ndarray) -> np.ndarray:
    if len(values) > 2 * _SAMPLE_ROWS:
        chosen = np.random.default_rng(0).integers(len(values), size=_SAMPLE_ROWS)
        # The extremes keep the range true, and np.max gives NaN if there is any gap.
        extremes = [np.fmin.reduce(values), np.fmax.reduce(values), values.max()]
        values = np.append(values[chosen], extremes[: 2 + math.isnan(extremes[2])])
    return np.sort(values)


def _without_wild(values: np.ndarray) -> np.ndarray:
    """Drop the few sorted values that lie far beyond the range of all the others."""
    if len(values) < 10:
        return values
    # Counted among the values off the median, so that a mostly-zero column keeps its amounts.
    varied = values[values != values[len(values) // 2]]
    if len(varied) < 9:
        return values
    few = max(1, len(varied) // 20)
    inner_low = min(varied[few], values[few])
    inner_high = max(varied[-1 - few], values[-1 - few])
    if inner_low == inner_high:
        return values

    def count_wild(distances: np.ndarray) -> int:
        jumps = np.flatnonzero(distances[1:] > (1 + _WILD) * distances[:-1])
        return few - int(jumps[0]) if len(jumps) else 0

    above, below = (
        count_wild(values[-1 - few :] - inner_low),
        count_wild(inner_high - values[few::-1]),
    )
    return values[below : len(values) - above]


def _body(values: np.ndarray, median: float) -> tuple[float, float]:
    varied = values[values != median]
    if len(varied):
        lower, upper = varied[len(varied) // 4], varied[-1 - len(varied) // 4]
        lower, upper = min(float(lower), median), max(float(upper), median)
        spread = upper - lower
        if (
            max(lower - values[0], values[-1] - upper) > (_BODY + 1) * spread
        ):  # Tails worth the name
            return lower - _BODY * spread, upper + _BODY * spread
    return float(values[0]), float(values[-1])
