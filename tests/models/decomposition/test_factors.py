"""Factor analysis against the EM of the notes, scikit-learn and closed forms."""

import numpy as np
import pytest
import scipy.sparse
import scipy.stats
from numpy.testing import assert_allclose
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning

from steepest.errors import InputError
from steepest.models.decomposition.factors import BoundaryWarning, FactorAnalysis
from steepest.models.decomposition.rotation import rotated

boundaries = pytest.mark.filterwarnings("ignore:The factors leave no noise")


def simulated(rows, columns, count, seed=0, noise=1.0):
    r = np.random.default_rng(seed)
    shared = r.normal(size=(rows, count)) @ r.normal(size=(count, columns))
    return shared + noise * r.normal(size=(rows, columns)) * r.uniform(0.5, 1.5, columns) + 3


def em_step(X, loadings, noise):
    """One step of the algorithm in the CS229 notes."""
    X = X - X.mean(axis=0)
    regression = np.linalg.solve(loadings.T @ loadings + np.diag(noise), loadings.T).T
    z = X @ regression.T
    second = z.T @ z + len(X) * (np.eye(len(loadings)) - regression @ loadings.T)
    loadings = np.linalg.solve(second, z.T @ X)
    return loadings, (X * (X - z @ loadings)).mean(axis=0)


@pytest.mark.parametrize("shape", [(400, 9), (25, 60), (500, 200), (40, 400)])
def test_em_cannot_improve_the_fit(shape):
    X = simulated(*shape, 3)
    model = FactorAnalysis(3).fit(X)
    loadings, noise = em_step(X, model.components_, model.noise_variance_)
    assert_allclose(loadings, model.components_, atol=1e-4)
    assert_allclose(noise, model.noise_variance_, rtol=1e-4)
    truth = scipy.stats.multivariate_normal(model.mean_, model.get_covariance()).logpdf(X)
    assert_allclose(model.score_samples(X), truth)
    assert_allclose(model.loglike_[-1], truth.sum())
    assert_allclose(model.get_precision() @ model.get_covariance(), np.eye(shape[1]), atol=1e-8)


@pytest.mark.parametrize("rotation", [None, "varimax", "quartimax"])
def test_agrees_with_scikit_learn_on_standardised_columns(rotation):
    X = scipy.stats.zscore(simulated(300, 10, 3))
    ours = FactorAnalysis(3, rotation=rotation).fit(X)
    peer = decomposition.FactorAnalysis(3, tol=1e-9, rotation=rotation, svd_method="lapack").fit(X)
    turn = np.round(ours.components_ @ np.linalg.pinv(peer.components_))
    assert_allclose(ours.components_, turn @ peer.components_, atol=3e-3)
    assert_allclose(ours.transform(X), peer.transform(X) @ turn.T, atol=0.02)


@boundaries
@pytest.mark.parametrize("seed", range(12))
def test_the_likelihood_never_falls_and_ends_above_the_peers(seed):
    X = simulated([30, 200][seed % 2], [6, 12, 150][seed % 3], 2, seed)
    count = 1 + seed // 3
    model = FactorAnalysis(count).fit(X)
    assert model.converged_ and (np.diff(model.loglike_) >= 0).all()
    assert model.score(X) >= decomposition.FactorAnalysis(count, tol=0.1).fit(X).score(X) - 1e-6


def test_one_column_in_other_units():
    r = np.random.default_rng(0)
    X = r.normal(size=(300, 1)) * [0.5, 0.8, 0.7, 0.8, 0.6] + 0.6 * r.normal(size=(300, 5))
    X *= [1000, 1, 1, 1, 1]
    model = FactorAnalysis(1).fit(X)
    assert_allclose(model.uniqueness_, [0.671, 0.325, 0.351, 0.433, 0.429], atol=6e-4)
    assert_allclose(model.noise_variance_ / X.var(axis=0), model.uniqueness_)
    assert model.loglike_[-1] == pytest.approx(-3728.45, abs=0.006)


def test_a_heywood_case_is_reached_and_named():
    root = np.linalg.cholesky([[1, 0.8, 0.7], [0.8, 1, 0.4], [0.7, 0.4, 1]])
    X = np.random.default_rng(0).normal(size=(300, 3)) @ root.T
    with pytest.warns(BoundaryWarning, match="'x0': a boundary"):
        model = FactorAnalysis(1).fit(X)
    assert_allclose(model.uniqueness_, 1 - np.corrcoef(X.T)[0] ** 2, atol=1e-5)
    assert_allclose(model.uniqueness_, [0, 0.35, 0.527], atol=6e-4)
    assert model.boundary_.tolist() == [True, False, False] and model.converged_


def test_one_factor_for_two_groups_takes_the_likelier():
    r = np.random.default_rng(0)
    z = r.normal(size=(2, 500, 1))
    X = np.c_[z[0] + 0.17 * r.normal(size=(500, 3)), z[1] + 0.45 * r.normal(size=(500, 7))]
    ends = [
        FactorAnalysis(1, noise_variance_init=np.repeat(start, [3, 7])).fit(X).loglike_[-1]
        for start in ([0.03, 1], [1, 0.1])
    ]
    assert abs(ends[0] - ends[1]) > 10
    assert FactorAnalysis(1).fit(X).loglike_[-1] == pytest.approx(max(ends))


def test_very_little_noise_is_no_boundary():
    X = simulated(2000, 10, 2, noise=1e-4)
    model = FactorAnalysis(2).fit(X)
    assert_allclose(np.sqrt(model.noise_variance_), 1e-4, rtol=0.6)


@pytest.mark.parametrize("shape", [(300, 8), (30, 300)])
def test_a_constant_column_changes_nothing(shape):
    X = simulated(*shape, 2)
    plain, padded = FactorAnalysis(2).fit(X), np.insert(X, 2, 0.1, axis=1)
    model = FactorAnalysis(2).fit(padded)
    padded[:, 2] = 99
    assert_allclose(model.transform(padded), plain.transform(X), atol=1e-6)
    assert_allclose(model.score_samples(padded), plain.score_samples(X), rtol=1e-6)
    assert not FactorAnalysis(2).fit(np.ones(shape)).components_.any()


def test_a_repeated_column_is_named():
    X = simulated(300, 8, 2)
    with pytest.warns(BoundaryWarning, match="'x1', 'x8'"):
        model = FactorAnalysis(3).fit(np.c_[X, 2 * X[:, 1]])
    assert model.converged_


@boundaries
@pytest.mark.parametrize("shape", [(300, 12), (200, 1200)])
def test_sparse_rows_give_the_dense_answer(shape):
    X = np.maximum(simulated(*shape, 2) - 4, 0)
    sparse = scipy.sparse.csr_array(X)
    expected = FactorAnalysis(2).fit_transform(X)
    assert_allclose(FactorAnalysis(2).fit_transform(sparse), expected, atol=1e-5)


def test_varimax_finds_simple_structure_even_from_the_worst_start():
    simple = np.kron(np.eye(2), [0.9, 0.8, 0.7])
    blurred = np.array([[1, 1], [1, -1]]) @ simple / np.sqrt(2)
    assert_allclose(np.sort(np.abs(rotated(blurred, "varimax")), 0), np.sort(simple, 0), atol=1e-9)


def test_stopping_early_and_bad_settings_are_reported():
    X = simulated(100, 8, 2)
    with pytest.warns(ConvergenceWarning):
        assert not FactorAnalysis(2, max_iter=1).fit(X).converged_
    with pytest.raises(InputError, match="at most n_features=8"):
        FactorAnalysis(9).fit(X)
    with pytest.raises(InputError, match="each of the 8"):
        FactorAnalysis(2, noise_variance_init=[1, 2]).fit(X)


@boundaries
@pytest.mark.parametrize("repeats", [False, True])
def test_a_factor_for_every_column_fits_the_covariance(repeats):
    X = simulated(200, 40, 2)
    X = X[:, np.arange(40) % 23] if repeats else X
    model = FactorAnalysis().fit(X)
    assert model.converged_
    assert_allclose(model.get_covariance(), np.cov(X.T, ddof=0), atol=1e-3)
