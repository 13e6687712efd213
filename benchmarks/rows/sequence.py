"""Hidden Markov models beside hmmlearn. `columns` is the number of features, or of symbols."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import steepest
from benchmarks.race import Race, row

# Kind, states, rows, columns, and the rows in a sequence (0: all of them)
_SHAPES = {
    "long": ("diag", 3, 1_000_000, 1, 0),
    "short": ("diag", 5, 100_000, 4, 20),
    "states": ("diag", 64, 20_000, 4, 0),
    "wide": ("diag", 6, 50_000, 100, 1000),
    "full": ("full", 4, 100_000, 12, 0),
    "full-wide": ("full", 4, 20_000, 64, 0),
    "symbols": ("symbols", 2, 1_000_000, 6, 0),
    "symbols-states": ("symbols", 50, 30_000, 2000, 30),
    "small": ("diag", 2, 200, 8, 0),
}
_STEPS = 5


def _attributes(kind: str, count: int, columns: int, blur: float) -> dict[str, Any]:
    """Those of the planted model, or with `blur` of a start some way from it."""
    r = np.random.default_rng(0)
    if kind == "symbols":
        table = r.dirichlet(np.full(columns, 0.5), count)
        emitted = {"emissionprob_": (1 - blur) * table + blur / columns}
    else:
        means = r.normal(size=(count, columns)) * 4 / columns**0.25 * (1 - blur / 2)
        roots = r.normal(size=(count, columns, columns))
        full = roots @ roots.mT / columns + (0.5 + blur) * np.eye(columns)
        emitted = {"means_": means, "covars_": full if kind == "full" else full.diagonal(0, 1, 2)}
    stay = 0.9 - blur
    moves = stay * np.eye(count) + (1 - stay) * r.dirichlet(np.ones(count), count)
    return {"startprob_": np.full(count, 1 / count), "transmat_": moves, **emitted}


def _model(library: Any, kind: str, count: int, given: dict[str, Any], **options: Any) -> Any:
    if kind == "symbols":
        model = library.CategoricalHMM(count, **options)
    else:
        model = library.GaussianHMM(count, kind, **options)
    for name, value in given.items():
        setattr(model, name, value)
    return model


def _hmmlearn() -> Any:
    from hmmlearn import hmm

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    return hmm


def _race(work: str, shape: str, rows: int = 0, columns: int = 0) -> Race:
    kind, count, usual_rows, usual_columns, length = _SHAPES[shape]
    rows, columns = rows or usual_rows, columns or usual_columns
    truth, start = (_attributes(kind, count, columns, blur) for blur in (0, 0.3))
    X = _model(steepest, kind, count, truth).sample(rows, random_state=0)[0]
    lengths = np.diff(np.r_[0 : rows : length or rows, rows])

    def fit(library: Any, **options: Any) -> Any:
        options |= {"n_iter": _STEPS, "tol": -np.inf, "init_params": ""}
        options |= {} if kind == "symbols" else {"covars_prior": 0.0}
        return _model(library, kind, count, start, **options).fit(X, lengths)

    def default(library: Any, **options: Any) -> Any:
        return _model(library, kind, count, {}, random_state=0, **options).fit(X, lengths)

    title = f"{rows:,} x {columns} {kind} in {len(lengths):,} sequences, {count} states"
    if work == "decode":
        ours, peer = (_model(each, kind, count, truth) for each in (steepest, _hmmlearn()))
        decoders = {"hmmlearn": lambda: peer.decode(X, lengths)}
        return Race(title, lambda: ours.decode(X, lengths), decoders, lambda found: -found[0])
    run: Callable[..., Any] = fit if work == "fit" else default
    peers = {
        f"hmmlearn {name}": lambda name=name: run(_hmmlearn(), implementation=name)
        for name in ("scaling", "log")
    }
    return Race(title, lambda: run(steepest), peers, lambda model: -model.score(X, lengths))


for _shape in _SHAPES:
    row(f"hmm-fit-{_shape}", goal=2 if _shape == "small" else 5)(partial(_race, "fit", _shape))
    row(f"hmm-decode-{_shape}", goal=2)(partial(_race, "decode", _shape))
for _shape in ("long", "short", "full", "symbols", "small"):
    row(f"hmm-defaults-{_shape}", 2 if _shape == "small" else 5)(partial(_race, "defaults", _shape))
