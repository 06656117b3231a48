"""A trainer is one module and one line in the table."""

import pytest

from packager.trainers import TRAINERS
from tests.support import tiny, toy_trainer
from tests.support.commands import cli, commit, git, passing, write


@pytest.fixture
def toy_run(tmp_path):
    TRAINERS.append(toy_trainer.trainer(tmp_path / "trainer"))
    yield toy_trainer.make_run(tmp_path / "toy")
    TRAINERS.pop()


def test_inspect(toy_run):
    checkpoint = passing("inspect", toy_run).json["checkpoint"]
    assert (checkpoint["format"], checkpoint["iteration"], checkpoint["bytes"]["replay"]) == ("toy", 2, 900)


@pytest.mark.slow
def test_init_and_pack_in_the_training_folder(toy_run):
    assert "Assumed numpy" in passing("init", toy_run, "-C", toy_run, "--challenge", "toy").json["notes"][0]
    assert "dopamine" not in (toy_run / "requirements.txt").read_text()
    result = passing("pack", toy_run, "-C", toy_run, "--engine", "local", "--all", "--strict")
    assert result.json["tag"] == "submission-v1" and result.json["smoke"]["returns"] == [20, 20, 20]
    assert git(toy_run, "lfs", "ls-files", "--name-only") == "evaluation/checkpoints/policy-2.toy"
    assert {"/checkpoints", "/diary"} <= set((toy_run / ".gitignore").read_text().split())


def test_check_knows_its_replay(toy_run, entry):
    commit(entry, {"old.memories": "x", "diary/7.txt": "x"})
    assert cli("check", "-C", entry).rules == {"replay-committed", "training-leftovers"}


@pytest.mark.slow
def test_two_trainers_share_an_entry(toy_run, entry):
    script = tiny.PRELUDE + tiny.RESTORE + "assert rlsubmit_eval.load_toy()[0] == 2\n" + tiny.PLAY
    write(entry, {"rlsubmit.toml": '[checkpoint]\npaths = ["checkpoints", "toy"]\n', "run.py": script})
    result = passing("pack", toy_run, "-C", entry, "--engine", "local", "--into", "toy", "--strict")
    assert result.json["smoke"]["restored"] and result.json["smoke"]["returns"] == [30, 30, 30]
