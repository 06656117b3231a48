"""The player for an entry that is started by its entry point, and plays in an environment of its own."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import msgspec

from packager.engines.job import Job
from packager.play.player import Answers
from packager.play.readings import ArrayAlteration, Readings, Variant, VariantAnswers
from packager.play.recording import Recording
from packager.play.reference import Reference
from packager.play.trace import Numbers, Trace, TraceEvents
from packager.proof.action_statistics import share_changed

_STEPS = 300
_FEWEST_EPISODES = 12
_RECORDING_SECONDS = 120
_VARIANT_SECONDS = 60
_LIVES = 10
"""An entry may count each life as an episode."""


@dataclass(frozen=True)
class _Replay:
    """A way to have the entry play the same again."""

    job: Job
    read: Callable[[Recording], Answers]
    baseline: Answers


@dataclass
class EntryPlayer:
    first: Recording
    run: Callable[[str, Job], Recording]
    is_cut_short = False

    def at_length(self) -> None:
        return None

    @property
    def baseline(self) -> Answers:
        swallowed = self._recorded.ledger.swallowed
        hidden = [text for text, source in swallowed.items() if source in ("inside", "policy")]
        return replace(self._replay.baseline, hidden=hidden)

    @property
    def sees_actions(self) -> bool:
        return bool(self._trace.positions or self._trace.calls)

    @property
    def readings(self) -> Readings:
        return self._recorded.readings

    @property
    def observation_size(self) -> int:
        observation = next((call.observation for call in self._trace.calls), None)
        return math.prod(observation["shape"]) if isinstance(observation, dict) and "shape" in observation else 0

    @property
    def reloaded(self) -> Answers:
        answers = self._replay.read(self._played_twice)
        return replace(answers, actions={at: one for at, one in answers.actions.items() if at in self.baseline.actions})

    @property
    def after_playing(self) -> Answers | None:
        recording, shift = self._played_twice, self._shift
        if not self.first.has_probe:
            return None
        if self._trace.positions:
            later = {(index - shift, step): one for (index, step), one in recording.trace.followed.items()}
            return Answers({at: one for at, one in later.items() if at[0] >= 0})
        return in_order(recording.trace.answers[1]) if len(recording.trace.answers) == 2 else None

    def having(self, files: Mapping[str, Path]) -> EntryPlayer:
        return replace(self, run=lambda purpose, job: self.run(purpose, replace(job, files={**files, **job.files})))

    def with_other_generators(self) -> Answers:
        return self._again("with other generators", moved=1)

    def with_files(self, purpose: str, files: Mapping[str, Path]) -> Answers:
        return self._replay.read(self.run(purpose, replace(self._replay.job, files=files)))

    def with_arrays(self, alteration: ArrayAlteration) -> Answers:
        return self._again("with altered weights", alteration=alteration.orders)

    def in_variants(self, variants: Sequence[Variant]) -> list[VariantAnswers]:
        if not (self._trace.calls and self.first.has_probe and self.first.loaded):
            return []
        asked_and_sent = zip(self._trace.calls, self._trace.steps, strict=False)
        if share_changed((call.numbers, step.numbers) for call, step in asked_and_sent):
            return []  # The loop changes or replaces the policy's answers, so only the whole entry shows what they do.
        orders = {"variants": [one.orders for one in variants], "variant_seconds": _VARIANT_SECONDS}
        job = self.first.next_job(1, load_seed=1, **self._trace.to_answer(["act"], [0]), **orders)
        # A policy may never return once its weights are NaN.
        job = replace(job, timeout=min(job.timeout, _VARIANT_SECONDS + 3 * self._recorded.duration))
        return self.run("with altered weights", job).readings.variants

    def asked(self, seed_offsets: Sequence[int]) -> list[Answers]:
        if not self._trace.calls:
            return []
        job = self.first.next_job(1, load_seed=1, **self._trace.to_answer(["act"], list(seed_offsets)))
        return list(map(in_order, self.run("asking the policy again", job).trace.answers))

    def beside(self, reference: Reference, *, in_environment: bool, seed_offset: int = 0) -> TraceEvents:
        is_agent_seen = not any(one.unproved for one in self.first.episodes)
        episodes, orders = orders_beside(reference, in_environment, is_agent_seen, seed_offset)
        recording = self.run("beside the reference", self.first.next_job(episodes, **orders))
        unseen = f"neither its policy nor its environment was seen; its log: {recording.log.path}"
        return replace(recording.trace, obstacle=recording.trace.obstacle or unseen)

    def remedy(self, hidden: Sequence[str], otherwise: str) -> str:
        return otherwise

    def _again(self, purpose: str, **orders: object) -> Answers:
        job = self._replay.job
        return self._replay.read(self.run(purpose, replace(job, orders={**job.orders, **orders})))

    @property
    def _episodes(self) -> int:
        """Enough for the steps that are wanted, however short they are."""
        length = statistics.fmean([one.steps or _STEPS for one in self.first.episodes] or [_STEPS])
        return max(_FEWEST_EPISODES, math.ceil(_STEPS / length))

    @cached_property
    def _recorded(self) -> Recording:
        record = {"steps": _STEPS, "seconds": _RECORDING_SECONDS, "levels": ["act"]}
        job = self.first.next_job(self._episodes, seed=0, load_seed=1, record=record, describe=True)
        return self.run("recording its actions", job)

    @property
    def _trace(self) -> Trace:
        return self._recorded.trace.recorded

    @property
    def _shift(self) -> int:
        """What is added to an episode's index when it is played a second time."""
        return max((index for index, _ in self._trace.positions), default=0) + 1

    @cached_property
    def _played_twice(self) -> Recording:
        trace, job = self._trace, self._replay.job
        orders = {**job.orders, "load_seed": 2 if self.sees_actions else 1}
        if trace.positions and self.first.has_probe and not trace.is_vector:
            later = {index + self._shift: episode for index, episode in trace.episodes.items()}
            episodes = {index: episode for index, episode in trace.episodes.items() if episode.steps} | later
            orders |= msgspec.structs.replace(trace, episodes=episodes).to_follow(substitute=True)
            job = replace(job, episodes=2 * job.episodes)
        elif trace.calls and not trace.positions:
            orders |= trace.to_answer(["act"], [0, 0])
        return self.run("playing the same again", replace(job, orders=orders))

    @cached_property
    def _replay(self) -> _Replay:
        """In its environment if that was seen, or else by asking its policy, or else by its returns alone."""
        trace = self._trace
        if trace.positions:
            actions = {(index, step): trace.episodes[index].steps[step].numbers for index, step in trace.positions}
            job = self.first.next_job(self._episodes, load_seed=1, **trace.to_follow(substitute=True))
            return _Replay(job, _followed, Answers(actions))
        if trace.calls:
            job = self.first.next_job(self._episodes, load_seed=1, **trace.to_answer(["act"], [0]))
            return _Replay(job, _first_answers, in_order([call.numbers for call in trace.calls]))
        job = self.first.next_job(_FEWEST_EPISODES, seed=0, load_seed=1)
        return _Replay(job, _returns, _returns(self.run("recording its returns", job)))


def orders_beside(
    reference: Reference, in_environment: bool, is_agent_seen: bool, seed_offset: int = 0
) -> tuple[int, dict[str, object]]:
    """The episodes and the probe's orders of a run that puts the reference's observations to the entry."""
    trace, episodes = reference.trace, len(reference.trace.episodes)
    if trace.is_innermost:
        orders = trace.to_follow(substitute=True) | {"offset": seed_offset, "moved": seed_offset}
        episodes *= _LIVES
    else:
        # A trainer's own loop recorded the agent's inputs, which an `act` around the agent may first prepare.
        orders = trace.to_answer(["agent"] if reference.by_trainer and is_agent_seen else ["agent", "act"], [0])
        orders |= trace.to_follow(substitute=False) if in_environment else {}
    return episodes, orders | {"load_seed": 0}


def _followed(recording: Recording) -> Answers:
    return Answers(recording.trace.followed, has_parted=any(one.what != "reward" for one in recording.trace.partings))


def in_order(actions: Sequence[Numbers], hidden: Sequence[str] = ()) -> Answers:
    return Answers({(0, step): numbers for step, numbers in enumerate(actions)}, hidden)


def _first_answers(recording: Recording) -> Answers:
    return in_order(next(iter(recording.trace.answers), []))


def _returns(recording: Recording) -> Answers:
    return Answers({(index, 0): [one.total or 0.0, one.steps] for index, one in enumerate(recording.episodes)})
