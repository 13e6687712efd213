"""Anomaly detection: flag what is unlikely. Only a joint Gaussian notices an odd combination."""

import numpy as np
from matplotlib import pyplot
from sklearn.metrics import f1_score

from steepest import GaussianAnomalyDetector

random = np.random.default_rng(0)


def servers(healthy, faulty):
    """Memory follows the load, except on a faulty server."""
    load = random.normal(50, 10, healthy + faulty)
    is_faulty = np.arange(len(load)) >= healthy
    leak = is_faulty * random.choice([-1, 1], len(load)) * random.uniform(12, 25, len(load))
    return np.column_stack([load, load + random.normal(0, 3, len(load)) + leak]), is_faulty


(X, _), (X_val, y_val), (X_new, y_new) = servers(500, 0), servers(300, 15), servers(300, 15)
grid = np.stack(np.meshgrid(*2 * [np.linspace(5, 95, 150)]), axis=-1)

figure, axes = pyplot.subplots(1, 2, figsize=(9, 4.3), layout="constrained")
titles, f1 = {"diag": "A Gaussian for each column", "full": "One joint Gaussian"}, {}
for ax, (kind, title) in zip(axes, titles.items(), strict=True):
    detector = GaussianAnomalyDetector(covariance_type=kind).fit(X).choose_threshold(X_val, y_val)
    flagged = detector.predict(X_new) == -1
    f1[kind] = f1_score(y_new, flagged)
    print(f"{title}: epsilon {detector.epsilon_:.1e}, F1 {f1[kind]:.2f} on new servers")

    margin = detector.decision_function(grid.reshape(-1, 2)).reshape(150, 150)
    ax.contour(grid[..., 0], grid[..., 1], margin, [0], colors="black")
    ax.scatter(*X_new[~y_new].T, s=8, label="healthy")
    ax.scatter(*X_new[y_new].T, marker="x", label="faulty")
    ax.set(xlabel="load", ylabel="memory", title=f"{title}: F1 {f1[kind]:.2f}")
axes[0].legend(title="flagged outside the line", loc="upper left")
figure.savefig("anomalies.png")
