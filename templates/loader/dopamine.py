"""Dopamine, of any generation. Classes are known by their methods, so a vendored copy works too."""

import gc
import os
import pickle
import re
from typing import Any, Callable, List, Optional, Tuple

from .base import _installers, _tell
from .dopamine_guard import _DOPAMINE_FORMATS, _guard
from .hooks import _patches, _skip, _when_imported, _wrap
from .packed import _manifest, _only_folder, _packed_folders, _readable, iteration

_hooked: List[Tuple[type, Callable[[Any], Any]]] = []


def _install_dopamine() -> None:
    was_installed = _patch_dopamine in _patches
    _when_imported(lambda name: bool(re.search(r"(agent|replay|run_experiment)\w*$|^__main__$", name)), _patch_dopamine)
    _tell("dopamine")
    # Agents that exist already are guarded too, though their replay has been reserved.
    if _hooked and not was_installed:
        for thing in gc.get_objects():
            for kind, adopt in _hooked:
                if adopt is not _shrink and issubclass(type(thing), kind):
                    adopt(thing)


def restore(agent: Any, folder: Optional[str] = None) -> None:
    """Load the packed checkpoint into a Dopamine agent, or raise."""
    folder = _readable(folder or _only_folder(_packed_folders(*_DOPAMINE_FORMATS)))
    number = iteration(folder)
    manifest = _manifest(folder)
    names = {entry["path"] for entry in manifest["files"]} - set(manifest.get("statistics", ()))
    (name,) = [name for name in names if re.match(r"(?!sentinel_).*\.\d+$", name)]
    with open(os.path.join(folder, name), "rb") as file:
        bundle = pickle.load(file)
    _guard(agent)
    agent.unbundle(folder, number, bundle)


def _patch_dopamine(module: Any) -> None:
    kinds = (
        (("unbundle", "begin_episode"), _guard),
        (("_create_storage", "load"), _shrink),
        (("_run_one_episode", "_checkpoint_experiment"), _supervise),
    )
    for kind in [value for value in list(vars(module).values()) if issubclass(type(value), type)]:
        for methods, adopt in kinds:
            if all(hasattr(kind, name) for name in methods) and not any(issubclass(kind, k) for k, _ in _hooked):
                _on_new(kind, adopt)


def _on_new(kind: Any, adopt: Callable[[Any], Any]) -> None:
    """Adopt each instance of a class or its subclasses. Gin reads the signature of `__init__`, so that is left."""
    inherited = kind.__new__

    def new(cls: Any, *args: Any, **kwargs: Any) -> Any:
        thing = inherited(cls) if inherited is object.__new__ else inherited(cls, *args, **kwargs)
        adopt(thing)
        return thing

    kind.__new__ = staticmethod(new)
    _hooked.append((kind, adopt))


def _shrink(replay: Any) -> None:
    def create(original: Any) -> Any:
        replay._replay_capacity = min(replay._replay_capacity, replay._stack_size + replay._update_horizon + 32)
        return original()

    _wrap(replay, "_create_storage", create)


def _supervise(runner: Any) -> None:
    def resume(original: Any, *args: Any, **kwargs: Any) -> Any:
        _guard(runner._agent).runner_folder = getattr(runner, "_checkpoint_dir", None)
        return original(*args, **kwargs)

    def run_episode(original: Any, *args: Any, **kwargs: Any) -> Any:
        _guard(runner._agent).require_actions_of(runner._environment)
        return original(*args, **kwargs)

    if vars(runner).get("_checkpoint_experiment") is not _skip:
        # Pointed at a training folder, these would write over the run and delete its older iterations.
        runner._checkpoint_experiment = runner._log_experiment = _skip
        _tell("runner", runner=runner)
        _wrap(runner, "_initialize_checkpointer_and_maybe_resume", resume)
        _wrap(runner, "_run_one_episode", run_episode)


_installers.append(_install_dopamine)
