"""Finding a column that says whose row this is: a person, a machine, a shop.

A model can recognise an entity that it has seen, and so scores too well on that entity's other
rows. An ordinary category also repeats, but new rows will hold the same few values of it.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from steepest.advice.arrays import codes_of, ranks_of
from steepest.selection.folds import N_FOLDS
from steepest.tables.names import names_a_step, names_an_id, words_in
from steepest.tables.table import Column

_PEOPLE = (
    "person|people|subject|patient|participant|respondent|individual|user|customer|client|member|"
    "employee|student|pupil|player|driver|speaker|author|worker|household|family|account"
)
_THINGS = "device|machine|unit|engine|animal|firm|company|store|shop|session|vehicle|entity"
_CATEGORIES = (
    "neighbou?rhood|district|borough|ward|suburb|area|zone|region|city|town|county|state|province|"
    "country|zip|zipcode|post|postal|postcode|plz|category|type|class|kind|status|brand|make|model|"
    "department|occupation|job|industry|sector|genre|colou?r|language|channel|age"
)
_OCCASIONS = "yr|wave|visit|round|trial|season|cycle"
_FEWEST = 20  # Entities, unless their name or their visits say what they are
_SHARE = 0.05  # Of the target's variance; recognising an entity with less gains little
_MOST_COMPARED = 200  # Other columns
_MOST_ROWS = 20_000


@dataclass(frozen=True)
class Entity:
    column: str
    count: int
    rows_each: float
    is_person: bool


@dataclass(frozen=True)
class View:
    """Rows by which to judge a column, with no copies: all of a table's, or a share."""

    frame: pl.DataFrame
    y: np.ndarray  # Numeric
    share_of_values: float = 1.0  # Each with all its rows
    share_of_rows: float = 1.0  # Of each value


def find_entity(columns: list[Column], view_of: Callable[[str], View]) -> Entity | None:
    """Return the likeliest entity. `view_of` takes a column's name."""
    found = []
    for column in columns:
        view = view_of(column.name)
        cells = view.frame[column.name]
        if _could_label(column, cells) and (evidence := _evidence(column, view, columns)):
            count, is_person = cells.drop_nulls().n_unique(), _names(_PEOPLE, cells.name)
            rows_each = len(cells) / count / view.share_of_rows
            entity = Entity(column.name, round(count / view.share_of_values), rows_each, is_person)
            found.append(((is_person, evidence), entity))
    return max(found, key=lambda pair: pair[0])[1] if found else None


def thinned_labels(frame: pl.DataFrame, columns: list[Column], n_rows: int, room: int) -> list[str]:
    """The columns that this sample of `n_rows` cannot judge as well as `room` rows of whole
    entities could, the likeliest first.
    """
    found = []
    for column in columns:
        cells, name = frame[column.name], column.name
        if not _could_label(column, cells) or (count := cells.n_unique()) < _FEWEST:
            continue
        if count > len(cells) / 5 or n_rows / count < room / (3 * _FEWEST):
            is_named = _names(f"{_PEOPLE}|{_THINGS}", name)
            found.append((not is_named, not names_an_id(name), column.kind == "number", name))
    return [name for *_, name in sorted(found)]


def _names(words: str, name: str) -> bool:
    """Whether a name is one of these words, with no more than a word for a label after it."""
    label = "id|no|nr|num|number|code|key|name|ref"
    return bool(re.search(rf"^({words})$|\b({words}) ?({label})$", words_in(name)))


def _could_label(column: Column, cells: pl.Series) -> bool:
    if cells.dtype.is_float() or _is_occasion(column):
        return False
    return column.kind != "text" or _names(_PEOPLE, column.name)


def _is_occasion(column: Column) -> bool:
    is_step = names_a_step(column.name) and not names_an_id(column.name)
    return is_step or column.made_of == "date" or _names(_OCCASIONS, column.name)


def _evidence(column: Column, view: View, columns: list[Column]) -> float:
    """Return 0 if the column is no entity, and otherwise more for a likelier one."""
    frame, y = view.frame, view.y
    name, cells = column.name, frame[column.name]
    sizes = cells.drop_nulls().unique_counts().to_numpy()
    if len(sizes) < N_FOLDS or sizes.max() > len(cells) / 3:
        return 0
    repeated = sizes[sizes > 1].sum() / len(cells)
    is_person = _names(_PEOPLE, name)
    is_named = is_person or _names(_THINGS, name) or name.lower() == "id"
    is_label = column.kind != "number" or names_an_id(name)  # A bare "household" may be a size
    if is_named and sum([is_label, is_person, len(sizes) >= _FEWEST]) >= 2:
        return 3 if repeated >= 0.1 else 0
    if len(sizes) < _FEWEST // (1 + is_named) or repeated < 0.5:
        return 0

    rows, label = _repeated_rows(cells)
    if label[-1] < N_FOLDS:
        return 0
    share = _own_share(y[rows], label)
    others = [other for other in columns if other != column and other.kind != "text"]
    occasions = (codes_of(frame[c.name].gather(rows)) for c in others if _is_occasion(c))
    is_panel = any(_counts_visits(label, values) for values in occasions)
    if share and (is_panel or (is_named and len(sizes) >= _FEWEST)):
        return 2 + share
    count, rows_each = len(sizes) / view.share_of_values, sizes.mean() / view.share_of_rows
    if is_panel and count >= 2 * rows_each:
        return 1
    if share < _SHARE or _names(_CATEGORIES, name) or sizes.mean() < 1.9:
        return 0

    compared = [codes_of(frame[other.name].gather(rows)) for other in others[:_MOST_COMPARED]]
    # A measurement in whole numbers rises and falls with other columns. A serial number need not.
    if cells.dtype.is_integer():
        is_code = not any(_follows(values, label) for values in (y[rows], *compared))
    else:
        is_code = bool(cells.drop_nulls().head(100).str.contains(r"\d").all())
    is_many = count >= max(40, 2 * rows_each)
    signs = [
        sizes.var() < 0.2 * sizes.mean(),  # Chance would spread them as widely as a Poisson count
        any(_is_trait(values, label) for values in compared),
        names_an_id(name),
        is_many,
        is_many and is_code,
    ]
    return 1 + share if sum(map(bool, signs)) >= 2 else 0


def _repeated_rows(cells: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """A sample of the rows whose label repeats, in order of label, and those labels from 0."""
    groups = (
        cells.to_frame("label").with_row_index().drop_nulls()
        .group_by("label").agg(pl.col("index").head(_MOST_ROWS // 100))
        .filter(pl.col("index").list.len() > 1).sort("label")
    )["index"].head(_MOST_ROWS // 2)  # fmt: skip
    label = np.repeat(np.arange(len(groups)), groups.list.len())
    return groups.explode().to_numpy()[:_MOST_ROWS], label[:_MOST_ROWS]


def _is_trait(values: np.ndarray, label: np.ndarray) -> bool:
    """Whether each label keeps a value of its own, as a person keeps a year of birth."""
    changes, same = np.diff(values) != 0, np.diff(label) == 0
    within, between = changes[same].mean(), changes[~same].mean()
    return bool(between > 0.1 and within < 0.03 * between and _own_share(values, label) > 0.5)


def _own_share(values: np.ndarray, label: np.ndarray) -> float:
    """The share of the variance that belongs to a label, or 0 if chance could explain it.

    Each label is compared with the next, so the smooth effect of a measurement does not count.
    """
    ranks, sizes = ranks_of(values), np.bincount(label)
    means = np.bincount(label, ranks) / sizes
    noise = np.bincount(label, (ranks - means[label]) ** 2) / (sizes * (sizes - 1)).clip(1)
    share = np.mean(np.diff(means) ** 2) / 2 - noise.mean()
    error = np.sqrt(3 * np.mean(noise**2) / len(sizes))
    return float(share / ranks.var()) if share > 4 * error + 1e-12 else 0.0


def _follows(values: np.ndarray, label: np.ndarray) -> bool:
    return bool(np.ptp(values) and abs(np.corrcoef(ranks_of(values), label)[0, 1]) > 0.4)


def _counts_visits(labels: np.ndarray, values: np.ndarray) -> bool:
    """Whether no label has one of these values twice, though chance would make that common."""
    sizes, shares = np.bincount(labels), np.bincount(values) / len(values)
    expected = (sizes @ (sizes - 1) / 2) * (shares @ shares - 1 / len(values))
    if expected < 15:
        return False
    repeats = len(values) - len(np.unique(labels * len(shares) + values))
    return bool(repeats <= 0.02 * min(float(expected), len(values)))
