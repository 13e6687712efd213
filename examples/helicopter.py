"""Log a simulated rotorcraft, fit its dynamics, and hover it in wind with noisy sensors."""

import math

import numpy as np
from matplotlib import pyplot

import steepest
from steepest import plot

NAMES = ["x (m)", "height (m)", "tilt (rad)", "x speed", "climb", "spin"]
DT, MASS, ARM, INERTIA, GRAVITY, DRAG = 0.05, 1.2, 0.25, 0.04, 9.81, 0.15
THRUST_LIMITS = (0.0, 12.0)  # Of each of the two rotors, in newtons
SENSOR_NOISE = np.array([0.05, 0.05, 0.02])  # Position and tilt are measured; speeds are not
HOVER = np.array([0.0, 5.0, 0, 0, 0, 0])
random = np.random.default_rng(0)


def fly(state, thrusts, wind):
    """The true, nonlinear machine. The controller never sees these equations."""
    left, right = np.clip(thrusts, *THRUST_LIMITS)
    air = wind - state[3:5]
    lift = (left + right) * np.array([-math.sin(state[2]), math.cos(state[2])])
    force = lift + DRAG * math.hypot(*air) * air - [0, MASS * GRAVITY]
    speeds = state[3:] + DT * np.append(force / MASS, ARM * (right - left) / INERTIA)
    return np.concatenate((state[:3] + DT * speeds, speeds))


def flight(pilot, start, seconds):
    """States and thrusts in gusts of about 1.5 m/s."""
    states, thrusts, wind = [np.array(start, float)], [], np.zeros(2)
    for _ in range(round(seconds / DT)):
        wind = 0.95 * wind + random.normal(0, [0.45, 0.2])
        thrusts.append(pilot(states[-1]))
        states.append(fly(states[-1], thrusts[-1], wind))
    return np.array(states), np.array(thrusts)


def shaky_pilot(state):
    """Keeps it roughly in the air. The shaking is what shows the effect of each rotor."""
    x, height, tilt, across, climb, spin = state - HOVER
    both, turn = 5.9 - height - climb, 0.05 * x + 0.1 * across - 1.5 * tilt - 0.4 * spin
    return np.clip(random.normal([both - turn, both + turn], 0.3), *THRUST_LIMITS)


# 1. Log three flights, and fit x' = A x + B u + offset + noise
logs = [flight(shaky_pilot, HOVER, seconds) for seconds in (20, 30, 45)]
model = steepest.fit_dynamics([states for states, _ in logs], [thrusts for _, thrusts in logs])

# 2. A Kalman filter estimates the state, and LQR acts on the estimate
estimator = steepest.KalmanFilter(
    model.A, np.eye(3, 6), model.noise, SENSOR_NOISE**2, B=model.B, offset=model.offset,
    initial_mean=HOVER, initial_covariance=[4, 4, 0.1, 0.1, 0.1, 0.1],
)  # fmt: skip
controller = steepest.lqg(
    estimator, [10, 30, 5, 1, 1, 0.1], 0.5, target=HOVER, action_limits=THRUST_LIMITS
)

# 3. Fly from 1.8 m away: under control, and with thrusts that would hover it in still air
start = np.add(HOVER, [1.5, -1, 0.1, 0, 0, 0])
hovering, _ = flight(lambda state: controller(random.normal(state[:3], SENSOR_NOISE)), start, 30)
drifting, _ = flight(lambda state: np.full(2, MASS * GRAVITY / 2), start, 30)

settled = np.hypot(*(hovering - HOVER)[round(5 / DT) :, :2].T)
print(f"Fitted {model.n_steps} steps from {len(logs)} flights.")
print(f"With LQG it stays {settled.mean():.2f} m from the target, {settled.max():.2f} m at worst.")
print(f"Without control it is {math.hypot(*(drifting - HOVER)[-1, :2]):.0f} m away after 30 s.")

figure, (left, right) = pyplot.subplots(1, 2, figsize=(11, 4), layout="constrained")
paths = {"LQG, 30 s": hovering, "no control, first 4 s": drifting[: round(4 / DT)]}
plot.trajectory(paths, plane=(0, 1), names=NAMES, ax=left)
plot.trajectory(hovering - HOVER, columns=[0, 1, 2], names=NAMES, dt=DT, ax=right)
left.set_title("Paths from the same start")
right.set_title("Error under LQG, in gusts")
figure.savefig("helicopter.png", dpi=120)
