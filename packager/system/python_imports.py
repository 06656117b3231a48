"""Finds the entrant's own Python modules by following imports."""

from __future__ import annotations

import ast
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packager.system.paths import LOADER_FILE

_NOT_OURS = sys.stdlib_module_names | {Path(LOADER_FILE).stem, "__builtin__", "copy_reg"}


@dataclass
class Modules:
    files: dict[Path, Path] = field(default_factory=dict)
    """Each with the folder on Python's path that it is imported from."""
    libraries: set[str] = field(default_factory=set)
    """Top-level names that are imported, and that are not the entrant's."""


def imports_among(nodes: Iterable[ast.AST], package: Sequence[str] = ()) -> Iterator[tuple[str, int]]:
    """Each name that these nodes import, with its line. `package` names the folders above the file."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((alias.name, node.lineno) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package):
            parts = list(package[: len(package) - node.level + 1]) if node.level else []
            parts += [node.module] if node.module else []
            yield from ((".".join([*parts, alias.name]), node.lineno) for alias in node.names)
        elif isinstance(node, ast.Call) and node.args and _name_of(node.func) == "import_module":
            name = getattr(node.args[0], "value", None)
            if isinstance(name, str) and all(part.isidentifier() for part in name.split(".")):
                yield name, node.lineno


def _name_of(function: ast.expr) -> str | None:
    return getattr(function, "attr", None) or getattr(function, "id", None)


def nodes_of(source: bytes) -> Iterable[ast.AST]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.walk(ast.parse(source))
    except (SyntaxError, ValueError, RecursionError):
        return ()


def imports_of(source: bytes, package: Sequence[str] = ()) -> list[str]:
    return [name for name, _ in imports_among(nodes_of(source), package)]


def libraries_in(source: bytes, wanted: Collection[str]) -> dict[str, int]:
    """Those of the wanted top-level modules that a file imports, each with the line of one import."""
    if not any(name.encode() in source for name in wanted):
        return {}
    tops = ((name.partition(".")[0], line) for name, line in imports_among(nodes_of(source)))
    return {name: line for name, line in sorted(tops, reverse=True) if name in wanted}


def gather(names: Iterable[str], places: Sequence[Path], *, whole_packages: bool) -> Modules:
    """With `whole_packages` a package brings all its Python files, as some may be imported by a computed name."""
    modules, pending, seen = Modules(), list(names), set()
    while pending:
        name = pending.pop()
        top = name.partition(".")[0]
        if top in _NOT_OURS or name in seen:
            continue
        seen.add(name)
        found = ((place, _files_of(name, place, whole_packages)) for place in places)
        place, files = next(((place, files) for place, files in found if files), (Path(), []))
        if not files:
            modules.libraries.add(top)
        for path in files:
            if path not in modules.files:
                modules.files[path] = place
                pending += imports_of(path.read_bytes(), path.relative_to(place).parts[:-1])
    return modules


def _files_of(name: str, place: Path, whole_packages: bool) -> list[Path]:
    """The module and the packages above it. The name's end may be a function's, and a package may lack __init__.py."""
    parts, files = name.split("."), []
    for depth in range(1, len(parts) + 1):
        base = place.joinpath(*parts[:depth])
        if (base / "__init__.py").is_file():
            if whole_packages:
                return sorted(path for path in base.rglob("*.py") if path.is_file())
            files.append(base / "__init__.py")
        elif (module := base.with_name(f"{base.name}.py")).is_file():
            return [*files, module]
    return files


def import_folder(name: str, path: Path) -> Path | None:
    """The folder from which `import name` finds this file. None for a module that was given another name."""
    parts = path.parent.parts if path.stem == "__init__" else (*path.parent.parts, path.name.partition(".")[0])
    wanted = tuple(name.split("."))
    return Path(*parts[: -len(wanted)]) if parts[-len(wanted) :] == wanted else None


def named_files(folder: Path, modules: Collection[Path]) -> list[Path]:
    """The files, in the folder or beside a module, to which the modules' strings spell out a way."""
    nodes = (node for path in modules for node in nodes_of(path.read_bytes()))
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    words = {word for text in texts if len(text) < 200 for word in text.split("/")}
    named, places = [], list({folder, *(path.parent for path in modules)})
    while places:
        found = [path for path in places.pop().iterdir() if path.name in words]
        named += [path for path in found if path.is_file()]
        places += [path for path in found if path.is_dir() and not path.is_symlink()]
    return named
