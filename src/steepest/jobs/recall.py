"""Where a table is full of copied rows, new rows will be copies too, and their answer is known.

The score is of rows that are no copies, and the model is chosen for those. This serves the rest.
"""

import hashlib
from dataclasses import dataclass

import numpy as np

from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.selection.metrics import row_losses
from steepest.selection.problem import Problem
from steepest.tables.encoding.features import Categories, Feature, Features

_FEWEST_COPIES = 30
_LEAST_AGREEMENT = 0.97


@dataclass(frozen=True, eq=False)
class Recall(Stored):
    fingerprints: np.ndarray  # Sorted, of the training rows whose copies all agree
    answers: np.ndarray
    trust: float  # The share of a prediction that a recalled answer makes up

    @classmethod
    def learn(
        cls, problem: Problem, features: Features, rows: np.ndarray, predicted: np.ndarray
    ) -> "Recall | None":
        """None unless recalling would have halved the loss of the copies among held-out `rows`."""
        y = problem.y
        prints, first, group, sizes = np.unique(
            _fingerprints(features), return_index=True, return_inverse=True, return_counts=True
        )
        is_later = sizes[group] > 1
        is_later[first] = False
        later, answer = is_later[rows], y[first][group[rows]]
        right = np.count_nonzero(answer[later] == y[rows][later])
        if later.sum() < _FEWEST_COPIES or right < _LEAST_AGREEMENT * later.sum():
            return None
        agreed = np.bincount(group, y != y[first][group]) == 0
        recall = cls(prints[agreed], y[first][agreed], (right + 1) / (int(later.sum()) + 2))
        plain, mixed = (
            row_losses(problem.task, y[rows][later], each).sum()
            for each in (predicted[later], recall._mix(predicted[later], answer[later]))
        )
        return recall if 2 * mixed < plain and agreed.any() else None

    def find(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """Which rows are copies, and their answers."""
        prints = _fingerprints(features)
        places = np.searchsorted(self.fingerprints, prints).clip(max=len(self.answers) - 1)
        known = self.fingerprints[places] == prints
        return known, self.answers[places[known]]

    def apply(self, features: Features, predicted: np.ndarray) -> np.ndarray:
        (known, answers), predicted = self.find(features), predicted.copy()
        predicted[known] = self._mix(predicted[known], answers)
        return predicted

    def _mix(self, predicted: np.ndarray, answers: np.ndarray) -> np.ndarray:
        if predicted.ndim == 2:
            answers = answers[:, None] == np.arange(predicted.shape[1])
        return self.trust * answers + (1 - self.trust) * predicted

    def _check_state(self) -> None:
        self._expect("fingerprints", (max(self.answers.size, 1),), kind="u")
        self._expect("answers", self.fingerprints.shape, kind="iuf")
        if not 0 <= self.trust <= 1:
            raise InputError("the trust in recalled answers is not a share")


def _fingerprints(features: Features) -> np.ndarray:
    """64 bits a row. They are saved, so no library's hash, which may change, will do."""
    total = np.zeros(1, np.uint64)
    for key in sorted(features):
        total = (total ^ _bits(features[key])) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
        total ^= total >> np.uint64(32)
    return total


def _bits(feature: Feature) -> np.ndarray:
    if isinstance(feature, np.ndarray):
        bits = np.where(np.isnan(feature), np.inf, feature + 0.0).view(np.uint64)
        return bits ^ (bits >> np.uint64(32))
    texts = feature.levels if isinstance(feature, Categories) else feature.words
    digests = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    hashes = np.frombuffer(digests, "<u8")
    if isinstance(feature, Categories):
        return hashes[feature.codes]
    running = np.append(np.uint64(0), hashes[feature.counts.indices].cumsum())
    return np.diff(running[feature.counts.indptr])
