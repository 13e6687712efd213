"""`anomalies`: rank a table's rows by how odd they are, and say why."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import polars as pl
from scipy.special import chdtri

from steepest.core.arguments import as_whole
from steepest.errors import InputError
from steepest.jobs.outputs import Folder
from steepest.jobs.predictions import beside
from steepest.jobs.site import Site, open_site
from steepest.jobs.unsupervised.anomalies.culprits import Culprit, find_culprits
from steepest.jobs.unsupervised.anomalies.known import Candidate, Labels, choose, score_held_out
from steepest.jobs.unsupervised.anomalies.model import AnomalyModel, added_columns
from steepest.jobs.unsupervised.anomalies.normality import Cells, Normality, in_own_units
from steepest.jobs.unsupervised.anomalies.passes import Ranking, refit
from steepest.jobs.unsupervised.columns import Choice, name_rows, read_columns
from steepest.jobs.unsupervised.layout import Layout
from steepest.jobs.unsupervised.whole import Whole
from steepest.models.anomaly.thresholds import cut_at_rate
from steepest.report.unsupervised.anomalies import render
from steepest.storage.atomic import PathLike
from steepest.tables.table import Table
from steepest.tables.writer import Rows

RESULTS = "anomalies.csv"

_RATE = 0.01
_FEWEST_ROWS = 5
_ROWS_A_COLUMN_FOR_FULL = 10
_MOST_COLUMNS_FOR_FULL = 500
_MOST_LEVELS = 1000
_LISTED = 20
_CURVE_POINTS = 150


def anomalies(
    table: Any,
    *,
    label: str | None = None,
    anomaly: object = None,
    rate: float | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    drop: str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    seed: int = 0,
    memory: str | float | None = None,
    scheduler: str | None = None,
    progress: Callable[[str], None] = lambda step: None,
    **options: Any,
) -> AnomalyModel:
    """Find the odd rows of a file, or of a pandas or Polars frame.

    The keywords are the flags of `steepest anomalies`, and `options` are those of `read_table`.
    Nothing is written unless `out` names a folder.
    """
    seed = as_whole(seed, "The seed", 0)
    _check_threshold_flags(label, anomaly, rate)
    folder = Folder.checked(out, overwrite, [RESULTS], [table])
    with open_site(scheduler) as site:
        progress("Reading the table")
        choice = read_columns(
            table,
            options,
            drop=drop,
            keep=keep,
            reserved={"label": label},
            memory=memory,
            seed=seed,
            indicators=False,
        )
        choice, read = _flags_as_categories(choice), choice.table
        if (count := read.frame.height) < _FEWEST_ROWS:
            raise InputError(
                f"Telling odd from normal takes {_FEWEST_ROWS} rows; {read.name} has {count}."
            )
        progress("Learning what is normal")
        labels = None if label is None else Labels.read(read, label, anomaly)
        rate = None if labels else float(rate or _RATE)
        if choice.whole:
            found = _in_passes(choice, choice.whole, labels, rate, seed, site, progress)
        else:
            found = _at_once(choice, labels, rate, seed, site, progress)

    normality, threshold = found.normality, found.threshold
    report = {
        **normality.layout.describe(choice),
        "model": "joint" if hasattr(normality.gaussian, "covariance_") else "per column",
        "threshold": threshold,
        "rate": rate,
        "labels": labels and {"column": labels.column, "anomaly": labels.value, **found.known},
        **found.findings,
        "seed": seed,
        "notes": [],
        **site.describe(),
    }
    model = AnomalyModel(normality, threshold, report)
    if folder is not None:
        progress("Writing the results")
        # Users' rows belong in the report, and not in a model that may be passed on
        saved = replace(model, report=report | {"oddest": []})
        folder.write(saved, report, render(report), {RESULTS: found.results()})
    return model


@dataclass(frozen=True)
class _Found:
    normality: Normality
    threshold: float
    known: dict[str, Any]  # What the report says of the labelled rows
    findings: dict[str, Any]
    results: Callable[[], Rows]


def _at_once(
    choice: Choice,
    labels: Labels | None,
    rate: float | None,
    seed: int,
    site: Site,
    progress: Callable[[str], None],
) -> _Found:
    read, count, candidates = choice.table, choice.n_rows, _candidates(choice, labels)
    known: dict[str, Any] = {}
    if labels is None:
        layout, cells, form = candidates[0]
        normality = Normality.learn(layout, cells, form, site.place)
        scores = normality.scores(cells)
        threshold = -cut_at_rate(-scores, None, rate or _RATE)
    else:
        normality, scores, threshold = choose(candidates, labels, np.arange(count), site.place)
        progress("Testing on held-out rows")
        known = {"rows": int(labels.is_known.sum()), "anomalies": int(labels.is_anomaly.sum())}
        known["held_out"] = score_held_out(candidates, labels, seed)

    order, n_flagged = np.argsort(-scores, kind="stable"), int((scores > threshold).sum())
    explained, listed, ranks = order[: max(n_flagged, _LISTED)], order[:_LISTED], _ranks(count)
    culprits = find_culprits(normality, read.frame[explained])
    blamed = Counter(entries[0]["column"] for entries in culprits[:n_flagged] if entries)
    findings = {
        "flagged": n_flagged,
        "typical_score": float(np.median(scores)),
        "beyond_chance": int((scores > _by_chance(normality, count)).sum()),
        **_oddities(read.take(listed), scores[listed], culprits, blamed),
        "curve": {"rank": ranks.tolist(), "score": scores[order[ranks - 1]].tolist()},
    }

    def ranked() -> pl.DataFrame:
        added = {"rank": order.argsort() + 1, "file_row": read.file_rows}
        return beside(read, added | added_columns(scores, threshold, explained, culprits)).table[
            order
        ]

    return _Found(normality, threshold, known, findings, ranked)


def _in_passes(
    choice: Choice,
    whole: Whole,
    labels: Labels | None,
    rate: float | None,
    seed: int,
    site: Site,
    progress: Callable[[str], None],
) -> _Found:
    """The sample chooses the kind of model. All the rows then fit it and place the line."""
    frame, count, candidates = choice.table.frame, choice.n_rows, _candidates(choice, labels)
    if labels is None:
        first = Normality.learn(*candidates[0])
    else:
        first = choose(candidates, labels, np.arange(frame.height))[0]
    del candidates
    cells = Cells.of(first.layout, frame)
    normal = cells.take(np.flatnonzero(~labels.is_anomaly)) if labels else cells
    normality = refit(first, normal, whole, labels, site)

    progress(f"Scoring all {count:,} rows")
    ranking, sampled = Ranking(normality, whole, labels, seed), normality.scores(cells)
    known: dict[str, Any] = {}
    if labels is None:
        threshold = ranking.cut_at(rate or _RATE, sampled)
    else:
        threshold = ranking.best_cut()
        known = {"rows": ranking.n_known, "anomalies": ranking.n_anomalies}
        known["held_out"] = ranking.held_out()

    progress("Finding what makes the flagged rows odd")
    top, ranks = ranking.top[:_LISTED], _ranks(count)
    listed = whole.stream.rows(top["position"]).take(top["position"].argsort().argsort())
    culprits = find_culprits(normality, listed.frame)
    findings = {
        "flagged": ranking.count_above(threshold),
        "typical_score": float(np.median(sampled)),
        "beyond_chance": ranking.count_above(_by_chance(normality, count)),
        **_oddities(listed, top["score"], culprits, ranking.explain(threshold)),
        "curve": {"rank": ranks.tolist(), "score": ranking.scores_at(ranks, sampled).tolist()},
    }
    parts = (beside(part, added).table for part, added in ranking.results(threshold))
    return _Found(normality, threshold, known, findings, lambda: parts)


def _check_threshold_flags(label: str | None, anomaly: object, rate: object) -> None:
    if rate is not None and not (isinstance(rate, Real) and 0 < float(rate) <= 0.5):
        raise InputError(f"--rate is a share above 0 and up to 0.5, such as 0.02, not {rate!r}.")
    if rate is not None and label is not None:
        raise InputError("--rate and --label both set the threshold. Give one of them.")
    if anomaly is not None and label is None:
        raise InputError("--anomaly names a value of the --label column, so it needs --label.")


def _flags_as_categories(choice: Choice) -> Choice:
    """A bell would make the rarer of two values, as in a column of 0 and 1, far too surprising."""
    frame = choice.table.frame
    columns = tuple(
        replace(column, kind="category")
        if frame[column.name].dtype.is_integer()
        and frame[column.name].drop_nulls().is_between(0, 1).all()
        else column
        for column in choice.columns
    )
    return replace(choice, columns=columns)


def _candidates(choice: Choice, labels: Labels | None) -> list[Candidate]:
    """The first is the one to use when no labels can choose."""
    n_normal = (~labels.is_anomaly).sum() if labels else choice.table.frame.height
    candidates: list[Candidate] = []
    for unskew in (True, False) if labels else (True,):
        layout = in_own_units(Layout.learn(choice, unskew=unskew, most_levels=_MOST_LEVELS))
        width, cells = len(layout.numbers), Cells.of(layout, choice.table.frame)
        if 1 < width <= min(_MOST_COLUMNS_FOR_FULL, n_normal / _ROWS_A_COLUMN_FOR_FULL):
            candidates.append((layout, cells, "full"))
        candidates.append((layout, cells, "diag"))
        if not any(scale.is_bent for scale in layout.numbers.values()):
            break
    return candidates


def _ranks(count: int) -> np.ndarray:
    return np.unique(np.geomspace(1, count, _CURVE_POINTS).round().astype(int))


def _by_chance(normality: Normality, count: int) -> float:
    """No row of a clean table passes this score, 19 times in 20, if its numbers are bells."""
    layout = normality.layout
    of_numbers = chdtri(max(1, len(layout.numbers)), 0.05 / count) / 2
    return of_numbers + sum(s @ layout.shares[name] for name, s in normality.surprise.items())


def _oddities(
    listed: Table, scores: np.ndarray, culprits: list[list[Culprit]], blamed: Counter[str]
) -> dict[str, Any]:
    names = name_rows(listed, range(len(scores)))
    return {
        "oddest": [
            {"name": name, "row": row, "score": float(score), "why": why}
            for name, row, score, why in zip(
                names, listed.file_rows, scores, culprits, strict=False
            )
        ],
        "blamed": [{"column": name, "rows": rows} for name, rows in blamed.most_common()],
    }
