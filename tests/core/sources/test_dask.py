"""What is particular to Dask: frames, laziness, lost workers, and the scheduler's address."""

import os
import signal
import socket
import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from dask.callbacks import Callback
from sklearn.base import clone

import steepest as st
from steepest.core.engine import workers
from steepest.core.engine.cluster import connected
from steepest.core.engine.spool import Spool
from steepest.core.estimator import Estimator


def blobs(rows=4000):
    r = np.random.default_rng(0)
    X = r.normal(size=(rows, 4)) + r.normal(size=(6, 4))[np.arange(rows) * 6 // rows]
    return X, (X @ [1, -1, 0.5, 0] + r.logistic(size=rows) > 0) * 1


def sales(rows=900):
    """Sorted by town, so that each partition has other levels."""
    r = np.random.default_rng(0)
    frame = pd.DataFrame({"area": r.normal(size=rows), "town": np.repeat(list("cab"), rows // 3)})
    frame["floor"] = pd.Categorical(r.integers(1, 4, rows), [3, 2, 1])
    frame["price"] = frame.area + (frame.town == "a") + r.normal(size=rows)
    return frame


def test_frames_with_categories_and_an_empty_partition(client):
    frame = sales()
    frame.loc[150:320, "area"] = 99
    frame, lazy = (each[each.area < 99] for each in (frame, dd.from_pandas(frame, npartitions=6)))
    expected = st.LinearRegression().fit(frame.drop(columns="price"), frame.price)
    features = lazy.drop(columns="price")
    for given in ((lazy, "price"), (features, lazy.price), (features, frame.price.to_numpy())):
        found = st.LinearRegression().fit(*given)
        np.testing.assert_allclose(found.coef_, expected.coef_)
        assert found.summary().terms == expected.summary().terms
    np.testing.assert_allclose(found.predict(lazy).compute(), expected.predict(frame))
    assert found.score(lazy, "price") == pytest.approx(expected.score(frame, frame.price))


def test_a_target_cut_otherwise_than_the_frame(client):
    frame = sales()
    X, y = dd.from_pandas(frame[["area"]], npartitions=4), dd.from_pandas(frame.town, npartitions=3)
    expected = st.GaussianNB().fit(frame[["area"]], frame.town)
    np.testing.assert_allclose(st.GaussianNB().fit(X, y).theta_, expected.theta_)
    with pytest.raises(st.InputError, match="X has 900 rows and y has 600"):
        st.GaussianNB().fit(X, y.partitions[:2])


def test_arrays_of_unknown_height():
    X, y = blobs()
    lazy_X, lazy_y = da.from_array(X, 500), da.from_array(y, 500)
    kept, lazy_kept = X[:, 0] > 0, lazy_X[:, 0] > 0
    found = st.Ridge().fit(lazy_X[lazy_kept], lazy_y[lazy_kept])
    expected = st.Ridge().fit(X[kept], y[kept])
    np.testing.assert_allclose(
        found.predict(lazy_X[lazy_kept]).compute(), expected.predict(X[kept])
    )


@pytest.mark.parametrize(
    "model", [st.LogisticRegression(), st.SVC(), st.MLPRegressor(max_iter=5, tol=0)]
)
def test_predictions_are_lazy_and_outlast_a_refit(model):
    X, y = blobs(300)
    model, started = clone(model).fit(da.from_array(X, 100), da.from_array(y, 100)), []
    expected = model.predict(X)
    with Callback(start=started.append):
        lazy = model.predict(da.from_array(X, 100))
        assert not started
        model.fit(X, 1 - y)
        np.testing.assert_allclose(lazy.compute(), expected, rtol=1e-5)
        assert started


def test_many_partitions_merge_as_a_tree():
    X, _ = blobs()
    found = st.PCA().fit(da.from_array(X, (97, 4)))
    np.testing.assert_allclose(found.components_, st.PCA().fit(X).components_, atol=1e-10)


def test_lazy_labels_are_saved(tmp_path):
    X, _ = blobs()
    model = st.KMeans(3).fit(da.from_array(X, (900, 4)))
    assert isinstance(model.labels_, da.Array)
    st.save(model, tmp_path / "model.safetensors")
    np.testing.assert_array_equal(st.load(tmp_path).labels_, model.predict(X))


@pytest.mark.parametrize("model", [st.KMeans(9), st.LogisticRegression()])
def test_a_worker_killed_in_the_middle_of_a_fit(model, client, monkeypatch):
    X, y = blobs()
    lazy = da.from_array(X, (500, 4)), da.from_array(y, 500)
    expected, killed, steps = clone(model).fit(*lazy), [], []

    def kill_at_the_second(_=None):
        steps.append(None)
        if len(steps) == 2:
            holder = max((held := client.has_what()), key=lambda worker: len(held[worker]))
            killed.append(client.run(os.getpid)[holder])
            os.kill(killed[0], signal.SIGKILL)
        return False

    monkeypatch.setattr(Estimator, "_on_step", staticmethod(kill_at_the_second))
    found = clone(model).fit(*lazy)
    assert killed and len(steps) > 2
    for name in {"cluster_centers_", "labels_", "coef_", "n_iter_"}.intersection(vars(expected)):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))
    client.wait_for_workers(2)
    assert killed[0] not in client.run(os.getpid).values()


TUNED = [
    (st.LogisticRegression(), {"C": [1e-4, 1.0]}, "neg_log_loss"),
    (st.Ridge(), {"alpha": [1.0, 1e4]}, None),
    (st.GaussianNB(), {"var_smoothing": [1e-9, 5.0]}, "roc_auc"),
    (st.SVC(), {"C": [0.01, 0.1, 1.0]}, None),
]


@pytest.mark.parametrize(("model", "grid", "scoring"), TUNED)
def test_tune_works_on_the_cluster(model, grid, scoring, client, monkeypatch):
    X, y = blobs(600)
    expected = st.tune(model, X, y, grid, 3, scoring)
    calls, original = [], workers._calls
    monkeypatch.setattr(workers, "_calls", lambda *given: calls.append(1) or original(*given))
    found = st.tune(model, da.from_array(X, (250, 4)), da.from_array(y, 200), grid, 3, scoring)
    assert calls and found.best_params_ == expected.best_params_
    for fold in range(3):
        scores = (each.cv_results_[f"split{fold}_test_score"] for each in (found, expected))
        np.testing.assert_allclose(*scores, rtol=1e-5)
    np.testing.assert_allclose(found.predict(X), expected.predict(X))


def test_tune_joins_a_scheduler(cluster):
    (X, y), (model, grid, _) = blobs(300), TUNED[-1]
    before = cluster.run(lambda dask_worker: dask_worker.state.executed_count)
    found = st.tune(model, X, y, grid, scheduler=cluster.scheduler.address)
    after = cluster.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(after.values()) - sum(before.values()) >= 5
    assert found.best_score_ == pytest.approx(st.tune(model, X, y, grid).best_score_)


def test_a_learning_curve_of_rows_in_parts():
    X, y = blobs(600)
    found = st.learning_curve(st.GaussianNB(), da.from_array(X, (250, 4)), y, cv=2)
    np.testing.assert_allclose(found[1:], st.learning_curve(st.GaussianNB(), X, y, cv=2)[1:])


@pytest.fixture
def joined(cluster):
    with connected(cluster.scheduler.address) as connection:
        yield connection


@pytest.mark.parametrize("sees_the_file", [True, False])
def test_a_spool_is_shared_with_workers_near_and_far(sees_the_file, joined, monkeypatch):
    X, y = blobs()
    if not sees_the_file:
        monkeypatch.setattr(joined.client, "run", lambda *_: {"far": False})
    with Spool() as spool:
        for part in np.split(np.arange(len(X)), 4):
            spool.append(X[part], target=y[part])
        found = st.LogisticRegression().fit(joined.share(spool), "target")
    np.testing.assert_allclose(found.coef_, st.LogisticRegression().fit(X, y).coef_, rtol=1e-4)


def test_a_local_cluster_listens_on_loopback_alone(cluster):
    processes = [psutil.Process(), *map(psutil.Process, cluster.run(os.getpid).values())]
    sockets = [each for process in processes for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("steepest.core.engine.cluster._SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(st.InputError, match=address), connected(address):
            pass
    assert dask.config.get("scheduler", None) is None


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[dask\]"'), connected("local"):
        pass


def test_a_script_without_a_main_guard_can_start_a_local_cluster(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from steepest.core.engine.cluster import connected\n"
        "print('begun')\n"
        "with connected('local') as cluster:\n"
        "    print(cluster.client.submit(lambda: 6 * 7).result())\n"
        "print(__file__)\n"
    )
    printed = subprocess.check_output([sys.executable, script], text=True)
    assert printed.splitlines() == ["begun", "42", str(script)]


def test_an_array_beside_a_series_and_an_array_without_rows():
    frame = sales()
    lazy = dd.from_pandas(frame, npartitions=3)
    model = st.Ridge().fit(lazy[["area"]].to_dask_array(lengths=True), lazy.price)
    np.testing.assert_allclose(model.coef_, st.Ridge().fit(frame[["area"]], frame.price).coef_)
    assert model.predict(da.zeros((0, 1))).compute().shape == (0,)
