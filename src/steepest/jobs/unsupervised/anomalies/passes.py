"""`anomalies` on a table too large to hold: every row is learned from, scored and ranked."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from steepest.core.engine.spool import Stream
from steepest.jobs.site import Site
from steepest.jobs.unsupervised.anomalies.culprits import find_culprits
from steepest.jobs.unsupervised.anomalies.known import FOLDS, Labels, describe_test
from steepest.jobs.unsupervised.anomalies.normality import Cells, Normality, Taming, surprise_of
from steepest.jobs.unsupervised.whole import Whole
from steepest.models.anomaly.thresholds import cut_at_rate
from steepest.report.unsupervised.anomalies import why
from steepest.tables.shelf import Fetch, Shelf
from steepest.tables.table import Table

_BYTES_FOR_A_RANK = 600  # Of the spare memory. Ranks take about a tenth of that
_FEWEST_RANKS, _MOST_RANKS = 2000, 5_000_000
_ROW = np.dtype([("score", "f8"), ("position", "i8"), ("is_known", "?"), ("is_anomaly", "?")])


def refit(
    first: Normality, sampled: Cells, whole: Whole, labels: Labels | None, site: Site
) -> Normality:
    """Learn again from every row that is not a known anomaly. `first` says which rows are far."""
    layout = first.layout
    counts = {name: np.zeros(len(shares)) for name, shares in layout.shares.items()}

    def numbers() -> Iterator[np.ndarray]:
        for found in counts.values():
            found[:] = 0  # The fit may ask for a second reading
        for part in whole.parts():
            frame = part.frame
            cells = Cells.of(layout, frame.filter(~labels.marks(frame)[0]) if labels else frame)
            for name, codes in cells.codes.items():
                counts[name] += np.bincount(codes, minlength=len(counts[name]))
            if len(cells.numbers):
                yield cells.numbers

    gaussian = None
    if first.gaussian is None:
        for _ in numbers():
            pass
    else:
        taming, before = Taming(sampled.numbers), first.gaussian

        def tamed() -> Iterator[np.ndarray]:
            return (taming.apply(X, before) for X in numbers())

        if site.is_cluster:
            rows = site.place(site.spool(tamed()))
        else:
            rows = Stream(
                lambda: ((X, {}) for X in tamed()), None if labels else whole.stream.n_rows
            )
        gaussian = clone(before).fit(rows)
    shares = {name: found / found.sum() for name, found in counts.items()}
    surprise = {name: surprise_of(found) for name, found in counts.items()}
    return replace(
        first, layout=replace(layout, shares=shares), gaussian=gaussian, surprise=surprise
    )


class Ranking:
    """Every row's score, on disk, and the oddest rows in order, as many as there is room for."""

    def __init__(self, model: Normality, whole: Whole, labels: Labels | None, seed: int) -> None:
        self._model, self._whole, self._seed, self._shelf = model, whole, seed, Shelf()
        self._scores: list[Fetch] = []
        self._reasons: list[Fetch] = []
        self.n_known = 0
        self._anomalies = np.zeros(FOLDS, int)  # In each fold
        room = int(np.clip(whole.memory.spare // _BYTES_FOR_A_RANK, _FEWEST_RANKS, _MOST_RANKS))
        held, least, start = [np.empty(0, _ROW)], -np.inf, 0
        for part in whole.parts():
            rows = np.zeros(part.frame.height, _ROW)
            rows["score"] = scores = model.scores(Cells.of(model.layout, part.frame))
            rows["position"] = start + np.arange(len(rows))
            if labels:
                rows["is_anomaly"], rows["is_known"] = labels.marks(part.frame)
                self.n_known += int(rows["is_known"].sum())
                self._anomalies += np.bincount(self._folds(rows[rows["is_anomaly"]]), None, FOLDS)
            self._scores.append(self._shelf.put(pl.DataFrame({"score": scores})))
            held.append(rows[scores > least])
            if sum(map(len, held)) > 1.5 * room:
                held = [_oddest(held, room)]
                least = held[0]["score"][-1]
            start += len(rows)
        self.top = _oddest(held, room)

    @property
    def n_anomalies(self) -> int:
        return int(self._anomalies.sum())

    def count_above(self, score: float) -> int:
        return sum(int((fetch()["score"] > score).sum()) for fetch in self._scores)

    def cut_at(self, rate: float, sampled: np.ndarray) -> float:
        """Exact, unless more rows are to be flagged than are ranked. Then it is the sample's."""
        count, scores = self._whole.stream.n_rows, self.top["score"]
        if rate * count >= len(scores) - 1:
            return -cut_at_rate(-sampled, None, rate)
        weights = np.ones(len(scores))
        weights[-1] += count - len(scores)
        return -cut_at_rate(-scores, weights, rate)

    def best_cut(self) -> float:
        return _best_cut(self.top[self.top["is_known"]], self.n_anomalies, self.top["score"][-1])

    def held_out(self) -> dict[str, Any] | None:
        """Flag each labelled row by a cut that was chosen without it."""
        if self.n_anomalies < 2:
            return None
        known = self.top[self.top["is_known"]]
        folds, flagged = self._folds(known), np.zeros(len(known), bool)
        for fold, own in enumerate(self._anomalies):
            cut = _best_cut(known[folds != fold], self.n_anomalies - own, self.top["score"][-1])
            flagged |= (folds == fold) & (known["score"] > cut)
        caught = int((flagged & known["is_anomaly"]).sum())
        return describe_test(caught, int(flagged.sum()), self.n_anomalies, self.n_known)

    def scores_at(self, ranks: np.ndarray, sampled: np.ndarray) -> np.ndarray:
        """Beyond the ranked rows, the sample's quantiles."""
        scores = self.top["score"]
        further = np.quantile(sampled, 1 - ranks / self._whole.stream.n_rows).clip(max=scores[-1])
        return np.where(ranks <= len(scores), scores[ranks.clip(max=len(scores)) - 1], further)

    def explain(self, threshold: float) -> Counter[str]:
        """Find the reason for each flagged row, and count the rows by their oddest column."""
        blamed: Counter[str] = Counter()
        for part, fetch in zip(self._whole.parts(), self._scores, strict=True):
            rows = (fetch()["score"] > threshold).arg_true()
            culprits = find_culprits(self._model, part.frame[rows]) if len(rows) else []
            blamed.update(entries[0]["column"] for entries in culprits if entries)
            reasons = pl.Series(map(why, culprits), dtype=pl.String)
            self._reasons.append(self._shelf.put(pl.DataFrame({"row": rows, "reason": reasons})))
        return blamed

    def results(self, threshold: float) -> Iterator[tuple[Table, dict[str, Any]]]:
        """After `explain`, each part with the columns to add. Only a flagged row has a rank."""
        positions = self.top["position"][self.top["score"] > threshold]
        order, start = np.argsort(positions), 0
        positions = positions[order]
        parts = zip(self._whole.parts(raw=True), self._scores, self._reasons, strict=True)
        for part, fetch_scores, fetch_reasons in parts:
            scores, (rows, reasons) = fetch_scores()["score"], fetch_reasons()
            here = slice(*np.searchsorted(positions, [start, start + len(scores)]))
            ranks = pl.Series(order[here] + 1, dtype=pl.Int64)
            added = {
                "rank": ranks.clear(len(scores)).scatter(positions[here] - start, ranks),
                "file_row": part.file_rows,
                "anomaly_score": scores,
                "anomaly": scores > threshold,
                "reason": reasons.clear(len(scores)).scatter(rows, reasons),
            }
            yield part, added
            start += len(scores)

    def _folds(self, rows: np.ndarray) -> np.ndarray:
        return (pl.Series(rows["position"]).hash(self._seed) % FOLDS).to_numpy().astype(int)


def _oddest(held: list[np.ndarray], count: int) -> np.ndarray:
    rows = np.concatenate(held)
    return rows[np.argsort(-rows["score"], kind="stable")[:count]]


def _best_cut(ranked: np.ndarray, anomalies: int, least: float) -> float:
    """The cut with the best F1 among these oddest rows, given the count of anomalies in all."""
    if not len(ranked):
        return float(least)
    scores = np.append(ranked["score"], least)
    f1 = np.cumsum(ranked["is_anomaly"]) / (np.arange(1, len(ranked) + 1) + anomalies)
    best = np.where(scores[:-1] > scores[1:], f1, -1).argmax()
    return float(scores[best : best + 2].mean())
