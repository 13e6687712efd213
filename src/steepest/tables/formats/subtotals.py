"""Subtotals among a table's rows, as a spreadsheet or an accounts program writes them.

A label alone proves nothing: Total Recall is a film. Rows with labels of one form are subtotals
only if nearly all of them add up the rows since the one before.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from steepest.tables.cells import numbers
from steepest.tables.cells.spelling import sample_values
from steepest.tables.formats.grid import take
from steepest.tables.formats.header import Head

Form = tuple[int, str]  # The place of the label's column, and one of `_WORDINGS`

_TOTAL = "total[e]?|totaal|summe?|suma|somme|ergebnis|итого|合计|合計"
_SUBTOTAL = "(sub|sous)[- ]?total[e]?|zwischensumme|小计|小計"
_WORDINGS = {
    "grand": "^(grand total|gesamt)",  # A footer, and no subtotal of the last group
    "subtotal": rf"^(.* )?({_SUBTOTAL})\b",
    "alone": rf"^({_TOTAL}):?$",
    "after": rf"^.+ ({_TOTAL}):?$",
    "before": rf"^({_TOTAL}):? .+$",
}
_ANY = f"(?i){_TOTAL}|小计|小計"
_LONGEST_LABEL = 80
_LABEL_COLUMNS, _NUMBER_COLUMNS = 4, 9
_ROWS_PROBED = 20_000  # Most tables have no subtotal, and must not pay for a search of every row
_NEARLY_ALL = 0.75


def find_subtotals(
    body: pl.DataFrame, rows: pl.Series, head: Head, known: frozenset[Form], continues: bool
) -> tuple[pl.Series, frozenset[Form]]:
    """Those among these rows of the body, and their forms.

    If the rows `continue` a long file, the forms found so far are `known`.
    """
    words = [place for place, holds in enumerate(head.types) if holds == "string" or not place]
    labelled = [place for place in words[:_LABEL_COLUMNS] if body.dtypes[place] == pl.String]
    counted = [place for place, holds in enumerate(head.types) if holds == "number"]

    def among(rows: pl.Series, known: frozenset[Form]) -> tuple[pl.Series, frozenset[Form]]:
        places = (p for p in labelled if body.to_series(p)[: rows[-1] + 1].str.contains(_ANY).any())
        if len(rows) < 2 or not counted or not (searched := list(places)):
            return rows.clear(), known
        found = _subtotals(take(body, rows), searched, counted[-_NUMBER_COLUMNS:], known, continues)
        at = np.concatenate([np.empty(0, int), *found.values()])
        return rows.gather(at), known.union(found)

    subtotals, forms = among(rows.head(_ROWS_PROBED), known)
    return among(rows, forms) if forms and len(rows) > _ROWS_PROBED else (subtotals, forms)


def _subtotals(
    table: pl.DataFrame,
    labelled: list[int],
    counted: list[int],
    known: frozenset[Form],
    continues: bool,
) -> dict[Form, np.ndarray]:
    candidates = dict(_candidates(table, labelled))
    if not candidates:
        return {}
    is_data = np.ones(table.height, bool)
    is_data[np.concatenate(list(candidates.values()))] = False
    columns = [_readings(table.to_series(place)) for place in counted]
    found = {}
    for form, at in candidates.items():
        sizes = np.diff(is_data.cumsum()[at], prepend=0)
        can_tell = sizes > 0  # Or it is a total of totals
        can_tell[0] &= not continues
        adds_up = can_tell & _add_up(columns, is_data, at)
        is_shown = (adds_up & (sizes > 1) & (at < table.height - 1)).any()
        if form in known or (is_shown and adds_up[can_tell].mean() >= _NEARLY_ALL):
            found[form] = at[adds_up | ~can_tell | (form[1] in ("subtotal", "alone"))]
    return found


def _candidates(table: pl.DataFrame, labelled: list[int]) -> Iterator[tuple[Form, np.ndarray]]:
    """A "Total" in a full row of other labels is a category, as in a census by country and sex."""
    is_free = np.ones(table.height, bool)
    for place in labelled:
        cells = table.to_series(place)
        is_label = cells.str.contains(_ANY) & (cells.str.len_chars() <= _LONGEST_LABEL)
        at = is_label.arg_true().to_numpy().astype(int)
        labels = cells.gather(at).str.strip_chars().str.to_lowercase()
        own, above = (_is_filled(table[each]) for each in (at, (at - 1).clip(0)))
        stands_out = ~own[:, :place].any(axis=1) | (above & ~own).any(axis=1)
        for wording, pattern in _WORDINGS.items():
            fits = labels.str.contains(pattern).to_numpy() & (stands_out | (wording == "subtotal"))
            if len(rows := at[fits & is_free[at]]):
                is_free[rows] = False
                yield (place, wording), rows


def _is_filled(rows: pl.DataFrame) -> np.ndarray:
    return rows.select(pl.all().cast(pl.String).str.strip_chars().fill_null("") != "").to_numpy()


def _readings(cells: pl.Series) -> list[np.ndarray]:
    """The numbers under each decimal mark that fits, with 0 for a gap."""
    found = [cells]
    if cells.dtype == pl.String:
        values = sample_values(cells)
        found = [plain] if (plain := numbers.read_plainly(cells, values)) is not None else []
        found = found or list(numbers.readings(cells, numbers.usual_unit(values)).values())
    return [np.nan_to_num(each.cast(pl.Float64).to_numpy(), posinf=0, neginf=0) for each in found]


def _add_up(columns: list[list[np.ndarray]], is_data: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Whether half of each row's numbers are the sums of the data since the row before it."""
    given, right = np.zeros((2, len(at)))
    starts = np.append(0, at[:-1] + 1)
    with np.errstate(all="ignore"):
        for readings in columns:
            own = np.array([values[at] for values in readings])
            sums = [np.add.reduceat((v * is_data)[: at[-1] + 1], starts) for v in readings]
            given += own.any(axis=0)
            right += ((own != 0) & np.isclose(sums, own, rtol=2e-3, atol=0)).any(axis=0)
    return (right > 0) & (2 * right >= given)
