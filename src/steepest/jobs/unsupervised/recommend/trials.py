"""Choose a recommender's settings on some held-out pairs, and score it on others."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from steepest.jobs.unsupervised.recommend.interactions import Interactions
from steepest.jobs.unsupervised.recommend.shortlists import Shortlister, fit_filter
from steepest.models.recommend.clicks import noise_penalty
from steepest.models.recommend.filtering import CollaborativeFilter, Rankings
from steepest.models.recommend.vectors import Catalogue
from steepest.selection.metrics import score

_FEWEST_PAIRS = 100
_MOST_USERS_JUDGED = 5000
_MOST_RATINGS_HELD_OUT = 200_000
# Each is tried in turn, with the best of the earlier ones. The first value is the default.
_CHOICE_GRID = {"penalty": (1.0, 0.6, 1.5, 2.2), "confidence": (2.0, 8.0), "n_factors": (64, 16)}
_RATING_GRID = {"shrinkage": (1.0, 1.2, 0.8), "n_factors": (30, 14, 62)}
_LEANS = (0.05, 0.0, 0.15, 0.4)  # For each standard deviation of the ratings


def _defaults(grid: dict[str, tuple[Any, ...]]) -> dict[str, Any]:
    return {name: values[0] for name, values in grid.items()}


@dataclass(frozen=True)
class Settings:
    choices: dict[str, Any] = field(default_factory=lambda: _defaults(_CHOICE_GRID))
    ratings: dict[str, Any] = field(default_factory=lambda: _defaults(_RATING_GRID))
    lean: float = _LEANS[0]

    def fit(self, data: Interactions, seed: int) -> Shortlister:
        rated = None if data.liked_from is None else fit_filter(data, seed, **self.ratings)
        return _combine(_fit_choices(data, seed, **self.choices), rated, data, self.lean)


def tune_and_test(
    data: Interactions, top: int, seed: int, progress: Callable[[str], None]
) -> tuple[Settings, dict[str, Any]]:
    """A fifth of the pairs test, and a tenth choose. Too few pairs get the defaults, untested."""
    count = len(data.values)
    if count < _FEWEST_PAIRS:
        return Settings(), {"split": None, "ranking": None, "score": None, "baseline": None}
    places = np.random.default_rng(seed).permutation(count)
    n_test = min(count // 5, _MOST_RATINGS_HELD_OUT)
    is_test, is_held = places < n_test, places < n_test * 3 // 2
    settings = _tune(data.take(~is_held), data.take(is_held & ~is_test), top, seed, progress)
    progress("Testing on held-out pairs")
    train, test = data.take(~is_test), data.take(is_test)
    model = settings.fit(train, seed)
    ranking = _Judge(test, top).compare(model, train)
    found = {"split": {"kind": "random", "column": None, "rows": n_test}, "ranking": ranking}
    if model.ratings is not None:
        return settings, found | _errors(model.ratings, test)
    score, baseline = (ranking and ranking[name]["recall"] for name in ("model", "popularity"))
    return settings, found | {"score": score, "baseline": baseline}


def _tune(
    train: Interactions, held: Interactions, top: int, seed: int, progress: Callable[[str], None]
) -> Settings:
    judge, settings, rated = _Judge(held, top), Settings(), None

    def try_ratings(**tried: Any) -> tuple[float, CollaborativeFilter]:
        progress("Tuning the predicted ratings")
        model = fit_filter(train, seed, **tried)
        return -float(np.mean((model.predict(held.pairs) - held.values) ** 2)), model

    def try_choices(**tried: Any) -> tuple[float, CollaborativeFilter]:
        progress("Tuning the lists")
        model = _fit_choices(train, seed, **tried)
        return judge.quality(Shortlister(model, None, 0.0)), model

    if train.liked_from is not None:
        best, rated = _search(_RATING_GRID, try_ratings)
        settings = replace(settings, ratings=best)
    best, chosen = _search(_CHOICE_GRID, try_choices)
    leans = _LEANS if rated is not None else (0.0,)
    lean = max(leans, key=lambda lean: judge.quality(_combine(chosen, rated, train, lean)))
    return replace(settings, choices=best, lean=lean)


def _search(
    grid: dict[str, tuple[Any, ...]], attempt: Callable[..., tuple[float, CollaborativeFilter]]
) -> tuple[dict[str, Any], CollaborativeFilter]:
    best = _defaults(grid)
    quality, model = attempt(**best)
    for name, values in grid.items():
        for value in values[1:]:
            if (result := attempt(**best | {name: value}))[0] > quality:
                best, (quality, model) = best | {name: value}, result
    return best, model


def _fit_choices(
    data: Interactions, seed: int, penalty: float, confidence: float, n_factors: int
) -> CollaborativeFilter:
    """`penalty` multiplies the default, which follows the amount of data."""
    settings = {"regularization": penalty * noise_penalty(data.links(), confidence)}
    return fit_filter(
        data, seed, implicit=True, confidence=confidence, n_factors=n_factors, **settings
    )


def _combine(
    choices: CollaborativeFilter, rated: CollaborativeFilter | None, data: Interactions, lean: float
) -> Shortlister:
    return Shortlister(choices, rated, lean / (float(data.values.std()) or 1.0))


def _errors(model: CollaborativeFilter, test: Interactions) -> dict[str, Any]:
    means = np.nan_to_num(model.item_means_, nan=model.mean_)
    guesses = {
        "score": model.predict(test.pairs),
        "baseline": np.full(len(test.values), model.mean_),
        "item_average": means[test.pairs[:, 1]],
    }
    users = test.pairs[:, 0]
    return {
        name: score("rmse", test.values, guess, None, clusters=users)
        for name, guess in guesses.items()
    }


class _Judge:
    """Asks whether lists hold the held-out items that their users liked."""

    def __init__(self, held: Interactions, top: int) -> None:
        liked, self._n_items = held.pairs[held.is_liked], held.shape[1]
        users, counts = np.unique(liked[:, 0], return_counts=True)
        every = slice(None, None, 1 + len(users) // _MOST_USERS_JUDGED)
        self._users, self._counts, self._top = users[every], counts[every], min(top, held.shape[1])
        self._keys = liked[:, 0] * self._n_items + liked[:, 1]

    def quality(self, model: Shortlister) -> float:
        return float(self._measure(model.lists(self._users, self._top))["ndcg"].sum())

    def compare(self, model: Shortlister, train: Interactions) -> dict[str, Any] | None:
        if len(self._users) < 2:
            return None
        ours = self._measure(model.lists(self._users, self._top))
        popular = self._measure(self._popular(train))
        return {
            "top": self._top,
            "users": len(self._users),
            "model": {name: _mean(name, values) for name, values in ours.items()},
            "popularity": {name: _mean(name, values) for name, values in popular.items()},
            "gain": _mean("ndcg", ours["ndcg"] - popular["ndcg"], least=-1.0),
        }

    def _popular(self, train: Interactions) -> Rankings:
        """The items that most users liked, less those that each user has seen."""
        likes = np.bincount(train.pairs[train.is_liked, 1], minlength=self._n_items)
        queries, seen = np.ones((len(self._users), 1), np.float32), train.links()
        items, scores = Catalogue(likes[:, None].astype(np.float32)).best(
            queries, self._top, seen.stretches(self._users)
        )
        rows, ranks = np.nonzero(items >= 0)
        return Rankings(self._users[rows], ranks + 1, items[rows, ranks], scores[rows, ranks])

    def _measure(self, lists: Rankings) -> dict[str, np.ndarray]:
        is_hit = np.isin(lists.users * self._n_items + lists.items, self._keys)
        rows, count = np.searchsorted(self._users, lists.users[is_hit]), len(self._users)
        discounts = 1 / np.log2(np.arange(self._top) + 2)
        hits = np.bincount(rows, minlength=count)
        gains = np.bincount(rows, discounts[lists.ranks[is_hit] - 1], count)
        return {
            "precision": hits / self._top,
            "recall": hits / self._counts,
            "hit_rate": (hits > 0) * 1.0,
            "ndcg": gains / discounts.cumsum()[np.minimum(self._counts, self._top) - 1],
        }


def _mean(metric: str, by_user: np.ndarray, least: float = 0.0) -> dict[str, Any]:
    mean, reach = float(by_user.mean()), 1.96 * float(by_user.std(ddof=1)) / math.sqrt(len(by_user))
    low, high = max(least, mean - reach), min(1.0, mean + reach)
    return {"metric": metric, "value": mean, "low": low, "high": high}
