"""Folders as other tools, older Pythons and downloads leave them."""

import json
import pickle

import numpy as np
import pytest

from tests.support import ROOT, tiny
from tests.support.commands import cli, commit, fingerprint, git, passing, shell, write

SAMPLE = ROOT / "tests" / "samples" / "version-1" / "tf-agents"


def weights(prefix):
    return {path.name.replace("ckpt-20", prefix): path.read_bytes() for path in SAMPLE.glob("ckpt-20.*")}


def deepracer(folder):
    best, last = {"name": "7_Step-700.ckpt", "avg_eval_metric": 95}, {"name": "9_Step-900.ckpt", "avg_eval_metric": 20}
    write(folder, weights(best["name"]) | weights(last["name"]))
    listed = json.dumps({"best_checkpoint": best, "last_checkpoint": last})
    write(
        folder, {".coach_checkpoint": last["name"], "deepracer_checkpoints.json": listed, "model_metadata.json": "{}"}
    )


@pytest.mark.parametrize(("asked", "name"), [("best", "7_Step-700.ckpt"), ("latest", "9_Step-900.ckpt")])
def test_deepracer(asked, name, tmp_path):
    deepracer(tmp_path / "model")
    passing("strip", "model", "out", "--iteration", asked)
    assert {*weights(name), "model_metadata.json"} < set(fingerprint(tmp_path / "out"))
    listed = json.loads((tmp_path / "out" / "deepracer_checkpoints.json").read_text())
    assert listed["best_checkpoint"]["name"] == listed["last_checkpoint"]["name"] == name


def test_fix_keeps_the_step_that_deepracer_races(entry):
    git(entry, "rm", "-qr", "checkpoints")
    deepracer(entry / "checkpoints")
    commit(entry)
    cli("fix", "--yes", "-C", entry)
    tracked = git(entry, "ls-files", "checkpoints")
    assert "7_Step" in tracked and "9_Step" not in tracked and "model_metadata.json" in tracked


@pytest.mark.parametrize(
    "bundle", [b"(dp0\nS'current_iteration'\np1\nI4\ns.", b"\x80\x02}q\x00U\x11current_iterationq\x01K\x04s."]
)
def test_good_weights_beside_a_python_2_bundle(bundle, tmp_path):
    write(tmp_path / "run", {**weights("tf_ckpt-4"), "ckpt.4": bundle, "sentinel_checkpoint_complete.4": "done"})
    refused = cli("strip", "run", "out").finding("checkpoint-incomplete")
    assert "Python 2" in refused["message"] and "--iteration 4" in refused["fix"]
    assert "unknown use" not in passing("strip", "run", "out", "--iteration", 4).out
    assert pickle.loads((tmp_path / "out" / "ckpt.4").read_bytes()) == {"current_iteration": 4, "logs": {}}


@pytest.mark.slow
@pytest.mark.matrix
def test_a_long_training_log(run):
    logs = {f"iteration_{n}": {"eval_episode_returns": list(np.full(250_000, n / 2))} for n in range(3)}
    write(run, {"checkpoints/ckpt.2": pickle.dumps(tiny.bundle(2, logs=logs), 4)})
    assert passing("strip", run, "out").json["checkpoint"]["training_return"] == 1


@pytest.mark.parametrize(
    ("name", "now"),
    [
        ("ckpt.2", "ckpt (1).2"),
        ("ckpt.2", "Copy of ckpt.2"),
        ("sentinel_checkpoint_complete.2", "sentinel_checkpoint_complete.2.txt"),
    ],
)
def test_files_that_a_download_renamed(name, now, tmp_path):
    run = tiny.make_run(tmp_path / "run", [2])
    (run / "checkpoints" / name).rename(run / "checkpoints" / now)
    finding = cli("strip", run, "out").finding("checkpoint-incomplete")
    assert "renamed" in finding["message"]
    shell(finding["fix"])
    passing("strip", run, "out")


def test_unknown_files_that_are_dropped_are_named(run):
    assert not passing("strip", run, "out").json["notes"]
    write(run, {"checkpoints/table.npz": "x", "checkpoints/.DS_Store": ""})
    (note,) = passing("strip", run, "out").json["notes"]
    assert note.endswith(": table.npz.")


def test_a_normalisers_statistics_travel_with_their_iteration(run, tmp_path):
    saved = {f"obs_rms.{n}.npz": str(n) for n in range(3)} | {"reward_scaler_v2.json": "{}", "state.txt": ""}
    write(run / "checkpoints", saved)
    result = passing("strip", run, "out", "--iteration", 1)
    kept = {"obs_rms.1.npz", "reward_scaler_v2.json"}
    assert set(fingerprint(tmp_path / "out")) & set(saved) == kept
    assert [note for note in result.json["notes"] if "unknown use" in note and note.endswith(": state.txt.")]
    passing("strip", "out", "again")
    assert fingerprint(tmp_path / "again") == fingerprint(tmp_path / "out")
