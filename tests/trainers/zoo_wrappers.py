"""Plays the loader's stand-ins beside the Zoo's own wrappers. Prints for how many steps each pair agreed."""

import json
import sys

import gymnasium
import numpy as np
import rl_zoo3.import_envs  # noqa: F401
from rl_zoo3.wrappers import HistoryWrapper
from sb3_contrib.common.wrappers import TimeFeatureWrapper
from stable_baselines3.common.atari_wrappers import AtariWrapper

sys.path.insert(0, sys.argv[1])
import rlsubmit_eval

PAIRS = {
    "BreakoutNoFrameskip-v4": AtariWrapper,
    "Pendulum-v1": TimeFeatureWrapper,
    "MountainCarContinuous-v0": HistoryWrapper,
    "PendulumNoVel-v1": None,
}


def agreed_steps(name, kind):
    """In training, a lost life ends an episode, and the reset after it serves again."""
    wrappers = [[f"{kind.__module__}.{kind.__name__}", {}]] if kind else []
    ours = rlsubmit_eval._zoo_environment(name, {"wrappers": wrappers})
    theirs = kind(gymnasium.make(name)) if kind else gymnasium.make(name)
    assert ours.observation_space == theirs.observation_space and type(ours) is not type(theirs)
    seen, expected = ours.reset(seed=1)[0], theirs.reset(seed=1)[0]
    ours.action_space.seed(1)
    for step in range(100):
        if not np.array_equal(seen, expected):
            return step
        action = ours.action_space.sample()
        seen, (expected, _, has_lost_life, _, _) = ours.step(action)[0], theirs.step(action)
        expected = theirs.reset()[0] if has_lost_life else expected
    return 100


print(json.dumps({name: agreed_steps(name, kind) for name, kind in PAIRS.items()}))
