import numpy as np
import pytest
from scipy.special import softmax

from steepest.jobs.calibration import Calibration


def draw(n_classes, seed=0):
    random = np.random.default_rng(seed)
    scores = random.normal(size=(5000, n_classes))
    return (scores + random.gumbel(size=scores.shape)).argmax(axis=1), scores


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize(("power", "tilt"), [(3, 0), (0.5, 0), (1, 1)])
def test_distorted_probabilities_are_put_right(n_classes, power, tilt):
    y, scores = draw(n_classes)
    distorted = softmax(power * scores + tilt * np.eye(n_classes)[0], axis=1)
    corrected = Calibration.learn(y, distorted, None).apply(distorted)
    np.testing.assert_allclose(corrected, softmax(scores, axis=1), atol=0.04)


def test_true_probabilities_are_left_alone():
    for seed in range(10):
        y, scores = draw(3, seed)
        assert Calibration.learn(y, softmax(scores, axis=1), None) is None
