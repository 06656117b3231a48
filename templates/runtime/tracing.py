"""Traces: recording what was played under a seed, and following a recorded one.

To follow a trace, the environment gets the recorded action whatever the entry chose. So one near tie cannot make two
episodes part for good, and each of the entry's choices is made on the observation that the recorded one was made on.
"""

from typing import Any, Callable, Dict, List, Optional

from .evidence import _JOB, _emit, _here
from .seeds import _mixed, _reseed
from .shares import _Choice
from .values import _arrays, _decoded, _encoded, _error, _numbers, _same_action, _sketch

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
            _emit("enough")
            if _JOB.get("leave"):
                raise SystemExit(0)

    def emit_with(self, event: str, values: Dict[str, Any], **fields: Any) -> None:
        if self.is_over:
            return
        try:
            _emit(event, **{name: _encoded(value) for name, value in values.items()}, **fields)
        except TypeError as error:
            _emit("untraceable", why=str(error))
            self.end()
        self.bytes += sum(array.nbytes for array in _arrays(list(values.values())))

    def end_if_full(self, count: int) -> None:
        if count >= _JOB["record"]["steps"] or self.bytes > _MAX_TRACE_BYTES:
            self.end()


_tracing = _Tracing()


class _Trace:
    """One environment's episode, from its reset, in a run that neither records nor follows."""

    def __init__(self, index: int, seed: int) -> None:
        self.index, self.seed, self.step = index, seed, 0

    def on_reset(self, environment: Any, observation: Any) -> Any:
        """Returns the observation that the entry gets."""
        return observation

    def before_step(self, action: Any, choice: Optional[_Choice]) -> Any:
        """Returns the action that the environment gets."""
        return action

    def after_step(self, observation: Any, reward: Any, done: Any) -> Any:
        return observation

    def on_left(self) -> None:
        pass


class _Recorder(_Trace):
    def on_reset(self, environment: Any, observation: Any) -> Any:
        kind = [type(environment).__module__, type(environment).__name__]
        _tracing.emit_with("trace-reset", {"observation": observation}, episode=self.index, environment=kind)
        _reseed(_mixed(self.seed, 0))
        return observation

    def before_step(self, action: Any, choice: Optional[_Choice]) -> Any:
        self.action = action
        _reseed(_mixed(self.seed, self.step, 1))
        return action

    def after_step(self, observation: Any, reward: Any, done: Any) -> Any:
        self.step += 1
        _tracing.steps += 1
        values = {"action": self.action, "observation": observation, "reward": reward}
        _tracing.emit_with("trace-step", values, episode=self.index, numbers=_numbers(self.action))
        _tracing.end_if_full(_tracing.steps)
        _reseed(_mixed(self.seed, self.step))
        return observation


class _Follower(_Trace):
    """With `substitute`, the entry also gets the recorded observations, for an environment that cannot be seeded."""

    def __init__(self, index: int, seed: int, recorded: Dict[str, Any]) -> None:
        super().__init__(index, seed)
        self.recorded, self.substitute = recorded, _JOB["follow"]["substitute"]
        self.is_following = True
        self.first_observation: Any = None
        self.last_error = 0.0
        self.translated: Optional[str] = None  # How the last choice differed from the action that was sent for it.

    def on_reset(self, environment: Any, observation: Any) -> Any:
        _reseed(_mixed(self.seed, 0))
        expected = _decoded(self.recorded["observation"])
        if _error(observation, expected) <= _TOLERANCE:
            return observation
        if self.substitute:
            return expected
        self.first_observation = _sketch(observation)  # Judged once it is known what the policy was given.
        return observation

    def before_step(self, action: Any, choice: Optional[_Choice]) -> Any:
        if self.first_observation is not None and self.is_following:
            self.judge_first_observation(choice)
        if not self.is_following:
            return action
        recorded, sent = self.recorded["steps"][self.step], _numbers(action)
        chosen = sent if self.substitute or choice is None or choice.value is None else choice.value
        wanted = tuple(recorded["numbers"])
        self.translated = None if _same_action(chosen, sent) else f"chose {list(chosen)}, and {list(sent)} was sent"
        _emit("followed", episode=self.index, step=self.step, numbers=wanted if sent == wanted else chosen)
        _reseed(_mixed(self.seed, self.step, 1))
        if sent == wanted or (self.translated and _same_action(chosen, wanted)):
            return action
        if self.translated or len(sent) != len(wanted):
            self.on_left()  # What the entry would send for the recorded choice is not known.
            return action
        return _shaped_like(action, _decoded(recorded["action"]))

    def judge_first_observation(self, choice: Optional[_Choice]) -> None:
        expected = _decoded(self.recorded["observation"])
        if choice and choice.observation is not None and _error(choice.observation, expected) <= _TOLERANCE:
            _emit("untraceable", why="the entry prepares its observations outside of the environment")
        else:
            self.report("observation", self.first_observation, _sketch(expected))
        self.on_left()

    def after_step(self, observation: Any, reward: Any, done: Any) -> Any:
        if not self.is_following:
            return observation
        recorded = self.recorded["steps"][self.step]
        self.step += 1
        expected = _decoded(recorded["observation"])
        error = _error(observation, expected)
        if error > _TOLERANCE and self.substitute:
            observation = expected
        elif error > _TOLERANCE:
            if self.step < _DRIFT_AFTER_STEPS or error > _DRIFT_GROWTH * self.last_error:
                self.report("observation", _sketch(observation), _sketch(expected))
            self.on_left()
        elif _error(reward, _decoded(recorded["reward"])) > _TOLERANCE:
            self.report("reward", _sketch(reward), _sketch(_decoded(recorded["reward"])))
        self.last_error = error
        if done or self.step == len(self.recorded["steps"]):
            self.on_left()
        _reseed(_mixed(self.seed, self.step))
        return observation

    def report(self, what: str, seen: str, expected: str) -> None:
        where = {"episode": self.index, "step": self.step}
        _emit("parted", what=what, seen=seen, expected=expected, translated=self.translated, **where)

    def on_left(self) -> None:
        if self.is_following:
            self.is_following = False
            _tracing.episodes_followed += 1
            if _tracing.episodes_followed == len(_JOB["follow"]["episodes"]):
                _tracing.end()


def _shaped_like(own: Any, recorded: Any) -> Any:
    import numpy

    if isinstance(own, (int, float)):
        return type(own)(numpy.asarray(recorded).item())
    if isinstance(own, (numpy.ndarray, numpy.generic)):
        return numpy.asarray(recorded, own.dtype).reshape(own.shape)[()]
    return recorded


def _trace_for(index: int, seed: int, is_vector: bool) -> _Trace:
    if "record" in _JOB:
        return _Recorder(index, seed)
    follow = _JOB.get("follow")
    if follow and is_vector and not follow["substitute"]:
        _emit("untraceable", why="the entry plays in a vector environment")
    elif follow and follow["episodes"].get(str(index), {}).get("steps"):
        return _Follower(index, seed, follow["episodes"][str(index)])
    return _Trace(index, seed)


def _is_to_answer(level: str) -> bool:
    """Whether the recorded observations wait for the first policy at this level: an "agent", or an "act" function."""
    return not _tracing.has_answered and level in _JOB.get("ask", {}).get("levels", ())


def _answer_all(respond: _Respond) -> None:
    _tracing.has_answered = True
    for offset in _JOB["ask"]["offsets"]:
        _answer(respond, offset)
    if "follow" not in _JOB:
        _tracing.end()


def _seed_of_recorded_call(policy: Any, level: str) -> Optional[int]:
    """None unless this policy's calls are being recorded."""
    if level not in _JOB.get("record", {}).get("levels", ()) or _tracing.recorded_policy not in (None, policy):
        return None
    _tracing.recorded_policy = policy
    if _here.policy_seed is None:  # No environment is in sight to seed each step.
        _reseed(_mixed(_JOB["seed"], _tracing.calls, 2))
    return _here.policy_seed


def _record_call(seed: int, first: bool, reward: Any, observation: Any, action: Any, extras: Any = None) -> None:
    _tracing.calls += 1
    values = {"reward": reward, "observation": observation, "extras": extras}
    _tracing.emit_with("trace-call", values, seed=seed, first=first, numbers=_numbers(action))
    if not _tracing.steps:
        _tracing.end_if_full(_tracing.calls)


def _answer(respond: _Respond, offset: int) -> None:
    """Puts the recorded observations to a policy. With an offset of 0 it gets the recorded seeds too."""
    answers: List[Any] = []
    seed, _here.unwatched = _here.policy_seed, True
    try:
        for call in _JOB["ask"]["calls"]:
            _reseed(_mixed(call["seed"], offset) if offset else call["seed"])
            args, kwargs = _decoded(call.get("extras")) or ((), {})
            reward, observation = _decoded(call["reward"]), _decoded(call["observation"])
            answers.append(_numbers(respond(call["first"], reward, observation, *args, **kwargs)))
    except Exception as error:
        _emit("untraceable", why=f"the policy does not take the recorded observations: {type(error).__name__}")
        return
    finally:
        _here.unwatched = False
        if seed is not None:
            _reseed(seed)
    _emit("answers", numbers=answers)
