"""The manual names everything that exists, and nothing that does not."""

import re
from collections import defaultdict

import pytest
import typer
from markdown_it import MarkdownIt

from packager.cli.app import app
from packager.results.findings import FIXED_RULES, RULES
from packager.settings import KEYS, Flags
from tests.support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")])
COMMANDS = typer.main.get_command(app).commands
FLAGS = {
    name: {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
    for name, command in COMMANDS.items()
}
each_page = pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def tokens(path):
    return MarkdownIt().enable("table").parse(path.read_text())


def anchors(path):
    found = tokens(path)
    titles = [found[at + 1].content for at, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_rule():
    rows = dict(re.findall(r"^\| `([\w-]+)` \| (.*)", page("rules"), re.MULTILINE))
    assert set(rows) == set(RULES)
    assert {rule for rule, text in rows.items() if text.startswith("Always an error.")} == FIXED_RULES


def test_every_setting():
    assert [key for key in KEYS if f"`{key}`" not in page("settings")] == []


def test_the_variables_of_flags():
    assert set(re.findall(r"RLSUBMIT_(\w+)", page("settings"))) == {name.upper() for name in Flags.__annotations__}


def test_every_command():
    assert [name for name in COMMANDS if not re.search(rf"^\| `{name}\b", page("commands"), re.MULTILINE)] == []


def test_each_command_takes_just_the_flags_that_are_listed_for_it():
    listed = defaultdict(set)
    for flags, names in re.findall(r"^\| (`--.*?`) \| (.*?) \|", page("commands"), re.MULTILINE):
        for name in COMMANDS if names == "all" else names.split(", "):
            listed[name].update(re.findall(r"--[\w-]+", flags))
    assert listed == {name: {flag for flag in flags if flag.startswith("--")} for name, flags in FLAGS.items()}


@each_page
def test_examples_use_flags_that_exist(path):
    for name, rest in re.findall(r"(?:^|`|\$ |&& )rlsubmit ([a-z]+)([^`#&\n]*)", path.read_text(), re.MULTILINE):
        if name in COMMANDS:
            used = set(re.findall(r"(?<= )--[\w-]+", re.sub(r'".*?"', "", rest)))
            assert used <= FLAGS[name] | {"--help"}, f"rlsubmit {name}{rest}"


@each_page
def test_links_lead_somewhere(path):
    links = [child.attrs["href"] for token in tokens(path) for child in token.children or () if "href" in child.attrs]
    for link in links:
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        assert "://" in link or (target.exists() and (not anchor or anchor in anchors(target))), link


def test_the_layout_lists_every_layer_in_order():
    layers = re.search(r"^layers = \[(.*?)\]", (ROOT / "pyproject.toml").read_text(), re.MULTILINE | re.DOTALL)[1]
    assert re.findall(r"^\| `(\w+)/`", page("architecture"), re.MULTILINE) == re.findall(r"\w+", layers)
