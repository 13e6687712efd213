import numpy as np
import pytest
from scipy import sparse, stats
from scipy.io import loadmat
from sklearn.metrics import f1_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from steepest import load, save
from steepest.errors import InputError
from steepest.models.anomaly.gaussian import GaussianAnomalyDetector
from steepest.models.anomaly.thresholds import cut_at_best_f1

FORMS = pytest.mark.parametrize("form", ["diag", "full"])


def too_wide(detector):
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    reason = "its data has more columns than rows, which a full covariance refuses"
    return dict.fromkeys(checks, reason) if detector.covariance_type == "full" else {}


@parametrize_with_checks(
    [GaussianAnomalyDetector(), GaussianAnomalyDetector(covariance_type="full")],
    expected_failed_checks=too_wide,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def correlated(n=400):
    return np.random.default_rng(0).normal(size=(n, 3)) @ [[1, 0.9, 0], [0, 0.3, 0], [0, 0, 2]]


@pytest.mark.parametrize(
    ("name", "epsilon", "grid_f1", "flagged", "best_f1"),
    [("ex8data1", 8.990853e-05, 0.875, 6, 0.875), ("ex8data2", 1.377229e-18, 0.615385, 117, 0.75)],
)
def test_the_course_values(shared, name, epsilon, grid_f1, flagged, best_f1):
    data = loadmat(shared(f"course/{name}.mat"))
    model, y = GaussianAnomalyDetector().fit(data["X"]), data["yval"].ravel()
    density = np.exp(model.score_samples(data["Xval"]))
    grid = np.linspace(density.min(), density.max(), 1001)[1:]
    f1 = [2 * y[density < cut].sum() / (y.sum() + (density < cut).sum()) for cut in grid]
    assert max(f1) == pytest.approx(grid_f1, abs=1e-6)
    assert grid[np.argmax(f1)] == pytest.approx(epsilon, rel=2e-3, abs=0)
    assert (model.score_samples(data["X"]) < np.log(epsilon)).sum() == flagged
    model.choose_threshold(data["Xval"], y)
    assert model.f1_ == f1_score(y, model.predict(data["Xval"]) == -1) == best_f1
    if name == "ex8data1":
        assert model.mean_ == pytest.approx([14.112226, 14.997711])
        assert model.var_ == pytest.approx([1.832631, 1.709745])
    else:
        assert 1.97e-21 < model.epsilon_ < 6.41e-21


@FORMS
@pytest.mark.parametrize("wrap", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_the_score_is_the_log_density(form, wrap):
    X = correlated()
    covariance = np.cov(X.T, bias=True) if form == "full" else X.var(axis=0)
    expected = stats.multivariate_normal(X.mean(axis=0), covariance).logpdf(X)
    model = GaussianAnomalyDetector(covariance_type=form).fit(wrap(X))
    assert model.score_samples(wrap(X)) == pytest.approx(expected)
    assert (model.predict(wrap(X)) == -1).sum() == 4
    assert model.explain(wrap(X)).std(axis=0) == pytest.approx(1)


@FORMS
@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-100, 0), ([1e-9, 1e9], 0), (1e4, 1e9)])
def test_hard_case_a1_in_any_units(form, unit, offset):
    X = np.random.default_rng(0).normal(size=(100, 2)) * 5e-5
    X[0] = 1e-3
    flagged = GaussianAnomalyDetector(covariance_type=form).fit_predict(X * unit + offset) == -1
    assert np.flatnonzero(flagged).tolist() == [0]


def test_thousands_of_columns_do_not_underflow():
    X = np.random.default_rng(0).normal(size=(100, 3000))
    X[7] *= 1.3
    assert GaussianAnomalyDetector().fit(X).score_samples(X).argmin() == 7


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_constant_and_collinear_columns_count_only_when_broken(dtype):
    X = correlated() + 50
    wide = np.c_[X, X[:, 0] + X[:, 2], np.full(400, 0.1), np.zeros(400)].astype(dtype)
    plain, model = (GaussianAnomalyDetector(covariance_type="full").fit(Z) for Z in (X, wide))
    assert np.ptp(model.score_samples(wide) - plain.score_samples(X)) < 0.2
    broken = wide.mean(axis=0, dtype=float) + 0.01 * np.eye(6)
    assert model.predict(broken).tolist() == [-1, 1, -1, -1, -1, -1]


@FORMS
def test_weights_equal_repeated_rows(form):
    X, weight = correlated(), np.random.default_rng(1).integers(0, 4, 400)
    model = GaussianAnomalyDetector(covariance_type=form, contamination=0.05)
    expected = model.fit(X.repeat(weight, axis=0)).decision_function(X)
    assert model.fit(X, sample_weight=weight).decision_function(X) == pytest.approx(expected)


def test_only_the_full_model_notices_an_odd_combination(tmp_path):
    X, odd = correlated(), [[1, -1, 0]]
    assert GaussianAnomalyDetector().fit(X).predict(odd) == 1
    save(GaussianAnomalyDetector(covariance_type="full").fit(X), tmp_path)
    assert load(tmp_path).predict(odd) == -1
    assert np.sign(load(tmp_path).explain(odd)[0].round(-1)).tolist() == [1, -1, 0]


@pytest.mark.parametrize("seed", range(5))
def test_no_cut_has_a_better_f1_even_among_ties(seed):
    r = np.random.default_rng(seed)
    y = r.random(60) < 0.3
    scores = np.round(r.normal(-2.0 * y))
    cut, f1 = cut_at_best_f1(scores, y)
    assert f1 == pytest.approx(f1_score(y, scores < cut))
    assert f1 == pytest.approx(max(f1_score(y, scores <= value) for value in set(scores)))


def test_labels_in_any_spelling():
    X = correlated()
    X[:5] += 9
    model = GaussianAnomalyDetector().fit(X[5:])
    for labels in ([1, 0], [-1, 1], [1, -1], ["fault", "ok"], [True, False]):
        assert model.choose_threshold(X, np.repeat(labels, [5, 395])).f1_ == 1
    with pytest.raises(InputError, match="two labels"):
        model.choose_threshold(X, np.zeros(400))


def test_equal_rows_are_no_anomalies_and_wide_data_is_refused():
    assert (GaussianAnomalyDetector().fit_predict(np.ones((50, 2))) == 1).all()
    with pytest.raises(InputError, match="more rows than columns"):
        GaussianAnomalyDetector(covariance_type="full").fit(correlated(3))
