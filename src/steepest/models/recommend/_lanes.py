"""A vector register of float32 as a value in kernels, with `+`, `-`, `*` and `/`.

Factor vectors are too short for the compiler's own vector loops, which spend them on set-up.
Numba's cache does not notice a change to this file: after one, delete the `*.nbi` files.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from steepest.core.engine.intrinsics import LANES

WIDTH = 2 * LANES
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _Lanes(types.Type):
    pass


_lanes = _Lanes(f"float32x{WIDTH}")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, array: Any, arguments: Any) -> Any:
    data = context.make_array(array)(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(cgutils.int32_t, len(order)), order)
    return builder.shuffle_vector(vector, vector, mask)


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """`array.flat[at : at + WIDTH]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, arguments), align=4)

    return (_lanes(array, types.intp), generate) if array.dtype == types.float32 else None


@intrinsic
def store(_: Any, array: Any, at: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, arguments), align=4)

    signature = types.void(array, types.intp, _lanes)
    return (signature, generate) if array.dtype == types.float32 else None


@intrinsic
def every(_: Any, value: Any) -> Any:
    """The value in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], cgutils.int32_t(0))
        return _shuffled(builder, first, [0] * WIDTH)

    return _lanes(types.float32), generate


@intrinsic
def total(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums, half = arguments[0], WIDTH
        while half := half // 2:
            low, high = (_shuffled(builder, sums, [*range(at, at + half)]) for at in (0, half))
            sums = builder.fadd(low, high, flags=["contract"])
        return builder.extract_element(sums, cgutils.int32_t(0))

    return types.float32(_lanes), generate


@intrinsic
def exceeds(_: Any, vector: Any, bound: Any) -> Any:
    """Whether any lane is above the bound's."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *arguments), ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(_lanes, _lanes), generate


def _define(instruction: str, *operators: Callable[..., Any]) -> None:
    def result_type(_: Any) -> Any:
        return lambda left, right: _lanes if left == right == _lanes else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=["contract"])

    for each in operators:
        type_callable(each)(result_type)
        lower_builtin(each, _lanes, _lanes)(generate)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub)
_define("fmul", operator.mul)
_define("fdiv", operator.truediv)
