"""Traces: recording what was played under a seed, and following a recorded one.

To follow a trace, the environment gets the recorded action whatever the entry chose. So one near tie cannot make two
episodes part for good, and each of the entry's choices is made on the observation that the recorded one was made on.
"""

import json
import time
from typing import Any, Callable, Dict, List, Optional, Set, Tuple

from .evidence import AT_THE_INNERMOST, JOB, emit, this_thread
from .seeds import FIRST_SEED, mixed_seed, reseed
from .shares import Choice
from .values import (
    arrays_in,
    as_short_text,
    as_text,
    clipped,
    decode,
    encode,
    numbers_of,
    relative_error,
    same_action,
    sketch,
)

# From whether an episode begins, a reward, an observation and perhaps the call's other arguments to an action.
_Respond = Callable[..., Any]
_TOLERANCE = 1e-5
_MAX_TRACE_BYTES = 16 * 2**20
_ENOUGH_WHEN_SLOW = 100  # Steps, once the time for recording has passed.
_MOST_AT_ONCE = 4
_ENDINGS = {True: "over", False: "not over"}
_DRIFT_AFTER_STEPS = 20
_DRIFT_GROWTH = 30  # Rounding errors grow from step to step by less than this factor. A real difference comes at once.


class _Tracing:
    def __init__(self) -> None:
        self.steps = self.calls = self.bytes = self.episodes_followed = 0
        self.recorded_policy: Any = None
        self.under_way: Set[int] = set()  # The episodes that are being recorded.
        self.has_answered = self.is_over = False
        self.started_at: Optional[float] = None

    def end(self) -> None:
        if not self.is_over:
            self.is_over = True
            emit("enough")
            if JOB.get("leave"):
                raise SystemExit(0)

    def emit_with(self, event: str, values: Dict[str, Any], **fields: Any) -> None:
        if self.is_over:
            return
        keep = as_short_text if AT_THE_INNERMOST else as_text
        try:
            encoded = {name: encode(value, keep) for name, value in values.items()}
        except TypeError as error:
            emit("untraceable", why=str(error))
            self.end()
            return
        emit(event, **encoded, **fields)
        if AT_THE_INNERMOST:
            self.bytes += len(json.dumps(encoded))
        else:
            self.bytes += sum(array.nbytes for array in arrays_in(list(values.values())))

    def end_if_full(self, count: int) -> None:
        self.started_at = self.started_at or time.monotonic()
        is_slow = time.monotonic() > self.started_at + JOB["record"]["seconds"] and count >= _ENOUGH_WHEN_SLOW
        if count >= JOB["record"]["steps"] or self.bytes > _MAX_TRACE_BYTES or is_slow:
            self.end()


tracing = _Tracing()


class Trace:
    """One environment's episode, from its reset, in a run that neither records nor follows."""

    def __init__(self, index: int, seed: int) -> None:
        self.index, self.seed, self.step = index, seed, 0
        self.ending: Optional[bool] = None  # If set, the entry is told this of the last step, whatever is true.
        self.bounds: Any = None
        self.is_cut = False  # Whether a time limit ended the episode at the last step.

    def on_reset(self, environment: Any, observation: Any) -> Any:
        """Returns the observation that the entry gets."""
        return observation

    def before_step(self, action: Any, choice: Optional[Choice]) -> Any:
        """Returns the action that the environment gets."""
        return action

    def after_step(self, observation: Any, reward: Any, done: bool) -> Any:
        return observation

    def on_truncated(self) -> None:
        """A wrapper has ended the episode."""

    def on_left(self) -> None:
        pass

    def seed_the_policy(self) -> None:
        offset = JOB.get("offset")
        reseed(mixed_seed(self.seed, self.step, 2, offset) if offset else mixed_seed(self.seed, self.step))


class _Recorder(Trace):
    def __init__(self, index: int, seed: int) -> None:
        super().__init__(index, seed)
        self.choices, self.total, self.is_whole, self.is_reported = 0, 0.0, True, False
        tracing.under_way.add(index)

    def on_reset(self, environment: Any, observation: Any) -> Any:
        fields = {
            "environment": [type(environment).__module__, type(environment).__name__],
            "is_vector": bool(getattr(environment, "num_envs", None)),
        }
        tracing.emit_with("trace-reset", {"observation": observation}, episode=self.index, seed=self.seed, **fields)
        self.seed_the_policy()
        return observation

    def before_step(self, action: Any, choice: Optional[Choice]) -> Any:
        self.action = action
        reseed(mixed_seed(self.seed, self.step, 1))
        return action

    def after_step(self, observation: Any, reward: Any, done: bool) -> Any:
        self.step += 1
        self.total += sum(number for number in numbers_of(reward) if not isinstance(number, str))
        role = self.role()
        self.choices += role == "choice"
        # A long episode is recorded only so far, to leave room for the start of another.
        self.is_whole = not tracing.is_over and self.choices <= JOB["record"].get("in_an_episode", self.choices)
        if self.is_whole:
            tracing.steps += role == "choice"
            values = {"action": self.action, "observation": observation, "reward": reward}
            fields = {"numbers": numbers_of(self.action), "done": done, "role": role}
            tracing.emit_with("trace-step", values, episode=self.index, **fields)
        if done:
            self.on_left(was_truncated=self.is_cut and self.is_whole)
        tracing.end_if_full(tracing.steps)
        self.seed_the_policy()
        return observation

    def role(self) -> str:
        """A wrapper may take steps of its own while it resets, or repeat a choice."""
        if "reset" in this_thread.outer_calls:
            return "reset"
        is_repeated = bool(this_thread.outer_calls) and self in this_thread.stepped
        this_thread.stepped += [self] if this_thread.outer_calls else []
        return "repeat" if is_repeated else "choice"

    def on_truncated(self) -> None:
        self.on_left(was_truncated=self.is_whole)

    def on_left(self, was_truncated: bool = False) -> None:
        tracing.under_way.discard(self.index)
        if self.choices and not self.is_reported:
            self.is_reported = True
            emit("trace-end", episode=self.index, total=self.total, was_truncated=was_truncated)


class _Follower(Trace):
    """With `substitute`, the entry gets the recorded observations even where its environment gives others."""

    def __init__(self, index: int, seed: int, recorded: Dict[str, Any]) -> None:
        super().__init__(index, seed)
        self.recorded, self.substitute = recorded, JOB["follow"]["substitute"]
        self.is_following, self.has_parted = True, False
        self.first_observation: Any = None
        self.last_error = 0.0
        self.translated: Optional[str] = None  # How the last choice differed from the action that was sent for it.

    def on_reset(self, environment: Any, observation: Any) -> Any:
        self.seed_the_policy()
        expected = decode(self.recorded["observation"])
        error = relative_error(observation, expected)
        if error <= _TOLERANCE:
            return observation
        if not self.substitute:
            self.first_observation = sketch(observation)  # Judged once it is known what the policy was given.
            return observation
        self.report("observation", sketch(observation), sketch(expected))
        return self.in_place_of(observation, expected, error)

    def in_place_of(self, observation: Any, expected: Any, error: float) -> Any:
        self.has_parted = True
        if self.substitute and not (AT_THE_INNERMOST and error == float("inf")):
            return expected
        self.finish()
        return observation

    def before_step(self, action: Any, choice: Optional[Choice]) -> Any:
        if self.first_observation is not None and self.is_following:
            self.judge_first_observation(choice)
        if not self.is_following:
            return action
        recorded, sent = self.recorded["steps"][self.step], numbers_of(action)
        chosen = sent if self.substitute or choice is None or choice.value is None else choice.value
        wanted = tuple(recorded["numbers"])
        # If the environment does not clip for itself, clipping shows in its answer.
        is_same = sent == wanted or (AT_THE_INNERMOST and same_action(sent, clipped(wanted, self.bounds)))
        self.translated = None if same_action(chosen, sent) else f"chose {list(chosen)}, and {list(sent)} was sent"
        emit("followed", episode=self.index, step=self.step, numbers=wanted if is_same else chosen)
        reseed(mixed_seed(self.seed, self.step, 1))
        if sent == wanted or (self.translated and same_action(chosen, wanted)):
            return action
        if self.translated or len(sent) != len(wanted):
            self.finish()  # What the entry would send for the recorded choice is not known.
            return action
        return _shaped_like(action, clipped(wanted, self.bounds) if is_same else decode(recorded["action"]))

    def judge_first_observation(self, choice: Optional[Choice]) -> None:
        expected = decode(self.recorded["observation"])
        if choice and choice.observation is not None and relative_error(choice.observation, expected) <= _TOLERANCE:
            emit("untraceable", why="the entry prepares its observations outside of the environment")
        else:
            self.report("observation", self.first_observation, sketch(expected))
        self.finish()

    def after_step(self, observation: Any, reward: Any, done: bool) -> Any:
        if not self.is_following:
            if self.recorded.get("was_truncated") and self.step == len(self.recorded["steps"]) and not self.ending:
                self.report("time limit", "longer", f"{self.step} steps")
            self.ending = True if self.substitute else None  # What follows would show nothing, and may take long.
            return observation
        recorded = self.recorded["steps"][self.step]
        self.step += 1
        observation = self.compared(observation, reward, done, recorded)
        if AT_THE_INNERMOST:
            done = self.ending = recorded["done"]
        if done or self.step == len(self.recorded["steps"]):
            self.finish()
        self.seed_the_policy()
        return observation

    def compared(self, observation: Any, reward: Any, done: bool, recorded: Dict[str, Any]) -> Any:
        expected = decode(recorded["observation"])
        error, last_error = relative_error(observation, expected), self.last_error
        self.last_error = error
        if error > _TOLERANCE:
            if self.step < _DRIFT_AFTER_STEPS or error > _DRIFT_GROWTH * last_error:
                self.report("observation", sketch(observation), sketch(expected))
            return self.in_place_of(observation, expected, error)
        if recorded.get("done") not in (None, done):
            self.report_other_ending(done)
        elif relative_error(reward, decode(recorded["reward"])) > _TOLERANCE:
            self.report("reward", sketch(reward), sketch(decode(recorded["reward"])))
        return observation

    def report_other_ending(self, done: bool) -> None:
        if not (self.is_cut if done else self.recorded.get("was_truncated")):
            self.report("episode", _ENDINGS[done], _ENDINGS[not done])
        elif not done:
            self.report("time limit", "longer", f"{self.step} steps")
        elif self.step < len(self.recorded["steps"]):  # Otherwise the recorded loop had that limit itself.
            self.report("time limit", f"{self.step} steps", "longer")

    def report(self, what: str, seen: str, expected: str) -> None:
        if not self.has_parted:
            where = {"episode": self.index, "step": self.step}
            emit("parted", what=what, seen=seen, expected=expected, translated=self.translated, **where)

    def on_left(self) -> None:
        if self.is_following and self.step and AT_THE_INNERMOST:
            self.report("time limit", f"{self.step} steps", "longer")
        self.finish()

    def finish(self) -> None:
        if self.is_following:
            self.is_following = False
            tracing.episodes_followed += 1
            emit("episode-followed", episode=self.index)
            if tracing.episodes_followed == len(JOB["follow"]["episodes"]):
                tracing.end()


def _shaped_like(own: Any, recorded: Any) -> Any:
    import numpy

    if isinstance(own, (int, float)):
        return type(own)(numpy.asarray(recorded).item())
    if isinstance(own, (numpy.ndarray, numpy.generic)):
        return numpy.asarray(recorded, own.dtype).reshape(own.shape)[()]
    return recorded


def trace_for(index: int, is_vector: bool) -> Trace:
    seed, follow = (FIRST_SEED or 0) + index, JOB.get("follow")
    if "record" in JOB:
        # A wide vector would fill the trace with the first few steps of each episode.
        is_crowded = AT_THE_INNERMOST and len(tracing.under_way - {index}) >= _MOST_AT_ONCE
        return Trace(index, seed) if is_crowded else _Recorder(index, seed)
    recorded = follow["episodes"].get(str(index)) if follow else None
    if follow and is_vector and not follow["substitute"]:
        emit("untraceable", why="the entry plays in a vector environment")
    elif recorded:
        return _Follower(index, seed if recorded["seed"] is None else recorded["seed"], recorded)
    return Trace(index, seed)


def is_to_answer(level: str) -> bool:
    """Whether the recorded observations wait for the first policy at this level: an "agent", or an "act" function."""
    return not tracing.has_answered and level in JOB.get("ask", {}).get("levels", ())


def answer_all(respond: _Respond) -> None:
    tracing.has_answered = True
    for offset in JOB["ask"]["offsets"]:
        answer_recorded_calls(respond, offset)
    if "follow" not in JOB:
        tracing.end()


def seed_of_recorded_call(policy: Any, level: str) -> Optional[int]:
    """None unless this policy's calls are being recorded."""
    if level not in JOB.get("record", {}).get("levels", ()) or tracing.recorded_policy not in (None, policy):
        return None
    tracing.recorded_policy = policy
    if this_thread.policy_seed is None:  # No environment is in sight to seed each step.
        reseed(mixed_seed(JOB["seed"], tracing.calls, 2))
    return this_thread.policy_seed


def record_call(seed: int, first: bool, reward: Any, observation: Any, action: Any, extras: Any = None) -> None:
    tracing.calls += 1
    values = {"reward": reward, "observation": observation, "extras": extras}
    tracing.emit_with("trace-call", values, seed=seed, first=first, numbers=numbers_of(action))
    if not tracing.steps:
        tracing.end_if_full(tracing.calls)


def answer_recorded_calls(respond: _Respond, offset: int) -> None:
    answers, error = answers_of(respond, offset)
    if error:
        emit("untraceable", why=f"the policy does not take the recorded observations: {type(error).__name__}")
    else:
        emit("answers", numbers=answers)


def answers_of(respond: _Respond, offset: int) -> Tuple[List[Any], Optional[Exception]]:
    """Puts the recorded observations to a policy until it raises. With an offset of 0 it gets the recorded seeds."""
    answers: List[Any] = []
    seed, this_thread.unwatched = this_thread.policy_seed, True
    try:
        for call in JOB["ask"]["calls"]:
            reseed(mixed_seed(call["seed"], offset) if offset else call["seed"])
            args, kwargs = decode(call.get("extras")) or ((), {})
            reward, observation = decode(call["reward"]), decode(call["observation"])
            answers.append(numbers_of(respond(call["first"], reward, observation, *args, **kwargs)))
    except Exception as error:
        return answers, error
    finally:
        this_thread.unwatched = False
        if seed is not None:
            reseed(seed)
    return answers, None
