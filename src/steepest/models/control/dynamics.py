"""Linear dynamics, fitted to recorded trajectories by least squares."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from steepest.core import frames
from steepest.core.arrays import Array
from steepest.core.engine.memory import MemoryRows
from steepest.core.engine.threads import serial_blas
from steepest.core.stored import Stored
from steepest.errors import InputError
from steepest.models.control import matrices
from steepest.models.linear.normal_equations import NormalEquations

_REMEDY = (
    "Record a run in which it varies by itself. Actions that come from a feedback rule need some "
    "random noise added."
)
# States that drift together for long are known well enough along the way that they drift
_STATE_ALLOWANCE = 10


@dataclass(eq=False)
class LinearDynamics(Stored):
    """`x' = A x + B u + offset + w`, where w has the covariance `noise`.

    `A_error` and `B_error` are the standard errors of the entries, and `n_steps` counts the
    transitions that were used.
    """

    A: Array
    B: Array
    offset: Array
    noise: Array
    A_error: Array
    B_error: Array
    n_steps: int

    def __call__(self, state: Any, action: Any = ()) -> Array:
        """The expected next state."""
        states, actions = self.B.shape
        moved = self.A @ matrices.vector(state, "state", states) + self.offset
        return moved + self.B @ matrices.vector(action, "action", actions)

    def _check_state(self) -> None:
        size = np.size(self.offset)
        self._expect("offset", (size,))
        for name in ("A", "A_error", "noise"):
            self._expect(name, (size, size))
        for name in ("B", "B_error"):
            self._expect(name, (size, *self.B.shape[-1:]))


def fit_dynamics(states: Any, actions: Any = None, *, offset: bool = True) -> LinearDynamics:
    """Fit `x[t + 1] = A x[t] + B u[t] + offset + noise` to one trajectory or a list of them.

    A trajectory's `states` and `actions` have a row for each step; the action after the last state
    may be left out. Transitions with a NaN in them are skipped. A log that cannot tell the effects
    of some states or actions apart is refused, and one that barely can gives a warning.
    """
    runs = _runs(states)
    taken = [None] * len(runs) if actions is None else _runs(actions, several=runs[0] is not states)
    if len(taken) != len(runs):
        raise InputError(f"states has {len(runs)} trajectories, but actions has {len(taken)}.")
    inputs, after = _transitions(runs, taken)
    (count, width), size = inputs.shape, after.shape[1]
    if count <= width + offset:
        raise InputError(
            f"{size} states and {width - size} actions need at least {width + offset + 1} whole "
            f"transitions, but the log has {count}. Each trajectory has a row for each step."
        )
    names = _names(runs[0], "state", size) + _names(taken[0], "action", width - size)
    with serial_blas, np.errstate(all="ignore"):
        fit = NormalEquations(MemoryRows(inputs, {"y": after}), offset, False).solve(0.0)
    assert fit.undetermined is not None and fit.inverse_root is not None
    if fit.undetermined.any():
        raise InputError(
            "The log does not excite the system enough to identify it: "
            f"{_listed(names, fit.undetermined)} never varied, or only together. {_REMEDY}"
        )
    residuals = after - inputs @ fit.coef.T - fit.intercept
    noise = residuals.T @ residuals / (count - width - offset)
    errors = np.outer(np.sqrt(noise.diagonal()), np.linalg.norm(fit.inverse_root, axis=1))
    _warn_if_weak(errors, inputs, after, names)
    A, B = np.hsplit(fit.coef, [size])
    A_error, B_error = np.hsplit(errors, [size])
    return LinearDynamics(
        A.copy(), B.copy(), fit.intercept, noise, A_error.copy(), B_error.copy(), count
    )


def _runs(value: Any, several: bool | None = None) -> list[Any]:
    """A list of tables, or of flat series of unequal length, is several trajectories."""
    listed = isinstance(value, list | tuple) and len(value) > 0
    if several is None:
        if listed and hasattr(value[0], "__len__"):
            lengths = {len(run) if hasattr(run, "__len__") else 0 for run in value}
            several = np.ndim(value[0]) > 1 or len(lengths) > 1 or len(value) < min(lengths)
        else:
            several = getattr(value, "ndim", 0) == 3 and len(value) > 0
    return list(value) if several and (listed or isinstance(value, np.ndarray)) else [value]


def _transitions(runs: list[Any], taken: list[Any]) -> tuple[Array, Array]:
    """Each state beside its action, and the state that followed."""
    inputs, after, size, controls = [], [], None, None
    for number, (run, own) in enumerate(zip(runs, taken, strict=True)):
        which = f"[{number}]" if len(runs) > 1 else ""
        x = matrices.series(_like(runs[0], run), f"states{which}", size, gaps=True)
        u = x[:, :0]
        if own is not None:
            u = matrices.series(_like(taken[0], own), f"actions{which}", controls, gaps=True)
        size, controls = x.shape[1], u.shape[1]
        if len(x) - len(u) not in (0, 1):
            raise InputError(
                f"states{which} has {len(x)} rows, so actions{which} must have as many or one "
                f"fewer, but it has {len(u)}."
            )
        inputs.append(np.hstack((x[:-1], u[: len(x) - 1])))
        after.append(x[1:])
    X, Y = np.concatenate(inputs), np.concatenate(after)
    if np.isnan(X.sum() + Y.sum()):
        whole = ~np.isnan(X.sum(axis=1) + Y.sum(axis=1))
        return X[whole], Y[whole]
    return X, Y


def _like(first: Any, table: Any) -> Any:
    """A frame's columns in the order of the first trajectory's."""
    names, frame = _columns(first), frames.as_frame(table)
    return frames.in_order_of(frame, names).to_native() if names and frame is not None else table


def _columns(table: Any) -> list[str] | None:
    frame = frames.as_frame(table)
    return None if frame is None else frames.column_names(frame)


def _names(table: Any, each: str, count: int) -> list[str]:
    return [f"{each} {name!r}" for name in _columns(table) or range(count)]


def _listed(names: list[str], chosen: Array) -> str:
    return ", ".join(name for name, wanted in zip(names, chosen, strict=True) if wanted)


def _warn_if_weak(errors: Array, inputs: Array, after: Array, names: list[str]) -> None:
    """Warn where the doubt about an input's usual effect exceeds a state's usual step."""
    size = after.shape[1]
    step = (after - inputs[:, :size]).std(axis=0) + 1e-12 * abs(after[0])
    doubt = errors * inputs.std(axis=0)
    doubt[:, :size] /= _STATE_ALLOWANCE
    if (weak := (doubt > step[:, None]).any(axis=0)).any():
        warnings.warn(
            f"The log barely excites the system: the effect of {_listed(names, weak)} is mostly "
            f"guesswork (see A_error and B_error). {_REMEDY}",
            stacklevel=3,
        )
