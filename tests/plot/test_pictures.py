"""What is drawn is where the mathematics says it is."""

import io
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from matplotlib import pyplot
from matplotlib.collections import PathCollection
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from steepest import (
    GLM,
    SVC,
    FactorAnalysis,
    GaussianHMM,
    GaussianMixture,
    LinearRegression,
    LogisticRegression,
    Ridge,
    plot,
)
from steepest.errors import InputError
from steepest.models.linear.cost_slice import CostSlice
from steepest.models.linear.perceptron import Perceptron
from steepest.models.neural.classifier import MLPClassifier

matplotlib.use("agg")

R = np.random.default_rng(0)
X = R.normal(size=(80, 2)) * [1, 3] + [2, 10]
SIGNAL = X @ [1, 0.3] - 5
LABELS, COUNTS = 1 * (SIGNAL + R.normal(size=80) / 2 > 0), R.poisson(np.exp(SIGNAL / 2))


@pytest.fixture
def ax():
    return Figure().add_subplot()


def lines_of(ax):
    """Each contour level that is drawn as a line, and its points."""
    return [
        (level, path.vertices[path.codes != path.CLOSEPOLY])
        for drawn in ax.collections
        if isinstance(drawn, ContourSet) and not drawn.filled
        for level, path in zip(drawn.levels, drawn.get_paths(), strict=True)
    ]


def scattered(ax):
    return [np.array(one.get_offsets()) for one in ax.collections if type(one) is PathCollection]


@pytest.mark.parametrize(
    ("model", "y", "extra"),
    [
        (LinearRegression(solver="gd"), SIGNAL + COUNTS, {}),
        (Ridge(30, solver="gd"), SIGNAL, {"sample_weight": 1.0 + COUNTS}),
        (LogisticRegression(C=0.1, class_weight="balanced", solver="newton"), LABELS, {}),
        (LogisticRegression("l1", C=0.5), LABELS, {}),
        (GLM("poisson", alpha=0.1, solver="newton"), COUNTS, {"exposure": 1.0 + LABELS}),
    ],
)
def test_the_surface_holds_the_solvers_own_costs(model, y, extra):
    model.fit(X[:, :1], y, **extra)
    cost = CostSlice(model, X[:, :1], y, None, **extra)
    np.testing.assert_allclose(cost(cost.path), model.history_.cost, rtol=1e-6)


def test_contours_join_equal_costs_and_the_path_is_the_history(ax):
    model = LinearRegression(solver="gd").fit(X, SIGNAL + COUNTS)
    assert plot.cost_contours(model, X, SIGNAL + COUNTS, parameters=("x1", 0), ax=ax) is ax
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), model.history_.parameters[:, [2, 0]])
    assert len(lines_of(ax)) > 8
    for level, points in lines_of(ax):
        errors = points @ [X[:, 1], np.ones(80)] + model.coef_[0] * X[:, 0] - SIGNAL - COUNTS
        np.testing.assert_allclose((errors**2).mean(axis=1) / 2, level, rtol=0.02)


def test_the_courses_descent_starts_and_ends_at_the_published_costs(shared):
    table = np.loadtxt(shared("course/ex1data1.txt"), delimiter=",")
    model = LinearRegression(solver="gd", learning_rate=0.01, max_iter=1500, tol=0)
    ax = plot.cost_surface(model.fit(table[:, :1], table[:, 1]), table[:, :1], table[:, 1])
    path = np.transpose(ax.lines[0].get_data_3d())
    pyplot.close(ax.figure)
    expected = [[0, 0, 32.072734], [-3.630291, 1.166362, 4.483388]]
    np.testing.assert_allclose(path[[0, -1]], expected, atol=1e-6)


@pytest.mark.parametrize("y", [SIGNAL, np.zeros(80)])
def test_an_exact_fit_is_a_point_inside_the_window(ax, y):
    model = LinearRegression().fit(X, y)
    plot.cost_contours(model, X, y, ax=ax)
    (point,) = ax.lines[0].get_xydata()
    np.testing.assert_array_equal(point, model.coef_)
    assert ax.viewLim.fully_contains(*point)


def test_cost_by_step_draws_each_models_record(ax):
    models = {
        "linear": make_pipeline(StandardScaler(), LogisticRegression(solver="gd")),
        "network": MLPClassifier(max_iter=9, tol=0),
        "perceptron": Perceptron(),
    }
    linear, network, perceptron = (model.fit(X, LABELS) for model in models.values())
    plot.cost_by_step(models, ax=ax)
    records = (linear[-1].history_.cost, network.loss_curve_, perceptron.mistakes_)
    for line, record in zip(ax.lines, records, strict=True):
        np.testing.assert_array_equal(line.get_ydata(), record)


@pytest.mark.parametrize("scaled", [False, True])
def test_margins_and_support_vectors(ax, scaled):
    machine = SVC(kernel="linear")
    model = (make_pipeline(StandardScaler(), machine) if scaled else machine).fit(X, LABELS)
    plot.decision_boundary(model, X, LABELS, resolution=40, ax=ax)
    values = [model.decision_function(points) for _, points in lines_of(ax)]
    for found, expected in zip(values, (0, -1, 1), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)
    np.testing.assert_array_equal(scattered(ax)[-1], X[machine.support_])


def test_other_rows_than_a_pipelines_own_get_no_rings(ax):
    model = make_pipeline(StandardScaler(), SVC()).fit(X, LABELS)
    plot.decision_boundary(model, X + 0.1, LABELS, resolution=20, ax=ax)
    assert len(scattered(ax)) == 2


def test_the_line_follows_predict_where_a_threshold_has_moved_it(ax):
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.9).fit(X, LABELS)
    plot.decision_boundary(model, X, ax=ax)
    np.testing.assert_allclose(model.predict_proba(lines_of(ax)[0][1])[:, 1], 0.9, atol=0.01)


@pytest.mark.parametrize(
    "form", [np.array, scipy.sparse.csr_array, pd.DataFrame, lambda X: pl.DataFrame(X, list("abc"))]
)
def test_other_columns_are_held_at_their_medians(ax, form):
    wide = np.c_[X[:79, 0], X[:79, 1] ** 2, X[:79, 1]]
    search = GridSearchCV(LogisticRegression(), {"C": [1]}, cv=2).fit(form(wide), LABELS[:79])
    plot.decision_boundary(search, form(wide), LABELS[:79], features=(2, 0), resolution=30, ax=ax)
    third, first = lines_of(ax)[0][1].T
    rows = np.c_[first, np.full(len(first), np.median(wide[:, 1])), third]
    np.testing.assert_allclose(search.decision_function(form(rows)), 0, atol=1e-9)


def test_users_text_stays_text(ax):
    names, classes = ["$ from \\bad{ to $", "a\x1b<b>"], np.array(["_low", "$5 or $6"])
    frame = pd.DataFrame(X, columns=names, index=range(80, 0, -1)).assign(town=list("abca") * 20)
    model = LogisticRegression().fit(frame, classes[LABELS])
    plot.decision_boundary(model, frame, classes[LABELS], features=names, resolution=20, ax=ax)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.BytesIO(), format="svg")
    shown = {node.text for node in ElementTree.fromstring(svg.getvalue()).iter()}
    assert {names[0], "a <b>", *classes} <= shown


def test_what_cannot_be_drawn_is_named(ax):
    line, wide = LinearRegression().fit(X, SIGNAL), np.c_[X, COUNTS]
    for draw, words in (
        (lambda: plot.decision_boundary(line, X, ax=ax), "needs a classifier"),
        (lambda: plot.decision_boundary(SVC().fit(wide, LABELS), wide, ax=ax), "features="),
        (lambda: plot.cost_surface(line, X, SIGNAL, ax=ax), "projection='3d'"),
        (lambda: plot.cost_contours(line, X, SIGNAL, parameters=("x0", "x11"), ax=ax), "mean 'x1'"),
        (lambda: plot.cost_by_step(SVC().fit(X, LABELS), ax=ax), "no record"),
    ):
        with pytest.raises(InputError, match=words):
            draw()


@pytest.mark.parametrize(
    ("model", "record"),
    [
        (GaussianMixture(2), "lower_bounds_"),
        (FactorAnalysis(1), "loglike_"),
        (GaussianHMM(2), "log_likelihoods_"),
    ],
)
def test_cost_by_step_draws_the_likelihood_of_em(ax, model, record):
    random = np.random.default_rng(0)
    rows = np.repeat([[0.0], [4.0]], 100, axis=0) + random.normal(size=(200, 4))
    plot.cost_by_step(model.fit(rows), ax=ax)
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), getattr(model, record))
    assert ax.get_ylabel().endswith("log-likelihood")
    with pytest.raises(InputError, match="above zero"):
        plot.cost_by_step(model, log=True, ax=ax)


def test_what_is_no_estimator_is_refused(ax):
    with pytest.raises(InputError, match="Give a fitted estimator"):
        plot.cost_by_step([3.0, 2.0, 1.0], ax=ax)
