"""`pack --shrink`."""

import gc
import hashlib
import json
import sys
import zipfile

import numpy as np
import pytest

from packager.checkpoint import rounding
from packager.checkpoint.folder import Damaged, DiskFolder
from packager.checkpoint.manifest import MANIFEST_FILE, read_manifest
from packager.checkpoint.shrunk import SHRUNK_FILE, Restored, write_shrunk
from packager.stats.loss import STAGES, Loss
from packager.trainers import formats, shrunk
from tests.support.commands import cli, fingerprint, git, passing, rows, state, write
from tests.support.project import make_numpy_project, pack

ERRORS = {"float16": 2**-11, "int8": 1 / 250, "int4": 1 / 13}
"""Of the largest number of a block."""


def network(offset=0):
    """Plays the tiny game well. The offsets of each pair of hidden units cancel, unless they are rounded."""
    chance = np.random.default_rng(0)
    hidden = chance.normal(size=(4, 1024)) / 32
    out = np.linalg.pinv(hidden) @ np.eye(4, 2)
    shift = offset * chance.normal(size=(4, 1024))
    return {
        "hidden": np.hstack([hidden + shift, shift]).astype("f4"),
        "out": np.vstack([out, -out]).astype("f4"),
        "ballast": chance.normal(size=(300, 1000)).astype("f4"),
    }


WIDE = "return lambda seen: int(np.argmax(seen @ stored['hidden'] @ stored['out']))"


@pytest.mark.parametrize("precision", ERRORS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_each_block_keeps_its_own_precision(precision, dtype):
    scales = np.repeat(10.0 ** np.arange(-2, 3), 1024)
    numbers = (np.random.default_rng(0).uniform(-1, 1, len(scales)) * scales)[:-7].astype(dtype)
    coded = rounding.coded(precision, dtype, numbers.tobytes())
    back = np.frombuffer(rounding.decoded(precision, coded, dtype, len(numbers)), dtype)
    assert (abs(back - numbers) <= ERRORS[precision] * scales[:-7]).all()
    assert 8 * len(coded) == pytest.approx(rounding.BITS[precision] * len(numbers), rel=0.01)


def shrunk_copy(run, precision, tmp_path):
    passing("strip", run, tmp_path / "whole")
    folder, manifest = DiskFolder(tmp_path / "whole"), read_manifest(DiskFolder(tmp_path / "whole"))
    kind = formats()[manifest.format]
    iteration = shrunk.packed_iteration(folder, kind, manifest)
    return manifest, write_shrunk(folder.path, kind, iteration, manifest, precision, tmp_path / "shrunk")


def test_what_is_small_or_sensitive_stays_whole(tmp_path):
    noise = np.random.default_rng(0).normal(size=(100, 100)).astype("f4")
    whole = {"small": noise[:10], "variance": noise.ravel() ** 2, "indices": np.rint(noise * 999), "tiny": noise / 1e9}
    whole["mask"] = np.where(noise > 0, noise, -np.inf)
    np.savez(tmp_path / "model.npz", kernel=noise, again=noise, **whole)
    original, manifest = shrunk_copy(tmp_path / "model.npz", "float16", tmp_path)
    restored = Restored(DiskFolder(tmp_path / "shrunk"), manifest)
    found = np.load(restored.path / "model.npz")
    assert all((found[name] == array).all() for name, array in whole.items())
    assert (found["again"] == noise.astype("f2")).all() and found["kernel"].dtype == "f4"
    assert manifest.exported_from["files"] == {"model.npz": original.files["model.npz"].sha256}
    digest = hashlib.sha256((restored.path / "model.npz").read_bytes()).hexdigest()
    assert read_manifest(restored).files["model.npz"].sha256 == digest

    path = restored.path
    del restored
    gc.collect()
    assert not path.exists()


@pytest.mark.parametrize("file", [{"path": "../outside", "parts": []}, {"path": "a", "parts": [["float32", 2**40]]}, 7])
def test_a_strangers_file_is_restored_only_within_bounds(file, tmp_path):
    np.savez(tmp_path / "model.npz", **network())
    manifest = shrunk_copy(tmp_path / "model.npz", "int8", tmp_path)[1]
    with zipfile.ZipFile(tmp_path / "shrunk" / SHRUNK_FILE, "w") as archive:
        archive.writestr("recipe.json", json.dumps({"precision": "int8", "files": [file]}))
        archive.writestr("0", b"")
    with pytest.raises(Damaged, match="cannot be restored"):
        Restored(DiskFolder(tmp_path / "shrunk"), manifest)


def test_a_loss_at_the_margin_is_seldom_ruled_out():
    chance = np.random.default_rng(0)

    def passes(loss):
        before, after = chance.normal(100, 10, (2, STAGES[-1])) - [[0], [loss]]
        return any(Loss(before[:stage].tolist(), after[:stage].tolist(), 0).is_ruled_out for stage in STAGES[:4])

    assert sum(passes(5) for _ in range(200)) <= 10 and all(passes(0) for _ in range(20))


@pytest.mark.container
def test_the_advice_on_a_limit_leads_to_a_tag_that_fits(tmp_path):
    entry = make_numpy_project(tmp_path, WIDE, "--python", sys.executable, arrays=network())
    write(entry, {"rlsubmit.toml": (entry / "rlsubmit.toml").read_text() + '[limits]\nsubmission = "500kB"\n'})
    run = fingerprint(tmp_path / "run")
    assert (
        "--shrink int8, which stores the weights in about 32" in pack(tmp_path).finding("submission-too-large")["fix"]
    )

    result = pack(tmp_path, "--shrink", "fit")
    steps = {step["name"]: step["figure"] for step in result.json["steps"]}
    assert result.code == 0 and not result.rules and result.json["checkpoint"]["precision"] == "int8", result
    assert 0.95 < result.json["checkpoint"]["agreement"] <= 1 and "the same 60 seeds" in steps["shrunk"]
    assert steps["choices"].endswith("before shrinking") and "shuffle" in steps
    assert git(entry, "lfs", "ls-files", "--name-only") == f"checkpoints/{SHRUNK_FILE}"
    assert not git(entry, "status", "--porcelain") and fingerprint(tmp_path / "run") == run
    assert json.loads((entry / "checkpoints" / MANIFEST_FILE).read_text())["exported_from"]["precision"] == "int8"
    assert 'shrink = "fit"' in (entry / "rlsubmit.toml").read_text() and passing("check", "-C", entry)


@pytest.mark.container
def test_a_policy_that_rounding_ruins_is_refused(tmp_path):
    entry = make_numpy_project(tmp_path, WIDE, arrays=network(offset=30))
    before, result = state(entry), pack(tmp_path, "--shrink", "int4")
    assert result.errors == {"shrink-differs"} and result.json["checkpoint"]["agreement"] < 0.8, result
    assert state(entry) == before


@pytest.mark.container
@pytest.mark.matrix
@pytest.mark.parametrize("engine", rows(["docker", "local"]))
def test_a_shrunk_tag_plays_and_can_be_undone(engine, tmp_path):
    entry = make_numpy_project(tmp_path, WIDE, arrays=network())
    assert pack(tmp_path, "--shrink", "float16", "--engine", engine).code == 0
    result = passing("smoke", "submission-v1", "-C", entry, "--engine", engine)
    assert result.json["smoke"]["restored"] and "shrink-differs" in result.unchecked
    assert pack(tmp_path, "--shrink", "none", "--engine", engine).code == 0
    assert sorted(path.name for path in (entry / "checkpoints").iterdir()) == ["model.npz", MANIFEST_FILE]


@pytest.mark.container
@pytest.mark.matrix
def test_shrunk_weights_that_are_not_used_are_still_caught(tmp_path):
    make_numpy_project(tmp_path, "return lambda seen: int(seen[1] > seen[0])", arrays=network())
    assert pack(tmp_path, "--shrink", "int8").errors == {"policy-not-used"}


def test_a_precision_that_is_not_known(tmp_path):
    entry = make_numpy_project(tmp_path)
    result = cli("pack", "run", "-C", entry, "--shrink", "int16")
    assert result.code == 2 and "int8" in result.out
