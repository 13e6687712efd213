"""`reduce`: a table's many columns as a few components or factors."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from steepest.core.arguments import as_whole
from steepest.core.engine.memory import MemoryRows
from steepest.core.statistics.moments import Moments, column_moments
from steepest.errors import InputError
from steepest.jobs.outputs import Content, Folder
from steepest.jobs.site import Site, open_site
from steepest.jobs.unsupervised.columns import Choice, read_columns
from steepest.jobs.unsupervised.layout import Layout
from steepest.jobs.unsupervised.reduce.factors import fit_factors
from steepest.jobs.unsupervised.reduce.findings import describe
from steepest.jobs.unsupervised.reduce.model import Features, Reduction
from steepest.models.decomposition.factors import FactorAnalysis
from steepest.models.decomposition.pca import PCA
from steepest.report.unsupervised.reduce import render
from steepest.storage.atomic import PathLike
from steepest.tables.table import Kind

RESULTS, LOADINGS = "components.csv", "loadings.csv"

_USUAL_SHARE = 0.95
_USUAL_COUNT_FOR_TEXT = 50


def reduce(
    source: Any,
    method: str = "pca",
    components: int | None = None,
    *,
    variance: float | None = None,
    scale: bool = True,
    drop: str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    out: PathLike | None = None,
    overwrite: bool = False,
    seed: int = 0,
    memory: str | float | None = None,
    scheduler: str | None = None,
    progress: Callable[[str], None] = lambda step: None,
    **options: Any,
) -> Reduction:
    """Summarise the columns of a file or a frame by a few scores a row.

    "pca" keeps `components`, or else enough for the share `variance` (95% by default). "factor"
    finds that many hidden factors, or chooses the number by BIC, and rotates them by varimax.
    Without `scale`, PCA leaves numbers in their own units. `options` are those of `read_table`.
    A table that would not fit in `memory` is read in parts. `scheduler` names a Dask cluster.
    """
    _check_settings(method, components, variance, scale)
    seed = as_whole(seed, "The seed", 0)
    folder = Folder.checked(out, overwrite, [RESULTS, LOADINGS], [source])
    kinds: tuple[Kind, ...] = ("number", "category", "text")
    with open_site(scheduler) as site:
        progress("Reading the table")
        choice = read_columns(
            source, options, drop=drop, keep=keep, kinds=kinds, memory=memory, seed=seed
        )
        choice = _suited_to(method, choice)
        progress(f"Fitting on all {choice.n_rows:,} rows")
        layout = Layout.learn(choice, unskew=False)
        layout = layout.measured_on(choice.whole) if choice.whole else layout
        model = _fit(
            choice, Features(layout, method, bool(scale)), components, variance, seed, site
        )
    if folder:
        progress("Writing the results")
        parts = choice.whole.parts(raw=True) if choice.whole else [choice.table]
        scores = (model.scored(part, model.features.matrix(part.frame)).table for part in parts)
        results: dict[str, Content] = {RESULTS: scores, LOADINGS: model.loadings}
        folder.write(model, model.report, render(model.report), results)
    return model


def _fit(
    choice: Choice,
    features: Features,
    components: int | None,
    variance: float | None,
    seed: int,
    site: Site,
) -> Reduction:
    """`X` is the rows at hand, and `every` all of them: the same, unless the table is streamed."""
    X, name = features.matrix(choice.table.frame), choice.table.name
    moments = [Moments.empty(X.shape[1], diagonal=True)]

    def measured(matrices: Iterable[Any]) -> Iterator[Any]:
        for matrix in matrices:
            moments[0] = moments[0].merge(column_moments(MemoryRows(matrix)))
            yield matrix

    if choice.whole:
        every = site.spool(measured(features.matrix(part.frame) for part in choice.whole.parts()))
    else:
        (every,) = measured([X])
    every, deviations = site.place(every), np.sqrt(moments[0].variance)
    estimator: PCA | FactorAnalysis
    if features.method == "factor":
        estimator, tried = fit_factors(X, every, components, seed, name)
    else:
        pca = _pca(X, choice.n_rows, components, variance, seed, name)
        estimator, tried = pca.fit(every), []
    report = features.layout.describe(choice) | site.describe()
    report |= {"method": features.method, "scaled": features.scale}
    default = "bic" if tried else "text" if sparse.issparse(X) else "variance"
    report["chosen_by"] = "user" if components else "variance" if variance else default
    report["share_wanted"] = float(variance or _USUAL_SHARE)
    report |= describe(estimator, X, every, deviations, features.names, tried, report)
    return Reduction(features, estimator, deviations, report)


def _check_settings(method: str, components: Any, variance: Any, scale: bool) -> None:
    if method not in ("pca", "factor"):
        raise InputError(f"The method must be pca or factor, and not {method!r}.")
    if components is not None:
        as_whole(components, "The number of components", 1)
    if method == "factor" and (variance is not None or not scale):
        raise InputError("--variance and --no-scale are for --method pca alone.")
    if variance is not None:
        if components is not None:
            raise InputError("Give either --components or --variance, not both.")
        if not (isinstance(variance, int | float) and 0 < variance < 1):
            raise InputError(
                f"--variance must be a share between 0 and 1, such as 0.9, and not {variance!r}."
            )


def _suited_to(method: str, choice: Choice) -> Choice:
    """Leave out text unless it is kept or is all there is, and what factors cannot model."""
    has_others = any(column.kind != "text" for column in choice.columns)
    excluded = {}
    for column in choice.columns:
        name, is_kept = column.name, column.name in choice.kept
        if method == "pca":
            if column.kind == "text" and has_others and not is_kept:
                excluded[name] = "it is free text (--keep uses it)"
        elif column.kind == "text" or (
            column.kind == "category" and not _is_two_way(choice.table.frame[name])
        ):
            excluded[name] = "factors need numbers or two-way answers"
            if is_kept:
                raise InputError(f"Cannot keep {name!r}: {excluded[name]}.")
    columns = tuple(column for column in choice.columns if column.name not in excluded)
    return replace(choice, columns=columns, excluded=choice.excluded | excluded)


def _is_two_way(cells: pl.Series) -> bool:
    counts = cells.drop_nulls().unique_counts().to_numpy()
    return len(counts) == 2 and counts.min() > 1


def _pca(X: Any, height: int, count: int | None, share: float | None, seed: int, name: str) -> PCA:
    most = min(height - 1, X.shape[1])
    if count is not None and count > most:
        raise InputError(
            f"{name} gives {X.shape[1]:,} features in {height:,} rows, so it has at most "
            f"{most:,} components and not {count:,}."
        )
    usual = min(_USUAL_COUNT_FOR_TEXT, most) if sparse.issparse(X) else _USUAL_SHARE
    return PCA(count or share or usual, svd_solver="arpack", random_state=seed)
