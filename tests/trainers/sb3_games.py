"""Small environments of the kinds that Stable-Baselines3 treats differently."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Screen(gymnasium.Env):
    observation_space, action_space = spaces.Box(0, 255, (84, 84, 1), np.uint8), spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observe(), {}

    def step(self, action):
        self.steps += 1
        return self.observe(), float(action == self.target), self.steps == 20, False, {}

    def observe(self):
        self.target = self.np_random.integers(4)
        screen = self.np_random.integers(0, 20, (84, 84, 1), np.uint8)
        screen[21 * self.target : 21 * self.target + 21] = self.np_random.integers(256)
        return screen


class Masked(Screen):
    observation_space = spaces.Dict(where=spaces.Box(-5, 5, (3,)), what=spaces.Discrete(4))

    def observe(self):
        self.target, self.mask = self.np_random.integers(4), self.np_random.permutation([True, True, False, False])
        return {"where": self.np_random.normal(size=3).astype("f4"), "what": int(self.target)}

    def action_masks(self):
        return self.mask

    def step(self, action):
        assert self.mask[action]
        return super().step(action)


def cartpole():
    return gymnasium.make("CartPole-v1", max_episode_steps=60)


def pendulum_in_doubles():
    """As MuJoCo's observations are."""
    return gymnasium.wrappers.DtypeObservation(pendulum(), np.float64)


def pendulum():
    return gymnasium.make("Pendulum-v1", max_episode_steps=40)
