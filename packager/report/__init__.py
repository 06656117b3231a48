"""Outcomes as text for people and for programs. A new format is a file and a line in the table."""

from __future__ import annotations

import importlib
from collections.abc import Sequence

from packager.results.outcome import Outcome

# The format, and its module. Each has `render(outcomes) -> str`, and is imported only when it is used.
FORMATS = {
    "text": "plain",
    "json": "json_report",
    "github": "github",
    "sarif": "sarif",
    "junit": "junit",
    "gitlab": "gitlab",
    "markdown": "markdown",
}


def render(name: str, outcomes: Sequence[Outcome]) -> str:
    return str(importlib.import_module(f"{__name__}.{FORMATS[name]}").render(outcomes))
