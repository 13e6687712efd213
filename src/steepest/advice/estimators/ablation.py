"""Ablation: what each part of a pipeline, or each group of columns, is worth."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline

from steepest.advice.breakdown import Breakdown, Step
from steepest.advice.estimators.examples import Examples, seeded
from steepest.advice.estimators.subject import cross_validate
from steepest.advice.yardstick import HeldOut, Yardstick
from steepest.core import frames
from steepest.errors import InputError, suggest
from steepest.selection.folds import fold_numbers, held_out_rows
from steepest.selection.problem import shares_of

_MOST_PARTS = 200


def ablation(
    estimator: Any,
    X: Any,
    y: Any,
    parts: Sequence[Any] | Mapping[str, Sequence[Any]] | None = None,
    *,
    cumulative: bool = False,
    metric: str | None = None,
    cv: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    random_state: int = 0,
) -> Breakdown:
    """Remove each part, fit again on the same folds, and measure what the score loses.

    Parameters
    ----------
    parts : list or dict, optional
        Steps of the pipeline (as `set_params` names them) and columns (by name or place); or, by
        name, groups of these. By default, every step that the pipeline can run without; failing
        that, every column. A column is removed by holding it constant.
    cumulative : bool
        Whether a part stays out while the later ones are removed.

    The other arguments are those of `diagnose`.
    """
    estimator = seeded(estimator, random_state)
    examples = Examples(estimator, X, y, sample_weight, metric, groups)
    folds = examples.folds(cv, random_state)
    before = cross_validate(examples, folds)[0]
    rows = held_out_rows(folds)
    problem, steps = examples.problem, _removable(estimator)
    cluster = rows if examples.groups is None else examples.groups[rows]
    held_out = HeldOut(
        problem.y[rows], shares_of(problem.weights, rows), fold_numbers(folds), cluster
    )
    stick = Yardstick.of(examples.metric, held_out.y)

    def without(members: Sequence[Any]) -> np.ndarray:
        model = clone(estimator).set_params(**{m: steps[m] for m in members if m in steps})
        left = _held_constant(examples.X, [m for m in members if m not in steps])
        other = Examples(model, left, examples.y, problem.weights, examples.metric)
        return np.concatenate([other.fitted(model, fold.train)(fold.test) for fold in folds])

    def measure(chosen: dict[str, list[Any]], *, must_run: bool) -> list[Step]:
        found, last = [], before
        removed: list[Any] = []
        for name, members in chosen.items():
            try:
                after = without([*removed, *members])
            except (ValueError, TypeError) as error:
                if not must_run:
                    continue
                raise InputError(f"The estimator cannot run without {name!r}: {error}") from error
            loss = held_out.loss(stick, after)
            worth = stick.in_metric(held_out.gain(stick, after, last), loss)
            found.append(Step(name, stick.value(loss), **worth))
            if cumulative:
                removed, last = [*removed, *members], after
        return found

    columns = _columns(examples.X)
    if parts is not None:
        found = measure(_checked(parts, steps, columns), must_run=True)
    else:
        found = measure({name: [name] for name in steps}, must_run=False)
        found = found or measure(_checked(columns, steps, columns), must_run=True)
    score = stick.value(held_out.loss(stick, before))
    return Breakdown(examples.metric, score, found, "Without, too" if cumulative else "Without")


def _removable(estimator: Any, prefix: str = "", *, is_model: bool = True) -> dict[str, str]:
    """By the name of each step, the word that switches it off."""
    found: dict[str, str] = {}
    if isinstance(estimator, Pipeline):
        parts, off = estimator.steps, "passthrough"
    elif isinstance(estimator, ColumnTransformer):
        parts, off = estimator.transformers, "drop"
    elif isinstance(estimator, FeatureUnion):
        parts, off = estimator.transformer_list, "drop"
    else:
        return found
    for place, (name, step, *_) in enumerate(parts, 1):
        predicts = is_model and place == len(parts)
        if not (predicts or step is None or step == off):
            found[prefix + name] = off
        found |= _removable(step, f"{prefix}{name}__", is_model=predicts)
    return found


def _columns(X: Any) -> Sequence[Any]:
    frame = frames.as_frame(X)
    if frame is not None:
        return frame.columns
    return range(X.shape[1] if len(getattr(X, "shape", ())) == 2 else 0)


def _checked(parts: Any, steps: dict[str, str], columns: Sequence[Any]) -> dict[str, list[Any]]:
    if not isinstance(parts, Mapping):
        parts = {str(part): part for part in _as_list(parts)}
    if not 0 < len(parts) <= _MOST_PARTS:
        raise InputError(
            f"There are {len(parts):,} parts to remove, and there must be from 1 to {_MOST_PARTS}. "
            "Name some steps, columns or groups of columns in `parts`."
        )

    def known(member: Any) -> Any:
        if member in steps or member in columns:
            return member
        if isinstance(member, int | np.integer) and 0 <= member < len(columns):
            return columns[int(member)]
        names = [*steps, *(name for name in columns if isinstance(name, str))]
        raise InputError(f"There is no step or column {member!r}.{suggest(str(member), names)}")

    return {
        str(name): [known(member) for member in _as_list(members)]
        for name, members in parts.items()
    }


def _as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _held_constant(X: Any, columns: list[Any]) -> Any:
    """Dropping them would break any step that picks columns by name or place."""
    if not columns:
        return X
    if (frame := frames.as_frame(X)) is not None:
        for name in columns:
            place = int(frame.get_column(name).is_null().to_numpy().argmin())
            values = frame.get_column(name)[np.full(len(frame), place)]
            frame = frame.with_columns(values)
        return nw.to_native(frame)
    if scipy.sparse.issparse(X):
        return X @ scipy.sparse.diags_array(1.0 - np.isin(np.arange(X.shape[1]), columns))
    X = np.array(X)
    X[:, columns] = X[(X[:, columns] == X[:, columns]).argmax(axis=0), columns]  # Not a NaN
    return X
