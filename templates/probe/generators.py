"""The random generators that a program keeps for itself, which seeding the global ones does not reach.

A policy that samples from one with a fixed seed makes the same choices in every run, and looks greedy. In a run with
`moved`, such generators get other seeds, which shows the choices that are left to chance.
"""

import gc
import random
import sys
import traceback
import types
from typing import Any, Iterable, List

from ..loader.hooks import _when_imported, _wrap
from .evidence import JOB

_KINDS = ("Generator", "RandomState", "Random")
_LIBRARIES = ("numpy", "torch", "random")
_FAR_APART = 1000003


class _Moving:
    is_done = not JOB.get("moved")


def generators_among(values: Iterable[Any]) -> List[Any]:
    by_kind = {}
    found = {}
    for value in values:
        kind = type(value)
        if kind not in by_kind:
            by_kind[kind] = kind.__name__ in _KINDS and str(kind.__module__).startswith(_LIBRARIES)
        if by_kind[kind]:
            found[id(value)] = value
    return list(found.values())


def seed_generator(generator: Any, seed: int) -> None:
    if hasattr(generator, "bit_generator"):
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
    elif hasattr(generator, "manual_seed"):
        generator.manual_seed(seed)
    else:
        generator.seed(seed)


def move_private_generators(environment: Any = None) -> None:
    """Once, as play begins. By then a program has drawn what it means to keep, such as a fixed projection."""
    if _Moving.is_done:
        return
    _Moving.is_done = True
    objects = gc.get_objects()
    in_frames = [value for frame, _ in traceback.walk_stack(sys._getframe()) for value in frame.f_locals.values()]
    game_kinds = {kind for kind in set(map(type, objects)) if any(map(_is_watched_class, type.mro(kind)))}
    games = [one for one in objects if type(one) in game_kinds]
    kept = [value for game in (environment, *games) for value in getattr(game, "__dict__", {}).values()]
    kept += [vars(random).get("_inst"), sys.modules["numpy"].random.mtrand._rand] if "numpy" in sys.modules else []
    spared = set(map(id, kept))
    for number, generator in enumerate(generators_among([*gc.get_referents(*objects), *in_frames])):
        if id(generator) not in spared:
            seed_generator(generator, JOB["moved"] * _FAR_APART + number)


def _is_watched_class(kind: Any) -> bool:
    step = vars(kind).get("step")
    return isinstance(step, types.FunctionType) and hasattr(step, "_rlsubmit_wrapper")


def _other_key(original: Any, seed: Any, *args: Any, **kwargs: Any) -> Any:
    return original(seed + JOB["moved"] * _FAR_APART if type(seed) is int else seed, *args, **kwargs)


def _patch_jax(module: Any) -> None:
    for name in ("PRNGKey", "key"):
        _wrap(module, name, _other_key)


def move_jax_keys() -> None:
    """A key is a value, so it can be changed only where it is made."""
    if JOB.get("moved"):
        _when_imported("jax.random".__eq__, _patch_jax)
