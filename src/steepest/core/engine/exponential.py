"""The exponential as plain arithmetic, which vectorises where the library's does not."""

import math
from typing import Any

from llvmlite import ir

from steepest.core.engine.intrinsics import IN_ORDER, Code


def power(code: Code, base: float, x: Any, lowest: float, highest: float) -> Any:
    """Write `base ** clip(x, lowest, highest)`, for a float32 or float64 number or vector.

    The nearest power of two goes into the exponent's bits, and the rest into a short series. The
    limits must keep the result a normal number. NaN stays NaN.
    """
    builder, real, log = code.builder, x.type, math.log(base)
    is_single = getattr(real, "element", real) == ir.FloatType()
    whole, mantissa, bias, terms = (32, 23, 127, 7) if is_single else (64, 52, 1023, 13)
    bits = ir.IntType(whole)
    bits = ir.VectorType(bits, real.count) if isinstance(real, ir.VectorType) else bits
    for test, limit in (("<", real(float(lowest))), (">", real(float(highest)))):
        x = builder.select(builder.fcmp_ordered(test, x, limit, flags=IN_ORDER), limit, x)
    # Adding this number rounds to a whole n, and leaves n + bias in the lowest bits
    rounder = real(1.5 * 2.0**mantissa + bias)
    shifted = code.add_product(rounder, x, real(log / math.log(2)))
    rest = code.add_product(x, code.subtract(shifted, rounder), real(-math.log(2) / log))
    *lower, series = (real(log**k / math.factorial(k)) for k in range(terms))
    for term in reversed(lower):
        series = code.add_product(term, series, rest)
    scale = builder.shl(builder.bitcast(shifted, bits), bits(mantissa))
    return builder.fmul(series, builder.bitcast(scale, real), flags=IN_ORDER)
