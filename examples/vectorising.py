"""Matrices and vectorising: one matrix product does the work of two loops."""

from timeit import repeat

import numpy as np
from matplotlib import pyplot

from steepest import LinearRegression


def with_loops(X, theta):
    predictions = np.zeros(len(X))
    for row in range(len(X)):
        for column in range(len(theta)):
            predictions[row] += theta[column] * X[row, column]
    return predictions


def vectorised(X, theta):
    return X @ theta


random = np.random.default_rng(0)
features = random.normal(size=(10_000, 4))
X = np.column_stack([np.ones(len(features)), features])  # The ones multiply the intercept
theta = np.array([3.0, 1.0, -2.0, 0.5, 0.0])
y = X @ theta + random.normal(size=len(X))
print(f"X is {X.shape} and theta is {theta.shape}, so X @ theta is {(X @ theta).shape}")
print("The loops give the same:", np.allclose(with_loops(X, theta), vectorised(X, theta)))

by_hand = np.linalg.solve(X.T @ X, X.T @ y)
model = LinearRegression().fit(features, y)
print("theta by the normal equations:", by_hand.round(3))
print("theta by LinearRegression:    ", np.r_[model.intercept_, model.coef_].round(3))


def seconds(function, rows):
    return min(repeat(lambda: function(X[:rows], theta), number=1, repeat=3))


sizes = [10, 100, 1000, 10_000]
figure, ax = pyplot.subplots(figsize=(6, 4), layout="constrained")
ax.loglog(sizes, [seconds(with_loops, rows) for rows in sizes], "o-", label="two loops")
ax.loglog(sizes, [seconds(vectorised, rows) for rows in sizes], "s-", label="X @ theta")
ax.set(xlabel="rows", ylabel="seconds", title="The same predictions, two ways")
ax.legend()
figure.savefig("vectorising.png")
