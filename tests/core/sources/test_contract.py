"""Every pass-based model gives one answer, wherever its rows are."""

import functools
import re
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.neighbors import NearestCentroid

import steepest as st
from steepest.core import rowwise
from steepest.core.engine import device, part_rows
from steepest.core.estimator import Estimator
from tests.core.sources.homes import DEVICES, HOMES, in_memory

ROWS, WIDTH = 2400, 5


@functools.cache
def table(rows=ROWS, width=WIDTH):
    """Sorted by class, so that most parts lack some."""
    r = np.random.default_rng(0)
    group = np.sort(r.choice(3, rows, p=[0.5, 0.3, 0.2]))
    Z = r.laplace(size=(rows, width)) @ (np.eye(width) + 0.3 * r.normal(size=(width, width)))
    Z += 1.5 * r.normal(size=(3, width))[group] + 3 * r.normal(size=(rows, 1))
    eta = Z @ r.normal(size=width) / (4 * np.sqrt(width))
    weight = r.integers(0, 3, rows) * 1.5
    weight[: rows // 100] = 0  # A whole part weighs nothing
    return {
        "X": Z * np.geomspace(0.5, 4, width) + 100,
        "noisy copies": Z[:, :1] + 3 * r.normal(size=(rows, width)),
        "counts": r.poisson(np.exp(Z / 6)).astype(float),
        "number": eta + r.normal(size=rows),
        "two numbers": np.c_[eta, -eta] + r.normal(size=(rows, 2)),
        "count": r.negative_binomial(3, 3 / (3 + np.exp(eta / 2))).astype(float),
        "amount": r.gamma(2, np.exp(eta / 2)),
        "class": group * 10,
        "word": np.array(["ant", "bee", "cow"], object)[group],
        "flag": (group > 0) * 1,
        "sample_weight": weight,
        "exposure": r.uniform(0.5, 2, rows),
    }


CASES = {
    "least squares": (st.LinearRegression(), "number"),
    "two targets": (st.LinearRegression(), "two numbers"),
    "ridge": (st.Ridge(30.0), "number"),
    "batch descent": (st.Ridge(solver="gd", tol=0, max_iter=5), "number"),
    "lasso": (st.Lasso(0.05), "number"),
    "elastic net": (st.ElasticNet(0.05), "number"),
    "bayesian": (st.BayesianRidge(), "number"),
    "logistic": (st.LogisticRegression(tol=1e-9), "flag"),
    "unpenalised": (st.LogisticRegression(C=np.inf, tol=1e-9), "flag"),
    "softmax": (st.LogisticRegression(class_weight="balanced", tol=1e-9), "word"),
    "l1 logistic": (st.LogisticRegression(l1_ratio=1, C=0.02, tol=1e-9), "flag"),
    "poisson": (st.GLM("poisson", tol=1e-9), "count"),
    "gamma": (st.GLM("gamma", tol=1e-9), "amount"),
    "tweedie": (st.GLM("tweedie", power=2.5, alpha=0.01, tol=1e-9), "amount"),
    "negative binomial": (st.GLM("negative_binomial", tol=1e-9), "count"),
    "firth": (st.GLM("binomial", firth=True, tol=1e-9), "flag"),
    "lda": (st.LinearDiscriminantAnalysis(), "class"),
    "shrunk lda": (st.LinearDiscriminantAnalysis("lsqr", "auto"), "flag"),
    "qda": (st.QuadraticDiscriminantAnalysis(), "word"),
    "gaussian bayes": (st.GaussianNB(), "class"),
    "multinomial bayes": (st.MultinomialNB(), "class"),
    "bernoulli bayes": (st.BernoulliNB(), "flag"),
    "mixed bayes": (st.NaiveBayes(), "word"),
    "pca": (st.PCA(3, whiten=True), None),
    "factors": (st.FactorAnalysis(1), None),
    "ica": (st.ICA(tol=1e-9), None),
    "k-means": (st.KMeans(4), None),
    "mixture": (st.GaussianMixture(3, tol=1e-10), None),
    "diagonal mixture": (st.GaussianMixture(2, covariance_type="diag", tol=1e-10), None),
    "anomalies": (st.GaussianAnomalyDetector(), None),
    "full anomalies": (st.GaussianAnomalyDetector(covariance_type="full"), None),
}
OTHER_FEATURES = {
    "multinomial bayes": "counts",
    "bernoulli bayes": "counts",
    "factors": "noisy copies",
}
# Each round trip to a cluster takes milliseconds, and these make hundreds
SLOW_ON_DASK = {"negative binomial", "firth", "l1 logistic", "diagonal mixture", "tweedie"}


def arguments(name, weighted, data):
    target = CASES[name][1]
    columns = {} if target is None else {"y": data[target]}
    if weighted:
        columns["sample_weight"] = data["sample_weight"]
    if name == "poisson":
        columns["exposure"] = data["exposure"]
    return data[OTHER_FEATURES.get(name, "X")], columns


def assert_close(found, expected):
    found, expected = in_memory(found), np.asarray(expected)
    assert found.shape == expected.shape
    if expected.dtype.kind == "f":
        size = np.abs(expected[np.isfinite(expected)]).max(initial=1e-3)
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6 * size)
    else:
        np.testing.assert_array_equal(found, expected)


def assert_same_fit(found, expected):
    history = ("n_iter_", "history_", "lower_bounds_", "loglike_", "dual_gap_")
    names = [n for n in vars(expected) if n.endswith("_") and n[0] != "_" and n not in history]
    assert len(names) > 2
    for name in names:
        assert_close(getattr(found, name), getattr(expected, name))


def move(home, X, columns, request):
    if home == "dask":
        request.getfixturevalue("client")
    return HOMES[home](X, columns, request.getfixturevalue("tmp_path"))


def test_every_pass_based_model_has_a_case():
    public = (getattr(st, name) for name in dir(st))
    models = {c for c in public if isinstance(c, type) and issubclass(c, Estimator)}
    covered = {type(model) for model, _ in CASES.values()} | {st.GaussianHMM, st.CategoricalHMM}
    assert {model for model in models if model._is_pass_based} <= covered


@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("home", HOMES)
def test_same_fit_and_answers(home, name, weighted, request, monkeypatch):
    monkeypatch.setattr(device, "_TILE_CELLS", 7000)
    data = table(600) if home == "dask" and name in SLOW_ON_DASK else table()
    X, columns = arguments(name, weighted, data)
    expected = clone(CASES[name][0]).fit(X, **columns)
    there, given = move(home, X, columns, request)
    found = clone(CASES[name][0]).fit(there, **given)
    assert_same_fit(found, expected)
    if hasattr(expected, "summary"):
        assert_close(found.summary().standard_errors, expected.summary().standard_errors)
    if weighted:
        return
    for method in set(rowwise.ANSWERS).intersection(dir(expected)) - {"inverse_transform"}:
        answer, right = getattr(found, method)(there), getattr(expected, method)(X)
        assert_close(answer, right)
        if home == "dask":
            assert isinstance(answer, da.Array)
        if home in DEVICES and right.dtype.kind != "O":
            assert answer.device == there.device
    if hasattr(expected, "score"):
        y = columns.get("y") if home in ("spool", "stream") else given.get("y")
        assert found.score(there, y) == pytest.approx(expected.score(X, columns.get("y")))


@pytest.mark.parametrize("kind", [st.GaussianHMM, st.CategoricalHMM])
@pytest.mark.parametrize("home", HOMES)
def test_sequences_that_the_parts_cut_through(home, kind, request):
    r, state = np.random.default_rng(0), np.arange(ROWS) // 40 % 2
    X = (3.0 * state + r.normal(size=ROWS))[:, None]
    X = X if kind is st.GaussianHMM else np.digitize(X, [0.5, 2.5]) * 1.0
    lengths = [3, 1200, 97, 600, 500]
    there, _ = move(home, X, {}, request)
    found, expected = (kind(2, tol=1e-9).fit(rows, lengths) for rows in (there, X))
    assert_close(found.transmat_, expected.transmat_)
    assert_close(found.predict_proba(there, lengths), expected.predict_proba(X, lengths))
    assert found.score(there, lengths) == pytest.approx(expected.score(X, lengths))


LARGE = ["least squares", "logistic", "lda", "pca", "ica", "k-means", "mixture", "anomalies"]


@pytest.mark.parametrize("name", LARGE)
@pytest.mark.parametrize("home", ["spool", "dask", *DEVICES])
def test_many_rows_are_sampled_alike_and_never_gathered(home, name, request, monkeypatch):
    """Here the fits start from samples, and draw rows by their errors."""
    X, columns = arguments(name, name != "pca", table(160_000, 4))
    expected = clone(CASES[name][0]).fit(X, **columns)
    gathered = [0]
    for kind in (part_rows.PartRows, device.DeviceRows):
        monkeypatch.setattr(kind, "held", noting_rows(kind.held, gathered))
    monkeypatch.setattr(part_rows.PartRows, "map", noting_rows(part_rows.PartRows.map, gathered))
    there, given = move(home, X, columns, request)
    assert_same_fit(clone(CASES[name][0]).fit(there, **given), expected)
    assert max(gathered) <= len(X) / 8


def noting_rows(method, counts):
    def noted(rows, *args):
        counts.append(rows.n_rows)
        return method(rows, *args)

    return noted


SPARSE = {
    "ridge": (st.Ridge(tol=1e-12), "number"),
    "lasso": (st.Lasso(0.001, tol=1e-9), "number"),
    "logistic": (st.LogisticRegression(tol=1e-9), "word"),
    "bayes": (st.MultinomialNB(), "class"),
    "pca": (st.PCA(2, tol=1e-10), None),
    "k-means": (st.KMeans(3), None),
}


@pytest.mark.parametrize("name", SPARSE)
@pytest.mark.parametrize("home", ["spool", "dask"])
def test_wide_sparse_rows(home, name, request):
    X = scipy.sparse.random_array((600, 1500), density=0.01, rng=0, format="csr")
    model, target = SPARSE[name]
    columns = {} if target is None else {"y": table(600)[target]}
    there, given = move(home, X, columns, request)
    assert_same_fit(clone(model).fit(there, **given), clone(model).fit(X, **columns))


@pytest.mark.parametrize("home", HOMES)
def test_redundant_float32_columns_take_a_second_pass(home, request):
    data = table(20_000)
    X = np.c_[data["X"], data["X"][:, 0]].astype(np.float32)
    there, given = move(home, X, {"y": data["number"]}, request)
    expected = st.LinearRegression().fit(X, data["number"])
    assert_same_fit(st.LinearRegression().fit(there, **given), expected)


@pytest.mark.parametrize("home", HOMES)
def test_empty_clusters_get_the_same_rows(home, request):
    X = table()["X"]
    model = st.KMeans(4, init=np.r_[X[:2], X[:2] + 1e4])
    there, _ = move(home, X, {}, request)
    assert_same_fit(clone(model).fit(there), clone(model).fit(X))


@pytest.mark.parametrize("home", HOMES)
def test_deviations_offsets_and_inverses(home, request):
    data = table()
    X, y = data["X"], data["count"]
    there, given = move(home, X, {"exposure": data["exposure"]}, request)
    glm, bayes, pca = st.GLM("poisson").fit(X, y), st.BayesianRidge().fit(X, y), st.PCA().fit(X)
    assert_close(glm.predict(there, **given), glm.predict(X, exposure=data["exposure"]))
    assert_close(bayes.predict(there, return_std=True)[1], bayes.predict(X, return_std=True)[1])
    assert_close(pca.inverse_transform(pca.transform(there)), X)


@pytest.mark.parametrize("name", ["least squares", "logistic", "qda", "k-means", "mixture", "pca"])
@pytest.mark.parametrize("home", HOMES)
def test_a_bad_cell_is_named_by_its_place_in_the_whole(home, name, request):
    X, columns = arguments(name, False, table())
    spoiled = X.copy()
    spoiled[[1777, 2000], [3, 1]] = np.nan
    there, given = move(home, spoiled, columns, request)
    model, place = clone(CASES[name][0]), r"NaN in row 1777, column (3|'x3')"
    with pytest.raises(st.InputError, match=place):
        model.fit(there, **given)
    answer = getattr(model.fit(X, **columns), "transform" if name == "pca" else "predict")
    with pytest.raises(st.InputError, match=place):
        in_memory(answer(there))


@pytest.mark.parametrize("home", HOMES)
def test_the_model_that_the_architecture_page_adds(home, request):
    page = (Path(__file__).parents[3] / "docs" / "architecture.md").read_text(encoding="utf-8")
    (code,), names = re.findall(r"```python\n(.*?)```", page, re.DOTALL), {"__name__": "page"}
    assert code.count("\n") < 60
    exec(code, names)
    X, y = (table(160_000, 4)[name] for name in ("X", "class"))
    there, given = move(home, X, {"y": y}, request)
    expected = NearestCentroid().fit(X, y)
    for rows, target in ((X, y), (there, given["y"])):
        model = names["NearestMean"]().fit(rows, target)
        assert_close(model.means_, expected.centroids_)
        assert_close(model.predict(rows), expected.predict(X))
