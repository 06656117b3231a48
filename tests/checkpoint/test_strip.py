import builtins
import hashlib
import io
import json
import pickle
import shutil

import numpy as np
import pytest

from packager.checkpoint.manifest import MANIFEST_FILE
from packager.repo.pointer import Pointer
from tests.support import tiny
from tests.support.commands import cli, fingerprint, passing, shell, text, write

PACKED = {"ckpt.2", "sentinel_checkpoint_complete.2", MANIFEST_FILE}


def iteration(result):
    return result.json["checkpoint"]["iteration"]


def test_keeps_one_iteration_and_describes_it(run, tmp_path):
    result = passing("strip", run, "out")
    assert result.json["checkpoint"]["format"] == "dopamine-jax" and iteration(result) == 2
    assert set(fingerprint(tmp_path / "out")) == PACKED
    manifest = (tmp_path / "out" / MANIFEST_FILE).read_text()
    assert str(tmp_path) not in manifest
    for file in json.loads(manifest)["files"]:
        content = (tmp_path / "out" / file["path"]).read_bytes()
        assert (file["size"], file["sha256"]) == (len(content), hashlib.sha256(content).hexdigest())


def test_slims_the_bundle(run, tmp_path):
    passing("strip", run, "out")
    bundle = pickle.loads((tmp_path / "out" / "ckpt.2").read_bytes())
    assert bundle["optimizer_state"] is None and bundle["logs"] == {} and bundle["current_iteration"] == 2
    assert bundle["target_params"] is bundle["online_params"]
    assert np.array_equal(bundle["online_params"]["dense"]["kernel"], np.eye(4, 2) + 2)


def test_no_slim_copies_the_bundle(run, tmp_path):
    passing("strip", run, "out", "--no-slim")
    assert (tmp_path / "out" / "ckpt.2").read_bytes() == (run / "checkpoints" / "ckpt.2").read_bytes()


def test_what_may_be_needed_is_kept_and_named(run, tmp_path):
    odd = tiny.bundle(2, curiosity=np.ones(3), target_params={"other": np.ones(5)})
    write(run, {"checkpoints/ckpt.2": pickle.dumps(odd)})
    assert "target_params/other, curiosity" in passing("strip", run, "out").json["notes"][0]
    assert pickle.loads((tmp_path / "out" / "ckpt.2").read_bytes())["target_params"]["other"].shape == (5,)


def test_same_bytes_from_any_place_and_from_its_own_output(run, tmp_path):
    passing("strip", run, "first")
    passing("strip", shutil.copytree(run, tmp_path / "moved") / "checkpoints", "second")
    passing("strip", "first", "third")
    assert fingerprint(tmp_path / "first") == fingerprint(tmp_path / "second") == fingerprint(tmp_path / "third")


def test_replay_is_never_opened_nor_the_run_written(run, monkeypatch):
    write(run / "checkpoints", {"observations_ckpt.2.gz": "x", "2/replay/checkpoint.msgpack": "x"})
    before, opened, real = fingerprint(run), [], io.open

    def spy(file, *arguments, **options):
        opened.append(str(file))
        return real(file, *arguments, **options)

    monkeypatch.setattr(io, "open", spy)
    monkeypatch.setattr(builtins, "open", spy)
    result = passing("strip", run, "out")
    monkeypatch.undo()
    assert any(name.endswith("ckpt.2") for name in opened)
    assert not [name for name in opened if name.endswith((".gz", ".msgpack"))]
    assert result.json["checkpoint"]["bytes"]["replay"] == 3 * 5004 + 2
    assert fingerprint(run) == before


def test_newest_complete_iteration_goes_by_number(tmp_path):
    run = tiny.make_run(tmp_path / "run", [*range(1, 20), 100])
    for number in set(range(1, 20)) - {2, 9, 10}:
        (run / "checkpoints" / f"sentinel_checkpoint_complete.{number}").unlink()
    assert iteration(passing("strip", run, "out")) == 100
    listed = passing("inspect", run).json["iterations"]
    assert [row["iteration"] for row in listed if row["complete"]] == [2, 9, 10, 100]


@pytest.mark.parametrize(
    "name", ["ckpt.3", "$store$_action_ckpt.3.gz", "3.orbax-checkpoint-tmp-0/replay/checkpoint.msgpack"]
)
def test_half_written_iteration(run, name):
    write(run / "checkpoints", {name: pickle.dumps(tiny.bundle(3))[:200]})
    result = passing("strip", run, "out")
    assert iteration(result) == 2 and result.finding("checkpoint-incomplete")["severity"] == "warning"
    assert cli("strip", run, "out", "--iteration", 3).errors == {"checkpoint-incomplete"}
    assert cli("strip", run, "out", "--iteration", 7).errors == {"checkpoint-missing"}


def test_best_goes_by_evaluation_return(run):
    assert iteration(passing("strip", run, "out", "--iteration", "best")) == 1


def test_best_needs_returns(tmp_path):
    write(tmp_path / "run", {"ckpt.0": pickle.dumps(tiny.bundle(0, logs={})), "sentinel_checkpoint_complete.0": ""})
    assert cli("strip", "run", "out", "--iteration", "best").code == 2


def test_litter_changes_nothing(run, tmp_path):
    passing("strip", run, "clean")
    names = [
        "sentinel_checkpoint_complete.6.bak",
        "ckpt (1).6",
        ".DS_Store",
        "._ckpt.6",
        "Thumbs.db",
        "._tf_ckpt-6.index",
    ]
    write(run / "checkpoints", dict.fromkeys(names, "x"))
    assert not passing("strip", run, "littered").rules
    assert fingerprint(tmp_path / "littered") == fingerprint(tmp_path / "clean")


def test_configured_names(tmp_path):
    write(tmp_path / "run", {"agent.4": pickle.dumps(tiny.bundle(4)), "sentinel_mine_complete.4": "done"})
    passing("strip", "run", "out")
    assert set(fingerprint(tmp_path / "out")) == {"agent.4", "sentinel_mine_complete.4", MANIFEST_FILE}


def test_odd_paths_and_the_printed_command(tmp_path):
    tiny.make_run(tmp_path / "~" / "mé runs $HOME")
    printed = text("inspect", "~/mé runs $HOME").out.splitlines()[-1].removeprefix("Next: ")
    assert shell(printed.replace("rlsubmit init", "printf '%s\\n'")).splitlines()[0] == "~/mé runs $HOME"
    passing("strip", "~/mé runs $HOME", "~/ou t")
    assert set(fingerprint(tmp_path / "~" / "ou t")) == PACKED


def test_run_may_be_a_file(run):
    assert iteration(passing("strip", run / "checkpoints" / "ckpt.1", "out")) == 1
    assert cli("strip", run / "checkpoints" / "ckpt.1", "out", "--iteration", 2).code == 2
    assert cli("strip", run / "checkpoints" / "ckpt.9", "out").code == 2


def test_a_sweep_is_listed_and_a_single_run_is_found(tmp_path):
    tiny.make_run(tmp_path / "sweep" / "lr" / "a")
    assert iteration(passing("strip", "sweep", "out")) == 2
    tiny.make_run(tmp_path / "sweep" / "b")
    result = text("strip", "sweep", "out")
    assert result.code == 2 and "sweep/lr/a" in result.err and "sweep/b" in result.err


def test_pointers_in_place_of_weights(run):
    write(run, {"checkpoints/ckpt.2": Pointer("a" * 64, 9).serialize()})
    result = cli("strip", run, "out")
    assert result.code == 1 and result.finding("lfs-object-missing")["fix"].endswith("lfs pull")


def test_unknown_format_lists_what_is_there_and_what_is_supported(tmp_path):
    write(tmp_path / "run", {"model.dat": "x", "search.index": "x"})
    message = cli("inspect", "run").finding("checkpoint-missing")["message"]
    assert "model.dat" in message and "tf-agents" in message and "rl-coach" in message


@pytest.mark.parametrize("foreign", ["notes.txt", "sub/folder/x", "ckpt.3"])
def test_a_folder_with_other_files_is_never_replaced(run, tmp_path, foreign):
    passing("strip", run, "out")
    passing("strip", run, "out", "--iteration", 1)
    write(tmp_path / "out", {foreign: "mine"})
    before = fingerprint(tmp_path)
    assert cli("strip", run, "out").code == 2
    assert fingerprint(tmp_path) == before


@pytest.mark.parametrize("out", ["run", "run/checkpoints", "run/checkpoints/out", "run/out", ".", "link/out"])
def test_out_may_not_overlap_the_run(run, tmp_path, out):
    (tmp_path / "link").symlink_to(run / "checkpoints")
    before = fingerprint(run)
    assert cli("strip", run, out).code == 2
    assert fingerprint(run) == before


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_weights_that_are_not_finite(run, tmp_path, value):
    passing("strip", run, "out")
    before = fingerprint(tmp_path / "out")
    write(run, {"checkpoints/ckpt.2": pickle.dumps(tiny.bundle(2, online_params={"w": np.float32([1, value])}))})
    assert cli("strip", run, "out").errors == {"weights-not-finite"}
    assert fingerprint(tmp_path / "out") == before


def test_weights_that_did_not_change(run):
    write(run, {"checkpoints/ckpt.2": pickle.dumps(tiny.bundle(1, current_iteration=2))})
    assert passing("strip", run, "out").rules == {"weights-unchanged"}


@pytest.mark.parametrize(("bias", "rules"), [(0, {"weights-unchanged"}), (1e-9, set())])
def test_a_single_iteration_that_never_trained(tmp_path, bias, rules):
    run = tiny.make_run(tmp_path / "run", [0])
    layers = {"first": {"kernel": np.ones((4, 2)), "bias": np.zeros(2)}, "last": {"bias": np.full(2, float(bias))}}
    write(run, {"checkpoints/ckpt.0": pickle.dumps(tiny.bundle(0, online_params=layers))})
    assert passing("strip", run, "out").rules == rules


def test_a_bundle_without_weights_is_no_checkpoint(run):
    write(run, {"checkpoints/ckpt.2": pickle.dumps({"state": np.zeros(3), "logs": {}})})
    assert cli("strip", run, "out").errors == {"checkpoint-corrupt"}


def test_a_flipped_bit_after_packing(run, tmp_path):
    passing("strip", run, "out")
    data = (tmp_path / "out" / "ckpt.2").read_bytes()
    write(tmp_path, {"out/ckpt.2": data.replace(np.float32(3).tobytes(), np.float32(3.5).tobytes(), 1)})
    assert cli("inspect", "out").errors == {"checkpoint-corrupt"}
