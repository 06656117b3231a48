"""What the commands that write must leave alone."""

import shutil
import subprocess

import pytest

from tests.support.commands import cli, commit, git, passing, state, write

LOCAL = ("--engine", "local")
OPERATIONS = {
    "merge": ["merge", "other"],
    "rebase": ["rebase", "other"],
    "cherry-pick": ["cherry-pick", "other"],
    "revert": ["revert", "--no-commit", "HEAD"],
    "bisect": ["bisect", "start"],
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_nothing_is_written_in_the_middle_of(name, entry, run):
    git(entry, "checkout", "-qb", "other")
    commit(entry, {".gitignore": "theirs\n"})
    git(entry, "checkout", "-q", "main")
    commit(entry, {".gitignore": "ours\n", "add_count_ckpt.1.gz": "replay"})
    subprocess.run(["git", "-C", entry, *OPERATIONS[name]], capture_output=True)
    before = state(entry)
    for command in (["fix", "--yes"], ["pack", run, *LOCAL], ["init", run], ["init", "--ci", "github"]):
        result = cli(*command, "-C", entry)
        assert result.code == 2 and name in result.json["error"]["message"] and state(entry) == before


def test_two_checkpoint_folders_and_no_setting(entry, run):
    git(entry, "rm", "-qr", "rlsubmit.toml", "checkpoints")
    for folder, number in (("final", 1), ("abandoned", 2)):
        names = (f"ckpt.{number}", f"sentinel_checkpoint_complete.{number}")
        write(entry / folder, {name: (run / "checkpoints" / name).read_bytes() for name in names})
    commit(entry)
    assert "checkpoint.paths" in cli("check", "-C", entry).finding("stale-checkpoint")["fix"]
    cli("fix", "--yes", "-C", entry)
    assert len(git(entry, "ls-files", "final", "abandoned").split()) == 4

    commit(entry, {"rlsubmit.toml": '[checkpoint]\npaths = ["final"]\n'})
    passing("fix", "--yes", "-C", entry)
    assert len(git(entry, "ls-files", "final").split()) == 2 and not git(entry, "ls-files", "abandoned")


@pytest.mark.slow
def test_a_shared_hooks_folder_stays_empty(entry, run, remote, tmp_path):
    (tmp_path / "hooks").mkdir()
    (entry / "checkpoints" / "ckpt.2").touch()  # Git then runs the LFS filter to see whether it changed.
    git(entry, "config", "core.hooksPath", tmp_path / "hooks")
    for command in (
        ["pack", run, *LOCAL, "--dry-run"],
        ["init", run],
        ["pack", run, *LOCAL, "--iteration", 1],
        ["push"],
    ):
        passing(*command, "-C", entry)
    assert not list((tmp_path / "hooks").iterdir())


@pytest.mark.slow
def test_a_dry_run_configures_nothing(entry, run):
    git(entry, "config", "--remove-section", "filter.lfs")
    shutil.rmtree(entry / ".git" / "hooks")
    passing("pack", run, "-C", entry, *LOCAL, "--dry-run")
    assert "filter" not in (entry / ".git" / "config").read_text() and not (entry / ".git" / "hooks").exists()


@pytest.mark.slow
def test_a_staged_version_survives_a_pack(entry, run):
    script = (entry / "run.py").read_text()
    write(entry, {"run.py": script + "# staged\n", "gone.txt": "staged"})
    git(entry, "add", "run.py", "gone.txt")
    write(entry, {"run.py": script + "# later\n"})
    (entry / "gone.txt").unlink()
    assert "gone.txt, run.py" in passing("pack", run, "-C", entry, *LOCAL).json["notes"][0]
    assert git(entry, "show", "submission-v1:run.py").endswith("# later")
    assert git(entry, "show", ":run.py").endswith("# staged") and git(entry, "show", ":gone.txt") == "staged"
