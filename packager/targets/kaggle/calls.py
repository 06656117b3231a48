"""The calls of one game, as the arena packs them: lines of JSON, compressed."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Mapping, Sequence

from packager.targets.kaggle.events import Calls


def episode_of(calls: Sequence[Mapping[str, object]], like: Calls | None = None) -> dict[str, object]:
    """For the arena to put to a seat. With `like`, each call gets the configuration of that game."""
    shared = {}
    if like:
        first = zlib.decompress(base64.b64decode(like.data)).partition(b"\n")[0]
        shared["configuration"] = json.loads(first)["configuration"]
    lines = "\n".join(json.dumps({**call, **shared}) for call in calls)
    return {"data": base64.b64encode(zlib.compress(lines.encode(), 1)).decode(), "count": len(calls)}
