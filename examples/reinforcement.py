"""Learning by acting: Q-learning crosses a slippery lake, and REINFORCE balances a pole."""

import matplotlib.pyplot as plt

import steepest
from steepest import plot

skater = steepest.q_learning("FrozenLake-v1", steps=60_000, random_state=0)
best = steepest.finite_horizon(steepest.environment_mdp("FrozenLake-v1", discount=1), 100)
print(f"FrozenLake: {skater.evaluate(episodes=300)}; the best possible is {best.value(0):.3f}")

balancer = steepest.reinforce("CartPole-v1", steps=30_000, random_state=0)
print(f"CartPole: {balancer.evaluate(episodes=10)}, after {balancer.steps:,} steps")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
plot.values_on_grid(skater, (4, 4), moves=["left", "down", "right", "up"], ax=left)
left.set_title("Q-learning on FrozenLake")
plot.reward_by_episode(balancer, ax=right).set_title("REINFORCE on CartPole")
figure.savefig("reinforcement.png")
