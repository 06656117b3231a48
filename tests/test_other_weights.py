"""Weights of any kind, written by their own libraries."""

import json
import pickle
import sys

import numpy as np
import pytest

from tests.support import pytorch
from tests.support.commands import cli, fingerprint, git, passing, rows, write
from tests.support.project import SOURCES

pytestmark = pytest.mark.slow

KERNEL = np.eye(4, 2, dtype="f4") + np.float32(0.5)
POLICY = """
import glob, numpy as np, rlsubmit_eval
def load(folder):
    path = rlsubmit_eval.checkpoint_prefix(folder)
    kernel = READ
    return lambda observation: int(np.argmax(observation @ kernel))
"""


def policy(read):
    return "import h5py\n" * ("h5py" in read) + POLICY.replace("READ", read)


def pack(tmp_path, run, read, *init_flags):
    write(tmp_path, {"game.py": SOURCES["game.py"], "mine.py": policy(read)})
    flags = ["--policy", "mine:load", "--environment", "game:make", "--challenge", "x", *init_flags]
    passing("init", run, *flags, "-C", "entry")
    return cli("pack", run, "-C", "entry", "--engine", "local")


def write_h5(path):
    import h5py

    with h5py.File(path, "w") as file:
        file["kernel"] = KERNEL


def write_msgpack(path):
    from flax import serialization

    path.write_bytes(serialization.to_bytes({"params": {"kernel": KERNEL, "bias": KERNEL[0]}, "step": 3}))


FIND = "np.frombuffer(open(path, 'rb').read()[{0}:][:32], 'f4').reshape(4, 2)"
KINDS = {
    "policy.npz": (lambda path: np.savez_compressed(path, kernel=KERNEL, steps=3), "np.load(path)['kernel']", True),
    "policy.npy": (lambda path: np.save(path, KERNEL), "np.load(path)", True),
    "policy.msgpack": (write_msgpack, FIND, True),
    "policy.h5": (write_h5, FIND, False),
    "policy.pkl": (lambda path: path.write_bytes(pickle.dumps(KERNEL)), "np.load(path, allow_pickle=True)", True),
    "policy.mine": (lambda path: path.write_bytes(KERNEL.tobytes()), FIND, True),
}


@pytest.mark.parametrize("name", rows(list(KINDS), "policy.npz", "policy.mine"))
def test_kept_whole_and_proved_as_far_as_can_be(tmp_path, name):
    save, read, is_shuffled = KINDS[name]
    save(tmp_path / name)
    result = pack(tmp_path, name, read.format((tmp_path / name).read_bytes().find(KERNEL.tobytes())))
    assert (
        result.code == 0
        and result.json["checkpoint"]["format"] == "weights"
        and result.json["smoke"]["returns"] == [30] * 3
    )
    assert ("that the weights choose" not in result.unchecked) == is_shuffled
    assert (tmp_path / "entry" / "checkpoints" / name).read_bytes() == (tmp_path / name).read_bytes()
    assert git(tmp_path / "entry", "lfs", "ls-files", "--name-only") == f"checkpoints/{name}"


@pytest.mark.parametrize("name", ["policy.npz", "policy.h5"])
@pytest.mark.matrix
def test_an_entry_that_plays_the_same_without_them(tmp_path, name):
    KINDS[name][0](tmp_path / name)
    assert pack(tmp_path, name, "np.eye(4, 2)").errors == {"policy-not-used"}


@pytest.mark.parametrize("run", ["run", "run/20"])
def test_orbax(tmp_path, run):
    import orbax.checkpoint as orbax

    with orbax.CheckpointManager(tmp_path / "run") as manager:
        for step in (10, 20):
            manager.save(step, args=orbax.args.StandardSave({"kernel": KERNEL + step}))
    write(tmp_path, {"mine.py": "", "entry/run.sh": "#!/bin/sh\n"})
    passing("init", run, "--policy", "mine:load", "-C", "entry", "--challenge", "x")
    passing("strip", run, "entry/checkpoints")
    packed = tmp_path / "entry" / "checkpoints" / ("20" if run == "run" else "")
    assert fingerprint(packed, skip=["rlsubmit-manifest.json"]).keys() == fingerprint(tmp_path / "run" / "20").keys()
    assert (orbax.StandardCheckpointer().restore(packed / "default")["kernel"] == KERNEL + 20).all()
    (tmp_path / "entry" / "run.sh").chmod(0o755)
    git(tmp_path / "entry", "add", "-A")
    passing("check", "--staged", "-C", "entry", "--strict")


def test_a_series_with_its_statistics(tmp_path):
    (tmp_path / "run").mkdir()
    for step in (9, 10):
        np.savez(tmp_path / "run" / f"params_{step}.npz", kernel=KERNEL + step)
        np.savez(tmp_path / "run" / f"obs_rms_{step}.npz", std=np.full((4, 1), step, "f4"))
    result = pack(tmp_path, "run", "np.load(path)['kernel'] / np.load(folder + '/obs_rms_10.npz')['std']")
    assert result.code == 0 and git(tmp_path / "entry", "lfs", "ls-files", "-n").split() == [
        "checkpoints/obs_rms_10.npz",
        "checkpoints/params_10.npz",
    ]


@pytest.mark.parametrize(("name", "count"), [("model.onnx", 4), ("scripted.pt", 1)])
def test_what_torch_exports(name, count, tmp_path):
    assert passing("strip", pytorch.torch_files() / name, "out").json["checkpoint"]["format"] == "weights"
    assert len(json.loads((tmp_path / "out" / "rlsubmit-manifest.json").read_text())["tensors"]) >= count


@pytest.mark.container
def test_in_a_container_beside_the_reference(tmp_path):
    np.savez(tmp_path / "policy.npz", kernel=KERNEL)
    write(tmp_path, {"game.py": SOURCES["game.py"], "mine.py": POLICY.replace("READ", "np.load(path)['kernel']")})
    flags = ["--policy", "mine:load", "--environment", "game:make", "--python", sys.executable, "--challenge", "x"]
    passing("init", "policy.npz", *flags, "-C", "entry")
    assert "differs" not in passing("pack", "policy.npz", "-C", "entry", "--strict").unchecked


def write_in_turn(path):
    """As Equinox does."""
    with path.open("wb") as file:
        np.save(file, np.arange(20.0))
        np.save(file, KERNEL)


def write_table(path):
    path.write_bytes(
        pickle.dumps({(row, column): int(10 * (row == column)) for row in range(5) for column in range(5)})
    )


READERS = {
    "policy.h5": (write_h5, "h5py.File(path)['kernel'][:]"),
    "policy.eqx": (write_in_turn, "[np.load(file) for file in [open(path, 'rb')] * 2][1]"),
    "policy.pkl": (write_table, "np.reshape(list(np.load(path, allow_pickle=True).values()), (5, 5))[:4, :2]"),
}


@pytest.mark.parametrize("name", rows(list(READERS), "policy.pkl"))
def test_arrays_are_altered_as_their_reader_returns_them(tmp_path, name):
    save, read = READERS[name]
    save(tmp_path / name)
    result = pack(tmp_path, name, read, "--python", sys.executable)
    assert result.code == 0 and "altering the weights changes" in result.out, result
    write(tmp_path, {"mine.py": policy(f"[{read}, np.eye(4, 2)][1]")})
    assert cli("pack", name, "-C", "entry", "--engine", "local").errors == {"policy-not-used"}
