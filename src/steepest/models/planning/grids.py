"""The grid worlds of the lectures."""

from typing import Any

import numpy as np
from scipy import sparse

from steepest.core.arguments import as_real, require
from steepest.core.parameters import FRACTION
from steepest.errors import InputError
from steepest.models.planning.mdp import MDP

STEPS = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}


def grid_world(
    rewards: Any, terminal: Any = (), *, slip: float = 0.2, discount: float = 0.99
) -> MDP:
    """The MDP of a walk on a grid of `rewards`, in which None or NaN is a wall.

    The states are `(row, column)` from the top left. A move goes to one side or the other with
    the chance `slip`, and a blocked move stays put.
    """
    require("slip", slip, FRACTION)
    rewards = as_real(rewards, "rewards")
    if rewards.ndim != 2 or np.isnan(rewards).all():
        raise InputError(f"rewards must be a grid with an open cell; its shape is {rewards.shape}.")
    rows, columns = np.nonzero(~np.isnan(rewards))
    states = np.arange(len(rows))
    numbers = np.full(np.add(rewards.shape, 2), -1)
    numbers[rows + 1, columns + 1] = states
    sure = []
    for down, across in STEPS.values():
        reached = numbers[rows + 1 + down, columns + 1 + across]
        entries = np.ones(len(states)), (states, np.where(reached < 0, states, reached))
        sure.append(sparse.csr_array(entries, (len(states), len(states))))
    if isinstance(terminal, str) or not np.iterable(terminal):
        raise InputError(f"terminal must be a list of (row, column), not {terminal!r}.")
    return MDP(
        [(1 - slip) * sure[way] + slip / 2 * (sure[way - 1] + sure[way - 3]) for way in range(4)],
        rewards[rows, columns],
        discount,
        terminal=[tuple(cell) if np.ndim(cell) else cell for cell in terminal],
        states=zip(rows.tolist(), columns.tolist(), strict=True),
        actions=STEPS,
    )
