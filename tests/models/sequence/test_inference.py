"""Filtering, smoothing and decoding against published values, enumeration and hmmlearn."""

import itertools

import numpy as np
import pytest
from hmmlearn import hmm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from steepest import CategoricalHMM, GaussianHMM

KINDS = ["diag", "full", "tied", "spherical", "symbols"]


def log_density(model, row, state):
    known = ~np.isnan(row)
    if not known.any():
        return 0.0
    if isinstance(model, CategoricalHMM):
        return np.log(model.emissionprob_[state, int(row[0])])
    covariance = model.covars_[state][np.ix_(known, known)]
    return multivariate_normal(model.means_[state][known], covariance).logpdf(row[known])


def enumerated(model, X):
    """The log-likelihood, the posteriors, and the best path with its score, from every path."""
    states, steps = np.arange(model.n_components), np.arange(len(X))
    paths = np.array(list(itertools.product(states, repeat=len(X))))
    logs = np.array([[log_density(model, row, state) for state in states] for row in X])
    with np.errstate(divide="ignore"):
        scores = np.log(model.startprob_[paths[:, 0]]) + logs[steps, paths].sum(axis=1)
        scores += np.log(model.transmat_[paths[:, :-1], paths[:, 1:]]).sum(axis=1)
    whole = logsumexp(scores)
    shares = np.einsum("p,pts->ts", np.exp(scores - whole), paths[..., None] == states)
    return whole, shares, scores.max(), paths[scores.argmax()]


def check_by_enumeration(model, X):
    whole, shares, best, path = enumerated(model, X)
    assert model.score(X) == pytest.approx(whole, rel=1e-11)
    assert model.score_samples(X)[0] == pytest.approx(whole, rel=1e-11)
    assert_allclose(model.predict_proba(X), shares, atol=1e-9)
    assert model.decode(X)[0] == pytest.approx(best, rel=1e-11)
    assert_array_equal(model.predict(X), path)
    so_far = [enumerated(model, X[: step + 1])[1][-1] for step in range(len(X))]
    assert_allclose(model.filter(X), so_far, atol=1e-9)


def test_the_umbrella_model_gives_the_published_values(umbrella):
    seen = [1, 1, 0, 1, 1]
    assert umbrella.score(seen) == pytest.approx(-3.372502, abs=1e-6)
    filtered = [0.818182, 0.883357, 0.190668, 0.730794, 0.867339]
    assert_allclose(umbrella.filter(seen)[:, 0], filtered, atol=1e-6)
    smoothed = [0.867339, 0.820419, 0.307484, 0.820419, 0.867339]
    assert_allclose(umbrella.predict_proba(seen)[:, 0], smoothed, atol=1e-6)
    score, path = umbrella.decode(seen)
    assert (score, path.tolist()) == (pytest.approx(-4.459028, abs=1e-6), [0, 0, 1, 0, 0])


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_inference_equals_enumeration(random_model, kind, gaps):
    model = random_model(kind, width=3)
    X = model.sample(6, random_state=1)[0].astype(float)
    if gaps:
        X[1], X[3, 0], X[4, 1:] = np.nan, np.nan, np.nan
    check_by_enumeration(model, X)


@pytest.mark.parametrize("seed", range(8))
def test_impossible_moves_and_far_rows_equal_enumeration(by_hand, seed):
    """A state that underflows to nothing is later the only one that will do."""
    r = np.random.default_rng(seed)
    model = by_hand(
        GaussianHMM(3),
        startprob=np.array([1.0, 0, 0]),
        transmat=np.array([[0.6, 0.4, 0], [0, 0.7, 0.3], [0, 0, 1]]),
        means=np.array([[0.0], [40], [90]]) / (1 + 30 * (seed < 2)),
        covars=np.ones((3, 1)),
    )
    X = model.means_[r.integers(0, 3, 7)] + r.normal(size=(7, 1))
    X[r.integers(7)] += 500 * (seed % 2)
    check_by_enumeration(model, X)


@pytest.mark.parametrize("lengths", [None, [1, 17_000, 2, 2997], [40] * 500])
@pytest.mark.parametrize(("kind", "count"), [("full", 5), ("symbols", 11), ("diag", 1)])
def test_long_and_many_sequences_match_hmmlearn(random_model, kind, count, lengths):
    ours, peer = (random_model(kind, count, stay=0.95, library=each) for each in (None, hmm))
    X = ours.sample(20_000, random_state=0)[0]
    likelihood, shares = peer.score_samples(X, lengths)
    assert ours.score(X, lengths) == pytest.approx(likelihood, rel=1e-11)
    assert_allclose(ours.predict_proba(X, lengths), shares, atol=1e-8)
    ends = np.cumsum(lengths or [len(X)]) - 1
    assert_allclose(ours.filter(X, lengths)[ends], shares[ends], atol=1e-8)
    score, path = peer.decode(X, lengths)
    assert ours.decode(X, lengths)[0] == pytest.approx(score, rel=1e-11)
    assert (ours.predict(X, lengths) == path).mean() > 0.9995  # Symbols can tie
    assert_array_equal(ours.decode(X, lengths, "map")[1], shares.argmax(axis=1))


@pytest.mark.parametrize("left_to_right", [False, True])
def test_a_million_steps_with_outliers_match_sums_of_logarithms(by_hand, left_to_right):
    r = np.random.default_rng(0)
    X = (3.0 * (np.arange(1_000_000) > 600_000) + r.normal(size=1_000_000))[:, None]
    X[[5, 300_000, 900_000], 0] = 800, 700, -900
    given = {
        "startprob": np.array([0.5, 0.5]),
        "transmat": np.array([[0.99, 0.01], [0, 1] if left_to_right else [0.02, 0.98]]),
        "means": np.array([[0.0], [3]]),
        "covars": np.ones((2, 1)),
    }
    ours, peer = by_hand(GaussianHMM(2), **given), by_hand(hmm.GaussianHMM(2), **given)
    (likelihood, shares), expected = ours.score_samples(X), peer.score_samples(X)
    assert likelihood == pytest.approx(expected[0], rel=1e-10)
    assert abs(shares - expected[1]).max() < 1e-6
    assert_array_equal(ours.predict(X), peer.predict(X))


@pytest.mark.parametrize("kind", ["full", "diag", "symbols"])
def test_samples_follow_the_model(random_model, kind):
    model = random_model(kind)
    X, states = model.sample(200_000, random_state=0)
    moves = np.bincount(states[:-1] * 3 + states[1:]).reshape(3, 3)
    assert_allclose(moves / moves.sum(axis=1, keepdims=True), model.transmat_, atol=0.01)
    assert_allclose(np.bincount(states) / len(X), model.get_stationary_distribution(), atol=0.01)
    own = X[states == 1]
    if kind == "symbols":
        assert_allclose(np.bincount(own[:, 0]) / len(own), model.emissionprob_[1], atol=0.01)
    else:
        assert_allclose(own.mean(axis=0), model.means_[1], atol=0.03)
        assert_allclose(np.cov(own.T), model.covars_[1], atol=0.06)
    assert model.sample(3, currstate=2)[1][0] == 2
    assert_array_equal(model.sample(9, random_state=4)[0], model.sample(9, random_state=4)[0])


def test_the_long_run_of_periodic_and_trapping_chains(umbrella):
    umbrella.startprob_, umbrella.transmat_ = [0.9, 0.1], [[0, 1], [1, 0]]
    assert_allclose(umbrella.get_stationary_distribution(), [0.5, 0.5])
    umbrella.transmat_ = np.eye(2)
    assert_allclose(umbrella.get_stationary_distribution(), [0.9, 0.1])


@pytest.mark.parametrize("kind", KINDS)
def test_criteria_match_hmmlearn(random_model, kind):
    ours, peer = random_model(kind), random_model(kind, library=hmm)
    X = ours.sample(100, random_state=0)[0]
    peer.score(X)  # Tells it the number of features
    assert (ours.aic(X), ours.bic(X)) == pytest.approx((peer.aic(X), peer.bic(X)))
