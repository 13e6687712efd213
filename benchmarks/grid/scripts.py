"""What a user would write in place of each command: `python scripts.py NAME INPUT OUT`.

Each imports only what it needs. None makes a report, or looks for the table's quirks.
"""

import json
import sys
from pathlib import Path


def _numbers(path: str):
    import polars as pl

    frame = pl.read_csv(path)
    X = frame.drop("y", strict=False).to_numpy()
    return frame, (X - X.mean(axis=0)) / X.std(axis=0)


def train(path: str, out: Path, boosts: bool = True) -> None:
    """The better of a tuned linear model and default boosting, by five folds."""
    import joblib
    import polars as pl
    from sklearn import linear_model, model_selection, pipeline, preprocessing

    frame = pl.read_csv(path)
    X, y, scoring = frame.drop("y").to_numpy(), frame["y"].to_numpy(), "neg_log_loss"
    search = linear_model.LogisticRegressionCV(
        scoring=scoring, l1_ratios=(0,), use_legacy_attributes=False
    )
    model = pipeline.make_pipeline(preprocessing.StandardScaler(), search).fit(X, y)
    if boosts:
        from sklearn.ensemble import HistGradientBoostingClassifier

        trees = HistGradientBoostingClassifier(random_state=0)
        score = model_selection.cross_val_score(trees, X, y, scoring=scoring).mean()
        model = trees.fit(X, y) if score > search.scores_.mean(axis=0).max() else model
    joblib.dump(model, out / "model.joblib")


def train_linear(path: str, out: Path) -> None:
    train(path, out, boosts=False)


def _chances(path: str, out: Path):
    import joblib
    import polars as pl

    frame, model = pl.read_csv(path), joblib.load(out / "model.joblib")
    return frame, model.predict_proba(frame.drop("y").to_numpy())


def predict(path: str, out: Path) -> None:
    frame, chances = _chances(path, out)
    added = {f"probability_{label}": chance for label, chance in enumerate(chances.T)}
    frame.with_columns(prediction=chances.argmax(axis=1), **added).write_csv(out / "new.csv")


def evaluate(path: str, out: Path) -> None:
    from sklearn.metrics import log_loss

    frame, chances = _chances(path, out)
    print(json.dumps({"score": {"value": log_loss(frame["y"], chances)}}))


def inspect(path: str, out: Path) -> None:
    import polars as pl

    frame = pl.read_csv(path)
    print(json.dumps({"rows": frame.height, "columns": frame.describe().to_dicts()}))


def cluster(path: str, out: Path) -> None:
    from sklearn.cluster import KMeans

    frame, X = _numbers(path)
    labels = KMeans(12, n_init=10, random_state=0).fit(X).labels_
    frame.with_columns(cluster=labels).write_csv(out / "clusters.csv")


def reduce(path: str, out: Path) -> None:
    from sklearn.decomposition import PCA

    frame, X = _numbers(path)
    scores = {f"score_{at}": score for at, score in enumerate(PCA(3).fit_transform(X).T)}
    frame.with_columns(**scores).write_csv(out / "components.csv")


def anomalies(path: str, out: Path) -> None:
    from sklearn.covariance import EmpiricalCovariance

    frame, X = _numbers(path)
    frame = frame.with_columns(score=EmpiricalCovariance().fit(X).mahalanobis(X))
    frame.sort("score", descending=True).write_csv(out / "anomalies.csv")


def recommend(path: str, out: Path) -> None:
    import numpy as np
    import polars as pl
    from implicit.cpu.als import AlternatingLeastSquares
    from scipy import sparse
    from threadpoolctl import threadpool_limits

    pairs = pl.read_csv(path).to_numpy()
    clicks = sparse.csr_matrix((np.ones(len(pairs), np.float32), pairs.T))
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(32, regularization=20, alpha=3, random_state=0)
        model.fit(clicks, show_progress=False)
        users = np.unique(pairs[:, 0])
        items = model.recommend(users, clicks[users], 10)[0]
    lists = pl.DataFrame({"user": users.repeat(10), "item": items.ravel()})
    lists.write_csv(out / "recommendations.csv")


def unmix(path: str, out: Path) -> None:
    from scipy.io import wavfile
    from sklearn.decomposition import FastICA

    rate, sound = wavfile.read(path)
    for at, source in enumerate(FastICA(random_state=0).fit_transform(sound).T):
        wavfile.write(out / f"source_{at + 1}.wav", rate, source / abs(source).max())


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")](sys.argv[2], Path(sys.argv[3]))
