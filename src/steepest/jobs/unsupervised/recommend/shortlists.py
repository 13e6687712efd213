"""Lists of items for users: what they are likely to choose, leaning to what they would rate well.

Ranking by predicted rating alone fills a list with obscure items that few would pick.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.jobs.unsupervised.recommend.interactions import Interactions
from steepest.models.recommend.filtering import CollaborativeFilter, Rankings

_DISLIKED = 0.1  # The count for an item that was chosen and then rated low
_SHORTLIST = 40  # Items beyond those asked for, among which the ratings choose
_USERS_AT_ONCE = 20_000


def fit_filter(data: Interactions, seed: int, **settings: Any) -> CollaborativeFilter:
    """Its ids are the places among the users and the items."""
    values = data.values
    if settings.get("implicit") and data.liked_from is not None:
        values = np.where(data.is_liked, 1.0, _DISLIKED)
    with warnings.catch_warnings():  # The held-out score speaks for the fit
        warnings.simplefilter("ignore", ConvergenceWarning)
        matrix = sparse.coo_array((values, data.pairs.T), data.shape)
        return CollaborativeFilter(random_state=seed, **settings).fit(matrix)


@dataclass(frozen=True, eq=False)
class Shortlister(Stored):
    choices: CollaborativeFilter
    ratings: CollaborativeFilter | None
    lean: float  # What one unit of predicted rating adds to an item's score

    def lists(self, users: np.ndarray, n: int) -> Rankings:
        if self.ratings is None or not self.lean:
            return self.choices.recommend_all(users, n)
        parts = []
        for some in np.array_split(users, 1 + len(users) // _USERS_AT_ONCE):
            found = self.choices.recommend_all(some, n + _SHORTLIST)
            predicted = self.ratings.predict(np.column_stack((found.users, found.items)))
            scores = found.scores + self.lean * (predicted - self.ratings.mean_)
            best = np.lexsort((-scores, np.cumsum(found.ranks == 1)))[found.ranks <= n]
            ranks = found.ranks[found.ranks <= n]
            parts.append((found.users[best], ranks, found.items[best], scores[best]))
        return Rankings(*map(np.concatenate, zip(*parts, strict=True)))

    def _check_state(self) -> None:
        for part in filter(None, (self.choices, self.ratings)):
            for name in ("users_", "items_"):
                if not np.array_equal(getattr(part, name), range(len(getattr(self.choices, name)))):
                    raise InputError("the recommender's parts have different ids")
