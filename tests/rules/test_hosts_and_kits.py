"""Repositories as hosts and starter kits have them."""

import os

import pytest

from tests.support.commands import cli, commit, git, passing

MB = 10**6


def check(entry, *flags):
    return cli("check", "-C", entry, *flags)


def test_hugging_face_takes_less_of_a_binary_file(entry):
    commit(entry, {"words.txt": "x" * 2 * MB, "small.bin": bytes(MB - 1)})
    assert not check(entry, "--profile", "huggingface").rules
    commit(entry, {"large.bin": bytes(MB), "rlsubmit.toml": 'profile = "huggingface"\n'})
    assert check(entry).finding("file-too-large")["path"] == "large.bin"
    cli("fix", "--yes", "-C", entry)
    git(entry, "commit", "-qm", "Mend")
    assert check(entry).errors == {"large-blob-in-history"}


def test_a_repositorys_limit_counts_old_lfs_objects(entry):
    commit(entry, {"rlsubmit.toml": '[limits]\nrepository = "1MB"\n', "checkpoints/extra.bin": os.urandom(600_000)})
    assert not check(entry).errors
    commit(entry, {"checkpoints/extra.bin": os.urandom(600_000)})
    assert check(entry).errors == {"submission-too-large"}


def test_docker_build_false(entry):
    commit(entry, {"aicrowd.json": '{"challenge_id": "x",\n"docker_build": false}'})
    assert passing("check", "-C", entry).finding("manifest-invalid")["line"] == 2


@pytest.mark.parametrize("name", ["run.sh", "aicrowd.json", "rlsubmit.toml"])
def test_a_link_counts_as_the_file_that_it_leads_to(entry, name):
    commit(entry, {"rlsubmit.toml": '[rules]\ntraining-leftovers = "off"\n', "logs/log_1": "x"})
    (entry / "real").mkdir()
    (entry / name).rename(entry / "real" / name)
    (entry / name).symlink_to(f"real/{name}")
    commit(entry)
    assert not check(entry).rules


def test_a_kit_that_imports_a_class_and_weights_of_another_format(entry):
    git(entry, "rm", "-qr", "checkpoints", "run.sh")
    commit(entry, {"models/best.zip": "x", "submission_config.py": "", ".gitignore": "checkpoints/\n"})
    result = check(entry)
    assert result.errors == {"checkpoint-missing"} and "the entry point" in result.unchecked
    assert "models/best.zip" in result.out and ".gitignore" not in result.out
