"""Beam search. One compiled step serves outputs of every length."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from steepest.core.arrays import Array
from steepest.models.deep.networks.layout import Layout, compiled
from steepest.models.deep.tokens import END, RESERVED, START


def beam_search(
    layout: Layout, weights: Any, sources: Array, limits: Array, width: int, known: int
) -> list[Array]:
    """For each source, the likeliest target found: at most `limits` of the `known` tokens."""
    memory, states = _read(layout, weights, sources)
    states = np.repeat(np.asarray(states)[:, None], width, axis=1)
    tokens = np.full((len(sources), width), START, np.int32)
    totals = np.full(tokens.shape, -np.inf, np.float32)
    totals[:, 0] = 0
    trail: list[tuple[Array, Array]] = []
    # A total only falls, so once a row's best has ended, nothing can overtake it
    while (tokens[:, 0] != END).any() and len(trail) <= limits.max():
        room = np.where(len(trail) < limits, RESERVED + known, RESERVED).astype(np.int32)
        written = np.full(1, len(trail), np.float32)
        states, totals, *found = _extend(
            layout, weights, memory, states, totals, tokens, written, room
        )
        tokens, parents = map(np.asarray, found)
        trail.append((tokens, parents))
    rows, beam, backwards = np.arange(len(sources)), np.zeros(len(sources), np.intp), []
    for tokens, parents in reversed(trail):
        backwards.append(tokens[rows, beam])
        beam = parents[rows, beam]
    return [codes[codes >= RESERVED] for codes in np.transpose(backwards[::-1])]


@compiled
def _read(layout: Layout, weights: Any, sources: Any) -> Any:
    return layout.network(weights).read(sources)


@compiled
def _extend(
    layout: Layout,
    weights: Any,
    memory: Any,
    states: Any,
    totals: Any,
    tokens: Any,
    written: Any,
    room: Any,
) -> tuple[Any, ...]:
    """Add every code below `room` to every beam, and keep each row's best, in order."""
    network, (rows, width) = layout.network(weights), tokens.shape
    states = network.advance(states.reshape(rows * width, -1), tokens.reshape(-1, 1))
    states = states.reshape(rows, width, -1)
    added = jax.nn.log_softmax(network.scores(memory, states, written))
    codes = np.arange(added.shape[-1], dtype=np.int32)
    ended = tokens[..., None] == END
    allowed = (codes == END) | ((codes >= RESERVED) & (codes < room[:, None, None]) & ~ended)
    longer = jnp.where(allowed, totals[..., None] + jnp.where(ended, 0, added), -np.inf)
    totals, chosen = jax.lax.top_k(longer.reshape(rows, -1), width)
    parents, tokens = jnp.divmod(chosen, len(codes))
    return jnp.take_along_axis(states, parents[..., None], axis=1), totals, tokens, parents
