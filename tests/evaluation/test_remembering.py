"""`pack` plays again unless everything is as it was in a pass."""

import shutil
import sys

import pytest

from tests.support import ROOT, tiny
from tests.support.commands import cli, passing, rows, run, write

pytestmark = pytest.mark.slow


def pack(*flags, engine="local"):
    return cli("pack", "run", "-C", "entry", "--all", "--engine", engine, *flags)


@pytest.mark.container
def test_the_same_entry_is_not_played_again(tmp_path):
    tiny.make_entry(tmp_path / "entry", tiny.make_run(tmp_path / "run"))
    first, again = (pack(engine="docker").json for _ in range(2))
    assert "remembered" not in first and again["remembered"] and "Nothing was played" in str(again["notes"])
    assert all(again[key] == first[key] for key in ("smoke", "tag", "findings", "not_checked"))
    assert passing("smoke", "-C", "entry").json["smoke"]["log"] != first["smoke"]["log"]


CHANGES = {
    "a file": ({"notes.txt": "new"}, []),
    "a limit": ({}, ["--memory", "1GB"]),
    "the seed": ({}, ["--seed", 5]),
    "the weights": ({}, ["--iteration", 1]),
    "a wish for a clip": ({}, ["--report", "page.html"]),
}


@pytest.mark.parametrize("case", rows(CHANGES, "a limit"))
def test_any_change_is_played(case, tmp_path):
    entry = tiny.make_entry(tmp_path / "entry", tiny.make_run(tmp_path / "run"))
    assert pack().code == 0 and pack().json["remembered"]
    write(entry, case[0])
    assert "remembered" not in pack(*case[1]).json


def test_a_release_with_the_same_number_and_other_judges_plays_again(tmp_path):
    tiny.make_entry(tmp_path / "entry", tiny.make_run(tmp_path / "run"))
    for folder in ("packager", "templates"):
        shutil.copytree(ROOT / folder, tmp_path / "other" / folder)
    other = [sys.executable, "-m", "packager", "pack", tmp_path / "run", "-C", tmp_path / "entry", "--engine", "local"]

    def is_remembered():
        return "Nothing was played" in run(*other, "--all", cwd=tmp_path / "other")

    assert pack().code == 0 and is_remembered()
    with (tmp_path / "other/packager/proof/judges/returns.py").open("a") as judge:
        judge.write("# Mended.\n")
    assert not is_remembered()


@pytest.mark.matrix
def test_a_warning_stays_and_a_failure_is_not_remembered(tmp_path):
    script = tiny.RESTORE + 'import os; os.environ["RLSUBMIT_EPISODES"]\n' + tiny.PLAY
    tiny.make_entry(tmp_path / "entry", tiny.make_run(tmp_path / "run"), script)
    assert pack().rules == {"variable-needed"}
    strict = pack("--strict")
    assert strict.json["remembered"] and strict.code == 1 and strict.rules == {"variable-needed"}
    failures = [pack("--min-return", 99) for _ in range(2)]
    assert [(one.errors, one.json.get("remembered")) for one in failures] == [({"low-return"}, None)] * 2
