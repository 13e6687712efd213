"""LQR and the Kalman filter. `rows` counts steps, and `columns` states."""

from typing import Any

import numpy as np

import steepest
from benchmarks.race import Race, row

_MOST_STEPS_FOR_FILTERPY = 5000


def _system(states: int, inputs: int, radius: float) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    A = random.standard_normal((states, states))
    return A * radius / abs(np.linalg.eigvals(A)).max(), random.standard_normal((states, inputs))


def _lqr(states: int) -> Race:
    A, B = _system(states, max(1, states // 4), 1.05)
    Q, R = np.eye(states), np.eye(B.shape[1])

    def with_scipy() -> np.ndarray:
        from scipy.linalg import solve_discrete_are

        return solve_discrete_are(A, B, Q, R)

    def with_quantecon() -> np.ndarray:
        from quantecon import LQ

        return LQ(Q=R, R=Q, A=A, B=B).stationary_values()[0]

    def residual(P: np.ndarray) -> float:
        again = Q + A.T @ P @ (A - B @ np.linalg.solve(R + B.T @ P @ B, B.T @ P @ A))
        return 1 + abs(again - P).max() / P.max()

    peers = {"scipy": with_scipy, "quantecon": with_quantecon}
    return Race(f"{states} states", lambda: steepest.lqr(A, B, Q, R).cost_matrix, peers, residual)


@row("lqr", goal=2)
def lqr(rows: int = 0, columns: int = 200) -> Race:
    return _lqr(columns)


@row("lqr-small", goal=2)
def lqr_small(rows: int = 0, columns: int = 4) -> Race:
    return _lqr(columns)


def _kalman(steps: int, states: int, smooth: bool, gaps: float = 0.0) -> Race:
    """Everyone builds the model, and returns a mean and a full covariance for every step."""
    random, sensors = np.random.default_rng(1), max(1, states // 2)
    A, C = _system(states, sensors, 0.98)
    C, Q, R = C.T.copy(), 0.1 * np.eye(states), np.eye(sensors)
    y = random.standard_normal((steps, sensors))
    y[random.random(steps) < gaps] = np.nan

    def ours() -> Any:
        kalman = steepest.KalmanFilter(A, C, Q, R, initial_covariance=np.eye(states))
        estimates = kalman.smooth(y) if smooth else kalman.filter(y)
        return estimates.means, estimates.covariances

    def with_statsmodels(univariate: bool) -> Any:
        from statsmodels.tsa.statespace import kalman_smoother as peer

        model = peer.KalmanSmoother(sensors, states)
        model.bind(y)
        model["transition"], model["design"], model["selection"] = A, C, np.eye(states)
        model["state_cov"], model["obs_cov"], model.filter_univariate = Q, R, univariate
        model.initialize_known(np.zeros(states), np.eye(states))
        if smooth:
            result = model.smooth(peer.SMOOTHER_STATE | peer.SMOOTHER_STATE_COV)
            return result.smoothed_state.T, result.smoothed_state_cov.T
        model.memory_no_smoothing = model.memory_no_gain = model.memory_no_std_forecast = True
        result = model.filter()
        return result.filtered_state.T, result.filtered_state_cov.T

    def with_filterpy() -> Any:
        from filterpy.kalman import KalmanFilter

        model = KalmanFilter(states, sensors)
        model.x, model.F, model.H, model.Q, model.R = np.zeros(states), A, C, Q, R
        readings = [None if np.isnan(reading[0]) else reading for reading in y]
        filtered = model.batch_filter(readings, update_first=True)[:2]
        return model.rts_smoother(*filtered)[:2] if smooth else filtered

    peers = {
        "statsmodels": lambda: with_statsmodels(False),
        "statsmodels univariate": lambda: with_statsmodels(True),
    }
    if steps <= _MOST_STEPS_FOR_FILTERPY:
        peers["filterpy"] = with_filterpy
    return Race(
        f"{steps:,} steps, {states} states, {sensors} sensors, {gaps:.0%} missing",
        ours,
        peers,
        lambda answer: np.nanmean((answer[0] @ C.T - y) ** 2) + np.einsum("tii", answer[1]).mean(),
    )


@row("kalman-filter", goal=2)
def kalman_filter(rows: int = 200_000, columns: int = 4) -> Race:
    return _kalman(rows, columns, smooth=False)


@row("kalman-smooth", goal=2)
def kalman_smooth(rows: int = 200_000, columns: int = 4) -> Race:
    return _kalman(rows, columns, smooth=True)


@row("kalman-filter-gaps", goal=2)
def kalman_filter_gaps(rows: int = 200_000, columns: int = 4) -> Race:
    return _kalman(rows, columns, smooth=False, gaps=0.1)


@row("kalman-smooth-gaps", goal=2)
def kalman_smooth_gaps(rows: int = 200_000, columns: int = 4) -> Race:
    return _kalman(rows, columns, smooth=True, gaps=0.1)


@row("kalman-small", goal=2)
def kalman_small(rows: int = 200, columns: int = 4) -> Race:
    return _kalman(rows, columns, smooth=False)
