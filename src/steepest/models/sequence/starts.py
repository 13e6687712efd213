"""Where Baum-Welch starts: several guesses at the states, each tried on stretches of the rows."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.block import Batch
from steepest.core.engine.memory import MemoryRows
from steepest.core.engine.rows import Rows
from steepest.core.engine.threads import run_tasks
from steepest.core.statistics.sums import Sums
from steepest.models.cluster.starts import Sample, seed_draws
from steepest.models.sequence.baum_welch import BaumWelch, Climb
from steepest.models.sequence.model import Emissions, Model
from steepest.models.sequence.probabilities import normalised, pooling_costs
from steepest.models.sequence.trellis import padded, posteriors

_STRETCH = 64
_FEWEST_SAMPLED, _MOST_SAMPLED = 8000, 20_000
_SAMPLED_PER_STATE = 400
_MOST_CLUSTERED = 2000
_WINDOWS = (7, 25)
_SOFTENING = 0.1
_TOL = 1e-5  # For each row
_SAME_PEAK = 3e-4
_FIRST_STARTS, _AUTOMATIC_STARTS = 3, 10
_TRIAL_STEPS, _FINALIST_STEPS, _FINALISTS = 12, 60, 3
_MOST_MENDINGS, _MOST_STATES_MENDED = 8, 100
_ENTRY_CREDIT = 0.5  # All of it would favour merging large states that overlap
_WORK_FOR_THREADS = 20_000


def from_known_states(rows: Rows, blank: Model, letters: str) -> Model:
    """`blank`, with the emissions that `letters` name taken from the rows whose state is known."""

    def totals(batch: Batch) -> Sums:
        shares = _indicators(batch.columns["state"], len(blank.start))
        return Sums(blank.emissions.totals(batch.X, shares))

    emissions = blank.emissions.updated(rows.reduce(totals), letters)
    return replace(blank, emissions=emissions.softened(blank.emissions, _SOFTENING))


class Search:
    """Looks for the best start. `blank` has what the user gave, and `letters` name the rest."""

    def __init__(
        self, fit: BaumWelch, runs: int, blank: Model, letters: str, random: np.random.Generator
    ) -> None:
        self._blank, self._letters, self._random = blank, letters, random
        self._count, height = len(blank.start), fit.rows.n_rows
        size = min(max(_FEWEST_SAMPLED, _SAMPLED_PER_STATE * self._count), _MOST_SAMPLED)
        share = 1.0 if height < 1.5 * size else size / height
        points, starts, self._places = map(
            np.concatenate, fit.rows.reduce(partial(_stretches, share))
        )
        rows = MemoryRows(points, {"starts": starts})
        self._batch, self._is_whole = rows.gather(), share == 1
        # A few first states would settle early, and stretches have none
        self._learns_start = height <= _STRETCH * runs and runs > 1
        self._start = blank.start
        if not (self._is_whole or self._learns_start):
            self._start = np.full(self._count, 1 / self._count)
        learned = fit.letters if self._learns_start else fit.letters.replace("s", "")
        self._fit = replace(fit, rows=rows, letters=learned)
        self._points, self._further = blank.emissions.features(self._batch.X)

    def best(self, starts: int | None) -> Model:
        """The likeliest start, not counting what it gains by collapse."""
        guesses = self._guesses()
        trials = self._tried(list(itertools.islice(guesses, starts or _FIRST_STARTS)), _TRIAL_STEPS)
        if starts is None and not self._agree(trials):
            more = list(itertools.islice(guesses, _AUTOMATIC_STARTS - _FIRST_STARTS))
            trials = self._ranked(trials + self._tried(more, _TRIAL_STEPS))
        best = trials[0]
        if len(trials) > 1 and not self._agree(trials):
            best = self._tried([trial.model for trial in trials[:_FINALISTS]], _FINALIST_STEPS)[0]
            best = self._mended(best)
        # What the sample never showed must be able to come back
        model, share = best.model, (0.01 if self._is_whole else 1) / len(self._points)
        start, transitions = self._blank.start, self._blank.transitions
        if "s" in self._letters and self._learns_start:
            start = (1 - share) * model.start + share * start
        if "t" in self._fit.letters or "t" in self._letters:
            transitions = (1 - share) * model.transitions + share * transitions
        return Model(start, transitions, model.emissions.softened(self._blank.emissions, share))

    def _guesses(self) -> Iterator[Model]:
        """Clusters of rows find states that lie apart; of averages, states that last."""
        short, long = (self._averaged(window) for window in _WINDOWS)
        yield self._from_labels(self._clustered(self._points))
        yield self._from_labels(self._clustered(short))
        yield self._from_labels(self._clustered(long))
        yield self._from_labels((self._places * self._count).astype(np.intp))  # Left to right
        yield self._from_labels(self._clustered(self._points / _noise(self._points)))
        for view in itertools.cycle((self._points, short, self._further, long)):
            yield self._from_labels(self._clustered(view, roughly=True))  # So that they differ

    def _mended(self, best: Climb) -> Climb:
        """Split every state, and merge the likest again: EM cannot move a state to a new place."""
        is_free = "t" in self._letters and "t" in self._fit.letters
        if not (is_free and 2 < self._count <= _MOST_STATES_MENDED):
            return best
        views, failures = (self._averaged(_WINDOWS[0]), self._points), 0
        for view in itertools.islice(itertools.cycle(views), _MOST_MENDINGS):
            states = self._shares(best.model).argmax(axis=1)
            labels = states.copy()
            for state in np.unique(states):
                own = np.flatnonzero(states == state)
                labels[own] += self._count * self._clustered(view[own], 2)
            labels = self._merged(self._regrouped(labels, 2 * self._count))
            trial = self._tried([self._from_labels(labels)], _FINALIST_STEPS)[0]
            failures = 0 if self._score(trial) > self._score(best) + _SAME_PEAK else failures + 1
            best = max(best, trial, key=self._score)
            if failures == len(views):
                break
        return best

    def _merged(self, model: Model) -> Array:
        """Labels from a model with too many states, which are merged a few pairs at a time."""
        steps, fit = 2 * _TRIAL_STEPS, BaumWelch(self._fit.rows, self._letters.replace("s", ""))
        while True:
            climb = fit.climb(model, steps, _TOL * len(self._points))
            model, sizes = climb.model, climb.occupancy * len(self._points) + 1e-9
            moves, count = model.transitions * sizes[:, None], len(sizes)
            if not math.isfinite(climb.likelihoods[-1]):
                return np.zeros(len(self._points), np.intp)
            costs = model.emissions.merge_costs(sizes) + pooling_costs(moves)
            # Merged, two states no longer pay for telling which of them is entered
            costs += pooling_costs(moves.T) - _ENTRY_CREDIT * pooling_costs(np.diag(sizes))
            into, free = np.arange(count), np.ones(count, bool)
            wanted = -(-(count - self._count) // 2)
            pairs = np.transpose(np.triu_indices(count, 1))
            for first, second in pairs[costs[*pairs.T].argsort(kind="stable")]:
                if free[first] and free[second] and (wanted := wanted - 1) >= 0:
                    into[second], free[first], free[second] = first, False, False
            kept, into = np.unique(into, return_inverse=True)
            labels = (self._shares(model) @ np.eye(len(kept))[into]).argmax(axis=1)
            if len(kept) == self._count:
                return labels
            model, steps = self._regrouped(labels, len(kept)), _TRIAL_STEPS // 2

    def _shares(self, model: Model) -> Array:
        return np.concatenate(posteriors(model, self._batch)[1])

    def _tried(self, starts: list[Model], steps: int) -> list[Climb]:
        rows, trials = self._fit.rows, {}

        def attempt(number: int) -> None:
            trials[number] = self._fit.climb(starts[number], steps, _TOL * rows.n_rows)

        if rows.n_rows * (self._count + rows.n_features) > _WORK_FOR_THREADS:
            run_tasks(attempt, len(starts))
        else:
            for number in range(len(starts)):
                attempt(number)
        return self._ranked([trials[number] for number in range(len(starts))])

    def _ranked(self, trials: list[Climb]) -> list[Climb]:
        return sorted(trials, key=lambda trial: -self._score(trial))

    def _agree(self, ranked: list[Climb]) -> bool:
        return self._score(ranked[0]) - self._score(ranked[-1]) < _SAME_PEAK

    def _score(self, trial: Climb) -> float:
        if not math.isfinite(trial.likelihoods[-1]):
            return -math.inf
        unearned = trial.occupancy @ trial.model.emissions.unearned(trial.occupancy)
        return trial.likelihoods[-1] / len(self._points) - unearned

    def _averaged(self, window: int) -> Array:
        """Moving averages, in units of the noise, so that what changes slowly stands out."""
        values = np.hstack((self._points, self._further))
        running = np.zeros((len(values) + 1, values.shape[1]))
        np.cumsum(values / _noise(values), axis=0, out=running[1:])
        starts, row = self._batch.columns["starts"], np.arange(len(values))
        edges, run = np.append(np.flatnonzero(starts), len(values)), starts.cumsum()
        low = np.maximum(row - window // 2, edges[run - 1])
        high = np.minimum(row + window // 2 + 1, edges[run])
        return (running[high] - running[low]) / (high - low)[:, None]

    def _clustered(self, points: Array, count: int = 0, roughly: bool = False) -> Array:
        count = count or self._count
        size = max(_MOST_CLUSTERED, 50 * count)
        few = points if len(points) <= size else self._random.choice(points, size, replace=False)
        sample = Sample(few, None)
        if roughly:
            trial = sample.seeded(seed_draws(self._random, 1, count)[0][:, :1].copy(), False, 1)
        else:
            trial = sample.best(count, 2, self._random)
        if few is points:
            return sample.labels_in_order(trial)
        centres, origin = trial.centres, few[sample.order[len(few) // 2]]
        return ((points - origin) @ centres.T - np.square(centres).sum(axis=1) / 2).argmax(axis=1)

    def _from_labels(self, labels: Array) -> Model:
        count, blank = self._count, self._blank
        # In order of appearance, which is the order of a left-to-right chain
        sizes = np.bincount(labels, minlength=count)
        usual_place = (np.bincount(labels, self._places, count) + 1e-9) / (sizes + 1e-9)
        labels = usual_place.argsort(kind="stable").argsort()[labels]
        transitions = self._moves(labels, count) if "t" in self._letters else blank.transitions
        return Model(self._start, transitions, self._emitted(blank.emissions, labels, count))

    def _regrouped(self, labels: Array, count: int) -> Model:
        """A model with another number of states."""
        blank = self._blank.emissions.of_states(np.zeros(count, np.intp))
        start = np.full(count, 1 / count)
        return Model(start, self._moves(labels, count), self._emitted(blank, labels, count))

    def _moves(self, labels: Array, count: int) -> Array:
        pairs = (labels[:-1] * count + labels[1:])[~self._batch.columns["starts"][1:]]
        counts = np.bincount(pairs, minlength=count**2).reshape(count, count)
        return (1 - _SOFTENING) * normalised(counts + 1e-9) + _SOFTENING / count

    def _emitted(self, blank: Emissions, labels: Array, count: int) -> Emissions:
        totals = blank.totals(self._batch.X, _indicators(labels, count))
        return blank.updated(totals, self._letters).softened(blank, _SOFTENING)


def _stretches(share: float, batch: Batch) -> Sums:
    """Lists of this share of the rows, where stretches start, and how far along its run each is."""
    height, starts = batch.X.shape[0], batch.columns["starts"]
    edges, index = np.append(np.flatnonzero(starts), height), np.arange(height if share == 1 else 0)
    if share < 1:
        count, length = math.ceil(share * height / _STRETCH), min(_STRETCH, height)
        marks = (np.arange(count) + np.random.default_rng(height).random(count)) / count
        firsts = (marks * (height - length)).astype(np.intp)
        heads = edges[edges.searchsorted(firsts, "right") - 1]
        firsts = np.where(firsts - heads < length, heads, firsts)
        index = (firsts[:, None] + np.arange(length)).ravel()
        starts = starts[index]
        starts[::length] = True
    run = edges.searchsorted(index, "right")
    places = (index - edges[run - 1]) / (edges[run] - edges[run - 1])
    return Sums(([batch.X.rows_at(index)], [starts], [places]))


def _noise(values: Array) -> Array:
    """Each column's usual change from one row to the next."""
    change = abs(values[1:] - values[:-1]).sum(axis=0) / len(values)
    return np.where(change > 0, change, 1.0)


def _indicators(labels: Array, count: int) -> Array:
    shares = np.zeros((count, padded(len(labels))))
    shares[:, : len(labels)] = labels == np.arange(count)[:, None]
    return shares
