import gymnasium
import numpy as np
from gymnasium import spaces

from steepest.models.reinforcement.world import World


def test_a_mask_that_the_environment_writes_again_is_kept_for_each_step():
    mask = np.array([True, False])

    class Alternating(gymnasium.Env):
        observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

        def reset(self, *, seed=None):
            return 0, {"action_mask": mask}

        def step(self, action):
            mask[:] = ~mask
            return 0, 0.0, False, False, {"action_mask": mask}

    episode = World(Alternating(), 0, 3).play(lambda state, allowed: int(allowed.argmax()))
    assert [allowed.argmax() for allowed in episode.masks] == [0, 1, 0, 1]
