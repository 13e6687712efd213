"""Swing a pendulum up with a motor that is too weak to lift it, by iterative LQR."""

import math

import numpy as np
from matplotlib import pyplot

import steepest
from steepest import plot

DT, STEPS, GRAVITY, MOST_TORQUE = 0.05, 120, 9.81, 3.0


def swing(state, torque):
    """One step of a 1 kg, 1 m pendulum. The angle is 0 when it hangs and pi when it is up."""
    angle, speed = state
    speed += DT * (torque[0] - GRAVITY * math.sin(angle) - 0.05 * speed)
    return angle + DT * speed, speed


def cost(state, torque):
    return 1 + math.cos(state[0]) + 0.01 * state[1] ** 2 + 0.02 * torque[0] ** 2


def final_cost(state):
    return 200 * (1 + math.cos(state[0])) + 10 * state[1] ** 2


plan = steepest.ilqr(swing, cost, [0, 0], STEPS, final_cost=final_cost, action_limits=MOST_TORQUE)
print(f"Converged: {plan.converged}, after {plan.n_iter} iterations.")
print(f"The cost fell from {plan.costs[0]:.0f} to {plan.cost:.1f}.")
print(f"The motor gives {MOST_TORQUE} N m; holding the pendulum level would take {GRAVITY}.")
print(f"It ends {math.degrees(abs(plan.states[-1, 0] % math.tau - math.pi)):.2f} degrees from up.")

figure, (left, right) = pyplot.subplots(1, 2, figsize=(11, 4), layout="constrained")
names = ["angle (rad)", "speed (rad/s)", "torque (N m)"]
plot.trajectory(np.hstack((plan.states[:-1], plan.actions)), names=names, dt=DT, ax=left)
plot.trajectory(plan, plane=(0, 1), names=names, ax=right)
left.set_title("The motor pumps the swing, then balances it")
right.set_title("From hanging (ring) to upright (dot)")
figure.savefig("pendulum.png", dpi=120)
