"""Train each learner with its defaults on Gymnasium's environments, and score what it learned.

python -m benchmarks.reinforcement [LEARNER:ENVIRONMENT]... [--seeds 5] [--first-seed 100]
"""

import argparse
import sys
import time

import gymnasium
import numpy as np

import steepest

TABULAR = ("FrozenLake-v1", "FrozenLake8x8-v1", "CliffWalking-v1", "Taxi-v4")
CONTINUOUS = ("CartPole-v1", "Acrobot-v1", "MountainCar-v0", "Pendulum-v1")
RUNS = [f"{learner}:{env}" for learner in ("q_learning", "model_based_learning") for env in TABULAR]
RUNS += [
    f"{learner}:{env}"
    for learner in ("model_based_learning", "fitted_value_iteration", "reinforce")
    for env in CONTINUOUS
]


def exact_return(env_id: str, policy: np.ndarray | None) -> float:
    """The mean discounted return of a policy, or of the optimal one, from the true table."""
    mdp = steepest.environment_mdp(env_id)
    values = steepest.evaluate_policy(
        mdp, steepest.value_iteration(mdp) if policy is None else policy
    )
    return gymnasium.make(env_id).unwrapped.initial_state_distrib @ values


def goal_of(learner: str, env_id: str) -> float | None:
    if env_id in TABULAR:
        best = exact_return(env_id, None)
        return best - 0.01 * abs(best)
    return 475 if env_id == "CartPole-v1" and learner != "model_based_learning" else None


def run(learner: str, env_id: str, seeds: range, episodes: int) -> bool:
    """Print the scores, and say whether four in five met the goal, if there is one."""
    scores, steps, seconds = [], [], []
    for seed in seeds:
        start = time.process_time()
        agent = getattr(steepest, learner)(env_id, random_state=seed)
        seconds.append(time.process_time() - start)
        steps.append(agent.steps)
        if env_id in TABULAR:
            scores.append(exact_return(env_id, agent.policy))
        else:
            scores.append(agent.evaluate(episodes=episodes, random_state=seed).mean)
    optimal = f" (optimal {exact_return(env_id, None):.4g})" if env_id in TABULAR else ""
    print(
        f"{learner} on {env_id}: {', '.join(f'{score:.4g}' for score in scores)}{optimal}; "
        f"median {np.median(steps):,.0f} steps, {np.median(seconds):.1f} s",
        flush=True,
    )
    goal = goal_of(learner, env_id)
    return goal is None or np.mean(np.array(scores) >= goal) >= 0.8


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", default=RUNS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--episodes", type=int, default=100)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    met = [run(*name.split(":"), seeds, options.episodes) for name in options.runs]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
