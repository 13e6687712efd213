"""One weighted least-squares fit for each query, from the points in its window.

A point stands for all the rows at one place: it has their weight, and the total of weight * y.
A window is tricube (its width is the radius) or Gaussian (its width is tau). Where the points in
it cannot determine the line at the query, it is doubled until they can.

The fit is made in a `work` array with a column for each point in the window. Its rows are the
point's weight, its total, its squared distance from the query, and then its coordinates.
"""

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel

WEIGHT, TOTAL, DISTANCE, COORDINATES = range(4)

# A run of RUN points on a line is summarised by NODES stand-ins, and so on for runs of those
NODES, RUN = 16, 64

_INSIDE = 1 - 1e-9  # A point this near the rim is outside, however its distance was rounded
_LAST_EXPONENT = 40.0  # Gaussian weights under exp(-40) of the largest add nothing in float64
_MOST_TAUS_AWAY = 6.0  # Farther from the data, tau grows in proportion
_LEAST_PIVOT = 1e-9
_FIRST_WIDTH = 1e-6
_MOST_DOUBLINGS = 200
_BINS = 256


@kernel
def _window(gaussian: bool, width: float, nearest: float) -> tuple[float, float]:
    """The width to use and the squared distance that it reaches, given the nearest point's."""
    if not gaussian:
        return width, (width * _INSIDE) ** 2
    width = max(width, np.sqrt(nearest) / _MOST_TAUS_AWAY)
    return width, nearest + 2 * _LAST_EXPONENT * width**2


@kernel
def _weigh(work: Array, count: int, gaussian: bool, width: float, nearest: float) -> None:
    weight, total, distance = work[WEIGHT], work[TOTAL], work[DISTANCE]
    scale = 1 / max(width * width, 1e-300)
    if gaussian:
        for i in range(count):
            # exp(t) as the 64th power of a series, since Numba's own exp is not vectorised
            t, share = (nearest - distance[i]) * scale / 128, 1.0
            for term in range(14, 0, -1):
                share = 1 + share * t * (1 / term)
            for _ in range(6):
                share *= share
            weight[i] *= share
            total[i] *= share
    else:
        for i in range(count):
            square = distance[i] * scale
            share = 1 - square * np.sqrt(square)
            weight[i] *= share * share * share
            total[i] *= share * share * share


@kernel
def _fit(work: Array, count: int, query: Array, noise: float, system: Array) -> tuple[float, bool]:
    """The weighted least-squares line at the query, and whether the points determine it.

    Coordinates are taken from the nearest point, so a column that is constant nearby is all zeros.
    The normal equations of [1, x] are eliminated with the right side and the query as two more
    columns. That leaves the prediction as a sum over the pivots.
    """
    size, weight, total = len(query) + 1, work[WEIGHT], work[TOTAL]
    mass = level = 0.0
    for i in range(count):
        mass += weight[i]
        level += total[i]
    system[0, 0], system[0, size], system[0, size + 1] = mass, level, 1.0
    for a in range(1, size):
        left = work[COORDINATES + a - 1]
        first = second = right_side = 0.0
        for i in range(count):
            first += weight[i] * left[i]
            second += weight[i] * left[i] * left[i]
            right_side += total[i] * left[i]
        system[0, a], system[a, a], system[a, 0] = first, second, second
        system[a, size], system[a, size + 1] = right_side, query[a - 1]
        for b in range(a + 1, size):
            right, product = work[COORDINATES + b - 1], 0.0
            for i in range(count):
                product += weight[i] * left[i] * right[i]
            system[a, b] = product
    if not mass > 0:
        return 0.0, False
    value, determined = 0.0, True
    for a in range(size):
        pivot, spread = system[a, a], system[a, 0] / mass
        if a and not pivot > (_LEAST_PIVOT * spread + noise) * mass:
            allowed = 10 * _LEAST_PIVOT * (spread + query[a - 1] ** 2) + 100 * noise
            determined &= system[a, size + 1] ** 2 <= allowed
            continue
        value += system[a, size] / pivot * system[a, size + 1]
        for b in range(a + 1, size):
            factor = system[a, b] / pivot
            for c in range(b, size + 2):
                system[b, c] -= factor * system[a, c]
    return value, determined


@kernel
def summarise_runs(table: Array, source: int, target: int, runs: int) -> None:
    """Write stand-ins for each run of the table's points (rows: weight, total, x).

    They lie at Chebyshev's nodes, and share out the run's weights by Lagrange's polynomials. So
    any polynomial of degree under NODES, such as tricube * x^2, has the same sum over both.
    """
    nodes, shares = np.empty(NODES), np.empty(RUN)
    for run in range(runs):
        first, out = source + run * RUN, target + run * NODES
        weight, total, x = table[0, first:], table[1, first:], table[2, first:]
        low, high = x[0], x[RUN - 1]
        crowded = high - low <= 1e-13 * max(abs(low), abs(high))
        for m in range(NODES):
            nodes[m] = low + (high - low) * np.sin(0.5 * np.pi * m / (NODES - 1)) ** 2
        nodes[NODES - 1] = high
        for m in range(NODES):
            for i in range(RUN):
                shares[i] = 1 / NODES if crowded else 1.0
            for other in range(0 if crowded else NODES):
                if other != m:
                    node, scale = nodes[other], 1 / (nodes[m] - nodes[other])
                    for i in range(RUN):
                        shares[i] *= (x[i] - node) * scale
            mass = level = 0.0
            for i in range(RUN):
                mass += shares[i] * weight[i]
                level += shares[i] * total[i]
            table[0, out + m], table[1, out + m], table[2, out + m] = mass, level, nodes[m]


@kernel
def _count_below(x: Array, limit: float) -> int:
    low, size = 0, len(x)
    while size > 1:
        half = size // 2
        low += half if x[low + half - 1] < limit else 0
        size -= half
    return low + (x[low] < limit)


@kernel
def radii_on_line(
    x: Array, weight_before: Array, queries: Array, weight: float, stretch: float, out: Array
) -> None:
    """The least radius about each query that holds this weight, times `stretch`."""
    starts = min(max(_count_below(weight_before, weight_before[-1] - weight), 1), len(x))
    for at in range(len(out)):
        query, low, high, radius = queries[at], 0, starts, np.inf
        first, last = 0, len(x) - 1
        while low < high:  # Slide towards the side on which the window reaches less far
            start = (low + high) // 2
            ends = weight_before[first + 1 : last + 2]
            end = min(first + _count_below(ends, weight_before[start] + weight), last)
            end = max(end, start)
            radius = min(radius, max(query - x[start], x[end] - query))
            if query - x[start] > x[end] - query:
                low, first = start + 1, end
            else:
                high, last = start, end
        out[at] = radius * stretch


@kernel
def _copy_range(
    table: Array, levels: Array, start: int, stop: int, widest: float, work: Array, count: int
) -> int:
    """Append the points `start:stop`, with stand-ins for the longest runs within `widest`."""
    x = table[2]
    while start < stop:
        level, length, longer = 0, 1, RUN
        while start & (longer - 1) == 0 and start + longer <= stop:
            if x[start + longer - 1] - x[start] > widest:
                break
            level, length, longer = level + 1, longer, longer * (RUN // NODES)
        if level:
            first, size = levels[level] + start // length * NODES, NODES
        else:
            length = min(stop, (start | (RUN - 1)) + 1) - start
            first, size = start, length
        for i in range(size):
            source, target = np.uint64(first + i), np.uint64(count + i)
            work[WEIGHT, target], work[TOTAL, target] = table[0, source], table[1, source]
            work[COORDINATES, target] = table[2, source]
        start, count = start + length, count + size
    return count


@kernel
def fit_on_line(
    table: Array,
    levels: Array,
    queries: Array,
    gaussian: bool,
    widths: Array,
    left_out: Array,
    out: Array,
) -> None:
    """`left_out` has a weight and a total to take from the point at each query, or is empty."""
    x = table[2, : levels[1]]
    work, system, offset = np.empty((COORDINATES + 1, len(x))), np.zeros((2, 4)), np.empty(1)
    for at in range(len(out)):
        query, width = queries[at], widths[at]
        centre = min(_count_below(x, query), len(x) - 1)
        if centre and query - x[centre - 1] < x[centre] - query:
            centre -= 1
        origin = x[centre]
        offset[0] = query - origin
        nearest = offset[0] ** 2
        if len(left_out) and left_out[at, 0] >= table[0, centre] and len(x) > 1:
            before = query - x[centre - 1] if centre else np.inf
            nearest = min(before, x[centre + 1] - query if centre + 1 < len(x) else np.inf) ** 2
        for _ in range(_MOST_DOUBLINGS):
            width, reach = _window(gaussian, width, nearest)
            start = min(_count_below(x, query - np.sqrt(reach)), centre)
            stop = max(_count_below(x, query + np.sqrt(reach)), centre + 1)
            if offset[0] ** 2 <= reach:
                work[WEIGHT, 0], work[TOTAL, 0] = table[0, centre], table[1, centre]
                work[COORDINATES, 0] = origin
                if len(left_out):
                    work[WEIGHT, 0] -= left_out[at, 0]
                    work[TOTAL, 0] -= left_out[at, 1]
                widest, count = width if gaussian else np.inf, np.int64(1)
                count = _copy_range(table, levels, start, centre, widest, work, count)
                count = _copy_range(table, levels, centre + 1, stop, widest, work, count)
                place, distance = work[COORDINATES], work[DISTANCE]
                for i in range(count):
                    distance[i] = (place[i] - query) ** 2
                    place[i] -= origin
                _weigh(work, count, gaussian, width, nearest)
                out[at], determined = _fit(work, count, offset, 0.0, system)
                if determined or stop - start == len(x):
                    break
            width = 2 * width if width > 0 else _FIRST_WIDTH


@kernel
def _quantile(values: Array, weights: Array, count: int, mass: float, spare: Array) -> float:
    """The least of the values (none negative) with this much weight at or below it."""
    bins, kept, kept_weights = spare[0], spare[1], spare[2]
    low, high = np.inf, 0.0
    for i in range(count):
        low, high = min(low, values[i]), max(high, values[i])
    while 1e-290 < high - low < np.inf:
        size = min(_BINS, max(count, 4))
        scale = (size - 0.5) / (high - low)
        for b in range(size):
            bins[b] = 0.0
        for i in range(count):
            bins[np.uint64((values[i] - low) * scale)] += weights[i]
        chosen = 0
        while chosen < size - 1 and bins[chosen] < mass:
            mass -= bins[chosen]
            chosen += 1
        origin, low, high, left = low, np.inf, 0.0, 0
        for i in range(count):
            if np.int64((values[i] - origin) * scale) == chosen:
                kept[left], kept_weights[left] = values[i], weights[i]
                low, high = min(low, kept[left]), max(high, kept[left])
                left += 1
        values, weights, count = kept, kept_weights, left
    return high


@kernel
def _measure_boxes(low: Array, high: Array, query: Array, near: Array, far: Array) -> None:
    """The squared distances to each box's nearest and farthest corner."""
    for box in range(len(near)):
        near[box] = far[box] = 0.0
    for j in range(len(query)):
        lows, highs, place = low[j], high[j], query[j]
        for box in range(len(near)):
            below, above = lows[box] - place, place - highs[box]
            outside, across = below if below > above else above, below if below < above else above
            near[box] += outside * outside if outside > 0 else 0.0
            far[box] += across * across


@kernel
def _measure_points(
    table: Array, bounds: Array, near: Array, reach: float, query: Array, seen: Array, ids: Array
) -> int:
    """List the points of the boxes within reach: their squared distances, weights and places."""
    count, last = 0, 0
    while last < len(near):
        first = last
        while last < len(near) and near[last] <= reach * (1 + 1e-12):
            last += 1
        start, size = bounds[first], bounds[last] - bounds[first]
        last += 1
        if size:
            distance, weight, places = seen[0, count:], seen[1, count:], ids[count:]
            source = table[0, start:]
            for i in range(size):
                distance[i], weight[i], places[i] = 0.0, source[i], start + i
            for j in range(len(query)):
                source, place = table[2 + j, start:], query[j]
                for i in range(size):
                    distance[i] += (source[i] - place) ** 2
            count += size
    return count


@kernel
def fit_in_space(
    table: Array,
    bounds: Array,
    boxes: Array,
    box_weight: Array,
    noise: float,
    queries: Array,
    gaussian: bool,
    size: float,
    stretch: float,
    left_out: Array,
    out: Array,
) -> None:
    """`size` is tau; or the weight within a radius, which `stretch` then multiplies."""
    dimensions, points = len(table) - 2, table.shape[1]
    work, system = np.empty((dimensions + 3, points)), np.zeros((dimensions + 1, dimensions + 3))
    seen, spare = np.empty((2, points)), np.empty((3, max(points, _BINS)))
    ids, inside = np.empty(points, np.uint64), np.empty(points, np.uint64)
    near, far, offset = np.empty(len(box_weight)), np.empty(len(box_weight)), np.empty(dimensions)
    distance, squares = seen[0], work[DISTANCE]
    for at in range(len(out)):
        query = queries[at]
        _measure_boxes(boxes[0], boxes[1], query, near, far)
        covered = _quantile(far, box_weight, len(far), 0.0 if gaussian else size, spare)
        listed = _measure_points(table, bounds, near, covered, query, seen, ids)
        nearest, centre = np.inf, np.uint64(0)
        for i in range(listed):
            if distance[i] < nearest:
                nearest, centre = distance[i], ids[i]
        if len(left_out) and left_out[at, 0] >= table[0, centre] and listed > 1:
            nearest = np.inf
            for i in range(listed):
                nearest = nearest if ids[i] == centre else min(nearest, distance[i])
        width = size
        if not gaussian:
            width = stretch * np.sqrt(_quantile(distance, seen[1], listed, size, spare))
        for _ in range(_MOST_DOUBLINGS):
            width, reach = _window(gaussian, width, nearest)
            if reach > covered and listed < points:
                covered = reach
                listed = _measure_points(table, bounds, near, covered, query, seen, ids)
            count = np.int64(0)
            for i in range(listed):
                inside[np.uint64(count)], squares[np.uint64(count)] = ids[i], distance[i]
                count += distance[i] <= reach
            for row in range(len(table)):
                source, target = table[row], work[row + (row > TOTAL)]
                origin = source[centre] if row > TOTAL else 0.0
                for i in range(count):
                    target[i] = source[inside[i]] - origin
            for j in range(dimensions):
                offset[j] = query[j] - table[2 + j, centre]
            for i in range(count if len(left_out) else 0):
                if inside[i] == centre:
                    work[WEIGHT, i] -= left_out[at, 0]
                    work[TOTAL, i] -= left_out[at, 1]
            _weigh(work, count, gaussian, width, nearest)
            out[at], determined = _fit(work, count, offset, noise, system)
            if determined or count == points:
                break
            width = 2 * width if width > 0 else _FIRST_WIDTH
