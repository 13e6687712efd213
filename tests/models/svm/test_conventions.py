"""The machines behave as scikit-learn expects, within bounds of time and memory."""

import _thread
import pickle
import signal
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.callback import FitCallback
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

import steepest
from benchmarks.data import documents
from steepest import SVC, SVR, InputError, LinearSVC


def random_folds(estimator):
    reason = "Calibration folds are random, and repeated rows fall into several"
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(checks, reason) if getattr(estimator, "probability", False) else {}


@parametrize_with_checks(
    [
        SVC(),
        SVC(kernel="linear"),
        SVC(probability=True),
        SVR(),
        SVR(kernel="linear"),
        LinearSVC(),
        LinearSVC(loss="squared_hinge"),
    ],
    expected_failed_checks=random_folds,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def noisy(rows, columns=4, classes=2):
    r = np.random.default_rng(0)
    X = r.normal(size=(rows, columns))
    return X, (X[:, :classes] + r.normal(size=(rows, classes))).argmax(axis=1)


FITS = {
    "binary": lambda: (SVC(), *noisy(5000, 20)),
    "cached": lambda: (SVC(), *noisy(2500, 150)),
    "multiclass": lambda: (SVC(), *noisy(3000, classes=4)),
    "probability": lambda: (SVC(probability=True), *noisy(1500, classes=3)),
    "sparse": lambda: (SVC(), *documents(2000, 5000, 20)),
    "regression": lambda: (SVR(), *noisy(3000)),
    "linear kernel": lambda: (SVC(kernel="linear"), *noisy(3000, classes=3)),
    "tall": lambda: (LinearSVC(), *noisy(40_000, classes=3)),
    "text": lambda: (LinearSVC(), *documents(2000, 5000, 20)),
}


def output(model, X):
    methods = ("predict_proba", "decision_function", "predict")
    return next(getattr(model, name) for name in methods if hasattr(model, name))(X)


@pytest.mark.parametrize("name", FITS)
def test_neither_threads_nor_storage_change_a_digit(name, tmp_path):
    model, X, y = FITS[name]()
    with threadpool_limits(1):
        expected = output(model.fit(X, y), X)
    with threadpool_limits(2):
        np.testing.assert_array_equal(output(model.fit(X, y), X), expected)
    steepest.save(model, tmp_path / "model")
    for copy in (steepest.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(output(copy, X), expected)


class StopAt(FitCallback):
    def __init__(self, step):
        self.step, self.seen = step, 0

    def setup(self, estimator, context):
        pass

    def teardown(self, estimator, context):
        pass

    def on_fit_task_begin(self, estimator, context):
        pass

    def on_fit_task_end(self, estimator, context):
        self.seen += context.task_name == "step"
        return self.seen >= self.step


@pytest.mark.parametrize("name", FITS)
def test_a_callback_stops_the_fit_and_leaves_a_model(name):
    model, X, y = FITS[name]()
    callback = StopAt(2)
    model.set_callbacks(callback).fit(X, y)
    assert callback.seen == 2
    assert not model.converged_
    assert np.isfinite(output(model, X)).all()


@pytest.mark.parametrize("classes", [2, 4])
def test_ctrl_c_stops_every_thread_and_undoes_the_fit(classes, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    calls, lock = [], threading.Lock()

    def kernel(a, b):
        with lock:
            calls.append(1)
            if len(calls) == 5:
                _thread.interrupt_main()
        return rbf_kernel(a, b)

    X, y = noisy(8000, classes=classes)
    model = SVC(kernel=kernel, C=100)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert len(calls) < 60
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize(("columns", "most"), [(4, 10e6), (100, 50e6)])
def test_memory_is_far_below_the_kernel_matrixs(columns, most):
    X, y = noisy(10_000, columns)  # The matrix would take 400 MB in float32
    SVC().fit(X[:3000], y[:3000]).predict(X)  # Compiles
    tracemalloc.start()
    try:
        SVC(cache_size=10).fit(X, y).predict(X)
        assert tracemalloc.get_traced_memory()[1] < most
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("model", "other"), [(SVC(), "LinearSVC"), (SVR(), "linear")])
def test_millions_of_rows_are_refused_with_the_estimate_and_the_alternative(model, other):
    with pytest.raises(InputError, match=rf"3,000,000 rows.*about [\d.]+ hours.*{other}"):
        model.fit(np.zeros((3_000_000, 2)), np.arange(3_000_000) % 2)


def test_ids_given_as_classes_are_refused():
    with pytest.raises(InputError, match="is y a class"):
        SVC().fit(noisy(5000)[0], np.arange(5000))


@pytest.mark.parametrize("model", [SVC(), SVC(kernel="linear"), SVR(), LinearSVC()])
@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_array])
def test_a_gap_is_named(model, form):
    X, y = noisy(50)
    model.fit(X, y)
    X[7, 2] = np.nan
    for call in (lambda: model.fit(form(X), y), lambda: model.predict(form(X))):
        with pytest.raises(InputError, match="NaN in row 7, column 2"):
            call()


@pytest.mark.parametrize("model", [SVC(), SVC(kernel="linear"), LinearSVC()])
def test_values_whose_squares_overflow_are_refused(model):
    X, y = noisy(1200)
    with pytest.raises(InputError, match="overflow"):
        model.fit(X * 1e200, y)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        ("precomputed", "square"),
        ("gauss", "kernel must be"),
        (lambda a, b: a.sum(), "each pair of rows"),
        (lambda a, b: a @ b.T * np.nan, "returned NaN"),
    ],
)
def test_bad_kernels_are_named(kernel, message):
    with pytest.raises(InputError, match=message):
        SVC(kernel=kernel).fit(*noisy(30))


@pytest.mark.parametrize("model", [SVC(), LinearSVC()])
def test_a_frame_with_categories(model):
    frame = pd.DataFrame({"x": np.arange(40) / 40, "colour": pd.Categorical(list("rg") * 20)})
    assert model.fit(frame, frame["colour"] == "r").score(frame, frame["colour"] == "r") == 1


def test_a_second_fit_forgets_the_first():
    X, y = noisy(80)
    model = SVC(kernel="linear").fit(X, y)
    for kernel in ("poly", "rbf"):
        values = model.set_params(kernel=kernel).fit(X, y).decision_function(X)
        np.testing.assert_array_equal(values, SVC(kernel=kernel).fit(X, y).decision_function(X))


@pytest.mark.parametrize("name", ["support_vectors_", "dual_coef_", "_centre", "n_support_"])
def test_a_damaged_file_is_refused(name, tmp_path):
    model = SVC().fit(*noisy(80))
    setattr(model, name, getattr(model, name)[..., 1:])
    steepest.save(model, tmp_path / "model")
    with pytest.raises(InputError):
        steepest.load(tmp_path / "model")
