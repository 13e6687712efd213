"""ICA against the sources that were mixed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from steepest.core.engine.memory import MemoryRows
from steepest.errors import InputError
from steepest.models.decomposition.ica import ICA
from steepest.models.decomposition.independence import Sources


def sources(rows):
    r, time = np.random.default_rng(0), np.arange(rows)
    peaked = r.laplace(size=rows), r.standard_t(3, rows), r.exponential(size=rows)
    return np.c_[(*peaked, r.random(rows), np.sin(time / 7), np.sign(np.sin(time / 11.3)))]


def mixing(count, channels):
    return np.random.default_rng(1).normal(size=(count, channels))


def matches(found, truth):
    """Each true source's best correlation with one that was found."""
    return np.abs(np.corrcoef(truth.T, found.T)[: truth.shape[1], truth.shape[1] :]).max(axis=1)


@pytest.mark.parametrize("rows", [5000, 40_000])
@pytest.mark.parametrize("seed", range(3))
def test_peaked_and_flat_sources_together(rows, seed):
    S = sources(rows)
    X = S @ mixing(6, 6) + 5
    model = ICA(random_state=seed).fit(X)
    found = model.transform(X)
    assert matches(found, S).min() > 0.998
    assert_allclose(found.T @ found / rows, np.eye(6), atol=1e-9)
    assert_allclose(model.inverse_transform(found), X, atol=1e-9)
    assert sorted(np.sign(model.non_gaussianity_)) == [-1, -1, -1, 1, 1, 1]
    assert_allclose(found, ICA(random_state=9).fit_transform(X), atol=2e-3)


def test_it_ends_where_fast_ica_does():
    X = sources(3000) @ mixing(6, 6)
    peer = FastICA(random_state=0, tol=1e-10).fit_transform(X)
    assert matches(ICA().fit_transform(X), peer).min() > 0.9999


def test_a_flat_channel():
    S = np.random.default_rng(0).laplace(size=(1000, 2))
    found = ICA().fit_transform(np.c_[np.zeros(1000), S @ [[1, 0.5], [0.4, 1]]])
    assert found.shape == (1000, 2)
    assert_allclose(matches(found, S), [0.9985, 0.9998], atol=6e-5)


STORED = {
    "float64": lambda X: X,
    "far from zero": lambda X: X + 1e8,
    "mixed units": lambda X: X * np.logspace(-8, 8, 7),
    "float32": lambda X: X.astype("f4"),
    "float32 far from zero": lambda X: (X + 1e4).astype("f4"),
    "float32 widened": lambda X: X.astype("f4").astype("f8"),
    "16 bits": lambda X: np.round(X * 300).astype("i2"),
    "16 bits, scaled": lambda X: np.round(X * 300) / 32768,
    "six decimals": lambda X: X.round(6),
}


@pytest.mark.parametrize("form", STORED)
def test_rounding_is_not_a_source(form):
    S = sources(5000)[:, :4]
    X = STORED[form](S @ mixing(4, 7))
    found = ICA().fit_transform(X)
    assert found.shape[1] == 4 and matches(found, S).min() > 0.998


def test_a_very_faint_source_is_still_one():
    S = sources(5000)[:, :3]
    assert matches(ICA().fit_transform(S * [1, 1, 1e-7] @ mixing(3, 3)), S).min() > 0.998


def test_fewer_sources_than_noisy_channels():
    S = sources(8000)[:, :3]
    X = S @ mixing(3, 8) + 0.01 * np.random.default_rng(2).normal(size=(8000, 8))
    reachable = matches(FastICA(3, random_state=0, tol=1e-10).fit_transform(X), S)
    assert reachable.min() > 0.997
    assert_allclose(matches(ICA(3).fit_transform(X), S), reachable, atol=1e-5)
    model = ICA().fit(X)
    assert_allclose(matches(model.transform(X)[:, :3], S), reachable, atol=1e-3)
    assert np.abs(model.non_gaussianity_[3:]).max() < 5


def test_more_sources_asked_for_than_there_are():
    with pytest.warns(UserWarning, match="rank 2: only 2 sources"):
        assert ICA(3).fit(sources(500)[:, :2] @ mixing(2, 4)).n_components_ == 2
    with pytest.raises(InputError, match="constant"):
        ICA().fit(np.ones((50, 3)))


def test_stopping_early_is_reported():
    with pytest.warns(ConvergenceWarning):
        assert not ICA(max_iter=1).fit(sources(500) @ mixing(6, 6)).converged_


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("height, width, count", [(1, 1, 1), (449, 9, 5), (2501, 3, 3)])
def test_the_compiled_pass_follows_its_formulas(height, width, count, order):
    r = np.random.default_rng(0)
    gaps = r.standard_cauchy((height, width))
    X, unmixing = np.array(gaps + 5, order=order), r.normal(size=(count, width))
    found = Sources.of(MemoryRows(X), np.full(width, 5.0), unmixing)
    y = unmixing @ gaps.T
    assert_allclose(found.log_cosh, np.logaddexp(y, -y).mean(axis=1) - np.log(2), rtol=1e-11)
    assert_allclose(found.products, np.tanh(y) @ y.T / height, atol=1e-12)
    assert_allclose(found.peakedness, (1 - np.tanh(y) * (np.tanh(y) + y)).mean(axis=1), atol=1e-12)
