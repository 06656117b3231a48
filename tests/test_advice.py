"""Each remedy that `push` and `fix` print is pasted into a shell, and must end the trouble."""

import re

import pytest

from tests.support.commands import cli, commit, git, passing, shell, text

LOCAL = ("--engine", "local")


def follow(advice):
    """Runs the command at the end of a piece of advice."""
    return shell(re.search(r"(?:^|: )((?:git|rlsubmit) .*)", advice, re.MULTILINE)[1])


@pytest.fixture
def teammate(entry, remote, tmp_path):
    """She has pushed a commit of her own, and tagged it submission-v1."""
    git(entry, "tag", "submission-v0")
    passing("push", "-C", entry)
    git(tmp_path, "clone", "-q", remote.as_uri(), "hers")
    commit(tmp_path / "hers", {"hers.txt": "x"})
    git(tmp_path / "hers", "tag", "submission-v1")
    git(tmp_path / "hers", "push", "-q", "origin", "main", "submission-v1")
    commit(entry, {"mine.txt": "x"})
    return git(tmp_path / "hers", "rev-parse", "HEAD")


def test_a_teammate_took_the_tag(entry, remote, teammate):
    git(entry, "tag", "submission-v1")
    taken = cli("push", "submission-v1", "-C", entry).json["error"]
    behind = follow(taken["fix"] + " --format json || true")
    assert "submission-v2" in behind and "--tag-only" in behind
    error = cli("push", "submission-v2", "-C", entry).json["error"]
    follow(error["fix"])
    assert git(remote, "rev-parse", "submission-v2^{commit}") == git(entry, "rev-parse", "HEAD")
    assert git(remote, "rev-parse", "submission-v1", "main").split() == [teammate] * 2

    follow(error["message"])
    passing("push", "submission-v2", "-C", entry)
    assert {"hers.txt", "mine.txt"} <= set(git(remote, "ls-tree", "--name-only", "main").split())


@pytest.mark.slow
def test_pack_takes_a_name_that_is_free_on_the_remote(entry, run, remote, teammate):
    assert cli("pack", run, "-C", entry, *LOCAL, "--tag", "submission-v1").code == 2
    assert passing("pack", run, "-C", entry, *LOCAL).json["tag"] == "submission-v2"


@pytest.mark.slow
def test_packing_again_ends_a_clash_of_tags(entry, run, remote, teammate):
    git(entry, "remote", "set-url", "origin", "/absent")
    assert passing("pack", run, "-C", entry, *LOCAL).json["tag"] == "submission-v1"
    git(entry, "remote", "set-url", "origin", remote.as_uri())
    assert passing("pack", run, "-C", entry, *LOCAL).json["tag"] == "submission-v2"


def test_no_remote(entry, tmp_path):
    git(entry, "tag", "submission-v1")
    git(tmp_path, "init", "-q", "--bare", "remote.git")
    follow(cli("push", "-C", entry).json["error"]["fix"].replace("URL", (tmp_path / "remote.git").as_uri()))
    passing("push", "-C", entry)


def test_objects_that_were_sent_elsewhere(entry, remote, tmp_path):
    git(entry, "tag", "submission-v1")
    git(tmp_path, "init", "-q", "--bare", "elsewhere.git")
    git(entry, "config", "lfs.url", (tmp_path / "elsewhere.git").as_uri())
    follow(cli("push", "-C", entry).finding("lfs-object-not-pushed")["fix"])
    passing("push", "-C", entry)


def test_what_fix_prints_leads_to_a_pass(entry):
    commit(entry, {"model.bin": bytes(11 * 10**6), "logs/log_1": "x"})
    follow(text("fix", "-C", entry).out.splitlines()[-1] + " || true")
    follow(cli("fix", "-C", entry, "--yes").finding("large-blob-in-history")["fix"])
    assert not passing("check", "-C", entry).rules and (entry / "model.bin").stat().st_size == 11 * 10**6
