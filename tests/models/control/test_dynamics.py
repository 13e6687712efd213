"""Fitting dynamics to logs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import steepest
from steepest import fit_dynamics
from steepest.errors import InputError

A, B, OFFSET = np.array([[0.9, 0.2], [-0.1, 0.8]]), np.array([[0.0], [0.5]]), np.array([1, -2])


def log(steps, noise=0.1, feedback=0.0, shake=1.0):
    random = np.random.default_rng(steps)
    states, actions = [random.normal(size=2)], []
    for _ in range(steps):
        actions.append(shake * random.normal(size=1) - feedback * states[-1][1])
        states.append(A @ states[-1] + B @ actions[-1] + OFFSET + noise * random.normal(size=2))
    return np.array(states), np.array(actions)


def test_exact_on_short_unequal_runs():
    model = fit_dynamics(*zip(log(2, 0), log(3, 0), log(5, 0), strict=True))
    assert_allclose(np.c_[model.A, model.B, model.offset], np.c_[A, B, OFFSET], atol=1e-11)
    assert model.n_steps == 10
    assert_allclose(model([1, 1], 2), [2.1, -0.3])


def test_matches_statsmodels_and_skips_gaps():
    from statsmodels.regression.linear_model import OLS

    x, u = log(3000)
    x[10, 0] = u[20] = np.nan
    model = fit_dynamics(x, u.ravel())
    truth = OLS(x[1:, 0], np.c_[x[:-1], u, np.ones(3000)], missing="drop").fit()
    assert model.n_steps == 2997
    assert_allclose([*model.A[0], *model.B[0], model.offset[0]], truth.params, rtol=1e-8)
    assert_allclose([*model.A_error[0], *model.B_error[0]], truth.bse[:3], rtol=1e-8)
    assert_allclose(model.noise, 0.01 * np.eye(2), atol=1e-3)


def test_units_and_offsets_do_not_matter():
    (x, u), units = log(300), np.array([1e-8, 1e6])
    plain, moved = fit_dynamics(x, u), fit_dynamics((x + 1e6) * units, u)
    assert_allclose(moved.A * units / units[:, None], plain.A, atol=1e-7)
    assert_allclose(moved.noise / np.outer(units, units), plain.noise, atol=1e-8)


def test_series_without_actions_and_frames_in_any_column_order(tmp_path):
    model = fit_dynamics([[8, 4, 2], [6, 3]], offset=False)
    steepest.save(model, tmp_path)
    assert_allclose(steepest.load(tmp_path)(10), [5])
    (x, u), (z, v) = log(20, 0), log(30, 0)
    tables = [pd.DataFrame(x, columns=["a", "b"]), pd.DataFrame(z[:, ::-1], columns=["b", "a"])]
    assert_allclose(fit_dynamics(tables, [u, v]).A, A, atol=1e-10)


def test_says_what_the_log_does_not_excite():
    with pytest.raises(InputError, match=r"does not excite.*: action 0 never"):
        fit_dynamics(*log(100, shake=0))
    with pytest.raises(InputError, match=r"does not excite.*: state 1, action 0 never"):
        fit_dynamics(*log(100, feedback=0.3, shake=0))
    x, u = log(500, feedback=0.3, shake=0)
    with pytest.warns(UserWarning, match="barely excites.*action 'thrust'"):
        fit_dynamics(x, pd.DataFrame({"thrust": u.ravel().round(4)}))


def test_bad_input_is_named():
    x, u = log(20)
    with pytest.raises(InputError, match="at least 5 whole transitions"):
        fit_dynamics(x[:4], u[:3])
    with pytest.raises(InputError, match=r"states\[1\] has 21 rows, so actions\[1\]"):
        fit_dynamics([x, x], [u, u[:5]])
    with pytest.raises(InputError, match="2 trajectories, but actions has 1"):
        fit_dynamics([x, x], [u])
    with pytest.raises(InputError, match=r"states\[1\] must have .* 2 column"):
        fit_dynamics([x, x[:, :1]], [u, u])
