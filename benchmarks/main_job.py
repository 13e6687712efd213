"""`steepest train` with no options, scored on unseen rows: `python -m benchmarks.main_job`.

Rows 4, 9, 14, ... of each public table are the test. The time is that of the whole command in a
fresh process, report included. The five main tables have recorded rivals: the best of skrub's
`tabular_pipeline` (linear and boosted) and 60 s of FLAML 2.8. For the others, scikit-learn's
cross-validated linear model and default boosting are fitted here.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn import ensemble, linear_model, preprocessing
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.pipeline import make_pipeline

import steepest

DATA = Path(__file__).parents[2] / "shared" / "data"
LEAST_MEAN_GAIN, LEAST_GAIN, MOST_SECONDS = 0.02, -0.03, 15


class Job(NamedTuple):
    path: str
    target: str
    classifies: bool
    rival: float | None = None


MAIN = {
    "adult": Job("tables/adult.data", "column_15", True, 0.2809),
    "churn": Job("tables/Telco-Customer-Churn.csv", "Churn", True, 0.4208),
    "bank": Job("tables/bank.csv", "y", True, 0.2479),
    "california": Job("tables/california-housing.csv", "median_house_value", False, 47_644),
    "ames": Job("tables/ames-house-prices.csv", "SalePrice", False, 23_720),
}
OTHERS = {
    "titanic": Job("tables/titanic.csv", "Survived", True),
    "red-wine": Job("tables/winequality-red.csv", "quality", False),
    "white-wine": Job("tables/winequality-white.csv", "quality", False),
    "cancer": Job("tables/breast-cancer-wisconsin.data", "column_11", True),
    "mammography": Job("tables/mammography.csv", "column_7", True),
    "power": Job("tables/Folds5x2_pp.xlsx", "EP", False),
    "sms": Job("tables/SMSSpamCollection", "column_1", True),
    "news": Job("tables/ag-news-test.csv", "column_1", True),
    "digits": Job("course/digits5000.mat", "y", True),
    "microchips": Job("course/ex2data2.txt", "column_3", True),
}


def run_train(path, job, out, env=None):
    """Return the seconds that the command took, and what it said on standard error."""
    command = [sys.executable, "-c", "from steepest.cli.main import main; main()", "train"]
    command += [path, "--target", job.target, "--out", out, "--overwrite"]
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, env=env)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start, done.stderr


def loss_of(model, test, y, job):
    if not job.classifies:
        return root_mean_squared_error(y, model.predict(test))
    classes = np.array(model.classes_).astype(str)
    order = np.argsort(classes)
    return log_loss(y.astype(str), model.predict_proba(test)[:, order], labels=classes[order])


def fit_rivals(train, test, job, columns):
    """The loss of the better of scikit-learn's two models, on the columns that Steepest used."""
    numbers, categories, texts = (
        [column["name"] for column in columns if column["kind"] == kind]
        for kind in ("number", "category", "text")
    )
    train, test = (
        rows.with_columns(pl.col(categories + texts).fill_null("")).to_pandas()
        for rows in (train, test)
    )
    scaled = make_pipeline(SimpleImputer(add_indicator=True), preprocessing.StandardScaler())
    levels = (preprocessing.OneHotEncoder(handle_unknown="ignore", max_categories=40), categories)
    linear = make_column_transformer(
        (scaled, numbers), levels, *((TfidfVectorizer(sublinear_tf=True), name) for name in texts)
    )
    words = ((TfidfVectorizer(max_features=200), name) for name in texts)
    boosted = make_column_transformer(("passthrough", numbers), levels, *words, sparse_threshold=0)
    if job.classifies:
        search = linear_model.LogisticRegressionCV(Cs=np.logspace(-2, 3, 6), scoring="neg_log_loss")
        models = search, ensemble.HistGradientBoostingClassifier(random_state=0)
    else:
        models = linear_model.RidgeCV(), ensemble.HistGradientBoostingRegressor(random_state=0)
    y, y_test = train[job.target].to_numpy(), test[job.target].to_numpy()
    with warnings.catch_warnings(action="ignore"):
        return min(
            loss_of(make_pipeline(*steps).fit(train, y), test, y_test, job)
            for steps in zip((linear, boosted), models, strict=True)
        )


def split_table(job, folder):
    """Write the training rows to a CSV file, and return its path and the two frames."""
    frame = steepest.read_table(DATA / job.path)
    is_test = np.arange(frame.height) % 5 == 4
    train, test = frame.filter(~is_test), frame.filter(is_test)
    train.write_csv(folder / "train.csv")
    return folder / "train.csv", train, test


def measure(name, job, folder):
    path, train, test = split_table(job, folder)
    seconds, said = run_train(path, job, folder / "out")
    if "Compiling" in said:
        seconds, _ = run_train(path, job, folder / "out")
    report = json.loads((folder / "out" / "report.json").read_text())
    loss = loss_of(steepest.load(folder / "out"), test, test[job.target].to_numpy(), job)
    rival = job.rival or fit_rivals(train, test, job, report["columns"])
    gain, score = 1 - loss / rival, report["score"]
    print(
        f"{name:12}{loss:10.5g}{rival:10.5g}{gain:+8.1%}{seconds:7.1f}  {report['model']:8}"
        f"{score['metric']} {score['value']:.4g} ({score['low']:.4g} to {score['high']:.4g})",
        flush=True,
    )
    return gain, seconds


def measure_first_run(name, job, folder):
    """The time that an empty cache of compiled loops adds to the command."""
    path, env = split_table(job, folder)[0], os.environ | {"NUMBA_CACHE_DIR": str(folder / name)}
    (first, _), (second, said) = (run_train(path, job, folder / "out", env) for _ in range(2))
    again = "compiled again" if "Compiling" in said else "compiled nothing"
    print(f"{name:12}first run {first:.1f} s; the second took {second:.1f} s and {again}")


def main():
    jobs = MAIN | OTHERS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(jobs)}; or 'others'")
    parser.add_argument("--first-run", action="store_true", help="time the compiling instead")
    arguments = parser.parse_args()
    names = list(OTHERS) if arguments.tables == ["others"] else arguments.tables or list(MAIN)
    if unknown := set(names) - set(jobs):
        parser.error(f"there is no table {min(unknown)!r}")
    with tempfile.TemporaryDirectory() as folder:
        if arguments.first_run:
            for name in names:
                measure_first_run(name, jobs[name], Path(folder))
            return
        print(f"{'table':12}{'loss':>10}{'rival':>10}{'gain':>8}{'time':>7}  model   own estimate")
        gains, seconds = np.array([measure(name, jobs[name], Path(folder)) for name in names]).T
    print(f"mean gain {gains.mean():+.1%}, least {gains.min():+.1%}, longest {seconds.max():.1f} s")
    if gains.mean() < LEAST_MEAN_GAIN or gains.min() < LEAST_GAIN or seconds.max() > MOST_SECONDS:
        sys.exit("The goal is a mean of +2%, nothing under -3%, and 15 s.")


if __name__ == "__main__":
    main()
