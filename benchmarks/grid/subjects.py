"""Each estimator that takes a table: its peers, and how an answer is scored."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import log_loss, pairwise_distances_argmin_min

from benchmarks.rows.linear import linear_scores, penalised_log_loss

Settings = dict[str, Any]
_SCORED = 4000
_CLUSTERS = 12
_SQUARE = ("wide", "sparse", "sms")  # Too many columns for a covariance matrix


@dataclass
class Subject:
    """`peers` maps a name to a dotted class and its own settings; `shared(X)` goes to everyone."""

    name: str
    task: str
    goal: float
    peers: dict[str, tuple[str, Settings]]
    loss: Callable[[Any, Any, Any], float]
    tolerance: float = 1e-6
    questions: tuple[str, ...] = ("predict",)
    ours: tuple[str, Settings] | None = None
    shared: Callable[[Any], Settings] = field(default=lambda X: {})
    skips: tuple[str, ...] = ()
    # Fewer rows than the input's: at the base size, and at the largest
    most_rows: tuple[int, int] | None = None
    is_positive: bool = False


def _penalised_squares(l1: float = 0.0, l2: float = 0.0, ridge: float = 0.0) -> Any:
    def objective(model: Any, X: Any, y: Any) -> float:
        coef = np.asarray(model.coef_, float)
        penalty = l1 * np.abs(coef).sum() + (l2 + ridge / len(y)) * (coef @ coef) / 2
        # The constant lets exact fits of wide tables agree
        return np.mean((linear_scores(model, X) - y) ** 2) / 2 + penalty + 1e-3

    return objective


def _poisson(model: Any, X: Any, y: Any) -> float:
    eta = linear_scores(model, X)
    return 1 + np.mean(np.exp(eta) - y * eta) + 1e-4 * (model.coef_ @ model.coef_) / 2


def _logistic(model: Any, X: Any, y: Any) -> float:
    return penalised_log_loss(X, y)(model)


def _hinge(model: Any, X: Any, y: Any) -> float:
    margins = (2 * y - 1) * linear_scores(model, X)
    return np.maximum(1 - margins, 0).sum() + (model.coef_**2).sum() / 2


def _log_loss(model: Any, X: Any, y: Any) -> float:
    chances = model.predict_proba(X[:_SCORED]).astype(float)
    return 1 + log_loss(y[:_SCORED], chances / chances.sum(axis=1)[:, None], labels=model.classes_)


def _error(model: Any, X: Any, y: Any) -> float:
    return 2 - model.score(X[: _SCORED // 4], y[: _SCORED // 4])


def _unlikelihood(model: Any, X: Any, y: Any) -> float:
    """Per column, and from the level of a standard table, so that one tolerance suits all."""
    X = X[:_SCORED]
    return np.exp(-model.score_samples(X).mean() / X.shape[1])


def _inertia(model: Any, X: Any, y: Any) -> float:
    centres = np.asarray(model.cluster_centers_, float)
    return (pairwise_distances_argmin_min(X[: 5 * _SCORED], centres)[1] ** 2).sum()


def _variance_lost(model: Any, X: Any, y: Any) -> float:
    return -(X[: 5 * _SCORED] @ model.components_.T.astype(float)).var(axis=0).sum()


def _normality(model: Any, X: Any, y: Any) -> float:
    """Minus FastICA's own contrast."""
    sources = X[: 5 * _SCORED] @ model.components_.T
    sources = (sources - sources.mean(axis=0)) / sources.std(axis=0)
    return -((np.log(np.cosh(sources)).mean(axis=0) - 0.374567) ** 2).sum()


def _gamma(X: Any) -> Settings:
    return {"gamma": 1.0 if sparse.issparse(X) else 1 / X.var(axis=0).sum()}


def _same_epochs(X: Any) -> Settings:
    """Three epochs of a few hundred rows are six steps, which compare only the random starts."""
    return {"max_iter": 3 if X.shape[0] > 1000 else 20, "tol": 0, "random_state": 0}


def _same_passes(X: Any) -> Settings:
    """On sparse rows scikit-learn cuts the intercept's steps a hundredfold: another model."""
    return {"average": True, "max_iter": 5, "tol": None, "fit_intercept": not sparse.issparse(X)}


def _same_centres(X: Any) -> Settings:
    start = X[:_CLUSTERS].toarray() if sparse.issparse(X) else X[:_CLUSTERS]
    return {"n_clusters": _CLUSTERS, "init": start, "n_init": 1, "max_iter": 20, "tol": 0}


def _same_gaussians(X: Any) -> Settings:
    precisions = np.tile(np.diag(1 / X[:_SCORED].var(axis=0)), (4, 1, 1))
    start = {"means_init": X[:4], "weights_init": np.full(4, 0.25), "precisions_init": precisions}
    return {"n_components": 4, "max_iter": 10, "tol": 0, "init_params": "random_from_data", **start}


def _peers(path: str, *variants: Settings, intelex: bool = False) -> dict[str, Any]:
    """scikit-learn's class with each group of settings, after intelex's with the first."""
    variants = variants or ({},)
    peers = {"intelex": (f"sklearnex.{path}", variants[0])} if intelex else {}
    for settings in variants:
        peers[" ".join(["scikit-learn", *map(str, settings.values())])] = (
            f"sklearn.{path}",
            settings,
        )
    return peers


def _solvers(*names: str, **settings: Any) -> list[Settings]:
    return [{"solver": name, **settings} for name in names]


def _components(most: int) -> Callable[[Any], Settings]:
    return lambda X: {"n_components": max(1, min(most, X.shape[1] // 3))}


_LOGISTIC = _peers(
    "linear_model.LogisticRegression",
    *_solvers("lbfgs", "newton-cholesky"),
    *_solvers("newton-cg", "lbfgs", tol=1e-6),
    intelex=True,
)
_CHANCES, _SCORES = ("predict", "predict_proba"), ("transform",)
_AVERAGED = {"loss": "perceptron", "penalty": None, "learning_rate": "constant", "eta0": 1}
_GAUSSIAN_NB = _peers("naive_bayes.GaussianNB")
_DENSE = ("sparse", "sms")

SUBJECTS = [
    Subject(
        *("LinearRegression", "number", 2),
        _peers("linear_model.LinearRegression", intelex=True)
        | {"scikit-learn Ridge(0)": ("sklearn.linear_model.Ridge", {"alpha": 0})},
        _penalised_squares(),
        skips=("sparse",),  # As many columns as rows and no penalty: nobody converges
    ),
    Subject(
        *("Ridge", "number", 2),
        _peers("linear_model.Ridge", {}, {"solver": "lsqr", "tol": 1e-6}, intelex=True),
        _penalised_squares(ridge=1),
    ),
    Subject(
        *("Lasso", "number", 2),
        _peers("linear_model.Lasso", {}, {"precompute": True}, intelex=True),
        _penalised_squares(l1=0.02),
        tolerance=1e-5,
        shared=lambda X: {"alpha": 0.02},
    ),
    Subject(
        *("ElasticNet", "number", 2),
        _peers("linear_model.ElasticNet", {}, {"precompute": True}, intelex=True),
        _penalised_squares(l1=0.01, l2=0.01),
        tolerance=1e-5,
        shared=lambda X: {"alpha": 0.02},
    ),
    Subject(
        *("BayesianRidge", "number", 2, _peers("linear_model.BayesianRidge"), _error, 1e-2),
        skips=_DENSE,
    ),
    Subject(
        *("LogisticRegression", "binary", 10, _LOGISTIC, _logistic, 1e-5, _CHANCES),
    ),
    Subject(
        *("softmax", "classes", 4, _LOGISTIC, _logistic, 1e-5, _CHANCES),
        ours=("LogisticRegression", {}),
    ),
    Subject(
        *("GLM", "count", 8),
        _peers("linear_model.PoissonRegressor", *_solvers("lbfgs", "newton-cholesky"))
        | {"glum": ("glum.GeneralizedLinearRegressor", {"family": "poisson"})},
        _poisson,
        tolerance=1e-5,
        ours=("GLM", {"family": "poisson"}),
        shared=lambda X: {"alpha": 1e-4},
    ),
    Subject(
        *("Perceptron", "binary", 2),
        {"scikit-learn": ("sklearn.linear_model.SGDClassifier", _AVERAGED)},
        _error,
        tolerance=0.03,
        shared=_same_passes,
    ),
    Subject(
        *("LinearDiscriminantAnalysis", "classes", 8),
        _peers("discriminant_analysis.LinearDiscriminantAnalysis", *_solvers("eigen", "svd")),
        *(_log_loss, 1e-2, (*_CHANCES, "transform")),
        skips=_SQUARE,
    ),
    Subject(
        *("QuadraticDiscriminantAnalysis", "classes", 8),
        _peers("discriminant_analysis.QuadraticDiscriminantAnalysis", *_solvers("eigen", "svd")),
        *(_log_loss, 1e-2, _CHANCES),
        skips=(*_SQUARE, "digits"),
    ),
    Subject("GaussianNB", "classes", 8, _GAUSSIAN_NB, _error, 2e-2, _CHANCES, skips=_DENSE),
    Subject("NaiveBayes", "classes", 2, _GAUSSIAN_NB, _error, 2e-2, skips=_DENSE),
    Subject(
        *("MultinomialNB", "classes", 2, _peers("naive_bayes.MultinomialNB"), _log_loss, 1e-4),
        questions=_CHANCES,
        is_positive=True,
    ),
    Subject("BernoulliNB", "classes", 2, _peers("naive_bayes.BernoulliNB"), _log_loss, 1e-4),
    Subject(
        *("LinearSVC", "binary", 2, _peers("svm.LinearSVC", {"loss": "hinge"}), _hinge, 1e-3),
        most_rows=(5000, 50_000),
    ),
    Subject(
        *("SVC", "binary", 4, _peers("svm.SVC", intelex=True), _error, 1e-2),
        shared=_gamma,
        most_rows=(3000, 15_000),
    ),
    Subject(
        *("SVR", "number", 4, _peers("svm.SVR", intelex=True), _error, 1e-2),
        shared=_gamma,
        most_rows=(3000, 10_000),
    ),
    Subject(
        *("MLPClassifier", "classes", 3, _peers("neural_network.MLPClassifier"), _log_loss, 0.03),
        shared=_same_epochs,
        most_rows=(10_000, 300_000),
    ),
    Subject(
        *("MLPRegressor", "number", 3, _peers("neural_network.MLPRegressor"), _error, 0.03),
        shared=_same_epochs,
        most_rows=(10_000, 300_000),
    ),
    Subject(
        *("KMeans", "blobs", 4),
        _peers("cluster.KMeans", {}, {"algorithm": "elkan"}, intelex=True),
        *(_inertia, 1e-3, ("predict", "transform")),
        shared=_same_centres,
    ),
    Subject(
        *("GaussianMixture", "blobs", 10, _peers("mixture.GaussianMixture"), _unlikelihood, 1e-3),
        shared=_same_gaussians,
        skips=(*_SQUARE, "digits", "broad"),
        most_rows=(20_000, 300_000),
    ),
    Subject(
        *("GaussianAnomalyDetector", "features", 2),
        _peers("mixture.GaussianMixture", {"init_params": "random_from_data"}),
        *(_unlikelihood, 1e-2, ("score_samples",)),
        shared=lambda X: {"covariance_type": "diag"},
        skips=(*_DENSE, "digits"),
    ),
    Subject(
        *("PCA", "features", 2, _peers("decomposition.PCA", intelex=True), _variance_lost, 1e-3),
        questions=_SCORES,
        shared=_components(10),
    ),
    Subject(
        *("FactorAnalysis", "features", 50),
        _peers("decomposition.FactorAnalysis", {}, {"svd_method": "lapack"}),
        *(_unlikelihood, 1e-3, _SCORES),
        shared=_components(3),
        skips=(*_DENSE, "digits"),
    ),
    Subject(
        *("ICA", "sources", 3),
        _peers("decomposition.FastICA", {"whiten_solver": "eigh"}),
        *(_normality, 0.05, _SCORES),
        skips=(*_SQUARE, "broad"),
    ),
]
