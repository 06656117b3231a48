"""The JSON lines that the probe and the supervisor write. docs/architecture.md lists them."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

Event = dict[str, Any]
_MAX_LINE_BYTES = 32 * 2**20
MAX_ITEMS = 1000
"""The most that is kept of any kind of event, however long an entry goes on."""


class EventStream:
    """Takes output as it comes, and hands each event to the listeners' `_on_` methods for it.

    An image's start-up script may print here too, so any other line goes to `other`. With a `mark`, only the lines
    that begin with it are events.
    """

    def __init__(
        self, listeners: Sequence[object], other: Callable[[bytes], None] | None = None, mark: bytes = b""
    ) -> None:
        self.listeners, self.other, self.mark = listeners, other, mark
        self._pending = b""

    def feed(self, data: bytes) -> None:
        *lines, self._pending = (self._pending + data).split(b"\n")
        if len(self._pending) > _MAX_LINE_BYTES:
            self._pending = b""
        for line in lines:
            if not (line.startswith(self.mark) and self._deliver(line[len(self.mark) :])) and self.other:
                self.other(line + b"\n")

    def _deliver(self, line: bytes) -> bool:
        """Returns whether it was an event. One that no listener knows, as of a later probe, is passed over."""
        try:
            event = json.loads(line)
            name = f"_on_{event['event'].replace('-', '_')}"
            for listener in self.listeners:
                if handler := getattr(listener, name, None):
                    handler(event)
        except (ValueError, KeyError, TypeError, AttributeError, zlib.error, msgspec.ValidationError):
            return False
        return True


@dataclass
class Files:
    """A listener that puts together the files which the probe sends in parts."""

    files: dict[str, bytes] = field(default_factory=dict, kw_only=True)
    """Those that are whole, by name."""
    _parts: bytearray = field(default_factory=bytearray, kw_only=True)

    def take_files(self) -> dict[str, bytes]:
        taken, self.files = self.files, {}
        return taken

    def _on_file_part(self, event: Event) -> None:
        self._parts[event["start"] :] = zlib.decompress(base64.b64decode(event["data"]))
        if len(self._parts) == event["size"]:
            self.files[str(event["name"])], self._parts = bytes(self._parts), bytearray()
