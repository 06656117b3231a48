"""A plain torch policy, through a container."""

import contextlib
import shutil

import pytest

from tests.support import TRAINERS, pytorch
from tests.support.commands import cli, commit, fingerprint, git, passing, rows, write

pytestmark = [pytest.mark.slow, pytest.mark.container, pytest.mark.xdist_group("torch entries")]

NET = (TRAINERS / "torch_net.py").read_text()


@pytest.fixture(scope="module")
def packed(engine, tmp_path_factory):
    """The project's folder is the entry, and RUN is one file in it."""
    project = tmp_path_factory.mktemp("project")
    write(project, {"torch_net.py": NET, "game.py": (TRAINERS / "game.py").read_text()})
    shutil.copy(pytorch.torch_files() / "run" / "agent_300.pt", project)
    before = fingerprint(project)
    with contextlib.chdir(project):
        flags = ["--policy", "torch_net:load", "--environment", "game:make", "--python", pytorch.python().path]
        assert passing("init", "agent_300.pt", *flags, "--challenge", "x").json["ready"]
        result = passing("pack", "agent_300.pt", "--wheels", pytorch.wheels(), "--min-return", 25, "--strict")
    assert before.items() <= fingerprint(project).items()
    return project, result


def test_one_init_and_one_pack(packed, engine):
    project, result = packed
    assert result.json["smoke"]["restored"] and "differs" not in result.unchecked
    assert "shuffle" in [step["name"] for step in result.json["steps"]]
    assert git(project, "lfs", "ls-files", "--name-only") == "checkpoints/agent_300.pt"
    assert not git(project, "status", "--porcelain")
    assert result.json["image"]["bytes"] - engine.images.get("python:3.11-slim-bookworm").attrs["Size"] <= 1.1e9


LOAD = "network.load_state_dict(read(folder))"
SLIPS = {
    "a prefix and strict=False": (
        LOAD,
        "torch.nn.DataParallel(network).load_state_dict(read(folder), strict=False)",
        "weights-mismatch",
        "'module.'",
    ),
    "a compiled model's keys": (
        LOAD,
        "network.load_state_dict({'_orig_mod.' + k: v for k, v in read(folder).items()}, strict=False)",
        "weights-mismatch",
        "'_orig_mod.'",
    ),
    "a prefix": (
        LOAD,
        "torch.nn.DataParallel(network).load_state_dict(read(folder))",
        "agent-crashed",
        "prefix module.",
    ),
    "a part": (
        LOAD,
        "network.load_state_dict({k: v for k, v in read(folder).items() if 'running' not in k}, strict=False)",
        "weights-mismatch",
        "1.running_mean",
    ),
    "a filter under a fixed seed": (
        "    network = make_network()\n",
        "    torch.manual_seed(0)\n    network, trained = make_network(), read(folder)\n"
        "    network.load_state_dict({k: v if k[0] == '4' else trained[k] for k, v in network.state_dict().items()})\n"
        "    return as_policy(network.eval())\n",
        "policy-not-used",
        "random initial weights",
    ),
    "never loaded": (LOAD, "read(folder)", "agent-not-restored", "random initial weights"),
    "batch norm": ("network.eval()", "network", "training-mode", "BatchNorm1d"),
    "dropout": ("network.eval()", "(network.eval(), network[3].train())[0]", "training-mode", "Dropout"),
    "the optimizer": ('["model"]', '["optimizer"]', "agent-crashed", "--no-slim"),
}
SOUND = {
    "two partial loads": (
        LOAD,
        "for last in (True, False): network.load_state_dict("
        "{k: v for k, v in read(folder).items() if (k[0] == '4') == last}, strict=False)",
    ),
    "an idle head, doubles": (
        LOAD,
        "network[0].value = nn.Linear(4, 1); network.load_state_dict(read(folder), strict=False); "
        "network.double(); network.register_forward_pre_hook(lambda _, x: x[0].double())",
    ),
    "copied by hand": (LOAD, "[v.copy_(read(folder)[k]) for k, v in network.state_dict().items()]"),
}


def smoke(packed, tmp_path, files):
    entry = shutil.copytree(packed[0], tmp_path / "entry")
    commit(entry, files)
    return cli("smoke", "-C", entry, "--engine", "docker")


@pytest.mark.parametrize("name", rows(list(SLIPS), "a prefix and strict=False", "never loaded", "batch norm"))
def test_slips(packed, tmp_path, name):
    old, new, rule, words = SLIPS[name]
    result = smoke(packed, tmp_path, {"torch_net.py": NET.replace(old, new)})
    assert result.errors == {rule} and words in str(result.finding(rule))


@pytest.mark.parametrize("name", SOUND)
@pytest.mark.matrix
def test_sound_entries_that_look_like_slips(packed, tmp_path, name):
    assert SOUND[name][0] in NET
    result = smoke(packed, tmp_path, {"torch_net.py": NET.replace(*SOUND[name])})
    assert result.code == 0 and not result.rules


@pytest.mark.parametrize(("ending", "errors"), [("", set()), (".train()", {"training-mode"})])
@pytest.mark.matrix
def test_a_loop_of_her_own_without_a_policy(packed, tmp_path, ending, errors):
    script = """import rlsubmit_eval
rlsubmit_eval.install()
import game, torch_net
environment, act = game.make(), torch_net.load(rlsubmit_eval.checkpoint_dir())
for _ in range(rlsubmit_eval.episodes()):
    observation, done = environment.reset()[0], False
    while not done:
        observation, _, done, _, _ = environment.step(act(observation))
"""
    files = {"run.py": script, "torch_net.py": NET.replace(".eval()", ".eval()" + ending), "rlsubmit.toml": ""}
    assert smoke(packed, tmp_path, files).errors == errors
