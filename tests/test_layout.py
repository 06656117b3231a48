"""The package's folders depend on one another as docs/architecture.md says."""

import ast

from tests.support import ROOT


def imports_of(path):
    nodes = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
    return {f"{node.module}.{alias.name}" for node in nodes for alias in node.names}


def test_only_the_command_line_imports_a_command():
    for path in (ROOT / "packager").rglob("*.py"):
        if path.parent.name != "cli":
            assert not [name for name in imports_of(path) if name.startswith("packager.commands")], path


def test_engines_know_nothing_of_the_outcome():
    for path in (ROOT / "packager" / "evaluation").rglob("*.py"):
        assert "packager.results.outcome.Outcome" not in imports_of(path), path
