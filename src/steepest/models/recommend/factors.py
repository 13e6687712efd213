"""What a recommender has learned, and the views of it."""

from functools import cached_property

import numpy as np

from steepest.core.arrays import Array
from steepest.core.estimator import Estimator
from steepest.errors import InputError
from steepest.models.recommend.clicks import ClickRule
from steepest.models.recommend.ids import Ids
from steepest.models.recommend.links import Links
from steepest.models.recommend.ratings import RatingRule
from steepest.models.recommend.vectors import LINE, Catalogue, as_vectors, with_stand_in


class FactorModel(Estimator):
    """A vector for each user and each item, and the record of who rated what."""

    n_factors_: int
    _users: Ids
    _items: Ids
    _history: Links
    _rule: RatingRule | ClickRule
    _user_vectors: Array
    _item_vectors: Array

    @property
    def users_(self) -> Array:
        return self._users.values

    @property
    def items_(self) -> Array:
        return self._items.values

    @property
    def mean_(self) -> float:
        return getattr(self._rule, "mean", 0.0)

    @property
    def user_factors_(self) -> Array:
        return self._factors(self._user_vectors)

    @property
    def item_factors_(self) -> Array:
        return self._factors(self._item_vectors)

    @property
    def user_biases_(self) -> Array:
        return self._biases(self._user_vectors, self.n_factors_)

    @property
    def item_biases_(self) -> Array:
        return self._biases(self._item_vectors, self.n_factors_ + 1)

    @property
    def item_means_(self) -> Array:
        links, count = self._history, len(self._items)
        counts = np.bincount(links.partners, minlength=count)
        sums = np.bincount(links.partners, links.values, count)
        return np.divide(sums, counts, out=np.full(count, np.nan), where=counts > 0)

    def _factors(self, vectors: Array) -> Array:
        return vectors[:-1, : self.n_factors_] * np.sqrt(
            np.float64(getattr(self._rule, "scale", 1))
        )

    def _biases(self, vectors: Array, place: int) -> Array:
        if isinstance(self._rule, ClickRule):
            return np.zeros(len(vectors) - 1)
        return vectors[:-1, place] * np.float64(self._rule.scale)

    def _set_vectors(self, users: Array, items: Array) -> None:
        """Keep each side with one more vector, which stands for an unknown id."""
        self.item_counts_ = counts = np.bincount(self._history.partners, minlength=len(items))
        self._user_vectors = with_stand_in(users, self._history.counts > 0)
        rare = counts <= np.quantile(counts[counts > 0], 0.1)
        self._item_vectors = with_stand_in(items, rare & (counts > 0))
        if isinstance(self._rule, ClickRule):
            self._item_vectors[-1] = 0
        for cached in ("_catalogue", "_directions", "_shares", "_by_popularity"):
            self.__dict__.pop(cached, None)

    @cached_property
    def _shares(self) -> Array:
        """Of the users who have each item, and then 0 for an unknown item."""
        return np.append(self.item_counts_, 0) / len(self._users)

    @cached_property
    def _by_popularity(self) -> Array:
        return np.argsort(-self.item_counts_, kind="stable")

    @cached_property
    def _catalogue(self) -> Catalogue:
        depth = self.n_factors_ + 2 * isinstance(self._rule, RatingRule)
        return Catalogue(self._item_vectors[:-1, :depth])

    @cached_property
    def _directions(self) -> tuple[Array, Catalogue]:
        factors = self._item_vectors[:-1, : self.n_factors_].astype(np.float64)
        factors /= np.maximum(np.linalg.norm(factors, axis=1, keepdims=True), 1e-30)
        return as_vectors(factors), Catalogue(factors)

    def _check_state(self) -> None:
        self._expect("n_factors_", (), kind="i")
        kinds = {"_users": Ids, "_items": Ids, "_history": Links, "_rule": RatingRule | ClickRule}
        if not all(isinstance(getattr(self, name, None), kind) for name, kind in kinds.items()):
            raise InputError("a part of the recommender is missing")
        n_users, n_items = len(self._users), len(self._items)
        size = -(-(self.n_factors_ + 2 * isinstance(self._rule, RatingRule)) // LINE) * LINE
        self._expect("_user_vectors", (n_users + 1, size))
        self._expect("_item_vectors", (n_items + 1, size))
        self._expect("item_counts_", (n_items,), kind="i")
        self._expect("_range", (2,))
        shape = (len(self._history), self._history.n_partners)
        if shape != (n_users, n_items) or not self._rule.check(n_items, size):
            raise InputError("the recommender's parts do not fit together")
        self._user_vectors = as_vectors(self._user_vectors)
        self._item_vectors = as_vectors(self._item_vectors)
