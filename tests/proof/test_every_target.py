"""One table of slips, against a git tag, Kaggle, Codabench and `--lean`. Each must give the same verdict.

A slip is the body of an `act` function. It may use `best()`, which is the weights' choice, and `allowed`.
"""

import re
import sys
from dataclasses import dataclass
from textwrap import dedent, indent

import pytest

from tests.support import TRAINERS, pytorch
from tests.support.archives import bare_kaggle, npz
from tests.support.commands import cli, git, passing, write

pytestmark = [pytest.mark.slow, pytest.mark.container]

POLICY = """
import os, random, time
import numpy as np
import rlsubmit_eval

def load(folder):
    LOADING
    calls = []

    def act(observation):
        calls.append(1)
        allowed = ALLOWED
        best = lambda sign=1: int(max(allowed, key=(sign * SCORES).__getitem__))
BODY

    return act
"""
SOUND = "return best()"


@dataclass
class Target:
    flags: tuple = ("--environment", "game:make", "--challenge", "tiny")
    loading: str = 'kernel = np.load(os.path.join(folder, "model.npz"))["kernel"]'
    allowed: str = "[0, 1]"
    scores: str = "(observation @ kernel)"
    shape: tuple = (4, 2)

    def policy(self, body):
        source = POLICY.replace("LOADING", self.loading).replace("ALLOWED", self.allowed)
        return source.replace("SCORES", self.scores).replace("BODY", indent(dedent(body).strip(), " " * 8))


TARGETS = {
    "tag": Target(),
    "codabench": Target(("--environment", "game:make", "--profile", "codabench", "--function", "mine:load")),
    "kaggle": Target(
        ("--environment", "connectx", "--profile", "kaggle"),
        allowed="[column for column in range(7) if not observation.board[column]]",
        scores="((np.array(observation.board) - 0.5) @ kernel)",
        shape=(42, 7),
    ),
    "lean": Target(
        (*Target.flags, "--lean", "--network", "torch_net:trained_network"),
        loading="network = rlsubmit_eval.load_network(folder)",
        scores="network(np.stack([observation] * 2))[0]",
    ),
}


@dataclass
class Slip:
    body: str
    rule: str | None
    settings: str = ""
    after_training: bool = False
    """Whether the training side has the sound policy, and plays a reference."""


SLIPS = {
    "none": Slip(SOUND, None),
    "random 92% of the time": Slip(
        "chosen = best()\nreturn random.choice(allowed) if random.random() < 0.92 else chosen", "policy-not-used"
    ),
    "the weights are ignored": Slip("best()\nreturn allowed[0]", "policy-not-used"),
    "a fallback hides a bug": Slip(
        "try:\n    return best().column\nexcept Exception:\n    return allowed[-1]", "policy-not-used"
    ),
    "a crash": Slip("return best() // (len(calls) < 3)", "agent-crashed"),
    "it leaves with code 0": Slip("len(calls) == 3 and os._exit(0)\nreturn best()", "agent-crashed"),
    "it raises SystemExit": Slip("if len(calls) == 3:\n    raise SystemExit\nreturn best()", "agent-crashed"),
    "a late import fails": Slip("len(calls) == 3 and __import__('absent')\nreturn best()", "agent-crashed"),
    "too much memory": Slip(
        "len(calls) == 3 and calls.append(b'x' * 2 * 10**9)\nreturn best()", "out-of-memory", 'memory = "1500MB"'
    ),
    "a hang": Slip("len(calls) == 3 and time.sleep(999)\nreturn best()", "timed-out", "timeout = 30"),
    "exploration is left on": Slip(
        "chosen = best()\nreturn random.choice(allowed) if random.random() < 0.4 else chosen", "mostly-noise"
    ),
    "a slow action": Slip("time.sleep(0.8 * (len(calls) == 3))\nreturn best()", "slow-action", "action_timeout = 0.5"),
    "edited after training": Slip("return best(-1)", "behaviour-differs", after_training=True),
    "another NumPy": Slip(SOUND, "version-drift", '[training.versions]\nnumpy = "1.18.5"'),
}
IN_CI = {
    ("kaggle", "random 92% of the time"),
    ("kaggle", "a slow action"),
    ("kaggle", "another NumPy"),
    ("codabench", "random 92% of the time"),
    ("tag", "random 92% of the time"),
    ("tag", "it raises SystemExit"),
}


def rows():
    for target in TARGETS:
        for slip in SLIPS:
            marks = [] if (target, slip) in IN_CI else [pytest.mark.matrix]
            yield pytest.param(target, SLIPS[slip], id=f"{target}: {slip}", marks=marks)


@pytest.mark.parametrize(("name", "slip"), list(rows()))
def test_the_verdict_is_the_same(name, slip, tmp_path, monkeypatch):
    target, run, entry = TARGETS[name], tmp_path / "model.npz", tmp_path / "entry"
    write(tmp_path, {one: (TRAINERS / one).read_text() for one in ("game.py", "torch_net.py")})
    write(tmp_path, {"mine.py": target.policy(SOUND), run.name: npz(target.shape)})
    if name == "lean":
        run = pytorch.torch_files() / "run"
        monkeypatch.setenv("RLSUBMIT_WHEELS", str(pytorch.wheels()))
    flags = ["--python", training_python(name)] if slip.after_training else []
    passing("init", run, "--policy", "mine:load", *target.flags, *flags, "-C", entry)
    settings = re.sub(r"\[training\.versions\]\n(.+\n)*", "", (entry / "rlsubmit.toml").read_text())
    settings = settings.replace("# episodes = 3\n", f"episodes = 2\n{slip.settings}\n")
    write(entry, {"mine.py": target.policy(slip.body), "rlsubmit.toml": settings})

    result = cli("pack", run, "-C", entry, "--strict", *["--min-return", -1] * (name == "kaggle"))
    assert result.rules == {slip.rule} - {None}, result
    assert bool(git(entry, "tag")) == (slip.rule is None)


def training_python(name):
    if name == "kaggle":
        return bare_kaggle()
    return pytorch.python().path if name == "lean" else sys.executable
