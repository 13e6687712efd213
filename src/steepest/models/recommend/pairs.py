"""What users pass as pairs and ratings, as columns."""

from typing import Any

import numpy as np
from scipy import sparse

from steepest.core import frames
from steepest.core.arrays import Array
from steepest.core.inputs import as_numbers, require_rows
from steepest.errors import InputError

_LARGEST_RATING = 1e150
_FEW = 6
_IDS = {int, str, float, np.int64, np.int32, np.str_}


def few_pairs(pairs: Any) -> Any:
    """A list of (user, item), if a list or an array plainly holds just a few. Otherwise None."""
    if type(pairs) is np.ndarray:
        is_plain = pairs.shape[1:] == (2,) and len(pairs) <= _FEW and pairs.dtype.kind != "M"
        return pairs.tolist() if is_plain else None
    if type(pairs) is not list or len(pairs) > _FEW:
        return None
    for pair in pairs:
        if type(pair) not in (tuple, list) or len(pair) != 2:
            return None
        if type(pair[0]) not in _IDS or type(pair[1]) not in _IDS:
            return None
    return pairs


def split_pairs(pairs: Any) -> tuple[Array, Array]:
    """The users and the items of an array, a frame or a list of pairs, each in its own type."""
    frame = frames.as_frame(pairs)
    if frame is None and not isinstance(pairs, np.ndarray):
        pairs = np.array(list(pairs) if isinstance(pairs, zip) else pairs, object)
    if pairs.shape[1:] != (2,):
        raise InputError(
            "pairs must have a row for each rating and two columns, the user's id and the item's, "
            f"but its shape is {pairs.shape}. A matrix of users by items must be SciPy sparse."
        )
    if frame is None:
        return np.asarray(pairs)[:, 0], np.asarray(pairs)[:, 1]
    # With a gap, whole numbers would become floats, and long ones would lose digits
    users, items = (
        np.array(cells.to_list(), object) if cells.null_count() else cells.to_numpy()
        for cells in frame.iter_columns()
    )
    return users, items


def read_observations(pairs: Any, ratings: Any, clicks: bool) -> tuple[Array, Array, Array]:
    """The users, the items and the ratings or counts."""
    if sparse.issparse(pairs):
        if ratings is not None:
            raise InputError("A sparse matrix holds its own ratings: pass it alone.")
        cells = pairs.tocoo()
        users, items, ratings = cells.row, cells.col, cells.data
    else:
        users, items = split_pairs(pairs)
    if not len(users):
        raise InputError("There are no pairs to learn from.")
    if ratings is None and not clicks:
        raise InputError("Give the ratings, or set implicit=True if the pairs are clicks.")
    values = as_numbers(1.0 if ratings is None else ratings, len(users), "ratings")
    require_rows(np.abs(values) < _LARGEST_RATING, values, "ratings must be below 1e150 in size")
    if clicks:
        require_rows(values >= 0, values, "With implicit=True, ratings are counts and not negative")
    return users, items, values
