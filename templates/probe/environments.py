"""Putting a watch on every environment.

`reset` and `step` are replaced in each subclass of Gym's, Gymnasium's, dm_env's and TF-Agents' base classes, also in
those that are defined later. Wrappers nest, and only one layer's calls count. Usually that is the outermost, whose
calls the entry makes. Beside an entrant's own evaluation it is the innermost, the one layer that both sides share.
"""

import contextlib
import functools
import weakref
from typing import Any, Callable, Dict, List, Optional

from ..loader.hooks import _when_imported, _wrap
from .entry import listens_to
from .episodes import record_episode
from .evidence import AT_THE_INNERMOST, JOB, this_thread
from .restores import restores
from .watches import Watch, is_truncated

_BASE_CLASSES = {
    "gym.core": "Env",
    "gymnasium.core": "Env",
    "gymnasium.vector.vector_env": "VectorEnv",
    "dm_env._environment": "Environment",
    "tf_agents.environments.py_environment": "PyEnvironment",
}
on_each_class: List[Callable[[Any], None]] = []  # Further patches for the classes that are watched.
_watches: Dict[int, Watch] = {}  # By the environment's id, so that a copy of it, as in a search, has none.


@listens_to("environment")
def _watch_instance(environment: Any) -> None:
    with contextlib.suppress(TypeError, AttributeError):  # A built-in type cannot be changed.
        watch_class(type(environment))


@listens_to("episode-begins")
def prepare_episode(environment: Any, max_steps: Optional[int]) -> None:
    """For a loop of the loader's or of a trainer's, which knows its environment and its limit on steps."""
    _watch_instance(environment)
    watch = watch_on(environment)
    watch.max_steps, watch.may_survey = max_steps, True


@listens_to("episode-ended")
def _conclude_episode(environment: Any, total: float, steps: int) -> None:
    """Such a loop also knows the episode's end and its return, even where the environment has shown neither."""
    restores.require()
    watch = watch_on(environment)
    if watch.episodes:
        watch.finish(environment, 0, total, steps)
    else:
        record_episode(total, steps)


def watch_on(environment: Any) -> Watch:
    if id(environment) not in _watches:
        _watches[id(environment)] = Watch(environment)
        with contextlib.suppress(TypeError):
            weakref.finalize(environment, _forget, id(environment)).atexit = False
    return _watches[id(environment)]


def _forget(key: int) -> None:
    for episode in filter(None, _watches.pop(key).episodes):
        if episode.agent_ended:
            episode.finish()


def _is_watched(environment: Any) -> bool:
    if this_thread.unwatched or this_thread.in_policy:  # A policy may plan in a simulator.
        return False
    is_batch = hasattr(type(environment), "batched") and environment.batched
    return not is_batch  # One of TF-Agents' only passes calls on to the environments that it holds.


def _wraps_another(environment: Any) -> bool:
    held = getattr(environment, "__dict__", {}).values()
    is_vector = any(kind.__name__ == "VectorEnv" for kind in type(environment).__mro__)
    return is_vector or any(
        one is not environment and hasattr(getattr(type(one), "step", None), "_rlsubmit_wrapper") for one in held
    )


def _passed_on(method: str, call: Callable[[], Any]) -> Any:
    """A wrapper's call, while the innermost environment is watched."""
    this_thread.outer_calls.append(method)
    try:
        result = call()
        if method == "step" and this_thread.stepped and is_truncated(result):
            this_thread.stepped[-1].on_truncated()
        return result
    finally:
        this_thread.outer_calls.pop()
        if not this_thread.outer_calls:
            this_thread.stepped = []


def _on_reset(original: Any, environment: Any, *args: Any, **kwargs: Any) -> Any:
    reset = functools.partial(original, environment)
    if not _is_watched(environment):
        return reset(*args, **kwargs)
    if this_thread.watch:
        return this_thread.watch.seeded_reset(environment, reset, args, kwargs)
    if AT_THE_INNERMOST and _wraps_another(environment):
        return _passed_on("reset", lambda: reset(*args, **kwargs))
    return watch_on(environment).reset(environment, reset, args, kwargs)


def _on_step(original: Any, environment: Any, *args: Any, **kwargs: Any) -> Any:
    if not _is_watched(environment) or not (args or kwargs):
        return original(environment, *args, **kwargs)
    if AT_THE_INNERMOST and not this_thread.watch and _wraps_another(environment):
        return _passed_on("step", lambda: original(environment, *args, **kwargs))
    if this_thread.watch:
        this_thread.watch.innermost = environment, next(iter((*args, *kwargs.values())))
        result = original(environment, *args, **kwargs)
        this_thread.watch.inner_step = environment, result
        return result
    if args:
        return watch_on(environment).step(
            environment, lambda sent: original(environment, sent, *args[1:], **kwargs), args[0]
        )
    name = next(iter(kwargs))
    return watch_on(environment).step(
        environment, lambda sent: original(environment, **dict(kwargs, **{name: sent})), kwargs[name]
    )


def watch_class(kind: Any, reset: str = "reset") -> None:
    for patch in on_each_class if kind else ():
        patch(kind)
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
        watch_class(kind)

    base.__init_subclass__ = classmethod(on_subclass)  # type: ignore[arg-type]
    pending = [base]
    while pending:
        kind = pending.pop()
        watch_class(kind)
        pending += type.__subclasses__(kind)


def _patch_base_class(module: Any) -> None:
    if hasattr(module, _BASE_CLASSES[module.__name__]):
        _watch_family(getattr(module, _BASE_CLASSES[module.__name__]))


def _unwatched(original: Any, *args: Any, **kwargs: Any) -> Any:
    this_thread.unwatched = True
    return original(*args, **kwargs)


def _patch_vector_workers(module: Any) -> None:
    """The environments in a vector's child processes are counted in the parent, where the policy is."""
    for name in ("_worker", "_worker_shared_memory", "_async_worker"):
        _wrap(module, name, _unwatched)


def watch_environments() -> None:
    _when_imported(_BASE_CLASSES.__contains__, _patch_base_class)
    if not AT_THE_INNERMOST:
        _when_imported(lambda name: name.endswith(".vector.async_vector_env"), _patch_vector_workers)
    watch_followed_environment()


def watch_followed_environment() -> None:
    """The trace's outermost wrapper may be a class of the entrant's own, which no base class gives away."""
    if "follow" in JOB:
        module_name, class_name = JOB["follow"]["environment"]
        _when_imported(module_name.__eq__, lambda module: watch_class(getattr(module, class_name, None)))
