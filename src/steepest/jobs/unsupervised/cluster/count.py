"""How many clusters there are, if any.

Clusters are clear if there is a valley between each pair of them: few rows lie midway. Where no
count gives that, groups may still be tighter than in a look-alike table that has none.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances

from steepest.jobs.unsupervised.cluster.space import Space
from steepest.models.cluster.kmeans import KMeans

_MOST_ROWS = 4000
_MOST_ROWS_FOR_SILHOUETTE = 1200
_MOST_CLEAR = 30
_MOST_OVERLAPPING = 10
_FEWEST_ROWS = 5  # Fewer are outliers, not a cluster
_NEIGHBOURS = 4
# Rows are counted within this share of the way between two centres, about each and about midway
_WINDOW = 0.2
_MIDWAY = (0.35, 0.5, 0.65)
_FULLEST_VALLEY = 0.7  # That of two Gaussians three standard deviations apart
_LEAST_SURPRISE = 2.6  # Standard errors
# In silhouette, over the look-alikes: on any table, and more over the root of its rows.
# Larger counts need more, as they have more ways to lead by chance
_LEAST_LEAD = 0.005
_CHANCE_LEAD = 0.45
_MOST_LOOK_ALIKES = 4


@dataclass(frozen=True)
class Option:
    """One count of clusters. `valley` is the fullest, as a share of the lower peak beside it."""

    k: int
    centres: np.ndarray
    explained: float
    silhouette: float
    look_alike: float
    valley: float | None
    clear: bool
    sizeable: int

    def describe(self) -> dict[str, Any]:
        return {
            key: value for key, value in vars(self).items() if key not in ("centres", "sizeable")
        }


def fit_quietly(points: Any, k: int, seed: int, **settings: Any) -> KMeans:
    """The report says for itself if there are fewer distinct rows than clusters."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return KMeans(k, random_state=seed, **settings).fit(points)


class Survey:
    """Counts of clusters, tried on a sample of the points."""

    def __init__(self, points: np.ndarray, space: Space, seed: int) -> None:
        random = np.random.default_rng(seed)
        # Sorted first, so that the order of a file's rows changes nothing
        order = np.argsort(points @ np.cos(np.arange(1.0, points.shape[1] + 1)))
        self._points = points[random.permutation(order)[:_MOST_ROWS]]
        self._seed, self.rows = seed, len(self._points)
        self._distinct = len(np.unique(self._points, axis=0))
        self._blur = _blur(self._points, space) * random.standard_normal(self._points.shape)
        self._apart = _apart(self._points)
        count = min(_MOST_ROWS // self.rows, _MOST_LOOK_ALIKES)
        tables = [_look_alike(self._points, space, random) for _ in range(count)]
        self._look_alikes = [(table, _apart(table)) for table in tables]
        most = min(_MOST_CLEAR, self._distinct, max(self.rows // _FEWEST_ROWS, 2))
        self.options = {k: self.option(k) for k in range(2, most + 1)}

    def option(self, k: int, centres: np.ndarray | None = None) -> Option:
        points = self._points
        start = {} if centres is None else {"init": centres}
        model = fit_quietly(points, k, self._seed, tol=1e-4, **start)
        labels = model.labels_
        others = [
            _silhouette(apart, fit_quietly(table, k, self._seed, tol=1e-4).labels_)
            for table, apart in self._look_alikes[: None if k <= _MOST_OVERLAPPING else 1]
        ]
        sizeable = np.flatnonzero(np.bincount(labels, minlength=k) >= _FEWEST_ROWS)
        valleys = _valleys(points, self._blur, labels, model.cluster_centers_, sizeable)
        # A table of a few rows, each repeated, is as clustered as can be
        exact = k == self._distinct == len(sizeable) <= _MOST_OVERLAPPING
        return Option(
            k,
            model.cluster_centers_,
            explained=float(1 - model.inertia_ / (points.var(axis=0).sum() * self.rows or np.inf)),
            silhouette=_silhouette(self._apart, labels),
            look_alike=float(np.mean(others)),
            valley=0.0 if exact else max((low / peak for low, peak in valleys), default=None),
            clear=exact or (bool(valleys) and all(_is_deep(*valley) for valley in valleys)),
            sizeable=len(sizeable),
        )

    def best(self) -> Option | None:
        """The most clusters that are all clear; or else the fewest that lead the look-alikes."""
        if clear := [option for option in self.options.values() if option.clear]:
            return max(clear, key=lambda option: (option.sizeable, -option.k))
        leads = {
            k: option.silhouette - option.look_alike
            for k, option in self.options.items()
            if k <= _MOST_OVERLAPPING and option.sizeable > 1
        }
        least = _LEAST_LEAD + _CHANCE_LEAD / len(self._apart) ** 0.5
        if not any(lead >= least * (k / 2) ** 0.5 for k, lead in leads.items()):
            return None
        most = max(leads.values())
        return next(self.options[k] for k, lead in leads.items() if lead >= 0.8 * most)


def _is_deep(low: int, peak: int) -> bool:
    surprising = peak - low >= _LEAST_SURPRISE * (peak + low) ** 0.5
    return low <= _FULLEST_VALLEY * peak and (surprising or (low == 0 and peak >= _FEWEST_ROWS))


def _valleys(
    points: np.ndarray, blur: np.ndarray, labels: np.ndarray, centres: np.ndarray, used: np.ndarray
) -> list[tuple[int, int]]:
    """For neighbouring clusters, the rows midway between the centres and at the emptier one."""
    if len(used) < 2:
        return []
    apart = pairwise_distances(centres[used])
    nearest = used[apart.argsort(axis=1)[:, 1 : _NEIGHBOURS + 1]]
    pairs = {(min(a, b), max(a, b)) for a, near in zip(used, nearest, strict=True) for b in near}
    members, counts = {g: np.flatnonzero(labels == g) for g in used}, []
    for a, b in pairs:
        places = []
        for own, other in ((a, b), (b, a)):
            rows = points[members[own]]
            # Without the row itself, whose pull on its centre would open a valley in a wide table
            centre = (rows.sum(axis=0) - rows) / (len(rows) - 1)
            way = centres[other] - centre
            place = np.vecdot(rows + blur[members[own]] - centre, way) / np.vecdot(way, way)
            places.append(place if own == a else 1 - place)
        along = np.concatenate(places)[:, None]
        first, second, *midway = (np.abs(along - (0, 1, *_MIDWAY)) < _WINDOW).sum(axis=0).tolist()
        counts.append((min(midway), max(min(first, second), 1)))
    return counts


def _blur(points: np.ndarray, space: Space) -> np.ndarray:
    """Noise that just fills the gaps between a column's own steps, which are not valleys."""
    blur = np.zeros(points.shape[1])
    for place in range(len(space.weights)):
        values = np.unique(points[:, place])
        if 1 < len(values) <= len(points) / 3:
            # A gap, which is filled with the mean, makes no step
            common = values[values != 0] if len(values) > 2 else values
            blur[place] = 0.55 * np.median(np.diff(common))
    for block in space.category_blocks():
        blur[block] = 0.75
    return blur


def _look_alike(points: np.ndarray, space: Space, random: np.random.Generator) -> np.ndarray:
    """One blob with the same values in each column, and the same correlations among numbers."""
    scores = ndtri(rankdata(points, axis=0) / (len(points) + 1))
    scores -= scores.mean(axis=0)
    root = np.linalg.qr(scores, mode="r")
    draws = random.standard_normal((len(points), len(root))) @ root
    table = np.take_along_axis(np.sort(points, axis=0), draws.argsort(axis=0).argsort(axis=0), 0)
    for block in space.category_blocks():
        table[:, block] = random.permutation(points[:, block])
    return table


def _apart(points: np.ndarray) -> np.ndarray:
    return pairwise_distances(points[:_MOST_ROWS_FOR_SILHOUETTE])


def _silhouette(apart: np.ndarray, labels: np.ndarray) -> float:
    """How much nearer rows are to their own cluster's than to the next one's, from -1 to 1."""
    _, labels, sizes = np.unique(labels[: len(apart)], return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return 0.0
    own = labels[:, None] == np.arange(len(sizes))
    means = apart @ own.astype(float) / np.maximum(sizes - own, 1)
    within, between = means[own], np.where(own, np.inf, means).min(axis=1)
    widths = (between - within) / np.maximum(np.maximum(within, between), 1e-300)
    return float((widths * (sizes[labels] > 1)).mean())
