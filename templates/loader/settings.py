"""Reads rlsubmit.toml. Python has a TOML library only since 3.11, and an entry may run on 3.6."""

import ast
import json
import os
import re
from typing import Any, Dict, Iterator, List

from .base import _ROOT, _failure

_TOML_TOKEN = re.compile(
    r"""#[^\n]*|"{3}(?:\\.|[^\\])*?"{3,}|'{3}.*?'{3,}|"(?:\\.|[^"\\])*"|'[^']*'|[][{}=,]|[^][{}=,#"'\s]+""", re.DOTALL
)


def _setting(key: str) -> Any:
    """The value of a key such as `submission.policy`, as text or a list of texts, or None."""
    path = os.path.join(_ROOT, "rlsubmit.toml")
    if not os.path.exists(path) and key.startswith(("policy.", "archive.")):
        return None
    if not os.path.exists(path):
        raise _failure("agent-not-restored", "rlsubmit.toml says how to load the policy, and is not here.", path=path)
    with open(path, "rb") as file:
        data = file.read()
    tokens = _TOML_TOKEN.findall(data.decode(json.detect_encoding(data)).replace("\r\n", "\n"))
    return _read_table((token for token in tokens if not token.startswith("#")), "").get(key)


def _listed(key: str) -> List[str]:
    value = _setting(key) or []
    return [one.strip().replace("\\", "/") for one in ([value] if isinstance(value, str) else value)]


def _read_table(tokens: Iterator[str], prefix: str) -> Dict[str, Any]:
    values: Dict[str, Any] = {}
    key = ""
    for token in iter(lambda: next(tokens, "}"), "}"):
        if token == "[":
            prefix = "".join(_texts_up_to_bracket(tokens)) + "."
        elif token == "=":
            first = next(tokens)
            if first == "{":
                values.update(_read_table(tokens, prefix + key + "."))
            else:
                values[prefix + key] = _texts_up_to_bracket(tokens) if first == "[" else _unquoted(first)
            key = ""
        elif token != ",":
            key += _unquoted(token)
    return values


def _texts_up_to_bracket(tokens: Iterator[str]) -> List[str]:
    return [_unquoted(token) for token in iter(tokens.__next__, "]") if token != ","]


def _unquoted(token: str) -> str:
    if token[0] not in "\"'":
        return token
    text = re.sub(r"\A\n", "", token[3:-3]) if token[:3] in ('"' * 3, "'" * 3) else token[1:-1]
    if token[0] == "'":
        return text
    return re.sub(r"\\(\s+|U.{8}|u.{4}|x..|.)", _unescaped, text)


def _unescaped(escape: Any) -> str:
    if escape[1].isspace():  # A backslash at the end of a line joins it to the next.
        return ""
    return "\x1b" if escape[1] == "e" else str(ast.literal_eval(f'"{escape[0]}"'))  # The others are Python's too.
