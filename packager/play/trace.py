"""A trace: what passed between a policy and its environment under a seed.

Observations stay as the probe encoded them, since only the probe compares them. Actions are flat lists of numbers.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from packager.play.events import MAX_ITEMS, Event

Numbers = list[int | float | bool | str]


class TraceStep(msgspec.Struct):
    action: Any
    numbers: Numbers
    observation: Any
    reward: Any
    done: bool | None = None
    role: Literal["choice", "repeat", "reset"] = "choice"
    """Inside the wrappers, a step may repeat a choice, or be one that a wrapper takes while it resets."""


class TraceEpisode(msgspec.Struct):
    observation: Any
    steps: list[TraceStep] = []
    seed: int | None = None
    """In the first version, the trace's seed and the episode's index added up to this."""
    was_truncated: bool = False
    """Whether a wrapper ended it at its last step."""


class Call(msgspec.Struct):
    """One question to the policy, and its answer."""

    seed: int
    first: bool
    """Whether the policy was told that an episode begins."""
    reward: Any
    observation: Any
    numbers: Numbers
    extras: Any = None
    """The call's other arguments, such as a mask of the legal actions."""


class Trace(msgspec.Struct):
    seed: int = 0
    environment: tuple[str, str] = ("", "")
    """The module and the name of the outermost wrapper's class."""
    episodes: dict[int, TraceEpisode] = {}
    calls: list[Call] = []
    is_vector: bool = False
    is_innermost: bool = False
    """Whether it was recorded inside all wrappers. Then it has no calls."""

    @property
    def steps(self) -> list[TraceStep]:
        return [step for _, episode in sorted(self.episodes.items()) for step in episode.steps]

    @property
    def positions(self) -> list[tuple[int, int]]:
        """The episode and the step of each action, in order."""
        return [(index, step) for index, one in sorted(self.episodes.items()) for step in range(len(one.steps))]

    def to_follow(self, *, substitute: bool) -> dict[str, object]:
        """The probe's orders to play these episodes again."""
        episodes = {index: episode for index, episode in self.episodes.items() if episode.steps}
        follow = {"environment": self.environment, "episodes": episodes, "substitute": substitute}
        return {"seed": self.seed, "follow": msgspec.to_builtins(follow, str_keys=True), "innermost": self.is_innermost}

    def of(self, episodes: Iterable[TraceEpisode], first: int = 0) -> Trace:
        """A trace like this one, of these episodes in turn."""
        return msgspec.structs.replace(self, episodes=dict(enumerate(episodes, first)))

    def to_answer(self, levels: list[str], offsets: list[int]) -> dict[str, object]:
        """The probe's orders to put these observations to the policy, once for each offset of the seeds."""
        return {
            "seed": self.seed,
            "ask": {"calls": msgspec.to_builtins(self.calls), "levels": levels, "offsets": offsets},
        }


@dataclass(frozen=True)
class Parting:
    """Where an environment first answered otherwise than in the trace."""

    episode: int
    step: int
    what: str
    seen: str
    expected: str
    translated: str | None
    """How the action before it differed from the policy's choice, if it did."""


@dataclass
class TraceEvents:
    """What a run reported while it recorded or followed a trace."""

    recorded: Trace = field(default_factory=Trace)
    followed: dict[tuple[int, int], Numbers] = field(default_factory=dict)
    """The entry's own choices, by episode and step."""
    episodes_followed: set[int] = field(default_factory=set)
    returns: dict[int, float] = field(default_factory=dict)
    """Of the episodes that began while it recorded, and have ended."""
    answers: list[list[Numbers]] = field(default_factory=list)
    partings: list[Parting] = field(default_factory=list)
    obstacle: str | None = None
    is_complete: bool = False

    def _on_trace_reset(self, event: Event) -> None:
        self.recorded.environment = tuple(event["environment"])
        self.recorded.episodes[int(event["episode"])] = TraceEpisode(event["observation"], seed=event.get("seed"))
        self.recorded.is_vector = bool(event.get("is_vector"))

    def _on_trace_end(self, event: Event) -> None:
        self.returns[int(event["episode"])] = float(event["total"])
        if event["was_truncated"]:
            self.recorded.episodes[int(event["episode"])].was_truncated = True

    def _on_episode_followed(self, event: Event) -> None:
        self.episodes_followed.add(int(event["episode"]))

    def _on_trace_step(self, event: Event) -> None:
        self.recorded.episodes[int(event["episode"])].steps.append(msgspec.convert(event, TraceStep))

    def _on_trace_call(self, event: Event) -> None:
        self.recorded.calls.append(msgspec.convert(event, Call))

    def _on_followed(self, event: Event) -> None:
        self.followed[int(event["episode"]), int(event["step"])] = event["numbers"]

    def _on_answers(self, event: Event) -> None:
        self.answers.append(event["numbers"])

    def _on_parted(self, event: Event) -> None:
        if len(self.partings) < MAX_ITEMS:
            self.partings.append(msgspec.convert(event, Parting))

    def _on_untraceable(self, event: Event) -> None:
        self.obstacle = self.obstacle or str(event["why"])

    def _on_enough(self, event: Event) -> None:
        self.is_complete = True
