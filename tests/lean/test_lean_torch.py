"""Stable-Baselines3 and plain torch, without torch."""

import contextlib
import importlib.util
import os

import pytest

from packager.play.loader import loader_source
from packager.trainers import lean
from tests.support import TRAINERS, pytorch
from tests.support.commands import cli, passing, write
from tests.support.lean import assert_is_lean

container, matrix = pytest.mark.container, pytest.mark.matrix
pytestmark = pytest.mark.slow


@container
@pytest.mark.matrix
def test_a_ppo_with_its_normaliser_against_the_training_side(tmp_path):
    with contextlib.chdir(pytorch.example("sb3")):
        flags = ["--environment", "shifted:make", "--python", pytorch.python().path, "--challenge", "x"]
        passing("init", "run", *flags, "--lean", "-C", tmp_path / "entry")
        result = passing("pack", "run", "-C", tmp_path / "entry", "--min-return", 150, "--strict")
    assert_is_lean(result)
    assert "differs" not in result.unchecked


@container
@matrix
@pytest.mark.parametrize(
    ("name", "game", "settings"),
    [
        ("maskable", "Masked", ""),
        ("maskable", "Masked", 'actions = "sampled"'),
        ("recurrent", "cartpole", ""),
        ("ppo-image", "Screen", "frame_stack = 4"),
        ("ppo-stacked", "pendulum", "frame_stack = 4"),
        ("a2c", "cartpole", "frame_stack = 4"),
        ("dqn", "cartpole", 'actions = "sampled"'),
        ("sac", "pendulum", 'actions = "sampled"'),
        ("td3", "pendulum", ""),
    ],
)
@pytest.mark.usefixtures("barely_trained")
def test_each_algorithm(tmp_path, name, game, settings):
    write(
        tmp_path,
        {"sb3_games.py": (TRAINERS / "sb3_games.py").read_text(), "entry/rlsubmit.toml": f"[policy]\n{settings}\n"},
    )
    passing(
        "init", pytorch.sb3_models() / name, "--environment", f"sb3_games:{game}", "-C", "entry", "--challenge", "x"
    )
    result = passing("pack", pytorch.sb3_models() / name, "-C", "entry", "--lean", "--strict")
    assert_is_lean(result)
    assert "as in the full entry" in result.out


WRAPPED = """
class Wrapped(nn.Module):
    def __init__(self, folder):
        super().__init__()
        self.inner, self.calls = trained_network(folder), 0

    def forward(self, x):
        self.calls += 1
        return RESULT
"""


def pack_torch(tmp_path, result="self.inner(x)", policy="torch_lean:load", head=""):
    sources = {name: (TRAINERS / name).read_text() for name in ("game.py", "torch_lean.py", "torch_net.py")}
    sources["torch_net.py"] += WRAPPED.replace("RESULT", result)
    sources["game.py"] += head
    write(tmp_path, sources)
    run = pytorch.torch_files() / "run"
    flags = ["--policy", policy, "--network", "torch_net:Wrapped", "--environment", "game:make", "--challenge", "x"]
    passing("init", run, *flags, "-C", "entry")
    return cli("pack", run, "-C", "entry", "--lean", "--min-return", 22)


@container
@pytest.mark.matrix
def test_her_module_with_her_own_code_around_it(tmp_path):
    result = pack_torch(tmp_path)
    assert not result.rules and "shuffle" in [step["name"] for step in result.json["steps"]]
    assert_is_lean(result)


@container
@pytest.mark.matrix
def test_a_game_of_several_agents(tmp_path):
    write(tmp_path, {name: (TRAINERS / name).read_text() for name in ("duel.py", "torch_lean.py", "torch_net.py")})
    write(tmp_path, {"requirements.txt": "pettingzoo\n"})
    run, flags = pytorch.torch_files() / "run", ["--policy", "torch_lean:load", "--environment", "duel:in_turns"]
    passing("init", run, *flags, "--network", "torch_net:trained_network", "--challenge", "x", "-C", "entry")
    assert_is_lean(passing("pack", run, "-C", "entry", "--lean", "--min-return", -1))


@container
@pytest.mark.parametrize(
    ("mistake", "rule", "words"),
    [
        ({"result": "self.inner(x) + self.calls / 100"}, "export-differs", "is off by"),
        ({"head": "import torch\n"}, "export-unsupported", "game.py, line"),
        pytest.param(
            {"result": "self.inner(x) if x.sum() > 0 else -self.inner(-x)"},
            "export-unsupported",
            "torch_net.py",
            marks=matrix,
        ),
        pytest.param({"result": "self.inner(x) + torch.rand(2)"}, "export-unsupported", "Random", marks=matrix),
        pytest.param(
            {"result": "self.inner(x) + torch.linalg.eigvalsh(x @ x.T)"}, "export-unsupported", "eig", marks=matrix
        ),
        pytest.param({"policy": "torch_net:load"}, "export-unsupported", "load_network", marks=matrix),
    ],
    ids=["a hidden counter", "an import", "a branch", "a draw", "an unknown operation", "no load_network"],
)
@pytest.mark.matrix
def test_what_cannot_be_exported_gets_no_tag(tmp_path, mistake, rule, words):
    result = pack_torch(tmp_path, **mistake)
    assert result.errors == {rule} and words in result.out and result.json["tag"] is None


def test_other_weights_are_refused_at_once(tmp_path):
    write(tmp_path, {"policy.bin": "x", "mine.py": ""})
    flags = ["--policy", "mine:load", "--environment", "CartPole-v1", "-C", "entry"]
    assert cli("init", "policy.bin", *flags, "--lean").code == 2
    passing("init", "policy.bin", *flags)
    assert cli("pack", "policy.bin", "-C", "entry", "--lean").errors == {"export-unsupported"}
    write(tmp_path, {"mine.onnx": "mine"})
    assert cli("export", "policy.bin", "mine.onnx", "-C", "entry").code == 2


@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({"cpu.max": "160000 100000\n"}, 1),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_threads_follow_the_containers_quota(tmp_path, monkeypatch, files, threads):
    write(tmp_path, {**files, "rlsubmit_eval.py": loader_source([lean.TRAINER.loader])})
    spec = importlib.util.spec_from_file_location("rlsubmit_eval", tmp_path / "rlsubmit_eval.py")
    runtime = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(runtime)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    assert runtime._usable_cpus(tmp_path) == threads
