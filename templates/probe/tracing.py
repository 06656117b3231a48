"""Traces: recording what was played under a seed, and following a recorded one.

To follow a trace, the environment gets the recorded action whatever the entry chose. So one near tie cannot make two
episodes part for good, and each of the entry's choices is made on the observation that the recorded one was made on.
"""

from typing import Any, Callable, Dict, List, Optional

from .evidence import JOB, emit, this_thread
from .seeds import mixed_seed, reseed
from .shares import Choice
from .values import arrays_in, decode, encode, numbers_of, relative_error, same_action, sketch

# From whether an episode begins, a reward, an observation and perhaps the call's other arguments to an action.
_Respond = Callable[..., Any]
_TOLERANCE = 1e-5
_MAX_TRACE_BYTES = 16 * 2**20
_DRIFT_AFTER_STEPS = 20
_DRIFT_GROWTH = 30  # Rounding errors grow from step to step by less than this factor. A real difference comes at once.


class _Tracing:
    def __init__(self) -> None:
        self.steps = self.calls = self.bytes = self.episodes_followed = 0
        self.recorded_policy: Any = None
        self.has_answered = self.is_over = False

    def end(self) -> None:
        if not self.is_over:
            self.is_over = True
            emit("enough")
            if JOB.get("leave"):
                raise SystemExit(0)

    def emit_with(self, event: str, values: Dict[str, Any], **fields: Any) -> None:
        if self.is_over:
            return
        try:
            emit(event, **{name: encode(value) for name, value in values.items()}, **fields)
        except TypeError as error:
            emit("untraceable", why=str(error))
            self.end()
        self.bytes += sum(array.nbytes for array in arrays_in(list(values.values())))

    def end_if_full(self, count: int) -> None:
        if count >= JOB["record"]["steps"] or self.bytes > _MAX_TRACE_BYTES:
            self.end()


tracing = _Tracing()


class Trace:
    """One environment's episode, from its reset, in a run that neither records nor follows."""

    def __init__(self, index: int, seed: int) -> None:
        self.index, self.seed, self.step = index, seed, 0

    def on_reset(self, environment: Any, observation: Any) -> Any:
        """Returns the observation that the entry gets."""
        return observation

    def before_step(self, action: Any, choice: Optional[Choice]) -> Any:
        """Returns the action that the environment gets."""
        return action

    def after_step(self, observation: Any, reward: Any, done: Any) -> Any:
        return observation

    def on_left(self) -> None:
        pass


class _Recorder(Trace):
    def on_reset(self, environment: Any, observation: Any) -> Any:
        kind = [type(environment).__module__, type(environment).__name__]
        tracing.emit_with("trace-reset", {"observation": observation}, episode=self.index, environment=kind)
        reseed(mixed_seed(self.seed, 0))
        return observation

    def before_step(self, action: Any, choice: Optional[Choice]) -> Any:
        self.action = action
        reseed(mixed_seed(self.seed, self.step, 1))
        return action

    def after_step(self, observation: Any, reward: Any, done: Any) -> Any:
        self.step += 1
        tracing.steps += 1
        values = {"action": self.action, "observation": observation, "reward": reward}
        tracing.emit_with("trace-step", values, episode=self.index, numbers=numbers_of(self.action))
        tracing.end_if_full(tracing.steps)
        reseed(mixed_seed(self.seed, self.step))
        return observation


class _Follower(Trace):
    """With `substitute`, the entry also gets the recorded observations, for an environment that cannot be seeded."""

    def __init__(self, index: int, seed: int, recorded: Dict[str, Any]) -> None:
        super().__init__(index, seed)
        self.recorded, self.substitute = recorded, JOB["follow"]["substitute"]
        self.is_following = True
        self.first_observation: Any = None
        self.last_error = 0.0
        self.translated: Optional[str] = None  # How the last choice differed from the action that was sent for it.

    def on_reset(self, environment: Any, observation: Any) -> Any:
        reseed(mixed_seed(self.seed, 0))
        expected = decode(self.recorded["observation"])
        if relative_error(observation, expected) <= _TOLERANCE:
            return observation
        if self.substitute:
            return expected
        self.first_observation = sketch(observation)  # Judged once it is known what the policy was given.
        return observation

    def before_step(self, action: Any, choice: Optional[Choice]) -> Any:
        if self.first_observation is not None and self.is_following:
            self.judge_first_observation(choice)
        if not self.is_following:
            return action
        recorded, sent = self.recorded["steps"][self.step], numbers_of(action)
        chosen = sent if self.substitute or choice is None or choice.value is None else choice.value
        wanted = tuple(recorded["numbers"])
        self.translated = None if same_action(chosen, sent) else f"chose {list(chosen)}, and {list(sent)} was sent"
        emit("followed", episode=self.index, step=self.step, numbers=wanted if sent == wanted else chosen)
        reseed(mixed_seed(self.seed, self.step, 1))
        if sent == wanted or (self.translated and same_action(chosen, wanted)):
            return action
        if self.translated or len(sent) != len(wanted):
            self.on_left()  # What the entry would send for the recorded choice is not known.
            return action
        return _shaped_like(action, decode(recorded["action"]))

    def judge_first_observation(self, choice: Optional[Choice]) -> None:
        expected = decode(self.recorded["observation"])
        if choice and choice.observation is not None and relative_error(choice.observation, expected) <= _TOLERANCE:
            emit("untraceable", why="the entry prepares its observations outside of the environment")
        else:
            self.report("observation", self.first_observation, sketch(expected))
        self.on_left()

    def after_step(self, observation: Any, reward: Any, done: Any) -> Any:
        if not self.is_following:
            return observation
        recorded = self.recorded["steps"][self.step]
        self.step += 1
        expected = decode(recorded["observation"])
        error = relative_error(observation, expected)
        if error > _TOLERANCE and self.substitute:
            observation = expected
        elif error > _TOLERANCE:
            if self.step < _DRIFT_AFTER_STEPS or error > _DRIFT_GROWTH * self.last_error:
                self.report("observation", sketch(observation), sketch(expected))
            self.on_left()
        elif relative_error(reward, decode(recorded["reward"])) > _TOLERANCE:
            self.report("reward", sketch(reward), sketch(decode(recorded["reward"])))
        self.last_error = error
        if done or self.step == len(self.recorded["steps"]):
            self.on_left()
        reseed(mixed_seed(self.seed, self.step))
        return observation

    def report(self, what: str, seen: str, expected: str) -> None:
        where = {"episode": self.index, "step": self.step}
        emit("parted", what=what, seen=seen, expected=expected, translated=self.translated, **where)

    def on_left(self) -> None:
        if self.is_following:
            self.is_following = False
            tracing.episodes_followed += 1
            if tracing.episodes_followed == len(JOB["follow"]["episodes"]):
                tracing.end()


def _shaped_like(own: Any, recorded: Any) -> Any:
    import numpy

    if isinstance(own, (int, float)):
        return type(own)(numpy.asarray(recorded).item())
    if isinstance(own, (numpy.ndarray, numpy.generic)):
        return numpy.asarray(recorded, own.dtype).reshape(own.shape)[()]
    return recorded


def trace_for(index: int, seed: int, is_vector: bool) -> Trace:
    if "record" in JOB:
        return _Recorder(index, seed)
    follow = JOB.get("follow")
    if follow and is_vector and not follow["substitute"]:
        emit("untraceable", why="the entry plays in a vector environment")
    elif follow and follow["episodes"].get(str(index), {}).get("steps"):
        return _Follower(index, seed, follow["episodes"][str(index)])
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
    """Puts the recorded observations to a policy. With an offset of 0 it gets the recorded seeds too."""
    answers: List[Any] = []
    seed, this_thread.unwatched = this_thread.policy_seed, True
    try:
        for call in JOB["ask"]["calls"]:
            reseed(mixed_seed(call["seed"], offset) if offset else call["seed"])
            args, kwargs = decode(call.get("extras")) or ((), {})
            reward, observation = decode(call["reward"]), decode(call["observation"])
            answers.append(numbers_of(respond(call["first"], reward, observation, *args, **kwargs)))
    except Exception as error:
        emit("untraceable", why=f"the policy does not take the recorded observations: {type(error).__name__}")
        return
    finally:
        this_thread.unwatched = False
        if seed is not None:
            reseed(seed)
    emit("answers", numbers=answers)
