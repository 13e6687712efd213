import numpy as np
import pytest
from scipy.special import softmax

from steepest.core.class_scores import ScoreOverflowError, probabilities


@pytest.mark.parametrize("rows", [7, 5003])
@pytest.mark.parametrize("lines", [1, 2, 5])
def test_probabilities_keep_their_digits_far_into_the_tails(rows, lines):
    scores = np.random.default_rng(0).normal(size=(lines, rows)) * np.geomspace(1e-3, 1e3, rows)
    if lines > 1:
        scores[-1, :3] = -np.inf
    expected = softmax(np.vstack((0 * scores, scores)) if lines == 1 else scores, axis=0).T
    np.testing.assert_allclose(probabilities(scores), expected, rtol=1e-13, atol=1e-307)


@pytest.mark.parametrize("rows", [7, 5003])
@pytest.mark.parametrize("lines", [1, 3])
@pytest.mark.parametrize("score", [np.nan, np.inf])
def test_a_spoilt_score_is_refused(rows, lines, score):
    scores = np.zeros((lines, rows))
    scores[-1, 5] = score
    with pytest.raises(ScoreOverflowError), np.errstate(invalid="ignore"):
        probabilities(scores)
