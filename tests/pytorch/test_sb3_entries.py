"""Stable-Baselines3 entries, through a container."""

import contextlib
import shutil

import pytest

from tests.support import TRAINERS, pytorch
from tests.support.commands import cli, commit, git, passing, write

pytestmark = [pytest.mark.slow, pytest.mark.container, pytest.mark.xdist_group("sb3 entries")]


def init_and_pack(run, entry, *flags, pack=()):
    assert passing("init", run, "--python", pytorch.python().path, "--challenge", "x", "-C", entry, *flags).json[
        "ready"
    ]
    result = passing("pack", run, "-C", entry, "--engine", "docker", "--wheels", pytorch.wheels(), *pack)
    assert result.json["smoke"]["restored"] and "differs" not in result.unchecked
    return result


@pytest.fixture(scope="module")
def packed(engine, tmp_path_factory):
    entry = tmp_path_factory.mktemp("entry")
    with contextlib.chdir(pytorch.example("sb3")):
        return entry, init_and_pack(
            "run", entry, "--environment", "shifted:make", pack=["--min-return", 150, "--strict"]
        )


def test_a_ppo_that_needs_its_normaliser(packed, engine):
    entry, result = packed
    assert "vecnormalize" in git(entry, "lfs", "ls-files") and result.json["smoke"]["training_return"] > 150
    assert result.json["image"]["bytes"] - engine.images.get("python:3.11-slim-bookworm").attrs["Size"] <= 1.1e9


OWN = """
import glob, pickle, gymnasium, rlsubmit_eval, shifted, torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO

def load(folder):
    path = rlsubmit_eval.checkpoint_prefix(folder)
    model = PPO.load(path)
    normalise = pickle.load(open(glob.glob(folder + "/*.pkl")[0], "rb")).normalize_obs
    return lambda observation: model.predict(normalise(observation), deterministic=True)[0]
"""
NORMALISE = 'pickle.load(open(glob.glob(folder + "/*.pkl")[0], "rb")).normalize_obs'


def smoke(packed, tmp_path, policy, run=None):
    entry = shutil.copytree(packed[0], tmp_path / "entry")
    if run:
        passing("strip", run, entry / "checkpoints")
    commit(entry, {"own.py": policy, "rlsubmit.toml": '[submission]\npolicy = "own:load"\n'})
    return cli("smoke", "-C", entry, "--engine", "docker")


@pytest.mark.parametrize(
    ("old", "new", "rule", "words"),
    [
        ("", "", None, ""),
        (
            "PPO.load(path)",
            'PPO("MlpPolicy", shifted.make(), seed=0); model.load(path)',
            "agent-not-restored",
            "PPO.load(path)",
        ),
        (NORMALISE, "lambda observation: observation", "normaliser-missing", "vecnormalize"),
        (
            "model.predict(",
            "model.policy.predict_values(torch.zeros(1, 4)) > 0 or model.predict(",
            "weights-mismatch",
            "--no-slim",
        ),
    ],
    ids=["sound", "model.load", "no normaliser", "a critic"],
)
def test_her_own_load(packed, tmp_path, old, new, rule, words):
    result = smoke(packed, tmp_path, OWN.replace(old, new))
    assert result.rules - {"low-return"} == ({rule} if rule else set()) and words in result.out


def test_a_recurrent_policy_without_its_state(packed, tmp_path):
    policy = OWN.replace("= PPO.load", "= RecurrentPPO.load").replace(NORMALISE, "lambda observation: observation")
    result = smoke(packed, tmp_path, policy, pytorch.sb3_models() / "recurrent")
    assert "without its state" in result.finding("behaviour-differs")["message"]


def test_a_forgotten_frame_stack_and_code_of_another_python(packed, tmp_path):
    entry = shutil.copytree(packed[0], tmp_path / "entry")
    passing("strip", pytorch.sb3_models() / "a2c", entry / "checkpoints")
    commit(entry, {"rlsubmit.toml": '[training.versions]\npython = "3.10.4"\n'})
    result = cli("smoke", "-C", entry)
    assert result.errors == {"spec-mismatch", "version-drift"} and "policy.frame_stack" in result.out


@pytest.mark.matrix
def test_the_zoos_wrappers_and_frame_stack(tmp_path):
    run = pytorch.zoo_pendulum()
    init_and_pack(run, tmp_path / "entry")
    assert '"g": 3.0' in (tmp_path / "entry" / "checkpoints" / "rlsubmit-manifest.json").read_text()
    assert cli("strip", run, "out", "--iteration", 256).finding("normaliser-missing")["severity"] == "warning"


@pytest.mark.matrix
def test_the_zoo_on_atari(tmp_path):
    settings = {"n_timesteps": 256, "policy": "CnnPolicy", "buffer_size": 500, "learning_starts": 100, "frame_stack": 4}
    settings |= {"env_wrapper": ["stable_baselines3.common.atari_wrappers.AtariWrapper"]}
    init_and_pack(
        pytorch.zoo_run("PongNoFrameskip-v4", "dqn", settings, "--eval-freq", "-1"),
        tmp_path / "entry",
        pack=["--episodes", 1],
    )


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("name", "game", "flags"),
    [
        ("maskable", "Masked", []),
        ("recurrent", "cartpole", []),
        ("ppo-image", "Screen", ["--frame-stack", 4]),
        ("a2c", "cartpole", ["--frame-stack", 4]),
        ("dqn", "cartpole", []),
        ("sac", "pendulum", []),
        ("td3", "pendulum", []),
    ],
)
@pytest.mark.usefixtures("barely_trained")
def test_each_algorithm(tmp_path, name, game, flags):
    write(tmp_path, {"sb3_games.py": (TRAINERS / "sb3_games.py").read_text()})
    init_and_pack(
        pytorch.sb3_models() / name, tmp_path / "entry", "--environment", f"sb3_games:{game}", *flags, pack=["--strict"]
    )


@pytest.mark.matrix
@pytest.mark.usefixtures("barely_trained")
def test_without_the_training_interpreter_and_without_docker(tmp_path):
    passing("init", pytorch.sb3_models() / "dqn" / "model.zip", "--environment", "CartPole-v1", "-C", "entry")
    passing("pack", pytorch.sb3_models() / "dqn" / "model.zip", "-C", "entry", "--engine", "local")
