"""The walk from a tree's root to a leaf."""

import numpy as np

from steepest.core.engine.compiled import kernel

# The bits of LightGBM's `decision_type`
CATEGORY, GAP_GOES_LEFT, KNOWS_GAPS = 1, 2, 8


@kernel
def add_leaves(
    X: np.ndarray,
    roots: np.ndarray,
    nodes: np.ndarray,
    thresholds: np.ndarray,
    level_bits: np.ndarray,
    leaves: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add each tree's leaf to `out`, whose columns the trees take in turn.

    A node is its feature, its left and right child (`~leaf` for a leaf), its kind, and for a
    category the start and the length of the bits that mark the levels that go left.

    All rows take one step before any takes the next, so that their reads overlap.
    """
    reached, walking = np.empty(len(X), np.int32), np.empty(len(X), np.uint32)
    for tree in range(len(roots)):
        for row in range(len(X)):
            reached[row], walking[row] = roots[tree], row
        count = len(X) if roots[tree] >= 0 else 0
        while count:
            kept = 0
            for place in range(count):
                walker = walking[place]
                node = np.uint32(reached[walker])
                value, kind = X[walker, np.uint32(nodes[node, 0])], nodes[node, 3]
                left = np.uint64(value <= thresholds[node])  # A number, so that it is no branch
                if kind & CATEGORY:
                    left = np.uint64(0)
                    if 0 <= value < 32.0 * nodes[node, 5]:
                        level = int(value)
                        word = level_bits[nodes[node, 4] + (level >> 5)]
                        left = np.uint64((word >> (level & 31)) & 1)
                elif value != value:
                    knows = kind & KNOWS_GAPS
                    left = np.uint64(kind & GAP_GOES_LEFT != 0 if knows else thresholds[node] >= 0)
                reached[walker] = child = nodes[node, np.uint64(2) - left]
                walking[np.uint32(kept)] = walker
                kept += child >= 0
            count = kept
        column = tree % out.shape[1]
        for row in range(len(X)):
            out[row, column] += leaves[~reached[row]]
