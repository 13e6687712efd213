"""Which cells make a row odd."""

from typing import Any

import numpy as np
import polars as pl

from steepest.jobs.unsupervised.anomalies.normality import Cells, Normality, fill_gaps

Culprit = dict[str, Any]

_MOST = 3
_WORTH_NAMING = 2.5  # Deviations, for any but the oddest cell
_ODD_ALONE = 3.0


def find_culprits(model: Normality, frame: pl.DataFrame) -> list[list[Culprit]]:
    """For each row its oddest cells, the oddest first, each with what would have been normal."""
    cells = Cells.of(model.layout, frame)
    found: list[list[Culprit]] = [[] for _ in range(frame.height)]
    if model.gaussian is not None:
        _add_numbers(model, frame, cells.numbers.copy(), found)
    for name, codes in cells.codes.items():
        surprise, shares = model.surprise[name][codes], model.layout.shares[name][codes]
        for row, value in enumerate(frame[name]):
            if surprise[row] > _WORTH_NAMING**2 / 2 or not found[row]:
                size = float(np.sqrt(2 * surprise[row]))
                is_listed = codes[row] < len(model.layout.categories[name].levels)
                share = float(shares[row]) if is_listed else None
                entry = {"column": name, "value": value, "deviations": size, "kind": "rare"}
                found[row].append(entry | {"share": share})
    ranked = (sorted(entries, key=lambda entry: -entry["deviations"]) for entries in found)
    return [
        [*entries[:1], *(e for e in entries[1:_MOST] if e["deviations"] > _WORTH_NAMING)]
        for entries in ranked
    ]


def _add_numbers(
    model: Normality, frame: pl.DataFrame, X: np.ndarray, found: list[list[Culprit]]
) -> None:
    """Name a row's oddest cell, blank it, and look again: one wild cell makes its kin look odd."""
    gaussian, names, every = model.gaussian, list(model.layout.numbers), np.arange(len(X))
    assert gaussian is not None
    deviation = np.sqrt(gaussian.var_)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        alone = np.nan_to_num((X - gaussian.mean_) / deviation)
    usual = [_shown(model, frame, name, model.quantiles[k, 1:3]) for k, name in enumerate(names)]
    for turn in range(min(_MOST, len(names))):
        odd = np.where(np.isnan(X), 0, gaussian.explain(fill_gaps(gaussian, X)))
        # Of cells that are about as much at odds with each other, blame the one that is odd alone
        is_suspect = (np.abs(odd) >= 0.8 * np.abs(odd).max(axis=1, keepdims=True)) & (odd != 0)
        places = np.where(is_suspect, np.abs(alone), -1).argmax(axis=1)
        sizes = np.where(is_suspect.any(axis=1), odd[every, places], 0)
        given, X[every, places] = X[every, places], np.nan
        expected = fill_gaps(gaussian, X)[every, places].clip(*model.quantiles[places][:, ::3].T)
        for row in np.flatnonzero(np.abs(sizes) > (_WORTH_NAMING if turn else 0)).tolist():
            place = places[row]
            name, value = names[place], frame[names[place]][row]
            entry = {
                "column": name,
                "value": value if frame[name].dtype.is_numeric() else str(value),
            }
            entry["deviations"] = float(abs(sizes[row]))
            is_unusual = not model.quantiles[place, 1] <= given[row] <= model.quantiles[place, 2]
            is_alone = abs(alone[row, place]) >= min(_ODD_ALONE, 0.8 * abs(sizes[row]))
            if is_alone and is_unusual:
                entry |= {"kind": "high" if alone[row, place] > 0 else "low", "usual": usual[place]}
            else:
                entry["kind"] = "high for its row" if sizes[row] > 0 else "low for its row"
                entry["expected"] = _shown(model, frame, name, expected[row : row + 1])[0]
            found[row].append(entry)


def _shown(model: Normality, frame: pl.DataFrame, name: str, values: np.ndarray) -> list[Any]:
    """In the user's units."""
    values = model.layout.numbers[name].restore(values)
    if frame[name].dtype.is_numeric():
        return values.tolist()
    return [str(np.datetime64(round(day), "D")) for day in values.clip(-7e5, 2e6)]
