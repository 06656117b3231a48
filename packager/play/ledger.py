"""The episodes of one run: those that finished, those that did not, and the exceptions seen on the way."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from packager.play.events import MAX_ITEMS, Event

_Key = tuple[int, int]
_END_OF_INPUT = "EOFError"
"""How an environment in another process may say that the episode is over."""


@dataclass(frozen=True)
class Episode:
    total: float | None
    steps: int
    observed: int
    """Actions that could be set beside the policy's choices."""
    followed: int
    """Those of them that were the policy's choice."""
    unproved: int = 0
    """Those of them whose link to the weights was out of sight."""
    timed_actions: int = 0
    action_seconds: float = 0.0
    slowest_action: float = 0.0
    side: str = "agent"
    memory: int | None = None
    """In use by all the entry's processes, when its end was heard of. On a busy machine that is episodes later."""
    own_memory: int | None = None
    """In use by the process that played it, at its very end."""


@dataclass
class Unfinished:
    side: str
    thread: tuple[int, int]
    may_stay_open: bool
    """True for one of several that a loop plays at once, and for one whose process had no policy."""
    exception: str | None = None
    """Raised after its last step."""
    was_playing: bool = False
    """Whether that exception struck play itself, and not a script that was still setting up."""
    was_abandoned: bool = False
    """Whether the entry went on to another episode."""


@dataclass
class Ledger:
    is_restored: Callable[[], bool]
    memory_in_use: Callable[[], int | None]
    unfinished: dict[_Key, Unfinished] = field(default_factory=dict)
    abandoned: list[Episode] = field(default_factory=list)
    crashed: list[str] = field(default_factory=list)
    """Exceptions after which the entry declared the episode over."""
    swallowed: dict[str, str] = field(default_factory=dict)
    """The exceptions that were caught, each with its source: policy, environment, loop, or inside the policy."""
    uncaught: list[tuple[str, str]] = field(default_factory=list)
    """Where, and what."""
    has_failed_program: bool = False
    """Whether a Python program that the entry started exited with code 1."""
    evaluations: int | None = None
    """How often the weights were used, where the probe can tell."""
    _finished: dict[_Key, Episode] = field(default_factory=dict)

    @property
    def finished(self) -> list[Episode]:
        episodes = list(self._finished.values())
        return [one for one in episodes if one.side == "environment"] or episodes

    @property
    def open(self) -> list[Unfinished]:
        """Where environments have shown episodes, an agent's own idea of one is of no account."""
        if self.is_in_environments:
            return [one for one in self.unfinished.values() if one.side == "environment"]
        return list(self.unfinished.values())

    @property
    def is_in_environments(self) -> bool:
        return any(one.side == "environment" for one in self.finished)

    def add(self, episode: Episode) -> None:
        """An episode that a platform's own loop played."""
        self._finished[0, len(self._finished)] = episode

    def _episode(self, event: Event) -> Episode:
        total = event.get("total")
        return Episode(
            total=float(total) if total is not None and math.isfinite(total) else None,
            steps=int(event["steps"]),
            observed=int(event["observed"]),
            followed=int(event["followed"]),
            unproved=int(event.get("unproved", 0)),
            timed_actions=int(event.get("timed_actions", 0)),
            action_seconds=float(event.get("action_seconds", 0)),
            slowest_action=float(event.get("slowest_action", 0)),
            side=str(event.get("side", "agent")),
            memory=self.memory_in_use(),
            own_memory=int(event.get("own_memory", 0)) or None,
        )

    def _on_began(self, event: Event) -> None:
        begun = Unfinished(event["side"], (event["pid"], event["thread"]), not event["has_policy"])
        for other in self.unfinished.values():
            if (other.side, other.thread) == (begun.side, begun.thread) and not other.was_abandoned:
                other.may_stay_open = begun.may_stay_open = True
        if len(self.unfinished) < MAX_ITEMS:
            self.unfinished[event["pid"], event["id"]] = begun

    def _on_withdrawn(self, event: Event) -> None:
        self.unfinished.pop((event["pid"], event["id"]), None)

    def _on_abandoned(self, event: Event) -> None:
        key = (event["pid"], event["id"])
        if not self.is_restored():  # A script may try its environment out before it loads the policy.
            self.unfinished.pop(key, None)
        elif key in self.unfinished:
            self.unfinished[key].was_abandoned = True
            self.abandoned.append(self._episode(event))

    def _on_episode(self, event: Event) -> None:
        key, episode = (int(event["pid"]), int(event["number"])), self._episode(event)
        if event.get("evaluations") is not None:
            self.evaluations = max(self.evaluations or 0, int(event["evaluations"]))
        begun = self.unfinished.pop((event["pid"], event.get("id", 0)), None)
        if earlier := self._finished.get(key):  # The entry's own figure for an episode that the hooks counted.
            self._finished[key] = replace(earlier, total=episode.total)
        elif begun and begun.exception and begun.was_playing and not begun.exception.startswith(_END_OF_INPUT):
            self.crashed.append(begun.exception)
        elif self.is_restored() and len(self._finished) < MAX_ITEMS:
            self._finished[key] = episode

    def _on_raised(self, event: Event) -> None:
        text = str(event["text"])
        if len(self.swallowed) < MAX_ITEMS:
            self.swallowed.setdefault(text, event["source"])
        for number in event["ids"]:
            if begun := self.unfinished.get((event["pid"], number)):
                # The first is the cause. Any later one comes from the code that handles it.
                begun.exception = begun.exception or text
                begun.was_playing |= number in event["played"]

    def _on_survived(self, event: Event) -> None:
        if begun := self.unfinished.get((event["pid"], event["id"])):
            begun.exception, begun.was_playing = None, False

    def _on_program_failed(self, event: Event) -> None:
        self.has_failed_program = True

    def _on_uncaught(self, event: Event) -> None:
        if len(self.uncaught) < MAX_ITEMS:
            self.uncaught.append((str(event["where"]), str(event["text"])))
