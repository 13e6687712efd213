"""Collaborative filtering beside `implicit` (clicks) and Surprise (ratings).

`--rows` is the number of ratings, and `--columns` the number of factors.
"""

import functools

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.race import Race, row
from steepest.models.recommend.filtering import CollaborativeFilter

_TOP = 10


def _pairs(count: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Users with a few tastes each, items of very unequal popularity, and each pair's rating."""
    random = np.random.default_rng(seed)
    n_users, n_items, n_tastes, rank = max(50, count // 50), max(40, count // 100), 40, 8
    activity = random.lognormal(0, 0.8, n_users)
    users = random.choice(n_users, count, p=activity / activity.sum())
    tastes = random.integers(0, n_tastes, (n_users, 3))[users, random.integers(0, 3, count)]
    factors = random.normal(0, rank**-0.5, (n_items, rank))
    appeal = np.exp(2 * random.normal(size=(n_tastes, rank)) @ factors.T)
    appeal *= random.lognormal(0, 1, n_items)
    items = np.empty(count, np.int64)
    for taste, weights in enumerate(appeal):
        chosen = tastes == taste
        items[chosen] = random.choice(n_items, chosen.sum(), p=weights / weights.sum())
    users, items = np.divmod(random.permutation(np.unique(users * n_items + items)), n_items)
    ratings = 0.6 * (random.normal(size=(n_users, rank))[users] * factors[items]).sum(axis=1)
    ratings += random.normal(3.3, 0.4, n_users)[users] + random.normal(0, 0.4, n_items)[items]
    return np.c_[users, items], np.rint(ratings + random.normal(0, 0.6, len(users))).clip(1, 5)


def _clicks(count: int) -> tuple[np.ndarray, sparse.csr_matrix]:
    pairs = _pairs(count)[0]
    pairs = np.column_stack([np.unique(ids, return_inverse=True)[1] for ids in pairs.T])
    return pairs, sparse.csr_matrix((np.ones(len(pairs), np.float32), pairs.T))


def _fit_implicit(matrix: sparse.csr_matrix, factors: int, **settings: float):
    from implicit.cpu.als import AlternatingLeastSquares

    with threadpool_limits(1, "blas"):  # As its manual asks
        model = AlternatingLeastSquares(factors, random_state=0, **settings)
        model.fit(matrix, show_progress=False)
    return model


def _fit_surprise(pairs: np.ndarray, ratings: np.ndarray):
    """Give a function that fits. Building Surprise's own data set is not timed."""

    @functools.cache
    def trainset():
        import pandas as pd
        from surprise import Dataset, Reader

        frame = pd.DataFrame({"user": pairs[:, 0], "item": pairs[:, 1], "rating": ratings})
        return Dataset.load_from_df(frame, Reader(rating_scale=(1, 5))).build_full_trainset()

    def fit(**settings: float):
        from surprise import SVD

        return SVD(random_state=0, **settings).fit(trainset())

    return fit


@row("als-clicks", goal=2)
def als_clicks(rows: int = 1_000_000, columns: int = 64) -> Race:
    """The same cost, and the same 15 sweeps."""
    pairs, matrix = _clicks(rows)
    penalty, extra = 20.0, 2.0
    settings = {"regularization": penalty, "confidence": extra, "max_iter": 15, "tol": 0}

    def ours() -> tuple[np.ndarray, np.ndarray]:
        model = CollaborativeFilter(columns, implicit=True, **settings).fit(pairs)
        return model.user_factors_, model.item_factors_

    def peer() -> tuple[np.ndarray, np.ndarray]:
        model = _fit_implicit(matrix, columns, regularization=penalty, alpha=1 + extra)
        return model.user_factors, model.item_factors

    def cost(factors: tuple[np.ndarray, np.ndarray]) -> float:
        users, items = (side.astype(np.float64) for side in factors)
        scores = np.concatenate(
            [(users[u] * items[i]).sum(axis=1) for u, i in np.array_split(pairs.T, 50, axis=1)]
        )
        clicked = ((1 + extra) * (1 - scores) ** 2 - scores**2).sum()
        squares = np.vdot(users, users) + np.vdot(items, items)
        return clicked + np.vdot(users.T @ users, items.T @ items) + penalty * squares

    shape = f"{len(pairs):,} clicks, {matrix.shape[0]:,} x {matrix.shape[1]:,}, {columns} factors"
    return Race(shape, ours, {"implicit": peer}, cost, tolerance=1e-3)


@row("als-ratings", goal=5)
def als_ratings(rows: int = 300_000, columns: int | None = None) -> Race:
    """The loss is the held-out RMSE."""
    pairs, ratings = _pairs(rows)
    cut = len(pairs) * 4 // 5
    surprise = _fit_surprise(pairs[:cut], ratings[:cut])

    def rmse(model) -> float:
        if isinstance(model, CollaborativeFilter):
            predicted = model.predict(pairs[cut:])
        else:
            predicted = [model.predict(*pair).est for pair in pairs[cut:].tolist()]
        return float(np.sqrt(np.mean((predicted - ratings[cut:]) ** 2)))

    tuned = {"n_factors": 30, "n_epochs": 40, "lr_all": 0.01, "reg_all": 0.07}
    return Race(
        f"{cut:,} ratings",
        lambda: CollaborativeFilter(columns).fit(pairs[:cut], ratings[:cut]),
        {"Surprise SVD": surprise, "Surprise SVD, tuned": lambda: surprise(**tuned)},
        rmse,
    )


@row("als-predict", goal=2)
def als_predict(rows: int = 100_000, columns: int = 30) -> Race:
    """The peer is given our factors, so both should predict the same."""
    pairs, ratings = _pairs(rows)
    model, listed = CollaborativeFilter(columns).fit(pairs, ratings), pairs.tolist()

    @functools.cache
    def peer():
        fitted = _fit_surprise(pairs, ratings)(n_factors=columns, n_epochs=0)
        known = fitted.trainset
        users = np.argsort([known.to_inner_uid(user) for user in model.users_.tolist()])
        items = np.argsort([known.to_inner_iid(item) for item in model.items_.tolist()])
        fitted.pu, fitted.bu = model.user_factors_[users], model.user_biases_[users]
        fitted.qi, fitted.bi = model.item_factors_[items], model.item_biases_[items]
        return fitted

    return Race(
        f"{len(pairs):,} pairs",
        lambda: model.predict(pairs),
        {"Surprise SVD": lambda: [peer().predict(*pair).est for pair in listed]},
        lambda predicted: float(np.sqrt(np.mean((predicted - ratings) ** 2))),
    )


def _recommending(rows: int, factors: int, *, singly: bool) -> Race:
    """The peer is given our factors, so the loss is minus the total score of the same lists."""
    pairs, matrix = _clicks(rows)
    model = CollaborativeFilter(factors, implicit=True).fit(pairs)
    users = model.users_[: 200 if singly else None]
    seen = [matrix[user] for user in users] if singly else matrix

    @functools.cache
    def peer():
        fitted = _fit_implicit(matrix, factors, iterations=0)
        fitted.user_factors = model.user_factors_.astype(np.float32)
        fitted.item_factors = model.item_factors_.astype(np.float32)
        return fitted

    def ours() -> np.ndarray:
        if singly:
            return np.array([model.recommend(user, _TOP).scores for user in users])
        return model.recommend_all(n=_TOP).scores

    def theirs() -> np.ndarray:
        if singly:
            return np.array([peer().recommend(user, seen[user], _TOP)[1] for user in users])
        with threadpool_limits(1, "blas"):
            return peer().recommend(users, seen, _TOP)[1]

    shape = f"{len(users):,} users, {matrix.shape[1]:,} items, {factors} factors"
    return Race(shape, ours, {"implicit": theirs}, lambda scores: -scores.sum(dtype=float), 1e-5)


@row("recommend-all", goal=2)
def recommend_all(rows: int = 1_000_000, columns: int = 64) -> Race:
    return _recommending(rows, columns, singly=False)


@row("recommend-one", goal=2)
def recommend_one(rows: int = 1_000_000, columns: int = 64) -> Race:
    return _recommending(rows, columns, singly=True)
