"""The encoder and decoder. Batches of token codes are (rows, steps), padded on the right."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from steepest.models.deep.networks.layers import GRU, Dense, cross_entropy
from steepest.models.deep.networks.layout import Blank, Layout, compiled
from steepest.models.deep.tokens import PADDING

HEADS = 4
# One head starts out reading the source forwards and one backwards; the others, anywhere
_FORWARDS, _BACKWARDS = np.eye(HEADS, dtype=np.float32)[:2, :, None, None]


class Memory(NamedTuple):
    """The sources as the decoder sees them."""

    keys: Any  # (rows, heads, source steps, units a head)
    values: Any
    present: Any  # (rows, source steps)


class Translator(eqx.Module):
    """A bidirectional GRU reads the source. Another GRU writes, and attends to what was read."""

    source_embedding: Any
    encoder: GRU
    remember: Dense
    begin: Dense
    target_embedding: Any
    decoder: GRU
    ask: Dense
    combine: Dense
    output: Dense

    def __init__(self, source_codes: int, target_codes: int, width: int) -> None:
        half = HEADS * -(-width // (2 * HEADS))
        whole = 2 * half
        self.source_embedding = Blank((source_codes, half), 1.0)
        self.encoder = GRU(2, half, half)
        self.remember = Dense(whole + half, 2 * whole)
        self.begin = Dense(whole, whole)
        self.target_embedding = Blank((target_codes, half), 1.0)
        self.decoder = GRU(1, half, whole)
        self.ask = Dense(whole, whole)
        self.combine = Dense(2 * whole, 2 * whole)
        self.output = Dense(2 * whole, target_codes, 0.5)

    def read(self, sources: Any) -> tuple[Memory, Any]:
        """The memory, and the decoder's first state."""
        present = sources != PADDING
        embedded = _look_up(self.source_embedding, sources.T)
        steps, rows, half = embedded.shape
        inputs, reading = (
            jnp.stack([each, each[::-1]], axis=1) for each in (embedded, present.T[..., None])
        )
        states = self.encoder(jnp.zeros((2, rows, half), np.float32), inputs, reading)
        read = jnp.concatenate([states[:, 0], states[::-1, 1], embedded], axis=-1)
        keys, values = (
            self.remember(read).reshape(steps, rows, 2, HEADS, -1).transpose(2, 1, 3, 0, 4)
        )
        summary = jnp.concatenate([states[-1, 0], states[-1, 1]], axis=-1)
        return Memory(keys, values, present), jnp.tanh(self.begin(summary))

    def advance(self, state: Any, tokens: Any) -> Any:
        """The decoder's state after each of these tokens."""
        embedded = _look_up(self.target_embedding, tokens.T)
        return self.decoder(state[None], embedded[:, None])[:, 0].swapaxes(0, 1)

    def attention(self, memory: Memory, states: Any, written: Any) -> Any:
        """(rows, heads, states, source steps). Each state follows so many `written` tokens."""
        queries = self.ask(states).reshape(*states.shape[:2], HEADS, -1).swapaxes(1, 2)
        present = memory.present[:, None, None]
        scores = queries @ memory.keys.swapaxes(2, 3) / queries.shape[-1] ** 0.5
        place, turn = np.arange(present.shape[-1], dtype=np.float32), written[:, None] + 1
        last = present.sum(axis=-1, keepdims=True, dtype=np.float32) - 1
        scores -= _FORWARDS * abs(place - turn) + _BACKWARDS * abs(last - place - turn)
        return jax.nn.softmax(jnp.where(present, scores, -1e30))

    def scores(self, memory: Memory, states: Any, written: Any) -> Any:
        """Of each token that could come next."""
        context = (self.attention(memory, states, written) @ memory.values).swapaxes(1, 2)
        both = jnp.concatenate([states, context.reshape(states.shape)], axis=-1)
        return self.output(jax.nn.relu(self.combine(both)))

    def follow(self, sources: Any, targets: Any) -> tuple[Memory, Any, Any]:
        """The arguments of `attention` and `scores`, for a decoder that is fed the targets."""
        memory, state = self.read(sources)
        written = np.arange(targets.shape[1] - 1, dtype=np.float32)
        return memory, self.advance(state, targets[:, :-1]), written

    def losses(self, sources: Any, targets: Any) -> Any:
        """Minus the log of each whole target's probability."""
        losses = cross_entropy(self.scores(*self.follow(sources, targets)), targets[:, 1:])
        return jnp.where(targets[:, 1:] != PADDING, losses, 0).sum(axis=1)


@compiled
def target_losses(layout: Layout, weights: Any, sources: Any, targets: Any) -> Any:
    return layout.network(weights).losses(sources, targets)


@compiled
def attention_weights(layout: Layout, weights: Any, sources: Any, targets: Any) -> Any:
    network = layout.network(weights)
    return network.attention(*network.follow(sources, targets))


def _look_up(table: Any, codes: Any) -> Any:
    return table.at[codes].get(mode="promise_in_bounds", wrap_negative_indices=False)
