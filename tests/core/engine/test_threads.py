"""Answers do not depend on threads, concurrent callers or forks; and X is not copied."""

import multiprocessing
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from threadpoolctl import threadpool_info, threadpool_limits

from steepest import GLM, LinearRegression, LogisticRegression
from steepest.core.engine.threads import fold_tasks, run_tasks, serial_blas


def everything_fitted(form=np.asarray):
    r = np.random.default_rng(0)
    X = r.normal(size=(60_000, 40))
    y = r.poisson(np.exp(X[:, 0] / 2))
    fits = [
        LinearRegression().fit(form(X), y),
        LinearRegression().fit(form(X.reshape(4000, 600)), y[:4000]),
        LogisticRegression().fit(form(X), y > 0),
        LogisticRegression().fit(form(X), y.clip(0, 2)),
        GLM("poisson").fit(form(X), y),
    ]
    return np.concatenate([*(fit.coef_.ravel() for fit in fits), fits[-1].predict(form(X))])


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


@pytest.mark.parametrize(
    "form", [np.asarray, lambda X: scipy.sparse.csr_array(X * (X > 1))], ids=["dense", "sparse"]
)
def test_identical_on_any_number_of_threads(form):
    results = []
    for threads in (1, 2, 5):
        with threadpool_limits(threads):
            results.append(everything_fitted(form))
    assert all(np.array_equal(result, results[0]) for result in results)


@pytest.mark.parametrize("threads", [1, 3])
def test_the_pool_is_as_wide_as_blas(threads):
    seen, together = set(), threading.Barrier(threads, timeout=30)

    def task(_):
        seen.add(threading.get_ident())
        together.wait()

    with threadpool_limits(threads):
        run_tasks(task, 6)
    assert len(seen) == threads


def test_concurrent_callers():
    before, alone = blas_threads(), everything_fitted()
    with ThreadPoolExecutor(4) as callers:
        results = list(callers.map(lambda _: everything_fitted(), range(4)))
    assert all(np.array_equal(result, alone) for result in results)
    assert blas_threads() == before


@pytest.mark.filterwarnings("ignore:.*fork")  # Said by Python, and by JAX if a test has loaded it
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_after_a_fork():
    in_parent = everything_fitted()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(everything_fitted).get(120), in_parent)


AFTER_THE_MAIN_THREAD = """
import threading
from steepest.core.engine.threads import fold_tasks

def late():
    threading.main_thread().join()
    print(fold_tasks(str, 4, str.__add__))

threading.Thread(target=late).start()
"""


def test_a_thread_can_work_after_the_main_one_has_ended():
    assert subprocess.check_output([sys.executable, "-c", AFTER_THE_MAIN_THREAD]).strip() == b"0123"


def test_the_limit_holds_where_no_blas_can_be_asked(monkeypatch):
    monkeypatch.setattr("steepest.core.engine.threads._blas_libraries", lambda per_thread: [])
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    with serial_blas as count:
        assert count == 7


def test_nested_tasks_merge_in_order():
    def letters(outer):
        return fold_tasks(lambda inner: f"{outer}{inner} ", 3, str.__add__)

    with threadpool_limits(2):
        assert fold_tasks(letters, 3, str.__add__) == "00 01 02 10 11 12 20 21 22 "


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_a_failure_stops_the_other_tasks(error):
    before, started = blas_threads(), []

    def task(number):
        started.append(number)
        if number == 3:
            raise error

    with pytest.raises(error):
        run_tasks(task, 10_000_000)
    assert len(started) < 5_000_000
    assert blas_threads() == before


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    "model", [LinearRegression(), LogisticRegression(), GLM("poisson")], ids=repr
)
def test_x_is_not_copied(model, dtype, order):
    r = np.random.default_rng(0)
    X, y = np.asarray(r.random((400_000, 40), dtype), order=order), r.integers(0, 2, 400_000)
    with threadpool_limits(2):
        model.fit(X, y).predict(X)  # Compiles
        tracemalloc.start()
        model.fit(X, y).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < X.nbytes / 4
