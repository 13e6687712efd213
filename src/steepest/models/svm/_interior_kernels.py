"""The row-by-row arithmetic of a step along the central path. See `interior._Path` for the names.

`state`, `relative` and `aims` are indexed by part, side and row; `ease` and `pull` by the last two.
"""

from steepest.core.arrays import Array
from steepest.core.engine.compiled import kernel

SHARE, REST, SURPLUS, SLACK = range(4)


@kernel
def linearise(state: Array, bound: Array, ease: Array, weight: Array) -> tuple[float, float]:
    """Find how easily each share moves, and each row's weight. Returns the gap and the loss."""
    gap = loss = 0.0
    for side in range(len(bound)):
        for i in range(len(weight)):
            share, rest = state[SHARE, side, i], state[REST, side, i]
            surplus, slack = state[SURPLUS, side, i], state[SLACK, side, i]
            ease[side, i] = easy = share * rest / (surplus * rest + slack * share)
            weight[i] = bound[side, i] * easy + (weight[i] if side else 0.0)
            gap += bound[side, i] * (share * surplus + rest * slack)
            loss += bound[side, i] * slack
    return gap, loss


@kernel
def pull_rows(
    state: Array, bound: Array, sign: Array, ease: Array, aims: Array, pull: Array, beta: Array
) -> None:
    """Add the aims' part to `pull`, and find the `beta` that it gives if the point stays."""
    for side in range(len(bound)):
        for i in range(len(beta)):
            share, rest = state[SHARE, side, i], state[REST, side, i]
            force = pull[side, i] + aims[0, side, i] / share - aims[1, side, i] / rest
            pull[side, i] = force
            own = sign[side, i] * bound[side, i] * (share + ease[side, i] * force)
            beta[i] = own + (beta[i] if side else 0.0)


@kernel
def respond(
    state: Array, sign: Array, ease: Array, aims: Array, pull: Array, moved: Array, relative: Array
) -> None:
    """Each part's step, relative to itself, when the predictions have `moved` by so much."""
    for part in range(2):
        for side in range(len(sign)):
            for i in range(len(moved)):
                change = (1 - 2 * part) * ease[side, i] * (pull[side, i] - sign[side, i] * moved[i])
                own, partner = state[part, side, i], state[part + 2, side, i]
                inverse = 1 / (own * partner)
                relative[part, side, i] = step = change * partner * inverse
                relative[part + 2, side, i] = aims[part, side, i] * inverse - 1 - step


@kernel
def take_aim(
    state: Array, bound: Array, predictor: Array, length: float, gap: float, aims: Array
) -> None:
    """Mehrotra's aims: lower if the predictor gets far, and less what its own steps multiply to."""
    reached = 0.0
    for part in range(2):
        for side in range(len(bound)):
            for i in range(bound.shape[1]):
                product = state[part, side, i] * state[part + 2, side, i]
                first, second = predictor[part, side, i], predictor[part + 2, side, i]
                reached += bound[side, i] * product * (1 + length * first) * (1 + length * second)
                aims[part, side, i] = product * first * second
    each = min(reached / gap, 1.0) ** 3 * gap / aims.size
    for part in range(2):
        for side in range(len(bound)):
            for i in range(bound.shape[1]):
                aims[part, side, i] = each / bound[side, i] - aims[part, side, i]
