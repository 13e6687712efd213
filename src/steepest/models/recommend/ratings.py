"""The model of ratings: rating = mean + scale * (user . item + user's bias + item's bias).

A user's vector is [factors, bias, 1] and an item's is [factors, 1, bias], so one product gives
the bracket. With a given penalty, the cost is the course's. Without one the penalties are learned,
by variational Bayes (as in Lim and Teh, with a variance for each entry):

- Each entry has its own penalty: the noise's variance over that entry's variance among users.
- A regression allows for the doubt about the vectors that it holds still.
- A vector is drawn not towards zero, but towards what its pattern of ratings suggests. Which
  films people chose to see says much about their taste, whatever they thought of them.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steepest.core.arrays import Array
from steepest.core.stored import Stored
from steepest.models.recommend._prior_kernels import PENALTIES, learn_penalties
from steepest.models.recommend.links import Links, Span
from steepest.models.recommend.pattern import N_TRAITS, find_directions, traits_of
from steepest.models.recommend.sweeps import NONE, solve
from steepest.models.recommend.vectors import LINE, zero_vectors

# Of conjugate gradients, from the last sweep's answer. Spare factors make a regression nearly
# singular, and two steps left it so far from solved that each sweep magnified rounding tenfold.
_STEPS = 4
# In units of the ratings' deviation
_FIRST_PENALTY = 4.0
_FIRST_NOISE = 0.7
# A factor's penalty is held below this many times the strength of a pattern in pure noise. EM would
# otherwise switch off every factor of a sparse table before any had found its pattern.
_FIRST_CEILING, _LAST_CEILING = 0.5, 1.75
_SWEEPS_TO_LAST_CEILING = 15
_TRAIT_PENALTY = 100.0
_START_FROM_PATTERN, _START_AT_RANDOM = 0.15, 0.05


@dataclass(frozen=True, eq=False)
class RatingRule(Stored):
    """How a user's ratings give that user's vector. Arrays that are not used have no rows."""

    mean: float
    scale: float
    n_factors: int
    penalty: Array
    item_doubt: Array
    directions: Array  # Of `traits_of`
    effects: Array  # Of each trait on the vector

    def weigh(self, links: Links) -> Links:
        return replace(links, values=((links.values - self.mean) / self.scale).astype(np.float32))

    def fold_in(self, links: Links, items: Array) -> Array:
        users = _Side(self.weigh(links), self.n_factors, is_users=True)
        users.penalty = self.penalty
        if len(self.directions):
            users.expected[:] = traits_of(links, self.directions) @ self.effects
        links.reduce(lambda span: (users.solve(span, items, self.item_doubt, 2 * items.shape[1]),))
        return users.vectors

    def check(self, n_items: int, size: int) -> bool:
        arrays = (self.penalty, self.item_doubt, self.directions, self.effects)
        return (
            all(array.dtype == np.float32 and array.flags.c_contiguous for array in arrays)
            and size - LINE < self.n_factors + 2 <= size
            and self.penalty.shape == (size,)
            and self.item_doubt.shape in (NONE.shape, (n_items, size))
            and self.directions.shape in (NONE.shape, (n_items, LINE))
            and self.effects.shape == (N_TRAITS, size)
        )


class _Side:
    """The users or the items, fitted under the penalty that they are given."""

    def __init__(self, links: Links, n_factors: int, *, is_users: bool) -> None:
        self.links, self.vectors = links, zero_vectors(len(links), n_factors + 2)
        self.bias, one = (n_factors, n_factors + 1) if is_users else (n_factors + 1, n_factors)
        self.n_factors = n_factors
        self.vectors[:, one] = 1
        self.free = np.zeros(self.vectors.shape[1], np.float32)
        self.free[:n_factors] = self.free[self.bias] = 1
        self.penalty = np.where(self.free, np.float32(_FIRST_PENALTY), np.float32(1))
        self.expected = self.vectors.copy()
        self.effects = np.zeros((N_TRAITS, len(self.free)), np.float32)
        self.effects[0, one] = 1  # The first trait is always 1
        self.doubt = NONE
        self.foreseen = np.zeros(len(self.free))  # The mean square of each `expected` entry

    def solve(self, span: Span, fixed: Array, fixed_doubt: Array, steps: int = _STEPS) -> float:
        given: dict[str, Any] = {
            "expected": self.expected,
            "fixed_doubt": fixed_doubt,
            "doubt": self.doubt,
        }
        return solve(self.links, span, fixed, self.vectors, self.penalty, self.free, steps, **given)

    def fit(self, other: "_Side", noise: float, ceiling: float) -> float:
        self.links.reduce(lambda span: (self.solve(span, other.vectors, NONE),))
        return noise


class _LearningSide(_Side):
    """A side that learns its own prior, by one step of EM after each fit."""

    def describe(self, directions: Array, shrinkage: float) -> None:
        self.directions, self.shrinkage = directions, shrinkage
        self.traits = traits_of(self.links, directions)
        self.doubt = zero_vectors(*self.vectors.shape)
        # A row with few ratings moves only part of the way from its prior: plain EM would crawl
        counts = self.links.counts[:, None]
        weighted = self.traits * (counts / (counts + 1)).astype(np.float32)
        self._ridge = np.r_[0, np.full(N_TRAITS - 1, _TRAIT_PENALTY)][:, None]
        gram = weighted.T.astype(np.float64) @ self.traits
        self._inverse = np.linalg.inv(gram + np.diag(self._ridge[:, 0]))
        self._mean_products = gram / gram[0, 0]
        self._change = np.zeros_like(self.effects)
        self._next_penalty, self._n_linked = self.penalty, int(np.count_nonzero(counts))

    def fit(self, other: _Side, noise: float, ceiling: float) -> float:
        """Return the new estimate of the noise's variance."""
        self.effects += self._change
        self.penalty = self._next_penalty

        def improve(span: Span) -> tuple[Any, ...]:
            part = slice(*span)
            np.matmul(self.traits[part], self.effects, out=self.expected[part])
            cost = self.solve(span, other.vectors, other.doubt)
            off, doubt = self.vectors[part] - self.expected[part], self.doubt[part]
            each = np.ones(len(off), np.float32)
            sums = (self.traits[part].T @ off, each @ np.square(off, out=off), each @ doubt)
            doubt *= noise * self.shrinkage
            return cost, *(array.astype(np.float64) for array in sums)

        cost, pull, squares, doubts = self.links.reduce(improve)
        self._change[:] = self._inverse @ (pull - self._ridge * self.effects) * self.free
        self.foreseen = (self.effects * (self._mean_products @ self.effects)).sum(axis=0)
        self._next_penalty = self.penalty.copy()
        counts = (len(self.links.values), self._n_linked, len(self.links), len(other.links))
        entries, foreseen = (self.n_factors, self.bias), other.foreseen
        return learn_penalties(
            cost, squares, doubts, noise, counts, entries, foreseen, ceiling, self._next_penalty
        )


class RatingProblem:
    def __init__(
        self,
        links: Links,
        n_factors: int,
        penalty: float | None,
        shrinkage: float,
        random: np.random.Generator,
    ) -> None:
        low, high = float(links.values.min()), float(links.values.max())
        unit = (links.values - low) / (high - low or 1.0)
        mean, scale = low + (high - low) * unit.mean(), (high - low) * unit.std()
        self._rule = RatingRule(float(mean), float(scale or 1.0), n_factors, NONE, NONE, NONE, NONE)
        by_user, side = self._rule.weigh(links), _LearningSide if penalty is None else _Side
        self._users = users = side(by_user, n_factors, is_users=True)
        self._items = items = side(by_user.transposed(), n_factors, is_users=False)
        self.vectors, self._noise = (users.vectors, items.vectors), _FIRST_NOISE
        self.warm_up = _SWEEPS_TO_LAST_CEILING if penalty is None else 0
        start = random.standard_normal((len(links), n_factors), np.float32) * _START_AT_RANDOM
        if isinstance(users, _LearningSide) and isinstance(items, _LearningSide):
            of_items, of_users = find_directions(users.links, items.links, random)
            users.describe(of_items, shrinkage)
            items.describe(of_users, shrinkage)
            pattern = users.traits[:, 2 : 2 + n_factors]
            start[:, : pattern.shape[1]] += _START_FROM_PATTERN * (pattern - pattern.mean(axis=0))
        elif penalty is not None:
            start *= 4
            for each in (users, items):
                # A factor carries the root of the ratings' unit, and a bias all of it
                each.penalty[:n_factors] = np.clip(penalty / self._rule.scale, *PENALTIES)
                each.penalty[each.bias] = np.clip(penalty, *PENALTIES)
        users.vectors[:, :n_factors] = start

    def sweep(self, warmth: float) -> None:
        ceiling = _FIRST_CEILING * (_LAST_CEILING / _FIRST_CEILING) ** warmth**2
        self._noise = self._items.fit(self._users, self._noise, ceiling)
        self._noise = self._users.fit(self._items, self._noise, ceiling)

    @property
    def rule(self) -> RatingRule:
        return replace(
            self._rule,
            penalty=self._users.penalty,
            item_doubt=self._items.doubt,
            directions=getattr(self._users, "directions", NONE),
            effects=self._users.effects,
        )
