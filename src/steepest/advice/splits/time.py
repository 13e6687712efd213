"""Finding the column that says when each row happened."""

import re

import numpy as np
import polars as pl

from steepest.advice.arrays import as_numbers, ranks_of
from steepest.tables.names import words_in
from steepest.tables.table import Column

_STAMP = r"(timestamp|datetime|date|epoch|unix ?time)$"
_STEPS = "t|time|year|yr|quarter|month|week|day|hour|minute|second|period|step|time ?step|wave"
_CLOCK = rf"^({_STEPS})( ?(no|nr|num|number|index|idx|id))?$"
_BIRTH = r"birth|\b(born|dob)\b"
# These dates describe a row, as an age does. They order a table only if it is sorted by them.
_TRAIT = r"sign ?up|join|hire|regist|built|found|since|expir|renew|last|first|release"
_FEWEST_TIMES = 5
_FEWEST_ROWS = 20


def find_time(frame: pl.DataFrame, columns: list[Column], y: np.ndarray) -> tuple[str, str] | None:
    """Return the column of time and the reason to follow it. `y` is numeric."""
    in_order, moving = [], []
    for column in columns:
        name = words_in(column.name)
        is_number = column.made_of == "number"
        is_stamp = column.made_of == "date" or (is_number and re.search(_STAMP, name))
        if not (is_stamp or (is_number and re.search(_CLOCK, name))) or re.search(_BIRTH, name):
            continue
        times = as_numbers(frame[column.name])
        dated = ~np.isnan(times)
        times, n_times = times[dated], len(np.unique(times[dated]))
        if n_times < _FEWEST_TIMES or len(times) < max(_FEWEST_ROWS, 0.9 * len(dated)):
            continue
        steps = np.diff(times)
        forward, back = int((steps > 0).sum()), int((steps < 0).sum())
        # A stamp may restart for each shop. A month that restarts is a season.
        if min(forward, back) <= (0.1 * max(forward, back) if is_stamp else 0):
            in_order.append((bool(is_stamp), n_times, column.name))
        elif is_stamp and not re.search(_TRAIT, name):
            moving.append((_serial_dependence(times, y[dated]), column.name))
    if in_order:
        return max(in_order, key=lambda found: found[:2])[2], "the rows are in time order"
    if moving and max(moving)[0] > 5:
        return max(moving)[1], "the target moves with time"
    return None


def _serial_dependence(times: np.ndarray, y: np.ndarray) -> float:
    """By how many standard errors rows close in time are alike: as neighbours, or by stretches."""
    shuffled = np.random.default_rng(0).permutation(len(y))  # The file may be sorted by the target
    values = ranks_of(y)[shuffled[np.argsort(times[shuffled], kind="stable")]]
    values = (values - values.mean()) / (values.std() or 1)
    neighbours = values[1:] @ values[:-1] / np.sqrt(len(values))
    stretches = np.array_split(values, 10)
    chi_square = sum(part.sum() ** 2 / len(part) for part in stretches)
    return float(max(neighbours, np.sqrt(2 * chi_square) - np.sqrt(17)))  # Fisher's approximation
