"""Estimators on a CUDA device, beside the same fit on the CPU and a plain PyTorch version.

The plain versions are the lecture's formulas in float64, with no checks of their input.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import cupy
import numpy as np
import torch
from sklearn.base import clone

import steepest as st
from benchmarks.data import CLUSTERS, COLUMNS, block
from benchmarks.measure import best_time

Tensor = torch.Tensor
STEPS, COMPONENTS = 10, 8


def least_squares(X: Tensor, y: Tensor) -> Tensor:
    centred = X - X.mean(0)
    return torch.linalg.solve(centred.T @ centred, centred.T @ y)


def logistic(X: Tensor, y: Tensor) -> Tensor:
    A = torch.cat((X, torch.ones_like(X[:, :1])), 1)
    theta, ridge = torch.zeros_like(A[0]), torch.ones_like(A[0])
    ridge[-1] = 0
    while True:
        chance = torch.sigmoid(A @ theta)
        hessian = A.T @ (A * (chance * (1 - chance))[:, None]) + torch.diag(ridge)
        step = torch.linalg.solve(hessian, A.T @ (chance - y) + ridge * theta)
        theta -= step
        if step.abs().max() < 1e-5:
            return theta[:-1]


def discriminant(X: Tensor, y: Tensor) -> Tensor:
    means = torch.stack([X[y == label].mean(0) for label in (0, 1)])
    gaps = X - means[y.long()]
    return torch.linalg.solve(gaps.T @ gaps / len(X), means[1] - means[0])


def pca(X: Tensor, y: Tensor) -> Tensor:
    return torch.linalg.eigvalsh(torch.cov(X.T)).flip(0)[:5]


def k_means(X: Tensor, y: Tensor) -> Tensor:
    centres = X[:CLUSTERS]
    for _ in range(STEPS):
        labels = ((centres**2).sum(1) - 2 * X @ centres.T).argmin(1)
        sums = torch.zeros_like(centres).index_add_(0, labels, X)
        centres = sums / torch.bincount(labels, minlength=CLUSTERS)[:, None]
    return centres


def mixture(X: Tensor, y: Tensor) -> Tensor:
    means, weights = X[:COMPONENTS].clone(), torch.full_like(y[:COMPONENTS], 1 / COMPONENTS)
    covariances = 25 * torch.diag_embed(torch.ones_like(means))
    for _ in range(STEPS):
        factors = torch.linalg.inv(torch.linalg.cholesky(covariances)).mT
        pairs = zip(means, factors, strict=True)
        squares = torch.stack([(((X - mean) @ factor) ** 2).sum(1) for mean, factor in pairs])
        peaks = weights.log() + factors.diagonal(0, 1, 2).log().sum(1)
        shares = torch.softmax(peaks[:, None] - squares / 2, 0)
        weights, means = shares.mean(1), shares @ X / shares.sum(1)[:, None]
        for g, share in enumerate(shares):
            gaps = X - means[g]
            covariances[g] = gaps.T * share @ gaps / share.sum()
    return means


def races(X: np.ndarray) -> list[tuple[Any, str, Callable[[Tensor, Tensor], Tensor] | None]]:
    """Each model, the attribute to compare, and any plain version that gives that attribute."""
    start = {
        "means_init": X[:COMPONENTS],
        "weights_init": np.full(COMPONENTS, 1 / COMPONENTS),
        "precisions_init": np.tile(np.eye(X.shape[1]) / 25, (COMPONENTS, 1, 1)),
    }
    return [
        (st.LinearRegression(), "coef_", least_squares),
        (st.LogisticRegression(), "coef_", logistic),
        (st.LinearDiscriminantAnalysis(), "coef_", discriminant),
        (st.PCA(5), "explained_variance_", pca),
        (st.FactorAnalysis(3), "components_", None),
        (st.ICA(10), "components_", None),
        (st.KMeans(CLUSTERS, init=X[:CLUSTERS], max_iter=STEPS), "cluster_centers_", k_means),
        (st.GaussianMixture(COMPONENTS, max_iter=STEPS, tol=0, **start), "means_", mixture),
    ]


def fitted(model: Any, attribute: str, X: Any, y: Any) -> np.ndarray:
    return getattr(clone(model).fit(X, y), attribute)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--columns", type=int, default=COLUMNS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    cells = block(options.rows, 0, options.columns)
    here = np.ascontiguousarray(cells[:, :-2]), cells[:, -1].copy()
    tensors = [torch.tensor(each, device="cuda") for each in here]
    homes = {"CPU": here, "PyTorch": tensors, "CuPy": list(map(cupy.asarray, here))}
    print(f"{options.rows:,} x {options.columns} on {torch.cuda.get_device_name()}")
    for model, attribute, plain in races(here[0]):
        runs = {name: partial(fitted, model, attribute, *data) for name, data in homes.items()}
        if plain:
            runs["plain PyTorch"] = lambda plain=plain: plain(*tensors).cpu().numpy()
        results = {name: best_time(run, 0.5) for name, run in runs.items() if run() is not None}
        expected = results["CPU"][1]
        gap = max(np.abs(answer - expected).max() for _, answer in results.values())
        times = ", ".join(f"{name} {1000 * taken:.1f} ms" for name, (taken, _) in results.items())
        print(
            f"{type(model).__name__}: {times}; gap {gap / np.abs(expected).max():.0e}", flush=True
        )


if __name__ == "__main__":
    main()
