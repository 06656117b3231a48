"""Reads the few settings that the runtime needs, which are text or lists of text. Python 3.6 has no TOML library."""

import ast
import json
import os
import re
from typing import Any

from .evidence import _ROOT, _failure


def _setting(wanted: str) -> Any:
    """The value of a key such as `submission.policy` in rlsubmit.toml, or None."""
    path = os.path.join(_ROOT, "rlsubmit.toml")
    if not os.path.exists(path) and wanted.startswith(("policy.", "archive.")):
        return None
    if not os.path.exists(path):
        raise _failure("agent-not-restored", "rlsubmit.toml says how to load the policy, and is not here.", path=path)
    with open(path, "rb") as file:
        data = file.read()
    lines = data.decode(json.detect_encoding(data)).splitlines()
    section = ""
    for number, line in enumerate(lines):
        header = re.match(r"\s*\[([^]]*)]\s*(#|$)", line)
        key, _, value = line.partition("=")
        if header:
            section = header.group(1) + "."
        elif re.sub(r"""[\s"']""", "", section + key) == wanted:
            return _first_value("\n".join([value, *lines[number + 1 :]]))
    return None


def _first_value(text: str) -> Any:
    """TOML's text and lists of text are Python's too. A list may span lines."""
    lines = text.strip().splitlines()
    for length in range(1, len(lines) + 1):
        try:
            return ast.literal_eval("\n".join(lines[:length]))
        except (SyntaxError, ValueError):
            continue
    return None
