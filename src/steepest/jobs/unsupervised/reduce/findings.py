"""What the report of `reduce` says about a fitted decomposition."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from steepest.jobs.unsupervised.reduce.factors import MOST_TRIED, best_count
from steepest.models.decomposition.base import NARROW, inverse
from steepest.models.decomposition.factors import FactorAnalysis
from steepest.models.decomposition.pca import PCA
from steepest.report.numbers import percent, plural, quoted, some

_LOADINGS_LISTED = 8
_ROWS_MAPPED = 800
_MANY_GAPS = 0.1


def loadings_of(estimator: PCA | FactorAnalysis, deviations: np.ndarray) -> np.ndarray:
    """The correlation of each component (a row) with each feature."""
    loadings = estimator.components_ * inverse(deviations)
    if isinstance(estimator, PCA):
        loadings *= estimator.singular_values_[:, None] / np.sqrt(estimator.n_samples_)
    return loadings.clip(-1, 1)


def describe(
    estimator: PCA | FactorAnalysis,
    X: Any,
    every: Any,
    deviations: np.ndarray,
    names: list[str],
    tried: list[dict[str, Any]],
    known: dict[str, Any],
) -> dict[str, Any]:
    loadings = loadings_of(estimator, deviations)
    kept = (loadings**2).sum(axis=0).clip(0, 1)
    notes = list(_gap_notes(known))
    if isinstance(estimator, PCA):
        shares = spectrum = estimator.explained_variance_ratio_
        if X.shape[1] <= NARROW:
            spectrum = PCA().fit(every).explained_variance_ratio_
        own: dict[str, Any] = {"spectrum": spectrum.tolist()}
        if empty := int((shares == 0).sum()):
            notes.append(
                f"The rows vary in only {plural(len(shares) - empty, 'direction')}, since some "
                "columns follow from others. Every row scores 0 on the components after that."
            )
    else:
        shares = (loadings**2).mean(axis=1)
        boundary = [names[place] for place in np.flatnonzero(estimator.boundary_)]
        own = {"log_likelihood": estimator.loglike_[-1], "tried": tried, "boundary": boundary}
        notes += _factor_notes(estimator, boundary, tried)
    strongest = np.argsort(-np.abs(loadings), axis=1, kind="stable")[:, :_LOADINGS_LISTED]
    mapped = np.random.default_rng(0).permutation(X.shape[0])[:_ROWS_MAPPED]
    return {
        "features": len(names),
        "components": len(shares),
        "variance_kept": min(float(shares.sum()), 1.0),
        "variance": shares.tolist(),
        "loadings": [
            [{"column": names[place], "loading": float(row[place])} for place in places]
            for row, places in zip(loadings, strongest, strict=True)
        ],
        "least_kept": [
            {"column": names[place], "share": float(kept[place])}
            for place in np.argsort(kept, kind="stable")[:_LOADINGS_LISTED]
        ],
        "map": estimator.transform(X[mapped])[:, :2].T.tolist(),
        **own,
        "notes": notes,
    }


def _gap_notes(known: dict[str, Any]) -> Iterator[str]:
    gappy = [
        f"{quoted(column['name'])} ({percent(column['missing'] / known['rows'])})"
        for column in known["columns"]
        if column["kind"] in ("number", "date") and column["missing"] > _MANY_GAPS * known["rows"]
    ]
    if gappy:
        yield (
            f"Many cells are empty in {some(gappy)}. A gap counts as the column's mean, so such "
            "a column's loadings are understated."
        )


def _factor_notes(
    estimator: FactorAnalysis, boundary: list[str], tried: list[dict[str, Any]]
) -> Iterator[str]:
    if boundary:
        yield (
            f"The factors leave no noise in {some(map(quoted, boundary))}: a boundary solution, "
            "or Heywood case. A factor then just copies a column. Drop a column that repeats "
            "others (--drop), or try another number of factors (--components)."
        )
    if tried:
        best = best_count(tried)
        if best == 0:
            yield "The columns share no clear factor: treating them as independent fits as well."
        elif best == MOST_TRIED:
            yield f"No more than {best} factors were tried. For more, give --components."
    if not estimator.converged_:
        yield "The fit had not converged, so the loadings are approximate."
