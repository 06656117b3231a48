"""The reference pages name everything that exists."""

import re

import typer

from packager.cli.app import app
from packager.results.findings import FIXED_RULES, RULES
from packager.settings import KEYS
from tests.support import ROOT


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def test_every_rule():
    rows = dict(re.findall(r"^\| `([\w-]+)` \| (.*)", page("rules"), re.MULTILINE))
    assert set(rows) == set(RULES)
    assert {rule for rule, text in rows.items() if text.startswith("Always an error.")} == FIXED_RULES


def test_every_setting():
    assert [key for key in KEYS if f"`{key}`" not in page("settings")] == []


def test_every_command_and_flag():
    commands = typer.main.get_command(app).commands
    flags = {
        flag for command in commands.values() for param in command.params for flag in param.opts if flag[:2] == "--"
    }
    assert [name for name in (*commands, *flags) if not re.search(rf"`{name}\b", page("commands"))] == []
