"""Support vector machines: a kernel bends the widest margin, and sigma says how sharply."""

from matplotlib import pyplot
from sklearn.datasets import make_moons

from steepest import SVC, plot

X, y = make_moons(100, noise=0.2, random_state=0)
X_new, y_new = make_moons(2000, noise=0.2, random_state=1)


def gaussian(sigma):
    return SVC(C=10, kernel="rbf", gamma=1 / (2 * sigma**2))


models = {
    "Linear": SVC(C=10, kernel="linear"),
    "Gaussian, sigma 0.7": gaussian(0.7),
    "Gaussian, sigma 0.07": gaussian(0.07),
}

figure, axes = pyplot.subplots(1, 3, figsize=(12, 4), layout="constrained")
scores = [model.fit(X, y).score(X_new, y_new) for model in models.values()]
for ax, (name, model), score in zip(axes, models.items(), scores, strict=True):
    print(f"{name}: {len(model.support_)} support vectors, {score:.0%} right on new rows")
    plot.decision_boundary(model, X, y, resolution=200, ax=ax).set_title(f"{name}: {score:.0%}")
figure.savefig("svm_kernels.png")
