"""Regularisation: too small a lambda follows the noise, and too large a one misses the shape."""

from matplotlib import pyplot
from sklearn.datasets import make_moons
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from steepest import LogisticRegression, plot

X, y = make_moons(80, noise=0.3, random_state=0)
X_new, y_new = make_moons(2000, noise=0.3, random_state=1)

figure, axes = pyplot.subplots(1, 3, figsize=(11, 3.7), layout="constrained")
trained, held_out = {}, {}
for ax, penalty in zip(axes, (1e-6, 0.1, 300), strict=True):
    model = make_pipeline(
        PolynomialFeatures(6, include_bias=False),
        StandardScaler(),  # So that the penalty treats every power alike
        LogisticRegression(C=1 / penalty),
    ).fit(X, y)
    trained[penalty], held_out[penalty] = model.score(X, y), model.score(X_new, y_new)
    print(f"lambda {penalty}: {trained[penalty]:.0%} of its rows, {held_out[penalty]:.0%} of new")
    plot.decision_boundary(model, X, y, resolution=200, ax=ax)
    ax.set_title(f"λ = {penalty}: {held_out[penalty]:.0%} on new rows")
figure.savefig("regularisation.png")
