"""A few vector registers as one value in a kernel, so that a loop over many rows reads like one.

`load` gives such a value, `+`, `-` and `*` work on it (also with a number on the right), and
nothing is reordered. The compiler would not keep a strip of rows in registers by itself.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing import templates
from numba.extending import intrinsic, lower_builtin, models, register_model

from steepest.core.engine.exponential import power
from steepest.core.engine.intrinsics import IN_ORDER, LANES, Code, written

# The float64 values in a strip; of float32 it has twice as many. Four strips fit the registers
STRIP = 32 if LANES == 8 else 8


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


def _lanewise(write: Callable[..., Any]) -> Callable[..., Any]:
    """`write` gets the arguments as vectors of the first one's type. A number is repeated."""

    def with_vectors(code: Code, *values: Any) -> Any:
        kind, vectors = code.kinds[0], []
        for given, value in zip(code.kinds, values, strict=True):
            if not isinstance(given, Lanes):
                number = code.context.cast(code.builder, value, given, kind.dtype)
                value = code.repeated(number, kind.count)
            vectors.append(value)
        return write(code.builder, *vectors)

    return written(with_vectors)


def _define(operation: Any, instruction: str) -> None:
    @templates.infer_global(operation)
    class Typing(templates.AbstractTemplate):
        def generic(self, arguments: Any, _: Any) -> Any:
            return arguments[0](*arguments) if isinstance(arguments[0], Lanes) else None

    def write(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=IN_ORDER)

    for right in (Lanes, types.Number):
        lower_builtin(operation, Lanes, right)(_lanewise(write))


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _loader(doubles: int) -> Any:
    @intrinsic
    def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
        """Values of a row-major matrix from `matrix[row, column]` on."""
        kind = Lanes(matrix.dtype, doubles * 64 // matrix.dtype.bitwidth)
        write = written(lambda code, _, *index: code.load(0, *index, count=kind.count))
        return kind(matrix, types.intp, types.intp), write

    return load


load = _loader(STRIP)
load_register = _loader(LANES)


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, values: Any) -> Any:
    write = written(lambda code, _, row, column, values: code.store(values, 0, row, column))
    return types.void(matrix, types.intp, types.intp, values), write


@intrinsic
def full_like(_: Any, values: Any, number: Any) -> Any:
    return values(values, number), _lanewise(lambda builder, values, number: number)


def _if_less(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right, flags=IN_ORDER), then, otherwise)


@intrinsic
def if_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`where(left < right, then, otherwise)`."""
    return left(left, right, then, otherwise), _lanewise(_if_less)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    vector = arguments[-1].type
    name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@intrinsic
def sqrt(_: Any, values: Any) -> Any:
    return values(values), _lanewise(lambda builder, x: _call(builder, "sqrt", x.type, x))


@intrinsic
def total(_: Any, values: Any) -> Any:
    """The sum of the lanes, in whichever order the kernel's flags allow."""

    def write(builder: Any, x: Any) -> Any:
        return _call(builder, "vector.reduce.fadd", x.type.element, x.type.element(-0.0), x)

    return values.dtype(values), _lanewise(write)


@intrinsic
def exp(_: Any, values: Any) -> Any:
    """e ** x for float64 x <= 0. Below 1e-200 it is 0, which keeps later products normal."""

    def write(code: Code, x: Any) -> Any:
        result = power(code, math.e, x, -460, 0)
        return _if_less(code.builder, x, x.type(-460.0), x.type(0.0), result)

    return values(values), written(write)


@intrinsic
def transpose_eight(
    _: Any, X: Any, rows: Any, column: Any, origin: Any, scale: Any, strip: Any, lane: Any
) -> Any:
    """Write `(X[rows[lane + i], column + j] - origin[column + j]) * scale` to
    `strip[column + j, lane + i]`, for i and j up to 8. X is row-major."""

    def write(code: Code, *arguments: Any) -> None:
        builder, (column, _, scale, _, lane) = code.builder, arguments[2:]
        centre, scales, lines = code.load(3, column, count=8), code.repeated(scale, 8), []
        result = ir.VectorType(code.context.get_value_type(strip.dtype), 8)
        for i in range(8):
            values = code.load(0, code.item(1, code.plus(lane, i)), column, count=8)
            values = builder.fmul(code.subtract(values, centre), scales, flags=IN_ORDER)
            lines.append(builder.fptrunc(values, result))
        places = ir.VectorType(cgutils.int32_t, 8)
        for bit in (1, 2, 4):  # Swap the off-diagonal blocks of this size
            low = places([8 + j - bit if j & bit else j for j in range(8)])
            high = places([8 + j if j & bit else j + bit for j in range(8)])
            lines = [
                builder.shuffle_vector(lines[i & ~bit], lines[i | bit], high if i & bit else low)
                for i in range(8)
            ]
        for j, line in enumerate(lines):
            code.store(line, 5, code.plus(column, j), lane)

    signature = types.void(X, rows, types.intp, origin, types.float64, strip, types.intp)
    return signature, written(write)
