"""Bias and variance: learning curves tell a model that is too simple from one too free."""

import numpy as np
from matplotlib import pyplot
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from steepest import Ridge, diagnose, learning_curve

random = np.random.default_rng(0)
X = random.uniform(-1, 1, (300, 4))
y = X[:, 0] + 3 * X[:, 1] ** 2 + 2 * X[:, 2] * X[:, 3] + random.normal(0, 0.5, 300)

figure, axes = pyplot.subplots(1, 3, figsize=(11, 3.6), sharey=True, layout="constrained")
verdicts = {}
for ax, degree in zip(axes, (1, 2, 6), strict=True):
    model = make_pipeline(PolynomialFeatures(degree), Ridge(alpha=0.03))
    sizes, trained, held_out = learning_curve(
        model, X, y, train_sizes=np.linspace(0.15, 1, 8), scoring="neg_root_mean_squared_error"
    )
    result = diagnose(model, X, y)
    verdicts[degree], best = result.verdict, result.advice[0]
    print(f"Degree {degree}: {result.verdict}.", best.action if best.helps else "Leave it alone")

    ax.plot(sizes, -held_out.mean(axis=1), "o-", label="held-out rows")
    ax.plot(sizes, -trained.mean(axis=1), "s-", label="training rows")
    ax.axhline(0.5, color="gray", linestyle="dashed", label="the noise")
    ax.set(xlabel="training rows", title=f"Degree {degree}: {result.verdict}")
axes[0].set(ylabel="root mean squared error", ylim=0)
axes[1].legend()
figure.savefig("bias_and_variance.png")
