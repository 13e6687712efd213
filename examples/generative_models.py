"""Generative models: fit a Gaussian to each class, and let Bayes' rule draw the boundary."""

import numpy as np
from matplotlib import pyplot

from steepest import GaussianNB, LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis, plot

random = np.random.default_rng(0)


def draw(count):
    """Two classes that lean opposite ways."""
    first = random.multivariate_normal([0, 0], [[1, 0.85], [0.85, 1]], count)
    second = random.multivariate_normal([1.5, 0], [[1, -0.85], [-0.85, 1]], count)
    return np.vstack([first, second]), np.repeat([0, 1], count)


(X, y), (X_new, y_new) = draw(100), draw(2000)
models = {
    "One shared covariance (GDA)": LinearDiscriminantAnalysis(),
    "No correlation (naive Bayes)": GaussianNB(),
    "A covariance for each class": QuadraticDiscriminantAnalysis(),
}

figure, axes = pyplot.subplots(1, 3, figsize=(11, 3.7), layout="constrained")
scores = [model.fit(X, y).score(X_new, y_new) for model in models.values()]
for ax, (name, model), score in zip(axes, models.items(), scores, strict=True):
    print(f"{name}: {score:.0%} right on new rows")
    plot.decision_boundary(model, X, y, resolution=200, ax=ax).set_title(f"{name}: {score:.0%}")
print("The model whose assumption is true does best.")
figure.savefig("generative_models.png")
