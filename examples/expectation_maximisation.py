"""EM for a mixture of Gaussians: guess who made each point, refit, and the likelihood rises."""

import numpy as np
from matplotlib import pyplot

from steepest import GaussianMixture, plot

random = np.random.default_rng(0)
X = np.vstack(
    [
        random.multivariate_normal([0, 0], [[2, 1.6], [1.6, 1.6]], 200),
        random.multivariate_normal([2, -1], [[1, -0.3], [-0.3, 0.3]], 100),
    ]
)
poor_start = [[-2, -2], [2, 2]]
angles = np.linspace(0, 2 * np.pi, 100)
circle = 2 * np.array([np.cos(angles), np.sin(angles)])  # Two deviations out

figure, axes = pyplot.subplots(1, 4, figsize=(12, 3.2), layout="constrained")
for ax, steps in zip(axes, (1, 8, 25), strict=False):
    model = GaussianMixture(2, means_init=poor_start, max_iter=steps, tol=0).fit(X)
    print(f"Step {steps}: log-likelihood {model.score(X):.3f}, shares {model.weights_.round(2)}")
    ax.scatter(*X.T, s=10, c=model.predict_proba(X)[:, 0], cmap="coolwarm", vmin=0, vmax=1)
    for mean, covariance in zip(model.means_, model.covariances_, strict=True):
        ax.plot(*(mean[:, None] + np.linalg.cholesky(covariance) @ circle), color="black")
    ax.set(title=f"After step {steps}", xlim=(-5, 5), ylim=(-4, 4), xticks=[], yticks=[])
plot.cost_by_step(model, ax=axes[-1]).set_title("No step lowers it")
figure.savefig("expectation_maximisation.png")
