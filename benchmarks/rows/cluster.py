"""k-means and mixtures of Gaussians."""

import functools
from typing import Any

import numpy as np
from sklearn import cluster, mixture
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import pairwise_distances_argmin_min

from benchmarks.data import documents
from benchmarks.race import Race, row
from steepest.core.arrays import Array
from steepest.models.cluster.kmeans import KMeans
from steepest.models.cluster.mixture import GaussianMixture


def _blobs(rows: int, columns: int, count: int, apart: float = 5.0) -> Array:
    """Unit Gaussians whose centres are typically `apart`, so that some overlap."""
    random = np.random.default_rng(0)
    centres = random.standard_normal((count, columns)) * apart / np.sqrt(2 * columns)
    return centres[random.integers(count, size=rows)] + random.standard_normal((rows, columns))


def _intel_kmeans(**settings: Any) -> Any:
    from sklearnex.cluster import KMeans

    return KMeans(**settings)


def _faiss_centres(X: Array, start: Array, steps: int) -> Array:
    import faiss

    model = faiss.Kmeans(X.shape[1], len(start), niter=steps, max_points_per_centroid=len(X))
    model.train(np.ascontiguousarray(X, np.float32), init_centroids=start.astype(np.float32))
    return model.centroids


def _kmeans(
    rows: int, columns: int, count: int, steps: int = 0, layout: str = "C", call: str = "fit"
) -> Race:
    """With `steps`, all take at most that many from one start. Otherwise each has its defaults."""
    if layout == "sparse":
        X = TfidfTransformer().fit_transform(documents(rows, columns)[0])
    else:
        X = _blobs(rows, columns, count, apart=8.0)
        X = X.astype(np.float32) if layout == "float32" else np.asarray(X, order=layout)
    settings: dict[str, Any] = {"n_clusters": count, "random_state": 0}
    if steps:
        start = X[:count].toarray() if layout == "sparse" else np.array(X[:count])
        settings |= {"init": start, "n_init": 1, "max_iter": steps, "tol": 0}

    def runner(make: Any) -> Any:
        if call == "fit":
            return lambda: make(**settings).fit(X).cluster_centers_
        fitted = functools.cache(lambda: make(**settings).fit(X))
        return lambda: getattr(fitted(), call.split()[0])(X[:1] if "one" in call else X)

    def loss(answer: Array) -> float:
        if call == "fit":
            return float(np.square(pairwise_distances_argmin_min(X, answer)[1], dtype=float).sum())
        return float(answer.mean(dtype=float)) + 1

    peers = {"scikit-learn": runner(cluster.KMeans), "intelex": runner(_intel_kmeans)}
    if call == "fit" and not steps:
        peers["scikit-learn, 10 starts"] = runner(functools.partial(cluster.KMeans, n_init=10))
    elif call == "fit" and layout != "sparse":
        peers["scikit-learn elkan"] = runner(functools.partial(cluster.KMeans, algorithm="elkan"))
        peers["faiss"] = functools.partial(_faiss_centres, X, start, steps)
    return Race(f"{rows:,} x {columns:,}, k {count}, {layout}", runner(KMeans), peers, loss, 1e-3)


def _mixture(
    rows: int, columns: int, count: int, steps: int = 0, form: str = "full", call: str = "fit"
) -> Race:
    X = _blobs(rows, columns, count)
    settings: dict[str, Any] = {"n_components": count, "covariance_type": form, "random_state": 0}
    if steps:
        precisions = {
            "full": np.tile(np.eye(columns), (count, 1, 1)),
            "tied": np.eye(columns),
            "diag": np.ones((count, columns)),
            "spherical": np.ones(count),
        }
        settings |= {"means_init": X[:count], "weights_init": np.full(count, 1 / count)}
        settings |= {"precisions_init": precisions[form], "max_iter": steps, "tol": 0}

    def runner(make: Any) -> Any:
        if call == "fit":
            return lambda: make(**settings).fit(X)
        fitted = make(**settings).fit(X)
        return lambda: getattr(fitted, call.split()[0])(X[:1] if "one" in call else X)

    def loss(answer: Any) -> float:
        return -answer.score(X) if call == "fit" else float(answer.mean()) + 1

    peers = {"scikit-learn": runner(mixture.GaussianMixture)}
    shape = f"{rows:,} x {columns:,}, {count} {form} components"
    return Race(shape, runner(GaussianMixture), peers, loss, 1e-4)


_KMEANS = {"rows": 500_000, "columns": 32, "count": 64, "steps": 50}
_MIXTURE = {"rows": 200_000, "columns": 16, "count": 8, "steps": 20}
_SMALL = {"rows": 200, "columns": 8, "count": 3}
for name, goal, changes in [
    ("", 4, {}),
    ("-float32", 4, {"layout": "float32"}),
    ("-columns", 4, {"layout": "F", "count": 16}),
    ("-narrow", 4, {"rows": 1_000_000, "columns": 3, "count": 8}),
    ("-wide", 4, {"rows": 30_000, "columns": 500, "count": 10}),
    ("-sparse", 4, {"rows": 50_000, "columns": 30_000, "count": 20, "layout": "sparse"}),
    ("-default", 4, {"rows": 200_000, "count": 20, "steps": 0}),
    ("-predict", 2, {"call": "predict", "steps": 2}),
    ("-transform", 2, {"call": "transform", "steps": 2}),
    ("-small", 2, _SMALL | {"steps": 0}),
    ("-one-row", 3, _SMALL | {"call": "predict one"}),
]:
    row("kmeans" + name, goal)(functools.partial(_kmeans, **_KMEANS | changes))
for name, goal, changes in [
    ("", 10, {}),
    *((f"-{form}", 10, {"form": form}) for form in ("tied", "diag", "spherical")),
    ("-narrow", 10, {"columns": 2, "count": 3}),
    ("-wide", 10, {"rows": 20_000, "columns": 100, "count": 5}),
    ("-default", 10, {"steps": 0}),
    ("-predict", 2, {"call": "predict", "steps": 1}),
    ("-small", 2, _SMALL | {"steps": 0}),
    ("-one-row", 3, _SMALL | {"call": "predict one"}),
]:
    row("mixture" + name, goal)(functools.partial(_mixture, **_MIXTURE | changes))
