"""Group a table's rows into segments, and say what each is like."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from steepest.core.arguments import as_whole
from steepest.core.engine.memory import MemoryRows
from steepest.core.statistics.moments import Moments, column_moments
from steepest.errors import InputError
from steepest.jobs.outputs import Folder
from steepest.jobs.site import Site, open_site
from steepest.jobs.unsupervised.cluster.count import Option, Survey, fit_quietly
from steepest.jobs.unsupervised.cluster.model import Segments, nearest
from steepest.jobs.unsupervised.cluster.space import Space, without_names
from steepest.jobs.unsupervised.cluster.traits import column_traits, top_terms
from steepest.jobs.unsupervised.columns import Choice, name_rows, read_columns
from steepest.jobs.unsupervised.whole import Whole
from steepest.models.decomposition.pca import PCA
from steepest.report.numbers import plural
from steepest.report.unsupervised import cluster as shown
from steepest.storage.atomic import PathLike
from steepest.tables.table import Kind

RESULTS = "clusters.csv"

_MOST_CLUSTERS = 1000
_ROWS_ON_MAP = 800
_EXAMPLES = 3
_MOST_PASSES = 25  # From a sample's centres. Only rows with no clusters in them take as many
_SHARE_FOR_LABELS = 0.03


def cluster(
    table: Any,
    k: int | None = None,
    *,
    drop: str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    out: PathLike | None = None,
    overwrite: bool = False,
    seed: int = 0,
    memory: str | float | None = None,
    scheduler: str | None = None,
    progress: Callable[[str], None] = lambda step: None,
    **options: Any,
) -> Segments:
    """Group the rows of a file or frame by k-means, on numbers, categories and text.

    Without `k`, the count is chosen, and is 1 if the rows are one blob. With `out`, that folder
    gets the rows with their clusters, the model and a report. `options` are those of `read_table`.
    A table that would not fit in `memory` is read in parts. `scheduler` names a Dask cluster.
    """
    seed = as_whole(seed, "The seed", 0)
    if k is not None and as_whole(k, "The number of clusters", 1) > _MOST_CLUSTERS:
        raise InputError(
            f"At most {_MOST_CLUSTERS:,} clusters can be described. For more, use KMeans."
        )
    folder = Folder.checked(out, overwrite, [RESULTS], [table])
    kinds: tuple[Kind, ...] = ("number", "category", "text")
    with open_site(scheduler) as site:
        progress("Reading the table")
        choice = read_columns(
            table, options, drop=drop, keep=keep, kinds=kinds, memory=memory, seed=seed
        )
        return _cluster(without_names(choice), k, seed, site, folder, progress)


def _cluster(
    choice: Choice,
    k: int | None,
    seed: int,
    site: Site,
    folder: Folder | None,
    progress: Callable[[str], None],
) -> Segments:
    rows, whole = choice.table, choice.whole
    if k is not None and k > rows.frame.height:
        few = plural(rows.n_rows, "row") + " in the sample that the memory allows" * bool(whole)
        raise InputError(f"{rows.name} has {few}: too few for --k {k}.")
    progress("Comparing counts of clusters")
    space, presence = Space.learn(choice, seed)
    points = space.points(rows.frame, presence)
    survey = Survey(points, space, seed)
    best = survey.best()
    centres = _find_centres(points, k, best, seed)
    if whole:
        progress(f"Clustering all {choice.n_rows:,} rows")
        centres, totals = _on_every_row(whole, space, points, centres, seed, site)
    elif site.is_cluster:
        centres = fit_quietly(site.place(points), len(centres), seed, init=centres).cluster_centers_
    labels, distances = nearest(points, centres)
    if not whole:
        explained = 1 - np.mean(distances**2) / points.var(axis=0).sum()
        totals = _Totals(np.bincount(labels), explained, distances.max(), labels + 1)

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
    examples = _examples(labels, distances)
    clusters = [
        {
            "cluster": g + 1,
            "rows": int(size),
            "share": float(size / choice.n_rows),
            "traits": traits[g],
            "terms": terms[g] if terms else [],
            "examples": name_rows(rows, typical),
        }
        for g, (size, typical) in enumerate(zip(totals.sizes, examples, strict=True))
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
        "explained": float(max(totals.explained, 0)),
        "clusters": clusters,
        "choices": [option.describe() for _, option in sorted(options_tried.items())],
        "rows_surveyed": survey.rows,
        "seed": seed,
        "notes": notes,
        **site.describe(),
    }
    model = Segments(space, centres, names, float(totals.farthest), totals.labels, report)
    if folder:
        progress("Writing the results")
        page = shown.render(report, _map(points, centres, labels, seed))
        results = _results(model, whole) if whole else model.labelled(rows, labels).table
        folder.write(model, report, page, {RESULTS: results})
    return model


@dataclass(frozen=True)
class _Totals:
    """What is counted over all the rows."""

    sizes: np.ndarray
    explained: float
    farthest: float
    labels: np.ndarray


def _on_every_row(
    whole: Whole, space: Space, sampled: np.ndarray, start: np.ndarray, seed: int, site: Site
) -> tuple[np.ndarray, _Totals]:
    """Move a sample's centres to where all the rows put them. The largest cluster comes first."""
    spool = site.spool(space.points(part.frame).astype(np.float32) for part in whole.parts())
    model = fit_quietly(
        site.place(spool), len(start), seed, init=start, tol=1e-6, max_iter=_MOST_PASSES
    )
    centres = model.cluster_centers_.astype(np.float64)
    centres = centres[np.unique(nearest(sampled, centres)[0])]  # Only these can be described

    has_room = 2 * whole.stream.n_rows <= _SHARE_FOR_LABELS * whole.memory.spare
    sizes, squares, farthest = np.zeros(len(centres), int), 0.0, 0.0
    moments, kept = Moments.empty(space.width, diagonal=True), [np.empty(0, np.int16)]
    for part in spool:
        points = part.matrix.astype(np.float64)
        labels, distances = nearest(points, centres)
        sizes += np.bincount(labels, minlength=len(centres))
        squares, farthest = squares + distances @ distances, max(farthest, distances.max())
        moments = moments.merge(column_moments(MemoryRows(points)))
        kept += [labels.astype(np.int16)] * has_room
    order = np.argsort(-sizes, kind="stable")
    numbers = (order.argsort() + 1).astype(np.int16)[np.concatenate(kept)]
    explained = 1 - squares / sizes.sum() / moments.variance.sum()
    return centres[order], _Totals(sizes[order], explained, farthest, numbers)


def _results(model: Segments, whole: Whole) -> Iterator[pl.DataFrame]:
    for part in whole.parts(raw=True):
        # Rounded as they were for counting, so that the sizes in the report are those in the file
        points = model.space.points(part.frame).astype(np.float32).astype(np.float64)
        yield model.labelled(part, nearest(points, model.centres)[0]).table


def _find_centres(points: np.ndarray, k: int | None, best: Option | None, seed: int) -> np.ndarray:
    """The centres that have rows, the largest first."""
    if k is None and best is not None:
        model = fit_quietly(points, best.k, seed, init=best.centres)
    else:
        model = fit_quietly(points, k or 1, seed, n_init=10)
    sizes = np.bincount(model.labels_)
    return model.cluster_centers_[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]


def _examples(labels: np.ndarray, distances: np.ndarray) -> list[np.ndarray]:
    members = np.split(np.lexsort((distances, labels)), np.bincount(labels).cumsum()[:-1])
    return [rows[:_EXAMPLES] for rows in members]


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
