"""What became of one entry in one contest. This is also the stored format."""

from __future__ import annotations

import msgspec

from packager.contest.games import Game

RESULT_VERSION = 1
SCORED = "scored"
ADMITTED = "admitted"
"""To a tournament, since the game has several seats."""
NOT_THE_ENTRYS = ("machine-failed", "environment-failed")


class Result(msgspec.Struct, frozen=True):
    status: str
    """`scored`, or a rule's name."""
    message: str = ""
    returns: list[float] = []
    mean: float | None = None
    steps: int = 0
    seconds: float = 0
    """From the first action to the end of the last episode."""
    slowest_action: float = 0
    built_with: str = ""
    """The flags that a failed build may have been for want of."""
    version: int = RESULT_VERSION


class Played(msgspec.Struct, frozen=True):
    result: Result
    log: str = ""
    """What the entry or its build printed."""
    for_the_organiser: str = ""
    """What the referee printed, if it failed. It may show the seeds or the environment's code."""
    is_doubtful: bool = False
    """Whether a busy or disturbed machine could have caused this."""
    chosen: str = ""
    """The actions up to its fault, for the referee of a second try."""
    seats: int = 0
    """Of a game of several."""
    games: list[Game] = []
    """Of two entries that met."""
    logs: dict[str, str] = {}
    """What each of those two printed."""
