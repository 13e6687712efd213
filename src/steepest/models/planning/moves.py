"""The transition matrices of an MDP, in the form that the kernels read."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from steepest.core.arguments import as_real
from steepest.core.arrays import Array
from steepest.core.engine.threads import run_tasks
from steepest.errors import InputError
from steepest.models.planning import _kernels, _layout_kernels

NO_INDICES, NO_DATA, NO_ADDRESSES = np.empty(0, np.uint32), np.empty(0), np.empty(0, np.int64)
_LEAST_WORK_SHARED = 150_000  # In sparse entries; a dense one costs a quarter as much
_MOST_TASKS = 8
_MOST_ENTRIES_ALWAYS_COPIED = 20_000
_LEAST_DENSITY = 0.15


def over_states(loop: Callable[..., Any], arguments: tuple, n_states: int, work: int) -> list[Any]:
    """The results of `loop(*arguments, start, stop)` on ranges that cover the states."""
    if work < 2 * _LEAST_WORK_SHARED:
        return [loop(*arguments, 0, n_states)]
    count = min(_MOST_TASKS, n_states, work // (2 * _LEAST_WORK_SHARED) * 2)
    results: list[Any] = [None] * count

    def run(task: int) -> None:
        results[task] = loop(*arguments, task * n_states // count, (task + 1) * n_states // count)

    run_tasks(run, count)
    return results


class Moves:
    """Row `state * n_actions + action` holds the chances of the next states."""

    def __init__(self, arrays: tuple[Array, ...], shape: tuple[int, ...], dense: Any = None):
        self.arrays, self.shape = arrays, shape
        self.dense = dense  # The matrices that the addresses point into
        self.work = len(arrays[2]) if dense is None else shape[0] ** 2 * shape[1] // 4

    def __reduce__(self) -> tuple[Any, ...]:
        if self.dense is None:
            return Moves, (self.arrays, self.shape)
        return _in_place, (self.dense,)  # A copy has other addresses

    @classmethod
    def of_rows(cls, rows: Any) -> "Moves":
        """From a CSR matrix with a row for each state and action."""
        n_states = rows.shape[1]
        arrays = rows.indptr.astype(np.uint32), rows.indices.astype(np.uint32), rows.data
        return cls((*arrays, NO_ADDRESSES), (n_states, rows.shape[0] // n_states))

    def weighted_rows(self, weights: Array) -> Any:
        """All rows as one CSR matrix, each times its weight, with no stored zero."""
        indptr, indices, data = self.arrays[:3]
        if self.dense is not None:
            indptr, indices, data = _kernels.compress(self.arrays[3], np.empty(self.shape))
        factors = np.repeat(weights.ravel(), np.diff(indptr))
        data = np.where(factors != 0, data, 0) * factors
        rows = sparse.csr_array(
            (data, indices.astype(np.int64), indptr.astype(np.int64)), (weights.size, len(weights))
        )
        rows.eliminate_zeros()
        return rows


def read_moves(transitions: Any) -> tuple[Moves, Array]:
    """The moves, and each row's sum by state and action: NaN if an entry is no probability."""
    matrices = square_matrices(transitions, "transitions")
    if isinstance(matrices, list) and any(map(sparse.issparse, matrices)):
        return _interleaved(matrices)
    if len(matrices) * matrices[0].size <= _MOST_ENTRIES_ALWAYS_COPIED:
        matrices = np.array(matrices, order="C")
    moves = _in_place(matrices)
    n_states, addresses = moves.shape[0], moves.arrays[3]
    sums = np.empty(moves.shape)
    if _kernels.density(addresses, n_states) < _LEAST_DENSITY:
        return Moves((*_kernels.compress(addresses, sums), NO_ADDRESSES), moves.shape), sums
    over_states(_kernels.dense_sums, (addresses, sums), n_states, moves.work)
    return moves, sums


def square_matrices(given: Any, name: str) -> Any:
    """A 3-D array or a list of equal square matrices, whose dense rows are runs of float64."""
    layout = f"{name} must hold one (states, states) matrix for each action"
    if sparse.issparse(given) and given.ndim == 3:
        given = [given[action] for action in range(given.shape[0])]
    if isinstance(given, np.ndarray) and given.dtype != object:
        if given.ndim != 3 or given.shape[1] != given.shape[2] or not given.size:
            swapped = given.ndim == 3 and given.shape[0] == given.shape[2]
            hint = f" Pass {name}.transpose(1, 0, 2)." if swapped else ""
            raise InputError(f"{layout}, but its shape is {given.shape}.{hint}")
        return _in_runs(given, name)
    if not isinstance(given, list | tuple | np.ndarray) or not len(given):
        raise InputError(f"{layout}, in a list or a 3-D array; this is {_kind(given)}.")
    matrices = [
        matrix if sparse.issparse(matrix) else _in_runs(matrix, f"{name}[{action}]")
        for action, matrix in enumerate(given)
    ]
    size = matrices[0].shape[0] if matrices[0].ndim else 0
    for action, matrix in enumerate(matrices):
        if matrix.shape != (size, size) or not size:
            first = f" and {name}[0] has {matrices[0].shape}" if action else ""
            raise InputError(f"{layout}, but {name}[{action}] has shape {matrix.shape}{first}.")
    return matrices


def _kind(given: Any) -> str:
    return "empty" if isinstance(given, list | tuple) else f"a {type(given).__name__}"


def _in_runs(given: Any, name: str) -> Array:
    array = as_real(given, name)
    return array if array.strides[-1:] == (8,) and array.flags.aligned else array.copy()


def _in_place(matrices: Any) -> Moves:
    n_actions, n_states = len(matrices), len(matrices[0])
    if isinstance(matrices, list):
        matrices = [_in_runs(matrix, "transitions") for matrix in matrices]
        places = np.array([(matrix.ctypes.data, matrix.strides[0]) for matrix in matrices])
        addresses = (places[:, 0] + np.arange(n_states)[:, None] * places[:, 1]).ravel()
    else:
        matrices = _in_runs(matrices, "transitions")
        addresses = _layout_kernels.addresses(
            matrices.ctypes.data, *matrices.strides[:2], n_actions, n_states
        )
    return Moves((NO_INDICES, NO_INDICES, NO_DATA, addresses), (n_states, n_actions), matrices)


def _interleaved(matrices: list[Any]) -> tuple[Moves, Array]:
    matrices = [m.tocsr() if sparse.issparse(m) else sparse.csr_array(m) for m in matrices]
    shape = matrices[0].shape[0], len(matrices)
    starts = np.array([matrix.indptr for matrix in matrices])
    entries = int(starts[:, -1].sum(dtype=np.int64))
    if entries >= 2**32:
        raise InputError(f"transitions has {entries:,} entries; the limit is {2**32 - 1:,}.")
    indptr = _layout_kernels.interleaved_starts(starts)
    indices, data, sums = np.empty(entries, np.uint32), np.empty(entries), np.empty(shape)
    chances = [as_real(matrix.data, "transitions") for matrix in matrices]

    def copy(actions: range, start: int, stop: int) -> None:
        for action in actions:
            own = matrices[action].indptr, matrices[action].indices, chances[action]
            _layout_kernels.interleave(*own, action, indptr, indices, data, sums, start, stop)

    work = entries if entries > 5_000 * shape[1] else 0  # Short calls would queue for the GIL
    if shape[1] < 2 * _MOST_TASKS:
        over_states(copy, (range(shape[1]),), shape[0], work)
    else:
        over_states(lambda first, last: copy(range(first, last), 0, shape[0]), (), shape[1], work)
    return Moves((indptr, indices, data, NO_ADDRESSES), shape), sums
