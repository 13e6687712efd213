"""Inference over one batch of whole sequences: filtering, smoothing and the best path.

The batch is cut into pieces that fit the cache. Where a cut falls inside a sequence, a forward and
a backward sweep, side by side, first find the messages that cross it. The pieces are then
independent, and go to the threads.

The scaled recursions are fast, but underflow can mislead them when some moves are impossible. So
they run on a chain in which none is, and the posterior tells whether the added moves carried any
weight. Only if they did is the work done again in logarithms.
"""

import math
from collections.abc import Callable

import numpy as np

from steepest.core.arrays import Array
from steepest.core.engine.block import Batch
from steepest.core.engine.dense import DenseBlock
from steepest.core.engine.lanes import STRIP
from steepest.core.engine.threads import fold_tasks, run_tasks
from steepest.core.statistics.sums import Sums
from steepest.models.sequence import _kernels as kernels
from steepest.models.sequence import _path_kernels as path_kernels
from steepest.models.sequence.model import LEAST_SAFE, Direction, Model

_PIECE_CELLS = 1 << 16
_FEWEST_PIECE_ROWS = 1024
_MOST_ADDED_WEIGHT = 1e-13
_FEW_STATES = 4  # These have kernels of their own


def padded(steps: int) -> int:
    """Whole strips and a bit more, so that the states' lines do not share places in the cache."""
    return -(-steps // STRIP) * STRIP + 8


def log_likelihood(model: Model, batch: Batch) -> Sums:
    if not model.is_safe:
        return Sums(_smoothed(model, batch, lambda *_: ())[:1])
    trellis = _Trellis(model, batch, in_logs=False)
    return Sums((trellis.log_likelihood(),))


def expectations(model: Model, batch: Batch) -> Sums:
    """The E-step: the log-likelihood, counts of first states and of moves, and emission totals."""
    return _smoothed(model, batch, model.emissions.totals)


def posteriors(model: Model, batch: Batch) -> Sums:
    """The log-likelihood, and a list of each piece's state probabilities, a line for each row."""

    def keep(block: DenseBlock, shares: Array) -> tuple[list[Array]]:
        return ([shares[:, : block.shape[0]].T],)

    likelihood, _, _, parts = _smoothed(model, batch, keep)
    return Sums((likelihood, parts))


def filtered(model: Model, batch: Batch) -> Sums:
    """The log-likelihood, and a list with the states' probabilities given the rows so far."""
    return _Trellis(model, batch, in_logs=not model.is_safe).filtered()


def impossible(model: Model, batch: Batch) -> Array:
    """Whether each row, or one before it in its sequence, cannot happen."""
    return np.isnan(filtered(model, batch)[1][0][:, 0])


def best_path(model: Model, batch: Batch) -> Sums:
    """The log probability of the likeliest states with the rows, and a list that holds them."""
    return _Trellis(model, batch, in_logs=True).best_path()


def _smoothed(model: Model, batch: Batch, summarise: Callable[..., tuple[object, ...]]) -> Sums:
    trellis = _Trellis(model, batch, in_logs=False)
    result = trellis.smoothed(summarise)
    if not trellis.is_safe:
        _, first, moves, *_ = result
        added = first[model.start < LEAST_SAFE].sum() + moves[model.transitions < LEAST_SAFE].sum()
        if added > _MOST_ADDED_WEIGHT:
            return _Trellis(model, batch, in_logs=True).smoothed(summarise)
    return result


class _Trellis:
    """A batch in pieces, with each row's evidence for each state, relative to the best state's."""

    def __init__(self, model: Model, batch: Batch, *, in_logs: bool) -> None:
        self._model, self._in_logs, self._count = model, in_logs, len(model.start)
        self._forward, self._backward, self.is_safe = model.directions(in_logs)
        self._known = batch.columns.get("state")
        self._height, width = batch.X.shape
        starts = np.empty(self._height + 1, np.bool_)
        starts[:-1] = batch.columns["starts"]
        starts[0] = starts[-1] = True
        usual = max(_FEWEST_PIECE_ROWS, _PIECE_CELLS // (self._count + width // 4))
        self._spans = _cut(starts, model.emissions.piece_height(usual))
        if len(self._spans) == 1 and isinstance(batch.X, DenseBlock):
            self._starts, self._blocks = [starts], [batch.X]
            self._evidence = [np.empty((self._count, padded(self._height)))]
        else:
            matrix, first = batch.X.stored_matrix()
            self._starts = [starts[low : high + 1] for low, high in self._spans]
            self._blocks = [DenseBlock(matrix, first + a, first + b) for a, b in self._spans]
            ends = np.cumsum([self._count * padded(high - low) for low, high in self._spans])
            memory = np.empty(ends[-1])  # One large array is cheaper to map
            self._evidence = [part.reshape(self._count, -1) for part in np.split(memory, ends[:-1])]
        self._offset: float = _total(self._weigh, len(self._spans))[0]

    def log_likelihood(self) -> float:
        message, pieces = self._forward.message(), range(len(self._spans))
        return self._offset + sum(self._sweep(p, self._forward, message)[0] for p in pieces)

    def filtered(self) -> Sums:
        likelihood = self._offset
        message, out = self._forward.message(), np.empty((self._height, self._count))
        for piece, (low, high) in enumerate(self._spans):
            divided, ahead = self._sweep(piece, self._forward, message)
            ahead, evidence = ahead[:-1, : high - low], self._evidence[piece][:, : high - low]
            likelihood += divided
            joint = ahead + evidence if self._in_logs else ahead * evidence
            if self._in_logs:
                joint = np.exp(joint - joint.max(axis=0))
            out[low:high] = (joint / joint.sum(axis=0)).T
        return Sums((likelihood, [out]))

    def smoothed(self, summarise: Callable[..., tuple[object, ...]]) -> Sums:
        if len(self._spans) == 1:
            found = self._smooth(0, self._forward.message(), self._backward.message())
            totals = summarise(self._blocks[0], found[3])
            return Sums((found[0] + self._offset, found[1], found[2], *totals))
        directions = (self._forward, self._backward)
        messages = [[direction.message() for _ in self._spans] for direction in directions]
        if not all(starts[0] for starts in self._starts):
            run_tasks(lambda back: self._cross_cuts(directions[back], messages[back]), 2)

        def smooth(piece: int) -> Sums:
            found = self._smooth(piece, messages[0][piece], messages[1][piece])
            return Sums((*found[:-1], *summarise(self._blocks[piece], found[-1])))

        likelihood, *rest = fold_tasks(smooth, len(self._spans), Sums.merge)
        return Sums((likelihood + self._offset, *rest))

    def best_path(self) -> Sums:
        """One thread works forward over half of the pieces, and another back over the rest."""
        directions, count, pieces = (self._forward, self._backward), self._count, len(self._spans)
        halves = (range(-(-pieces // 2)), range(pieces - 1, (pieces - 1) // 2, -1))
        messages, middle = [each.message() for each in directions], self._spans[halves[0][-1]][1]
        links, path = np.empty((self._height, count), np.uint16), np.empty(self._height, np.intp)
        best_links = (
            path_kernels.best_links_four if count <= _FEW_STATES else path_kernels.best_links
        )

        def link(back: int) -> Sums:
            chain, score = (*directions[back], directions[1 - back].initial, messages[back]), 0.0
            for piece in halves[back]:
                rows = (self._evidence[piece], self._starts[piece])
                score += best_links(*rows, *chain, links[slice(*self._spans[piece])])
            return Sums((score,))

        def follow(back: int) -> Sums:
            rows = slice(middle, None) if back else slice(middle)
            path_kernels.follow(links[rows], back, beyond[back], path[rows])
            return Sums()

        score, beyond = self._offset + _total(link, min(pieces, 2))[0], (0, 0)
        if not self._starts[halves[0][-1]][-1]:  # They meet inside a sequence
            through = messages[0][1, :count] + messages[1][0, :count]
            score += through.max()
            beyond = (int(links[middle, through.argmax()]), int(through.argmax()))
        _total(follow, min(pieces, 2))
        return Sums((float(score), [path]))

    def _weigh(self, piece: int) -> Sums:
        (low, high), logs = self._spans[piece], self._evidence[piece]
        self._model.emissions.write_logs(self._blocks[piece], logs)
        if self._known is not None:
            known = self._known[low:high]
            ruled_out = (known >= 0) & (known != np.arange(self._count)[:, None])
            np.copyto(logs[:, : high - low], -math.inf, where=ruled_out)
        return Sums((kernels.relative_to_best(logs, high - low, not self._in_logs),))

    def _sweep(self, piece: int, direction: Direction, message: Array) -> tuple[float, Array]:
        evidence = self._evidence[piece]
        scaled = kernels.sweep_four if self._count <= _FEW_STATES else kernels.sweep
        sweep = kernels.sweep_logs if self._in_logs else scaled
        out = np.empty((self._count + 1, evidence.shape[1]))
        return sweep(evidence, self._starts[piece], *direction, message, out), out

    def _cross_cuts(self, direction: Direction, messages: list[Array]) -> None:
        """Fill in the message that enters each piece from the one before it."""
        pieces, step = range(len(messages)), -1 if direction.back else 1
        for piece in pieces[::step]:
            if not self._starts[piece][direction.back - 1]:
                messages[piece + step][:] = messages[piece]
                self._sweep(piece, direction, messages[piece + step])

    def _smooth(
        self, piece: int, forward: Array, backward: Array
    ) -> tuple[float, Array, Array, Array]:
        """The log-likelihood, the counts of first states and of moves, and the posteriors."""
        evidence, starts, count = self._evidence[piece], self._starts[piece], self._count
        steps, earlier = len(starts) - 1, np.empty(evidence.shape)
        earlier[:, 0] = -math.inf if self._in_logs and starts[0] else forward[1, :count]
        likelihood, ahead = self._sweep(piece, self._forward, forward)
        behind, matrix = self._sweep(piece, self._backward, backward)[1], self._forward.matrix
        if self._in_logs:
            moves = kernels.combine_logs(evidence, steps, earlier, ahead, behind, matrix)
        else:
            kernels.combine(evidence, steps, earlier, ahead, behind)
            moves = _moves(steps, earlier, behind, matrix)
        shares, first = ahead[:count], np.empty(count)
        kernels.count_firsts(shares, steps, starts[:-1].nonzero()[0], first)
        return likelihood, first, moves, shares


def _moves(steps: int, earlier: Array, behind: Array, matrix: Array) -> Array:
    count = len(earlier)
    if count > _FEW_STATES:
        return earlier[:, :steps] @ behind[:count, :steps].T * matrix[:count, :count]
    moves = np.empty((count, count))
    kernels.count_moves(steps, earlier, behind, matrix, moves)
    return moves


def _total(task: Callable[[int], Sums], count: int) -> Sums:
    return task(0) if count == 1 else fold_tasks(task, count, Sums.merge)


def _cut(starts: Array, height: int) -> list[tuple[int, int]]:
    """Spans of about this height, which end with a sequence where one ends nearby."""
    spans, low, end = [], 0, len(starts) - 1
    while end - low > 3 * height // 2:
        high = low + height
        high += int(starts[high : high + height // 2].argmax())
        spans.append((low, high))
        low = high
    return [*spans, (low, end)]
