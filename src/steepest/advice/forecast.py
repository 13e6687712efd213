"""The learning curve, and what it says of more rows.

No single curve is fitted. Thousands are drawn from three families, each is weighed by how well it
follows the measured points, and the forecast is their spread. Curves that agree on the points can
level off anywhere, so no ceiling is claimed.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from steepest.advice.bench import Bench, ExperimentError, Run
from steepest.advice.yardstick import Yardstick

FACTORS = (2, 4, 10)
_HALVINGS = 3
_FEWEST_ROWS = 4
_DRAWS = 2000  # Of each family
_SATURATED = 0.6  # Parameters a row
_MOST_SLACK = 0.15
_UNLIKELY = 5.0  # As a log of the odds
_HEAVY_TAILS = 4  # Degrees of freedom: one odd point must not decide the forecast


def measure_curve(bench: Bench) -> list[Run]:
    """The model on ever fewer rows, the most first."""
    model, top = bench.subject.model, bench.share_used

    def run(share: float) -> Run | None:
        try:
            return bench.run(model, share, seen=share <= top)
        except ExperimentError:
            if share >= top:
                raise
            return None  # Too few rows for this model

    halves = [top / 2**halving for halving in range(1, _HALVINGS + 1)]
    shares = sorted({1.0, top, *(s for s in halves if s * bench.full_rows >= _FEWEST_ROWS)})
    return [found for found in bench.each(run, shares[::-1]) if found]


def largest_fit(curve: list[Run]) -> Run:
    """The model's run on as many rows as the experiments have."""
    return next(run for run in curve if run.seen)


def reducible_share(run: Run, held_out: float, stick: Yardstick) -> float:
    """The share of the loss that the gap between training and held-out rows puts down to variance.

    With d parameters and m rows, least squares has training loss s(1 - d/m) and held-out loss
    s / (1 - d/m), so their geometric mean is s, its loss on endless rows.
    """
    train = run.training_loss(stick)
    return 0.0 if train is None or not train < held_out else 1 - math.sqrt(train / held_out)


@dataclass(frozen=True)
class Forecast:
    """Curves of loss against rows, both as multiples of those at the last measured point."""

    reducible: np.ndarray  # By curve: the share of the loss that rows can remove
    exponent: np.ndarray
    start: np.ndarray  # The loss with no rows, where it is bounded
    slack: np.ndarray  # By curve: a departure from its family, for each doubling
    stretch: np.ndarray
    weight: np.ndarray
    gap: float  # The reducible share, as the training loss tells it

    @classmethod
    def of(cls, bench: Bench, curve: list[Run], stick: Yardstick) -> "Forecast":
        held_out, random = bench.held_out, np.random.default_rng(0)
        seen = largest_fit(curve)
        gap = reducible_share(seen, held_out.loss(stick, seen.predicted), stick)
        gap = min(0.98, max(1e-4, gap * seen.rows / curve[0].rows))
        start = held_out.loss(stick, bench.guesses) / held_out.loss(stick, curve[0].predicted)
        reducible, exponent, starts = _draw(gap, start, random)
        log_weight, missed = np.zeros(len(reducible)), np.full(len(reducible), gap / 2)
        for step, (larger, smaller) in enumerate(pairwise(curve)):
            measured = held_out.gain(stick, smaller.predicted, larger.predicted)
            high, low = (
                _log_loss(reducible, exponent, starts, run.rows / curve[0].rows)
                for run in (smaller, larger)
            )
            # Far from the last point, a family may be wrong without harm.
            misfit = 0.15 * (1 + step) * (np.abs(high - low) + abs(measured.value)) + 1e-4
            miss = measured.value - (high - low)
            # With about as many parameters as rows, the loss peaks and falls again.
            for run, expected, doubt in ((smaller, 0.5, 0.6), (larger, -0.05, 0.25)):
                erratic = (exponent == 0) & (reducible * curve[0].rows > _SATURATED * run.rows)
                erratic &= not bench.subject.grows
                miss[erratic], misfit[erratic] = measured.value - expected, doubt
            spread = np.hypot(measured.error, misfit)
            log_weight -= np.log(spread) + 2.5 * np.log1p((miss / spread) ** 2 / _HEAVY_TAILS)
            if step == 0:
                missed = np.sqrt((miss**2 - spread**2).clip(0, _MOST_SLACK**2))
        room = _room_to_fall(bench, curve, stick)
        if bench.subject.whole_rows and (whole := bench.problem.whole):
            # The curve is a sample's, and far steeper than a model of fixed size is on every row
            parameters = whole.width * max(1, bench.problem.n_classes)
            room = min(room, 2 * max(gap, parameters / curve[0].rows))
        log_weight -= _UNLIKELY * (reducible > room)
        weight = np.exp(np.nan_to_num(log_weight - np.nanmax(log_weight), nan=0.0))
        slack, stretch = random.standard_normal((2, len(weight)))
        slack, stretch = 0.5 * missed * slack, np.exp(0.3 * stretch)
        return cls(reducible, exponent, starts, slack, stretch, weight, gap)

    def gain(self, factor: float, *, on_average: bool = False) -> tuple[float, float, float]:
        """The logarithm of (loss now / loss then): its median, and a 95% range.

        One measurement may stray from the curve, and even be worse. Their average does not.
        """
        gains = -_log_loss(self.reducible, self.exponent, self.start, factor) * self.stretch
        gains += (not on_average) * self.slack * math.sqrt(abs(math.log2(factor)))
        levels = (0.5, 0.025, 0.975)
        middle, low, high = np.quantile(gains, levels, weights=self.weight, method="inverted_cdf")
        return float(middle), float(low), float(high)


def _room_to_fall(bench: Bench, curve: list[Run], stick: Yardstick) -> float:
    """The held-out loss does not fall below the training loss, unless that is falling too."""
    top, *smaller = [loss for run in curve if (loss := run.training_loss(stick)) is not None]
    if not smaller or not top > 0.99 * smaller[0]:
        return 1.0
    return max(0.02, 1 - top / bench.held_out.loss(stick, curve[0].predicted))


def _draw(gap: float, start: float, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """A model of fixed size, a power law, and a power law that leaves the baseline slowly."""
    near_gap = gap * np.exp(random.normal(-0.3, 0.6, 2 * _DRAWS))
    anywhere = np.exp(random.uniform(math.log(min(gap, 0.01)), 0, 2 * _DRAWS))
    flexible = np.where(random.random(2 * _DRAWS) < 0.4, near_gap, anywhere)
    # A model that fits its rows perfectly does not show how many parameters it has to spare.
    shown = min(gap, 0.75)
    odds = shown / (1 - shown) * np.exp(random.normal(0, 0.25 if gap < 0.75 else 0.7, _DRAWS))
    reducible = np.concatenate([odds / (1 + odds), np.where(flexible < 1, flexible, anywhere)])
    exponent = [
        np.zeros(_DRAWS),
        random.uniform(0.25, 1.1, _DRAWS),
        random.uniform(0.3, 1.5, _DRAWS),
    ]
    starts = np.repeat([math.inf, math.inf, start if start > 1 else math.inf], _DRAWS)
    return reducible.clip(0, 0.99), np.concatenate(exponent), starts


def _log_loss(reducible: np.ndarray, exponent: np.ndarray, start: np.ndarray, rows: float) -> Any:
    lasting = 1 - reducible
    fixed_size = lasting / (1 - reducible / rows).clip(0.05 * lasting)  # Exact for least squares
    unlearned = reducible / (start - lasting)
    power_law = lasting + reducible / (unlearned + (1 - unlearned) * rows**exponent)
    return np.log(np.where(exponent == 0, fixed_size, power_law))


def scores_with_more_rows(
    bench: Bench, forecast: Forecast, stick: Yardstick, factor: float
) -> dict[str, Any]:
    """The score on `factor` times the rows: today's interval, moved and widened by the forecast."""
    subject = bench.subject
    score = subject.score
    if None in (score["low"], score["high"]):
        return {"factor": factor, "value": score["value"], "low": None, "high": None}
    now = stick.loss(score["value"])
    # The more variance, the more one fit differs from another
    luck = math.sqrt(1 + forecast.gap / 2)
    better, worse = sorted(luck * math.log(stick.loss(score[end]) / now) for end in ("low", "high"))
    gain = forecast.gain(factor)
    # A fold learns from fewer rows than the final model does.
    everything = forecast.gain(factor * len(subject.problem.y) / bench.full_rows)
    ends = (
        stick.value(now * math.exp(min(50, change - gain[0])))
        for change in (
            -math.hypot(better, everything[2] - gain[0]),
            math.hypot(worse, gain[0] - gain[1]),
        )
    )
    low, high = sorted(ends)
    if stick.higher_is_better and subject.metric != "r2":
        low = max(0.0, low)
    value = max(low, stick.value(now * math.exp(-gain[0])))
    return {"factor": factor, "value": value, "low": low, "high": high}


def describe_curve(bench: Bench, curve: list[Run], stick: Yardstick) -> dict[str, list[Any]]:
    points, scale = [], bench.to_score(stick, curve[0])
    for run in reversed(curve):
        loss = scale * bench.held_out.loss(stick, run.predicted)
        margin = math.exp(min(50, bench.held_out.level(stick, run.predicted).margin))
        low, high = sorted((stick.value(loss / margin), stick.value(loss * margin)))
        points.append((round(run.rows), training_score(run, stick), stick.value(loss), low, high))
    keys = ("rows", "train", "held_out", "low", "high")
    return dict(zip(keys, map(list, zip(*points, strict=True)), strict=True))


def training_score(run: Run, stick: Yardstick) -> float | None:
    loss = run.training_loss(stick)
    return None if loss is None else stick.value(loss)
