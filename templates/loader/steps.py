"""What `reset` and `step` return, in the conventions of Gym, Gymnasium, dm_env, TF-Agents, Dopamine and Coach."""

from typing import Any, NamedTuple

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


def _is_set(flag: Any) -> bool:
    """Also for the flags of several agents, which must all be set."""
    import numpy

    return flag if isinstance(flag, bool) else bool(numpy.all(list(flag.values()) if isinstance(flag, dict) else flag))
