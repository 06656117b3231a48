"""The tiny agent's game as an environment: the best action names the larger of the first two numbers."""

import gymnasium
import numpy as np


class Game(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (4,), np.float64)

    def __init__(self, scale=1.0, seedable=True):
        self.action_space = gymnasium.spaces.Discrete(2)
        self.scale, self.seedable = scale, seedable

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed if self.seedable else None)
        self.steps = 0
        return self.observe(), {}

    def step(self, action):
        reward = self.reward(action)
        self.steps += 1
        return self.observe(), reward, self.steps == 30, False, {}

    def reward(self, action):
        return float(action == np.argmax(self.numbers[:2]))

    def observe(self):
        self.numbers = self.np_random.normal(size=4)
        return self.numbers * self.scale


class Steering(Game):
    """The action is a number, whose sign says which is larger."""

    def __init__(self):
        super().__init__()
        self.action_space = gymnasium.spaces.Box(-2, 2, (1,), np.float64)

    def reward(self, action):
        return super().reward(int(action[0] < 0))


def make():
    return Game()


def make_unseedable():
    return Game(seedable=False)
