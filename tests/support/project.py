"""An entrant's folder, with the tiny run, an environment and policies of her own, and an entry made from it."""

import contextlib
import importlib.metadata
import sys
from textwrap import dedent, indent

import numpy as np

from tests.support import TRAINERS, tiny
from tests.support.commands import cli, passing, write

REQUIREMENTS = "".join(
    f"{name}=={importlib.metadata.version(name)}\n" for name in ("numpy", "gymnasium", "gym", "dm-env", "pettingzoo")
)
SOURCES = {name: (TRAINERS / name).read_text() for name in ("game.py", "own_policy.py", "tiny_agent.py")}


KERNEL = np.eye(4, 2) + 0.5
"""Plays the game perfectly."""
POLICY = """import json, os, pickle, random
import numpy as np

def load(folder):
    stored = dict(np.load(os.path.join(folder, "model.npz")))
    kernel = stored["kernel"]
"""
GREEDY = "return lambda observation: int(np.argmax(observation @ kernel))"


def make_project(folder, policy=None, environment="game:make", *, reference=False):
    """Returns the entry. Without a policy, its script is left to the caller."""
    tiny.make_run(folder / "run")
    write(folder, SOURCES)
    flags = ["--python", sys.executable] if reference else []
    if policy:
        flags += ["--policy", f"own_policy:{policy}", "--environment", environment]
    else:
        write(folder, {"entry/run.py": ""})
    entry = init(folder, *flags)
    write(entry, SOURCES)
    return entry


def init(folder, *flags):
    """All these entries share one image."""
    entry = folder / "entry"
    write(
        entry,
        {"Dockerfile": tiny.image()["Dockerfile"], "requirements.txt": REQUIREMENTS, "requirements-no-deps.txt": ""},
    )
    with contextlib.chdir(folder):
        passing("init", "run", "-C", "entry", "--challenge", "tiny", *flags)
    # The training interpreter's other packages are not in this image, and do not matter to it.
    settings = (entry / "rlsubmit.toml").read_text()
    write(entry, {"rlsubmit.toml": settings + '\n[rules]\nversion-drift = "off"\n'})
    return entry


def policy_with(body):
    """A module whose `load` ends with these lines. They have the run's arrays in `stored`, and one in `kernel`."""
    return POLICY + indent(dedent(body).strip(), "    ") + "\n"


def make_numpy_project(folder, body=GREEDY, *flags, files=None, arrays=None, environment="game:make"):
    """Her run is one file of NumPy's, which records no return."""
    (folder / "run").mkdir(parents=True, exist_ok=True)
    np.savez(folder / "run" / "model.npz", **({"kernel": KERNEL} | (arrays or {})))
    write(folder, {"game.py": SOURCES["game.py"], "mine.py": policy_with(body), **(files or {})})
    return init(folder, "--policy", "mine:load", "--environment", environment, *flags)


def pack(folder, *flags):
    return cli("pack", folder / "run", "-C", folder / "entry", "--all", "--engine", "docker", *flags)
