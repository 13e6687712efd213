"""The last layer's sums for new rows.

Users may change a fitted network's weights, so each call reads them afresh. For many rows they
are first packed in standard units; a few rows go straight through them.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.memory import MemoryRows
from steepest.core.engine.threads import run_tasks
from steepest.core.statistics.moments import reject_overflow
from steepest.core.statistics.units import Units
from steepest.models.neural._kernels import activate
from steepest.models.neural._weight_kernels import add_products
from steepest.models.neural.network import ACTIVATIONS, Network

_FEWEST_WEIGHTS_SLOW_TO_PACK = 20_000
_ROWS_LIKE_PACKING = 8  # Packing takes as long as this many dense rows do without it
# Work is rows times weights
_LEAST_WORK_FOR_THREADS = 16_000_000
_SPARSE_COST = 5  # What a stored value costs beyond a dense one
_TILE_WORK, _TILE_CELLS = 1 << 28, 1 << 19  # Of a pair of tiles


def are_few(rows: MemoryRows, widths: tuple[int, ...]) -> bool:
    weights = _weights(widths)
    is_large = weights >= _FEWEST_WEIGHTS_SLOW_TO_PACK
    return is_large and _work(rows, widths) <= _ROWS_LIKE_PACKING * weights


def direct_sums(
    rows: MemoryRows, coefs: list[Array], intercepts: list[Array], activation: str
) -> Array:
    """In the user's units and in float64, with a column for each output."""
    units = rows.matrix()
    for layer, (coef, bias) in enumerate(zip(coefs, intercepts, strict=True)):
        sums = np.empty((rows.n_rows, len(bias)))
        sums[:] = bias
        if layer:
            activate(ACTIVATIONS[activation], units.ravel())
        if isinstance(units, np.ndarray):
            add_products(np.array(units, float, order="C"), np.ascontiguousarray(coef, float), sums)
        else:
            sums += units @ coef
        if not layer and not np.isfinite(sums).all():
            reject_overflow(rows)
        units = sums
    return units


def by_tiles(
    rows: MemoryRows,
    units: Units,
    pack: Callable[[bool], Network],
    single: bool,
    finish: Callable[[Array], Array],
) -> Array:
    """`finish` of each tile's sums, joined. `pack(True)` gives the network in float32."""
    matrix, network = rows.matrix(), pack(single)
    count = _tile_count(rows, network.layout.widths)
    parts: list[Any] = [None] * count

    def sums(tile: int, network: Network) -> Array:
        start, stop = tile * rows.n_rows // count, (tile + 1) * rows.n_rows // count
        inputs, finite = units.tile(matrix, start, stop, network.weights.dtype)
        if not finite:
            reject_overflow(rows)
        return network.scores(inputs, np.arange(stop - start))

    def compute(tile: int) -> None:
        found = sums(tile, network)
        if single and not np.isfinite(found).all():  # Rows far out overflow float32
            found = sums(tile, pack(False))
        parts[tile] = finish(found)

    run_tasks(compute, count)
    return parts[0] if count == 1 else np.concatenate(parts)


def _tile_count(rows: MemoryRows, widths: tuple[int, ...]) -> int:
    """Enough to share among threads and to stay in cache."""
    work, cells = _work(rows, widths), rows.n_stored
    if rows.is_sparse:
        work += _SPARSE_COST * cells * widths[1]
    if work < _LEAST_WORK_FOR_THREADS and cells < _TILE_CELLS:
        return 1
    return min(2 * max(1, work // _TILE_WORK, cells // _TILE_CELLS, rows.n_rows >> 14), rows.n_rows)


def _work(rows: MemoryRows, widths: tuple[int, ...]) -> int:
    return rows.n_stored * widths[1] + rows.n_rows * _weights(widths[1:])


def _weights(widths: tuple[int, ...]) -> int:
    return sum(map(operator.mul, widths, widths[1:]))
