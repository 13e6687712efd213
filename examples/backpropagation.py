"""Backpropagation: write it by hand, check it against numerical slopes, and train a network."""

import numpy as np
from matplotlib import pyplot
from scipy.special import expit as sigmoid

from steepest import MLPClassifier, check_gradient, plot

random = np.random.default_rng(0)
X = random.uniform(-2, 2, (200, 2))
y = 1 * (X[:, 0] * X[:, 1] > 0)  # Exclusive or, which no line can separate


def cost_and_gradient(theta, bug=False):
    """Two inputs, four hidden units and one output. Each unit's first weight is its bias."""
    theta1, theta2 = theta[:12].reshape(4, 3), theta[12:]
    a1 = np.c_[np.ones(len(X)), X]
    a2 = np.c_[np.ones(len(X)), sigmoid(a1 @ theta1.T)]
    h = sigmoid(a2 @ theta2)
    cost = -np.mean(y * np.log(h) + (1 - y) * np.log(1 - h))

    delta3 = h - y
    slope = a2 if bug else a2 * (1 - a2)
    delta2 = (np.outer(delta3, theta2) * slope)[:, 1:]
    return cost, np.r_[(delta2.T @ a1).ravel(), delta3 @ a2] / len(X)


start = random.normal(size=17)
right = check_gradient(cost_and_gradient, start)
wrong = check_gradient(lambda theta: cost_and_gradient(theta, bug=True), start)
print(f"Backpropagation differs from the numerical gradient by {right:.0e}")
print(f"With a slip in the sigmoid's slope, it differs by {wrong:.0e}")

network = MLPClassifier((8,), activation="logistic", solver="lbfgs", alpha=0.03, max_iter=1000)
print(f"A network with eight hidden units gets {network.fit(X, y).score(X, y):.0%} of its rows")

figure, axes = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
plot.decision_boundary(network, X, y, ax=axes[0]).set_title("Hidden units bend the boundary")
plot.cost_by_step(network, ax=axes[1]).set_title("The gradient leads the cost down")
figure.savefig("backpropagation.png")
