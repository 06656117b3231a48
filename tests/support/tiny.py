"""A run and an entry that need only NumPy, for tests that are not about Dopamine.

The run has the files of a JAX agent's. The agent is an entrant's own, with the methods that Dopamine's Runner calls.
"""

import pickle

import numpy as np

from packager.entry.scaffold.image import image_files
from packager.settings import Settings
from packager.trainers.stacks import Stack
from tests.support import TRAINERS
from tests.support.commands import passing, write

PRELUDE = "import os, subprocess, sys, time\nimport numpy as np\nimport rlsubmit_eval\nfrom tiny_agent import *\n"
RESTORE = "rlsubmit_eval.install()\nagent = Agent()\nrlsubmit_eval.restore(agent)\n"
PLAY = "for _ in range(rlsubmit_eval.episodes()):\n    episode(agent)\n"


def bundle(number, **changes):
    weights = {"dense": {"kernel": np.eye(4, 2, dtype="f4") + number, "bias": np.zeros(2, "f4")}}
    logs = {f"iteration_{n}": {"eval_episode_returns": [np.float64(30 - abs(n - 1))] * 4} for n in range(number + 1)}
    target = {"dense": {name: value + 1 for name, value in weights["dense"].items()}}
    slots = (np.ones((4, 2), "f4"), np.ones(2, "f4"))
    base = {"state": np.zeros((4, 1)), "training_steps": 5, "current_iteration": number, "logs": logs}
    return {**base, "online_params": weights, "target_params": target, "optimizer_state": slots, **changes}


def make_run(folder, numbers=(0, 1, 2)):
    for number in numbers:
        files = {
            f"checkpoints/ckpt.{number}": pickle.dumps(bundle(number), 4),
            f"checkpoints/sentinel_checkpoint_complete.{number}": "done",
            f"checkpoints/$store$_observation_ckpt.{number}.gz": b"\x1f\x8b" + bytes(5000),
            f"checkpoints/add_count_ckpt.{number}.gz": b"\x1f\x8b",
            f"logs/log_{number}": pickle.dumps(bundle(number)["logs"]),
        }
        write(folder, files)
    return folder


def image():
    return image_files(Stack("3.11", "numpy", {"numpy": np.__version__}, {}), Settings())


def make_entry(folder, run, script=RESTORE + PLAY):
    files = image()
    write(folder, {**files, "run.py": PRELUDE + script, "tiny_agent.py": (TRAINERS / "tiny_agent.py").read_text()})
    write(folder, {"requirements.txt": f"numpy=={np.__version__}\n"})
    passing("init", run, "-C", folder, "--challenge", "tiny")
    return folder
