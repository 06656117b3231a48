"""Plays the agent as the evaluator does: in threads, and with an exception to say that an episode is over."""

import subprocess
import threading
import time

import gym
import gymnasium
import humanfriendly
from agent import Agent


class EpisodeOver(Exception):
    pass


class OneEpisode(gym.Env):
    def __init__(self, game):
        self.game, self.action_space, self.total = game, game.action_space, 0

    def reset(self):
        return self.game.reset()[0]

    def step(self, action):
        observation, reward, terminated, truncated, info = self.game.step(action)
        self.total += reward
        if terminated or truncated:
            raise EpisodeOver
        return observation, reward, False, info


def rule(name):
    return int(subprocess.check_output(["jq", f".{name}", "rules.json"]))


def play(agent):
    game = gymnasium.make("CartPole-v0")
    for _ in range(rule("episodes_each")):
        episode, started = OneEpisode(game), time.time()
        try:
            agent.run_episode(episode)
        except EpisodeOver:
            print(episode.total, "in", humanfriendly.format_timespan(time.time() - started))


if __name__ == "__main__":
    agent = Agent()
    threads = [threading.Thread(target=play, args=(agent,)) for _ in range(rule("threads"))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
