"""The pass that every step of a linear model makes: from eta to slopes, and back to the columns."""

from typing import Any

import numpy as np

from steepest.core.arrays import Array, beside, flipped, namespace, read_only, to_host
from steepest.core.engine.block import Batch, Block
from steepest.core.engine.dense import as_codes
from steepest.core.engine.intrinsics import LANES, aligned
from steepest.core.engine.rows import Rows
from steepest.core.statistics.sums import Sums
from steepest.models.linear import _pass_kernels as kernels
from steepest.models.linear.families import Family

_FEWEST_CELLS_TO_FUSE = 200_000  # Counted once for each output. Fewer are not worth compiling for
_WIDEST_FOR_STRIPS = 100 if LANES == 8 else 400  # Beyond this, matrix products are faster
_NONE, _NO_CODES = read_only(np.empty(0)), read_only(np.empty(0, np.intp))


def linear_scores(block: Block, theta: Array) -> Array:
    """`theta` is the coefficients and then the intercept, or a row of those for each output."""
    if theta.ndim == 1:
        return block.matvec(theta[:-1]) + float(theta[-1])
    products = block.matvec(theta[:, :-1])
    return products + beside(products, theta[:, -1:])


def slope_totals(
    rows: Rows, family: Family, centre: Array, theta: Array, *, curved: bool, is_sample: bool
) -> tuple[float, Array]:
    """The total loss, and its gradient in the shape of `theta`.

    Rows that are `curved` carry their curvature, and give the Hessian times `theta` instead.
    """
    step, outputs = kernels.CURVED if curved else family.fused, family.outputs
    is_sparse = rows.is_sparse
    fuses = step is not None and _gains_by_fusing(rows, outputs, is_sample)
    if is_sparse:  # Centring would fill in the zeros, so it is allowed for before and after
        theta = theta.copy()
        theta[..., -1] -= theta[..., :-1] @ centre
    if fuses:
        table = theta.reshape(outputs, -1)
        coef = read_only(_by_feature(table[:, :-1]) if is_sparse else table[:, :-1].copy())
        level, origin = read_only(table[:, -1].copy()), read_only(centre)

    def summarise(batch: Batch) -> Sums:
        block = batch.X
        if not (fuses and block.is_compiled):
            return _plainly(
                batch, block if is_sparse else block.centred(centre), family, theta, curved
            )
        work = step, _per_row(batch, outputs, curved), coef, level
        if is_sparse:
            sums = aligned(coef.size, np.float64).reshape(coef.shape), np.zeros(outputs)
            loss = kernels.sparse_pass(*block.stored_rows(), *work, *sums)
            return Sums((loss, sums[0][:, :outputs].T, sums[1]))
        sums = np.zeros(coef.shape), np.zeros(outputs)
        suits_single = outputs == 1 and len(centre) >= LANES
        work_on = kernels.single_pass if suits_single else kernels.dense_pass
        loss = work_on(*block.stored_matrix(), block.shape[0], origin, *work, *sums)
        return Sums((loss, *sums))

    gradient = np.empty(theta.shape)
    table_out = gradient.reshape(outputs, -1)
    loss, table_out[:, :-1], table_out[:, -1] = rows.reduce(summarise)
    if is_sparse:
        table_out[:, :-1] -= table_out[:, -1:] * centre
    return loss, gradient


def _gains_by_fusing(rows: Rows, outputs: int, is_sample: bool) -> bool:
    """A sample of rows that are many uses the kernel that they will need anyway."""
    suits = outputs > 1 if rows.is_sparse else outputs == 1 or rows.n_features <= _WIDEST_FOR_STRIPS
    return suits and (is_sample or rows.n_stored * outputs >= _FEWEST_CELLS_TO_FUSE)


def _plainly(batch: Batch, block: Block, family: Family, theta: Array, curved: bool) -> Sums:
    eta, offset = linear_scores(block, theta), batch.columns.get("offset")
    if curved:
        total, slopes = 0.0, family.curve(flipped(batch.columns["curvature"]), eta)
    else:
        loss, slopes = family.loss_and_slope(batch.y, eta if offset is None else eta + offset)
        total = batch.total(loss)
    slopes = batch.weighted(slopes)
    return Sums((total, block.rmatvec(slopes), to_host(namespace(slopes).sum(slopes, axis=-1))))


def _by_feature(coef: Array) -> Array:
    outputs, width = coef.shape
    padded = -(-outputs // LANES) * LANES
    table = aligned(width * padded, np.float64).reshape(width, padded)
    table[:, :outputs] = coef.T
    return table


def _per_row(batch: Batch, outputs: int, curved: bool) -> tuple[Any, ...]:
    """Each as the one kind of array that the kernels are compiled for."""

    def floats(name: str) -> Array:
        values = batch.columns.get(name)
        return _NONE if values is None else read_only(np.ascontiguousarray(values, np.float64))

    if curved:
        return _NONE, _NO_CODES, floats("weight"), _NONE, floats("curvature").reshape(-1, outputs)
    y = (_NONE, as_codes(batch.y)) if batch.y.dtype == np.intp else (floats("y"), _NO_CODES)
    return *y, floats("weight"), floats("offset"), _NONE.reshape(0, outputs)
