"""One register of float32 `Lanes` at a time, from any place in a contiguous array.

Factor vectors are too short for the compiler's own vector loops, which spend them on set-up.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from steepest.core.engine.intrinsics import LANES, Code, written
from steepest.core.engine.lanes import Lanes

WIDTH = 2 * LANES
_REGISTER = Lanes(types.float32, WIDTH)


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """`array.flat[at : at + WIDTH]`."""
    start = [0] * (array.ndim - 1)
    write = written(lambda code, _, at: code.load(0, *start, at, count=WIDTH))
    return (_REGISTER(array, types.intp), write) if array.dtype == types.float32 else None


@intrinsic
def store(_: Any, array: Any, at: Any, value: Any) -> Any:
    start = [0] * (array.ndim - 1)
    write = written(lambda code, _, at, value: code.store(value, 0, *start, at))
    signature = types.void(array, types.intp, _REGISTER)
    return (signature, write) if array.dtype == types.float32 else None


@intrinsic
def every(_: Any, value: Any) -> Any:
    """The value in every lane."""
    return _REGISTER(types.float32), written(lambda code, value: code.repeated(value, WIDTH))


@intrinsic
def exceeds(_: Any, vector: Any, bound: Any) -> Any:
    """Whether any lane is above the bound's."""

    def write(code: Code, *vectors: Any) -> Any:
        bits = code.builder.bitcast(code.builder.fcmp_ordered(">", *vectors), ir.IntType(WIDTH))
        return code.builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(_REGISTER, _REGISTER), written(write)
