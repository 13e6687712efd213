"""Half a sweep of alternating least squares: each user's, or each item's, own small regression.

Vectors are float32, and their length is a multiple of the register's.
"""

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel
from steepest.core.engine.intrinsics import prefetch
from steepest.core.engine.lanes import total
from steepest.models.recommend._flat_lanes import WIDTH, every, load, store

_AHEAD = 8  # Partners whose vectors are on their way from memory
_CACHED_CELLS = 1 << 17
_SETTLED = 1e-10  # A step that would lower the cost by this share is lost in float32's rounding


@kernel
def solve_rows(
    span: tuple[int, int],
    links: tuple[Array, Array, Array],
    clicks: bool,
    fixed: Array,
    fixed_doubt: Array,
    vectors: Array,
    doubt: Array,
    prior: tuple[Array, Array, Array],
    steps: int,
    work: Array,
) -> float:
    """Improve each vector x by conjugate gradients, and return the total cost afterwards.

    A row has partners y in `fixed`, each with a value v. Its cost is

        sum((v - x.y)^2)   or, for clicks,   sum((1 + v) (1 - x.y)^2 - (x.y)^2)
        + sum(fixed_doubt) . x^2  +  penalty . (x - expected)^2

    Only the entries marked `free` move. `doubt` gets one over the cost's curvature in each of
    them. Arrays with no rows count as zeros, or are not written.
    """
    starts, partners, values = links
    expected, penalty, free = prior
    size = vectors.shape[1]
    # Rows of `work`: the diagonal part of the Hessian, one over its whole diagonal, and so on
    ridge, inverse, residual, direction, product = 0, size, 2 * size, 3 * size, 4 * size
    zero, nothing, one = every(0), np.float32(0), np.float32(1)
    doubted, is_far = len(fixed_doubt) > 0, fixed.size > _CACHED_CELLS
    cost = 0.0
    for row in range(*span):
        first, last, x = starts[row], starts[row + 1] - 1, row * size
        for f in range(0, size, WIDTH):
            store(work, ridge + f, zero)
            store(work, inverse + f, zero)
            store(work, residual + f, zero)

        # Four partners at a time. Past the last, it is repeated with no weight.
        row_cost = 0.0
        for at in range(first, last + 1, 4):
            if is_far and at + _AHEAD + 4 <= len(partners):
                for ahead in range(at + _AHEAD, at + _AHEAD + 4):
                    for f in range(0, size, 16):
                        prefetch(fixed, partners[np.uint64(ahead)] * size + f)
                        if doubted:
                            prefetch(fixed_doubt, partners[np.uint64(ahead)] * size + f)
            i, j = np.uint64(at), np.uint64(min(at + 1, last))
            k, m = np.uint64(min(at + 2, last)), np.uint64(min(at + 3, last))
            a, b = partners[i] * size, partners[j] * size
            c, d = partners[k] * size, partners[m] * size
            sa = sb = sc = sd = zero
            for f in range(0, size, WIDTH):
                own = load(vectors, x + f)
                sa += load(fixed, a + f) * own
                sb += load(fixed, b + f) * own
                sc += load(fixed, c + f) * own
                sd += load(fixed, d + f) * own
            wa, ea, ca = _link(clicks, True, values[i], total(sa))
            wb, eb, cb = _link(clicks, at + 1 <= last, values[j], total(sb))
            wc, ec, cc = _link(clicks, at + 2 <= last, values[k], total(sc))
            wd, ed, cd = _link(clicks, at + 3 <= last, values[m], total(sd))
            row_cost += (ca + cb) + (cc + cd)
            for f in range(0, size, WIDTH):
                ya, yb = load(fixed, a + f), load(fixed, b + f)
                yc, yd = load(fixed, c + f), load(fixed, d + f)
                pull = every(ea) * ya + every(eb) * yb + every(ec) * yc + every(ed) * yd
                store(work, residual + f, load(work, residual + f) + pull)
                bend = every(wa) * ya * ya + every(wb) * yb * yb
                bend = bend + every(wc) * yc * yc + every(wd) * yd * yd
                store(work, inverse + f, load(work, inverse + f) + bend)
                if doubted:
                    more = load(fixed_doubt, a + f) + every(wb) * load(fixed_doubt, b + f)
                    more += every(wc) * load(fixed_doubt, c + f)
                    more += every(wd) * load(fixed_doubt, d + f)
                    store(work, ridge + f, load(work, ridge + f) + more)

        rest = slope = zero
        for f in range(0, size, WIDTH):
            own, extra, strength = load(vectors, x + f), load(work, ridge + f), load(penalty, f)
            off = own - load(expected, x + f) if len(expected) else own
            rest += extra * own * own + strength * off * off
            pull = load(work, residual + f) - extra * own - strength * off
            scale = load(free, f) / (load(work, inverse + f) + extra + strength)
            slope += pull * pull * scale
            store(work, ridge + f, extra + strength)
            store(work, inverse + f, scale)
            store(work, residual + f, pull)
            store(work, direction + f, pull * scale)
            if len(doubt):
                store(doubt, x + f, scale)
        row_cost += total(rest)
        descent = total(slope)

        for step in range(steps):
            if not descent > _SETTLED * abs(row_cost) + 1e-20:
                break
            goes_on, bends = step + 1 < steps, zero
            for f in range(0, size, WIDTH):
                along = load(work, direction + f)
                store(work, product + f, load(work, ridge + f) * along)
                bends += load(work, ridge + f) * along * along
            curvature = total(bends)
            for at in range(first, last + 1, 4):
                i, j = np.uint64(at), np.uint64(min(at + 1, last))
                k, m = np.uint64(min(at + 2, last)), np.uint64(min(at + 3, last))
                a, b = partners[i] * size, partners[j] * size
                c, d = partners[k] * size, partners[m] * size
                sa = sb = sc = sd = zero
                for f in range(0, size, WIDTH):
                    along = load(work, direction + f)
                    sa += load(fixed, a + f) * along
                    sb += load(fixed, b + f) * along
                    sc += load(fixed, c + f) * along
                    sd += load(fixed, d + f) * along
                ta, tb, tc, td = total(sa), total(sb), total(sc), total(sd)
                ea = ta * (values[i] if clicks else one)
                eb = tb * (values[j] if clicks else one) if at + 1 <= last else nothing
                ec = tc * (values[k] if clicks else one) if at + 2 <= last else nothing
                ed = td * (values[m] if clicks else one) if at + 3 <= last else nothing
                curvature += (ea * ta + eb * tb) + (ec * tc + ed * td)
                if goes_on:
                    for f in range(0, size, WIDTH):
                        push = every(ea) * load(fixed, a + f) + every(eb) * load(fixed, b + f)
                        push += every(ec) * load(fixed, c + f)
                        push += every(ed) * load(fixed, d + f)
                        store(work, product + f, load(work, product + f) + push)
            length, slope = descent / curvature, zero
            row_cost -= length * descent
            for f in range(0, size, WIDTH):
                moved = load(vectors, x + f) + every(length) * load(work, direction + f)
                store(vectors, x + f, moved)
                pull = load(work, residual + f) - every(length) * load(work, product + f)
                store(work, residual + f, pull)
                slope += pull * pull * load(work, inverse + f)
            if goes_on:
                before, descent = descent, total(slope)
                for f in range(0, size, WIDTH):
                    kept = every(descent / before) * load(work, direction + f)
                    along = load(work, residual + f) * load(work, inverse + f) + kept
                    store(work, direction + f, along)
        cost += row_cost
    return cost


@kernel
def _link(clicks: bool, counts: bool, value: float, score: float) -> tuple[float, ...]:
    """One link's weight in the Hessian, its pull on the score, and its cost."""
    nothing, one = np.float32(0), np.float32(1)
    if not counts:
        return nothing, nothing, nothing  # type: ignore[return-value]
    if clicks:
        miss = one - score
        return value, one + value * miss, (one + value) * miss * miss - score * score  # type: ignore[return-value]
    return one, value - score, (value - score) * (value - score)  # type: ignore[return-value]


@kernel
def pair_score(left: Array, right: Array, row: int, column: int) -> float:
    size, sums = left.shape[1], every(0)
    for f in range(0, size, WIDTH):
        sums += load(left, row * size + f) * load(right, column * size + f)
    return total(sums)


@kernel
def pair_scores(left: Array, right: Array, rows: Array, columns: Array, out: Array) -> None:
    for pair in range(len(out)):
        out[pair] = pair_score(left, right, rows[pair], columns[pair])


@kernel
def sum_partners(
    span: tuple[int, int], starts: Array, partners: Array, vectors: Array, out: Array
) -> None:
    size = vectors.shape[1]
    for row in range(*span):
        for f in range(0, size, WIDTH):
            sums = every(0)
            for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                sums += load(vectors, partners[at] * size + f)
            store(out, row * size + f, sums)
