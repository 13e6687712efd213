"""What can be told of a user from which items they rated, and of an item from who rated it."""

import numpy as np

from steepest.core.arrays import Array
from steepest.models.recommend.links import Links
from steepest.models.recommend.vectors import LINE, as_vectors

N_TRAITS = 2 + LINE
_POWER_STEPS = 2
_NEGLIGIBLE = 1e-5


def find_directions(
    by_user: Links, by_item: Links, random: np.random.Generator
) -> tuple[Array, Array]:
    """A vector for each item and one for each user: the pattern's leading singular vectors.

    Each set is scaled so that the traits which it gives the other side vary by about 1.
    """
    damping = _damping(by_user)
    of_items = as_vectors(random.standard_normal((len(by_item), LINE), np.float32))
    for step in range(_POWER_STEPS + 1):
        of_users = _orthonormal(by_user.sum_partners(of_items) * damping) * damping
        if step < _POWER_STEPS:
            of_items = _orthonormal(by_item.sum_partners(of_users))
    return _scaled(of_items, by_user), _scaled(of_users, by_item)


def traits_of(links: Links, directions: Array) -> Array:
    """For each row: 1, the logarithm of its number of ratings, and its place in the pattern."""
    traits = np.ones((len(links), N_TRAITS), np.float32)
    traits[:, 1] = np.log(np.maximum(links.counts, 1))
    np.multiply(links.sum_partners(directions), _damping(links), out=traits[:, 2:])
    return traits


def _damping(links: Links) -> Array:
    """Keeps those who rate everything from setting the directions."""
    return np.maximum(links.counts, 1).astype(np.float32)[:, None] ** np.float32(-0.5)


def _orthonormal(vectors: Array) -> Array:
    """The strongest direction first. One that is only rounding becomes zero."""
    strengths, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
    strengths[strengths <= _NEGLIGIBLE * strengths[-1]] = np.inf
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(LINE)])
    return vectors @ np.ascontiguousarray((axes / np.sqrt(strengths))[:, ::-1], np.float32)


def _scaled(directions: Array, links: Links) -> Array:
    places = links.sum_partners(directions) * _damping(links)
    mean = np.full(len(places), 1 / len(places), np.float32) @ places
    square = np.vdot(places, places) / len(places)
    variance = max(square - mean @ mean, 0.01 * square, 1e-30) / LINE
    return as_vectors(directions / np.sqrt(variance))
