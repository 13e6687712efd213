"""MDPs made by counting: from logged transitions, or from an environment's own table."""

import contextlib
from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from steepest.core.arguments import require
from steepest.core.arrays import Array
from steepest.core.inputs import as_numbers, require_rows
from steepest.core.parameters import FRACTION
from steepest.errors import InputError, suggest
from steepest.models.planning.environments import opened
from steepest.models.planning.mdp import MDP, mdp_of_rows, places_of

_MOST_PAIRS = 100_000_000
_ENDING_COLUMNS = ("terminated", "done")


def estimate_mdp(
    *log: Any,
    discount: float = 0.99,
    columns: Sequence[str] = ("state", "action", "reward", "next_state"),
    terminated: Any = None,
    terminal: Any = None,
) -> MDP:
    """The most likely MDP for a log: a table with these `columns`, or the four as arrays.

    `terminated` (a column's name, or flags) marks the rows that ended an episode; `terminal` lists
    the states that do. An action that was never tried in a state is forbidden there. A state that
    was never left is terminal and worth 0, unless the endings are given and it is not among them:
    then it is worth the worst reward for ever, if that is negative, so that no plan seeks it.
    """
    require("discount", discount, FRACTION)
    (here, acted, paid, there), terminated = _columns(log, columns, terminated)
    if len({len(here), len(acted), len(paid), len(there)}) > 1 or not len(here):
        raise InputError(
            f"The log needs rows with a state, an action, a reward and a next state, but it has "
            f"{len(here)}, {len(acted)}, {len(paid)} and {len(there)} of them."
        )
    n_rows, endings_known = len(here), terminated is not None or terminal is not None
    paid = as_numbers(paid, n_rows, "reward")
    flags = as_numbers(0 if terminated is None else terminated, n_rows, "terminated")
    require_rows(np.isin(flags, (0, 1)), flags, "terminated must be True or False")
    ended = flags == 1
    # A row that ends an episode needs no next state
    there = [
        old if end and _is_gap(new) else new
        for old, new, end in zip(here, there, ended, strict=True)
    ]
    states, (here, there) = _numbered({"state": here, "next state": there})
    actions, (acted,) = _numbered({"action": acted})
    if len(states) * len(actions) > _MOST_PAIRS:
        raise InputError(
            f"The log has {len(states):,} states and {len(actions):,} actions; the limit is "
            f"{_MOST_PAIRS:,} pairs. Put continuous values into bins first."
        )
    rows, rewards, survival = count_moves(
        (len(states), len(actions)), here, acted, there, ended, np.ones(n_rows), paid
    )
    final = np.zeros(len(states), bool)
    if terminal is not None:
        listed = [terminal] if isinstance(terminal, str) or np.isscalar(terminal) else terminal
        final[places_of(listed, states, len(states), "state")] = True
    never_left = (rewards == -np.inf).all(axis=1)
    rewards[never_left | final], survival[never_left | final] = 0.0, 0.0
    if endings_known:
        cut_short = never_left & ~final & (np.bincount(there[~ended], minlength=len(states)) > 0)
        steps = 1 / (1 - discount) if discount < 1 else n_rows
        rewards[cut_short] = min(0.0, paid.min()) * steps
    return mdp_of_rows(rows, rewards, survival, discount, states, actions)


def environment_mdp(env: Any, discount: float = 0.99) -> MDP:
    """The exact MDP of a Gymnasium environment that lists its moves in `P`, as FrozenLake does."""
    with opened(env, "environment_mdp") as instance:
        table = getattr(instance.unwrapped, "P", None)
    if not isinstance(table, dict):
        raise InputError(f"{env} has no table of moves, `P`. Log some, and use estimate_mdp.")
    moves = [
        (state, action, *move)
        for state, choices in table.items()
        for action, outcomes in choices.items()
        for move in outcomes
        if move[0] > 0
    ]
    here, acted, chance, there, paid, ended = map(np.array, zip(*moves, strict=True))
    shape = len(table), acted.max() + 1
    counted = count_moves(shape, here, acted, there, ended.astype(bool), chance, chance * paid)
    return mdp_of_rows(*counted, discount, None, None)


def count_moves(
    shape: tuple[int, int],
    here: Array,
    acted: Array,
    there: Array,
    ended: Array,
    counts: Array,
    total_rewards: Array,
) -> tuple[Any, Array, Array]:
    """The counts of moves that go on; and by state and action, the mean reward (-inf if untried)
    and the share that go on."""
    pairs, size = here * shape[1] + acted, shape[0] * shape[1]
    tries, paid, went_on = (
        np.bincount(pairs, part, size).reshape(shape)
        for part in (counts, total_rewards, counts * ~ended)
    )
    rows = sparse.csr_array((counts[~ended], (pairs[~ended], there[~ended])), (size, shape[0]))
    rewards = np.divide(paid, tries, out=np.full(shape, -np.inf), where=tries > 0)
    return rows, rewards, np.divide(went_on, tries, out=np.zeros(shape), where=tries > 0)


def _columns(log: tuple[Any, ...], names: Sequence[str], terminated: Any) -> tuple[list[Any], Any]:
    if len(log) == 4:
        return [_as_list(column) for column in log], terminated
    if len(log) != 1 or len(names) != 4:
        raise InputError("estimate_mdp takes a table, or states, actions, rewards and next states.")
    table = nw.from_native(log[0], eager_only=True, pass_through=True)
    if not isinstance(table, nw.DataFrame | dict):
        rows = [tuple(_as_list(row)) for row in _as_list(table)]
        if {len(row) for row in rows} not in ({4}, {5}):
            raise InputError(
                "Each row of the log must be (state, action, reward, next state), "
                "and may add whether it ended the episode."
            )
        table = dict(zip((*names, "terminated"), zip(*rows, strict=True), strict=False))
    known = list(table) if isinstance(table, dict) else table.columns
    if terminated is None:
        terminated = next((name for name in _ENDING_COLUMNS if name in known), None)
    for name in [*names, terminated] if isinstance(terminated, str) else names:
        if name not in known:
            raise InputError(
                f"The log has no column {name!r}.{suggest(str(name), map(str, known))} Name the "
                "state, action, reward and next state in columns=."
            )
    flags = _as_list(table[terminated]) if isinstance(terminated, str) else terminated
    return [_as_list(table[name]) for name in names], flags


def _as_list(column: Any) -> list[Any]:
    for method in ("to_list", "tolist"):
        if hasattr(column, method) and isinstance(cells := getattr(column, method)(), list):
            return cells
    try:
        return list(column)
    except TypeError:
        raise InputError(f"The log must be made of columns or rows, not {column!r}.") from None


def _is_gap(label: Any) -> bool:
    return not isinstance(label, str | int) and str(label) in ("None", "nan", "<NA>", "NaT")


def _numbered(columns: dict[str, list[Any]]) -> tuple[list[Any], list[Array]]:
    """The labels that the columns hold, sorted if they can be, and each cell's place among them."""
    cells = [
        [tuple(_as_list(cell)) if isinstance(cell, list | np.ndarray) else cell for cell in column]
        for column in columns.values()
    ]
    distinct: dict[Any, None] = {}
    for name, column in zip(columns, cells, strict=True):
        try:
            own = dict.fromkeys(column)
        except TypeError as error:
            raise InputError(f"Each {name} must be a label, such as a tuple: {error}") from None
        if any(map(_is_gap, own)):
            row = next(row for row, cell in enumerate(column) if _is_gap(cell))
            raise InputError(f"Row {row} of the log (counting from 0) has no {name}.")
        distinct |= own
    labels = [label.item() if isinstance(label, np.number) else label for label in distinct]
    if texts := {label for label in labels if isinstance(label, str)}:
        for label in labels:
            if not isinstance(label, str) and str(label) in texts:
                raise InputError(f"The log holds both {label!r} and {str(label)!r}. Use one type.")
    with contextlib.suppress(TypeError):
        labels = sorted(labels)
    place_of = {label: place for place, label in enumerate(labels)}
    return labels, [np.fromiter(map(place_of.get, column), np.int64) for column in cells]
