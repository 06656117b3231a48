"""Finds a module of the entry that trains when it is imported, to explain an entry that never got to play."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from packager.proof.diagnosis import ADD_MAIN_GUARD
from packager.proof.failed_paths import Cause
from packager.repo.snapshot import Snapshot
from packager.system.python_imports import imports_of

_TRAINING_CALL = re.compile(r"train\w*|learn|fit|backward|main|run_experiment|save\w*")
_MOST_FILES = 500


def imported_training_script(snapshot: Snapshot) -> Cause | None:
    sources = dict(snapshot.code([path for path in snapshot.entries if path.endswith(".py")][:_MOST_FILES]))
    imported = {
        part
        for path, source in sources.items()
        for name in imports_of(source, path.split("/")[:-1])
        for part in name.split(".")
    }
    for path, source in sources.items():
        if path.rpartition("/")[2].removesuffix(".py") in imported and (line := _training_line(source)):
            message = f"{path} is imported and may be a training script: line {line} runs on import."
            return Cause(message, ADD_MAIN_GUARD, path)
    return None


def _training_line(source: bytes) -> int | None:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return None
    for node in _run_on_import(tree):
        called = ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else ""
        if isinstance(node, ast.While) or (isinstance(node, ast.Call) and _TRAINING_CALL.fullmatch(called)):
            return node.lineno
        if isinstance(node, ast.For) and ".step(" in ast.unparse(node):
            return node.lineno
    return None


def _run_on_import(parent: ast.AST) -> Iterator[ast.AST]:
    for node in ast.iter_child_nodes(parent):
        is_guarded = isinstance(node, ast.If) and "__name__" in ast.unparse(node.test)
        if not is_guarded and not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)):
            yield node
            yield from _run_on_import(node)
