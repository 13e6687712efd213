"""The cells of the commands. Each side is a fresh process that reads a file and writes a result."""

import functools
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import polars as pl
from scipy.io import wavfile
from sklearn.metrics import log_loss

import steepest
from benchmarks.grid import scripts
from benchmarks.grid.cell import Cell
from benchmarks.grid.inputs import Input, in_form, plain, with_seed
from benchmarks.race import Race
from benchmarks.rows.recommend import _clicks

_STEEPEST = ("-c", "from steepest.cli.main import main; main()")
_SIZES = {"small": Input(200, 8), "medium": Input(20_000, 20), "million": Input(1_000_000, 6)}
_TESTED = 2000


class Job(NamedTuple):
    """`loss` takes the folder that a side wrote in, and what it printed."""

    file: Path
    arguments: list[Any]
    loss: Callable[[Path, str], float]
    tolerance: float = 0.03


def _run(*arguments: Any) -> str:
    command = [sys.executable, "-P", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def _csv(folder: Path, X: Any, y: Any = None) -> Path:
    frame = in_form(X, "polars")
    frame = frame if y is None else frame.with_columns(y=y)
    frame.write_csv(folder / "table.csv", float_precision=5)
    return folder / "table.csv"


def _train(folder: Path, shape: Input, *flags: str) -> Job:
    X, y = plain(Input(shape.rows + _TESTED, shape.columns), "binary")
    file, new, truth = _csv(folder, X[_TESTED:], y[_TESTED:]), X[:_TESTED], y[:_TESTED]

    def loss(out: Path, _: str) -> float:
        if out.name == "script":
            return log_loss(truth, joblib.load(out / "model.joblib").predict_proba(new))
        return log_loss(truth, steepest.load(out).predict_proba(in_form(new, "polars")))

    return Job(file, ["train", file, "--target", "y", *flags], loss)


def _trained(folder: Path, shape: Input) -> tuple[Path, Any]:
    """Leave a linear model in each side's folder, and give a file to use it on."""
    X, y = plain(Input(max(shape.rows, _TESTED), shape.columns), "binary")
    file = _csv(folder, X[:_TESTED], y[:_TESTED])
    scripts.train_linear(str(file), folder / "script")
    steepest.save(steepest.train(file, target="y", model="linear", advice=False), folder / "ours")
    return _csv(folder, X[: shape.rows], y[: shape.rows]), y[: shape.rows]


def _predict(folder: Path, shape: Input) -> Job:
    file, y = _trained(folder, shape)

    def loss(out: Path, _: str) -> float:
        written = pl.read_csv(out / "new.csv", n_rows=_TESTED)
        return log_loss(y[:_TESTED], written["probability_1"])

    out = ["--out", folder / "ours" / "new.csv", "--overwrite"]
    return Job(file, ["predict", folder / "ours", file, *out], loss)


def _evaluate(folder: Path, shape: Input) -> Job:
    file = _trained(folder, shape)[0]
    arguments = ["evaluate", folder / "ours", file, "--json"]
    return Job(file, arguments, lambda _, said: json.loads(said)["score"]["value"])


def _inspect(folder: Path, shape: Input) -> Job:
    file = _csv(folder, *plain(shape, "binary"))
    arguments = ["inspect", file, "--json"]
    return Job(file, arguments, lambda _, said: 1 + abs(json.loads(said)["rows"] - shape.rows))


def _unexplained(X: Any, by: Any) -> float:
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    return float(np.mean((X - by @ np.linalg.lstsq(by, X)[0]) ** 2))


def _cluster(folder: Path, shape: Input) -> Job:
    X = plain(shape, "blobs")[0]

    def loss(out: Path, _: str) -> float:
        return _unexplained(X, pl.read_csv(out / "clusters.csv")["cluster"].to_dummies().to_numpy())

    return Job(file := _csv(folder, X), ["cluster", file, "--k", 12], loss)


def _reduce(folder: Path, shape: Input) -> Job:
    X = plain(shape, "features")[0]

    def loss(out: Path, _: str) -> float:
        return _unexplained(X, pl.read_csv(out / "components.csv")[:, -3:].to_numpy())

    return Job(file := _csv(folder, X), ["reduce", file, "--components", 3], loss)


def _anomalies(folder: Path, shape: Input) -> Job:
    X = plain(shape, "features")[0].copy()
    X[::200, 0] = 7 + np.abs(X[::200, 0])

    def loss(out: Path, _: str) -> float:
        oddest = pl.read_csv(out / "anomalies.csv", n_rows=len(X[::200]))
        return 2 - (oddest["x0"].to_numpy() >= 7).mean()

    return Job(file := _csv(folder, X), ["anomalies", file], loss)


def _recommend(folder: Path, shape: Input) -> Job:
    pairs = pl.DataFrame(_clicks(shape.rows)[0], ["user", "item"], orient="row")
    held, file = pairs[: pairs.height // 10], folder / "clicks.csv"
    pairs[held.height :].write_csv(file)

    def loss(out: Path, _: str) -> float:
        lists = pl.read_csv(out / "recommendations.csv")
        return 2 - held.join(lists, on=["user", "item"]).height / held.height

    return Job(file, ["recommend", file, "--user", "user", "--item", "item"], loss)


def _unmix(folder: Path, shape: Input) -> Job:
    random, file = np.random.default_rng(0), folder / "mixed.wav"
    voices = random.laplace(size=(4, shape.rows))
    wavfile.write(file, 11_025, (voices.T @ random.standard_normal((4, 4)) / 50).astype("f4"))

    def loss(out: Path, _: str) -> float:
        found = [wavfile.read(path)[1] for path in out.glob("source_*.wav")]
        return 2 - np.abs(np.corrcoef(voices, found)[:4, 4:]).max(axis=1).mean()

    return Job(file, ["unmix", file], loss)


_JOBS: dict[str, tuple[Callable[[Path, Input], Job], tuple[str, ...]]] = {
    "train": (_train, ("small", "medium")),
    "train-linear": (lambda *at: _train(*at, "--model", "linear", "--no-advice"), ("medium",)),
    "predict": (_predict, ("small", "million")),
    "evaluate": (_evaluate, ("medium",)),
    "inspect": (_inspect, ("small", "million")),
    "cluster": (_cluster, ("medium",)),
    "reduce": (_reduce, ("medium",)),
    "anomalies": (_anomalies, ("medium",)),
    "recommend": (_recommend, ("medium",)),
    "unmix": (_unmix, ("medium",)),
}


def _race(name: str, shape: Input, folder: Path) -> Race:
    ours, theirs = folder / "ours", folder / "script"
    for out in (ours, theirs):
        out.mkdir(parents=True)
    job = _JOBS[name][0](folder, shape)
    arguments = job.arguments
    if "--out" not in arguments and "--json" not in arguments:
        arguments = [*arguments, "--out", ours, "--overwrite"]
    script = Path(__file__).with_name("scripts.py")
    return Race(
        f"{shape.rows:,} rows",
        lambda: (ours, _run(*_STEEPEST, *arguments)),
        {"a script": lambda: (theirs, _run(script, name, job.file, theirs))},
        lambda answer: job.loss(*answer),
        job.tolerance,
    )


def cells(seed: int, folder: Path) -> Iterator[Cell]:
    for name, (_, sizes) in _JOBS.items():
        for size in sizes:
            shape = with_seed(_SIZES[size], seed)
            build = functools.partial(_race, name, shape, folder / f"{name}-{size}")
            yield Cell(name, "command", size, 1, build, may_stop_peers=False)
