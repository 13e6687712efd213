"""Group a table's rows into segments, and say what each is like."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from steepest.core.engine.memory import MemoryRows
from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.jobs.outputs import Folder, beside, check_whole
from steepest.jobs.predictions import Predictions
from steepest.jobs.unsupervised.cluster_count import Option, Survey, fit_quietly
from steepest.jobs.unsupervised.cluster_space import Space, without_names
from steepest.jobs.unsupervised.cluster_traits import column_traits, top_terms
from steepest.jobs.unsupervised.columns import name_rows, read_columns
from steepest.models.cluster.centres import Centres
from steepest.models.decomposition.pca import PCA
from steepest.report.numbers import plural
from steepest.report.unsupervised import cluster as shown
from steepest.storage.atomic import PathLike
from steepest.tables.table import Kind, Table

RESULTS = "clusters.csv"

_MOST_CLUSTERS = 1000
_ROWS_ON_MAP = 800
_EXAMPLES = 3
_MUCH_FARTHER = 1.5


@dataclass(frozen=True, eq=False, repr=False)
class Segments(Stored):
    """What `cluster` found. `labels` has each row's cluster, numbered from 1 for the largest."""

    space: Space
    centres: np.ndarray
    names: list[str]
    farthest: float  # Of any row from its centre
    labels: np.ndarray
    report: dict[str, Any]

    def predict(self, table: Any, **options: Any) -> pl.DataFrame:
        """The rows of a file or frame, each with its nearest `cluster` and `cluster_name`."""
        return self.predict_with_notes(table, **options).table

    def predict_with_notes(self, table: Any, **options: Any) -> Predictions:
        rows = self.space.layout.read(table, options)
        labels, distances = _nearest(self.space.points(rows.frame), self.centres)
        far, notes = np.flatnonzero(distances > _MUCH_FARTHER * self.farthest + 1e-6), []
        if len(far):
            notes.append(
                f"{plural(len(far), 'row')} (the first is {name_rows(rows, far[:1])[0]}) got the "
                "nearest cluster, but lay much farther from it than any row that was clustered."
            )
        return self._beside(rows, labels, notes)

    def _beside(self, table: Table, labels: np.ndarray, notes: Iterable[str] = ()) -> Predictions:
        names = pl.Series(self.names).gather(labels)
        return beside(table, {"cluster": labels + 1, "cluster_name": names}, notes)

    def __repr__(self) -> str:
        return shown.describe(self.report)

    def _check_state(self) -> None:
        self._expect("centres", (max(len(self.names), 1), self.space.width))
        self._expect("farthest", ())
        if not self.names or not all(isinstance(name, str) for name in self.names):
            raise InputError("the model's clusters have no names")


def cluster(
    table: Any,
    k: int | None = None,
    *,
    drop: str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    out: PathLike | None = None,
    overwrite: bool = False,
    seed: int = 0,
    **options: Any,
) -> Segments:
    """Group the rows of a file or frame by k-means, on numbers, categories and text.

    Without `k`, the count is chosen, and is 1 if the rows are one blob. With `out`, that folder
    gets the rows with their clusters, the model and a report. `options` are those of `read_table`.
    """
    seed = check_whole(seed, "The seed", 0)
    if k is not None and check_whole(k, "The number of clusters", 1) > _MOST_CLUSTERS:
        raise InputError(
            f"At most {_MOST_CLUSTERS:,} clusters can be described. For more, use KMeans."
        )
    folder = Folder.checked(out, overwrite, [RESULTS], [table])
    kinds: tuple[Kind, ...] = ("number", "category", "text")
    choice = without_names(read_columns(table, options, drop=drop, keep=keep, kinds=kinds))
    rows = choice.table
    if k is not None and k > rows.frame.height:
        raise InputError(
            f"{rows.name} has {plural(rows.frame.height, 'row')}: too few for --k {k}."
        )
    space, presence = Space.learn(choice, seed)
    points = space.points(rows.frame, presence)
    survey = Survey(points, space, seed)
    best = survey.best()
    centres = _find_centres(points, k, best, seed)
    labels, distances = _nearest(points, centres)

    count, notes = len(centres), []
    if k is not None and count < k:
        notes.append(
            f"There are only {count} distinct rows, so there are {count} clusters, not {k}."
        )
    chosen = best if k is None else survey.option(count, centres) if count > 1 else None
    options_tried = survey.options | ({count: chosen} if chosen else {})
    terms = None
    if space.themes is not None:
        terms = top_terms(space.themes.words, presence, labels)
    traits = column_traits(space, rows.frame, labels)
    clusters = [
        {
            "cluster": g + 1,
            "rows": int(size),
            "share": float(size / len(labels)),
            "traits": traits[g],
            "terms": terms[g] if terms else [],
            "examples": name_rows(rows, typical),
        }
        for g, (size, typical) in enumerate(_sizes_and_examples(labels, distances))
    ]
    names = shown.names(clusters)
    for entry, name in zip(clusters, names, strict=True):
        entry |= {"name": name, "description": shown.description(entry)}
    report = space.layout.describe(choice) | {
        "k": count,
        "k_given": k is not None,
        "suggested_k": best.k if best else 1,
        "clear": bool(chosen and chosen.clear),
        "structure": "none" if best is None else "clear" if best.clear else "overlapping",
        "explained": float(max(1 - np.mean(distances**2) / points.var(axis=0).sum(), 0)),
        "clusters": clusters,
        "choices": [option.describe() for _, option in sorted(options_tried.items())],
        "rows_surveyed": survey.rows,
        "seed": seed,
        "notes": notes,
    }
    model = Segments(space, centres, names, float(distances.max()), labels + 1, report)
    if folder:
        page = shown.render(report, _map(points, centres, labels, seed))
        folder.write(model, report, page, {RESULTS: model._beside(rows, labels).table})
    return model


def _find_centres(points: np.ndarray, k: int | None, best: Option | None, seed: int) -> np.ndarray:
    """The centres that have rows, the largest first."""
    if k is None and best is not None:
        model = fit_quietly(points, best.k, seed, init=best.centres)
    else:
        model = fit_quietly(points, k or 1, seed, n_init=10)
    sizes = np.bincount(model.labels_)
    return model.cluster_centers_[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]


def _nearest(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest centre, and how far it is."""
    rows, measured = MemoryRows(points), Centres(np.ascontiguousarray(centres), sparse=False)
    labels = rows.map(measured.nearest)
    return labels, np.sqrt(measured.errors(rows.gather().X, labels))


def _sizes_and_examples(labels: np.ndarray, distances: np.ndarray) -> list[tuple[int, np.ndarray]]:
    sizes = np.bincount(labels)
    members = np.split(np.lexsort((distances, labels)), sizes.cumsum()[:-1])
    return [(size, rows[:_EXAMPLES]) for size, rows in zip(sizes, members, strict=True)]


def _map(
    points: np.ndarray, centres: np.ndarray, labels: np.ndarray, seed: int
) -> shown.Map | None:
    """Some rows, in the plane that parts the centres best."""
    if points.shape[1] < 2 or len(points) < 3:
        return None
    chosen = np.random.default_rng(seed).permutation(len(points))[:_ROWS_ON_MAP]
    own = centres[labels[chosen]]
    plane = PCA(2).fit(own + 0.1 * (points[chosen] - own))
    return shown.Map(plane.transform(points[chosen]), labels[chosen], plane.transform(centres))
