"""Hands rlsubmit a game's replay, as Kaggle's JSON and as a page with the game's own viewer."""

import base64
import json
import re
import sys
import types
import zlib
from typing import Any, Callable, Dict, List
from unittest import mock

_PART_BYTES = 4 * 2**20
_FROM_THE_NETWORK = re.compile(r"""<script[^>]*\ssrc=["']?(?:https?:)?//""")


def _as_script(value: Any, **options: Any) -> str:
    """What a bot has answered must stay text in the page, also if it holds </script>."""
    return json.dumps(value).replace("<", "\\u003c")


def _page_of(game: Any) -> str:
    """Empty for a game without a viewer that works offline."""
    with mock.patch.object(sys.modules["kaggle_environments"].utils, "json", types.SimpleNamespace(dumps=_as_script)):
        try:
            page = str(game.render(mode="html"))
        except Exception:
            return ""
    return "" if _FROM_THE_NETWORK.search(page) else page


def replay_of(game: Any, names: List[str]) -> Dict[str, str]:
    """The files' texts, by their endings."""
    game.info.setdefault("TeamNames", [f"{name}, seat {position + 1}" for position, name in enumerate(names)])
    return {".json": json.dumps(game.toJSON()), ".html": _page_of(game)}


def send_replay(texts: Dict[str, str], emit: Callable[..., None]) -> None:
    for ending, text in texts.items():
        data = zlib.compress(text.encode(errors="replace"), 1) if text else b""
        for start in range(0, len(data), _PART_BYTES):
            emit("replay-part", ending=ending, data=base64.b64encode(data[start : start + _PART_BYTES]).decode())
