"""What `init` plans to write."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Scaffold:
    """The files that an entry should have, and what to tell the user about them."""

    files: dict[str, bytes] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    to_do: list[str] = field(default_factory=list)
    """What keeps the entry from being ready."""
    settings: dict[str, Any] = field(default_factory=dict)
    """What the entry needs, also from a settings file that it already has."""
    ignored: list[str] = field(default_factory=list)
    """What it needs of a `.gitignore` that it already has."""

    def add(self, path: str, text: str) -> None:
        self.files[path] = text.encode()
