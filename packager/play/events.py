"""The JSON lines that the probe and the supervisor write. docs/architecture.md lists them."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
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
        except (ValueError, KeyError, TypeError, AttributeError, msgspec.ValidationError):
            return False
        return True
