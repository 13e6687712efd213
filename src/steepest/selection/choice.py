"""Choosing among predictions for the same rows, or blending them, without flattering the choice."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import norm
from scipy.optimize import minimize
from scipy.special import xlogy

from steepest.selection.problem import Problem, shares_of

Choice = dict[tuple[int, int], float]  # The share of each chosen entry, and place on its path

_TINY = 1e-15
_LEAST_SHARE = 0.04
_PULL = 10.0
_SCALE = 30.0  # Of the cost, to near the unit curvature from which SLSQP starts
_MOST_BLENDED_ROWS = 40_000
# A gain is a tie if it is under this share of the loss; or if it is under so many standard errors
# and no more than a few free parameters would gain by chance.
_NEGLIGIBLE, _ERRORS, _FREE_PARAMETERS = 5e-4, 2.0, 2.0


@dataclass(frozen=True)
class Judge:
    """A loss on some rows. It reads one number a row: a value, or the true class's probability."""

    kind: str  # "log_loss", "poisson_deviance", "rmse" or "mae"
    y: np.ndarray
    share: np.ndarray  # Each row's weight, adding up to one

    @classmethod
    def of(cls, problem: Problem, rows: np.ndarray, metric: str | None = None) -> "Judge":
        """Accuracy and its kin jump with chance, so classifiers are judged by log loss."""
        kind = {"classification": "log_loss", "count": "poisson_deviance"}.get(problem.task, "rmse")
        kind = {"mae": "mae", "rmse": "rmse", "r2": "rmse"}.get(metric or "", kind)
        return cls(kind, problem.y[rows], shares_of(problem.weights, rows))

    def take(self, chosen: np.ndarray | slice) -> "Judge":
        return Judge(self.kind, self.y[chosen], self.share[chosen] / self.share[chosen].sum())

    def read(self, predicted: np.ndarray) -> np.ndarray:
        return predicted[np.arange(len(self.y)), self.y] if predicted.ndim == 2 else predicted

    def losses(self, values: np.ndarray) -> np.ndarray:
        if self.kind == "log_loss":
            return -np.log(values.clip(_TINY))
        if self.kind == "poisson_deviance":
            return 2 * (xlogy(self.y, self.y / values.clip(_TINY)) - self.y + values)
        return np.abs(values - self.y) if self.kind == "mae" else (values - self.y) ** 2

    def slopes(self, values: np.ndarray) -> np.ndarray:
        if self.kind == "log_loss":
            return -1 / values.clip(_TINY)
        if self.kind == "poisson_deviance":
            return 2 - 2 * self.y / values.clip(_TINY)
        return np.sign(values - self.y) if self.kind == "mae" else 2 * (values - self.y)

    def loss(self, values: np.ndarray) -> float:
        loss = float(self.share @ self.losses(values))
        return math.inf if math.isnan(loss) else loss

    def in_units(self, loss: float) -> float:
        return math.sqrt(loss) if self.kind == "rmse" else loss

    def gain(self, better: np.ndarray, worse: np.ndarray) -> tuple[float, float]:
        """By how much one lowers the other's loss, and the standard error of that."""
        gains = self.losses(worse) - self.losses(better)
        gain = float(self.share @ gains)
        return gain, float(norm(self.share * (gains - gain), check_finite=False))

    def is_tie(self, better: np.ndarray, worse: np.ndarray) -> bool:
        (gain, error), loss = self.gain(better, worse), self.loss(better)
        by_chance = min(_ERRORS * error, _FREE_PARAMETERS * self._nat(loss))
        return gain <= max(_NEGLIGIBLE * loss, by_chance)

    def _nat(self, loss: float) -> float:
        """The fall in the mean loss that makes all the rows together e times as likely."""
        return (1.0 if self.kind == "log_loss" else 2 * loss) * float(self.share @ self.share)

    def blend(self, values: np.ndarray) -> np.ndarray:
        """The shares of the rows of `values` whose sum has the least loss. Small ones are zero."""
        step = slice(None, None, 1 + len(self.y) // _MOST_BLENDED_ROWS)
        judge, values = self.take(step), values[:, step]
        losses = np.array([judge.loss(row) for row in values])
        shares = np.zeros(len(values))
        if not 0 < losses.min() < math.inf:
            shares[losses.argmin()] = 1
            return shares
        usable = np.flatnonzero(losses < 10 * losses.min())
        values, least = values[usable], losses.min()
        # Few rows cannot tell the shares apart, so a prior draws them towards an even split
        pull = _PULL * self._nat(least)
        if self.kind != "log_loss":  # Heavy tails leave fewer rows that count; normal errors give 2
            pull *= max(1, (judge.losses(values[losses[usable].argmin()]) / least).var() / 2)

        def cost(trial: np.ndarray) -> tuple[float, np.ndarray]:
            mixed = trial @ values
            slopes = values @ (judge.share * judge.slopes(mixed))
            # The shares add up to one, so what all the slopes have in common is only rounding
            slopes += 2 * pull * trial - slopes.mean()
            loss = judge.loss(mixed) + pull * trial @ trial
            return _SCALE * loss / least, _SCALE * slopes / least

        even = np.full(len(usable), 1 / len(usable))
        total = {"type": "eq", "fun": lambda trial: trial.sum() - 1, "jac": np.ones_like}
        found = minimize(
            cost,
            even,
            jac=True,
            method="SLSQP",
            bounds=[(0, 1)] * len(usable),
            constraints=total,
            options={"ftol": 3e-5, "maxiter": 40},
        ).x
        shares[usable] = np.where(found >= min(_LEAST_SHARE, found.max()), found, 0)
        return shares / shares.sum()


def choose(judge: Judge, paths: Sequence[np.ndarray], *, may_blend: bool) -> Choice:
    """Pick the simplest entry that ties with the best that can be had, or else that blend.

    `paths` has for each entry, the simplest first, a row of values for each place on its path.
    """
    places = [int(np.argmin([judge.loss(values) for values in path])) for path in paths]
    values = np.array([path[place] for path, place in zip(paths, places, strict=True)])
    shares = np.eye(len(paths))[np.argmin([judge.loss(row) for row in values])]
    if may_blend and len(paths) > 1:
        blended = judge.blend(values)
        shares = min(shares, blended, key=lambda option: judge.loss(_mix(option, values)))
    best = _mix(shares, values)
    for entry, place in enumerate(places):
        if judge.is_tie(best, values[entry]):
            return {(entry, place): 1.0}
    return {
        (entry, places[entry]): float(shares[entry]) for entry in np.flatnonzero(shares).tolist()
    }


def choose_without(
    judge: Judge, paths: Sequence[np.ndarray], hidden: np.ndarray, *, may_blend: bool
) -> Choice:
    """Choose as if the `hidden` rows were not there."""
    if hidden.all():
        return {(0, 0): 1.0}
    return choose(judge.take(~hidden), [path[:, ~hidden] for path in paths], may_blend=may_blend)


def _mix(shares: np.ndarray, values: np.ndarray) -> np.ndarray:
    return shares[shares > 0] @ values[shares > 0]
