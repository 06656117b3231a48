"""The training side, which plays the reference.

It runs the entrant's own modules in the folder that training was started in, and notes which files they read.
"""

import atexit
import builtins
import importlib
import io
import os
import sys
from typing import Any, Dict, Set, Tuple

from ..loader.base import episodes
from ..loader.hooks import _wrap
from .entry import loader
from .evidence import JOB, emit
from .importing import is_installed_file, watch_imports
from .policies import ask_policy
from .tracing import answer_recorded_calls

_files_read: Dict[str, bool] = {}  # With whether the path was a relative one.
_files_made: Set[str] = set()
_loaded_at_the_start = set(sys.modules)


class TrainingSide:
    """Plays by `load_policy`. A trainer may have a module with its own, which plays by the trainer's loop."""

    def __init__(self) -> None:
        self.environment = loader.make_environment(JOB["environment"])
        self.load(loader.checkpoint_dir())

    def load(self, folder: str) -> None:
        self.policy = loader.load_policy(folder, self.environment)

    def respond(self, first: bool, reward: float, observation: Any, *args: Any, **kwargs: Any) -> Any:
        return ask_policy(self.policy, first, reward, observation, *args, **kwargs)

    def play_episode(self) -> None:
        loader.play_episode(self.policy, self.environment)


def _note_opening(file: Any, is_made: bool) -> None:
    """A file that the code wrote itself is nothing that an entry needs, even if the code reads it back."""
    if not isinstance(file, (str, bytes, os.PathLike)):
        return
    path = os.path.abspath(os.fsdecode(file))
    if is_made:
        _files_made.add(path)
    elif path not in _files_made:
        _files_read[path] = _files_read.get(path) or not os.path.isabs(file)


def _on_audit_event(event: str, arguments: Tuple[Any, ...]) -> None:
    if event == "open":
        _note_opening(arguments[0], bool(arguments[2] & (os.O_WRONLY | os.O_TRUNC)))


def _open_and_note(original: Any, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
    _note_opening(file, "r" not in mode)
    return original(file, mode, *args, **kwargs)


def _watch_reading() -> None:
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(_on_audit_event)
    else:  # Before Python 3.8.
        _wrap(builtins, "open", _open_and_note)
        _wrap(io, "open", _open_and_note)


def _is_the_systems(path: str) -> bool:
    """Also for the settings and caches that libraries keep in hidden folders."""
    starts = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/", "/lib", "/run/", "/System/", "/Library/", sys.prefix)
    is_in_project = any(path.startswith(os.path.join(folder, "")) for folder in JOB["project_folders"])
    return not is_in_project and (path.startswith(starts) or os.sep + "." in path)


def _is_data(path: str) -> bool:
    return not (is_installed_file(path) or _is_the_systems(path) or ".egg-info" in path or path.endswith(".pyc"))


def _report_sources() -> None:
    """What this side's behaviour may depend on: rlsubmit carries it, and can tell by it when the trace is stale."""
    modules, libraries = {}, set()
    for name, module in list(sys.modules.items()):
        path = getattr(module, "__dict__", {}).get("__file__")
        if not isinstance(path, str) or not os.path.isfile(path):
            continue
        if not is_installed_file(path):
            modules[name] = os.path.abspath(path)
        elif "-packages" in path and name not in _loaded_at_the_start:
            libraries.add(name.partition(".")[0])
    folders = [os.path.abspath(folder) for folder in sys.path if folder.endswith("-packages")]
    files = {
        path: is_relative
        for path, is_relative in sorted(_files_read.items())
        if os.path.isfile(path) and _is_data(path) and path not in modules.values()
    }
    emit("sources", modules=modules, files=files, libraries=sorted(libraries), package_folders=folders)


def play_reference() -> None:
    sys.path[:0] = JOB["places"]
    _watch_reading()
    if JOB["import_seconds"]:
        watch_imports()
    atexit.register(_report_sources)
    loader.install()
    side = importlib.import_module("." + JOB["side"], __package__).TrainingSide()
    for folder in JOB["nudged"]:
        side.load(folder)
        answer_recorded_calls(side.respond, 0)
    if JOB["nudged"]:
        side.load(loader.checkpoint_dir())
    for _ in range(episodes()):
        side.play_episode()
