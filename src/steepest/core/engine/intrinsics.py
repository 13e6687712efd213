"""What kernels need of the processor, and Numba does not offer; and the means to write more."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# The float64 values in a register, on the processor that Numba compiles and caches for
LANES = 8 if "+avx512f" in _FEATURES else 4

# Numba adds its own flags, which allow reordering, only to instructions that have none
IN_ORDER = ["contract"]

Vectors = Callable[[Any, int], Any]


def lanes_of(dtype: Any) -> int:
    """How many values of this Numba type fill a register."""
    return LANES * 64 // dtype.bitwidth


class Code:
    """Writes the instructions of an intrinsic. Its arrays are named by their positions."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context, self.builder = context, builder
        self.kinds, self.arguments = signature.args, arguments

    def shape(self, array: int) -> Any:
        return cgutils.unpack_tuple(self.builder, self._array(array).shape)

    def plus(self, index: Any, step: int) -> Any:
        return self.builder.add(index, index.type(step))

    def least(self, first: Any, second: Any) -> Any:
        return self.builder.select(self.builder.icmp_signed("<", first, second), first, second)

    def address(self, array: int, *index: Any) -> Any:
        index = tuple(cgutils.intp_t(i) if isinstance(i, int) else i for i in index)
        return cgutils.get_item_pointer(
            self.context, self.builder, self.kinds[array], self._array(array), index
        )

    def item(self, array: int, *index: Any) -> Any:
        return self.builder.load(self.address(array, *index))

    def load(self, array: int, *index: Any, count: int = LANES) -> Any:
        """A vector of the values from this place on."""
        kind = ir.VectorType(self.context.get_value_type(self.kinds[array].dtype), count)
        address = self.builder.bitcast(self.address(array, *index), kind.as_pointer())
        return self.builder.load(address, align=4)

    def store(self, vector: Any, array: int, *index: Any) -> None:
        address = self.builder.bitcast(self.address(array, *index), vector.type.as_pointer())
        self.builder.store(vector, address, align=4)

    def repeated(self, value: Any, count: int = LANES) -> Any:
        word = cgutils.int32_t
        vector = self.builder.insert_element(ir.VectorType(value.type, count)(None), value, word(0))
        return self.builder.shuffle_vector(vector, vector, ir.VectorType(word, count)(None))

    def subtract(self, left: Any, right: Any) -> Any:
        """Rounded now, in the precision of `right`. Reordering would undo the point of centring."""
        return self.builder.fsub(self.builder.fpext(left, right.type), right, flags=IN_ORDER)

    def add_product(self, total: Any, left: Any, right: Any) -> Any:
        return self.builder.fadd(
            total, self.builder.fmul(left, right, flags=IN_ORDER), flags=IN_ORDER
        )

    def outer_products(
        self,
        length: Any,
        left: Vectors,
        right: Vectors,
        height: int,
        width: int,
        dtype: Any = types.float64,
    ) -> list[list[Any]]:
        """Sum `left(step, i) * right(step, j)` over `length` steps, for each i and j of a tile.

        The sums stay in registers, which the compiler does not arrange by itself.
        """
        builder, number = self.builder, self.context.get_value_type(dtype)
        zero = ir.VectorType(number, lanes_of(dtype))(None)
        sums = [
            [cgutils.alloca_once_value(builder, zero) for _ in range(width)] for _ in range(height)
        ]
        with cgutils.for_range(builder, length) as loop:
            rights = [right(loop.index, j) for j in range(width)]
            for i, line in enumerate(sums):
                factor = left(loop.index, i)
                for total, other in zip(line, rights, strict=True):
                    builder.store(self.add_product(builder.load(total), factor, other), total)
        return [[builder.load(total) for total in line] for line in sums]

    def prefetch(self, array: int, *index: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        call = cgutils.get_or_insert_function(self.builder.module, kind, "llvm.prefetch.p0")
        address = self.builder.bitcast(self.address(array, *index), cgutils.voidptr_t)
        for_reading, into_second_level, as_data = map(cgutils.int32_t, (0, 2, 1))
        self.builder.call(call, [address, for_reading, into_second_level, as_data])

    def _array(self, array: int) -> Any:
        kind = self.context.make_array(self.kinds[array])
        return kind(self.context, self.builder, self.arguments[array])


def written(write: Callable[..., Any]) -> Callable[..., Any]:
    """The code generator of an intrinsic, which calls `write(code, *arguments)`."""
    return lambda context, builder, signature, arguments: write(
        Code(context, builder, signature, arguments), *arguments
    )


def aligned(size: int, dtype: Any, make: Callable[..., Array] = np.zeros) -> Array:
    """A vector that starts on a cache line, so that no register's load straddles two."""
    memory = make(size + 64, dtype)
    skip = -memory.__array_interface__["data"][0] % 64 // memory.itemsize
    return memory[skip : skip + size]


@kernel
def aligned_zeros(height: int, width: int) -> Array:
    """The same as a float64 matrix, for kernels."""
    memory = np.zeros(height * width + 8)
    skip = -(np.int64(memory.ctypes.data) // 8) % 8
    return memory[skip : skip + height * width].reshape(height, width)


@intrinsic
def minus(_: Any, value: Any, centre: Any) -> Any:
    """`value - centre` in float64, rounded now."""
    return types.float64(types.float64, types.float64), written(Code.subtract)


@intrinsic
def prefetch(_: Any, vector: Any, index: Any) -> Any:
    """Start to bring `vector[index]` into the cache. Past the end of memory, nothing happens."""
    return types.void(vector, types.intp), written(lambda code, _, index: code.prefetch(0, index))
