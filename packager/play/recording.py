"""Everything seen while the agent runs, and when to stop it."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable

from packager.engines.job import Job
from packager.engines.model import INTERVAL, NOT_STARTED, Build, Ending, Engine, Running
from packager.play.events import MAX_ITEMS, Event, EventStream
from packager.play.ledger import Episode, Ledger
from packager.play.readings import Readings
from packager.play.trace import TraceEvents
from packager.results.errors import MachineError
from packager.results.findings import RULES
from packager.settings import Settings
from packager.system.log import Log
from packager.system.parallel import Tick

GRACE_SECONDS = 5
"""How long an entry point may play on after the last wanted episode. One that then crashes is still caught."""
_SILENCE_SECONDS = 3
"""An agent that plays reports its progress every second."""
_MAX_SAMPLES = 600


class Recording:
    def __init__(self, settings: Settings, job: Job, listener: object = None) -> None:
        self.settings, self.job, self.log = settings, job, Log("agent")
        self.on_episode: Callable[[Episode], None] | None = None
        self.ledger = Ledger(lambda: bool(self.restored or self.loaded), lambda: self._memory_now)
        self.trace, self.readings = TraceEvents(), Readings()

        # From the probe.
        self.versions: dict[str, str] | None = None  # Set once it is installed.
        self.entry_folder: str | None = None
        self.has_probe = False  # An entry from before the probe watches itself, and knows fewer orders.
        self.game_of_agents: str | None = None  # The name of its environment, if that has several agents.
        self.outside_space: list[Event] = []
        self.restored: set[frozenset[str]] = set()  # The digests of each restore's live tensors.
        self.loaded: set[str] = set()  # The digests of the files that the entrant's own `load` was given.
        self.failures: list[Event] = []
        self.slips: dict[str, Event] = {}  # By rule. Mistakes that the entry played on with.
        self.random_returns: list[float] = []
        self.steps = 0  # Of the episode under way.
        self.first_action_at: float | None = None
        self.first_choice_seconds: float | None = None
        self.clip: str | None = None
        self.interpreter_exited = False
        self.exited_on_exception = False

        # From the supervisor and the engine.
        self.memory: list[tuple[float, int]] = []
        self.listening = False
        self.not_started: Event | None = None
        self.exit_code: int | None = None
        self.out_of_memory = self.stopped = self.timed_out = False
        self.environment_failure: str | None = None

        self._started = time.monotonic()
        self._enough_at: float | None = None
        self._acted_at = 0.0
        self._memory_now: int | None = None
        self._supervisor_seconds = 0.0
        self._shown = 0
        self._events = EventStream([self.ledger, self.trace, self.readings, listener, self], self.log.write)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def duration(self) -> float:
        """How long the entry point ran, by the supervisor's clock."""
        return self._supervisor_seconds

    @property
    def peak(self) -> int | None:
        return max((size for _, size in self.memory), default=None)

    @property
    def episodes(self) -> list[Episode]:
        """The wanted ones. The entry may have played on."""
        return self.ledger.finished[: self.job.episodes]

    @property
    def returns(self) -> list[float]:
        return [episode.total for episode in self.episodes if episode.total is not None]

    @property
    def has_enough(self) -> bool:
        return self._enough_at is not None

    def next_job(self, episodes: int, **orders: object) -> Job:
        """For another run of the same entry."""
        return Job(episodes, self.settings.evaluation.timeout, orders, entry_folder=self.entry_folder)

    def play(self, engine: Engine, build: Build, tick: Tick) -> Recording:
        """Runs the entry point until it ends or has shown enough, calling `tick` meanwhile."""
        with self.log, contextlib.ExitStack() as stack:
            entry = stack.enter_context(
                engine.start_entry(build, self.settings, self.job, self._events.feed, self.log.write)
            )
            self._started, environment = time.monotonic(), None
            while entry.exit_code(INTERVAL) is None and not self._should_stop():
                if environment:
                    self._look_at(*environment)
                elif self.settings.has_environment and (self.listening or not self.settings.environment.agent_port):
                    log = stack.enter_context(Log("environment"))
                    environment = stack.enter_context(engine.start_environment(build, entry, log.write)), log
                tick()
            if environment and entry.exit_code(0) is None:
                self._look_at(*environment)
            self._note_ending(entry.stop())
        return self

    def _look_at(self, environment: Running, log: Log) -> None:
        """Once the agent has played enough or left, the environment may end as it likes."""
        code = environment.exit_code(0)
        if code and not self.has_enough and not self.trace.is_complete and self.exit_code is None:
            how = "did not start" if code == NOT_STARTED else f"exited with code {code}"
            self.environment_failure = f"The environment {how}.\n{log.last_lines(8)}\nIts log: {log.path}"

    def _note_ending(self, ending: Ending) -> None:
        self.out_of_memory |= ending.is_out_of_memory
        if not ending.was_running and self.exit_code is None:  # The supervisor itself has ended.
            if ending.is_from_outside and not self.out_of_memory:
                fix = "Check that the engine is running, and run the command again."
                raise MachineError("The container was stopped from outside.", fix)
            self.exit_code = ending.code or 1

    def _should_stop(self) -> bool:
        if self.trace.is_complete or self._has_played_on_long_enough():
            self.stopped = True
        elif self.seconds > self.job.timeout:
            self.timed_out = True
        return self.stopped or self.timed_out or self.out_of_memory or self.environment_failure is not None

    def _has_played_on_long_enough(self) -> bool:
        """Whether the agent still plays at the end of its grace. One that hangs instead is left to time out."""
        if self._enough_at is None or self._acted_at <= self._enough_at:
            return False
        is_playing = self.seconds < self._acted_at + _SILENCE_SECONDS
        grace_ends_at = min(self._enough_at + GRACE_SECONDS, self.job.timeout)
        return is_playing and self.seconds > grace_ends_at

    def _on_memory(self, event: Event) -> None:
        self.out_of_memory |= bool(event["kills"])
        self._supervisor_seconds = float(event["seconds"])
        if event["bytes"] is not None:
            self._memory_now = int(event["now"])
            self._sample(self._supervisor_seconds, int(event["bytes"]))

    def _sample(self, seconds: float, size: int) -> None:
        samples = [*self.memory, (seconds, size)]
        if len(samples) > _MAX_SAMPLES:
            # Keep the highest of each stretch of time, so that no peak is lost.
            stretches: dict[int, tuple[float, int]] = {}
            for sample in sorted(samples, key=lambda sample: sample[1]):
                stretches[int(sample[0] / (seconds + 1) * _MAX_SAMPLES / 2)] = sample
            samples = sorted(stretches.values())
        self.memory = samples

    def _on_listening(self, event: Event) -> None:
        self.listening = True

    def _on_not_started(self, event: Event) -> None:
        self.not_started = event

    def _on_exit(self, event: Event) -> None:
        self.exit_code = event["code"]

    def _on_installed(self, event: Event) -> None:
        self.versions = {str(name): str(version) for name, version in event["versions"].items()}
        self.entry_folder, self.has_probe = event.get("root"), bool(event.get("is_probe"))

    def _on_agents(self, event: Event) -> None:
        self.game_of_agents = str(event["name"])

    def _on_outside_space(self, event: Event) -> None:
        if len(self.outside_space) < MAX_ITEMS:
            self.outside_space.append(event)

    def _on_restored(self, event: Event) -> None:
        if len(self.restored) < MAX_ITEMS:
            self.restored.add(frozenset(event["digests"]))

    def _on_loaded(self, event: Event) -> None:
        self.loaded.update(event["files"])

    def _on_failure(self, event: Event) -> None:
        if len(self.failures) < MAX_ITEMS:
            self.failures.append(event)

    def _on_slip(self, event: Event) -> None:
        if event["rule"] in RULES:
            self.slips.setdefault(event["rule"], event)

    def _on_first_choice(self, event: Event) -> None:
        self.first_choice_seconds = max(self.first_choice_seconds or 0, float(event["seconds"]))

    def _on_acted(self, event: Event) -> None:
        if self.first_action_at is None:
            self.first_action_at = self._supervisor_seconds

    def _on_progress(self, event: Event) -> None:
        self.steps, self._acted_at = int(event["steps"]), self.seconds

    def _on_episode(self, event: Event) -> None:
        self.steps, self._acted_at = 0, self.seconds
        if self.has_enough:
            return
        episodes = self.episodes
        if self.on_episode and len(episodes) > self._shown:
            self.on_episode(episodes[-1])
        self._shown = len(episodes)
        if len(episodes) == self.job.episodes:
            self._enough_at = self.seconds

    def _on_random(self, event: Event) -> None:
        if len(self.random_returns) < MAX_ITEMS and math.isfinite(event["total"]):
            self.random_returns.append(float(event["total"]))

    def _on_clip(self, event: Event) -> None:
        self.clip = str(event["gif"])

    def _on_left(self, event: Event) -> None:
        self.interpreter_exited = True
        self.exited_on_exception |= bool(event["crashed"])
