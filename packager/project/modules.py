"""Finds the entrant's own Python modules that a configuration or a script imports."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packager.system.paths import RUNTIME_FILE

_NOT_OURS = sys.stdlib_module_names | {Path(RUNTIME_FILE).stem}


@dataclass
class Modules:
    files: dict[str, bytes] = field(default_factory=dict)
    """By path in the repository."""
    libraries: set[str] = field(default_factory=set)
    """Top-level names that are imported, and that are not the entrant's."""


def imports_of(source: bytes) -> Iterator[str]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def gather(names: Iterable[str], places: Sequence[Path]) -> Modules:
    """A package is taken with all its Python files, and whatever they import is followed."""
    modules, pending, seen = Modules(), list(names), set()
    while pending:
        name = pending.pop()
        top = name.partition(".")[0]
        if top in _NOT_OURS or name in seen:
            continue
        seen.add(name)
        found = next(filter(None, (_files_of(name, place) for place in places)), {})
        if not found:
            modules.libraries.add(top)
        for relative, path in found.items():
            if relative not in modules.files:
                modules.files[relative] = path.read_bytes()
                pending += imports_of(modules.files[relative])
    return modules


def _files_of(name: str, place: Path) -> dict[str, Path]:
    parts = name.split(".")
    for depth in range(1, len(parts) + 1):  # The first parts may be folders without an __init__.py.
        base = place.joinpath(*parts[:depth])
        files = sorted(base.rglob("*.py")) if (base / "__init__.py").is_file() else [base.with_name(f"{base.name}.py")]
        if files[0].is_file():
            return {path.relative_to(place).as_posix(): path for path in files}
    return {}
