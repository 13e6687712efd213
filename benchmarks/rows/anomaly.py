"""The anomaly detector beside scikit-learn's mixture of one Gaussian: the same density."""

import numpy as np
from sklearn.mixture import GaussianMixture

from benchmarks.race import Race, row
from steepest import GaussianAnomalyDetector


def _scoring(rows: int, columns: int, form: str) -> Race:
    X = np.random.default_rng(0).standard_normal((rows, columns))
    ours = GaussianAnomalyDetector(covariance_type=form).fit(X[:20_000])
    peer = GaussianMixture(covariance_type=form, reg_covar=0).fit(X[:20_000])
    return Race(
        f"{rows:,} x {columns}",
        lambda: ours.score_samples(X),
        {"GaussianMixture": lambda: peer.score_samples(X)},
        lambda scores: -scores.mean(),
    )


@row("anomaly-score", goal=2)
def anomaly_score(rows: int = 500_000, columns: int = 30) -> Race:
    return _scoring(rows, columns, "diag")


@row("anomaly-score-full", goal=2)
def anomaly_score_full(rows: int = 500_000, columns: int = 30) -> Race:
    return _scoring(rows, columns, "full")
