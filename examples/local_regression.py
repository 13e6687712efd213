"""Locally weighted regression: fit a line near each query. The bandwidth tau says how near."""

import numpy as np
from matplotlib import pyplot

from steepest import LocallyWeightedRegression

random = np.random.default_rng(0)
X = random.uniform(0, 10, (150, 1))
y = np.sin(X[:, 0]) + random.normal(0, 0.3, 150)
queries = np.linspace(X.min(), X.max(), 400)[:, None]
truth = np.sin(queries[:, 0])

figure, axes = pyplot.subplots(1, 3, figsize=(11, 3.4), sharey=True, layout="constrained")
errors = {}
for ax, tau in zip(axes, (0.05, 0.4, 3), strict=True):
    curve = LocallyWeightedRegression(tau=tau).fit(X, y).predict(queries)
    errors[tau] = np.sqrt(np.mean((curve - truth) ** 2))
    print(f"tau {tau}: the curve misses the truth by {errors[tau]:.2f}")
    ax.scatter(X, y, s=8, color="silver")
    ax.plot(queries, truth, "--", label="the truth")
    ax.plot(queries, curve, label="the fit")
    ax.set(title=f"τ = {tau}", xlabel="x", ylim=(-2, 2.4))
axes[0].set_ylabel("y")
axes[1].legend(ncols=2, loc="upper center")
chosen = LocallyWeightedRegression(tau="auto").fit(X, y)
print("Cross-validation chooses tau", np.round(chosen.tau_, 2))
figure.savefig("local_regression.png")
