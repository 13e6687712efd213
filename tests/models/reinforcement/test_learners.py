import pickle

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor

import steepest
from steepest import fitted_value_iteration, model_based_learning, q_learning, reinforce
from steepest.errors import InputError

gymnasium = pytest.importorskip("gymnasium")
spaces = gymnasium.spaces

LEARNERS = [q_learning, model_based_learning, fitted_value_iteration, reinforce]
every_learner = pytest.mark.parametrize("learn", LEARNERS)


class Choice(gymnasium.Env):
    """Action 5 pays 3 and terminates. Action 6 pays 1, and ends in the way given."""

    observation_space, action_space = spaces.Discrete(2, start=-1), spaces.Discrete(2, start=5)

    def __init__(self, terminates):
        self.terminates = terminates

    def reset(self, *, seed=None, options=None):
        return -1, {}

    def step(self, action):
        if action == 5:
            return 0, 3.0, True, False, {}
        return -1, 1.0, self.terminates, not self.terminates, {}


class Echo(gymnasium.Env):
    """Pays for repeating what it shows. Its spaces are nested, and one has no bounds."""

    observation_space = spaces.Dict(
        cue=spaces.MultiDiscrete([2, 2], start=[3, -1]),
        rest=spaces.Tuple([spaces.Box(-np.inf, np.inf, (1,)), spaces.MultiBinary(1)]),
    )
    action_space = spaces.MultiDiscrete([2, 2], start=[3, -1])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = self.np_random.integers(2, size=2) + np.array([3, -1])
        noise = self.np_random.normal(size=1).astype(np.float32)
        self.shown = {"cue": self.cue, "rest": (noise, np.ones(1, np.int8))}
        return self.shown, {}

    def step(self, action):
        assert action in self.action_space
        return self.shown, float((action == self.cue).sum()), True, False, {}


class Masked(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        return 0, {"action_mask": np.array([0, 1, 1], np.int8)}

    def step(self, action):
        assert action != 0
        return 0, -3.0 + action, True, False, {}


class Aim(gymnasium.Env):
    observation_space, action_space = spaces.Box(-1, 1, (1,)), spaces.Box(10, 30, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.place, {}

    def step(self, action):
        assert action in self.action_space
        return self.place, -abs(action - 20 - 5 * self.place), True, False, {}


@every_learner
@pytest.mark.parametrize(("terminates", "best"), [(True, 5), (False, 6)])
def test_a_truncated_episode_would_have_gone_on(learn, terminates, best):
    steps = 16_000 if learn is reinforce else 500
    assert learn(Choice(terminates), steps=steps, discount=0.9).act(-1) == best


@pytest.mark.parametrize(
    ("learn", "options"),
    [(q_learning, {}), (q_learning, {"replay": False}), (model_based_learning, {})],
)
def test_the_table_holds_the_true_action_values(learn, options):
    agent = learn(Choice(False), steps=3000, discount=0.8, **options)
    assert agent.q_values[0] == pytest.approx([3, 5], abs=1e-2)


@every_learner
def test_nested_spaces_seeds_and_model_files(learn, tmp_path):
    steps = 14_000 if learn is reinforce else 2000
    agent = learn(Echo(), steps=steps, random_state=3)
    score = agent.evaluate(episodes=30)
    assert score.mean > 1.8
    steepest.save(agent, tmp_path / "agent.safetensors")
    for copy in steepest.load(tmp_path / "agent.safetensors"), pickle.loads(pickle.dumps(agent)):
        assert (copy.evaluate(Echo(), 30).rewards == score.rewards).all()
        with pytest.raises(InputError, match="pass one"):
            copy.evaluate()
    runs = [learn("CartPole-v1", steps=300, random_state=seed) for seed in (1, 1, 2)]
    first, again, other = (run.episode_rewards.tolist() for run in runs)
    assert first == again != other


@every_learner
def test_a_masked_action_is_never_taken(learn):
    agent = learn(Masked(), steps=300)
    assert (agent.act(0, [0, 1, 1]), agent(0, [0, 1, 0])) == (2, 1)


@pytest.mark.parametrize(("learn", "steps"), [(reinforce, 20_000), (fitted_value_iteration, 1000)])
def test_continuous_actions(learn, steps):
    assert learn(Aim(), steps=steps).evaluate().mean > -1.2  # A constant aim scores -2.5


@pytest.mark.parametrize("learn", [q_learning, model_based_learning])
def test_the_optimal_way_along_the_cliff(learn):
    for discount in 0.99, 1:
        agent = learn("CliffWalking-v1", steps=10_000, discount=discount)
        assert agent.evaluate(episodes=2).mean == -13


def test_q_learning_is_optimal_on_the_slippery_lake():
    lake = steepest.environment_mdp("FrozenLake-v1")
    learned = steepest.evaluate_policy(lake, q_learning("FrozenLake-v1", steps=60_000))
    assert learned[0] == pytest.approx(steepest.value_iteration(lake).values[0], abs=0.01)


@pytest.mark.parametrize("learn", [fitted_value_iteration, reinforce])
def test_the_pole_is_balanced_and_learning_stops_at_the_target(learn):
    agent = learn("CartPole-v1", target=90, max_episode_steps=100)
    assert agent.steps < 60_000
    assert agent.evaluate(episodes=20).mean > 90


@pytest.mark.parametrize("regressor", [ExtraTreesRegressor(2), steepest.Ridge()])
def test_any_regressor_may_hold_the_values(regressor):
    assert fitted_value_iteration(Choice(False), regressor, steps=200).act(-1) == 6
    assert not hasattr(regressor, "n_features_in_")


def test_bad_input_is_named():
    agent, wordy = q_learning("FrozenLake-v1", steps=50), Masked()
    wordy.observation_space = spaces.Text(5)
    for call, message in [
        (lambda: q_learning("FrozenLak-v1"), "FrozenLake"),
        (lambda: reinforce(gymnasium.make_vec("CartPole-v1", 2)), "one Gymnasium environment"),
        (lambda: q_learning(wordy), "observation space holds Text"),
        (lambda: q_learning("CartPole-v1", bins=[3, 3]), "each of the 4"),
        (lambda: q_learning("CartPole-v1", bins=1000), "limit"),
        (lambda: reinforce("CartPole-v1", discount=2), "discount"),
        (lambda: agent.act(16), "outside"),
        (lambda: agent.act((0, {})), "reset"),
        (lambda: agent.evaluate("FrozenLake8x8-v1"), "spaces"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.parametrize("learn", [fitted_value_iteration, reinforce])
def test_the_trial_of_a_good_policy_keeps_to_the_steps(learn):
    endless = gymnasium.make("Pendulum-v1", max_episode_steps=100)
    agent = learn(endless, steps=4000, target=-1e9, random_state=0)
    assert 4000 <= agent.steps <= 4400


def test_bins_that_are_no_numbers_are_refused():
    with pytest.raises(InputError, match="bins must be"):
        q_learning("MountainCar-v0", bins=["low", "high"])
