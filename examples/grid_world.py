"""The 4 x 3 grid world: how the cost of a step changes the best way home."""

import matplotlib.pyplot as plt

import steepest
from steepest import plot

figure, panels = plt.subplots(1, 2, figsize=(11, 3.8), layout="constrained")
for step, ax in zip((-0.04, -2.0), panels, strict=True):
    rewards = [
        [step, step, step, +1],
        [step, None, step, -1],
        [step, step, step, step],
    ]
    world = steepest.grid_world(rewards, terminal=[(0, 3), (1, 3)], slip=0.2, discount=1)
    plan = steepest.value_iteration(world, tol=1e-9)
    print(
        f"Each step pays {step}: the start is worth {plan.value((2, 0)):.3f}. "
        f"Beside the pit, go {plan.act((1, 2))}."
    )
    plot.values_on_grid(plan, ax=ax).set_title(f"Each step pays {step}")
figure.savefig("grid_world.png")
