"""A policy's linear equations, solved by the cheapest method that its chain allows."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import gmres, splu

from steepest.core.arrays import Array
from steepest.core.engine.threads import serial_blas
from steepest.models.planning import _kernels, _krylov_kernels, _layout_kernels
from steepest.models.planning.bellman import Backups, Problem
from steepest.models.planning.moves import NO_ADDRESSES, NO_DATA, NO_INDICES, over_states

_MOST_STATES_ALWAYS_ELIMINATED = 32
_MOST_STATES_ELIMINATED = 100
# The series is given up when this many terms leave more than this share of the residual
_PATIENCE, _SLOW_SHARE = 8, 0.3
_KRYLOV_STEPS, _KRYLOV_RESTARTS = 40, 4
_SMALLEST_REDUCTION = 1e-10


class Evaluator:
    """Moves the values to those of the greedy policy, by adding `(I - chain)^-1 residual`.

    It sums the series `residual + chain residual + ...` while that converges fast, then turns to
    a Krylov method, and then to an LU factorisation. It remembers what has failed.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.slow = self._direct = False
        self._chain: tuple[Array, ...] = ()

    def evaluate(self, backups: Backups, target: float) -> None:
        """Leave a residual of about `target` at most. This spoils `backups.residual`."""
        moves, _, weights, *_ = self._problem
        values, residual, policy = backups.values, backups.residual, backups.policy
        if len(values) <= (
            _MOST_STATES_ELIMINATED if self.slow else _MOST_STATES_ALWAYS_ELIMINATED
        ):
            _kernels.eliminate(*moves.arrays, weights, policy, residual, values)
            return
        if moves.dense is None:
            chain = self._follow(policy)
        else:
            rows = np.arange(0, weights.size, weights.shape[1]) + policy
            chain = NO_INDICES, NO_INDICES, weights.take(rows), moves.arrays[3][rows]
        if not self.slow:
            if self._sum_series(chain, backups, target):
                return
            self.slow = True
            self.evaluate(backups, target)
        elif size := float(np.abs(residual).max()):
            right, share = residual / size, max(target / size, _SMALLEST_REDUCTION)
            if moves.dense is None:
                values += size * self._solve_sparse(chain[:3], right, share)
            else:
                values += size * self._solve_dense(chain[2], policy, right, share)

    def _follow(self, policy: Array) -> tuple[Array, ...]:
        """The policy's weighted CSR rows. Those that are as they were are not copied again."""
        moves, _, weights, *_ = self._problem
        if not self._chain:
            starts, held = np.zeros(len(policy) + 1, np.uint32), np.full(len(policy), -1)
            self._chain = starts, NO_INDICES, NO_DATA, held
        indptr, indices, data, held = self._chain
        used = _layout_kernels.place_rows(moves.arrays[0], weights, policy, indptr, held)
        if used > len(data):
            indices, data = np.empty(used + used // 8, np.uint32), np.empty(used + used // 8)
            held.fill(-1)
            self._chain = indptr, indices, data, held
        arguments = *moves.arrays[:3], weights, policy, *self._chain
        over_states(_layout_kernels.copy_rows, arguments, len(policy), used)
        return indptr, indices[:used], data[:used], NO_ADDRESSES

    def _sum_series(self, chain: tuple[Array, ...], backups: Backups, target: float) -> bool:
        values, term = backups.values, backups.residual
        following = np.empty(len(term))
        work = self._problem.moves.work // self._problem.moves.shape[1]
        values += term
        gaps = [backups.gap]
        while True:
            arguments = *chain, term, following, values
            parts = over_states(_kernels.add_next_term, arguments, len(term), work)
            low, high = parts[0]
            for part in parts[1:]:
                low, high = min(low, part[0]), max(high, part[1])
            term, following = following, term
            common = min(max(0.0, low), high) if self._problem.closed else 0.0
            gaps.append(max(high - common, common - low))
            if gaps[-1] <= target:
                return True
            if len(gaps) > _PATIENCE and not gaps[-1] <= _SLOW_SHARE * gaps[-1 - _PATIENCE]:
                values -= term
                backups.residual[:] = term
                return False
            if abs(common) > 1e3 * gaps[-1]:  # The next backup moves it into the gain
                term -= common

    def _solve_sparse(self, chain: tuple[Array, ...], right: Array, share: float) -> Array:
        indptr, indices, data = chain
        if not self._direct:
            rank = _krylov_kernels.flow_order(*chain)
            factors = _krylov_kernels.factorise(*chain, rank)
            work = np.empty((7, len(right)))
            work[0], work[1, rank] = 0, right
            for _ in range(_KRYLOV_RESTARTS):
                if _krylov_kernels.bicgstab(*factors, work, share, _KRYLOV_STEPS):
                    return work[0].take(rank)
            if np.abs(work[1]).max() < 1e-3:  # An LU may fill in, so take steady progress
                return work[0].take(rank)
            self._direct = True
        matrix = sparse.csr_array((data, indices, indptr), (len(right), len(right)))
        with serial_blas:
            return splu((sparse.eye_array(len(right)) - matrix).tocsc()).solve(right)

    def _solve_dense(self, weights: Array, policy: Array, right: Array, share: float) -> Array:
        matrices = self._problem.moves.dense
        system = np.zeros((len(right), len(right)))
        for state in np.flatnonzero(weights).tolist():
            np.multiply(matrices[policy[state]][state], -weights[state], out=system[state])
        system.flat[:: len(right) + 1] += 1
        with serial_blas:
            if not self._direct:
                steps = len(right) // 10  # These cost about as much as the factorisation
                solution, failed = gmres(system, right, rtol=share, restart=steps, maxiter=1)
                if not failed:
                    return solution
                self._direct = True
            return np.linalg.solve(system, right)
