"""Holding the live weights to the manifest's digests."""

import hashlib
from typing import Any, Callable, Dict, Optional, Sequence, Set, Tuple

from .base import RestoreError, _failure, _Restores, _tell

_Shape = Tuple[int, ...]
_Weights = Dict[str, Tuple[_Shape, str]]  # By name: shape and sha256.
_NAMES_SHOWN = 20


def _recorded(manifest: Dict[str, Any], *roles: str) -> _Weights:
    """The manifest's tensors with the given roles, or else all of them."""
    return {t["name"]: (tuple(t["shape"]), t["sha256"]) for t in manifest["tensors"] if not roles or t["role"] in roles}


def _weigh(arrays: Dict[str, Any]) -> _Weights:
    import numpy

    weights = {}
    for name, value in arrays.items():
        array = numpy.asarray(value)
        if array.dtype.kind not in "OSU":
            weights[name] = (array.shape, hashlib.sha256(array.tobytes()).hexdigest())
    return weights


def _size_in_training(reshaped: Sequence[Tuple[_Shape, _Shape]], axis: int, live_size: Optional[int]) -> Optional[int]:
    """What a number of actions or inputs was in training, going by the (trained, live) shapes that differ.

    With 3 live actions, an output layer that went from (512, 102) to (512, 153) was trained with 2. Returns None unless
    every shape differs on `axis` alone, and all give the same whole number.
    """
    if not live_size:
        return None
    answers = set()
    for trained, live in reshaped:
        if not live or len(trained) != len(live):
            return None
        differing_axes = [index for index in range(len(live)) if trained[index] != live[index]]
        units_each, remainder = divmod(live[axis], live_size)
        if differing_axes != [axis % len(live)] or remainder or not units_each or trained[axis] % units_each:
            return None
        answers.add(trained[axis] // units_each)
    return answers.pop() if len(answers) == 1 else None


class _Specs:
    """The shapes of observations and the number of actions, in training and now, where known."""

    def __init__(self, trained_shape: Any = None, live_shape: Any = None, live_actions: Any = None) -> None:
        self.trained_shape = None if trained_shape is None else tuple(map(int, trained_shape))
        self.live_shape = None if live_shape is None else tuple(map(int, live_shape))
        self.live_actions = None if live_actions is None else int(live_actions)
        self.trained_actions = self.live_actions

    def differ(self) -> bool:
        if self.trained_actions != self.live_actions:
            return True
        return None not in (self.trained_shape, self.live_shape) and self.trained_shape != self.live_shape

    def infer_training(self, reshaped: Sequence[Tuple[_Shape, _Shape]]) -> None:
        """Fill in training's side from the (trained, live) shapes of the weights that differ."""
        self.trained_actions = _size_in_training(reshaped, -1, self.live_actions) or self.trained_actions
        if self.trained_shape is None and self.live_shape and len(self.live_shape) == 1:
            inputs = _size_in_training(reshaped, 0, self.live_shape[0])
            self.trained_shape = (inputs,) if inputs else None

    def mismatch(self, problems: str = "", **details: Any) -> RestoreError:
        if self.live_shape is not None or self.live_actions:
            problems += " Trained with: {}.".format(_describe_specs(self.trained_shape, self.trained_actions))
            problems += " Now: {}.".format(_describe_specs(self.live_shape, self.live_actions))
        if self.differ():
            return _failure("spec-mismatch", "The environment does not fit the agent." + problems, **details)
        return _failure("weights-mismatch", "The live agent differs from the checkpoint." + problems, **details)


def _actions_mismatch(trained: int, live: int) -> RestoreError:
    specs = _Specs(live_actions=live)
    specs.trained_actions = trained
    return specs.mismatch()


def _describe_specs(shape: Optional[_Shape], actions: Optional[int]) -> str:
    known = []
    if shape is not None:
        known.append("observations {}".format(shape))
    if actions:
        known.append("{} actions".format(actions))
    return ", ".join(known)


def _reshaped(stored: _Weights, live: _Weights) -> Dict[str, Tuple[_Shape, _Shape]]:
    """The (trained, live) shapes of the weights whose shape differs."""
    shapes = {name: (stored[name][0], live[name][0]) for name in sorted(set(stored) & set(live))}
    return {name: pair for name, pair in shapes.items() if pair[0] != pair[1]}


def _compare(stored: _Weights, needed: Set[str], live: _Weights, specs: _Specs, values: bool = True) -> None:
    """Raise unless every live variable is among the stored ones, and every needed one is live."""
    reshaped = _reshaped(stored, live)
    same_shape = sorted(set(stored) & set(live) - set(reshaped))
    found = {
        "missing": ["{} {}".format(name, live[name][0]) for name in sorted(set(live) - set(stored))],
        "extra": ["{} {}".format(name, stored[name][0]) for name in sorted(needed - set(live))],
        "reshaped": ["{} {} -> {}".format(name, *shapes) for name, shapes in reshaped.items()],
        "changed": [name for name in same_shape if values and stored[name] != live[name]],
    }
    if live and not any(found.values()) and not specs.differ():
        return
    labels = {
        "missing": "Missing from the checkpoint",
        "extra": "Extra in the checkpoint",
        "reshaped": "Reshaped",
        "changed": "With other values",
    }
    problems = [" {}: {}.".format(labels[key], ", ".join(found[key][:_NAMES_SHOWN])) for key in labels if found[key]]
    specs.infer_training(list(reshaped.values()))
    raise specs.mismatch("".join(problems) if live else " It has no weights.", **found)


def _prove(
    stored: _Weights, needed: Set[str], read: Callable[[], _Weights], specs: _Specs, keep: bool = True
) -> Callable[[], None]:
    """Checks the live weights, and returns a function that checks them again.

    A test calls that function after each episode. Without `keep`, it does so only for as long as the caller holds it.
    """
    live = read()
    _compare(stored, needed, live, specs)

    def again() -> None:
        _compare(stored, needed, read(), specs)

    _Restores.any = True
    _tell("restored", digests=[digest for _, digest in live.values()], check=again, keep=keep)
    return again
