"""`check` wherever it may be run."""

import shutil
import subprocess

import pytest

from tests.support.commands import RLSUBMIT, cli, commit, fingerprint, git, passing, text, write


@pytest.fixture
def published(entry, remote):
    commit(entry, {"add_count_ckpt.1.gz": "x"})
    git(entry, "push", "-q", "origin", "main")
    git(remote, "config", "uploadpack.allowFilter", "true")
    return remote.as_uri()


@pytest.mark.parametrize(
    ("flags", "unchecked"),
    [
        ([], ["1 LFS file"]),
        (["--bare"], ["1 LFS file"]),
        (["--depth=1"], ["large-blob-in-history"]),
        (["--filter=blob:none"], ["large-blob-in-history"]),
        (["--filter=blob:none", "--bare"], ["rlsubmit.toml", "aicrowd.json", "LFS pointers", "entrypoint-crlf"]),
    ],
)
def test_clones_without_lfs_content(published, tmp_path, flags, unchecked):
    git(tmp_path, "clone", "-q", *flags, published, "clone")
    before = fingerprint(tmp_path / "clone", skip=())
    result = cli("check", "-C", "clone")
    assert result.rules == {"replay-committed"}
    assert all(gap in result.unchecked for gap in [*unchecked, "the weights"]), result
    assert fingerprint(tmp_path / "clone", skip=()) == before


def test_subfolder_worktree_and_detached_head(entry, tmp_path):
    git(entry, "worktree", "add", "-q", "--detach", tmp_path / "other")
    for folder in (entry / "checkpoints", tmp_path / "other", entry / ".git"):
        result = passing("check", "-C", folder, "--strict")
        assert result.unchecked == "lfs-object-not-pushed"


def test_it_judges_the_commit_and_not_the_work_tree(entry):
    write(entry, {"aicrowd.json": "{", "rlsubmit.toml": "{"})
    passing("check", "-C", entry)
    git(entry, "add", "aicrowd.json")
    assert cli("check", "-C", entry, "--staged").errors == {"manifest-invalid"}


def test_a_repository_that_rlsubmit_never_touched(entry):
    git(entry, "rm", "-q", "rlsubmit.toml", "checkpoints/rlsubmit-manifest.json")
    commit(entry)
    assert passing("check", "-C", entry, "--strict").json["checkpoint"]["iteration"] == 2


@pytest.fixture
def git_calls(tmp_path, monkeypatch):
    """A PATH with the real git, through a script that counts its calls, and without git-lfs."""
    write(tmp_path, {"bin/git": f'#!/bin/sh\necho >> "{tmp_path}/calls"\nexec {shutil.which("git")} "$@"\n'})
    (tmp_path / "bin" / "git").chmod(0o755)

    def count(*arguments):
        write(tmp_path, {"calls": ""})
        with monkeypatch.context() as patch:
            patch.setenv("PATH", str(tmp_path / "bin"))
            return cli(*arguments), len((tmp_path / "calls").read_text())

    return count


def test_without_git_lfs(entry, run, git_calls):
    assert git_calls("check", "-C", entry)[0].code == 0
    for command in (["pack", run], ["init", run], ["doctor"]):
        result, _ = git_calls(*command, "-C", entry)
        assert result.code == 3 and "git-lfs" in result.json["error"]["message"]


def test_git_processes_do_not_grow_with_the_files(entry, git_calls):
    _, few = git_calls("check", "-C", entry)
    commit(
        entry, {f"{folder}/{n}.bin": str(n) * 100 for n in range(40) for folder in ("checkpoints/extra", f"src/{n}")}
    )
    result, many = git_calls("check", "-C", entry)
    assert result.code == 0 and many == few


def test_nothing_of_the_repositorys_is_run(entry, tmp_path):
    write(tmp_path, {"trap": f'#!/bin/sh\ntouch "{tmp_path}/ran"\n'})
    (tmp_path / "trap").chmod(0o755)
    for key in (
        "core.fsmonitor",
        "core.pager",
        "filter.lfs.process",
        "diff.lfs.textconv",
        "core.sshCommand",
        "credential.helper",
    ):
        git(entry, "config", key, tmp_path / "trap")
    git(entry, "remote", "add", "origin", "ssh://127.0.0.1/entry")
    for flags in ([], ["--staged"]):
        assert "lfs-object-not-pushed" in passing("check", "-C", entry, *flags).unchecked
    assert not (tmp_path / "ran").exists()


def test_nothing_to_check_is_never_a_pass(entry, tmp_path):
    git(tmp_path, "init", "-q", "empty")
    (tmp_path / "plain").mkdir()
    for arguments in (
        ["-C", "empty"],
        ["-C", "plain"],
        ["-C", "absent"],
        ["nope", "-C", entry],
        ["HEAD:run.sh", "-C", entry],
        ["--repos"],
    ):
        result = cli("check", *arguments)
        assert result.code == 2 and not result.json["ok"] and result.json["error"]["fix"]


def test_many_repositories(entry, tmp_path):
    commit(shutil.copytree(entry, tmp_path / "debug"), {"aicrowd.json": '{"challenge_id": "x", "debug": true}'})
    shutil.rmtree(shutil.copytree(entry, tmp_path / "broken") / ".git" / "objects")
    names = ["broken", "debug", "my entry", "my entry/checkpoints"]
    result = cli("check", "--repos", *names)
    assert result.code == 1 and [one["ok"] for one in result.json["repositories"]] == [False, False, True, False]
    rows = text("check", "--repos", *names).out.splitlines()
    assert (
        rows[2].split()[:2] == ["debug", "failed"]
        and rows[2].endswith("debug-enabled")
        and rows[-1] == "1 of 4 passed."
    )
    assert cli("check", "-C", entry, "-C", entry).code == 0


@pytest.mark.parametrize("name", ["check", "inspect", pytest.param("pack", marks=pytest.mark.container)])
def test_the_cli_imports_no_framework(entry, run, name):
    arguments = {"check": ["-C", entry], "inspect": [run], "pack": [run, "-C", entry, "--report", "page.html"]}
    command = [RLSUBMIT[0], "-X", "importtime", *RLSUBMIT[1:], name, *arguments[name]]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "packager.trainers" in imported and imported.isdisjoint({"numpy", "tensorflow", "jax", "dopamine"})
