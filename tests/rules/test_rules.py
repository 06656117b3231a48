"""Each rule, on a real repository: a case that fires, and a near miss that does not."""

import json
import os
import pickle
import shutil

import numpy as np
import pytest

from packager.repo.pointer import Pointer
from tests.support import ROOT, tiny
from tests.support.commands import cli, commit, git, passing, shell, write

MB = 10**6
TOKEN = "ghp_" + "a1B2" * 9


def check(entry, *flags):
    return cli("check", "-C", entry, *flags)


def settings(entry, text):
    return {"rlsubmit.toml": (entry / "rlsubmit.toml").read_text() + text}


def commit_raw(entry, path, content, mode="100644"):
    """Past every filter."""
    write(entry / ".git", {"blob": content})
    blob = git(entry, "hash-object", "-w", "--no-filters", ".git/blob")
    git(entry, "update-index", "--add", "--cacheinfo", f"{mode},{blob},{path}")
    git(entry, "commit", "-qm", "Raw")


def stored(entry):
    (path,) = [path for path in (entry / ".git" / "lfs" / "objects").rglob("*") if path.is_file()]
    return path


def test_a_sound_entry_passes(entry):
    result = passing("check", "-C", entry, "--strict")
    assert result.json["checkpoint"] == {"format": "dopamine-jax", "iteration": 2}


def aicrowd(**keys):
    return {"aicrowd.json": json.dumps({"challenge_id": "tiny", **keys}, indent=1)}


@pytest.mark.parametrize(
    ("rule", "fires", "near_miss"),
    [
        ("replay-committed", {"old/legal_actions_ckpt.950.gz": "x"}, {"old/legal_actions.950.gz": "x"}),
        ("replay-committed", {"run/7/replay/checkpoint.msgpack": "x"}, {"2019/replay/viewer.py": "x"}),
        ("replay-committed", {"2024-01-02T03:04:05+00:00/chunks.tfrecord": "x"}, {"data/chunks.tfrecord": "x"}),
        ("training-leftovers", {"logs/log_3": "x"}, {"logs/log_format.md": "x"}),
        ("stale-checkpoint", {"checkpoints/ckpt.1": "x"}, {"docs/ckpt.md": "x"}),
        ("stale-checkpoint", {"checkpoints/sentinel_checkpoint_complete.2.bak": "x"}, {"checkpoints/notes.bak": "x"}),
        ("stale-checkpoint", {"old/ckpt.9": "x"}, {"encoder/saved_model.pb": "x"}),
        (
            "replay-not-overridden",
            {"run.py": "# rlsubmit_eval.install()\n"},
            {"run.py": "agent._replay.load = lambda *_: 0\n"},
        ),
        ("not-in-lfs", {"model.h5": bytes(5 * 2**20 + 1)}, {"model.h5": bytes(5 * 2**20)}),
        (
            "pointer-without-rule",
            {"a.dat": Pointer("0" * 64, 0).serialize()},
            {"a.dat": b"See:\n" + Pointer("0" * 64, 0).serialize()},
        ),
        ("pointer-invalid", {"a.dat": Pointer("A" * 64, 1).serialize()}, {"a.dat": f"checksum sha256:{'a' * 64}\n"}),
        ("lfs-redirected", {".lfsconfig": "[lfs]\nfetchexclude = *\n"}, {".lfsconfig": "[lfs]\nlocksverify = false\n"}),
        ("entrypoint-not-executable", {"run.sh": "python run.py\n"}, {"run.sh": "#!/bin/bash\npython run.py\n"}),
        ("entrypoint-crlf", {"run.sh": "\ufeff#!/bin/sh\n"}, {"other.sh": "#!/bin/sh\r\n"}),
        ("manifest-invalid", {"aicrowd.json": '{"grader_id": "x"}'}, aicrowd(track="own key")),
        (
            "manifest-invalid",
            {"aicrowd.json": '\ufeff{"challenge_id": "x"}'},
            {"aicrowd.json": '{\r\n"challenge_id": "x"}\r\n'},
        ),
        (
            "manifest-invalid",
            {"checkpoints/rlsubmit-manifest.json": "{"},
            {"requirements.txt": "numpy\r\n".encode("utf-16")},
        ),
        ("debug-enabled", aicrowd(debug=True), aicrowd(debug=False, description="debug")),
        ("case-collision", {"Run.py": "x"}, {"docs/Run.py": "x"}),
        ("case-collision", {"a/x": "x", "A/y": "x"}, {"a/x": "x", "b/X": "x"}),
        ("secret-committed", {"env.py": f"\nkey = '{TOKEN}'"}, {"env.py": "key = os.environ['ghp_TOKEN_GOES_HERE']"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files(entry, rule, fires, near_miss):
    commit(entry, near_miss)
    assert not check(entry).rules
    git(entry, "reset", "-q", "--hard", "HEAD^")
    commit(entry, fires)
    result = check(entry, "--strict")
    assert result.rules == {rule} and result.code == 1 and TOKEN not in result.out


def test_ignored_checkpoint_names_the_line(entry):
    git(entry, "rm", "-rq", "--cached", "checkpoints")
    commit(entry, {".gitignore": "*.pyc\ncheckpoints/\n"})
    assert ".gitignore, line 2: checkpoints/" in check(entry).finding("checkpoint-missing")["message"]


def test_partly_ignored_checkpoint(entry):
    git(entry, "rm", "-q", "--cached", "checkpoints/ckpt.2")
    commit(entry, {".gitignore": "ckpt.*\n"})
    result = check(entry)
    assert result.errors == {"checkpoint-incomplete"} and "line 1: ckpt.*" in result.out


def test_misplaced_checkpoint_and_an_ensemble(entry, run):
    git(entry, "mv", "checkpoints", "models")
    commit(entry, {".gitattributes": "ckpt.* filter=lfs -text\n"})
    assert check(entry).errors == {"checkpoint-misplaced"}
    passing("strip", run, entry / "checkpoints", "--iteration", 1)
    commit(entry)
    assert check(entry).errors == {"stale-checkpoint"}
    commit(entry, {"rlsubmit.toml": '[checkpoint]\npaths = ["checkpoints", "models"]\n'})
    assert not check(entry).rules


@pytest.mark.parametrize(
    ("prefix", "state", "wrong", "rule"),
    [
        (
            "ckpt-20",
            {"checkpoint": 'model_checkpoint_path: "ckpt-20"'},
            'model_checkpoint_path: "/runs/ckpt-20"',
            "checkpoint-incomplete",
        ),
        (
            "1_Step-9.ckpt",
            {".coach_checkpoint": "1_Step-9.ckpt"},
            'model_checkpoint_path: "/runs/x"',
            "stale-checkpoint",
        ),
    ],
    ids=["tf-agents", "rl-coach"],
)
def test_a_state_file_that_names_the_training_folder(entry, prefix, state, wrong, rule):
    shutil.rmtree(entry / "checkpoints")
    bundle = (ROOT / "tests" / "samples" / "version-1" / "tf-agents").glob("ckpt-20.*")
    write(entry / "checkpoints", {path.name.replace("ckpt-20", prefix): path.read_bytes() for path in bundle} | state)
    commit(entry)
    assert not check(entry).rules
    commit(entry, {"checkpoints/checkpoint": wrong})
    assert check(entry).errors == {rule}


def test_old_checkpoints_in_history_are_fine(entry, run):
    passing("strip", run, entry / "checkpoints", "--iteration", 1)
    commit(entry)
    assert not check(entry).rules


def test_weights_that_differ_from_the_manifest(entry):
    commit(entry, {"checkpoints/ckpt.2": pickle.dumps(tiny.bundle(1))})
    assert check(entry).errors == {"checkpoint-corrupt"}
    shutil.rmtree(entry / ".git" / "lfs" / "objects")
    assert "checkpoint-corrupt" in check(entry).errors


@pytest.mark.parametrize(
    ("rule", "changes"),
    [("weights-not-finite", {"online_params": {"w": np.float32([np.nan])}}), ("unsafe-pickle", {"hook": os.getcwd})],
)
def test_content_of_a_checkpoint_without_a_manifest(entry, rule, changes):
    (entry / "checkpoints" / "rlsubmit-manifest.json").unlink()
    commit(entry)
    assert not check(entry).rules
    commit(entry, {"checkpoints/ckpt.2": pickle.dumps(tiny.bundle(2, **changes))})
    assert check(entry).errors == {rule}


def test_unchanged_weights(entry):
    commit(
        entry, {"checkpoints/ckpt.1": pickle.dumps(tiny.bundle(2)), "checkpoints/sentinel_checkpoint_complete.1": "x"}
    )
    assert check(entry).rules == {"stale-checkpoint", "weights-unchanged"}


def test_rules_that_aim_inside_dot_git(entry):
    commit(entry, {".gitattributes": ".git/objects/** filter=lfs -text\ncheckpoints/ filter=lfs\n"})
    git(entry, "add", "--renormalize", ".")
    commit(entry)
    assert check(entry).finding("not-in-lfs")["path"] == "checkpoints/ckpt.2"


@pytest.mark.parametrize("where", ["info", "global", "work tree"])
def test_only_committed_attributes_count(entry, tmp_path, monkeypatch, where):
    attributes = (entry / ".gitattributes").read_text()
    commit_raw(entry, ".gitattributes", "")
    if where != "work tree":
        write(entry, {".gitattributes": ""})
        write(tmp_path, {"git/attributes" if where == "global" else "my entry/.git/info/attributes": attributes})
        monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert git(entry, "check-attr", "filter", "checkpoints/ckpt.2").endswith("lfs")
    assert check(entry).errors == {"pointer-without-rule"}


def test_a_large_model_then_its_history_then_the_remedy(entry):
    commit(entry, {"my models/$store$_big, one.bin": bytes(42 * MB)})
    result = check(entry)
    assert result.errors == {"not-in-lfs", "file-too-large"}
    assert check(entry, "--profile", "github").code == 0
    shell(result.finding("not-in-lfs")["fix"])
    commit(entry)
    result = check(entry)
    assert result.rules == {"large-blob-in-history"} and "rewrites" in result.out
    shell(result.finding("large-blob-in-history")["fix"])
    assert not check(entry).rules
    assert (entry / "my models" / "$store$_big, one.bin").stat().st_size == 42 * MB


@pytest.mark.parametrize(
    ("size", "profile", "rules"),
    [
        (2**31, "github", set()),
        (2**31 + 1, "github", {"file-too-large"}),
        (2**32 - 1, "aicrowd", set()),
        (2**32 + 5, "aicrowd", {"over-4gib"}),
        (10**10, "gitlab", {"over-4gib", "file-too-large", "submission-too-large"}),
    ],
)
def test_an_lfs_files_size_is_its_pointers(entry, size, profile, rules):
    commit_raw(entry, "checkpoints/big.bin", Pointer("a" * 64, size).serialize())
    result = check(entry, "--profile", profile)
    assert result.rules == {"lfs-object-missing", *rules}
    assert ("Windows" in result.out) == ("over-4gib" in rules)


def test_limits_and_grades_come_from_the_settings(entry):
    commit(entry, settings(entry, '[limits]\nsubmission = "1kB"\n'))
    assert check(entry).errors == {"submission-too-large"}
    commit(
        entry,
        settings(entry, '[rules]\nsubmission-too-large = "warning"\ndebug-enabled = "off"\n') | aicrowd(debug=True),
    )
    assert (check(entry).code, check(entry, "--strict").code, check(entry).rules) == (0, 1, {"submission-too-large"})
    write(entry.parent, {"organiser.toml": ""})
    assert check(entry, "--settings", "organiser.toml").errors == {"debug-enabled"}


@pytest.mark.parametrize("rule", ["lfs-object-missing", "lfs-object-corrupt"])
def test_objects_and_their_remedies(entry, rule):
    path = stored(entry)
    size = path.stat().st_size
    path.unlink()
    if rule == "lfs-object-corrupt":
        path.write_bytes(bytes(size))
    result = check(entry)
    assert result.errors == {rule} and "the weights" in result.unchecked
    shell(result.finding(rule)["fix"])
    assert not check(entry).rules


def test_an_unpushed_commit_cannot_blame_the_remote(entry, remote):
    stored(entry).unlink()
    assert check(entry).errors == {"lfs-object-missing"}


def test_pointers_pushed_without_their_objects(entry, remote):
    assert not check(entry).rules
    git(entry, "push", "-q", "--no-verify", "origin", "main")
    shell(check(entry).finding("lfs-object-not-pushed")["fix"])
    result = check(entry)
    assert not result.rules and not result.unchecked


@pytest.mark.parametrize(
    ("rule", "path", "content"),
    [
        ("replay-committed", "my run/$store$_observation_ckpt.5.gz", "x"),
        ("stale-checkpoint", "$store$_ old [1]/ckpt.1", "x"),
        ("training-leftovers", "$store$_ run/logs/log_1", "x"),
        ("pointer-without-rule", "my run/$store$_x.dat", Pointer("0" * 64, 0).serialize()),
        ("lfs-redirected", ".lfsconfig", "[lfs]\nfetchexclude = *\n"),
    ],
)
def test_printed_commands_work_in_a_shell(entry, rule, path, content):
    commit(entry, {path: content})
    shell(check(entry).finding(rule)["fix"])
    git(entry, "commit", "-qam", "Mend")
    assert not check(entry).rules and (entry / path).exists()


def test_entry_point(entry):
    git(entry, "update-index", "--chmod=-x", "run.sh")
    git(entry, "commit", "-qm", "Mode")
    shell(check(entry).finding("entrypoint-not-executable")["fix"])
    git(entry, "commit", "-qm", "Mend")
    assert not check(entry).rules
    commit_raw(entry, "run.sh", "#!/bin/sh\r\necho\r\n", "100755")
    assert check(entry).errors == {"entrypoint-crlf"}
    commit_raw(entry, "run.sh", "#!/bin/sh\n", "100755")
    commit_raw(entry, ".gitattributes", (entry / ".gitattributes").read_text() + "*.sh text eol=crlf\n")
    assert check(entry).errors == {"entrypoint-crlf"}
    git(entry, "mv", "run.sh", "start")
    git(entry, "commit", "-qm", "Move")
    assert check(entry).errors == {"entrypoint-missing"}
    commit_raw(entry, "rlsubmit.toml", '[submission]\nentrypoint = "start"\n')
    assert not check(entry).rules


def test_aicrowd_json_problems_have_their_place(entry):
    commit(entry, {"aicrowd.json": '{\n"challenge_id": "x",\n"gpu": false,\n}'})
    assert check(entry).finding("manifest-invalid")["line"] == 3
    assert not check(entry, "--profile", "github").rules
    (entry / "aicrowd.json").unlink()
    commit(entry, {"$store$_ sub/aicrowd.json": '{"challenge_id": "x"}'})
    shell(check(entry).finding("manifest-invalid")["fix"])
    commit(entry)
    assert not check(entry).rules


def test_build_files_that_the_evaluator_would_misread(entry):
    (entry / "Dockerfile").unlink()
    commit(entry, {"requirements.txt": "numpy\r\n".encode("utf-16"), "environment.yml": "dependencies:\n\t- x"})
    assert [(f["path"], f["line"]) for f in check(entry).json["findings"]] == [
        ("requirements.txt", 1),
        ("environment.yml", 2),
    ]


def test_tag_name(entry):
    git(entry, "tag", "v1")
    shell(check(entry, "v1").finding("tag-name")["fix"])
    assert not check(entry, "submission-v1").rules


@pytest.mark.parametrize(
    ("target", "escapes"), [("../run.py", False), ("../../x", True), ("/etc/hosts", True), ("up/..", True)]
)
def test_links(entry, target, escapes):
    (entry / "a").mkdir()
    (entry / "a" / "up").symlink_to("..")
    (entry / "a" / "link").symlink_to(target)
    commit(entry)
    assert check(entry).rules == ({"symlink-escapes"} if escapes else set())


def test_likely_secrets_are_searched_first_in_a_large_repository(entry):
    likely = ["İ/deep/.npmrc", "İ/deep/Credentials.json"]
    commit(entry, {f"{number}.txt": "x" * 20 for number in range(2000)} | dict.fromkeys(likely, TOKEN))
    result = check(entry)
    assert [finding["path"] for finding in result.json["findings"]] == likely and "secret-committed" in result.unchecked


def test_submodule(entry):
    commit(entry, {".gitmodules": ""})
    assert not check(entry).rules
    git(entry, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    git(entry, "commit", "-qm", "Submodule")
    assert check(entry).errors == {"submodule"}


@pytest.mark.parametrize("folder", ["..", ".git", ".GIT"])
def test_a_tree_that_leads_outside(entry, folder):
    blob = git(entry, "rev-parse", "HEAD:.gitattributes")
    inner = git(entry, "mktree", input=f"100644 blob {blob}\t.gitattributes\n")
    tree = git(entry, "mktree", input=git(entry, "ls-tree", "HEAD") + f"\n040000 tree {inner}\t{folder}\n")
    hostile = git(entry, "commit-tree", tree, "-m", "Outside")
    assert check(entry, hostile).errors == {"symlink-escapes"}
    assert cli("smoke", hostile, "-C", entry, "--engine", "local").errors == {"symlink-escapes"}
