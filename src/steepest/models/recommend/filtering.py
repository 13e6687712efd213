"""The recommender."""

import warnings
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from steepest.core import parameters as rule
from steepest.core.arrays import Array
from steepest.core.estimator import fitting
from steepest.core.solvers.result import Stop, warn_unless_converged
from steepest.errors import InputError
from steepest.models.recommend._kernels import pair_score
from steepest.models.recommend.clicks import ClickProblem, ClickRule, noise_penalty
from steepest.models.recommend.factors import FactorModel
from steepest.models.recommend.ids import Ids
from steepest.models.recommend.links import Links
from steepest.models.recommend.pairs import few_pairs, read_observations, split_pairs
from steepest.models.recommend.ratings import RatingProblem, RatingRule
from steepest.models.recommend.sweeps import alternate
from steepest.models.recommend.vectors import as_vectors, scores_of_pairs

_MOST_FACTORS = 2048
_RATINGS_AN_ID = 30  # With fewer, no more than 14 factors can be told from noise
_PAIRS_WORTH_A_WARNING = 10


@dataclass(frozen=True, eq=False)
class Ranking:
    """Items' ids, best first. `fallback` says what was used instead, if the id was unknown."""

    items: Array
    scores: Array
    fallback: str | None = None


@dataclass(frozen=True, eq=False)
class Rankings:
    """An entry for each recommendation, user by user. `ranks` count from 1."""

    users: Array
    ranks: Array
    items: Array
    scores: Array


class CollaborativeFilter(FactorModel):
    """Learns a vector for each user and each item, whose product is a rating or a liking.

    Ids may be of any type; 7, 7.0 and "7" are one id. An unknown user is taken for the average
    user, or with `implicit` is offered the most popular items. An unknown item is taken for a
    rarely rated one, or with `implicit` scores 0.

    Parameters
    ----------
    n_factors : int, optional
        By default 64 for clicks; for ratings 30, or 14 in a sparse table. Needless ones fade.
    implicit : bool
        The pairs are clicks or purchases, and `ratings`, if given, count them.
    regularization : float, optional
        The penalty on squared factors and biases. By default, it is set from the data.
    shrinkage : float
        For ratings with no `regularization`: how much the doubt about each vector counts. Less
        fits the ratings more closely.
    confidence : float
        For clicks: a clicked pair counts `1 + confidence` times as much as one never clicked.
    max_iter, tol
        Stop when a sweep moves the known pairs' scores by less than `tol`, in units of the
        ratings' standard deviation or of a click.

    Attributes
    ----------
    users_, items_
        The ids, in the order of the rows of the arrays below.
    user_factors_, item_factors_, user_biases_, item_biases_, mean_
        A rating is the mean, plus the two biases, plus the product of the factors.
    item_means_, item_counts_
        Each item's plain mean rating and number of users.
    regularization_
        The penalty that was used, or None where each factor learned its own.
    n_iter_, converged_
    """

    _rules: ClassVar = {
        "n_factors": rule.NONE
        | rule.Rule(
            lambda value: rule.COUNT.accepts(value) and value <= _MOST_FACTORS,
            f"a whole number from 1 to {_MOST_FACTORS}",
        ),
        "implicit": rule.FLAG,
        "regularization": rule.NONE | rule.NOT_NEGATIVE,
        "shrinkage": rule.number(lambda value: 0 < value <= 2, "above 0 and at most 2"),
        "confidence": rule.number(lambda value: 0 <= value <= 1e4, "a number from 0 to 10,000"),
        "max_iter": rule.COUNT,
        "tol": rule.NOT_NEGATIVE,
        "random_state": rule.SEED,
    }

    def __init__(
        self,
        n_factors: int | None = None,
        *,
        implicit: bool = False,
        regularization: float | None = None,
        shrinkage: float = 1.0,
        confidence: float = 2.0,
        max_iter: int = 200,
        tol: float = 0.005,
        random_state: Any = None,
    ) -> None:
        self.n_factors = n_factors
        self.implicit = implicit
        self.regularization = regularization
        self.shrinkage = shrinkage
        self.confidence = confidence
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    @fitting
    def fit(self, pairs: Any, ratings: Any = None) -> Self:
        """Learn from rows of (user, item), or from a sparse matrix of users by items.

        A repeated pair's ratings are averaged, and its clicks are added.
        """
        users, items, values = read_observations(pairs, ratings, self.implicit)
        if sparse.issparse(pairs):
            self._users, self._items = (Ids(np.arange(size)) for size in pairs.shape)
        else:
            (self._users, users), (self._items, items) = (
                Ids.of(users, "user"),
                Ids.of(items, "item"),
            )
        links = self._link(users, items, values, len(self._users), self.implicit)
        if not len(links.values):
            raise InputError("Every count is zero: there are no clicks to learn from.")

        self.n_factors_ = int(self.n_factors or _default_factors(links, self.implicit))
        random, penalty = rule.generator(self.random_state), self.regularization
        problem: ClickProblem | RatingProblem
        if self.implicit:
            penalty = noise_penalty(links, self.confidence) if penalty is None else penalty
            problem = ClickProblem(links, self.n_factors_, penalty, self.confidence, random)
        else:
            problem = RatingProblem(links, self.n_factors_, penalty, self.shrinkage, random)
        self.regularization_ = None if penalty is None else float(penalty)
        self.n_iter_, stop = alternate(problem, links, self.max_iter, self.tol, self._on_step)
        self.converged_, self.n_features_in_ = stop is Stop.CONVERGED, 2
        self._rule, self._history = problem.rule, links
        self._range = (float(links.values.min()), float(links.values.max()))
        self._set_vectors(*problem.vectors)
        if self.tol:
            warn_unless_converged(stop, self.n_iter_, self)
        return self

    @fitting
    def fold_in(self, pairs: Any, ratings: Any = None) -> Self:
        """Add new users, or new ratings by known ones, and leave everyone else as they are.

        A new rating replaces the user's earlier one of that item; clicks are added. Items that the
        model does not know are ignored until it is fitted again.
        """
        self._require_fitted()
        clicks = isinstance(self._rule, ClickRule)
        users, items, values = read_observations(pairs, ratings, clicks)
        items = self._items.places(items)
        known = items < len(self._items)
        if not known.any():
            raise InputError("The model knows none of these items, so it cannot place their users.")
        given, users = Ids.of(users, "user")
        everyone, places = Ids.of(np.r_[self.users_.astype(object), given.values], "user")
        moved, users = places[: len(self._users)], places[len(self._users) :][users]
        old, shape = self._history, (len(everyone), len(self._items))
        before = Links.of(moved[old.rows], old.partners, old.values, shape, add=True)
        added = self._link(users[known], items[known], values[known], len(everyone), clicks)
        self._users, self._history = everyone, before.updated(added, add=clicks)

        item_vectors, changed = self._item_vectors[:-1], np.flatnonzero(added.counts)
        vectors = np.tile(self._user_vectors[-1], (len(everyone) + 1, 1))
        vectors[moved] = self._user_vectors[:-1]
        theirs = Links.of_matrix(self._history.matrix()[changed])
        vectors[changed] = self._rule.fold_in(theirs, item_vectors)
        self._user_vectors = as_vectors(vectors)
        return self

    def predict(self, pairs: Any) -> Array:
        """Each pair's rating, within the range seen; or with `implicit`, a liking near 0 to 1."""
        self._require_fitted()
        if few := few_pairs(pairs):
            return np.array(list(map(self._predict_one, few)))
        users, items = split_pairs(pairs)
        users, items = self._users.places(users), self._items.places(items)
        scores = scores_of_pairs(self._user_vectors, self._item_vectors, users, items)
        if len(users) >= _PAIRS_WORTH_A_WARNING:
            self._warn_if_all_unknown(users, items)
        if isinstance(self._rule, ClickRule):
            cold = self._is_cold(users)
            scores[cold] = self._shares[items[cold]]
        else:
            scores[(users == len(self._users)) & (items == len(self._items))] = 0
        return self._in_units(scores)

    def score(self, pairs: Any, ratings: Any) -> float:
        """R2 of the predicted ratings, by which scikit-learn's searches choose."""
        from sklearn.metrics import r2_score

        return float(r2_score(ratings, self.predict(pairs)))

    def recommend(self, user: Any, n: int = 10) -> Ranking:
        """The user's best `n` items among those not yet rated or clicked; fewer if few are left."""
        self._require_fitted()
        place, starts = self._users.place(user), self._history.starts
        is_cold = not self._history.has_links(place)
        if is_cold and isinstance(self._rule, ClickRule):
            return self._most_popular(_count(n))
        seen = (starts[place : place + 1], starts[place + 1 - is_cold :], self._history.partners)
        query = self._user_vectors[place : place + 1]
        items, scores = self._catalogue.best(query, _count(n), seen)
        fallback = "the average user's best items" if is_cold else None
        return self._ranking(items[0], self._in_units(scores[0].astype(np.float64)), fallback)

    def recommend_all(self, users: Any = None, n: int = 10) -> Rankings:
        """`recommend` for many users at once: by default, for every known one."""
        self._require_fitted()
        users = self.users_ if users is None else users
        users = np.array(users, object) if isinstance(users, list | tuple) else np.asarray(users)
        if users.ndim != 1:
            raise InputError(f"users must be a list of ids, but its shape is {users.shape}.")
        places = self._users.places(users)
        queries = self._user_vectors[places]
        items, scores = self._catalogue.best(queries, _count(n), self._history.stretches(places))
        if isinstance(self._rule, ClickRule):
            cold, popular = self._is_cold(places), self._by_popularity[:n]
            items[cold], scores[cold] = popular, self._shares[popular]
        rows, ranks = np.nonzero(items >= 0)
        scores = self._in_units(scores[rows, ranks].astype(np.float64))
        return Rankings(users[rows], ranks + 1, self.items_[items[rows, ranks]], scores)

    def similar(self, item: Any, n: int = 10) -> Ranking:
        """The `n` other items whose factors have the largest cosine with this item's."""
        self._require_fitted()
        place = self._items.place(item)
        if place == len(self._items) or not self.item_counts_[place]:
            return self._most_popular(_count(n), but=place)
        directions, catalogue = self._directions
        itself = (np.zeros(1, np.int64), np.ones(1, np.int64), np.array([place], np.int32))
        items, scores = catalogue.best(directions[place : place + 1], _count(n), itself)
        return self._ranking(items[0], scores[0].astype(np.float64), None)

    def _link(self, users: Array, items: Array, values: Array, count: int, clicks: bool) -> Links:
        if clicks and not values.all():
            users, items, values = (column[values > 0] for column in (users, items, values))
        return Links.of(users, items, values, (count, len(self._items)), add=clicks)

    def _predict_one(self, pair: Any) -> float:
        """`predict` without arrays, which would take five times as long."""
        user, item, rule = self._users.place(pair[0]), self._items.place(pair[1]), self._rule
        score = pair_score(self._user_vectors, self._item_vectors, user, item)
        if isinstance(rule, ClickRule):
            return score if self._history.has_links(user) else self._shares[item]
        if user == len(self._user_vectors) - 1 and item == len(self._item_vectors) - 1:
            score = 0.0
        rating, (low, high) = score * rule.scale + rule.mean, self._range
        return low if rating < low else high if rating > high else rating

    def _in_units(self, scores: Array) -> Array:
        if isinstance(self._rule, RatingRule):
            scores *= self._rule.scale
            scores += self._rule.mean
            np.minimum(np.maximum(scores, self._range[0], out=scores), self._range[1], out=scores)
        return scores

    def _is_cold(self, users: Array) -> Array:
        return np.equal(*self._history.stretches(users)[:2])

    def _warn_if_all_unknown(self, users: Array, items: Array) -> None:
        if users.min() == len(self._users) and items.min() == len(self._items):
            message = "The model knows none of these users and items. Are the two columns swapped?"
            warnings.warn(message, stacklevel=3)

    def _ranking(self, items: Array, scores: Array, fallback: str | None) -> Ranking:
        if items[-1] < 0:
            items, scores = items[items >= 0], scores[items >= 0]
        return Ranking(self._items.values.take(items), scores, fallback)

    def _most_popular(self, n: int, but: int = -1) -> Ranking:
        items = self._by_popularity[: n + 1]
        items = items[items != but][:n]
        return Ranking(self.items_[items], self._shares[items], "the most popular items")


def _default_factors(links: Links, clicks: bool) -> int:
    """With the two biases, the factors of ratings fill whole cache lines."""
    if clicks:
        return 64
    return 30 if len(links.values) > _RATINGS_AN_ID * (len(links) + links.n_partners) else 14


def _count(n: Any) -> int:
    if not isinstance(n, int | np.integer) or n < 1:
        raise InputError(f"n must be a whole number of at least 1, not {n!r}.")
    return int(n)
