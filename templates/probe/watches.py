"""The watch on one environment: the actions that it receives, and the episodes that it plays."""

import contextlib
import inspect
import sys
import time
from typing import Any, Callable, Dict, List, Optional, Tuple

from ..loader.base import episodes
from ..loader.spaces import _action_count
from ..loader.steps import _has_info, _is_set, _read_reset, _read_step, _Step
from .choices import pending_choices
from .crashes import note_survival, watched_call
from .entry import loader
from .episodes import Episode, ledger
from .evidence import JOB, this_thread
from .generators import move_private_generators
from .legal import look_at_action
from .normalisers import look_at_normalisers
from .random_play import exhibits
from .restores import restores
from .seeds import FIRST_SEED, claim_episodes, mixed_seed, reseed
from .shares import Choice
from .tracing import Trace, trace_for
from .values import Numbers, fingerprint_of, numbers_of


class Watch:
    """A plain environment is watched as a vector of one."""

    def __init__(self, environment: Any) -> None:
        self.size: Optional[int] = getattr(environment, "num_envs", None)
        self.bounds = _action_bounds(environment)
        self.episodes: List[Optional[Episode]] = []  # Empty until it is first reset.
        self.fingerprints: List[Optional[int]] = []
        self.trace = Trace(0, 0)
        self.has_stepped = True  # Since the last reset. If not, the next reset takes the same seed.
        self.seed_to_give: Optional[int] = None
        self.is_stepping = False
        self.was_reset = False  # From inside the step that is under way.
        self.inner_step: Any = None  # The wrapped environment that answered last in this step, and its answer.
        self.innermost: Any = None  # The environment inside all wrappers, and the action that it got.
        self.answered_at: Optional[float] = None
        self.max_steps: Optional[int] = None
        # Random episodes disturb a loop that is not ours or a trainer's, so those get them only when rlsubmit asks.
        self.may_survey = hasattr(environment, "time_step_spec") or hasattr(environment, "reset_internal_state")

    def call(self, call: Callable[[], Any]) -> Any:
        this_thread.watch, self.was_reset = self, False
        try:
            return watched_call("environment", call)
        finally:
            this_thread.watch, self.seed_to_give = None, None

    def reset(self, environment: Any, original: Any, args: Tuple[Any, ...], kwargs: Dict[str, Any]) -> Any:
        for episode in filter(None, self.episodes):
            episode.leave()
        self.size = getattr(environment, "num_envs", None)
        result = self.call(lambda: self.seeded_reset(environment, original, args, kwargs))
        observation = _read_reset(result)
        given = self.begin(environment, observation)
        return result if given is observation else _with_observation(result, given, is_reset=True)

    def seeded_reset(self, environment: Any, original: Any, args: Tuple[Any, ...], kwargs: Dict[str, Any]) -> Any:
        """Called for each layer of wrappers. The seed goes to the first whose `reset` takes one."""
        if not self.was_reset and FIRST_SEED is not None and not (self.size and self.is_stepping):
            self.start_trace(environment)
        self.was_reset = True
        if self.seed_to_give is not None and "seed" in inspect.signature(original).parameters:
            takes_first = next(iter(inspect.signature(original).parameters)) == "seed"
            args, kwargs = args[takes_first:], dict(kwargs, seed=self.seed_to_give)
            self.seed_to_give = None
        return original(*args, **kwargs)

    def start_trace(self, environment: Any) -> None:
        index = self.trace.index
        if self.has_stepped:
            self.trace.on_left()
            index = claim_episodes(self.size or 1)
        self.trace, self.has_stepped = trace_for(index, bool(self.size)), False
        self.seed_to_give, self.trace.bounds = self.trace.seed, self.bounds
        reseed(mixed_seed(self.seed_to_give))
        with contextlib.suppress(Exception):  # Only older environments have this method.
            environment.seed(self.seed_to_give)
        with contextlib.suppress(Exception):
            environment.action_space.seed(self.seed_to_give)

    def begin(self, environment: Any, observation: Any) -> Any:
        observation = self.trace.on_reset(environment, observation)
        self.episodes = [Episode("environment") for _ in range(self.size or 1)]
        self.note_observation(observation)
        self.answered_at = None  # The entry may load its policy between the reset and the first action.
        return observation

    def note_observation(self, observation: Any) -> None:
        rows = observation if self.size and hasattr(observation, "tobytes") else [observation] * (self.size or 1)
        self.fingerprints = [fingerprint_of(row) for row in rows]

    def step(self, environment: Any, original: Callable[[Any], Any], action: Any) -> Any:
        # With one environment in a thread, all the time between two steps is the entry's, as an evaluator sees it.
        waited = None
        if self.answered_at and (this_thread.episode in self.episodes or this_thread.episode.side == "agent"):
            waited = time.perf_counter() - self.answered_at
        actions = self.split(action)
        choices = self.take_choices(actions)
        _require_known_action(environment, choices[0], actions[0])
        is_playing = any(self.episodes)
        move_private_generators(environment)
        self.innermost = environment, action
        sent = self.trace.before_step(action, None if self.size else choices[0]) if is_playing else action
        self.has_stepped, self.is_stepping = self.has_stepped or is_playing, True
        try:
            step, result = self.call(lambda: self.take_step(environment, original, sent))
        finally:
            self.is_stepping = False
        restarted = not self.size and (self.was_reset or _is_set(step.is_first))

        observation = step.observation
        if self.size or (is_playing and not _is_set(step.is_first)):
            self.trace.is_cut = is_truncated(self.inner_step[1] if isinstance(result, Exception) else result)
            observation = self.trace.after_step(observation, step.reward, not self.size and _is_set(step.done))
            step, result = self.overruled(environment, step, result)
            for index in range(len(self.episodes)):
                self.count(environment, index, step, choices[index], actions[index], waited)
        if restarted and (not any(self.episodes) or _is_set(step.is_first)):
            for episode in filter(None, self.episodes):
                episode.leave()
            observation = self.begin(environment, observation)
        self.note_observation(observation)
        self.answered_at = time.perf_counter()
        if isinstance(result, Exception):
            raise result
        return result if observation is step.observation else _with_observation(result, observation, is_reset=False)

    def overruled(self, environment: Any, step: _Step, result: Any) -> Tuple[_Step, Any]:
        """A trace that is followed may need the episode to end, or to go on."""
        ending = self.trace.ending
        if ending is None or self.size or type(result) is not tuple or ending == _is_set(step.done):
            return step, result
        if not ending:
            this_thread.unwatched = True
            environment.reset()
            this_thread.unwatched = False
        result = (*result[:2], *[ending] * max(1, len(result) - 3), *result[3:][-1:])
        return _read_step(environment, result), result

    def take_step(self, environment: Any, original: Callable[[Any], Any], action: Any) -> Tuple[_Step, Any]:
        """A kit's wrapper may end an episode by raising an exception of its own, which is then the result."""
        self.inner_step = None
        try:
            result = original(action)
        except Exception as error:
            step = self.inner_step and type(error).__module__ != "builtins" and _read_step(*self.inner_step)
            if not (step and not self.size and _is_set(step.done)):
                raise
            vars(error)["_rlsubmit_noted"] = True
            return step, error
        return _read_step(environment, result), result

    def split(self, action: Any) -> List[Numbers]:
        if not self.size:
            return [numbers_of(action)]
        if isinstance(action, dict):
            return [numbers_of({key: rows[index] for key, rows in action.items()}) for index in range(self.size)]
        numbers = numbers_of(action)
        width = len(numbers) // self.size
        return [numbers[index * width : (index + 1) * width] for index in range(self.size)]

    def take_choices(self, actions: List[Numbers]) -> List[Any]:
        batch = pending_choices.take_batch(actions) if self.size else None
        fingerprints = self.fingerprints or [None] * len(actions)
        return batch or [
            pending_choices.take(fingerprint, action) for fingerprint, action in zip(fingerprints, actions)
        ]

    def count(
        self, environment: Any, index: int, step: _Step, choice: Optional[Choice], action: Numbers, waited: Any
    ) -> None:
        episode = self.episodes[index]
        if episode is None:  # This vector environment spends a step on each reset.
            self.episodes[index] = Episode("environment")
            return
        reward, done = (step.reward[index], step.done[index]) if self.size else (step.reward, step.done)
        note_survival(episode)
        if choice and choice.episode:
            choice.episode.taken_by = episode
        episode.acted(choice, action, choice.seconds if choice and waited is None else waited, self.bounds)
        episode.rewarded(reward)
        if not self.size and choice and choice.value == action:
            look_at_action(*self.innermost)
        if _is_set(done):
            self.finish(environment, index)
        elif not self.size:
            exhibits.film(environment, episode)

    def finish(self, environment: Any, index: int = 0, total: Any = None, steps: Any = None) -> None:
        episode, self.episodes[index] = self.episodes[index], None
        if episode is None or not episode.is_open:
            return
        episode.finish(total, steps)
        if self.size:
            if _resets_in_the_same_step(environment):
                self.episodes[index] = Episode("environment")
            return
        exhibits.film(environment, episode)
        is_last = ledger.finished_in_environments == episodes()
        is_time = JOB.get("survey") or (self.may_survey and is_last)
        if is_time and restores.any and not self.was_reset:
            exhibits.survey(environment, self.max_steps)
            look_at_normalisers(environment)


def is_truncated(result: Any) -> bool:
    flag = result[3] if type(result) is tuple and len(result) > 3 else None
    return (flag.get("TimeLimit.truncated") if isinstance(flag, dict) else flag) is True


def _require_known_action(environment: Any, choice: Optional[Choice], action: Numbers) -> None:
    """Raises if a choice is handed on as it is, to an environment that has no such action."""
    if choice and choice.actions and choice.value == action:
        known = _action_count(environment)
        if known and known != choice.actions and action[0] >= known:
            raise loader._actions_mismatch(choice.actions, known)


def _resets_in_the_same_step(vector: Any) -> bool:
    mode = getattr(vector, "metadata", {}).get("autoreset_mode")
    if mode is not None:
        return "next" not in str(mode).lower()
    from_gymnasium = any(kind.__module__.startswith("gymnasium.") for kind in type(vector).__mro__)
    return not from_gymnasium or sys.modules["gymnasium"].__version__.startswith("0.")


def _with_observation(result: Any, observation: Any, is_reset: bool) -> Any:
    if hasattr(result, "step_type"):
        return result._replace(observation=observation)
    if hasattr(result, "next_state"):
        return result
    return observation if is_reset and not _has_info(result) else (observation, *result[1:])


def _action_bounds(environment: Any) -> Any:
    """The lowest and the highest continuous action, or None."""
    with contextlib.suppress(Exception):
        space = getattr(environment, "single_action_space", None) or environment.action_space
        return numbers_of(space.low), numbers_of(space.high)
    return None
