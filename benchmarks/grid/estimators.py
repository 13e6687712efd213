"""The cells of the estimators that take a table."""

import functools
import pickle
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from scipy import sparse

import steepest
from benchmarks.grid.cell import Cell
from benchmarks.grid.inputs import INPUTS, Input, in_form, plain, suits, with_seed
from benchmarks.grid.subjects import SUBJECTS, Subject
from benchmarks.race import Race, imported

# Models that are only asked questions, or saved, learn from this many rows
_TAUGHT, _TAUGHT_IF_WIDE = 1500, 300
_MOST_COLUMNS_FOR_A_HESSIAN = 1000
_FORMS_A_HESSIAN = ("cholesky", "glum", "True")
_ONE_ROW = ("small", "pandas", "polars", "sparse")
_SECOND_QUESTION, _STORED = ("medium", "million"), ("medium", "wide")
_ONLY_FITTED = ("independent", "badly-scaled", "imbalanced", "adult", "california")


def _table(subject: Subject, shape: Input) -> tuple[Any, Any]:
    X, y = plain(shape, subject.task)
    return abs(X) if subject.is_positive else X, y


def _fitters(subject: Subject, X: Any, y: Any, form: str) -> dict[str, Any]:
    """Ours, under the name "steepest", and each peer's."""
    given, shared = in_form(X, form), subject.shared(X)
    name, settings = subject.ours or (subject.name, {})

    def fit(path: str, settings: dict[str, Any]) -> Any:
        return imported(path)(**settings, **shared).fit(given, y)

    makers = {"steepest": (f"steepest.{name}", settings), **subject.peers}
    if X.shape[1] > _MOST_COLUMNS_FOR_A_HESSIAN:
        makers = {k: v for k, v in makers.items() if not k.endswith(_FORMS_A_HESSIAN)}
    if sparse.issparse(X) and subject.name in ("Ridge", "PCA"):
        del makers["intelex"]  # It hands these to scikit-learn
    return {name: functools.partial(fit, *maker) for name, maker in makers.items()}


def _size(X: Any) -> str:
    return f"{X.shape[0]:,} x {X.shape[1]:,}"


def _fitting(subject: Subject, shape: Input) -> Race:
    X, y = _table(subject, shape)
    peers = _fitters(subject, X, y, shape.form)
    # A model that learned the columns' names is scored on named columns
    is_named = shape.form in ("pandas", "polars")

    def loss(model: Any) -> float:
        if is_named:
            vars(model).pop("feature_names_in_", None)
        return float(subject.loss(model, X, y))

    return Race(_size(X), peers.pop("steepest"), peers, loss, subject.tolerance)


@functools.lru_cache(maxsize=1)
def _taught(position: int, shape: Input) -> dict[str, Any]:
    """One fitted model from each library, since its solvers all answer questions alike."""
    subject, models = SUBJECTS[position], {}
    X, y = _table(subject, shape)
    rows = _TAUGHT_IF_WIDE if shape.form == "sparse" and subject.task != "binary" else _TAUGHT
    for name, fit in _fitters(subject, X[:rows], y if y is None else y[:rows], shape.form).items():
        if (library := name.split()[0]) not in models:
            try:
                models[library] = fit()
            except Exception:  # Not installed, or it does not take this input
                if library == "steepest":
                    raise
    return models


def _disagreement(answers: Any, expected: Any) -> float:
    """1, and more by the distance between two answers to one question."""
    answers, expected = np.asarray(answers, float), np.asarray(expected, float)
    return 1 + np.abs(answers - expected).max() / max(1, np.abs(expected).max())


def _asking(subject: Subject, shape: Input, question: str, is_one_row: bool = False) -> Race:
    """Each answer is held to the same model's answer for a few of the rows."""
    X = _table(subject, shape)[0]
    given, few = in_form(X[:1] if is_one_row else X, shape.form), in_form(X[:9], shape.form)

    def asker(model: Any) -> Any:
        return lambda: (model, getattr(model, question)(given))

    def loss(answer: Any) -> float:
        return _disagreement(answer[1][:1], getattr(answer[0], question)(few)[:1])

    peers = {name: asker(m) for name, m in _taught(SUBJECTS.index(subject), shape).items()}
    return Race(_size(given), peers.pop("steepest"), peers, loss, 1e-3)


def _storing(subject: Subject, shape: Input, folder: Path, loads: bool) -> Race:
    """Each library saves its own model, and must get the same answers from the file."""
    models = _taught(SUBJECTS.index(subject), shape)
    few, question = _table(subject, shape)[0][:9], subject.questions[0]

    def runner(name: str, model: Any, save: Any, load: Any) -> Any:
        path = folder / f"{name}.model"
        save(model, path)
        if loads:
            return lambda: (model, functools.partial(lambda loaded: loaded, load(path)))
        return lambda: (save(model, path), (model, lambda: load(path)))[1]

    def loss(answer: Any) -> float:
        return _disagreement(*(getattr(m, question)(few) for m in (answer[1](), answer[0])))

    ours, theirs = models["steepest"], models["scikit-learn"]
    peers = {
        "pickle": runner(
            *("pickle", theirs),
            lambda model, path: path.write_bytes(pickle.dumps(model)),
            lambda path: pickle.loads(path.read_bytes()),
        ),
        "joblib": runner("joblib", theirs, joblib.dump, joblib.load),
    }
    save = functools.partial(steepest.save, overwrite=True)
    return Race(f"{few.shape[1]:,} columns", runner("ours", ours, save, steepest.load), peers, loss)


def _cells(subject: Subject, name: str, shape: Input, folder: Path) -> Iterator[Cell]:
    warm_up = functools.partial(_fitting, subject, INPUTS["small"])

    def cell(operation: str, goal: float, build: Any, *arguments: Any) -> Cell:
        build = functools.partial(build, subject, shape, *arguments)
        return Cell(subject.name, operation, name, goal, build, warm_up)

    is_large = name not in ("small", "wide") and shape.form != "sparse" and not shape.real
    yield cell("fit", subject.goal if is_large else 2, _fitting)
    if name in _ONLY_FITTED:
        return
    for question in subject.questions[: None if name in _SECOND_QUESTION else 1]:
        yield cell(question, 2, _asking, question)
    if name in _ONE_ROW:
        yield cell("one-row", 3, _asking, subject.questions[0], True)
    if name in _STORED:
        yield cell("save", 1, _storing, folder, False)
        yield cell("load", 1, _storing, folder, True)


def cells(seed: int, folder: Path) -> Iterator[Cell]:
    for subject in SUBJECTS:
        for name, shape in INPUTS.items():
            if name not in subject.skips and suits(shape, subject.task):
                if subject.most_rows:
                    most = subject.most_rows[name == "million"]
                    shape = replace(shape, rows=min(shape.rows, most))
                yield from _cells(subject, name, with_seed(shape, seed), folder)
