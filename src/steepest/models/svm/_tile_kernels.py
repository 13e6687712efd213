"""Kernel values between rows and packed panels of points, a tile of vector registers at a time.

A panel holds a few dozen points, transposed. Each tile is multiplied, put through the kernel
function and summed while it is in the first cache, so the kernel matrix is never written out.
Padding repeats a point or is zero, and its values go unused. Arrays are flat, and float32 or
float64 throughout.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.exponential import power
from steepest.core.engine.intrinsics import IN_ORDER, LANES, Code

# Functions of a product p: p itself, (p + offset) ** degree, 2 ** (p - both half norms), and
# the last again from differences, which cannot cancel
PRODUCT, POWER, GAUSSIAN, GAUSSIAN_BY_DIFFERENCES = range(4)

_LEAST_POWER = {32: -60, 64: -500}  # Of two, by precision. Products of less could be subnormal
_HEIGHT = LANES
_VECTORS = 3
PANEL_BYTES = _VECTORS * LANES * 8


@kernel
def pack(points: Array, depth: int, index: Array, panels: Array) -> None:
    width = PANEL_BYTES // panels.itemsize
    for i in range(0, len(index), 4):  # Four neighbours share each cache line that is written
        last = len(index) - 1
        a, b = np.uint64(index[i] * depth), np.uint64(index[min(i + 1, last)] * depth)
        c, d = (
            np.uint64(index[min(i + 2, last)] * depth),
            np.uint64(index[min(i + 3, last)] * depth),
        )
        target = np.uint64(i // width * width * depth + i % width)
        for j in range(np.uint64(depth)):
            at = target + j * np.uint64(width)
            panels[at], panels[at + np.uint64(1)] = points[a + j], points[b + j]
            panels[at + np.uint64(2)], panels[at + np.uint64(3)] = points[c + j], points[d + j]


@kernel
def dense_tiles(
    points: Array,
    norms: Array,
    rows: Array,
    panels: Array,
    panel_norms: Array,
    function: tuple[int, int, float],
    coef: Array,
    out: Array,
    places: Array,
) -> None:
    """Put `K[i] @ coef` in `out[places[i]]`; or, with no `coef`, write `K[i]` from there on."""
    width, depth = PANEL_BYTES // panels.itemsize, len(points) // len(norms)
    tile, starts = np.empty(_HEIGHT * width, panels.dtype), np.empty(_HEIGHT, np.int64)
    totals = np.zeros(len(rows))
    for column in range(0, len(panel_norms), width):
        for first in range(0, len(rows), _HEIGHT):
            for r in range(_HEIGHT):
                starts[r] = rows[min(first + r, len(rows) - 1)] * depth
            if function[0] == GAUSSIAN_BY_DIFFERENCES:
                _differences(tile, points, starts, panels, column * depth, depth)
            else:
                _products(tile, points, starts, panels, column * depth, depth)
            for i in range(first, min(first + _HEIGHT, len(rows))):
                at, norm = (i - first) * width, norms[rows[i]]
                totals[i] += _finish(
                    tile, at, function, norm, panel_norms, column, coef, out, places[i]
                )
    if len(coef):
        for i in range(len(rows)):
            out[places[i]] = totals[i]


@kernel
def sparse_tiles(
    points: tuple[Array, Array, Array],
    norms: Array,
    rows: Array,
    others: tuple[Array, Array, Array],
    columns: Array,
    depth: int,
    panel_norms: Array,
    function: tuple[int, int, float],
    coef: Array,
    out: Array,
    places: Array,
) -> None:
    """As `dense_tiles`. Each panel is made from `others[columns]`, and has only their features."""
    data, features, bounds = points
    other_data, other_features, other_bounds = others
    width, longest = PANEL_BYTES // data.itemsize, 0
    for j in columns:
        longest = max(longest, int(np.int64(other_bounds[j + 1] - other_bounds[j])))
    height = min(depth, longest * width) + 1  # Line 0 stays zero, for the absent features
    memory = np.zeros((height + 1) * width, data.dtype)
    panel = memory[-(np.int64(memory.ctypes.data) // data.itemsize) % (width // _VECTORS) :]
    line_of, feature_of = np.zeros(depth, np.int32), np.empty(height + 1, np.uint32)
    tile, totals = np.empty(width, data.dtype), np.zeros(len(rows))
    for column in range(0, len(columns), width):
        lines = 1
        for j in range(column, min(column + width, len(columns))):
            for k in range(other_bounds[columns[j]], other_bounds[columns[j] + 1]):
                feature = other_features[k]
                new = line_of[feature] == 0  # Too often wrongly foreseen to be a branch
                line = line_of[feature] + new * lines
                line_of[feature], feature_of[np.uint64(lines)] = line, feature
                lines += new
                panel[np.uint64(line * width + j - column)] = other_data[k]
        for i in range(len(rows)):
            row = rows[i]
            _sparse_products(tile, data, features, bounds[row], bounds[row + 1], line_of, panel)
            totals[i] += _finish(
                tile, 0, function, norms[row], panel_norms, column, coef, out, places[i]
            )
        for line in range(1, lines):
            line_of[feature_of[line]] = 0
        for k in range(lines * width):
            panel[k] = 0
    if len(coef):
        for i in range(len(rows)):
            out[places[i]] = totals[i]


class _Line(Code):
    """Writes instructions for a line of a tile: a few vectors of the first array's type.

    The compiler would not keep a tile in registers by itself.
    """

    def __init__(self, *call: Any) -> None:
        super().__init__(*call)
        self.bits = self.kinds[0].dtype.bitwidth
        self.lanes = LANES * 64 // self.bits
        self.type = ir.VectorType(self.context.get_value_type(self.kinds[0].dtype), self.lanes)
        self.add, self.multiply = (
            functools.partial(operation, flags=IN_ORDER)
            for operation in (self.builder.fadd, self.builder.fmul)
        )

    def variables(self, values: list[Any] | None = None) -> list[Any]:
        values = values or [self.type(None)] * _VECTORS
        return [cgutils.alloca_once_value(self.builder, value) for value in values]

    def spread(self, scalar: Any) -> list[Any]:
        return [self.repeated(scalar, self.lanes)] * _VECTORS

    def read(self, array: int, at: Any) -> list[Any]:
        places = (self.plus(at, k * self.lanes) for k in range(_VECTORS))
        return [self.load(array, place, count=self.lanes) for place in places]

    def write(self, variables: list[Any], array: int, at: Any) -> None:
        for k, variable in enumerate(variables):
            self.store(self.builder.load(variable), array, self.plus(at, k * self.lanes))

    def update(self, variables: list[Any], change: Callable[..., Any], *others: list[Any]) -> None:
        for variable, *rest in zip(variables, *others, strict=True):
            self.builder.store(change(self.builder.load(variable), *rest), variable)

    def subtract_square(self, total: Any, left: Any, right: Any) -> Any:
        difference = self.subtract(left, right)
        return self.subtract(total, self.multiply(difference, difference))

    def total(self, vector: Any) -> Any:
        word, count = ir.IntType(32), self.lanes
        while count := count // 2:
            halves = (
                self.builder.shuffle_vector(
                    vector, vector, ir.VectorType(word, count)(list(range(start, start + count)))
                )
                for start in (0, count)
            )
            vector = self.add(*halves)
        return self.builder.extract_element(vector, word(0))


def _tile_filler(step: Callable[..., Any]) -> Any:
    """Make a function that totals `step` over the features, for rows at `starts` and one panel."""

    def generate(*call: Any) -> None:
        v, (tile, points, starts, panels) = _Line(*call), range(4)
        builder, (at, depth), width = v.builder, v.arguments[4:], _VECTORS * v.lanes
        totals = [v.variables() for _ in range(_HEIGHT)]
        firsts = [v.item(starts, r) for r in range(_HEIGHT)]
        with cgutils.for_range(builder, depth) as feature:
            line = v.read(panels, builder.add(at, builder.mul(feature.index, at.type(width))))
            for first, row in zip(firsts, totals, strict=True):
                value = v.spread(v.item(points, builder.add(first, feature.index)))
                v.update(row, functools.partial(step, v), value, line)
        for r, row in enumerate(totals):
            v.write(row, tile, at.type(r * width))

    @intrinsic
    def fill(_: Any, tile: Any, points: Any, starts: Any, panels: Any, at: Any, depth: Any) -> Any:
        return types.void(tile, points, starts, panels, types.intp, types.intp), generate

    return fill


_products = _tile_filler(_Line.add_product)
_differences = _tile_filler(_Line.subtract_square)


@intrinsic
def _sparse_products(
    _: Any, tile: Any, data: Any, features: Any, start: Any, stop: Any, line_of: Any, panel: Any
) -> Any:
    def generate(*call: Any) -> None:
        v, (tile, data, features, _, _, line_of, panel) = _Line(*call), range(7)
        builder, (start, stop), totals = v.builder, v.arguments[3:5], v.variables()
        with cgutils.for_range(builder, stop, start=start) as cell:
            feature = builder.zext(v.item(features, cell.index), start.type)
            line = builder.zext(v.item(line_of, feature), start.type)
            values = v.read(panel, builder.mul(line, start.type(_VECTORS * v.lanes)))
            v.update(totals, v.add_product, v.spread(v.item(data, cell.index)), values)
        v.write(totals, tile, start.type(0))

    whole = types.intp
    return types.void(tile, data, features, whole, whole, line_of, panel), generate


@intrinsic
def _finish(
    _: Any,
    tile: Any,
    at: Any,
    function: Any,
    norm: Any,
    norms: Any,
    column: Any,
    coef: Any,
    out: Any,
    place: Any,
) -> Any:
    """Apply the function to a tile's line. Return its product with `coef`, or write it out."""

    def generate(*call: Any) -> Any:
        v, (tile, norms, coef, out) = _Line(*call), (0, 4, 6, 7)
        builder, (_, at, function, norm, _, column, _, _, place) = v.builder, v.arguments
        kind, degree, offset = cgutils.unpack_tuple(builder, function)
        values = v.variables(v.read(tile, at))
        with builder.if_then(builder.icmp_signed("==", kind, kind.type(GAUSSIAN))):
            v.update(values, v.subtract, list(map(v.add, v.read(norms, column), v.spread(norm))))
        with builder.if_then(builder.icmp_signed(">", kind, kind.type(GAUSSIAN))):
            v.update(values, lambda value: v.multiply(value, v.type(0.5)))
        with builder.if_then(builder.icmp_signed(">=", kind, kind.type(GAUSSIAN))):
            v.update(values, lambda value: power(v, 2, value, _LEAST_POWER[v.bits], 0))
        with builder.if_then(builder.icmp_signed("==", kind, kind.type(POWER))):
            shift = v.spread(builder.fptrunc(offset, v.type.element))
            bases = list(map(v.add, map(builder.load, values), shift))
            v.update(values, lambda _: v.type(1.0))
            with cgutils.for_range(builder, degree):
                v.update(values, v.multiply, bases)
        result = cgutils.alloca_once_value(builder, v.type.element(0))
        with builder.if_else(cgutils.is_null(builder, v.shape(coef)[0])) as (writing, summing):
            with writing:
                v.write(values, out, builder.add(place, column))
            with summing:
                terms = map(v.multiply, map(builder.load, values), v.read(coef, column))
                builder.store(v.total(functools.reduce(v.add, terms)), result)
        return builder.load(result)

    whole = types.intp
    signature = tile.dtype(tile, whole, function, norm, norms, whole, coef, out, whole)
    return signature, generate
