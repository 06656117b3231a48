"""The player for an entry that is started by its entry point, and plays in an environment of its own."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from packager.engines.job import Job
from packager.play.player import Answers
from packager.play.recording import Recording
from packager.play.reference import Reference
from packager.play.trace import Numbers, Trace, TraceEvents

_STEPS = 300
_EPISODES = 12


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

    @property
    def baseline(self) -> Answers:
        swallowed = self._recorded.ledger.swallowed
        hidden = [text for text, source in swallowed.items() if source in ("inside", "policy")]
        return replace(self._replay.baseline, hidden=hidden)

    @property
    def sees_actions(self) -> bool:
        return bool(self._trace.positions or self._trace.calls)

    def reloaded(self) -> Answers:
        orders = {**self._replay.job.orders, "load_seed": 2 if self.sees_actions else 1}
        return self._replay.read(self.run("playing the same again", replace(self._replay.job, orders=orders)))

    def with_files(self, purpose: str, files: Mapping[str, Path]) -> Answers:
        return self._replay.read(self.run(purpose, replace(self._replay.job, files=files)))

    def asked_twice(self, seed_offset: int) -> tuple[Answers, Answers] | None:
        if not self._trace.calls:
            return None
        job = self.first.next_job(1, load_seed=1, **self._trace.to_answer(["act"], [0, seed_offset]))
        answers = self.run("asking the policy twice", job).trace.answers
        return (in_order(answers[0]), in_order(answers[1])) if len(answers) == 2 else None

    def beside(self, reference: Reference, *, in_environment: bool) -> TraceEvents:
        # A trainer's own loop recorded the agent's inputs, which an `act` function around the agent may first prepare.
        is_agent_seen = not any(one.unproved for one in self.first.episodes)
        trace = reference.trace
        orders = trace.to_answer(["agent"] if reference.by_trainer and is_agent_seen else ["agent", "act"], [0])
        if in_environment:
            orders |= trace.to_follow(substitute=False)
        recording = self.run("beside the reference", self.first.next_job(len(trace.episodes), load_seed=0, **orders))
        unseen = f"neither its policy nor its environment was seen; its log: {recording.log.path}"
        return replace(recording.trace, obstacle=recording.trace.obstacle or unseen)

    def remedy(self, hidden: Sequence[str], otherwise: str) -> str:
        return otherwise

    @cached_property
    def _recorded(self) -> Recording:
        job = self.first.next_job(_EPISODES, seed=0, load_seed=1, record={"steps": _STEPS, "levels": ["act"]})
        return self.run("recording its actions", job)

    @property
    def _trace(self) -> Trace:
        return self._recorded.trace.recorded

    @cached_property
    def _replay(self) -> _Replay:
        """In its environment if that was seen, or else by asking its policy, or else by its returns alone."""
        trace = self._trace
        if trace.positions:
            actions = {(index, step): trace.episodes[index].steps[step].numbers for index, step in trace.positions}
            job = self.first.next_job(_EPISODES, load_seed=1, **trace.to_follow(substitute=True))
            return _Replay(job, lambda recording: Answers(recording.trace.followed), Answers(actions))
        if trace.calls:
            job = self.first.next_job(_EPISODES, load_seed=1, **trace.to_answer(["act"], [0]))
            return _Replay(job, _first_answers, in_order([call.numbers for call in trace.calls]))
        job = self.first.next_job(_EPISODES, seed=0, load_seed=1)
        return _Replay(job, _returns, _returns(self.run("recording its returns", job)))


def in_order(actions: Sequence[Numbers], hidden: Sequence[str] = ()) -> Answers:
    return Answers({(0, step): numbers for step, numbers in enumerate(actions)}, hidden)


def _first_answers(recording: Recording) -> Answers:
    return in_order(next(iter(recording.trace.answers), []))


def _returns(recording: Recording) -> Answers:
    return Answers({(index, 0): [one.total or 0.0, one.steps] for index, one in enumerate(recording.episodes)})
