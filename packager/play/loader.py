"""Joins the parts under `templates/loader` into `rlsubmit_eval.py`, the one file that entries carry.

The parts import one another as modules, so that they can be linted and typed. In the joined file they share one
namespace, so a name that two of them define is refused.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from packager.text.seal import is_untouched, sealed
from packager.text.templating import LOADER_PARTS

_NOTICE = "# Written by rlsubmit. `rlsubmit pack` renews this file unless you have edited it."


class NameCollision(Exception):
    """Two parts define the same name, and the later one would silently replace the earlier."""


@dataclass(frozen=True)
class _Part:
    path: Path
    needs: list[Path]
    """The other parts that it imports from."""
    modules: set[str]
    typing_names: set[str]
    defined: list[str]
    text: str
    """Its code without the imports, under its docstring as a comment."""


def loader_source(trainer_parts: Iterable[Path], game: str | None = None) -> str:
    """Returns `rlsubmit_eval.py` with the given trainers' parts, and with every part that those import.

    `game` is the name of the platform's game that the entry plays, if it plays one.
    """
    parts: dict[Path, _Part] = {}
    for_game = [LOADER_PARTS / "game.py"] if game else []
    for path in (LOADER_PARTS / "playing.py", *for_game, *trainer_parts, LOADER_PARTS / "tested.py"):
        _gather(path, parts)
    modules = sorted({module for part in parts.values() for module in part.modules})
    typing_names = sorted({name for part in parts.values() for name in part.typing_names})
    _refuse_collisions(parts.values(), imported=[*modules, *typing_names])

    head = [(LOADER_PARTS / "__init__.py").read_text(encoding="utf-8")]
    head += [f"import {module}" for module in modules]
    head.append(f"from typing import {', '.join(typing_names)}")
    return sealed(_NOTICE, "\n\n\n".join(["\n".join(head), *(part.text for part in parts.values())]) + "\n")


def _gather(path: Path, parts: dict[Path, _Part]) -> None:
    """Adds a part to `parts`, after the parts that it needs."""
    if path not in parts:
        part = _read_part(path)
        for needed in part.needs:
            _gather(needed, parts)
        parts[path] = part


def _read_part(path: Path) -> _Part:
    source = path.read_text(encoding="utf-8")
    tree = ast.parse(source)
    needs, modules, typing_names, defined = [], set[str](), set[str](), []
    last_line_of_head = tree.body[0].end_lineno
    for node in tree.body[1:]:
        if not isinstance(node, (ast.Import, ast.ImportFrom)):
            defined += _names_defined_by(node)
            continue
        if defined or any(alias.asname for alias in node.names):
            raise ValueError(f"{path}, line {node.lineno}: a part's imports come first, and rename nothing")
        last_line_of_head = node.end_lineno
        if isinstance(node, ast.Import):
            modules.update(alias.name for alias in node.names)
        elif node.level:
            needs.append(LOADER_PARTS / f"{node.module}.py")
        elif node.module == "typing":
            typing_names.update(alias.name for alias in node.names)
        else:
            raise ValueError(f"{path}, line {node.lineno}: write `import {node.module}`")
    title = "\n".join(f"# {line}".rstrip() for line in f"---- {ast.get_docstring(tree)}".splitlines())
    code = "\n".join(source.splitlines()[last_line_of_head:]).strip()
    return _Part(path, needs, modules, typing_names, defined, f"{title}\n\n{code}")


def _names_defined_by(node: ast.stmt) -> list[str]:
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        return [node.name]
    return [name.id for name in ast.walk(node) if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)]


def _refuse_collisions(parts: Iterable[_Part], imported: list[str]) -> None:
    owners = {name.partition(".")[0]: "an import" for name in imported}
    for part in parts:
        for name in part.defined:
            if owners.setdefault(name, str(part.path)) != str(part.path):
                raise NameCollision(f"{name} is defined by both {owners[name]} and {part.path}")


def is_untouched_loader(content: bytes) -> bool:
    """Whether this is a loader as some release wrote it, so that replacing it loses nothing."""
    return is_untouched(_NOTICE, content)
