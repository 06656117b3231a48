"""An entrant's own environments and agent, for any Dopamine. `python own.py RUN GIN` trains that agent."""

import sys

import gin
import gym
import numpy as np


class Catch:
    """A ball falls down an 84 by 84 screen, and the paddle must be under it."""

    action_space = gym.spaces.Discrete(3)

    def __init__(self):
        self.random = np.random.RandomState()

    def seed(self, seed):
        self.random.seed(seed)

    def reset(self):
        self.row, self.column, self.paddle, self.game_over = 0, self.random.randint(21), 10, False
        return self.screen()

    def step(self, action):
        self.row, self.paddle = self.row + 1, min(20, max(0, self.paddle + int(action) - 1))
        self.game_over = self.row == 20
        return self.screen(), float(self.game_over and self.paddle == self.column), self.game_over, {}

    def screen(self):
        cells = np.zeros((21, 21), np.uint8)
        cells[self.row, self.column] = cells[20, self.paddle] = 255
        return cells.repeat(4, 0).repeat(4, 1)[..., None]


@gin.configurable
def create_catch():
    return Catch()


@gin.configurable
def create_pendulum():
    from dopamine.discrete_domains import gym_lib

    # Gym 0.25's checker fails under NumPy 2, and Dopamine's continuous agents accept only Gym's spaces.
    environment = gym.make("Pendulum-v1", disable_env_checker=True)
    return gym_lib.GymPreprocessing(environment, use_legacy_gym=True)


def create_agent(sess, environment, summary_writer=None):
    from dopamine.jax.agents.dqn import dqn_agent

    class CountingAgent(dqn_agent.JaxDQNAgent):
        """It overrides acting and checkpointing, and keeps an array of its own in the bundle."""

        visits = np.zeros(3)

        def step(self, reward, observation):
            action = super().step(reward, observation)
            self.visits = self.visits + np.eye(3)[action]
            return action

        def bundle_and_checkpoint(self, checkpoint_dir, iteration_number):
            return dict(super().bundle_and_checkpoint(checkpoint_dir, iteration_number), visits=self.visits)

        def unbundle(self, checkpoint_dir, iteration_number, bundle_dictionary):
            self.visits = bundle_dictionary["visits"]
            return super().unbundle(checkpoint_dir, iteration_number, bundle_dictionary)

    return CountingAgent(num_actions=environment.action_space.n, summary_writer=summary_writer)


if __name__ == "__main__":
    from dopamine.discrete_domains import run_experiment

    sys.modules["own"] = sys.modules[__name__]  # The gin file imports this module by that name.
    run_experiment.load_gin_configs(sys.argv[2:], [])
    run_experiment.Runner(sys.argv[1], create_agent).run_experiment()
