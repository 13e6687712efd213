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
    """
    for tree in range(len(roots)):
        column = tree % out.shape[1]
        for row in range(len(X)):
            node = roots[tree]
            while node >= 0:
                value, kind = X[row, nodes[node, 0]], nodes[node, 3]
                if kind & CATEGORY:
                    left = False
                    if 0 <= value < 32.0 * nodes[node, 5]:
                        level = int(value)
                        left = (level_bits[nodes[node, 4] + (level >> 5)] >> (level & 31)) & 1 == 1
                elif value == value:
                    left = value <= thresholds[node]
                elif kind & KNOWS_GAPS:
                    left = kind & GAP_GOES_LEFT != 0
                else:
                    left = thresholds[node] >= 0
                node = nodes[node, 2 - left]
            out[row, column] += leaves[~node]
