"""A small game for PettingZoo: each round, each agent scores if it names the larger of its first two numbers."""

import gymnasium
import numpy as np
import pettingzoo
from pettingzoo.utils import parallel_to_aec


class Duel(pettingzoo.ParallelEnv):
    """Action 2 is never legal. The last number of an observation is the agent's seat."""

    metadata, render_mode = {"name": "duel"}, None

    def __init__(self, seats=2, rounds=9):
        self.possible_agents, self.rounds = [f"seat_{number}" for number in range(seats)], rounds
        self.space = gymnasium.spaces.Discrete(3)

    def action_space(self, agent):
        return self.space

    def observation_space(self, agent):
        return gymnasium.spaces.Box(-np.inf, np.inf, (4,))

    def reset(self, seed=None, options=None):
        self.chance, self.round, self.agents = np.random.default_rng(seed), 0, list(self.possible_agents)
        return self.deal()

    def deal(self):
        self.dealt = {agent: np.append(self.chance.normal(size=3), seat) for seat, agent in enumerate(self.agents)}
        return self.dealt, {agent: {"action_mask": np.array([1, 1, 0], "i1")} for agent in self.agents}

    def step(self, actions):
        points = {agent: float(actions[agent] == self.dealt[agent][:2].argmax()) for agent in self.agents}
        rewards = {agent: own - np.mean(list(points.values())) for agent, own in points.items()}
        self.round += 1
        observations, infos = self.deal()
        ended = dict.fromkeys(self.agents, self.round == self.rounds)
        self.agents = [] if self.round == self.rounds else self.agents
        return observations, rewards, ended, dict.fromkeys(ended, False), infos


def in_turns():
    return parallel_to_aec(Duel())


def of_three():
    return Duel(seats=3)
