"""What `reset` and `step` return, in the conventions of Gym, Gymnasium, dm_env, TF-Agents, Dopamine and Coach."""

import contextlib
import time
from typing import Any, Dict, NamedTuple, Optional, Tuple

from .proof import _actions_mismatch
from .values import _numbers

_MASKS_NEEDED = "This policy needs the legal actions: act(observation, action_masks=masks)."
_FIRST, _LAST = 0, 2  # A time step's `step_type`.
_Step = NamedTuple("_Step", [("observation", Any), ("reward", Any), ("done", Any), ("is_first", Any)])


def _read_reset(result: Any) -> Any:
    if hasattr(result, "step_type"):
        return result.observation
    return result[0] if _has_info(result) else getattr(result, "next_state", result)


def _has_info(result: Any) -> bool:
    return type(result) is tuple and len(result) == 2 and isinstance(result[1], dict)


def _read_step(environment: Any, result: Any) -> _Step:
    """For a vector environment, each field has an item for each of its environments."""
    import numpy

    if hasattr(result, "step_type"):
        kind = numpy.asarray(result.step_type)
        return _Step(result.observation, result.reward, kind == _LAST, kind == _FIRST)
    if hasattr(result, "next_state"):
        return _Step(result.next_state, result.reward, result.game_over, False)
    flags = [flag.get("__all__", all(flag.values())) if isinstance(flag, dict) else flag for flag in result[2:4]]
    done = flags[0] if len(result) <= 4 else numpy.logical_or(*flags)
    if not hasattr(environment, "unwrapped"):
        done = getattr(environment, "game_over", done)  # Dopamine's wrappers also say `done` when a life is lost.
    return _Step(result[0], result[1], done, False)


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
        return _numbers(space.low), _numbers(space.high)
    return None


def _action_count(environment: Any) -> Optional[int]:
    with contextlib.suppress(AttributeError, TypeError):
        return int(environment.action_space.n)
    return None


def _require_actions(trained: Optional[int], environment: Any) -> None:
    live = _action_count(environment)
    if trained and live and trained != live:
        raise _actions_mismatch(trained, live)


def _masks_of(environment: Any) -> Dict[str, Any]:
    """The legal actions, as an argument for a policy, if the environment or one that it wraps knows them."""
    while environment is not None and not hasattr(environment, "action_masks"):
        environment = getattr(environment, "env", None)
    return {} if environment is None else {"action_masks": environment.action_masks()}


def _random_action(environment: Any) -> Any:
    import numpy

    if hasattr(environment, "action_space") and not hasattr(environment, "action_spec"):
        return environment.action_space.sample()
    spec = environment.action_spec()
    if numpy.issubdtype(spec.dtype, numpy.integer):
        return numpy.asarray(numpy.random.randint(spec.minimum, spec.maximum + 1, spec.shape), spec.dtype)
    return numpy.asarray(numpy.random.uniform(spec.minimum, spec.maximum, spec.shape), spec.dtype)


def _random_episode(environment: Any, max_steps: Optional[int], deadline: float) -> Tuple[float, bool]:
    """Returns a random policy's return, and whether its episode finished in time."""
    if hasattr(environment, "reset_internal_state"):  # Coach's name for it.
        environment.reset_internal_state(True)
    else:
        environment.reset()
    total, steps = 0.0, 0
    while time.time() < deadline:
        step = _read_step(environment, environment.step(_random_action(environment)))
        total, steps = total + float(step.reward), steps + 1
        if step.done or steps == max_steps:
            return total, True
    return total, False
