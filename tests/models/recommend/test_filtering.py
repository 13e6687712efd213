import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.io import loadmat
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from steepest import load, save
from steepest.errors import InputError
from steepest.models.recommend.cost import rating_cost
from steepest.models.recommend.filtering import CollaborativeFilter

BOTH = pytest.mark.parametrize("implicit", [False, True])


def planted(users=120, items=70, share=0.4, noise=0.1):
    """Pairs in random order, and their ratings of rank 3 with biases."""
    r = np.random.default_rng(0)
    truth = r.normal(size=(users, 3)) @ r.normal(size=(3, items)) / 2
    truth += 10 + r.normal(size=(users, 1)) / 2 + r.normal(size=items) / 2
    pairs = r.permutation(np.argwhere(r.random(truth.shape) < share))
    return pairs, truth[*pairs.T] + r.normal(0, noise, len(pairs))


def rmse(model, pairs, ratings):
    return np.sqrt(np.mean((model.predict(pairs) - ratings) ** 2))


def test_the_course_values(shared):
    data, given = (loadmat(shared(f"course/ex8_movie{name}.mat")) for name in ("s", "Params"))
    pairs = np.argwhere(data["R"][:5, :4].T)
    small = (given["Theta"][:4, :3], given["X"][:5, :3], pairs, data["Y"].T[*pairs.T])
    assert rating_cost(*small) == pytest.approx(22.224604)
    assert rating_cost(*small, 1.5) == pytest.approx(31.344056)
    model = CollaborativeFilter(10).fit(sparse.csr_array(data["Y"].T))
    assert model.item_means_[0] == pytest.approx(3.878319)


def test_movielens_beats_a_tuned_surprise_svd(shared):
    surprise = pytest.importorskip("surprise")
    frame = pd.read_csv(shared("tables/movielens-ratings.csv")).iloc[:, :3]
    train, test = frame.drop(frame.index[4::5]), frame[4::5]
    data = surprise.Dataset.load_from_df(train, surprise.Reader(rating_scale=(0.5, 5)))
    tuned = {"n_factors": 150, "n_epochs": 70, "lr_all": 0.01, "reg_all": 0.08}
    peer = surprise.SVD(**tuned, init_std_dev=0.02, random_state=0).fit(data.build_full_trainset())
    errors = [peer.predict(u, i).est - rating for u, i, rating in test.itertuples(index=False)]
    model = CollaborativeFilter().fit(train.iloc[:, :2], train["rating"])
    assert (
        rmse(model, test.iloc[:, :2], test["rating"]) < np.sqrt(np.mean(np.square(errors))) - 0.02
    )


@pytest.mark.parametrize(("noise", "bound"), [(0, 0.04), (0.1, 0.13), (0.5, 0.6)])
def test_the_defaults_come_near_the_noise_whatever_it_is(noise, bound):
    pairs, ratings = planted(noise=noise)
    model = CollaborativeFilter().fit(pairs[400:], ratings[400:])
    assert rmse(model, pairs[:400], ratings[:400]) < bound


@pytest.mark.parametrize(("users", "items", "share"), [(100, 60, 0.25), (2000, 600, 0.02)])
def test_the_factors_of_a_sparse_table_are_found(users, items, share):
    pairs, ratings = planted(users, items, share, noise=0.3)
    model = CollaborativeFilter().fit(pairs[200:], ratings[200:])
    assert rmse(model, pairs[:200], ratings[:200]) < 0.55  # The biases alone give 0.9


def test_noise_is_not_learned():
    pairs = planted()[0]
    ratings = np.random.default_rng(1).normal(size=len(pairs))
    model = CollaborativeFilter().fit(pairs, ratings)
    assert model.predict(pairs).std() < 0.15


def test_a_given_penalty_gives_a_minimum_of_the_course_cost():
    pairs, ratings = planted()
    model = CollaborativeFilter(3, regularization=1.5, tol=1e-6, max_iter=3000).fit(pairs, ratings)
    users, items = pairs.T
    U, V = model.user_factors_, model.item_factors_
    fitted = model.mean_ + model.user_biases_[users] + model.item_biases_[items]
    errors = sparse.csr_array((fitted + (U[users] * V[items]).sum(axis=1) - ratings, pairs.T))
    assert errors @ V + 1.5 * U == pytest.approx(0, abs=0.02)
    assert pytest.approx(0, abs=0.02) == errors.T @ U + 1.5 * V
    assert errors.sum(axis=0) + 1.5 * model.item_biases_ == pytest.approx(0, abs=0.02)


def test_clicks_give_a_minimum_of_the_weighted_cost():
    pairs = planted()[0]
    counts = np.random.default_rng(1).integers(1, 6, len(pairs))
    settings = {"regularization": 3, "confidence": 4, "tol": 1e-5, "max_iter": 3000}
    model = CollaborativeFilter(5, implicit=True, **settings).fit(pairs, counts)
    C = sparse.csr_array((counts, pairs.T)).toarray()
    U, V = model.user_factors_, model.item_factors_
    errors = (1 + 4 * np.log2(1 + C / 3)) * (U @ V.T - (C > 0))
    assert errors @ V + 3 * U == pytest.approx(0, abs=0.01)
    assert pytest.approx(0, abs=0.01) == errors.T @ U + 3 * V


@pytest.mark.parametrize(("unit", "offset"), [(1e-60, 0), (1e60, 0), (1, 1e9)])
def test_units_and_row_order_change_nothing(unit, offset):
    pairs, ratings = planted()
    expected = CollaborativeFilter().fit(pairs, ratings).predict(pairs)
    model = CollaborativeFilter().fit(pairs[::-1], ratings[::-1] * unit + offset)
    assert (model.predict(pairs) - offset) / unit == pytest.approx(expected, abs=1e-3)


@BOTH
def test_threads_change_nothing(implicit):
    pairs, ratings = planted(900, 300, 0.15)
    results = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            model = CollaborativeFilter(8, implicit=implicit, max_iter=3, tol=0).fit(pairs, ratings)
            results.append(model.recommend_all().scores)
    assert np.array_equal(*results)


def test_repeated_ratings_are_averaged_and_repeated_clicks_added():
    pairs, ratings = planted()
    twice, spread = np.r_[pairs, pairs[:500]], np.arange(len(pairs)) < 500
    once = CollaborativeFilter().fit(pairs, ratings).predict(pairs)
    both = CollaborativeFilter().fit(twice, np.r_[ratings + spread, ratings[:500] - 1])
    assert both.predict(pairs) == pytest.approx(once, abs=1e-3)
    counted = CollaborativeFilter(implicit=True).fit(pairs, 1 + spread).predict(pairs)
    assert CollaborativeFilter(implicit=True).fit(twice).predict(pairs) == pytest.approx(counted)


@pytest.mark.parametrize("form", [np.argwhere, sparse.csr_matrix])
def test_hard_case_r1_a_user_with_no_history_gets_the_most_popular(form):
    M = (np.random.default_rng(0).random((40, 15)) < np.linspace(0.05, 0.8, 15)) * 1.0
    M[0] = 0
    model = CollaborativeFilter(implicit=True).fit(form(M))
    ranking = model.recommend(0, 3)
    assert ranking.items.tolist() == model.recommend_all([0], 3).items.tolist() == [14, 13, 10]
    assert ranking.fallback == "the most popular items"
    assert model.predict([(0, 14), (0, 99)]).tolist() == [ranking.scores[0], 0]


@BOTH
def test_hard_case_r2_a_list_is_not_padded_with_seen_items(implicit):
    M = (np.random.default_rng(0).random((40, 15)) < 0.4) * 1.0
    M[0], M[1] = np.arange(15) < 12, 1
    model = CollaborativeFilter(implicit=implicit).fit(np.argwhere(M), M[M > 0])
    assert sorted(model.recommend(0, 10).items) == [12, 13, 14]
    assert model.recommend_all([0, 1], 10).users.tolist() == [0, 0, 0]
    assert len(model.recommend(1, 10).items) == 0


@pytest.mark.parametrize("trained_as", [str, int, float])
@pytest.mark.parametrize("asked_as", [str, int, float, np.uint8])
def test_hard_case_r3_an_id_of_another_type_is_the_same_id(trained_as, asked_as):
    rows = [(trained_as(u), trained_as(i), 1.0 + 4 * (u % 2)) for u in range(20) for i in range(20)]
    frame = pd.DataFrame(rows)
    model = CollaborativeFilter().fit(frame[[0, 1]], frame[2])
    pairs = [(asked_as(1), asked_as(1)), (asked_as(2), asked_as(1))]
    for given in (pairs, np.array(pairs * 9), pl.DataFrame(pairs * 9, orient="row")):
        assert model.predict(given)[:2] == pytest.approx([5, 1], abs=0.05)


@pytest.mark.parametrize(
    "name",
    [
        lambda n: f"{n:03}",
        lambda n: 2**62 + n * 7,
        lambda n: 2**70 + n,
        lambda n: -(10**12) * n,
        lambda n: uuid.UUID(int=n),
        lambda n: n + 0.5,
        lambda n: n if n % 2 else f"film {n}",
    ],
)
def test_any_ids_come_back_as_they_were_given(name):
    pairs, ratings = planted()
    named = [(name(user), name(item)) for user, item in pairs.tolist()]
    model = CollaborativeFilter().fit(named, ratings)
    assert rmse(model, np.array(named), ratings) < 0.12
    unseen = {name(item) for item in np.setdiff1d(range(70), pairs[pairs[:, 0] == 5, 1]).tolist()}
    assert set(model.recommend(name(5), 1000).items.tolist()) == unseen


def test_unknown_ids_fall_back_to_averages():
    pairs, ratings = planted(share=0.9)
    model = CollaborativeFilter().fit(pairs, ratings)
    assert model.predict([("new", "new")]) == pytest.approx(ratings.mean())
    assert model.predict(np.c_[np.full(70, -5), :70]) == pytest.approx(model.item_means_, abs=0.2)
    best = model.recommend("new", 3)
    assert best.fallback and model.item_means_[best.items[0]] > model.item_means_.max() - 0.1
    assert model.similar("new", 3).fallback == "the most popular items"
    with pytest.warns(UserWarning, match="swapped"):
        model.predict(pairs + 1000)


@BOTH
@pytest.mark.parametrize("n", [1, 7, 500])
def test_lists_are_the_best_unseen_items_in_order(implicit, n):
    pairs, ratings = planted()
    model = CollaborativeFilter(5, implicit=implicit).fit(pairs, ratings)
    scores = model.user_factors_ @ model.item_factors_.T + model.item_biases_
    scores[*pairs.T] = -np.inf
    lists = model.recommend_all(n=n)
    for user in (0, 63, 64, 119):
        expected = np.argsort(-scores[user])[: min(n, np.isfinite(scores[user]).sum())]
        ranking = model.recommend(user, n)
        assert scores[user, ranking.items] == pytest.approx(scores[user, expected], abs=1e-5)
        assert ranking.items.tolist() == lists.items[lists.users == user].tolist()
        predicted = model.predict([(user, item) for item in ranking.items])
        assert ranking.scores == pytest.approx(predicted, abs=1e-5)


def test_similar_items_are_those_of_the_same_users():
    r = np.random.default_rng(0)
    M = (np.arange(90)[:, None] % 3 == np.arange(30) % 3) & (r.random((90, 30)) < 0.7)
    ranking = CollaborativeFilter(implicit=True).fit(np.argwhere(M)).similar(4, 9)
    assert sorted(ranking.items) == [item for item in range(1, 30, 3) if item != 4]
    assert (np.diff(ranking.scores) <= 0).all() and ranking.scores[0] <= 1 + 1e-6


@BOTH
def test_a_user_folded_in_is_placed_as_a_fitted_twin_is(implicit, tmp_path):
    pairs, ratings = planted()
    save(CollaborativeFilter(implicit=implicit, tol=0.001).fit(pairs, ratings), tmp_path)
    model, theirs = load(tmp_path), pairs[:, 0] == 7
    before = model.predict(pairs)
    new = [(-1, item) for item in [*pairs[theirs, 1], "unknown"]]
    values = np.append(ratings[theirs], 9)
    model.fold_in(new[:5], values[:5]).fold_in(new[5:], values[5:])
    assert np.array_equal(model.predict(pairs), before)
    twins = [model.predict(np.c_[np.full(70, user), :70]) for user in (-1, 7)]
    assert twins[0] == pytest.approx(twins[1], abs=0.02)
    assert not set(model.recommend(-1, 70).items) & set(pairs[theirs, 1])


@BOTH
@pytest.mark.parametrize("pairs", [[(1, 1)], [(1, 1), (2, 2)], [(1, i) for i in range(40)]])
def test_next_to_no_data(implicit, pairs):
    model = CollaborativeFilter(implicit=implicit).fit(pairs, np.full(len(pairs), 4))
    assert np.isfinite(model.predict(pairs)).all()
    assert implicit or (model.predict(pairs) == 4).all()


@pytest.mark.parametrize(
    ("settings", "pairs", "ratings", "message"),
    [
        ({}, [(1, 2)], None, "implicit=True"),
        ({}, [(1, 2), (1, 3)], [1, np.nan], "row 1"),
        ({}, [(1, 2), (1, None)], [1, 2], "Row 1 .* no item id"),
        ({}, np.array([[np.nan, 2]]), [1], "Row 0 .* no user id"),
        ({}, np.ones((4, 3)), [1] * 4, "two columns"),
        ({}, np.ones((0, 2)), [], "no pairs"),
        ({}, [(1, 2)], [1, 2], "inconsistent"),
        ({"implicit": True}, [(1, 2)], [-1], "not negative"),
        ({"implicit": True}, [(1, 2)], [0], "no clicks"),
        ({"n_factors": 0}, [(1, 2)], [1], "n_factors"),
    ],
)
def test_bad_input_is_named(settings, pairs, ratings, message):
    model = CollaborativeFilter(**settings)
    with pytest.raises(InputError, match=message):
        model.fit(pairs, ratings)
    with pytest.raises(NotFittedError):
        model.recommend(1)


def test_an_early_stop_is_owned_up_to():
    with pytest.warns(ConvergenceWarning):
        assert not CollaborativeFilter(max_iter=2).fit(*planted()).converged_


def test_a_grid_search_finds_the_rank():
    search = GridSearchCV(CollaborativeFilter(), {"n_factors": [1, 3]}, cv=3).fit(*planted())
    assert search.best_params_ == {"n_factors": 3}


@pytest.mark.parametrize("part", ["partners", "vectors", "doubt"])
def test_a_damaged_file_is_refused(part, tmp_path):
    model = CollaborativeFilter().fit(*planted())
    if part == "partners":
        model._history.partners[3] = 70
    elif part == "vectors":
        model._item_vectors = model._item_vectors[:-1]
    else:
        vars(model._rule)["item_doubt"] = model._rule.item_doubt[:-1]
    save(model, tmp_path)
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path)


@pytest.mark.parametrize("implicit", [False, True])
def test_one_pair_gets_what_it_gets_among_others(implicit):
    r = np.random.default_rng(0)
    pairs = r.integers(0, 20, (200, 2))
    model = CollaborativeFilter(4, implicit=implicit).fit(pairs, r.integers(1, 6, 200))
    asked = [(3, 4), ("3", 4.0), (99, 4), (3, 99), (99, 99), (19, 19)]
    together = model.predict(asked * 2)[: len(asked)]
    for form in (list, lambda pairs: np.array(pairs, object)):
        alone = [model.predict(form([pair]))[0] for pair in asked]
        np.testing.assert_allclose(alone, together, rtol=1e-6)
