"""Products of strips, which have a line for each column and a lane for each row."""

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import LANES
from steepest.core.engine.lanes import full_like, load_register, total


@kernel
def add_products(left: Array, right: Array, lanes: int, out: Array) -> None:
    """`out += left[:, :lanes] @ right[:, :lanes].T`, four lines by two at a time.

    `out` sets the count of left lines, a multiple of four, and has a spare column.
    """
    for i in range(0, len(out), 4):
        for j in range(0, len(right), 2):
            beside = min(j + 1, len(right) - 1)
            a = b = c = d = e = f = g = h = full_like(load_register(right, 0, 0), 0)
            for lane in range(0, lanes, LANES):
                x, z = load_register(right, j, lane), load_register(right, beside, lane)
                p, q = load_register(left, i, lane), load_register(left, i + 1, lane)
                r, s = load_register(left, i + 2, lane), load_register(left, i + 3, lane)
                a, b, c, d = a + p * x, b + q * x, c + r * x, d + s * x
                e, f, g, h = e + p * z, f + q * z, g + r * z, h + s * z
            out[i, j] += total(a)
            out[i, j + 1] += total(e)
            out[i + 1, j] += total(b)
            out[i + 1, j + 1] += total(f)
            out[i + 2, j] += total(c)
            out[i + 2, j + 1] += total(g)
            out[i + 3, j] += total(d)
            out[i + 3, j + 1] += total(h)
