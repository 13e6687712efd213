"""Q-learning's update, replayed over remembered steps."""

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel


@kernel
def replay(
    q: Array,
    allowed: Array,
    best: Array,
    cells: Array,
    actions: Array,
    reached: Array,
    rewards: Array,
    rates: Array,
    discount: float,
    passes: int,
) -> float:
    """Steps are sorted by cell and action; `reached` is -1 where the episode terminated.

    `best` holds each cell's highest allowed Q. Returns the largest change of it in the last pass.
    """
    change = 0.0
    for _ in range(passes):
        change = 0.0
        for step in range(len(cells)):
            cell, action = cells[step], actions[step]
            target = rewards[step] + (discount * best[reached[step]] if reached[step] >= 0 else 0)
            q[cell, action] += rates[step] * (target - q[cell, action])
            if step + 1 == len(cells) or cells[step + 1] != cell:
                highest = q[cell, action]
                for other in range(q.shape[1]):
                    if allowed[cell, other]:
                        highest = max(highest, q[cell, other])
                change = max(change, abs(highest - best[cell]))
                best[cell] = highest
    return change
