"""Everything seen while the agent runs, and when to stop it. Both engines feed one of these."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from packager.evaluation.log import Log
from packager.settings import Settings

GRACE_SECONDS = 5
"""How long an entry point may play on after the last wanted episode. One that then crashes is still caught."""
_SILENCE_SECONDS = 3
"""An agent that plays reports its progress every second."""
_MAX_LINE_BYTES = 32 * 2**20
_MAX_ITEMS = 1000
_MAX_SAMPLES = 600


@dataclass(frozen=True)
class Episode:
    total: float | None
    steps: int
    observed: int
    """Actions that the runtime could see."""
    consulted: int
    """Those for which the policy was evaluated."""
    followed: int
    """Those of them that were the policy's choice."""


@dataclass
class Recording:
    settings: Settings
    log: Log
    clip_wanted: bool = False
    on_episode: Callable[[Episode], None] | None = None
    versions: dict[str, str] | None = None
    """Set once the runtime is installed."""
    restored: set[frozenset[str]] = field(default_factory=set)
    failures: list[dict[str, Any]] = field(default_factory=list)
    episodes: dict[tuple[int, int], Episode] = field(default_factory=dict)
    random_returns: list[float] = field(default_factory=list)
    steps: int = 0
    memory: list[tuple[float, int]] = field(default_factory=list)
    clip: str | None = None
    evaluations: int | None = None
    """How often the policy was evaluated, where the runtime can tell."""
    interpreter_exited: bool = False
    """Whether the agent's Python got as far as shutting down."""
    uncaught: bool = False
    """Whether it did so on an exception."""
    listening: bool = False
    not_started: dict[str, Any] | None = None
    exit_code: int | None = None
    out_of_memory: bool = False
    stopped: bool = False
    timed_out: bool = False
    environment_failure: str | None = None
    _started: float = field(default_factory=time.monotonic)
    _enough_at: float | None = None
    _acted_at: float = 0.0
    _pending: bytes = b""

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def peak(self) -> int | None:
        return max((size for _, size in self.memory), default=None)

    @property
    def returns(self) -> list[float]:
        return [episode.total for episode in list(self.episodes.values()) if episode.total is not None]

    @property
    def has_enough(self) -> bool:
        return self._enough_at is not None

    def start(self) -> None:
        self._started = time.monotonic()

    def variables(self, evidence: str) -> dict[str, str]:
        """The agent's environment variables."""
        own = {"RLSUBMIT_EVIDENCE": evidence, "RLSUBMIT_EPISODES": str(self.settings.episodes)}
        if not self.settings.has_environment:  # One outside the agent counts its episodes, so it gets no extra ones.
            own["RLSUBMIT_RANDOM_EPISODES"] = "10"
        if self.clip_wanted:
            own |= {"RLSUBMIT_CLIP": "1", "SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}
        return {"PYTHONUNBUFFERED": "1", **self.settings.variables, **own}

    def job(self, command: list[str]) -> str:
        """The argument of `watch`."""
        settings = self.settings
        port = settings.environment_port if settings.has_environment else None
        return json.dumps({"command": command, "port": port, "cap": settings.memory, "deadline": settings.timeout + 30})

    def environment_may_start(self) -> bool:
        return self.settings.has_environment and (self.listening or not self.settings.environment_port)

    def environment_ended(self, code: int, log: Log) -> None:
        """Once the agent has played enough or left, the environment may end as it likes."""
        if code and not self.has_enough and self.exit_code is None:
            self.environment_failure = f"It exited with code {code}.\n{log.last_lines(8)}\nIts log: {log.path}"

    def should_stop(self) -> bool:
        if self._has_played_on_long_enough():
            self.stopped = True
        elif self.seconds > self.settings.timeout:
            self.timed_out = True
        return self.stopped or self.timed_out or self.out_of_memory or self.environment_failure is not None

    def _has_played_on_long_enough(self) -> bool:
        """Whether the agent still plays at the end of its grace. One that hangs instead is left to time out."""
        if self._enough_at is None or self._acted_at <= self._enough_at:
            return False
        is_playing = self.seconds < self._acted_at + _SILENCE_SECONDS
        grace_ends_at = min(self._enough_at + GRACE_SECONDS, self.settings.timeout)
        return is_playing and self.seconds > grace_ends_at

    def feed(self, data: bytes) -> None:
        *lines, self._pending = (self._pending + data).split(b"\n")
        if len(self._pending) > _MAX_LINE_BYTES:
            self._pending = b""
        for line in lines:
            try:
                self._take(json.loads(line))
            except (ValueError, KeyError, TypeError, AttributeError):
                self.log.write(line + b"\n")  # An image's own start-up script may print here too.

    def _take(self, event: dict[str, Any]) -> None:
        """Hands the event to its `_on_` method. One of a later runtime's is passed over."""
        if handler := getattr(self, f"_on_{event['event'].replace('-', '_')}", None):
            handler(event)

    def _on_memory(self, event: dict[str, Any]) -> None:
        self.out_of_memory |= bool(event["kills"])
        if event["bytes"] is not None:
            self._sample(float(event["seconds"]), int(event["bytes"]))

    def _on_listening(self, event: dict[str, Any]) -> None:
        self.listening = True

    def _on_not_started(self, event: dict[str, Any]) -> None:
        self.not_started = event

    def _on_exit(self, event: dict[str, Any]) -> None:
        self.exit_code = event["code"]

    def _on_installed(self, event: dict[str, Any]) -> None:
        self.versions = {str(name): str(version) for name, version in event["versions"].items()}

    def _on_restored(self, event: dict[str, Any]) -> None:
        if len(self.restored) < _MAX_ITEMS:
            self.restored.add(frozenset(event["digests"]))

    def _on_failure(self, event: dict[str, Any]) -> None:
        if len(self.failures) < _MAX_ITEMS:
            self.failures.append(event)

    def _on_progress(self, event: dict[str, Any]) -> None:
        self.steps, self._acted_at = int(event["steps"]), self.seconds

    def _on_random(self, event: dict[str, Any]) -> None:
        if len(self.random_returns) < _MAX_ITEMS and math.isfinite(event["total"]):
            self.random_returns.append(float(event["total"]))

    def _on_clip(self, event: dict[str, Any]) -> None:
        self.clip = str(event["gif"])

    def _on_left(self, event: dict[str, Any]) -> None:
        self.interpreter_exited = True
        self.uncaught |= bool(event["crashed"])

    def _sample(self, seconds: float, size: int) -> None:
        samples = [*self.memory, (seconds, size)]
        if len(samples) > _MAX_SAMPLES:
            # Keep the highest of each stretch of time, so that no peak is lost.
            stretches: dict[int, tuple[float, int]] = {}
            for sample in sorted(samples, key=lambda sample: sample[1]):
                stretches[int(sample[0] / (seconds + 1) * _MAX_SAMPLES / 2)] = sample
            samples = sorted(stretches.values())
        self.memory = samples

    def _on_episode(self, event: dict[str, Any]) -> None:
        key, total = (int(event["pid"]), int(event["number"])), event["total"]
        total = float(total) if total is not None and math.isfinite(total) else None
        self.steps, self._acted_at = 0, self.seconds
        if event.get("evaluations") is not None:
            self.evaluations = max(self.evaluations or 0, int(event["evaluations"]))
        if earlier := self.episodes.get(key):  # The entry's own figure for an episode that the hooks counted.
            self.episodes[key] = Episode(total, earlier.steps, earlier.observed, earlier.consulted, earlier.followed)
        elif not self.has_enough:
            counts = (int(event[name]) for name in ("steps", "observed", "consulted", "followed"))
            self.episodes[key] = Episode(total, *counts)
            if self.on_episode:
                self.on_episode(self.episodes[key])
            if len(self.episodes) >= self.settings.episodes:
                self._enough_at = self.seconds
