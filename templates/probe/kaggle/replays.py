"""A game's replay, as Kaggle's JSON and as a page with the game's own viewer."""

import json
import re
import sys
import types
from typing import Any, Dict, List
from unittest import mock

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


def replay_of(game: Any, names: List[str]) -> Dict[str, bytes]:
    """The files, by their endings."""
    game.info.setdefault("TeamNames", [f"{name}, seat {position + 1}" for position, name in enumerate(names)])
    return {".json": json.dumps(game.toJSON()).encode(), ".html": _page_of(game).encode(errors="replace")}
