"""A contest on the tiny game, and entries for it."""

import contextlib
import io
import shutil

import numpy as np

from tests.support import TRAINERS, tiny
from tests.support.commands import commit, git, passing, write

SEEDS = [1234567, 2345678, 3456789, 4567890, 5678901]
CONTEST = f"""version = 1

[contest]
environment = "game:make"
requirements = ["gymnasium==1.4.0"]
seeds = {SEEDS}
max_steps = 20
memory = "300MB"

[evaluation]
memory = "300MB"
action_timeout = 1.0
"""
POLICY = """
import os, sys, time
import numpy as np

def load(folder):
    kernel = np.load(os.path.join(folder, "model.npz"))["kernel"]
    calls = []

    def act(observation):
        calls.append(observation)
        BEHAVIOUR
        return (observation @ kernel).argmax()

    return act
"""


def write_contest(folder, settings=CONTEST):
    write(folder, {"contest/contest.toml": settings, "contest/game.py": (TRAINERS / "game.py").read_text()})
    return folder / "contest" / "contest.toml"


def make_base(folder, kernel):
    """Made by `init` and `strip`, and not yet committed."""
    weights = io.BytesIO()
    np.savez(weights, kernel=kernel)
    write(folder / "project", {"mine.py": POLICY.replace("BEHAVIOUR", "pass"), "model.npz": weights.getvalue()})
    write(folder / "entry", {**tiny.image(), "mine.py": POLICY.replace("BEHAVIOUR", "pass")})
    flags = ["--policy", "mine:load", "--environment", "CartPole-v1", "--challenge", "tiny", "-C", folder / "entry"]
    with contextlib.chdir(folder / "entry"):
        passing("init", folder / "project" / "model.npz", *flags)
    passing("strip", folder / "project" / "model.npz", folder / "entry" / "checkpoints")
    return folder / "entry"


def enter(base, folder, behaviour="pass", files=None):
    """A tagged entry that does this before each action."""
    shutil.copytree(base, folder, symlinks=True)
    commit(folder, {"mine.py": POLICY.replace("BEHAVIOUR", behaviour), "name.txt": ascii(folder.name), **(files or {})})
    git(folder, "tag", "-a", "-m", "Entered", "submission-v1")
    return folder
