"""k-means takes Lloyd's steps exactly, and its own starts find every clear cluster."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from steepest.errors import InputError
from steepest.models.cluster.kmeans import KMeans

LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "float32": np.float32,
    "sparse": scipy.sparse.csr_array,
}


def plain_lloyd(X, centres, weight=None):
    weight, labels = np.ones(len(X)) if weight is None else weight, None
    for steps in range(1, 1000):  # noqa: B007
        before, labels = labels, cdist(X, centres, "sqeuclidean").argmin(axis=1)
        if np.array_equal(before, labels):
            break
        members = [labels == g for g in range(len(centres))]
        centres = np.array([np.average(X[own], 0, weight[own]) for own in members])
    return labels, centres, steps


def planted_inertia(X, labels):
    return sum(((X[labels == g] - X[labels == g].mean(axis=0)) ** 2).sum() for g in set(labels))


@pytest.mark.filterwarnings("ignore:KMeans had not converged")
def test_course_exercise_7(shared):
    X, start = scipy.io.loadmat(shared("course/ex7data2.mat"))["X"], [[3, 3], [6, 2], [8, 5]]
    model = KMeans(3, init=start, max_iter=1).fit(X)
    expected = [[2.428301, 3.157924], [5.813503, 2.633656], [7.119387, 3.616684]]
    assert_allclose(model.cluster_centers_, expected, atol=1e-6)
    assert not model.converged_
    model.cluster_centers_ = start
    assert model.predict(X[:3]).tolist() == [0, 2, 1]
    model = KMeans(3, init=start, max_iter=10).fit(X)
    expected = [[1.953995, 5.025570], [3.043671, 1.015410], [6.033667, 3.000525]]
    assert_allclose(model.cluster_centers_, expected, atol=1e-6)
    assert np.bincount(model.labels_).tolist() == [98, 102, 100]
    assert model.inertia_ == pytest.approx(266.658520, abs=1e-6)
    assert KMeans(3).fit(X).inertia_ == pytest.approx(266.658520, abs=1e-6)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("rows, columns, k", [(900, 1, 2), (3000, 3, 37), (7000, 21, 6)])
def test_from_the_same_start_the_labels_are_lloyds(layout, rows, columns, k):
    r = np.random.default_rng(0)
    X = r.normal(size=(rows, columns)).astype(np.float32).astype(float)
    weight = r.uniform(0.1, 2, rows) if k == 37 else None
    labels, centres, steps = plain_lloyd(X, X[:k], weight)
    given = LAYOUTS[layout](X)
    model = KMeans(k, init=X[:k]).fit(given, sample_weight=weight)
    assert_array_equal(model.labels_, labels)
    assert_array_equal(model.predict(given), labels)
    assert model.n_iter_ == steps
    assert_allclose(model.cluster_centers_, centres, atol=1e-12)
    assert_allclose(model.transform(given), cdist(X, centres), atol=1e-6)
    assert model.score(given, sample_weight=weight) == pytest.approx(-model.inertia_)


@pytest.mark.parametrize("layout", ["rows", "sparse"])
@pytest.mark.parametrize(
    "change",
    [
        lambda X: X + 1e9,
        lambda X: X * 1e-100,
        lambda X: X * 1e100,
        lambda X: X * [1e6, 1, 1e-6],
        lambda X: X + 1e8 * (np.arange(len(X)) % 2)[:, None],  # Too fine for float32
        lambda X: np.r_[X, [[1e15, 0, 0]]],  # It joins a cluster, which all others then leave
    ],
)
def test_rounding_changes_no_label(layout, change):
    X = change(np.random.default_rng(1).normal(size=(600, 3)))
    labels, centres, _ = plain_lloyd(X, X[:6])
    model = KMeans(6, init=X[:6]).fit(LAYOUTS[layout](X))
    assert_array_equal(model.labels_, labels)
    assert model.inertia_ == pytest.approx(((X - centres[labels]) ** 2).sum(), rel=1e-9)


@pytest.mark.filterwarnings("ignore:KMeans had not converged")
@pytest.mark.parametrize("settings", [{"tol": 1e-2}, {"tol": 0, "max_iter": 3}])
def test_stops_and_refills_empty_clusters_as_scikit_learn_does(settings):
    X = np.random.default_rng(0).normal(size=(2000, 4))
    start = np.r_[X[:5], [[50.0] * 4]]
    ours, theirs = (kind(6, init=start, **settings).fit(X) for kind in (KMeans, cluster.KMeans))
    assert ours.n_iter_ == theirs.n_iter_
    assert_array_equal(ours.labels_, theirs.labels_)


def test_an_unfinished_fit_says_so():
    X = np.random.default_rng(0).normal(size=(2000, 4))
    with pytest.warns(ConvergenceWarning, match="had not converged after 2 steps"):
        assert not KMeans(6, init=X[:6], max_iter=2).fit(X).converged_


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("init", ["k-means++", "random", np.arange(5.0)[:, None] / 7])
@pytest.mark.parametrize("values", [[0, 1, 5], [0.1, 0.7, 1e5 / 3]])
def test_k2_fewer_distinct_rows_than_clusters(layout, init, values):
    X = LAYOUTS[layout](np.repeat(np.array(values, float)[:, None], 6, 0))
    with pytest.warns(ConvergenceWarning, match="only 3 distinct clusters"):
        model = KMeans(5, init=init).fit(X)
    assert model.inertia_ == 0 and model.converged_
    assert adjusted_rand_score(model.labels_, np.arange(18) // 6) == 1


def test_k3_no_seed_misses_a_cluster_of_the_grid():
    k = np.arange(500) % 25
    X = 8.0 * np.c_[k // 5, k % 5] + np.random.default_rng(0).normal(size=(500, 2))
    assert max(KMeans(25, random_state=seed).fit(X).inertia_ for seed in range(30)) <= 907.423


@pytest.mark.parametrize("rows, columns, k", [(3000, 2, 100), (20_000, 60, 40), (30_000, 8, 150)])
def test_many_clear_clusters_of_uneven_size(rows, columns, k):
    r = np.random.default_rng(0)
    centres = r.normal(size=(k, columns)) * (400 if columns == 2 else 15 / np.sqrt(columns) * 2)
    labels = r.choice(k, rows, p=r.dirichlet(np.full(k, 5)))
    X = centres[labels] + r.normal(size=(rows, columns))
    assert KMeans(k).fit(X).inertia_ <= planted_inertia(X, labels) * (1 + 1e-3)


def test_a_few_distant_rows_among_many_get_their_cluster():
    X = np.random.default_rng(0).normal(size=(200_000, 2))
    X[:100_000, 0] += 20
    X[777:780, 1] += 500
    assert sorted(np.bincount(KMeans(3).fit(X).labels_)) == [3, 99_997, 100_000]


def test_topics_in_wide_sparse_rows():
    r = np.random.default_rng(0)
    topics = np.arange(900) % 6
    words = np.c_[
        topics[:, None] * 100 + r.integers(0, 100, (900, 8)), r.integers(0, 5000, (900, 8))
    ]
    X = scipy.sparse.csr_array((np.ones(words.size), words.ravel(), np.arange(901) * 16))
    assert adjusted_rand_score(KMeans(6).fit_predict(X), topics) > 0.99


@pytest.mark.parametrize("rows", [50, 20_000])
def test_identical_wide_sparse_rows(rows):
    with pytest.warns(ConvergenceWarning, match="only 1 distinct"):
        assert KMeans(3).fit(scipy.sparse.csr_array((rows, 1000))).inertia_ == 0


def test_constant_and_collinear_columns_change_nothing():
    X = np.random.default_rng(0).normal(size=(300, 2)) + 6 * (np.arange(300) % 3)[:, None]
    wider = np.c_[X, np.full(300, 1.7e12), X]
    assert adjusted_rand_score(KMeans(3).fit_predict(wider), KMeans(3).fit_predict(X)) == 1


def test_a_function_can_give_the_start():
    X = np.random.default_rng(0).normal(size=(300, 2))
    model = KMeans(4, init=lambda X, k, random_state: X[:k], n_init=2).fit(X)
    assert_array_equal(model.labels_, plain_lloyd(X, X[:4])[0])


@pytest.mark.parametrize(
    "model, message",
    [
        (KMeans(11), "n_clusters=11 needs at least that many rows"),
        (KMeans(2, init=np.zeros((3, 2))), r"init must be \(2, 2\)"),
        (KMeans(2, init=[[0, 0], [np.nan, 1]]), "init must not contain NaN"),
        (KMeans(2, init="best"), "init must be"),
    ],
)
def test_bad_settings(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(np.arange(20.0).reshape(10, 2))


@pytest.mark.parametrize("offset, unit", [(0, 1), (1e9, 1), (0, 1e-100), (0, 1e100)])
def test_clear_clusters_in_far_more_columns_than_rows(offset, unit):
    r, planted = np.random.default_rng(0), np.arange(90) % 15
    X = (r.normal(size=(15, 400))[planted] + 0.3 * r.normal(size=(90, 400)) + offset) * unit
    labels = KMeans(15).fit(X).labels_
    assert len(set(labels)) == len(set(zip(labels, planted, strict=True))) == 15
