"""The course's figures and NIST's certified values."""

import re

import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_allclose
from sklearn.multiclass import OneVsRestClassifier

from steepest import LinearRegression, LogisticRegression, Ridge
from steepest.core.engine.memory import MemoryRows
from steepest.models.linear.cost import Average, LinearCost
from steepest.models.linear.families import Bernoulli, Gaussian


@pytest.fixture
def course(shared):
    def load(name):
        table = np.loadtxt(shared(f"course/{name}.txt"), delimiter=",")
        return table[:, :-1].copy(), table[:, -1].copy()

    return load


def theta(model):
    return np.append(model.intercept_, model.coef_)


def cost_and_gradient(X, y, family, at, strength=0.0):
    rows = MemoryRows(np.ascontiguousarray(X), {"y": y})
    centre = np.zeros(X.shape[1])
    cost = LinearCost(rows, family, Average.of(rows, family), strength / len(y), centre, True)
    value, gradient = cost.evaluate(cost.point_from(np.array(at, float)))
    return value, np.roll(gradient, 1)


def monomials(X):
    a, b = X.T
    return np.column_stack([a ** (i - j) * b**j for i in range(1, 7) for j in range(i + 1)])


@pytest.mark.parametrize("solver", ["auto", "normal", "newton", "gd"])
def test_portland(course, solver):
    X, y = course("ex1data2")
    model = LinearRegression(solver=solver)
    assert_allclose(theta(model.fit(X[:, :1], y / 1000)), [71.270492, 0.134525], rtol=1e-5)
    assert_allclose(theta(model.fit(X, y / 1000)), [89.597910, 0.139211, -8.738019], rtol=1e-5)
    assert_allclose(model.fit(X, y).predict([[1650, 3]]), 293081.464335, rtol=1e-7)


def test_food_trucks(course):
    X, y = course("ex1data1")
    model = LinearRegression(solver="gd", learning_rate=0.01, max_iter=1500, tol=0).fit(X, y)
    assert_allclose(theta(model), [-3.630291, 1.166362], atol=1e-6)
    assert_allclose(model.history_.cost[[0, -1]], [32.072734, 4.483388], atol=1e-6)
    assert model.history_.parameters.shape == (1501, 2)
    assert not model.converged_
    assert_allclose(cost_and_gradient(X, y, Gaussian(), [-1, 2])[0], 54.242455, atol=1e-6)
    exact = LinearRegression().fit(X, y)
    assert_allclose(theta(exact), [-3.895781, 1.193034], atol=1e-6)
    assert_allclose(exact.history_.cost[-1], 4.476971, atol=1e-6)


@pytest.mark.parametrize("solver", ["auto", "newton", "gd"])
def test_admissions(course, solver):
    X, y = course("ex2data1")
    model = LogisticRegression(C=np.inf, solver=solver).fit(X, y)
    assert_allclose(theta(model), [-25.161334, 0.206232, 0.201472], rtol=5e-6)
    assert_allclose(model.history_.cost[-1], 0.203498, atol=1e-6)
    assert_allclose(model.predict_proba([[45, 85]])[0, 1], 0.776291, atol=1e-6)
    assert model.score(X, y) == 0.89


def test_logistic_costs_and_gradients(course):
    X, y = course("ex2data1")
    for at, cost, gradient in [
        ([0, 0, 0], 0.693147, [-0.1, -12.009217, -11.262842]),
        ([-24, 0.2, 0.2], 0.218330, [0.042903, 2.566234, 2.646797]),
    ]:
        assert_allclose(
            np.append(*cost_and_gradient(X, y, Bernoulli(), at)), [cost, *gradient], atol=1e-6
        )
    X, y = course("ex2data2")
    gradient = cost_and_gradient(monomials(X), y, Bernoulli(), np.zeros(28))[1]
    assert_allclose(gradient[:5], [0.008475, 0.018788, 0.000078, 0.050345, 0.011501], atol=1e-6)
    found = np.append(*cost_and_gradient(monomials(X), y, Bernoulli(), np.ones(28), 10))[:6]
    assert_allclose(found, [3.164509, 0.346045, 0.161352, 0.194796, 0.226863, 0.092186], atol=1e-6)


def test_hand_made_logistic_cost():
    X, y = np.arange(1, 16).reshape(3, 5).T / 10, np.array([1.0, 0, 1, 0, 1])
    found = np.append(*cost_and_gradient(X, y, Bernoulli(), [-2, -1, 1, 2], 3))
    assert_allclose(found, [2.534819, 0.146561, -0.548558, 0.724722, 1.398003], atol=1e-6)


def test_microchips(course):
    X, y = course("ex2data2")
    model = LogisticRegression().fit(monomials(X), y)
    assert_allclose(
        theta(model)[:5], [1.272740, 0.625272, 1.181089, -2.019961, -0.917424], atol=1e-6
    )
    assert_allclose(model.history_.cost[-1], 0.529003, atol=1e-6)
    assert (model.predict(monomials(X)) == y).sum() == 98


def test_one_vs_all_digits(shared):
    digits = scipy.io.loadmat(shared("course/digits5000.mat"))
    X, y = digits["X"] / 255, digits["y"].ravel()
    assert (OneVsRestClassifier(LogisticRegression(C=10)).fit(X, y).predict(X) == y).sum() == 4818


def test_dam(shared):
    dam = scipy.io.loadmat(shared("course/ex5data1.mat"))
    X, y = dam["X"], dam["y"].ravel()
    found = np.append(*cost_and_gradient(X, y, Gaussian(), [1, 1], 1))
    assert_allclose(found, [303.993192, -15.303016, 598.250744], atol=1e-6)
    assert_allclose(theta(LinearRegression().fit(X, y)), [13.087904, 0.367779], atol=1e-6)
    train, test = (dam[key] ** np.arange(1, 9) for key in ("X", "Xtest"))
    mean, spread = train.mean(axis=0), train.std(axis=0, ddof=1)
    predictions = Ridge(3).fit((train - mean) / spread, y).predict((test - mean) / spread)
    assert_allclose(np.mean((predictions - dam["ytest"].ravel()) ** 2) / 2, 3.859888, atol=1e-6)


# Correct digits of the worst coefficient by Householder QR
HOUSEHOLDER_DIGITS = {
    "Norris": 12.1,
    "Pontius": 12.2,
    "NoInt1": 14.7,
    "NoInt2": 15,
    "Filip": 7.5,
    "Longley": 10.9,
    "Wampler1": 9.2,
    "Wampler2": 13.7,
    "Wampler3": 9.2,
    "Wampler4": 7.8,
    "Wampler5": 5.9,
}


def read_nist(path):
    text = path.read_text()
    first, last = map(int, re.search(r"Data\s+\(lines (\d+) to (\d+)\)", text).groups())
    data = np.loadtxt(text.splitlines()[first - 1 : last])
    certified = np.array(re.findall(r"^\s+B\d+\s+(\S+)\s+(\S+)", text, re.MULTILINE), float)
    X = data[:, 1:]
    if X.shape[1] == 1 and len(certified) > 2:
        X = X ** np.arange(1, len(certified))
    return X, data[:, 0], *certified.T


def digits_right(found, certified):
    return -np.log10(np.abs(found / certified - 1).max() + 1e-15)


@pytest.mark.parametrize("name", HOUSEHOLDER_DIGITS)
def test_nist_within_a_digit_of_householder(shared, name):
    X, y, coefficients, errors = read_nist(shared(f"nist/{name}.dat"))
    summary = LinearRegression(fit_intercept="NoInt" not in name).fit(X, y).summary()
    assert digits_right(summary.coefficients, coefficients) >= HOUSEHOLDER_DIGITS[name] - 1
    assert_allclose(summary.standard_errors, errors, rtol=1e-6, atol=1e-8 * (not errors.any()))


@pytest.mark.parametrize(
    "name", ["Filip", "Longley", "Pontius", "Wampler1", "Wampler3", "Wampler5"]
)
def test_nist_through_the_tiled_path(shared, name):
    X, y, coefficients, _ = read_nist(shared(f"nist/{name}.dat"))
    model = LinearRegression().fit(np.tile(X, (3000, 1)), np.tile(y, 3000))
    assert digits_right(theta(model), coefficients) >= min(HOUSEHOLDER_DIGITS[name] - 1, 8)
