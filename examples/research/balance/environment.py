import gin
import gymnasium
import numpy as np
import tomlkit
from dopamine.discrete_domains import gym_lib


class Standardised(gymnasium.ObservationWrapper):
    def __init__(self, environment, path):
        super().__init__(environment)
        with open(path) as file:
            statistics = tomlkit.load(file).unwrap()
        self.mean, self.deviation = np.array(statistics["mean"]), np.array(statistics["deviation"])

    def observation(self, observation):
        return (observation - self.mean) / self.deviation


@gin.configurable
def create_environment(statistics=gin.REQUIRED):
    return gym_lib.GymPreprocessing(Standardised(gymnasium.make("CartPole-v1").unwrapped, statistics))
