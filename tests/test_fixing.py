from tests.support.commands import cli, commit, git, passing, state, write

REPLAY = "my run/$store$_observation_ckpt.5.gz"


def make_a_mess(entry):
    (entry / "run.sh").chmod(0o644)
    files = {".gitattributes": "", "run.sh": "#!/bin/sh\r\npython run.py\r\n", REPLAY: "replay", "old/ckpt.1": "stale"}
    write(entry, {**files, "big [1].bin": bytes(6 * 10**6), "aicrowd.json": '{"challenge_id": "x"}'.encode("utf-16")})
    git(entry, "add", "--renormalize", ".")
    commit(entry)


def test_mends_without_losing_anything(entry):
    make_a_mess(entry)
    rules = {"replay-committed", "stale-checkpoint", "not-in-lfs", "entrypoint-crlf", "entrypoint-not-executable"}
    assert cli("check", "-C", entry).rules == rules | {"manifest-invalid"}
    write(entry, {"run.sh": "#!/bin/sh\r\nunfinished\r\n", "big [1].bin": "later work"})
    head = git(entry, "rev-parse", "HEAD")

    assert passing("fix", "-C", entry, "--yes").json["applied"]
    assert git(entry, "rev-parse", "HEAD") == head
    assert not passing("fix", "-C", entry, "--yes").json["plan"]
    git(entry, "commit", "-qm", "Mend")
    assert not cli("check", "-C", entry).rules
    assert [(entry / name).read_text() for name in (REPLAY, "old/ckpt.1", "big [1].bin")] == [
        "replay",
        "stale",
        "later work",
    ]
    assert (entry / "run.sh").read_bytes() == b"#!/bin/sh\nunfinished\n"
    assert git(entry, "diff", "--name-only").splitlines() == ["big [1].bin", "run.sh"]
    assert not git(entry, "ls-files", "--others", "--exclude-standard")


def test_only_shows_its_plan_without_consent(entry):
    make_a_mess(entry)
    before = state(entry)
    result = cli("fix", "-C", entry)
    assert result.code == 1 and len(result.json["plan"]) == 4 and state(entry) == before


def test_history_is_left_to_the_user(entry):
    commit(entry, {"model.bin": bytes(11 * 10**6)})
    result = cli("fix", "-C", entry, "--yes")
    assert result.errors == {"large-blob-in-history"} and "lfs migrate import" in result.out
