"""Finding a column that says whose row this is: a person, a machine, a shop.

A model can recognise an entity that it has seen, and so scores too well on that entity's other
rows. An ordinary category also repeats, but new rows will hold the same few values of it.
"""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from steepest.advice.splits_columns import codes_of, ranks_of
from steepest.tables.names import names_a_step, names_an_id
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
_FEWEST_NAMED, _FEWEST = 10, 20  # Entities, under a name that says so and under any other
_MOST_COMPARED = 40  # Other columns
_MOST_ROWS = 20_000


@dataclass(frozen=True)
class Entity:
    column: str
    count: int
    is_person: bool


def find_entity(frame: pl.DataFrame, columns: list[Column], y: np.ndarray) -> Entity | None:
    """Return the likeliest entity. `frame` has no copied rows, and `y` is numeric."""
    found = []
    for column in columns:
        cells = frame[column.name]
        if _could_label(column, cells) and (evidence := _evidence(column, frame, columns, y)):
            entity = Entity(column.name, cells.drop_nulls().n_unique(), _names(_PEOPLE, cells.name))
            found.append(((entity.is_person, evidence), entity))
    return max(found, key=lambda pair: pair[0])[1] if found else None


def _names(words: str, name: str) -> bool:
    """Whether a name is one of these words, with no more than a word for a label after it."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().strip()
    label = "id|no|nr|num|number|code|key|name|ref"
    return bool(re.search(rf"^({words})$|\b({words}) ?({label})$", spaced))


def _could_label(column: Column, cells: pl.Series) -> bool:
    if column.kind == "date" or cells.dtype.is_float() or cells.dtype.is_temporal():
        return False
    if column.kind == "text" and not _names(_PEOPLE, column.name):
        return False
    is_step = names_a_step(column.name) and not names_an_id(column.name)
    return not is_step and not _names(_CATEGORIES, column.name)


def _evidence(column: Column, frame: pl.DataFrame, columns: list[Column], y: np.ndarray) -> float:
    """Return 0 if the column is no entity, and otherwise more for a likelier one."""
    cells = frame[column.name]
    sizes = cells.drop_nulls().unique_counts().to_numpy()
    if len(sizes) < _FEWEST_NAMED or sizes.max() > len(cells) / 4:
        return 0
    repeated, typical_size = sizes[sizes > 1].sum() / len(cells), sizes.mean()
    is_named = _names(f"{_PEOPLE}|{_THINGS}", column.name) or column.name.lower() == "id"
    # A bare "customers" or "unit" may well be an amount.
    if is_named and (column.kind != "number" or names_an_id(column.name)):
        return 3 if repeated >= 0.1 else 0
    if len(sizes) < (_FEWEST_NAMED if is_named else _FEWEST) or repeated < 0.5:
        return 0

    codes = codes_of(cells)
    rows = np.flatnonzero((codes > 0) & (np.bincount(codes)[codes] > 1))
    rows = rows[np.argsort(codes[rows], kind="stable")][:_MOST_ROWS]
    label = np.unique(codes[rows], return_inverse=True)[1]
    if label[-1] < _FEWEST_NAMED - 1:
        return 0
    shares_target = _own_share(y[rows], label)
    traits, is_panel = 0, False
    for name in [c.name for c in columns if c != column and c.kind != "text"][:_MOST_COMPARED]:
        values = codes_of(frame[name].gather(rows))
        is_fixed = np.diff(values)[np.diff(label) == 0].astype(bool).mean() < 0.02
        traits += is_fixed and _own_share(values, label) > 0.5
        is_panel = is_panel or _counts_visits(label, values)
    # Chance would spread the sizes at least as widely as a Poisson count.
    is_balanced = sizes.var() < 0.2 * typical_size and typical_size >= 1.9
    is_many = len(sizes) >= max(40, 2 * typical_size) and typical_size >= 1.9
    is_coded = cells.dtype.is_integer() or cells.head(100).str.contains(r"\d").all()

    signs = [is_panel, is_balanced, traits > 0, is_many and is_coded, names_an_id(column.name)]
    if shares_target > 0.1 and (is_named or is_panel or sum(signs) >= 2 or signs[3]):
        return 1 + shares_target
    return 1 if traits and (is_named or is_panel) else 0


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


def _counts_visits(labels: np.ndarray, values: np.ndarray) -> bool:
    """Whether no label has one of these values twice, though chance would make that common."""
    sizes, shares = np.bincount(labels), np.bincount(values) / len(values)
    expected = (sizes @ (sizes - 1) / 2) * (shares @ shares - 1 / len(values))
    if expected < 15:
        return False
    repeats = len(values) - len(np.unique(labels * len(shares) + values))
    return bool(repeats <= 0.02 * min(expected, len(values)))
