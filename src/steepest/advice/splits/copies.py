"""Finding copied rows, which a model would be tested on after learning them by heart."""

import numpy as np
import polars as pl

from steepest.advice.arrays import codes_of
from steepest.tables.table import Column

_BY_CHANCE = 0.05  # A row that chance would repeat less often than this may have been copied
_EXCESS = 10  # They were, if this many times more of them repeat than chance explains
_COMMONPLACE = 0.02  # A row that makes up more of a table is its usual row, such as all zeros
_PARENTS = 6


def find_copies(
    frame: pl.DataFrame, columns: list[Column], y: np.ndarray, n_rows: int | None = None
) -> np.ndarray | None:
    """As `number_originals`, for rows that agree in these columns and in the target."""
    cells = [*(frame[column.name] for column in columns), pl.Series(y)]
    texts = {str(place) for place, column in enumerate(columns) if column.kind == "text"}
    return number_originals(pl.DataFrame({str(i): c for i, c in enumerate(cells)}), texts, n_rows)


def number_originals(
    frame: pl.DataFrame, texts: set[str], n_rows: int | None = None
) -> np.ndarray | None:
    """Give each row the number of its original, from 0. Return None if no row is a copy.

    Rows of few-valued columns repeat by chance, as new rows will. Those are no copies. `n_rows` is
    the size of the whole table, if `frame` has only some of its rows, each with all its like.
    """
    n, hashes = frame.height, frame.hash_rows().to_frame("hash").with_row_index()
    if hashes["hash"].n_unique() == n:
        return None
    original = hashes.select(pl.col("index").first().over("hash")).to_series().to_numpy()
    is_first = original == np.arange(n)
    repeats = np.bincount(original, minlength=n)[is_first]
    repeated = (repeats > 1) & (repeats <= max(20, _COMMONPLACE * (n_rows or n)))
    expected = _expected_repeats(frame.filter(is_first), texts, n_rows or n)
    unlikely = expected < _BY_CHANCE
    copied = repeated & unlikely
    if copied.sum() <= _EXCESS * expected[unlikely].sum():
        return None
    is_copy = copied[np.cumsum(is_first)[original] - 1] & ~is_first
    return np.cumsum(~is_copy)[np.where(is_copy, original, np.arange(n))] - 1


def without_copies(
    frame: pl.DataFrame, y: np.ndarray, originals: np.ndarray | None
) -> tuple[pl.DataFrame, np.ndarray]:
    if originals is None:
        return frame, y
    is_first = pl.Series(originals).is_first_distinct()
    return frame.filter(is_first), y[is_first.to_numpy()]


def _expected_repeats(distinct: pl.DataFrame, texts: set[str], n_rows: int) -> np.ndarray:
    """How often each distinct row would come up again, as the other distinct rows tell it.

    Each cell's chance is taken given the earlier cell that foretells it best, so that columns
    which say the same thing count once.
    """
    expected = np.full(distinct.height, float(n_rows))
    earlier: list[tuple[np.ndarray, np.ndarray]] = []
    for cells in sorted(distinct, key=lambda cells: -cells.head(5000).n_unique()):
        codes = codes_of(cells)
        counts = np.bincount(codes)[codes]
        # A label that has come up will do so again. A measurement or a sentence need not.
        is_measured = cells.dtype.is_float() or cells.name in texts
        chance = share = (counts - 0.9999 * is_measured) / distinct.height
        for parent, parent_counts in earlier[-_PARENTS:]:
            pairs = parent * (codes.max() + 1) + codes
            if pairs.max() > 4 * len(pairs):
                pairs = codes_of(pl.Series(pairs))
            chance = np.maximum(chance, (np.bincount(pairs)[pairs] - 1 + share) / parent_counts)
        expected *= chance
        if expected.sum() < _BY_CHANCE:
            break
        earlier.append((codes, counts))
    return expected
