"""Baum-Welch against hmmlearn, closed forms and planted truths."""

import numpy as np
import pytest
from hmmlearn import hmm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from steepest import CategoricalHMM, GaussianHMM

KINDS = ["diag", "full", "tied", "spherical", "symbols"]
FIVE_STEPS = {"n_iter": 5, "tol": -np.inf, "init_params": ""}


def three_levels():
    states = np.arange(600) // 50 % 3
    return (4.0 * states + np.random.default_rng(0).normal(size=600))[:, None], states


def assert_same_fit(ours, peer):
    for name in ("startprob_", "transmat_", "emissionprob_", "means_", "covars_"):
        if hasattr(ours, name):
            expected = getattr(peer, name)
            if name == "covars_" and ours.covariance_type == "spherical":
                expected = peer._covars_.reshape(3, -1, 1) * np.eye(ours.n_features)
            assert_allclose(getattr(ours, name), expected, rtol=1e-7, atol=1e-9, err_msg=name)


@pytest.mark.parametrize(
    ("kind", "count", "width", "lengths"),
    [
        *[(kind, 3, 2, [300, 1, 199]) for kind in KINDS],
        ("full", 9, 3, [15_000]),
        ("symbols", 9, 30, [14_000, 3000]),
        ("symbols", 45, 10, [2500]),
        ("full", 2, 43, [900]),
        ("diag", 2, 43, [900]),
    ],
)
def test_steps_match_hmmlearn(random_model, kind, count, width, lengths):
    X = random_model(kind, count, width).sample(sum(lengths), random_state=0)[0]
    options = FIVE_STEPS | ({} if kind == "symbols" else {"covars_prior": 0.0})
    ours, peer = (
        random_model(kind, count, width, seed=1, library=library, **options).fit(X, lengths)
        for library in (None, hmm)
    )
    assert_same_fit(ours, peer)
    assert_allclose(ours.monitor_.history, peer.monitor_.history, rtol=1e-10)
    assert (ours.n_iter_, ours.converged_) == (5, False)


@pytest.mark.parametrize("params", ["stmce", "tm", "ce"])
@pytest.mark.parametrize("kind", KINDS)
def test_priors_and_fixed_parameters_match_hmmlearn(random_model, kind, params):
    X = random_model(kind).sample(300, random_state=0)[0]
    options = FIVE_STEPS | {"startprob_prior": 2.0, "transmat_prior": 1 + 3 * np.eye(3)}
    if kind == "symbols":
        options |= {"emissionprob_prior": 1.5, "params": params.replace("m", "").replace("c", "")}
    else:
        options |= {"means_prior": 1.0, "means_weight": 2.0, "covars_prior": 0.3}
        # hmmlearn totals the rows only if it learns the means
        options |= {"covars_weight": 5.0, "params": params.replace("ce", "mc").replace("mmc", "mc")}
    ours, peer = (
        random_model(kind, seed=1, library=each, **options).fit(X) for each in (None, hmm)
    )
    assert_same_fit(ours, peer)


def test_left_to_right_steps_match_sums_of_logarithms(by_hand):
    r = np.random.default_rng(0)
    X = 30.0 * r.integers(0, 3, (400, 1)) + r.normal(size=(400, 1))
    given = {
        "startprob": np.array([0.5, 0.5, 0]),
        "transmat": np.array([[0.6, 0.4, 0], [0, 0.7, 0.3], [0, 0, 1]]),
        "means": np.array([[0.0], [30], [60]]),
        "covars": np.ones((3, 1)),
    }
    ours, peer = (
        by_hand(kind(3, covars_prior=0.0, **FIVE_STEPS), **given).fit(X, [10] * 40)
        for kind in (GaussianHMM, hmm.GaussianHMM)
    )
    assert_same_fit(ours, peer)
    assert_array_equal(ours.transmat_ == 0, given["transmat"] == 0)


def test_a_left_to_right_chain_finds_its_states_in_order(by_hand):
    states = np.tile(np.repeat(np.arange(4), 10), 30)
    X = np.array([5.0, 0, 9, 0])[states] + np.random.default_rng(0).normal(size=len(states))
    chain = (np.eye(4) + np.eye(4, k=1)) / [[2], [2], [2], [1]]
    model = by_hand(GaussianHMM(4, init_params="mc"), startprob=np.eye(4)[0], transmat=chain)
    assert (model.fit(X, [40] * 30).predict(X, [40] * 30) == states).mean() > 0.99


@pytest.mark.parametrize("seed", range(6))
def test_h2_every_seed_reaches_the_optimum(seed):
    X = three_levels()[0]
    model = GaussianHMM(3, random_state=seed).fit(X)
    assert model.converged_
    assert model.score(X) == pytest.approx(-903.313, abs=2e-3)


def test_h3_small_returns_keep_their_spread():
    states = np.arange(600) // 100 % 2
    X = (np.random.default_rng(0).normal(size=600) * np.where(states, 0.003, 0.001))[:, None]
    model = GaussianHMM(2).fit(X)
    assert_allclose(np.sort(np.sqrt(model.covars_.ravel())), [0.00107, 0.00278], atol=1e-5)
    assert adjusted_rand_score(states, model.predict(X)) > 0.975


@pytest.mark.parametrize("kind", ["diag", "full", "tied"])
@pytest.mark.parametrize(("scale", "shift"), [([1e-9, 1e7], 0), (1, [1.7e9, -1e8]), (1e-100, 0)])
def test_units_and_offsets_change_nothing(random_model, kind, scale, shift):
    X = random_model(kind, stay=0.9).sample(800, random_state=0)[0]
    moved = X * scale + shift
    plain, other = GaussianHMM(3, kind).fit(X), GaussianHMM(3, kind).fit(moved)
    jacobian = len(X) * np.log(np.ones(2) * scale).sum()
    assert other.score(moved) + jacobian == pytest.approx(plain.score(X), abs=1e-2)
    assert_array_equal(other.predict(moved), plain.predict(X))


def test_float32_with_an_offset_equals_its_float64_copy():
    X = (three_levels()[0] / 100 + 122.3).astype(np.float32)
    single, double = GaussianHMM(3).fit(X), GaussianHMM(3).fit(X.astype(float))
    assert_allclose(single.covars_, double.covars_, rtol=1e-6)


@pytest.mark.parametrize("kind", ["diag", "full"])
def test_a_constant_column_has_no_say(kind):
    X, states = three_levels()
    model = GaussianHMM(3, kind).fit(np.c_[X, np.full(600, 0.1)])
    assert adjusted_rand_score(states, model.predict(np.c_[X, np.full(600, 1e7)])) > 0.98


def test_fewer_distinct_values_than_states_is_reported():
    X = np.repeat([0.0, 1, 5, 0, 1], 20)
    with pytest.warns(ConvergenceWarning, match="collapsed"):
        model = GaussianHMM(5).fit(X)
    assert np.isfinite(model.score(X))
    assert_array_equal(model.means_[model.predict(X), 0].round(6), X)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_bic_is_not_fooled_by_rounded_values():
    X = np.round(np.random.default_rng(0).normal(50, 2, 300))
    assert np.argmin([GaussianHMM(count).fit(X).bic(X) for count in range(1, 6)]) == 0


@pytest.mark.parametrize(
    ("kind", "count", "width", "stay"),
    [("diag", 8, 2, 0.95), ("full", 4, 3, 0.3), ("symbols", 4, 9, 0.9), ("symbols", 2, 2, 0.97)],
)
def test_the_default_fit_is_as_good_as_one_from_the_truth(random_model, kind, count, width, stay):
    truth = random_model(kind, count, width, stay=stay, init_params="")
    X = truth.sample(4000, random_state=0)[0]
    model = CategoricalHMM(count) if kind == "symbols" else GaussianHMM(count, kind)
    assert model.fit(X).score(X) > truth.fit(X).score(X) - 0.5
    assert (np.diff(model.log_likelihoods_) > -1e-8).all()


def test_a_fit_cut_short_says_so(random_model):
    X = random_model("diag").sample(500, random_state=0)[0]
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = random_model("diag", seed=1, init_params="", max_iter=3).fit(X)
    assert not model.monitor_.converged


def test_known_states_give_the_counts_and_the_groups_moments(random_model):
    X, states = random_model("full").sample(900, random_state=0)
    model = GaussianHMM(3, "full").fit(X + 1e6, [300] * 3, states=states)
    pairs = np.delete(states[:-1] * 3 + states[1:], [299, 599])
    moves = np.bincount(pairs).reshape(3, 3)
    assert_allclose(model.transmat_, moves / moves.sum(axis=1, keepdims=True))
    assert_allclose(model.startprob_, np.bincount(states[::300], minlength=3) / 3, atol=1e-12)
    for state in range(3):
        assert_allclose(model.means_[state] - 1e6, X[states == state].mean(axis=0), atol=1e-8)
        assert_allclose(model.covars_[state], np.cov(X[states == state].T, ddof=0), atol=1e-8)
    symbols = CategoricalHMM(2, emissionprob_prior=2).fit([0, 0, 1, 2], states=[0, 0, 0, 1])
    assert_allclose(symbols.emissionprob_, [[3 / 6, 2 / 6, 1 / 6], [1 / 4, 1 / 4, 2 / 4]])


def test_a_few_known_states_name_the_rest():
    X, states = three_levels()
    names = np.array([2, 0, 1])[states]
    known = np.where(np.isin(np.arange(600), [10, 70, 120]), names, -1)
    assert (GaussianHMM(3).fit(X, states=known).predict(X) == names).mean() > 0.99


@pytest.mark.parametrize("kind", KINDS)
def test_with_gaps_the_fit_is_a_peak_of_the_likelihood(random_model, kind):
    model = random_model(kind, 2, 3, stay=0.9)
    X = model.sample(1500, random_state=0)[0].astype(float)
    X[np.random.default_rng(0).random(X.shape) < 0.3] = np.nan
    floor = model.score(X)
    peak = model.fit(X).score(X)
    assert peak > floor
    name = "transmat_" if kind == "symbols" else "means_"
    for sign in (1, -1):
        if kind != "symbols":
            model.covars_ = (fitted := model.covars_) * (1 + sign * 0.01)
            assert model.score(X) < peak
            model.covars_ = fitted
        fitted = getattr(model, name)
        setattr(model, name, fitted + sign * 0.005 * (np.eye(2) * 2 - 1 if name[0] == "t" else 1))
        assert model.score(X) < peak
        setattr(model, name, fitted)


def test_missing_cells_give_andersons_closed_form():
    """With only y missing, x's moments use every row and y's follow by regression."""
    r = np.random.default_rng(0)
    X = r.normal(size=(400, 2)) @ [[1, 0.8], [0, 0.6]]
    seen = X[:, 0] < 0.4
    slope, intercept = np.polyfit(*X[seen].T, 1)
    noise = np.var(X[seen, 1] - slope * X[seen, 0])
    X[~seen, 1] = np.nan
    model, (mean, variance) = GaussianHMM(1, "full").fit(X), (X[:, 0].mean(), X[:, 0].var())
    assert_allclose(model.means_[0], [mean, intercept + slope * mean], atol=1e-4)
    expected = [[variance, slope * variance], [slope * variance, noise + slope**2 * variance]]
    assert_allclose(model.covars_[0], expected, atol=1e-4)


def test_unseen_symbols_favour_no_state_and_keep_the_score_finite():
    model = CategoricalHMM(2).fit(np.repeat([0, 3, 0, 3], 25))
    for unseen in (1, 9):
        new, gap = [0, 0, unseen, 0, 3], [0, 0, np.nan, 0, 3]
        assert_allclose(model.predict_proba(new), model.predict_proba(gap))
        assert model.score(new) == pytest.approx(model.score(gap) - np.log(101))
    assert np.isfinite(model.score([3, 3, 0]))  # No training sequence began so


@pytest.mark.parametrize("lengths", [None, [50] * 3000])
def test_the_thread_count_changes_nothing(random_model, lengths):
    X = random_model("diag", stay=0.95).sample(150_000, random_state=0)[0]
    with threadpool_limits(1):
        alone = GaussianHMM(3).fit(X, lengths)
    assert_array_equal(GaussianHMM(3).fit(X, lengths).transmat_, alone.transmat_)
