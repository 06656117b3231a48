"""Files that torch wrote, with torch as the judge of what `strip` makes of them."""

import json
import shutil
import zipfile

import pytest

from tests.support import pytorch, tiny
from tests.support.commands import cli, commit, fingerprint, git, passing, text, write

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("torch files")]

TRAINING = {
    "run/agent_300.pt": ("optimizer/", "lr/"),
    "alone.pth": (),
    "views.pt": (),
    "ddpg.cleanrl_model": ("2/",),
    "epoch=3.ckpt": ("optimizer_states/",),
    "numpy.pt": ("optimizer/", "lr/"),
    "legacy.pth.tar": ("optimizer/", "lr/"),
    "cuda.pt": ("optimizer/", "lr/"),
    "model.safetensors": (),
    "legacy-4.pt": ("optimizer/", "lr/"),
    "newer.bin": (),
}


@pytest.fixture(scope="module")
def files():
    return pytorch.torch_files()


@pytest.fixture(scope="module")
def stripped(files, tmp_path_factory):
    """By file: the packed folder, and what torch reads before and after."""
    outs = {name: tmp_path_factory.mktemp("out") for name in TRAINING}
    for name, out in outs.items():
        assert passing("strip", files / name, out).json["checkpoint"]["format"] == "torch"
    pairs = {name: (str(files / name), str(out / name.removeprefix("run/"))) for name, out in outs.items()}
    read = pytorch.oracle("torch_files.py", "read", *(path for pair in pairs.values() for path in pair))
    return {name: (outs[name], read[before], read[after]) for name, (before, after) in pairs.items()}


@pytest.mark.parametrize("name", TRAINING)
def test_all_but_training_state_stays_under_its_keys(stripped, name):
    out, before, after = stripped[name]
    assert after == {key: value for key, value in before.items() if not key.startswith(TRAINING[name])}
    assert all(any(key.startswith(part) for key in before) for part in TRAINING[name])
    tensors = json.loads((out / "rlsubmit-manifest.json").read_text())["tensors"]
    assert {t["name"]: t["sha256"] for t in tensors} == {key: value for key, value in after.items() if len(value) == 64}


def test_a_folder_is_a_series_and_strips_the_same_twice(files, tmp_path):
    assert [row["iteration"] for row in passing("inspect", files / "run").json["iterations"]] == [90, 300]
    passing("strip", files / "run", "once")
    passing("strip", "once", "twice")
    assert fingerprint(tmp_path / "once") == fingerprint(tmp_path / "twice")
    passing("strip", files / "run", "early", "--iteration", 90, "--no-slim")
    assert b"exp_avg" in (tmp_path / "early" / "agent_90.pt").read_bytes()
    assert "several names" in cli("strip", files, "out").json["error"]["message"]


@pytest.mark.parametrize(
    ("name", "rule", "words"),
    [
        ("diverged-8.pt", "weights-not-finite", "0.weight"),
        ("hostile.pt", "unsafe-pickle", "system"),
        ("diverged.pt", "weights-not-finite", "0.weight"),
    ],
)
def test_one_clear_message(files, name, rule, words):
    result = cli("strip", files / name, "out")
    assert [finding["rule"] for finding in result.json["findings"]] == [rule] and words in result.out


def test_whole_modules_functions_and_parts(files, tmp_path):
    names = ("module.pt", "legacy-module.pt", "parts/critic.ckpt")
    for name in ("module.pt", "legacy-module.pt", "functions.pt", "parts"):
        assert not passing("strip", files / name, f"out/{name}").rules
    packed = [str(next((tmp_path / "out").glob(f"*/{name.removeprefix('parts/')}"))) for name in names]
    read = pytorch.oracle("torch_files.py", "read", files / "alone.pth", *packed)
    weights = read[str(files / "alone.pth")]
    assert read[packed[0]] == read[packed[1]] == weights
    assert read[packed[2]] == {"step": "300", **{f"model/{key}": value for key, value in weights.items()}}


def test_truncated_enormous_and_unknown(files, tmp_path):
    write(
        tmp_path, {"a/cut.pt": (files / "alone.pth").read_bytes()[:-200], "b/text.pt": "hello", "c/model.xyz": "hello"}
    )
    with (
        zipfile.ZipFile(tmp_path / "bomb.pt", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("x/data.pkl", "w") as member,
    ):
        for _ in range(300):
            member.write(bytes(2**20))
    for name, words in (("a/cut.pt", "truncated"), ("b/text.pt", "no known kind"), ("bomb.pt", "would expand")):
        (finding,) = cli("strip", name, "out").json["findings"]
        assert finding["rule"] == "checkpoint-corrupt" and words in finding["message"]
    assert "no known kind" in cli("strip", "c/model.xyz", "out").json["error"]["message"]
    assert not (tmp_path / "out").exists()


def test_without_a_policy_init_shows_the_function_to_write(files, tmp_path):
    result = text("init", files / "alone.pth", "-C", "entry")
    assert result.code == 2 and "def load(folder):" in result.err and "--gin" not in result.err
    assert "--gin" not in text("inspect", files / "alone.pth").out and not (tmp_path / "entry").exists()


@pytest.mark.parametrize(("flags", "has_index"), [([], True), (["--gpu"], False)])
def test_cpu_torch_unless_a_gpu_is_asked_for(files, tmp_path, flags, has_index, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    write(tmp_path, {"mine.py": "import torch"})
    cli("init", files / "alone.pth", "--policy", "mine:load", "--environment", "CartPole-v1", "-C", "entry", *flags)
    (listed,) = [path.read_text() for path in (tmp_path / "entry").glob("req*") if "torch==" in path.read_text()]
    assert ("/whl/cpu" in listed) == has_index


def test_a_stray_file_is_not_the_run(files, tmp_path):
    run = tiny.make_run(tmp_path / "project" / "run")
    for folder in (run, run.parent):
        shutil.copy(files / "alone.pth", folder / "encoder.pth")
        assert passing("inspect", folder).json["checkpoint"]["format"] == "dopamine-jax"


def test_check_names_weights_that_rlsubmit_did_not_pack(files, entry):
    git(entry, "rm", "-qr", "checkpoints", "rlsubmit.toml")
    models = {
        "models/best.pt": files / "alone.pth",
        "opponents/old.pt": files / "cuda.pt",
        "opponents/a.pt": files / "views.pt",
    }
    commit(entry, {name: path.read_bytes() for name, path in models.items()})
    result = passing("check", "-C", entry, "--strict")
    assert all(name in result.out for name in models) and "No checkpoint" not in result.out
    commit(entry, {"config/agent.gin": ""})
    result = cli("check", "-C", entry)
    assert (
        result.errors == {"checkpoint-missing"} and "models/best.pt" in result.out and "No checkpoint" not in result.out
    )


def test_an_encoder_beside_a_dopamine_checkpoint_is_left_alone(files, entry):
    commit(entry, {"encoder.pt": (files / "alone.pth").read_bytes()})
    assert not passing("check", "-C", entry).rules
