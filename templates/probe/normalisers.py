"""Finds a wrapper whose normaliser goes on learning, or never got training's statistics, whoever wrote it.

The same short episode is played three times. Whatever a wrapper remembers of a few steps is the same in the last two.
If they still differ, and the wrapper's arrays have changed, it is accumulating.
"""

import contextlib
from typing import Any, Dict, List

from ..loader.steps import _is_set, _read_reset, _read_step
from .evidence import report_slip, this_thread
from .generators import generators_among, seed_generator
from .seeds import reseed
from .values import arrays_in

_STEPS = 10
_FIX = "Give it the statistics that training saved, and stop it from updating them."


class _Looking:
    is_done = False


def look_at_normalisers(environment: Any) -> None:
    """Once. The environment must be between episodes."""
    layers = _layers_of(environment)
    if _Looking.is_done or len(layers) < 2:
        return
    _Looking.is_done, this_thread.unwatched, game_over = True, True, vars(environment).get("game_over")
    with contextlib.suppress(Exception):  # It may take no seed, or have no action space to draw from.
        _judge(layers)
    this_thread.unwatched = False
    if game_over is not None:
        environment.game_over = game_over


def _layers_of(environment: Any) -> List[Any]:
    own = getattr(environment, "__dict__", {})
    inner = next((own[name] for name in ("env", "environment") if hasattr(own.get(name), "step")), None)
    return [environment, *([] if inner is None else _layers_of(inner))]


def _judge(layers: List[Any]) -> None:
    wrappers, arrays = layers[:-1], _arrays_of(layers[:-1])
    if not arrays:
        return
    actions = [layers[0].action_space.sample() for _ in range(_STEPS)]
    _play(layers, actions)
    before, arrays = _play(layers, actions), _arrays_of(wrappers)
    after, later = _play(layers, actions), _arrays_of(wrappers)
    changed = [name for name in arrays if name in later and arrays[name].tobytes() != later[name].tobytes()]
    if changed and before != after and _play(layers[-1:], []) == _play(layers[-1:], []):
        message = f"A wrapper goes on learning while the agent plays: {changed[0]} changes its observations."
        report_slip("training-mode", message, _FIX)
    for name, mean in later.items():
        spread = next((later[one] for one in (name[:-4] + "var", name[:-4] + "std") if one in later), None)
        is_fresh = spread is not None and mean.size > 1 and not mean.any() and (spread == 1).all()
        if name.endswith("mean") and is_fresh:
            report_slip("normaliser-missing", f"{name} is still zero, so the normaliser starts afresh.", _FIX)


def _play(layers: List[Any], actions: List[Any]) -> List[bytes]:
    environment = layers[0]
    reseed(0)
    for generator in generators_among(value for layer in layers for value in vars(layer).values()):
        seed_generator(generator, 0)
    try:
        observations = [_read_reset(environment.reset(seed=0))]
    except TypeError:
        observations = [_read_reset(environment.reset())]
    seen = [array.tobytes() for array in arrays_in(observations)]
    for action in actions:
        step = _read_step(environment, environment.step(action))
        seen += [array.tobytes() for array in arrays_in(step.observation)]
        if _is_set(step.done):
            break
    return seen


def _arrays_of(wrappers: List[Any]) -> Dict[str, Any]:
    """Copies of the wrappers' own arrays of floats, and of those in the objects that they hold."""
    import numpy

    found = {}
    for wrapper in wrappers:
        held = {f"{type(wrapper).__name__}.{name}": value for name, value in vars(wrapper).items()}
        for name, value in list(held.items()):
            if not hasattr(value, "step") and not hasattr(value, "sample"):  # Neither an environment nor a space.
                inner = value if isinstance(value, dict) else getattr(value, "__dict__", {})
                held.update({f"{name}.{key}": item for key, item in inner.items()})
        arrays = {name: value for name, value in held.items() if isinstance(value, numpy.ndarray)}
        found.update({name: array.copy() for name, array in arrays.items() if array.dtype.kind == "f"})
    return found
