"""What every decomposition owes its users."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

import steepest
from steepest.errors import InputError
from steepest.models.decomposition.factors import FactorAnalysis
from steepest.models.decomposition.ica import ICA
from steepest.models.decomposition.pca import PCA

MODELS = [PCA(2), FactorAnalysis(2, rotation="varimax"), ICA()]
each_model = pytest.mark.parametrize("model", MODELS, ids=repr)


def mixed(rows, columns=7):
    r = np.random.default_rng(0)
    X = r.laplace(size=(rows, 2)) @ r.normal(size=(2, columns)) + r.laplace(size=(rows, columns))
    return np.round(X * 1024) / 1024  # So that a shift rounds nothing


@pytest.mark.filterwarnings("ignore:The factors leave no noise")
@parametrize_with_checks([PCA(), PCA(2, whiten=True), FactorAnalysis(), FactorAnalysis(2), ICA()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@each_model
@pytest.mark.parametrize("change", ["shift", "scale", "order", "weights"])
def test_invariance(model, change):
    X, r = mixed(600), np.random.default_rng(1)
    weight = r.integers(0, 4, 600) if change == "weights" else None
    expected, new = clone(model).fit(X, sample_weight=weight).transform(X), X
    if change == "shift":
        X = new = X + np.array([1e8, -1e5, 0, 0, 0, 0, 1])
    elif change == "scale" and isinstance(model, PCA):  # Its answer is in the columns' units
        X, new, expected = X * 4, X * 4, expected * 4
    elif change == "scale":
        X = new = X * np.logspace(-9, 9, 7)
    else:
        X = r.permutation(X) if weight is None else X.repeat(weight, axis=0)
    assert_allclose(clone(model).fit(X).transform(new), expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore:The factors leave no noise")
@pytest.mark.parametrize("model", [*MODELS[:2], PCA(0.9, whiten=True)], ids=repr)
@pytest.mark.parametrize("shape", [(500, 7), (40, 150)])
@pytest.mark.parametrize("first", ["fit", "partial_fit"])
def test_batches_give_the_model_of_one_fit(model, shape, first):
    X = mixed(*shape) + 1e6
    weight = np.random.default_rng(1).integers(1, 4, len(X))
    cuts = [12, 13, 30] if first == "fit" and shape[1] < 10 else [1, 3, 4, 30]
    whole, parts = clone(model).fit(X, sample_weight=weight), clone(model)
    for rows in np.split(np.arange(len(X)), cuts):
        method = first if rows[0] == 0 and len(rows) > 1 else "partial_fit"
        getattr(parts, method)(X[rows], sample_weight=weight[rows])
    assert_allclose(parts.transform(X), whole.transform(X), atol=1e-5)
    assert_allclose(parts.noise_variance_, whole.noise_variance_, rtol=1e-5)


@each_model
def test_identical_on_any_number_of_threads(model):
    X = mixed(60_000)
    with threadpool_limits(2):
        both = clone(model).fit_transform(X)
    assert_array_equal(clone(model).fit_transform(X), both)


@each_model
def test_frames_and_files(model, tmp_path):
    X = pd.DataFrame(mixed(300), columns=list("abcdefg"))
    model = clone(model).fit(X)
    steepest.save(model, tmp_path / "model.safetensors")
    loaded = steepest.load(tmp_path / "model.safetensors")
    assert_array_equal(loaded.transform(X[X.columns[::-1]]), model.transform(X))
    assert list(model.set_output(transform="pandas").transform(X))[1].endswith("1")
    X.loc[5, "c"] = np.nan
    for method in (model.transform, model.fit):
        with pytest.raises(InputError, match="NaN in row 5, column 'c'"):
            method(X)


@each_model
def test_a_file_whose_shapes_disagree_is_refused(model):
    model = clone(model).fit(mixed(300))
    model.components_ = model.components_[:, :-1]
    with pytest.raises(InputError, match="components_"):
        model._check_state()
