"""Holds an action to its space, whether Gym's or Gymnasium's."""

from typing import Any

from .evidence import emit
from .values import clipped, numbers_of, same_action, sketch

_MOST_REPORTED = 10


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


def require_unmasked(action: Any, space: Any, masks: Any) -> None:
    """For an action that `legal_action` returned. The masks of several choices follow one another."""
    import numpy

    if masks is None or isinstance(masks, dict):
        return
    has_parts = isinstance(masks, (list, tuple)) and len(masks) and numpy.ndim(masks[0])
    allowed, choices = numpy.hstack(masks) if has_parts else numpy.ravel(masks), numpy.ravel(action)
    if choices.dtype.kind not in "biu":
        return
    sizes = numpy.ravel(getattr(space, "nvec", [len(allowed) // len(choices)] * len(choices)))
    places = numpy.cumsum(sizes) - sizes + choices - numpy.ravel(getattr(space, "start", 0))
    if (
        sizes.sum() == len(allowed)
        and allowed.any()
        and not all(0 <= at < len(allowed) and allowed[at] for at in places)
    ):
        raise ValueError("the mask of legal actions forbids it")


class _Outside:
    count = 0


def look_at_action(environment: Any, action: Any) -> None:
    """Reports the first few actions that lie outside the space of the innermost environment."""
    space = getattr(environment, "action_space", None)
    kind, numbers = type(space).__name__, numbers_of(action)
    if _Outside.count == _MOST_REPORTED or space is None or any(isinstance(number, str) for number in numbers):
        return
    is_illegal, is_beyond = any(number != number for number in numbers), False
    if kind == "Discrete" and len(numbers) == 1:
        is_illegal = not 0 <= numbers[0] - getattr(space, "start", 0) < space.n
    elif kind == "Box":
        is_beyond = not same_action(numbers, clipped(numbers, (numbers_of(space.low), numbers_of(space.high))))
    if is_illegal or is_beyond:
        _Outside.count += 1
        emit("outside-space", action=sketch(action), space=str(space)[:200], is_illegal=is_illegal)
