"""The filter and smoother against the joint Gaussian, statsmodels, and least squares."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag, solve_discrete_are
from scipy.stats import multivariate_normal
from statsmodels.tsa.statespace.kalman_smoother import KalmanSmoother

import steepest
from steepest import KalmanFilter
from steepest.errors import InputError
from steepest.models.control import beliefs

TREND = [[1, 1], [0, 1]]


def model(seed, n=3, p=2, steps=(), rank=None):
    random = np.random.default_rng(seed)

    def covariance(*shape):
        root = random.normal(size=shape)
        return root @ root.mT

    return {
        "A": random.normal(size=(*steps, n, n)) * 0.7 / n**0.5,
        "C": random.normal(size=(*steps, p, n)),
        "process_noise": covariance(*steps, n, n + 1 if rank is None else rank),
        "observation_noise": covariance(*steps, p, p + 1),
        "B": random.normal(size=(*steps, n, 2)),
        "offset": random.normal(size=(*steps, n)),
        "observation_offset": random.normal(size=(*steps, p)),
        "initial_mean": random.normal(size=n),
        "initial_covariance": covariance(n, n),
    }


def data(steps, p=2, gaps=0.25):
    random = np.random.default_rng(steps)
    y = random.normal(size=(steps, p))
    y[random.random(y.shape) < gaps] = np.nan
    return y, random.normal(size=(steps, 2))


def conditioned(parts, y, u):
    """Write down the joint Gaussian of all states and readings, and condition it."""
    steps, n = len(y), len(parts["initial_mean"])
    A, C, Q, R, B, offset, level = (
        np.broadcast_to(part, (steps, *part.shape[-rank:]))
        for part, rank in zip(parts.values(), (2, 2, 2, 2, 2, 1, 1), strict=False)
    )
    mean, mixing = [parts["initial_mean"]], [np.eye(n, steps * n)]
    for t in range(steps - 1):
        mean.append(A[t] @ mean[-1] + B[t] @ u[t] + offset[t])
        mixing.append(A[t] @ mixing[-1] + np.eye(n, steps * n, (t + 1) * n))
    mean, mixing, seen = np.ravel(mean), np.vstack(mixing), ~np.isnan(y).ravel()
    prior = mixing @ block_diag(parts["initial_covariance"], *Q[:-1]) @ mixing.T
    sensors = block_diag(*C)[seen]
    spread = sensors @ prior @ sensors.T + block_diag(*R)[seen][:, seen]
    surprise = (y - level).ravel()[seen] - sensors @ mean
    gain = np.linalg.solve(spread, sensors @ prior).T
    covariance = (prior - gain @ sensors @ prior).reshape(steps, n, steps, n)
    return (
        (mean + gain @ surprise).reshape(steps, n),
        np.einsum("titj->tij", covariance),
        multivariate_normal(cov=spread).logpdf(surprise),
    )


@pytest.mark.parametrize("rank", [None, 1, 0])
@pytest.mark.parametrize("steps", [(), (40,)])
def test_matches_the_joint_gaussian(rank, steps):
    parts, (y, u) = model(1, p=3, steps=steps, rank=rank), data(40, 3)
    y[0], y[7] = 1, np.nan
    kalman = KalmanFilter(**parts)
    means, covariances, log_likelihood = conditioned(parts, y, u)
    smoothed, filtered = kalman.smooth(y, u), kalman.filter(y, u[:-1])
    assert_allclose(smoothed.means, means, atol=1e-9)
    assert_allclose(smoothed.covariances, covariances, atol=1e-9)
    for value in (smoothed.log_likelihood, filtered.log_likelihood, kalman.log_likelihood(y, u)):
        assert value == pytest.approx(log_likelihood, rel=1e-10)
    for t in (0, 7, 35):
        means, covariances, _ = conditioned(parts, np.where(np.c_[:40] > t, np.nan, y), u)
        assert_allclose(filtered.means[t], means[t], atol=1e-9)
        assert_allclose(filtered.covariances[t], covariances[t], atol=1e-9)
    future = kalman.forecast(y[:36], 4, u)
    assert_allclose(future.states.means, means[36:], atol=1e-9)
    assert_allclose(future.states.covariances, covariances[36:], atol=1e-9)
    for t in range(40):
        assert_allclose(kalman.update(None if t == 7 else y[t]), filtered.means[t], atol=1e-10)
        assert_allclose(kalman.covariance, filtered.covariances[t], atol=1e-10)
        kalman.predict(u[t])


@pytest.mark.parametrize(
    ("n", "p", "gaps"), [(1, 1, 0), (4, 2, 0.002), (3, 5, 0.3), (20, 3, 0.002)]
)
def test_matches_statsmodels_on_long_series(n, p, gaps, monkeypatch):
    monkeypatch.setattr(beliefs, "_WORK_PER_CALL", 100_000)
    monkeypatch.setattr(beliefs, "_MOST_CELLS_RESERVED", 100)
    parts, y = dict(model(n, n, p), B=None, offset=0, observation_offset=0), data(2000, p, gaps)[0]
    peer = KalmanSmoother(p, n, tolerance=0)
    peer.bind(y.copy())
    peer["transition"], peer["design"], peer["selection"] = parts["A"], parts["C"], np.eye(n)
    peer["state_cov"], peer["obs_cov"] = parts["process_noise"], parts["observation_noise"]
    peer.initialize_known(parts["initial_mean"], parts["initial_covariance"])
    truth, kalman = peer.smooth(), KalmanFilter(**parts)
    filtered, smoothed = kalman.filter(y), kalman.smooth(y)
    assert_allclose(filtered.means, truth.filtered_state.T, atol=1e-8)
    assert_allclose(filtered.covariances, truth.filtered_state_cov.T, atol=1e-8)
    assert_allclose(smoothed.means, truth.smoothed_state.T, atol=1e-8)
    assert_allclose(smoothed.covariances, truth.smoothed_state_cov.T, atol=1e-8)
    assert filtered.log_likelihood == pytest.approx(truth.llf, rel=1e-11)


@pytest.mark.parametrize("prior", [None, 1e18, 1e40, 1e100])
@pytest.mark.parametrize("noise", [1, 1e-12])
def test_a_vague_prior_and_no_process_noise_give_least_squares(prior, noise):
    times = np.arange(50.0)
    y = 1e3 + 0.3 * times + np.random.default_rng(0).normal(0, noise**0.5, 50)
    smoothed = KalmanFilter(TREND, [1, 0], 0, noise, initial_covariance=prior).smooth(y)
    line, unit = np.polyfit(times, y, 1, cov="unscaled")
    assert_allclose(smoothed.means[0], line[::-1], rtol=1e-10)
    assert_allclose(smoothed.covariances[0], noise * unit[::-1, ::-1], rtol=1e-9)


def test_the_default_prior_leaves_out_the_first_reading():
    y = 1e6 + np.random.default_rng(0).normal(size=30).cumsum()
    known = KalmanFilter(1, 1, 2, 3, initial_mean=y[0], initial_covariance=5)
    assert KalmanFilter(1, 1, 2, 3).log_likelihood(y) == pytest.approx(known.log_likelihood(y[1:]))


@pytest.mark.parametrize("vague", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_units_do_not_matter(seed, vague):
    random, y = np.random.default_rng(seed), data(60)[0]
    A, C, Q, R, *_, start = model(seed, 4).values()
    s, r = 10 ** random.uniform(-9, 9, (4, 1)), 10 ** random.uniform(-9, 9, (2, 1))
    plain = KalmanFilter(A, C, Q, R, initial_covariance=None if vague else start).smooth(y)
    start = None if vague else start * s * s.T
    scaled = KalmanFilter(
        A * s / s.T, C * r / s.T, Q * s * s.T, R * r * r.T, initial_covariance=start
    )
    smoothed = scaled.smooth(y * r.T)
    assert_allclose(smoothed.means / s.T, plain.means, rtol=1e-6, atol=1e-7)
    assert_allclose(smoothed.covariances / s / s.T, plain.covariances, rtol=1e-6, atol=1e-7)
    assert_array_equal(smoothed.covariances, smoothed.covariances.mT)
    assert np.linalg.eigvalsh(smoothed.covariances / s / s.T).min() > 0


def test_exact_sensors():
    moving_average = model(0, 2, 1) | {"A": np.eye(2, k=-1), "C": np.array([[1, 0.5]])}
    moving_average |= {"process_noise": np.diag([1.0, 0]), "observation_noise": np.zeros((1, 1))}
    y, u = data(120, 1, 0)
    means, covariances, log_likelihood = conditioned(moving_average, y, u)
    smoothed = KalmanFilter(**moving_average).smooth(y, u)
    assert_allclose(smoothed.means, means, atol=1e-9)
    assert_allclose(smoothed.covariances, covariances, atol=1e-9)
    assert smoothed.log_likelihood == pytest.approx(log_likelihood)
    certain = KalmanFilter(TREND, [1, 0], 0, 0)
    line = certain.smooth([1, 3, np.nan, 7])
    assert_allclose(line.means, [[1, 2], [3, 2], [5, 2], [7, 2]])
    assert not line.covariances.any()
    assert certain.log_likelihood([1, 3, 6]) == -np.inf


def test_a_million_steps_settle_at_the_steady_state():
    A, C, Q, R = np.array(TREND), np.eye(1, 2), np.diag([1e-2, 1e-4]), np.eye(1)
    kalman = KalmanFilter(A, C, Q, R)
    steady = kalman.steady_state()
    assert_allclose(steady.predicted_covariance, solve_discrete_are(A.T, C.T, Q, R))
    assert_allclose(steady.gain, steady.covariance @ C.T)
    smoothed = kalman.smooth(np.arange(1e6))
    assert_allclose(smoothed.means[:, 1], 1, rtol=1e-8)
    assert_allclose(smoothed.covariances[-1], steady.covariance, rtol=1e-10)
    assert len(smoothed.distinct_covariances) < 5000
    exact = KalmanFilter(A, C, Q, 0)
    settled = exact.filter(np.zeros(1000)).covariances[-1]
    assert_allclose(exact.steady_state().covariance, settled, atol=1e-12)


def test_forecast_of_a_random_walk():
    kalman = KalmanFilter(1, 2, 3, 4, observation_offset=10, initial_mean=1, initial_covariance=0)
    readings = kalman.forecast([12], 3).observations
    assert_allclose(readings.means.ravel(), 12)
    assert_allclose(readings.deviations.ravel() ** 2, [16, 28, 40])


def test_gaps_in_any_form():
    kalman, values = KalmanFilter(1, 1, 1, 1), [1, None, 3]
    forms = [values, pd.Series(values, dtype="Int64"), pl.DataFrame({"y": values})]
    for y in [*forms, np.ma.masked_equal([1, -9, 3], -9)]:
        assert_allclose(kalman.smooth(y).means.ravel(), [1.5, 2, 2.5])


def test_a_replaced_part_is_checked_and_used():
    kalman = KalmanFilter(1, 1, 1, 1, initial_mean=2, initial_covariance=1)
    kalman.A = 3
    with pytest.raises(InputError, match="A must stay 1 x 1"):
        kalman.A = np.eye(2)
    assert kalman.predict() == 6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: KalmanFilter(TREND, [1, 0, 0], 1, 1), "C must have a column for each of A's 2"),
        (lambda: KalmanFilter(TREND, [1, 0], 1, np.eye(2)), "observation_noise must be 1 x 1"),
        (lambda: KalmanFilter(TREND, [1, 0], [1, -1], 1), "process_noise.*state 1"),
        (lambda: KalmanFilter(TREND, [1, 0], 1, 1, initial_mean=[1, 2, 3]), "initial_mean"),
        (lambda: KalmanFilter(1, 1, 1, 1).filter(np.ones((4, 2))), "observations must have"),
        (lambda: KalmanFilter(1, 1, 1, 1).filter([]), "at least one row"),
        (lambda: KalmanFilter(1, 1, 1, 1).filter([1, np.inf]), r"observations\[1\] is inf"),
        (lambda: KalmanFilter(1, 1, 1, 1).filter([1], [1]), "has no B"),
        (lambda: KalmanFilter(1, 1, 1, 1, B=1).predict(), "needs the actions"),
        (lambda: KalmanFilter(1, 1, 1, 1, B=1).filter([1, 2, 3], [1]), "actions must have 2 or 3"),
        (lambda: KalmanFilter(1, np.ones((2, 1, 1)), 1, 1).filter([1, 2, 3]), "C is given for 2"),
        (lambda: KalmanFilter(TREND, [0, 1], 1, 1).steady_state(), "not detectable: state 0"),
        (lambda: KalmanFilter(np.diag([1, 2]), [1, 0], 1, 1).filter(np.ones(999)), "overflowed"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_save_and_load(tmp_path):
    kalman = KalmanFilter(TREND, [1, 0], 1, 1)
    kalman.update(3)
    kalman.predict()
    steepest.save(kalman, tmp_path)
    again = steepest.load(tmp_path)
    assert_array_equal(again.update(5), kalman.update(5))
    smoothed = again.smooth([1, 2, 4])
    steepest.save(smoothed, tmp_path)
    assert_array_equal(steepest.load(tmp_path).covariances, kalman.smooth([1, 2, 4]).covariances)
    vars(kalman)["C"] = np.ones((1, 5))
    steepest.save(kalman, tmp_path)
    with pytest.raises(InputError, match="damaged"):
        steepest.load(tmp_path)


def test_the_default_prior_matches_an_exactly_diffuse_one():
    A = block_diag(TREND, np.vstack((-np.ones(11), np.eye(10, 11))))  # A trend and twelve seasons
    C, Q = np.eye(1, 13) + np.eye(1, 13, 2), np.diag([0.5, 0.01, 0.1] + [0] * 10)
    y = 500 + data(150, 1, 0.1)[0]
    peer = KalmanSmoother(1, 13, initialization="diffuse")
    peer.bind(y.copy())
    peer["transition"], peer["design"], peer["selection"] = A, C, np.eye(13)
    peer["state_cov"], peer["obs_cov"] = Q, np.eye(1)
    truth, smoothed = peer.smooth(), KalmanFilter(A, C, Q, 1).smooth(y)
    assert_allclose(smoothed.means, truth.smoothed_state.T, atol=1e-6)
    assert_allclose(smoothed.covariances, truth.smoothed_state_cov.T, atol=1e-6)
