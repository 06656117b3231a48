"""Real agents, trained by Dopamine's own command."""

import shutil
import statistics
import sys
from pathlib import Path

import pytest

from tests.support.commands import cli, commit, fingerprint, git, passing, rows, write
from tests.support.training import Interpreter, briefly_trained, stack_interpreter

pytestmark = pytest.mark.slow
container = pytest.mark.container


def committed_entry(trained, folder, *flags):
    passing("init", trained.run, "--gin", trained.gin, "-C", folder, "--challenge", "cartpole", *flags)
    passing("strip", trained.run, folder / "checkpoints")
    commit(folder)
    return folder


@pytest.mark.parametrize("framework", ["tf", pytest.param("jax", marks=pytest.mark.matrix)])
def test_the_trap_and_its_cure(framework, request, tmp_path):
    trained = request.getfixturevalue(f"{framework}_cartpole")
    entry = committed_entry(trained, tmp_path / "entry")
    intact = trained.actions("stock", trained.run / "checkpoints", tmp_path)
    assert statistics.fmean(intact["returns"]) > 150
    assert trained.actions("runtime", entry / "checkpoints", tmp_path, entry) == intact

    passing("strip", trained.run, "whole", "--no-slim")
    assert trained.actions("override", tmp_path / "whole", tmp_path) == intact
    untrained = trained.actions("stock", tmp_path / "whole", tmp_path)
    assert untrained["resumed"] == 0 and untrained["q_values"] != intact["q_values"]


@pytest.mark.matrix
def test_sac_acts_by_its_policy(tmp_path):
    trained = briefly_trained("4.1.2", "sac", "pendulum", Interpreter())
    entry = committed_entry(trained, tmp_path / "entry")
    intact = trained.actions("stock", trained.run / "checkpoints", tmp_path)
    assert trained.actions("runtime", entry / "checkpoints", tmp_path, entry) == intact
    assert trained.actions("override", entry / "checkpoints", tmp_path)["actions"] != intact["actions"]


@pytest.mark.matrix
def test_jax_with_gzip_replay_from_its_own_interpreter(tmp_path):
    python = stack_interpreter("dopamine-4.0.9")
    trained = briefly_trained("4.0.9", "jax_dqn", "cartpole", python)
    assert list(trained.run.glob("checkpoints/$store$_*.gz"))
    entry = committed_entry(trained, tmp_path / "entry", "--python", python.path)
    assert "jax==0.4.23" in (entry / "requirements.txt").read_text()
    result = passing("pack", trained.run, "-C", entry, "--engine", "local")
    assert result.json["smoke"]["restored"] and "version-drift" not in result.rules
    intact = trained.actions("stock", trained.run / "checkpoints", tmp_path)
    assert trained.actions("runtime", entry / "checkpoints", tmp_path, entry) == intact


INSTALL = "import rlsubmit_eval\nrlsubmit_eval.install()\n"
SETUP = """import pickle, tensorflow as tf
from dopamine.discrete_domains import run_experiment as r
tf.compat.v1.disable_v2_behavior()
r.load_gin_configs(["config/tf_dqn.gin"], [])
"""
RUNNER = "runner = r.Runner('.', r.create_agent)\n"
PLAY = "for _ in range(3):\n    runner._run_one_episode()\n"
SUBCLASS = """
class Evaluator(r.Runner):
    def _run_one_episode(self):
        return super()._run_one_episode()
Evaluator('.', r.create_agent, num_iterations=99, training_steps=0, evaluation_steps=600).run_experiment()
"""
BY_HAND = """
from dopamine.discrete_domains import gym_lib
from dopamine.tf.agents.dqn import dqn_agent
class Mine(dqn_agent.DQNAgent):
    pass
agent, game, number = Mine(None, 2), gym_lib.create_gym_environment(), rlsubmit_eval.iteration()
agent.unbundle("checkpoints", number, pickle.load(open(f"checkpoints/ckpt.{number}", "rb")))
AFTER
for _ in range(3):
    action = agent.begin_episode(game.reset())
    for _ in range(200):
        observation, reward, done, _ = game.step(action)
        if done:
            break
        action = agent.step(reward, observation)
    agent.end_episode(reward)
"""
PATCHED = """
from dopamine.tf.agents.dqn import dqn_agent
build = dqn_agent.DQNAgent._build_networks
dqn_agent.DQNAgent._build_networks = lambda self: (tf.compat.v1.train.get_or_create_global_step(), build(self))
"""


@pytest.fixture(scope="module")
def tf_entry(tf_cartpole, tmp_path_factory):
    return committed_entry(tf_cartpole, tmp_path_factory.mktemp("tf") / "entry")


@pytest.fixture
def smoke(tf_entry, tmp_path):
    entry = shutil.copytree(tf_entry, tmp_path / "entry")

    def judge(script):
        commit(entry, {"run.py": script})
        return cli("smoke", "-C", entry, "--engine", "docker", "--min-return", 120)

    return judge


@container
@pytest.mark.parametrize(
    "script",
    [INSTALL + SETUP + RUNNER + PLAY, SETUP + INSTALL + SUBCLASS, INSTALL + SETUP + BY_HAND.replace("AFTER", "")],
    ids=["stock Runner", "Runner subclass", "unbundle"],
)
@pytest.mark.matrix
def test_own_run_py(smoke, script):
    assert smoke(script).json["ok"]


@container
@pytest.mark.matrix
def test_a_vendored_dopamine(smoke, tmp_path):
    (package,) = [Path(folder) / "dopamine" for folder in sys.path if (Path(folder) / "dopamine" / "jax").is_dir()]
    for path in package.rglob("*.py"):
        write(tmp_path / "entry" / "dopamine", {path.relative_to(package): path.read_bytes()})
    assert smoke(INSTALL + SETUP + "assert r.__file__.startswith('/home/aicrowd/')\n" + RUNNER + PLAY).json["ok"]


MISTAKES = {
    "no override": (SETUP + RUNNER + PLAY, "agent-not-restored", "never used rlsubmit_eval"),
    "late": (SETUP + RUNNER + INSTALL + PLAY, "agent-not-restored", "no checkpoint was restored"),
    "uncommitted": (
        INSTALL + SETUP + RUNNER.replace("'.'", "'./save'") + PLAY,
        "agent-not-restored",
        "save/checkpoints is on your disk",
    ),
    "patched": (INSTALL + SETUP + PATCHED + RUNNER, "weights-mismatch", "Missing from the checkpoint: global_step"),
    "initialised again": (
        INSTALL + SETUP + BY_HAND.replace("AFTER", "agent._sess.run(tf.compat.v1.global_variables_initializer())"),
        "weights-mismatch",
        "With other values",
    ),
    "actions": (INSTALL + SETUP + BY_HAND.replace("Mine(None, 2)", "Mine(None, 3)"), "spec-mismatch", "2 actions. Now"),
    "exploring": (INSTALL + SETUP + BY_HAND.replace("AFTER", "agent.epsilon_eval = 1"), "policy-not-used", "only 0 of"),
}


@container
@pytest.mark.parametrize("mistake", rows(MISTAKES, "no override"))
def test_mistakes(smoke, tmp_path, mistake):
    script, rule, words = mistake
    write(tmp_path / "entry", {".gitignore": "save\n", "save/checkpoints/ckpt.1": ""})
    result = smoke(script)
    assert words in result.finding(rule)["message"] and result.code == 1


def test_the_runtime_neither_reserves_replay_nor_writes_to_a_run(tf_cartpole, tf_entry, tmp_path):
    run = shutil.copytree(tf_cartpole.run, tmp_path / "run")
    before = fingerprint(run / "checkpoints"), fingerprint(run / "logs")
    # A replay of this size could not even be reserved.
    setup = SETUP.replace("[])", "['WrappedReplayBuffer.replay_capacity = 10000000000000'])")
    script = SUBCLASS.replace("'.'", repr(str(run))).replace("99", "rlsubmit_eval.iteration() + 3")
    assert "Return" in Interpreter()("-c", INSTALL + setup + script, cwd=tf_entry)
    assert (fingerprint(run / "checkpoints"), fingerprint(run / "logs")) == before
    assert not git(tf_entry, "status", "--porcelain")
