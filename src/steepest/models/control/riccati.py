"""The Riccati equation, P = Q + A'PA - (A'PB + N) (R + B'PB)^-1 (B'PA + N')."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from steepest.core.arrays import Array
from steepest.errors import InputError
from steepest.models.control.matrices import root_of
from steepest.models.control.modes import Mode, hardest_mode

_MOST_DOUBLINGS = 60
# Past these, rounding may have passed for a grip on a mode that cannot be moved
_MOST_DOUBLINGS_TRUSTED, _MOST_STRAIN_TRUSTED = 22, 1e9
_MOST_STRAIN_UNPOLISHED = 1e5
_SMALL = 32  # Up to here the call costs more than the solve, and SciPy's BLAS starts no threads


def solve(matrix: Array, right: Array) -> Array:
    if len(matrix) > _SMALL:
        return np.linalg.solve(matrix, right)
    *_, solution, failed = lapack.dgesv(matrix, right)
    if failed:
        raise np.linalg.LinAlgError("singular matrix")
    return solution


def best_gain(A: Array, B: Array, R: Array, N: Array, P: Array) -> Array:
    """The K for which u = -K x is best, if x'Px is the cost from the next step on."""
    BP = B.T.dot(P)
    curvature, slope = R + BP.dot(B), BP.dot(A) + N.T
    if len(R) == 1 and curvature[0, 0] > 0:
        return slope / curvature
    scale = np.sqrt(curvature.diagonal())[:, None]
    scale[scale == 0] = 1
    try:
        return solve(curvature / scale, slope / scale)
    except np.linalg.LinAlgError:  # Actions that do the same, at a cost lost in rounding
        return np.linalg.pinv(curvature / scale / scale.T, hermitian=True) @ (slope / scale) / scale


def step_back(A: Array, B: Array, Q: Array, R: Array, N: Array, P: Array) -> tuple[Array, Array]:
    """The gain and P one step earlier, as a sum of costs so that nothing large cancels."""
    K = best_gain(A, B, R, N, P)
    closed = A - B.dot(K)
    total = Q + K.T.dot(R.dot(K) - 2 * N.T) + closed.T.dot(P).dot(closed)
    return K, (total + total.T) * 0.5


def steady_cost(
    A: Array,
    B: Array,
    Q: Array,
    R: Array,
    N: Array,
    unmoved: Callable[[Mode], str],
    uncharged: Callable[[Mode], str],
) -> Array:
    """The stabilising P. The last two word the errors for a mode that B or Q leaves out."""
    free_A, free_Q, P, doublings, strain = A, Q, None, 0, np.inf
    try:
        if N.any():  # u = v - R^-1 N'x has no cross term
            shift = solve(R, N.T)
            free_A, free_Q = A - B @ shift, Q - N @ shift
            free_Q[abs(free_Q) < 1e-14 * abs(Q)] = 0
        P, doublings, strain = _doubling(free_A, B.dot(solve(R, B.T)), free_Q)
    except np.linalg.LinAlgError:
        pass
    if P is not None and doublings <= _MOST_DOUBLINGS_TRUSTED and strain < _MOST_STRAIN_UNPOLISHED:
        return P
    size = np.sqrt(R.diagonal())
    B_unit = B / np.where(size > 0, size, 1.0)
    if P is not None:
        P = _policy_iteration(A, B, Q, R, N, best_gain(A, B, R, N, P))
        if P is not None and doublings <= _MOST_DOUBLINGS_TRUSTED and strain < _MOST_STRAIN_TRUSTED:
            return P
    if (moved := hardest_mode(A, B_unit)).is_stuck:
        raise InputError(unmoved(moved))
    if (charged := hardest_mode(free_A.T, root_of(free_Q))).is_stuck:
        raise InputError(uncharged(charged))
    if P is None and (start := _some_stabilising_gain(A, B_unit, Q)) is not None:
        P = _policy_iteration(A, B, Q, R, N, start / np.where(size > 0, size, 1.0)[:, None])
    if P is None:
        if min(moved.reach, charged.reach) == np.inf:
            raise InputError("The matrices are too large for float64. Choose other units.")
        words = unmoved(moved) if moved.reach <= charged.reach else uncharged(charged)
        raise InputError(f"{words} (At least, not to the precision of float64.)")
    return P


def _doubling(A: Array, G: Array, H: Array) -> tuple[Array | None, int, float]:
    """Value iteration that doubles its horizon at each step (Anderson 1978); G = B R^-1 B'.

    It never inverts A. The strain is a unit-free measure of the digits that it may have lost.
    """
    size, identity = len(A), np.eye(len(A))
    for doublings in range(1, _MOST_DOUBLINGS):
        weight = np.sqrt(abs(H.diagonal()))[:, None] + 1e-100  # Frees the pivots of units
        solved = solve((identity + G.dot(H)) * weight, np.concatenate((A, G), axis=1) * weight)
        added = A.T.dot(H).dot(solved[:, :size])
        both = A.dot(solved)
        A, G, H = both[:, :size], G + both[:, size:].dot(A.T), H + added
        left = abs(A * A.T).sum()
        if not left < np.inf:
            break
        if left < 1e-6 and (added.diagonal() <= 1e-9 * H.diagonal()).all():
            if not _dies_out(A):
                break
            return (H + H.T) * 0.5, doublings, abs(G.diagonal()).dot(abs(H.diagonal()))
    return None, _MOST_DOUBLINGS, np.inf


def _dies_out(A: Array) -> bool:
    for _ in range(8):
        if abs(A).max() < 1e-30:
            return True
        A = A.dot(A)
    return False


def _policy_iteration(A: Array, B: Array, Q: Array, R: Array, N: Array, K: Array) -> Array | None:
    """Newton's method (Hewer 1971) from a stabilising gain. It needs no inverse of R."""
    before, last_change = np.full(len(A), np.inf), np.inf
    for _ in range(100):
        P = _total_cost(A - B @ K, Q + K.T @ (R @ K - 2 * N.T))
        if P is None:
            return None
        change = (abs(before - P.diagonal()) / (abs(P.diagonal()) + 1e-300)).max()
        if change < 1e-9 or last_change <= change < 1e-4:  # Done, or down to rounding
            return P
        K, before, last_change = best_gain(A, B, R, N, P), P.diagonal(), change
    return None


def _total_cost(closed: Array, cost: Array) -> Array | None:
    """The sum over all steps t of closed^t' cost closed^t, if it has one."""
    for _ in range(_MOST_DOUBLINGS):
        cost, closed = cost + closed.T.dot(cost).dot(closed), closed.dot(closed)
        if abs(closed).max() < 1e-40:
            return (cost + cost.T) * 0.5 if np.isfinite(cost).all() else None
    return None


def _some_stabilising_gain(A: Array, B: Array, Q: Array) -> Array | None:
    """The gain for costs that are in proportion, where the user's are too far apart."""
    seen = Q
    for _ in range(len(A)):
        if (seen.diagonal() > 0).all():
            break
        seen = Q + A.T @ seen @ A
    Q = np.diag(seen.diagonal())
    effect = Q.diagonal() @ B**2
    R = np.diag(np.where(effect > 0, effect, 1.0))
    try:
        P = _doubling(A, B @ solve(R, B.T), Q)[0]
    except np.linalg.LinAlgError:
        return None
    return None if P is None else best_gain(A, B, R, np.zeros(B.shape), P)
