import numpy as np
from scipy.optimize import rosen, rosen_der

from steepest.core.solvers.lbfgs import lbfgs
from steepest.core.solvers.line_search import Trial
from steepest.core.solvers.result import Stop


def run(evaluate, point, max_iter=200):
    return lbfgs(evaluate, Trial(point, *evaluate(point)), tol=1e-8, max_iter=max_iter)


def valley(point):
    return rosen(point), rosen_der(point)


def test_follows_rosenbrocks_valley_to_its_minimum():
    result = run(valley, np.array([-1.2, 1.0]))
    assert result.stop is Stop.CONVERGED
    assert result.steps < 60
    np.testing.assert_allclose(result.point, 1, atol=1e-6)


def test_says_why_it_stopped_short():
    assert run(valley, np.array([-1.2, 1.0]), max_iter=3).stop is Stop.MAX_ITER
    assert run(lambda point: (float(point[0]), -np.ones(1)), np.zeros(1)).stop is Stop.STALLED
