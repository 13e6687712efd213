"""SVC and SVR reach the optimum: by the KKT conditions, and beside libsvm."""

import numpy as np
import pytest
import scipy.sparse
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel

from steepest import SVC, SVR


def curved(rows, columns=5):
    r = np.random.default_rng(0)
    X = r.normal(size=(rows, columns))
    return X, X[:, 0] * X[:, 1] + X[:, 2] + 0.5 * r.normal(size=rows)


def kkt_breach(model, K, y, weight=1.0):
    """The worst breach of the KKT conditions, from a kernel matrix that is not ours."""
    beta = np.zeros(len(y))
    beta[model.support_] = model.dual_coef_[0]
    bound, epsilon = model.C * weight * np.ones(len(y)), getattr(model, "epsilon", 0)
    low, high, target = -bound, bound, y
    if isinstance(model, SVC):
        low, high, target = -bound * (y == 0), bound * (y == 1), 2.0 * y - 1
    assert (low <= beta).all()
    assert (beta <= high).all()
    assert abs(beta.sum()) <= 1e-10 * np.abs(beta).sum()
    error = target - K @ beta - model.intercept_[0]
    up = error - np.where(beta >= 0, epsilon, -epsilon)
    down = -error - np.where(beta <= 0, epsilon, -epsilon)
    return max(up[beta < high].max(), down[beta > low].max())


@pytest.mark.parametrize("rows", [150, 1600])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear", "sigmoid"])
@pytest.mark.parametrize("kind", [SVC, SVR])
def test_the_optimum_is_libsvms(kind, kernel, rows):
    X, signal = curved(rows)
    y = (signal > 0) * 1 if kind is SVC else signal
    weight = np.random.default_rng(1).uniform(0.5, 2, rows)
    shape = {"gamma": 0.01 if kernel == "sigmoid" else 0.2, "coef0": 0.1, "degree": 2}
    model = kind(kernel=kernel, **shape).fit(X, y, weight)
    K = pairwise_kernels(X, metric=kernel, filter_params=True, **shape)
    assert model.converged_
    assert kkt_breach(model, K, y, weight) < (1e-6 if rows == 150 else 1e-3)
    model.set_params(tol=1e-5).fit(X, y, weight)
    peer = getattr(svm, kind.__name__)(kernel=kernel, tol=1e-5, **shape).fit(X, y, weight)
    method = "decision_function" if kind is SVC else "predict"
    ours = getattr(model, method)(X)
    np.testing.assert_allclose(ours, getattr(peer, method)(X), atol=2e-3)
    expansion = K[:, model.support_] @ model.dual_coef_[0] + model.intercept_
    np.testing.assert_allclose(ours, expansion, atol=1e-7)
    np.testing.assert_array_equal(model.support_vectors_, X[model.support_])
    coef = model.dual_coef_[0]
    norm = coef @ K[np.ix_(model.support_, model.support_)] @ coef
    np.testing.assert_allclose(model.margin_, norm**-0.5, rtol=1e-4)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("break_ties", [False, True])
def test_several_classes_are_laid_out_as_in_scikit_learn(kernel, break_ties):
    X, signal = curved(300)
    y = np.array(list("dbca"))[np.digitize(signal, [-1, 0, 1])]
    settings = {"kernel": kernel, "gamma": 0.3, "break_ties": break_ties, "class_weight": {"a": 2}}
    model, peer = SVC(**settings).fit(X, y), svm.SVC(tol=1e-9, **settings).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), peer.predict(X))
    for shape in ("ovr", "ovo"):
        model.decision_function_shape = peer.decision_function_shape = shape
        np.testing.assert_allclose(model.decision_function(X), peer.decision_function(X), atol=1e-3)
    names = ["support_", "n_support_", "dual_coef_"] if kernel == "rbf" else ["coef_"]
    for name in ["intercept_", *names]:
        np.testing.assert_allclose(getattr(model, name), getattr(peer, name), atol=1e-3)


@pytest.mark.parametrize("rows", [120, 1300])
@pytest.mark.parametrize("classes", [2, 3])
def test_precomputed_and_callable_kernels_give_the_named_one(rows, classes):
    X, signal = curved(rows)
    y, weight = np.digitize(signal, [0, 1][: classes - 1]), np.arange(rows) % 3
    named = SVC(gamma=0.2, tol=1e-6).fit(X, y, weight)
    given = SVC(kernel="precomputed", tol=1e-6).fit(rbf_kernel(X), y, weight)
    called = SVC(kernel=lambda a, b: rbf_kernel(a, b), tol=1e-6).fit(X, y, weight)
    expected, new = named.decision_function(X[:50] + 0.1), X[:50] + 0.1
    np.testing.assert_allclose(given.decision_function(rbf_kernel(new, X)), expected, atol=1e-4)
    np.testing.assert_allclose(called.decision_function(new), expected, atol=1e-4)
    assert weight[given.support_].all()


@pytest.mark.parametrize(
    "settings", [{}, {"cache_size": 0.5}, {"cache_size": 1e-6, "shrinking": False}]
)
@pytest.mark.parametrize("sparse", [False, True])
def test_costly_kernels_are_right_whatever_the_cache(sparse, settings):
    r = np.random.default_rng(0)
    X = scipy.sparse.random_array((1400, 900), density=0.02, rng=r, format="csr")
    X = X if sparse else r.normal(size=(1400, 120)) / 4
    y = (X @ r.normal(size=X.shape[1]) + r.normal(size=1400) > 0) * 1
    model = SVC(gamma=0.1, C=3, **settings).fit(X, y)
    K = rbf_kernel(X, gamma=0.1)
    assert kkt_breach(model, K, y) < 1e-3
    expected = K[:, model.support_] @ model.dual_coef_[0] + model.intercept_
    for form in (X, X.toarray() if sparse else scipy.sparse.csc_array(X)):
        np.testing.assert_allclose(model.decision_function(form), expected, atol=1e-10)


@pytest.mark.parametrize("classes", [2, 3])
def test_labels_screened_in_float32_are_those_of_float64(classes):
    X, signal = curved(3000)
    model = SVC(decision_function_shape="ovo").fit(X, np.digitize(signal, [0, 1][: classes - 1]))
    # Bisection puts rows within rounding error of a boundary
    inside, outside = X[model.predict(X) == 0][:500], X[model.predict(X) == 1][:500]
    count = min(len(inside), len(outside))
    inside, outside = inside[:count], outside[:count]
    for _ in range(30):
        middle = (inside + outside) / 2
        first = (model.predict(middle) == 0)[:, None]
        inside, outside = np.where(first, middle, inside), np.where(first, outside, middle)
    labels = model.predict(np.vstack([inside, outside] * 10))
    assert np.float32 in model._packed
    assert (labels[:count] == 0).all()
    assert (labels[count : 2 * count] != 0).all()


@pytest.mark.parametrize("classes", [2, 4])
def test_s1_probabilities_agree_with_predict(classes):
    r = np.random.default_rng(0)
    y = (np.arange(200) < 60) * 1 if classes == 2 else np.arange(200) % 7 // 2
    X, new = r.normal(size=(200, 2)) + 0.9 * y[:, None], r.normal(1, 2, size=(3000, 2))
    model = SVC(probability=True).fit(X, y)
    for rows in (X, new):
        probabilities = model.predict_proba(rows)
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)
        np.testing.assert_array_equal(probabilities.argmax(axis=1), model.predict(rows))
    scores = model.decision_function(new)
    np.testing.assert_array_equal(
        scores > 0 if classes == 2 else scores.argmax(1), model.predict(new)
    )


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.9, 0.1], [0.5, 0.3, 0.2]])
def test_probabilities_come_near_bayes_rule(shares):
    r = np.random.default_rng(0)
    y, centres = r.choice(len(shares), 6000, p=shares), 2.0 * np.eye(3)[: len(shares)]
    X = centres[y] + r.normal(size=(6000, 3))
    truth = shares * np.exp(X[1000:] @ centres.T)
    best = log_loss(y[1000:], truth / truth.sum(axis=1, keepdims=True))
    model = SVC(probability=True, gamma=0.05).fit(X[:1000], y[:1000])
    assert log_loss(y[1000:], model.predict_proba(X[1000:])) < 1.12 * best


def test_probabilities_for_a_class_of_one_row():
    X, signal = curved(40)
    y = np.r_[2, signal[1:] > 0]
    assert np.isfinite(SVC(probability=True).fit(X, y).predict_log_proba(X)).all()


@pytest.mark.parametrize("kind", [SVC, SVR])
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_s3_weights_equal_repeated_rows(kind, kernel):
    X = np.random.default_rng(0).normal(size=(60, 2))
    y, w = (X[:, 0] * X[:, 1] > 0) * 1, np.where(abs(X).max(1) < 1, 8, 1)
    weighted = kind(kernel=kernel).fit(X, y, w)
    repeated = kind(kernel=kernel).fit(X.repeat(w, axis=0), y.repeat(w))
    method = "decision_function" if kind is SVC else "predict"
    np.testing.assert_allclose(
        getattr(weighted, method)(X), getattr(repeated, method)(X), atol=1e-7
    )


@pytest.mark.parametrize("offset", [1013, 1.7e9])
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_s4_the_default_gamma_ignores_offsets_and_a_common_unit(offset, unit):
    Z = np.random.default_rng(0).normal(size=(200, 2))
    y, X = ((Z**2).sum(1) > 1.4) * 1, (Z + np.array([0, offset])) * unit
    model = SVC().fit(X, y)
    assert model.score(X, y) >= 0.98
    expected = SVC().fit(Z, y).decision_function(Z)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-4)


def test_a_sparse_matrix_with_a_column_of_timestamps():
    r = np.random.default_rng(0)
    words, hours = (
        scipy.sparse.random_array((300, 900), density=0.01, rng=r),
        r.normal(size=(300, 1)),
    )
    near, far = (scipy.sparse.hstack([words, hours + start]) for start in (0, 1.7e9))
    y = np.abs(hours[:, 0]) > 0.7
    expected = SVC().fit(near.toarray(), y).decision_function(near)
    np.testing.assert_allclose(SVC().fit(far, y).decision_function(far), expected, atol=1e-5)


@pytest.mark.parametrize("rows", [200, 1500])
def test_a_narrow_kernel_on_widely_spread_rows(rows):
    r = np.random.default_rng(0)
    X = r.integers(0, 20, (rows, 1)) * 1e8 + r.normal(size=(rows, 2))
    y = (X[:, 0] > X[:, 1]) * 1
    K = np.exp(-((X[:, None] - X) ** 2).sum(axis=2))
    assert kkt_breach(SVC(gamma=1.0).fit(X, y), K, y) < 1e-3


@pytest.mark.parametrize("rows", [300, 1500])
@pytest.mark.parametrize(
    ("shape", "C"), [({"metric": "rbf", "gamma": 0.5}, 1e6), ({"metric": "poly", "gamma": 30}, 1)]
)
def test_nearly_singular_problems_on_which_pairs_crawl(rows, shape, C):
    Z, signal = curved(rows, 3)
    X, y = Z[:, :2] + 1, (signal > 0) * 1
    model = SVC(kernel=shape["metric"], gamma=shape["gamma"], coef0=1, C=C).fit(X, y)
    assert kkt_breach(model, pairwise_kernels(X, **shape), y) < 1e-3
    assert model.n_iter_[0] < 2e6


@pytest.mark.parametrize("rows", [200, 1500])
def test_regression_in_tiny_units_and_far_from_zero(rows):
    X, y = curved(rows)
    expected = SVR().fit(X, y).predict(X)
    tiny = SVR(C=1e-6, epsilon=1e-7).fit(X, y * 1e-6).predict(X)
    np.testing.assert_allclose(tiny * 1e6, expected, atol=5e-3)
    np.testing.assert_allclose(SVR().fit(X, y + 1e9).predict(X) - 1e9, expected, atol=5e-3)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "sigmoid"])
def test_a_target_inside_the_tube_needs_no_support_vectors(kernel):
    X, _ = curved(30)
    model = SVR(kernel=kernel).fit(X, np.full(30, 7.0))
    assert len(model.support_) == 0
    np.testing.assert_allclose(model.predict(X), 7)


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_an_infinite_c_gives_the_hard_margin(kernel):
    model = SVC(kernel=kernel, degree=1, gamma=1, C=np.inf)
    model.fit([[0, 0], [-1, 1], [3, 4], [5, 9]], [0, 0, 1, 1])
    np.testing.assert_allclose(model.decision_function([[0, 0], [3, 4]]), [-1.0, 1.0], atol=0.1)
    np.testing.assert_allclose(model.margin_, 2.4749, atol=0.03)


@pytest.mark.parametrize("rows", [200, 1500])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_fit_that_is_cut_short_says_so(rows, kernel):
    X, signal = curved(rows)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = SVC(kernel=kernel, max_iter=1).fit(X, signal > 0)
    assert not model.converged_
    assert model.fit_status_ == 1


def test_a_kernel_too_large_for_float64_does_not_claim_to_converge():
    X, signal = curved(200)
    with pytest.warns(ConvergenceWarning):
        assert not SVC(kernel="poly", gamma=1).fit(X + 1e3, signal > 0).converged_


@pytest.mark.parametrize("kernel", ["rbf", "poly", "sigmoid"])
@pytest.mark.parametrize("classes", [2, 9])
def test_a_few_sparse_rows_get_what_they_get_among_many(kernel, classes):
    r = np.random.default_rng(0)
    X = r.random((400, 900)) * (r.random((400, 900)) < 0.02)
    X[:, 0], X[1, 1:] = r.normal(3, 0.2, 400), 0
    model = SVC(kernel=kernel, gamma=0.05).fit(scipy.sparse.csr_array(X), np.arange(400) % classes)
    together = model.decision_function(scipy.sparse.csr_array(X))
    for few in (X[:1], scipy.sparse.csr_array(X[:3])):
        np.testing.assert_allclose(
            model.decision_function(few), together[: few.shape[0]], atol=1e-9
        )
