"""Real Dopamine agents, without Dopamine."""

import json
import shutil

import pytest

from tests.support.commands import cli, git, passing, run, state, write
from tests.support.lean import assert_is_lean
from tests.support.training import Interpreter, briefly_trained, stack_image

pytestmark = [pytest.mark.slow, pytest.mark.container]
one_worker = pytest.mark.xdist_group("lean dopamine")


def init(trained, entry, *flags):
    passing("init", trained.run, "--gin", trained.gin, "-C", entry, "--challenge", "lean", *flags)


@pytest.fixture(scope="module")
def packed(engine, tf_cartpole, tmp_path_factory):
    entry = tmp_path_factory.mktemp("entry")
    init(tf_cartpole, entry)
    dockerfile = (entry / "Dockerfile").read_text()
    return entry, passing("pack", tf_cartpole.run, "-C", entry, "--lean", "--min-return", 150), dockerfile


@one_worker
def test_the_same_policy_without_its_framework(packed, tf_cartpole, tmp_path):
    entry, result, _ = packed
    assert_is_lean(result)
    assert "environment-differs" not in result.unchecked and "as in the full entry" in result.out
    passing("strip", tf_cartpole.run, "out")
    source, lean = (
        json.loads((folder / "rlsubmit-manifest.json").read_text())
        for folder in (tmp_path / "out", entry / "checkpoints")
    )
    assert lean["exported_from"]["tensors"] == {tensor["name"]: tensor["sha256"] for tensor in source["tensors"]}
    assert git(entry, "lfs", "ls-files", "-n") == "checkpoints/policy.onnx" and not git(entry, "status", "--porcelain")


@pytest.mark.matrix
@one_worker
def test_a_fresh_clone_and_a_second_pack(packed, tf_cartpole, tmp_path):
    git(tmp_path, "-c", "filter.lfs.process=git-lfs filter-process", "clone", "-q", packed[0], "clone")
    passing("check", "-C", "clone", "--strict")
    for engine_name in ("docker", "local"):
        assert passing("smoke", "-C", "clone", "--engine", engine_name, "--strict").json["smoke"]["restored"]
    again = passing("pack", tf_cartpole.run, "-C", packed[0], "--min-return", 150)
    assert again.json["export"]["cached"] and not again.json["changed"]
    passing("export", tf_cartpole.run, "policy.onnx", "-C", packed[0])
    assert (tmp_path / "policy.onnx").read_bytes() == (packed[0] / "checkpoints" / "policy.onnx").read_bytes()


@pytest.mark.matrix
@one_worker
def test_switching_back(packed, tf_cartpole, tmp_path):
    entry = shutil.copytree(packed[0], tmp_path / "entry")
    assert "With --lean" in passing("pack", tf_cartpole.run, "-C", entry, "--no-lean").out
    assert (entry / "Dockerfile").read_text() == packed[2] and not git(entry, "status", "--porcelain")
    assert (
        not git(entry, "ls-files", "*lean*", "*.full", "*.onnx")
        and "lean = false" in (entry / "rlsubmit.toml").read_text()
    )


@one_worker
def test_a_lean_environment_that_answers_otherwise(packed, tf_cartpole, tmp_path):
    entry = shutil.copytree(packed[0], tmp_path / "entry")
    patch = "USER root\nRUN sed -i 's/gravity = 9.8/gravity = 9.0/' /usr/local/lib/*/*/gymnasium/*/*/cartpole.py\n"
    write(entry, {"Dockerfile": (entry / "Dockerfile").read_text() + patch})
    before = state(entry)
    assert cli("pack", tf_cartpole.run, "-C", entry).errors == {"export-differs"} and state(entry) == before


OWN = """
import gin, jax
from dopamine.discrete_domains import atari_lib
from dopamine.jax import networks
from dopamine.jax.agents.dqn import dqn_agent

class Agent(dqn_agent.JaxDQNAgent):
    def METHOD(self, *arguments):
        return super().METHOD(*arguments)

class Network:
    def __init__(self, num_actions):
        self.inner = networks.ClassicControlDQNNetwork(num_actions)
        self.init = self.inner.init

    def apply(self, weights, state):
        values = self.inner.apply(weights, state).q_values
        return atari_lib.DQNNetworkType(VALUES)

def create(sess, environment, summary_writer=None):
    return Agent(num_actions=2, network=Network)
"""
matrix = pytest.mark.matrix


@pytest.mark.parametrize(
    ("method", "values", "rule", "words"),
    [
        ("end_episode", "jax.nn.gelu(values / 99) + jax.random.normal(jax.random.PRNGKey(0), (2,)) / 1e3", None, ""),
        ("step", "values", "export-unsupported", "`step`, at own.py, line 8"),
        pytest.param(
            "end_episode",
            "values + jax.numpy.cumprod(values)[1]",
            "export-unsupported",
            "operation cumprod",
            marks=matrix,
        ),
        pytest.param(
            "end_episode",
            "values + jax.random.bits(jax.random.PRNGKey(0)) * 1e-20",
            "export-unsupported",
            "random_bits",
            marks=matrix,
        ),
    ],
    ids=["her own network", "an override", "an unknown operation", "an unknown draw"],
)
@pytest.mark.matrix
def test_exporting_her_own_jax_agent(jax_cartpole, tmp_path, method, values, rule, words):
    write(tmp_path, {"own.py": OWN.replace("METHOD", method).replace("VALUES", values)})
    init(jax_cartpole, "entry", "--create-agent", "own:create")
    result = cli("export", jax_cartpole.run, "out.onnx", "-C", "entry")
    assert result.errors == ({rule} if rule else set()) and words in result.out
    assert (tmp_path / "out.onnx").exists() == (rule is None)


TF = ("dqn", "rainbow", "implicit_quantile")
JAX = ("jax_dqn", "jax_rainbow", "jax_quantile", "jax_implicit_quantile", "full_rainbow")
AGENTS = [
    *(("4.1.2", agent, "pong") for agent in TF + JAX),
    *(("2.0.5", agent, "pong") for agent in TF),
    ("1.0.5", "dqn", "pong"),
    ("3.0.1", "dqn", "cartpole"),
    ("4.0.9", "jax_dqn", "cartpole"),
    ("4.0.9", "sac", "pendulum"),
    ("4.1.2", "sac", "pendulum"),
    ("4.1.2", "ppo", "pendulum"),
]


@matrix
@pytest.mark.parametrize(("version", "agent", "task"), AGENTS)
@pytest.mark.usefixtures("barely_trained")
def test_each_agent(version, agent, task):
    python = Interpreter() if version == "4.1.2" else stack_image(f"dopamine-{version}", continuous=task == "pendulum")
    trained = briefly_trained(version, agent, task, python)
    init(trained, "entry", "--dopamine", version)
    assert_is_lean(passing("pack", trained.run, "-C", "entry", "--lean", "--episodes", 2))


SCREENS = """
import hashlib, rlsubmit_eval
game, digest = rlsubmit_eval.make_environment(), hashlib.sha256()
inner = game.environment
inner.reset(seed=1) if hasattr(inner.unwrapped, "_np_random_seed") else inner.seed(1)
digest.update(game.reset().tobytes())
for step in range(1500):
    screen, reward, done, _ = game.step(step // 7 % game.action_space.n)
    digest.update(screen.tobytes() + repr((float(reward), bool(done), bool(game.game_over))).encode())
    if game.game_over:
        digest.update(game.reset().tobytes())
print(digest.hexdigest())
"""


@matrix
@pytest.mark.parametrize("version", ["4.1.2", "2.0.5"])
@pytest.mark.usefixtures("barely_trained")
def test_every_screen_is_dopamines_through_lost_lives_and_ends(version, tmp_path):
    python = Interpreter() if version == "4.1.2" else stack_image(f"dopamine-{version}")
    trained = briefly_trained(version, "dqn", "pong", python)
    # Space Invaders has lives, and Pong's six actions.
    bindings = ["create_atari_environment.game_name='SpaceInvaders'", "AtariPreprocessing.terminal_on_life_loss=True"]
    init(trained, "entry", "--dopamine", version, *(f"--gin-binding={binding}" for binding in bindings))
    images = [
        passing("pack", trained.run, "-C", "entry", flag).json["image"]["name"] for flag in ("--no-lean", "--lean")
    ]
    full, lean = (
        run("docker", "run", "--rm", "--network=none", image, "python", "-c", SCREENS)[-64:] for image in images
    )
    assert full == lean
