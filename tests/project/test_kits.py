"""Kits whose evaluator imports a class."""

import sys

import pytest

from tests.support import tiny
from tests.support.commands import cli, commit, git, passing, run, write
from tests.support.project import REQUIREMENTS, SOURCES

pytestmark = pytest.mark.container

EVALUATION = """
import arena
from agents.user_agent import UserAgent

agent, game = UserAgent(), arena.make()
for _ in range(2):
    observation, done = game.reset()[0], False
    while not done:
        observation, _, done, _, _ = game.step(agent.predict(observation))
"""
AGENT = """
import rlsubmit_eval

class UserAgent:
    def __init__(self):
        self.predict = rlsubmit_eval.load_policy()
"""
RANDOM = "import random\nclass UserAgent:\n    def predict(self, observation):\n        return random.randrange(2)\n"


@pytest.fixture
def kit(tmp_path):
    tiny.make_run(tmp_path / "run")
    write(tmp_path, {"own_policy.py": SOURCES["own_policy.py"], "arena.py": SOURCES["game.py"]})
    git(tmp_path, "init", "-q", "kit")
    image = {"Dockerfile": tiny.image()["Dockerfile"], "requirements.txt": REQUIREMENTS, "requirements-no-deps.txt": ""}
    commit(tmp_path / "kit", {**image, "local_evaluation.py": EVALUATION, "agents/user_agent.py": RANDOM})
    return tmp_path / "kit"


def init(*flags):
    return passing("init", "run", "-C", "kit", "--policy", "own_policy:load", "--challenge", "x", *flags)


def test_a_stand_in_is_on_the_path_in_the_smoke_test_alone(kit):
    first = init("--stand-in", "arena.py", "--environment", "arena:make", "--python", sys.executable)
    assert not first.json["ready"] and "load_policy()" in first.out
    assert cli("pack", "run", "-C", kit).errors == {"replay-not-overridden"}
    write(kit, {"agents/user_agent.py": AGENT})
    result = passing("pack", "run", "-C", kit)
    assert result.json["smoke"]["returns"] == [30, 30] and "few-episodes" not in result.rules
    assert "the real environment" in result.unchecked and "behaviour" not in result.unchecked
    assert git(kit, "ls-files", "*arena.py", "run.*") == "stand_ins/arena.py"
    finding = "import importlib.util; print(importlib.util.find_spec('arena'))"
    assert run("docker", "run", "--rm", result.json["image"]["name"], "python", "-c", finding) == "None"

    commit(kit, {"arena.py": ""})
    assert cli("check", "-C", kit).errors == {"stand-in-shadows"}


@pytest.mark.parametrize("engine_name", ["docker", "local"])
def test_a_script_of_any_name(kit, engine_name):
    git(kit, "mv", "local_evaluation.py", "judge.py")
    write(kit, {"agents/user_agent.py": AGENT})
    assert "--command" in init("--include", "arena.py").out
    assert init("--command", "python judge.py").json["ready"]
    passing("pack", "run", "-C", kit, "--engine", engine_name, "--strict")
    git(kit, "rm", "-q", "judge.py")
    commit(kit)
    assert cli("check", "-C", kit).finding("entrypoint-missing")["path"] == "judge.py"


@pytest.mark.parametrize(
    ("raised", "when", "errors"),
    [("Over", "done", set()), ("Over", "True", {"agent-crashed"}), ("KeyError", "done", {"agent-crashed"})],
)
def test_only_the_kits_own_exception_at_the_end_ends_an_episode(kit, raised, when, errors):
    wrapper = f"""
import arena, gymnasium
from agents.user_agent import UserAgent
class Over(Exception):
    pass
class Episode(gymnasium.Wrapper):
    def step(self, action):
        observation, reward, done, _, info = self.env.step(action)
        if {when}:
            raise {raised}
        return observation, reward, done, False, info
agent, game = UserAgent(), Episode(arena.make())
for _ in range(3):
    try:
        observation = game.reset()[0]
        while True:
            observation = game.step(agent.predict(observation))[0]
    except Exception:
        pass
"""
    write(kit, {"agents/user_agent.py": AGENT, "local_evaluation.py": wrapper})
    init("--include", "arena.py")
    assert cli("pack", "run", "-C", kit).errors == errors
