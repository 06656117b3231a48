"""Holds an action to its space, whether Gym's or Gymnasium's."""

from typing import Any


def legal_action(action: Any, space: Any) -> Any:
    """Returns it as the space has it, or raises. A continuous action is clipped to its bounds."""
    import numpy

    kind = next((one.__name__ for one in type(space).__mro__ if one.__module__.startswith("gym")), None)
    if kind == "Dict":
        action = {key: legal_action(action[key], space.spaces[key]) for key in {*action, *space.spaces}}
    elif kind == "Tuple" and len(action) == len(space.spaces):
        action = tuple(map(legal_action, action, space.spaces))
    elif kind in ("Box", "Discrete", "MultiDiscrete", "MultiBinary"):
        numbers = numpy.asarray(action).reshape(space.shape)
        if numbers.dtype.kind not in "biuf" or not numpy.isfinite(numbers).all():
            raise ValueError("it is not made of finite numbers")
        if kind == "Box":
            return numpy.asarray(numpy.clip(numbers, space.low, space.high), space.dtype)
        action = numbers.astype(space.dtype)
        if (action != numbers).any():
            raise ValueError(f"it is not in {space}")
        action = int(action) if kind == "Discrete" else action
    if hasattr(space, "contains") and not space.contains(action):
        raise ValueError(f"it is not in {space}")
    return action
