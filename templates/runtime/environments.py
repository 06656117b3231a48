"""Putting a watch on every environment.

`reset` and `step` are replaced in each subclass of Gym's, Gymnasium's, dm_env's and TF-Agents' base classes, also in
those that are defined later. Wrappers nest, and only the outermost call counts, as that is the one the entry makes.
"""

import contextlib
import functools
import weakref
from typing import Any, Dict

from .evidence import _EVIDENCE, _JOB, _here
from .hooks import _when_imported, _wrap
from .watches import _Watch

_BASE_CLASSES = {
    "gym.core": "Env",
    "gymnasium.core": "Env",
    "gymnasium.vector.vector_env": "VectorEnv",
    "dm_env._environment": "Environment",
    "tf_agents.environments.py_environment": "PyEnvironment",
}
_watches: Dict[int, _Watch] = {}  # By the environment's id, so that a copy of it, as in a search, has none.


def watch(environment: Any) -> Any:
    """Have rlsubmit watch an environment with `reset` and `step` that inherits from no library's. Returns it."""
    if _EVIDENCE:
        with contextlib.suppress(TypeError, AttributeError):  # A built-in type cannot be changed.
            _watch_class(type(environment))
    return environment


def _watch_on(environment: Any) -> _Watch:
    if id(environment) not in _watches:
        _watches[id(environment)] = _Watch(environment)
        with contextlib.suppress(TypeError):
            weakref.finalize(environment, _forget, id(environment)).atexit = False
    return _watches[id(environment)]


def _forget(key: int) -> None:
    for episode in filter(None, _watches.pop(key).episodes):
        if episode.agent_ended:
            episode.finish()


def _is_watched(environment: Any) -> bool:
    if _here.unwatched or _here.in_policy:  # A policy may plan in a simulator.
        return False
    is_batch = hasattr(type(environment), "batched") and environment.batched
    return not is_batch  # One of TF-Agents' only passes calls on to the environments that it holds.


def _on_reset(original: Any, environment: Any, *args: Any, **kwargs: Any) -> Any:
    reset = functools.partial(original, environment)
    if not _is_watched(environment):
        return reset(*args, **kwargs)
    if _here.watch:
        return _here.watch.seeded_reset(environment, reset, args, kwargs)
    return _watch_on(environment).reset(environment, reset, args, kwargs)


def _on_step(original: Any, environment: Any, *args: Any, **kwargs: Any) -> Any:
    if not _is_watched(environment) or not (args or kwargs):
        return original(environment, *args, **kwargs)
    if _here.watch:
        result = original(environment, *args, **kwargs)
        _here.watch.inner_step = environment, result
        return result
    if args:
        return _watch_on(environment).step(
            environment, lambda sent: original(environment, sent, *args[1:], **kwargs), args[0]
        )
    name = next(iter(kwargs))
    return _watch_on(environment).step(
        environment, lambda sent: original(environment, **dict(kwargs, **{name: sent})), kwargs[name]
    )


def _watch_class(kind: Any, reset: str = "reset") -> None:
    for name, around in ((reset, _on_reset), ("step", _on_step)):
        method = getattr(kind, name, None)
        # A subclass may copy a method's attributes along with its docstring, so the mark names the wrapper itself.
        if callable(method) and getattr(method, "_rlsubmit_wrapper", None) is not method:
            _wrap(kind, name, around)
            getattr(kind, name)._rlsubmit_wrapper = getattr(kind, name)


def _watch_family(base: Any) -> None:
    inherited = vars(base).get("__init_subclass__")

    def on_subclass(kind: Any, **kwargs: Any) -> None:
        if inherited:
            inherited.__func__(kind, **kwargs)
        else:
            super(base, kind).__init_subclass__(**kwargs)
        _watch_class(kind)

    base.__init_subclass__ = classmethod(on_subclass)  # type: ignore[arg-type]
    pending = [base]
    while pending:
        kind = pending.pop()
        _watch_class(kind)
        pending += type.__subclasses__(kind)


def _patch_base_class(module: Any) -> None:
    if hasattr(module, _BASE_CLASSES[module.__name__]):
        _watch_family(getattr(module, _BASE_CLASSES[module.__name__]))


def _unwatched(original: Any, *args: Any, **kwargs: Any) -> Any:
    _here.unwatched = True
    return original(*args, **kwargs)


def _patch_vector_workers(module: Any) -> None:
    """The environments in a vector's child processes are counted in the parent, where the policy is."""
    for name in ("_worker", "_worker_shared_memory", "_async_worker"):
        _wrap(module, name, _unwatched)


def _watch_environments() -> None:
    _when_imported(_BASE_CLASSES.__contains__, _patch_base_class)
    _when_imported(lambda name: name.endswith(".vector.async_vector_env"), _patch_vector_workers)
    if "follow" in _JOB:
        # The trace's outermost wrapper may be a class of the entrant's own, which no base class gives away.
        module_name, class_name = _JOB["follow"]["environment"]
        _when_imported(module_name.__eq__, lambda module: _watch_class(getattr(module, class_name, None)))
