"""Estimators on rows that are not in memory: a Parquet file and a Dask cluster."""

import argparse
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import polars as pl
from sklearn.base import is_classifier

import steepest as st
from benchmarks.data import CLUSTERS, COLUMNS, block
from benchmarks.measure import best_time
from steepest.core.engine import workers
from steepest.core.engine.cluster import local_cluster


def parquet(rows: int) -> None:
    """Least squares on a lazy frame, beside summing the same file's columns."""
    names = [*(f"x{j}" for j in range(COLUMNS)), "y"]
    with tempfile.TemporaryDirectory() as folder:
        part = pl.DataFrame(block(1_000_000, 0)[:, :-1], names, orient="row").lazy()
        pl.concat([part] * (rows // 1_000_000)).sink_parquet(Path(folder) / "rows.parquet")
        frame = pl.scan_parquet(Path(folder) / "rows.parquet")
        scan = best_time(lambda: frame.sum().collect(engine="streaming"), 3)[0]
        fit = best_time(lambda: st.LinearRegression().fit(frame, "y"), 3)[0]
    print(f"{rows:,} rows: scan {scan:.2f} s, fit {fit:.2f} s, {fit / scan:.2f}x (goal 1.5x)")


@contextmanager
def on_cluster(count: int, rows: int, partitions: int) -> Iterator[tuple[Any, Any, Any]]:
    """X, the number and the class, persisted on this many one-thread workers."""
    import dask
    import dask.array as da
    from distributed import Client, wait

    def column(made: list[Any], which: Any, shape: tuple[int, ...]) -> Any:
        pick = dask.delayed(lambda cells: cells[:, which].copy())
        return da.concatenate([da.from_delayed(pick(each), shape, float) for each in made])

    height = rows // partitions
    with local_cluster(n_workers=count) as cluster, Client(cluster) as client:
        made = [dask.delayed(block)(height, seed) for seed in range(partitions)]
        X = column(made, slice(COLUMNS), (height, COLUMNS))
        data = dask.persist(X, column(made, -2, (height,)), column(made, -1, (height,)))
        wait(data)
        client.rebalance()
        yield data


def peers(rows: int) -> None:
    """Beside dask-ml on the same two workers, with the loss that each reaches."""
    from dask_ml import cluster, decomposition, linear_model

    with on_cluster(2, rows, 8) as (X, _, y):
        start = block(CLUSTERS, 99)[:, :COLUMNS]

        def log_loss(model: Any) -> float:
            eta = X @ np.ravel(model.coef_) + np.ravel(model.intercept_)[0]
            return float((np.logaddexp(0, eta) - y * eta).mean())

        def inertia(model: Any) -> float:
            judge = st.KMeans(CLUSTERS, init=model.cluster_centers_, max_iter=1).fit(start)
            judge.cluster_centers_ = model.cluster_centers_
            return -judge.score(X) / rows

        def lost(model: Any) -> float:
            return 1 - float(np.sum(model.explained_variance_ratio_))

        logistic, steps = linear_model.LogisticRegression, {"init": start, "max_iter": 20, "tol": 0}
        races: list[tuple[Any, dict[str, Any], Callable[[Any], float]]] = [
            (
                st.LogisticRegression(),
                {s: logistic(solver=s) for s in ("lbfgs", "newton")},
                log_loss,
            ),
            (
                st.KMeans(CLUSTERS, **steps),
                {"same start": cluster.KMeans(CLUSTERS, **steps)},
                inertia,
            ),
            (
                st.PCA(5),
                {s: decomposition.PCA(5, svd_solver=s) for s in ("tsqr", "randomized")},
                lost,
            ),
        ]
        for ours, theirs, loss in races:
            ours.fit(X, y)
            seconds, model = best_time(lambda ours=ours: ours.fit(X, y))
            print(f"{type(ours).__name__}: {seconds:.2f} s, loss {loss(model):.8g}", flush=True)
            for name, peer in theirs.items():
                taken, model = best_time(lambda peer=peer: peer.fit(X, y), 0.5)
                ratio = f"{taken / seconds:.1f}x (goal 5x)"
                print(
                    f"  dask-ml {name}: {taken:.2f} s, loss {loss(model):.8g}, {ratio}", flush=True
                )


def doubling(rows: int) -> None:
    """Two one-thread workers beside one."""
    start = block(CLUSTERS, 99)[:, :COLUMNS]
    models = [
        st.LogisticRegression(),
        st.KMeans(CLUSTERS, init=start, max_iter=10),
        st.PCA(5),
        st.GaussianMixture(8, means_init=start[:8], max_iter=3, tol=0),
    ]
    times = []
    for count in (1, 2):
        with on_cluster(count, rows, 4) as (X, _, y):
            times.append([best_time(lambda m=model: m.fit(X, y), 4)[0] for model in models])
    for model, one, two in zip(models, *times, strict=True):
        name = type(model).__name__
        print(f"{name}: one {one:.2f} s, two {two:.2f} s, {one / two:.2f}x (goal 1.7x)")


def traffic(rows: int) -> None:
    """With default settings: the rounds of tasks, and the bytes to and from each partition."""
    import cloudpickle
    import dask.array as da

    cells, partitions = block(rows, 0), 8
    X, number, label = (
        da.from_array(np.ascontiguousarray(cells[:, which]), (rows // partitions, -1)[:axes])
        for which, axes in ((slice(COLUMNS), 2), (-2, 1), (-1, 1))
    )
    models = [
        *(st.LinearRegression(), st.Lasso(0.01), st.LogisticRegression(), st.GLM("poisson")),
        *(st.LinearDiscriminantAnalysis(), st.GaussianNB(), st.PCA(5), st.FactorAnalysis(3)),
        *(st.ICA(), st.KMeans(CLUSTERS), st.GaussianMixture(8), st.GaussianAnomalyDetector()),
    ]
    run, sizes = workers._Run.__call__, list[tuple[Any, int]]()

    def counted(task: Any, *given: Any) -> Any:
        result = run(task, *given)
        sent = result.note if isinstance(result, workers._Kept) else result
        sizes.append((task, len(cloudpickle.dumps(sent))))
        return result

    print(f"{'':28}rounds  kB to a partition  kB back (median round)  kB back in all")
    for model in models:
        sizes.clear()
        with mock.patch.object(workers._Run, "__call__", counted):
            model.fit(X, label if is_classifier(model) or isinstance(model, st.GLM) else number)
        back = Counter[Any]()
        for task, size in sizes:
            back[task] += size
        out = np.median([len(task._pickled) for task in back]) / 1e3
        usual, total = np.median(list(back.values())) / partitions / 1e3, back.total() / 1e3
        print(f"{type(model).__name__:28}{len(back):6}{out:19.1f}{usual:24.1f}{total:16.0f}")


RUNS = {
    "parquet": (parquet, 20_000_000),
    "peers": (peers, 4_000_000),
    "doubling": (doubling, 16_000_000),
    "traffic": (traffic, 2_000_000),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("name", choices=RUNS)
    parser.add_argument("--rows", type=int, help="another number of rows")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    measure, usual_rows = RUNS[options.name]
    measure(options.rows or usual_rows)
