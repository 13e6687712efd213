"""What sets each cluster apart, in the table's own columns and units."""

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from steepest.jobs.unsupervised.cluster.space import MOST_CODES, Space

Trait = dict[str, Any]

_MOST_TRAITS = 8
_MOST_TERMS = 10
_LEAST_EFFECT = 0.3  # Standard deviations from the whole table's mean


def column_traits(space: Space, frame: pl.DataFrame, labels: np.ndarray) -> list[list[Trait]]:
    """For each cluster, the columns in which it differs most from the table, the most first."""
    layout, count = space.layout, labels.max() + 1
    found: list[list[Trait]] = []  # For each column, a trait for each cluster
    columns = {column.name: column for column in layout.columns}
    for name, scores in zip(layout.numbers, space.scores(frame).T, strict=True):
        cells, known = frame[name], ~np.isnan(scores)
        is_number = columns[name].kind == "number"
        if is_number and (values := cells.drop_nulls().unique().sort()).len() <= MOST_CODES:
            codes = values.to_numpy().searchsorted(cells.to_numpy()[known])
            levels = [f"{value:.15g}" for value in values]
            found.append(_level_traits(name, levels, codes, labels[known], count))
            continue
        sizes = np.bincount(labels[known], minlength=count)
        effects = np.bincount(labels[known], scores[known], count) / np.maximum(sizes, 1)
        grouped = pl.DataFrame({"label": labels, "cell": cells}).group_by("label").median()
        shown = float if is_number else lambda moment: moment.date().isoformat()
        medians = {g: None if m is None else shown(m) for g, m in grouped.iter_rows()}
        shared: Trait = {"column": name, "kind": columns[name].kind, "unit": columns[name].unit}
        shared["overall"] = shown(cells.median())  # type: ignore[arg-type]
        effects *= [medians[g] != shared["overall"] for g in range(count)]
        found.append(
            [shared | {"effect": float(e), "median": medians[g]} for g, e in enumerate(effects)]
        )
    for name, codes in layout.codes(frame).items():
        levels = [*(level or "(empty)" for level in layout.categories[name].levels), "(other)"]
        found.append(_level_traits(name, levels, codes, labels, count))
    return [
        sorted(
            (traits[g] for traits in found if abs(traits[g]["effect"]) >= _LEAST_EFFECT),
            key=lambda trait: -abs(trait["effect"]),
        )[:_MOST_TRAITS]
        for g in range(count)
    ]


def _level_traits(
    name: str, levels: list[str], codes: np.ndarray, labels: np.ndarray, count: int
) -> list[Trait]:
    """The level that is most over-represented in each cluster."""
    table = np.bincount(labels * len(levels) + codes, minlength=count * len(levels))
    table = table.reshape(count, -1)
    shares = table / np.maximum(table.sum(axis=1, keepdims=True), 1)
    overall = table.sum(axis=0) / table.sum()
    # A rare level must not name a cluster in which it is still rare
    effects = (shares - overall) / np.sqrt(np.maximum(overall * (1 - overall), 0.2))
    return [
        {
            "column": name,
            "kind": "level",
            "level": levels[best],
            "effect": float(max(effects[g, best], 0)),
            "share": float(shares[g, best]),
            "overall": float(overall[best]),
        }
        for g, best in enumerate(effects.argmax(axis=1))
    ]


def top_terms(
    words: np.ndarray, presence: sparse.csr_array, labels: np.ndarray
) -> list[list[dict[str, Any]]]:
    """For each cluster, the words that are both common in it and rarer elsewhere."""
    rows, sizes = np.arange(len(labels)), np.bincount(labels)
    members = sparse.csr_array((np.ones(len(labels)), (labels, rows)))
    overall, terms = presence.mean(axis=0), []
    for counts, size in zip(members @ presence, sizes, strict=True):
        # A word must get a third of the way, in logs, to being in this cluster alone
        shares, lift = counts.toarray() / size, (len(labels) / size) ** (1 / 3)
        scores = shares * np.log((shares + 1e-9) / overall / lift) if len(sizes) > 1 else shares
        best = np.argsort(-scores, kind="stable")[:_MOST_TERMS]
        terms.append(
            [
                {"term": str(words[w]), "share": float(shares[w]), "overall": float(overall[w])}
                for w in best[scores[best] > 0]
            ]
        )
    return terms
