"""The JSON lines that the probe and the supervisor write. docs/architecture.md lists them."""

from __future__ import annotations

from typing import Any

Event = dict[str, Any]
MAX_ITEMS = 1000
"""The most that is kept of any kind of event, however long an entry goes on."""


def deliver(event: Event, *listeners: object) -> None:
    """Hands an event to each listener's `_on_` method for it. One of a later probe's is passed over."""
    name = f"_on_{event['event'].replace('-', '_')}"
    for listener in listeners:
        if handler := getattr(listener, name, None):
            handler(event)
