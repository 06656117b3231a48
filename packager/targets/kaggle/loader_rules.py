"""What Kaggle's loader would make of a `main.py`, as far as reading it tells. The smoke test sees the rest."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace

from packager.results.findings import Finding
from packager.system.python_imports import imports_among, libraries_in

MAIN = "main.py"
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_CONDITIONAL = (ast.Try, ast.If, ast.IfExp, ast.BoolOp, ast.With, ast.Lambda, ast.ClassDef, *_FUNCTIONS)
FIND_THE_FOLDER = "Take the folder from os.path.dirname(inspect.currentframe().f_code.co_filename), at the top level."
IMPORT_EARLY = "Import it at the top of main.py."


def displaced(name: str, line: int | None = None) -> Finding:
    message = f"Kaggle calls the last callable that main.py defines, which is `{name}`, and not `agent`."
    return Finding("archive-invalid", MAIN, message, f"Move `{name}` above the first definition of `agent`.", line=line)


def _parsed(source: bytes) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(source.decode())


def judge_syntax(source: bytes) -> Iterator[Finding]:
    try:
        _parsed(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        message = f"Kaggle reads it as UTF-8 without a byte order mark, and it is then no Python: {error}"
        yield Finding("archive-invalid", MAIN, message, "Correct it.", line=getattr(error, "lineno", None))


def foresee(sources: Mapping[str, bytes]) -> Iterator[Finding]:
    """For `check`, which cannot play."""
    if not any(judge_syntax(sources[MAIN])):
        tree = _parsed(sources[MAIN])
        yield from _file_name(tree)
        yield from _later_callable(tree)
        yield from _late_imports(tree, sources)


def _always_run(nodes: list[ast.stmt]) -> Iterator[ast.AST]:
    pending: list[ast.AST] = list(nodes)
    while pending:
        node = pending.pop()
        if not isinstance(node, _CONDITIONAL):
            yield node
            pending += ast.iter_child_nodes(node)


def _agent_body(tree: ast.Module) -> list[ast.stmt]:
    return next(
        (node.body for node in reversed(tree.body) if isinstance(node, _FUNCTIONS) and node.name == "agent"), []
    )


def _file_name(tree: ast.Module) -> Iterator[Finding]:
    mentions = [
        node for node in ast.walk(tree) if "__file__" in (getattr(node, "id", None), getattr(node, "value", None))
    ]
    if any(isinstance(node, ast.Constant) or isinstance(getattr(node, "ctx", None), ast.Store) for node in mentions):
        return  # It looks whether the name is there, or defines it.
    for node in _always_run([*tree.body, *_agent_body(tree)]):
        if isinstance(node, ast.Name) and node.id == "__file__":
            message = "Kaggle executes the text of main.py, so there is no __file__ in it."
            yield Finding("archive-invalid", MAIN, message, FIND_THE_FOLDER, line=node.lineno)
            return


def _later_callable(tree: ast.Module) -> Iterator[Finding]:
    """The order in which names are first bound counts."""
    first: dict[str, ast.stmt] = {}
    for statement in tree.body:
        for name in _bound_by(statement):
            first.setdefault(name, statement)
    name, last = next(reversed(first.items()), ("agent", None))
    if "agent" in first and name != "agent" and isinstance(last, (ast.ClassDef, *_FUNCTIONS)):
        is_wrapper = any(isinstance(node, ast.Name) and node.id == "agent" for node in ast.walk(last))
        later = [node for statement in tree.body[tree.body.index(last) + 1 :] for node in ast.walk(statement)]
        is_rebound = any(
            isinstance(node, ast.Name) and node.id == "agent" and isinstance(node.ctx, ast.Store) for node in later
        )
        if not (is_wrapper or is_rebound or any(isinstance(node, ast.Delete) for node in tree.body)):
            yield replace(displaced(name, last.lineno), severity="warning" if _may_be_an_agent(last) else "error")


def _may_be_an_agent(definition: ast.stmt) -> bool:
    if not isinstance(definition, ast.FunctionDef):
        return False
    names = [one.arg for one in definition.args.args]
    return bool(definition.args.vararg) or (0 < len(names) - len(definition.args.defaults) <= 2 and "obs" in names[0])


def _bound_by(statement: ast.stmt) -> list[str]:
    """The names that may be of callables."""
    if isinstance(statement, (ast.ClassDef, *_FUNCTIONS)):
        return [statement.name]
    if isinstance(statement, ast.If) and "__main__" in ast.dump(statement.test):
        return []
    names = []
    for node in ast.walk(statement):
        if isinstance(node, ast.ImportFrom):
            names += [alias.asname or alias.name for alias in node.names]
        elif isinstance(node, _FUNCTIONS):
            names.append(node.name)
        elif isinstance(node, ast.Assign) and not isinstance(node.value, (ast.Constant, ast.List, ast.Dict, ast.Tuple)):
            names += [target.id for target in node.targets if isinstance(target, ast.Name)]
    return names


def _imported_by(nodes: Iterator[ast.AST]) -> dict[str, int]:
    return {name.partition(".")[0]: line for name, line in imports_among(nodes)}


def _late_imports(tree: ast.Module, sources: Mapping[str, bytes]) -> Iterator[Finding]:
    others = [source for name, source in sources.items() if name != MAIN]
    if any(b"sys.path" in source or b"addsitedir" in source for source in sources.values()):
        return
    at_the_top = [node for node in tree.body if not isinstance(node, _FUNCTIONS)]
    early = _imported_by(inner for node in at_the_top for inner in ast.walk(node))
    for name, line in _imported_by(_always_run(_agent_body(tree))).items():
        is_neighbour = f"{name}.py" in sources or f"{name}/__init__.py" in sources
        if is_neighbour and name not in early and not any(libraries_in(other, [name]) for other in others):
            message = f"`agent` imports {name}, but by then the archive's folder has left sys.path."
            yield Finding("archive-invalid", MAIN, message, IMPORT_EARLY, line=line)
