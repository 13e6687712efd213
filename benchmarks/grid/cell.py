"""One cell of the table, and how it is timed."""

import math
import signal
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from benchmarks.measure import best_time, settle, timed
from benchmarks.race import Race

# A peer is stopped once it has had this long, and this many times what the goal allows it
_LEAST_SECONDS, _BEYOND_GOAL = 0.6, 1.3
WE_STOP_SHORT, PEERS_STOP_SHORT, PEERS_STOPPED = "WE STOP SHORT", "no peer as good", "peer stopped"


@dataclass
class Cell:
    """`warm_up` builds a tiny race of the same peers, in which they may import and compile."""

    estimator: str
    operation: str
    input: str
    goal: float
    build: Callable[[], Race]
    warm_up: Callable[[], Race] | None = None
    may_stop_peers: bool = True


class Result(NamedTuple):
    estimator: str
    operation: str
    input: str
    shape: str
    seconds: float
    peer: str
    peer_seconds: float
    ratio: float
    is_bound: bool
    goal: float
    note: str
    loss: float
    peer_loss: float


class _OutOfTime(BaseException):
    """Not an Exception, so that no peer can swallow it."""


def _within(limit: float, run: Callable[[], Any]) -> tuple[float, Any]:
    """Time one run. Python sees the alarm between a peer's compiled calls, not inside one."""

    def stop(*_: Any) -> None:
        raise _OutOfTime

    signal.signal(signal.SIGALRM, stop)
    settle()
    signal.setitimer(signal.ITIMER_REAL, limit if limit < math.inf else 0)
    try:
        return timed(run)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _best(run: Callable[[], Any], limit: float, seconds: float) -> tuple[float, Any]:
    first, answer = _within(limit, run)
    if first > 5 * seconds:
        return first, answer
    return min(first, best_time(run, seconds, settles=False)[0]), answer


def time_cell(cell: Cell, seconds: float) -> Result:
    """Each runner is repeated for about `seconds`, and its best time counts."""
    race = cell.build()
    first, answer = timed(race.ours)  # May compile
    ours = min(first, best_time(race.ours, seconds)[0])
    times, losses, stopped = {}, {"steepest": race.loss(answer)}, {}
    for name, peer in race.peers.items():
        limit = max(_LEAST_SECONDS, _BEYOND_GOAL * cell.goal * ours)
        rivals = race.as_good_as_the_best(losses).intersection(times)
        limit = min([limit, *(2 * times[rival] + 0.02 for rival in rivals)])
        try:
            times[name], answer = _best(peer, limit if cell.may_stop_peers else math.inf, seconds)
        except _OutOfTime:
            stopped[name] = limit
        except Exception:  # Not installed, or it does not take this input
            continue
        else:
            losses[name] = race.loss(answer)
    good = race.as_good_as_the_best(losses)
    if rivals := good.intersection(times):
        name, note = min(rivals, key=times.__getitem__), ""
    elif stopped:
        name, note = min(stopped, key=stopped.__getitem__), PEERS_STOPPED
    elif times:
        name, note = min(times, key=losses.__getitem__), PEERS_STOP_SHORT
    else:
        name, note = "", "no peer runs"
    theirs = (times | stopped).get(name, math.nan)
    return Result(
        *(cell.estimator, cell.operation, cell.input, race.shape),
        *(ours, name, theirs, theirs / ours, bool(note), cell.goal),
        note if "steepest" in good else WE_STOP_SHORT,
        *(losses["steepest"], losses.get(name, math.nan)),
    )
