"""`check --repos`, on the same entries that `score` takes."""

import shutil

import pytest

from tests.support.archives import BOT, npz, tar_of
from tests.support.commands import cli, commit, git, state, text, write
from tests.support.field import enter


def test_the_newest_submission_tag_is_judged(trained, tmp_path):
    entry = enter(trained, tmp_path / "entry")
    commit(entry)
    git(entry, "tag", "-a", "-m", "Again", "submission-v2")
    commit(entry, {"aicrowd.json": "{"})
    for name in (entry, entry.as_uri()):
        (judged,) = cli("check", "--repos", name).json["repositories"]
        assert (judged["ok"], judged["ref"], judged["weights_read"]) == (True, "submission-v2", True)
        assert cli("check", "--repos", name, "--ref", "main").errors == {"manifest-invalid"}


def test_weights_that_were_not_read_are_no_plain_pass(trained, tmp_path):
    git(tmp_path, "clone", "-q", enter(trained, tmp_path / "entry"), "clone")
    *_, whole, clone, _, total = text("check", "--repos", "entry", "clone").out.splitlines()
    assert "passed" in whole and "passed" not in clone and "weights unread" in clone
    assert total == "2 of 2 passed, 1 without their weights being read."
    shutil.rmtree(tmp_path / "entry" / ".git" / "lfs")
    assert cli("check", "--repos", (tmp_path / "entry").as_uri()).errors == {"lfs-object-missing"}


def test_with_a_contest_it_opens_what_score_does(contest, trained, tmp_path):
    git(tmp_path, "clone", "-q", enter(trained, tmp_path / "entry"), "clone")
    for name in ("plain", "damaged"):
        shutil.copytree("entry", name, ignore=shutil.ignore_patterns(".git"))
    write(tmp_path, {"damaged/checkpoints/model.npz": npz(), "empty/README.md": ""})
    before = state(tmp_path / "clone")
    judged = cli("check", "--repos", "clone", "plain", "damaged", "empty", "--settings", contest).json["repositories"]
    assert [one["ok"] for one in judged] == [True, True, False, False]
    assert judged[0]["weights_read"] and judged[1]["weights_read"] and judged[3]["findings"][0]["rule"] == "no-policy"
    assert state(tmp_path / "clone") == before


@pytest.mark.parametrize(
    ("changes", "rule"),
    [
        ({"checkpoints/model.npz": npz()}, "checkpoint-corrupt"),
        ({"checkpoints/model.npz": None}, "checkpoint-incomplete"),
        ({"checkpoints/model.npz": b"version https://git-lfs.github.com/spec/v1\n"}, "lfs-object-missing"),
        ({"checkpoints/rlsubmit-manifest.json": b"{"}, "manifest-invalid"),
    ],
)
def test_an_archives_weights_are_held_to_their_manifest(contest, trained, changes, rule):
    names = ["rlsubmit_eval.py", "checkpoints/model.npz", "checkpoints/rlsubmit-manifest.json"]
    files = {name: (trained / name).read_bytes() for name in names} | changes
    tar_of({name: content for name, content in files.items() if content}, "entry.tar.gz")
    (judged,) = cli("check", "--repos", "entry.tar.gz", "--settings", contest).json["repositories"]
    assert [(one["rule"], one["path"]) for one in judged["findings"]] == [(rule, *changes)]


def test_the_contests_challenge_can_be_required(trained, tmp_path):
    enter(trained, tmp_path / "entry")
    (tmp_path / "contest.toml").write_text('[contest]\nchallenge_id = "other"\n')
    assert cli("check", "--repos", "entry", "--challenge", "tiny").code == 0
    for flags in (["--challenge", "other"], ["--settings", "contest.toml"]):
        assert cli("check", "--repos", "entry", *flags).errors == {"wrong-challenge"}


def test_archives(contest):
    tar_of({"main.py": BOT, "model.npz": npz()}, "sound.tar.gz")
    tar_of({"bot/main.py": BOT}, "wrapped.tar.gz")
    sound, wrapped = cli("check", "--repos", "sound.tar.gz", "wrapped.tar.gz").json["repositories"]
    assert sound["ok"] and sound["weights_read"] and wrapped["findings"][0]["rule"] == "archive-invalid"
    assert cli("check", "--repos", "sound.tar.gz", "--settings", contest).errors == {"no-policy"}
