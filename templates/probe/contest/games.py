"""What the kinds of games share. Each kind is a module whose `open_games(orders)` returns an object with:

seats, built_in          how many play, and the names of its own agents
players_seconds          the most that the players of one game may take together
play, replay             for several seats; or else `score`
"""

import contextlib
import json
from typing import Any, List


class Refusal(Exception):
    """Its argument is the fields of an event that says what is wrong with the orders."""


def option_readings(text: str) -> List[Any]:
    """What `--configuration KEY=TEXT` may mean: as JSON, if it is that, and as text."""
    with contextlib.suppress(ValueError):
        return [json.loads(text.lower() if text in ("True", "False") else text), text]
    return [text]
