"""One register of float32 `Lanes` at a time, from any place in a contiguous array.

Factor vectors are too short for the compiler's own vector loops, which spend them on set-up.
Numba's cache does not notice a change to this file: after one, delete the `*.nbi` files.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from steepest.core.engine.intrinsics import LANES
from steepest.core.engine.lanes import Lanes

WIDTH = 2 * LANES
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_REGISTER = Lanes(types.float32, WIDTH)


def _address(context: Any, builder: Any, array: Any, arguments: Any) -> Any:
    data = context.make_array(array)(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """`array.flat[at : at + WIDTH]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, arguments), align=4)

    return (_REGISTER(array, types.intp), generate) if array.dtype == types.float32 else None


@intrinsic
def store(_: Any, array: Any, at: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, arguments), align=4)

    signature = types.void(array, types.intp, _REGISTER)
    return (signature, generate) if array.dtype == types.float32 else None


@intrinsic
def every(_: Any, value: Any) -> Any:
    """The value in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], cgutils.int32_t(0))
        return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, WIDTH)(None))

    return _REGISTER(types.float32), generate


@intrinsic
def exceeds(_: Any, vector: Any, bound: Any) -> Any:
    """Whether any lane is above the bound's."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *arguments), ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(_REGISTER, _REGISTER), generate
