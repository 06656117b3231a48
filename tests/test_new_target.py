"""A target is one module, one line in the table and a profile. It gets every judge without asking."""

import pytest

from packager.settings.profiles import PROFILES
from packager.targets import TARGETS
from tests.support import tiny, toy_target
from tests.support.commands import cli, git, passing, write
from tests.support.project import REQUIREMENTS, SOURCES

pytestmark = pytest.mark.slow


def test_from_init_to_a_letter(run, tmp_path, monkeypatch):
    monkeypatch.setitem(TARGETS, "mailbox", "tests.support.toy_target:Mailbox")
    monkeypatch.setitem(PROFILES, "post", toy_target.PROFILE)
    entry = tmp_path / "entry"
    write(entry, {**tiny.image(), **SOURCES, "requirements.txt": REQUIREMENTS})
    monkeypatch.chdir(entry)
    passing("init", run, "--profile", "post", "--policy", "own_policy:load", "--environment", "game:make")

    result = passing("pack", run, "--all", "--engine", "local", "--strict")
    assert (entry / "letter.txt").read_text() == git(entry, "rev-parse", "HEAD") and "Post letter.txt" in result.out
    assert result.json["smoke"]["memory_cap_bytes"] == 500_000_000 and not git(entry, "status", "--porcelain")

    write(entry, {"own_policy.py": "def load(folder):\n    return lambda observation: 0\n"})
    assert cli("pack", run, "--engine", "local").errors == {"policy-not-used"}
    write(entry, {**SOURCES, "play.py": "import run\n\nrun.mian()\n"})
    assert "mian" in cli("pack", run, "--engine", "local").finding("agent-crashed")["message"]
