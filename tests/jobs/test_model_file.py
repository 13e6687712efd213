import os
import signal
import subprocess
import sys
import time
from functools import cached_property

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, is_classifier
from sklearn.linear_model import Ridge as ForeignRidge

import steepest
from steepest import InputError, Ridge, load, save

ESTIMATORS = [
    public
    for public in (getattr(steepest, name) for name in steepest.__all__)
    if isinstance(public, type) and issubclass(public, BaseEstimator)
]
# These take ids, sequences, images or strings, not a table: see their own tests
for name in (
    "CollaborativeFilter",
    "GaussianHMM",
    "CategoricalHMM",
    "ConvNetClassifier",
    "Seq2Seq",
):
    ESTIMATORS.remove(getattr(steepest, name))
X = np.random.default_rng(0).uniform(size=(40, 3))
Y = np.arange(40) % 3 + 1
# Y is noise, which a network goes on memorising until its last step.
converged_or_not = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


@converged_or_not
@pytest.mark.parametrize("cls", ESTIMATORS)
def test_every_public_estimator_comes_back_the_same(cls, path):
    frame, model = pd.DataFrame(X, columns=["a", "b", "é"]), cls()
    model.fit(frame, np.array(["", "no", "yes", "?"])[Y] if is_classifier(model) else Y)
    save(model, path)
    loaded = load(path)
    assert type(loaded) is cls
    assert loaded.get_params() == model.get_params()
    caches = {name for name in vars(model) if isinstance(getattr(cls, name, 0), cached_property)}
    assert vars(loaded).keys() - caches == vars(model).keys() - caches
    methods = [m for m in ("predict", "predict_proba", "transform", "summary") if hasattr(model, m)]
    assert methods
    for method in methods:
        if method == "summary":
            assert str(loaded.summary()) == str(model.summary())
        else:
            assert np.array_equal(getattr(loaded, method)(frame), getattr(model, method)(frame))


@converged_or_not
@pytest.mark.parametrize("cls", ESTIMATORS)
def test_sizes_that_disagree_are_refused_at_load(cls, path):
    model = cls().fit(X, Y)
    model.n_features_in_ = 1000
    save(model, path)
    with pytest.raises(InputError, match="damaged"):
        load(path)


def test_what_cannot_be_saved_changes_no_file(path):
    save(Ridge().fit(X, Y), path.parent)
    before = path.read_bytes()
    with_callable = Ridge().fit(X, Y).set_params(alpha=print)
    for model, cause in [
        (Ridge(), "not fitted"),
        (ForeignRidge().fit(X, Y), "Steepest's own"),
        (with_callable, r"Ridge\.alpha"),
        (type("Ridge", (Ridge,), {})().fit(X, Y), "Steepest's own"),
    ]:
        with pytest.raises(InputError, match=cause):
            save(model, path)
    with pytest.raises(InputError, match="already exists"):
        save(Ridge().fit(X, Y), path, overwrite=False)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_table_is_never_replaced_by_a_model(tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("a,b\n1,2\n3,4\n")
    with pytest.raises(InputError, match="not a model file"):
        save(Ridge().fit(X, Y), table)
    assert table.read_text() == "a,b\n1,2\n3,4\n"


def test_a_missing_model_is_named(tmp_path):
    with pytest.raises(InputError, match=r"no model file .*model\.safetensors"):
        load(tmp_path)


def test_a_new_process_imports_only_the_class_that_it_loads(path):
    save(Ridge().fit(X, Y), path)
    code = "import sys, steepest; steepest.load(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, path], text=True).split()
    assert "steepest.models.linear.least_squares" in modules
    assert "steepest.jobs.trained_model" not in modules


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_at_50_moments_of_saving_leaves_a_whole_model(path):
    models = [Ridge(alpha).fit(X, Y) for alpha in (1.0, 2.0)]
    for model in models:
        model.ballast_ = np.full(250_000, model.alpha)
    start = time.perf_counter()
    save(models[0], path)
    duration = min(time.perf_counter() - start, 0.02)
    found = set()
    for moment in np.random.default_rng(0).uniform(0, 4 * duration, 50):
        started, notify = os.pipe()
        if (child := os.fork()) == 0:
            try:
                os.write(notify, b".")
                for model in models[::-1] * 1000:
                    save(model, path)
            finally:
                os._exit(1)
        os.read(started, 1)
        time.sleep(moment)
        os.kill(child, signal.SIGKILL)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        os.close(started)
        os.close(notify)
        loaded = load(path)
        assert (loaded.ballast_ == loaded.alpha).all()
        found.add(loaded.alpha)
    assert len(found) == 2 or len(list(path.parent.iterdir())) > 1, "no kill came during a save"
