"""Gives an entry's configuration the values that the run saved: in JSON, YAML, TOML, Python or a trainer's files."""

from __future__ import annotations

import ast
import contextlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import tomlkit
import yaml

from packager.trainers import CONFIGURATION

ENDINGS = (".json", ".yaml", ".yml", ".toml", ".py", CONFIGURATION.ending)
_MEANT_TO_DIFFER = re.compile(
    r"seed|eval|render|device|cuda|gpu|path|dir|folder|file|(?:run|exp\w*)_name|epsilon|explor|determin|train|mode\b"
    r"|episodes|wandb|checkpoint|resume|load|num_envs|n_envs|workers"
)
_DEEPEST = 8
_UNREADABLE = (ValueError, TypeError, SyntaxError, RecursionError, yaml.YAMLError, tomlkit.exceptions.TOMLKitError)


@dataclass(frozen=True)
class Restored:
    text: str
    changes: list[str]
    """Each in words."""


def with_saved_values(name: str, text: str, saved_name: str, saved_text: str) -> Restored | None:
    """None if the two files agree, or have nothing to do with each other."""
    with contextlib.suppress(*_UNREADABLE):
        if name.endswith(CONFIGURATION.ending) or saved_name.endswith(CONFIGURATION.ending):
            return None
        saved = _by_key(dict(_leaves(_parsed(saved_name, saved_text))))
        return _python(text, saved) if name.endswith(".py") else _document(name, text, saved)
    return None


def with_saved_bindings(texts: Mapping[str, str], saved_text: str) -> Restored | None:
    """`texts` are a trainer's own files, in the order in which they are read. The result replaces the last."""
    whole = "\n".join(texts.values())
    own, lines = CONFIGURATION.bindings(whole), []
    changes: list[str] = []
    for key, value in CONFIGURATION.bindings(saved_text).items():
        short = ".".join(key.split(".")[-2:])
        present = next((one for name, one in reversed(own.items()) if f".{name}".endswith(f".{short}")), None)
        # A saved copy also lists the defaults, and whatever only training has built.
        is_known = present or re.search(rf"\b{re.escape(short.rpartition('.')[0].rpartition('/')[2])}\b", whole)
        if is_known and _spelled(present) != _spelled(value) and not _MEANT_TO_DIFFER.search(short.lower()):
            lines.append(f"{key} = {value}\n")
            changes.insert(0 if present else len(changes), _change(short, present or "not set", value))
    return Restored(f"{list(texts.values())[-1]}\n{''.join(lines)}", changes) if lines else None


def _spelled(value: str | None) -> object:
    with contextlib.suppress(*_UNREADABLE):
        return ast.literal_eval(value or "")
    return value and re.sub(r"\s", "", value)


def _change(key: str, own: object, saved: object) -> str:
    return f"{key} is {own!s:.60} here and {saved!s:.60} in the run"


def _parsed(name: str, text: str) -> Any:
    if name.endswith(".toml"):
        return tomlkit.parse(text).unwrap()
    return json.loads(text) if name.endswith(".json") else yaml.safe_load(text)


def _leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if not isinstance(value, dict):
        yield path, value
    elif len(path) < _DEEPEST:
        for key, item in value.items():
            yield from _leaves(item, (*path, key)) if isinstance(key, str) else ()


def _by_key(leaves: Mapping[tuple[str, ...], Any]) -> dict[str, Any]:
    """By the whole path, and also by its last key where no other has the same."""
    last_keys = Counter(path[-1].lower() for path in leaves if path)
    alone = {path[-1].lower(): value for path, value in leaves.items() if path and last_keys[path[-1].lower()] == 1}
    return alone | {".".join(path).lower(): value for path, value in leaves.items()}


def _differs(key: str, own: Any, saved: Any) -> bool:
    def plain(value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return list(map(plain, value))
        with contextlib.suppress(*_UNREADABLE, OverflowError):
            return float(value)  # YAML reads 1e-3 as text.
        return value

    own, saved = plain(own), plain(saved)
    return type(own) is type(saved) and own != saved and not _MEANT_TO_DIFFER.search(key)


def _document(name: str, text: str, saved: Mapping[str, Any]) -> Restored | None:
    document, changes = _parsed(name, text), []
    for path, own in list(_leaves(document)):
        key = next((one.lower() for one in (".".join(path), *path[-1:]) if one.lower() in saved), None)
        if key and _differs(path[-1].lower(), own, saved[key]):
            table = document
            for step in path[:-1]:
                table = table[step]
            table[path[-1]] = saved[key]
            changes.append(_change(".".join(path), own, saved[key]))
    if not changes:
        return None
    write = tomlkit.dumps if name.endswith(".toml") else json.dumps if name.endswith(".json") else yaml.safe_dump
    return Restored(write(document), changes)


def _python(text: str, saved: Mapping[str, Any]) -> Restored | None:
    """Its constants, and the defaults of its classes' fields."""
    tree, changes = ast.parse(text), []
    inner = [node for one in tree.body if isinstance(one, ast.ClassDef) for node in one.body]
    for node in (*tree.body, *inner):
        if not (isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value):
            continue
        key = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
        with contextlib.suppress(*_UNREADABLE, KeyError):
            own, wanted = ast.literal_eval(node.value), saved[key.lower()]
            if _differs(key.lower(), own, wanted):
                node.value = ast.parse(repr(tuple(wanted) if isinstance(own, tuple) else wanted), mode="eval").body
                changes.append(_change(key, own, wanted))
    return Restored(ast.unparse(tree), changes) if changes else None
